"""Histograms of the bulk, with outliers hatched or marked at the edge."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from steadyfit.display import plural
from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.window import Side, Window, mark_edge

_MOST_BINS = 90
# A curve over fewer bins than this, of counts or rounded values, has a dot for each.
MOST_MARKED = 45


class Beyond(NamedTuple):
    """The rows that lie off one side of a plot."""

    rows: float
    flagged: float
    farthest: float = math.nan
    bound: str = ""  # " or more" or " or less", if the farthest row is an interval

    def describe(self, noun: str = "value") -> str:
        """Return the words for an edge, such as "3 outliers, out to 1e9"."""
        what = plural(round(self.rows), "outlier" if self.flagged >= self.rows else noun)
        if 0 < self.flagged < self.rows:
            what += f" ({plural(round(self.flagged), 'outlier')})"
        if math.isnan(self.farthest):
            return what
        where = "at" if round(self.rows) == 1 else "out to"
        return f"{what}\n{where} {style.brief(self.farthest)}{self.bound}"


def tally(edges: Array, x: Array, flagged: Array, mass: Array | None) -> Array:
    """Sum all rows, then outliers: below the edges, between them, and above. NaN is nowhere."""
    cuts = np.r_[-np.inf, edges, np.inf]
    parts = (slice(None), flagged)
    return np.array(
        [np.histogram(x[p], cuts, weights=None if mass is None else mass[p])[0] for p in parts]
    )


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


def cells(frame: Window, edges: Array, cuts: Array) -> tuple[Array, Array]:
    """Return the middle of each cell between ``cuts``, and how many such cells make a bin."""
    places = frame.forward(cuts)
    return frame.back((places[1:] + places[:-1]) / 2), np.diff(frame.forward(edges[:2])) / np.diff(
        places
    )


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
        middles = cells(window, edges, edges)[0]
        ax.plot(middles[faint], np.full(faint.sum(), 0.025 * top), **style.crosses(100))
    Window(0, top).apply(ax, "y", whole=True)
    return float(top)


def mark_ends(
    ax: Axes,
    ends: tuple[Beyond, Beyond],
    along: tuple[float, float] = (0.12, 0.12),
    sides: tuple[Side, Side] = ("left", "right"),
    noun: str = "value",
) -> None:
    """Mark what lies off the two ends of an axis."""
    for side, beyond, at in zip(sides, ends, along, strict=True):
        if beyond.rows:
            mark_edge(ax, side, at, beyond.describe(noun), alarm=bool(beyond.flagged))
