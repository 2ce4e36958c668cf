"""Histograms of how far out a table's rows lie, under any model."""

import functools
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from steadyfit.data.block import Block
from steadyfit.inference.scores import nearest
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import blocks, histogram, style
from steadyfit.plots.subjects import TableFit
from steadyfit.plots.window import Window


def normal_scores(fit: TableFit) -> blocks.Column:
    """Return the function that gives each row's normal score under the fit."""
    judged = fit.core.judged
    return functools.partial(_middle, judged.scorer(judged.reference(fit.core.estimates)))


def _middle(scorer: blocks.Column, block: Block) -> Array:
    """A count has a range of scores, and stands in the middle of it."""
    (low, high), special = np.broadcast_to(scorer(block), (2, block.size)), scipy_special()
    middle = special.ndtri((special.ndtr(low) + special.ndtr(high)) / 2)
    found = np.where((low < high) & np.isfinite(middle), middle, nearest(low, high))
    return np.where(block.usable, found, np.nan)


@np.errstate(all="ignore")
def scores(fit: TableFit, *, ax: Axes | None = None) -> Axes:
    """Draw the rows' normal scores beside the standard normal, which they should follow."""
    ax = style.axes(ax)
    height = draw_sizes(ax, fit, normal_scores(fit), Window(-3.5, 3.5), scipy_special().ndtr)
    return style.finish(ax, "The rows under the fit", "normal score", height)


def draw_sizes(
    ax: Axes, fit: TableFit, size: blocks.Column, usual: Window, cdf: Callable[[Array], Array]
) -> str:
    """Draw a histogram of ``size`` and the curve that ``cdf`` expects; name the heights."""
    sample, flagged = blocks.sample(fit, size)
    window = usual.admitting(sample[:, 0], 2.0)
    edges = histogram.bin_edges(window, Window.around(sample[~flagged, 0]), fit.n)
    rows, mass = fit.core.judged.source.total(functools.partial(_tally, size, edges))
    mass = mass * (rows[0].sum() / mass[0].sum())
    frame = Window(edges[0], edges[-1]).padded(0.04)
    grid = np.linspace(edges[0], edges[-1], 400)
    described = mass[0].sum() - (0 if fit.counts_outliers else mass[1].sum())
    expected = described * np.diff(cdf(grid)) * (edges[1] - edges[0]) / np.diff(grid)
    histogram.draw_bars(ax, frame, edges, mass, expected.max())
    ax.plot((grid[1:] + grid[:-1]) / 2, expected, label="expected", **style.FITTED)
    frame.apply(ax, "x")
    below, above = (histogram.Beyond(*rows[:, end]) for end in (0, -1))
    histogram.mark_ends(ax, (below, above), noun="row")
    return "weighted number of rows" if blocks.is_weighted(fit) else "number of rows"


@np.errstate(all="ignore")
def _tally(size: blocks.Column, edges: Array, block: Block) -> Array:
    sizes, counts = size(block), blocks.occurrences(block)
    return np.array(
        [histogram.tally(edges, sizes, block.flagged, n) for n in (counts, counts * block.weights)]
    )
