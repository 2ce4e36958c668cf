"""Histograms of the bulk, with outliers hatched or marked at the edge."""

import math

import numpy as np
from matplotlib.axes import Axes

from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.window import Side, Window, describe_beyond, mark_edge

_MOST_BINS = 90


def bin_edges(
    window: Window, bulk: Window, n: float, step: float = 0.0, anchor: float = 0.0
) -> Array:
    """Return even bins. Each holds equally many of the values that ``step`` rounds to."""
    low, high = window.ends
    width = max(np.ptp(bulk.ends) / min(2.4 * n ** (1 / 3) + 2, 50), (high - low) / _MOST_BINS)
    if step and not window.log:
        width = step * max(round(width / step), math.ceil((high - low) / step / _MOST_BINS), 1)
        low = anchor + step * (math.floor((low - anchor) / step + 1e-6) - 0.5)
    else:
        # The least and the greatest value stay inside, however they are rounded.
        low, high = low - 1e-6 * width, high + 1e-6 * width
        width = (high - low) / math.ceil((high - low) / width) * (1 + 1e-9)
    return window.back(low + width * np.arange(math.floor((high - low) / width) + 2))


def draw_bars(ax: Axes, window: Window, edges: Array, table: Array, peak: float) -> float:
    """Draw a tally's inner cells under curves that reach ``peak``; return the axis's height."""
    every, flagged = table[:, 1:-1]
    kept, widths = every - flagged, np.diff(edges)
    top = 1.08 * max(kept.max(), min(max(peak, every.max()), 1.6 * kept.max()) or every.max(), 1)
    look = {"align": "edge", "edgecolor": "white", "linewidth": 0.5}
    ax.bar(edges[:-1], kept, widths, color=style.PALE, label="data", **look)  # type: ignore[arg-type]
    if (some := flagged > 0).any():
        ax.bar(
            edges[:-1][some],
            flagged[some],
            widths[some],
            kept[some],
            align="edge",
            facecolor="#fbe3d0",
            edgecolor=style.RED,
            hatch="/////",
            linewidth=0.7,
            label="outliers",
        )
        # A bar of a few rows among thousands would not be seen.
        faint = some & (every < 0.012 * top)
        middles = window.back((window.forward(edges[:-1]) + window.forward(edges[1:])) / 2)
        ax.plot(middles[faint], np.full(faint.sum(), 0.025 * top), **style.crosses(100))
    Window(0, top).apply(ax, "y", whole=True)
    return float(top)


def mark_ends(
    ax: Axes,
    table: Array,
    farthest: tuple[float, float],
    along: tuple[float, float] = (0.12, 0.12),
    sides: tuple[Side, Side] = ("left", "right"),
) -> None:
    """Mark what a tally has in its two outer cells."""
    for side, (count, flagged), value, at in zip(
        sides, table[:, [0, -1]].T, farthest, along, strict=True
    ):
        if count:
            mark_edge(ax, side, at, describe_beyond(count, flagged, value), alarm=bool(flagged))
