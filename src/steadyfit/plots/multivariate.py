"""Plots of a multivariate fit."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadyfit.errors import unknown_name
from steadyfit.models.multivariate.normal import Normal
from steadyfit.multivariate import MultivariateFit
from steadyfit.multivariate.table import occurrences
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import histogram, style
from steadyfit.plots.scatter import Cloud
from steadyfit.plots.view import tally
from steadyfit.plots.window import Window
from steadyfit.results.fit import quietly

# An ellipse of this radius holds 95% of a normal in two dimensions.
_RADIUS = math.sqrt(-2 * math.log(0.05))


def strongest_pairs(fit: MultivariateFit, limit: int) -> list[tuple[Any, Any]]:
    """Return the pairs of columns that are most correlated."""
    first, second = np.triu_indices(len(fit.columns), 1)
    order = np.argsort(-np.abs(fit.correlation[first, second]), kind="stable")[:limit]
    return [(fit.columns[first[i]], fit.columns[second[i]]) for i in order]


@quietly
def distances(fit: MultivariateFit, *, ax: Axes | None = None) -> Axes:
    """Draw the rows' Mahalanobis distances beside those that a normal would give."""
    ax, table, special = style.axes(ax), fit._fit.table, scipy_special()
    seen = fit._normal.distances(table.preview())
    bulk = Window(0, min(fit.cutoff, math.sqrt(special.chdtri(table.width, 1e-12))))
    window = bulk.admitting(seen, 2.0).admitting(np.array([1.1 * bulk.high]), 1.0)
    edges = histogram.bin_edges(window, Window.around(seen[seen <= fit.cutoff]), fit.n).clip(0)
    counts = table.total(functools.partial(_tally, fit._normal, fit.cutoff, edges))
    frame = Window(0, 1.06 * edges[-1])
    grid = frame.grid(400)
    shares = np.diff(special.chdtr(table.width, grid**2)) * (edges[2] - edges[1]) / grid[1]
    expected = (counts[0] - counts[1]).sum() * shares
    histogram.draw_bars(ax, frame, edges, counts, expected.max())
    ax.plot(grid[1:] - grid[1] / 2, expected, label="expected", **style.FITTED)
    ax.axvline(fit.cutoff, label="limit", **style.GUIDE)
    frame.apply(ax, "x")
    histogram.mark_ends(ax, counts, (math.nan, math.nan))
    return style.finish(ax, "Distances from the centre", "Mahalanobis distance", "number of rows")


@quietly
def ellipses(
    fit: MultivariateFit, columns: Sequence[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw two columns, with the ellipses in which the fit and the plain MLE put 95% of rows.

    The default is the most correlated pair. A row is an outlier by all of its columns, so one may
    lie inside the ellipse.
    """
    if len(fit.columns) < 2:
        raise ValueError("An ellipse needs two columns, and this fit has one. Use distances().")
    columns = strongest_pairs(fit, 1)[0] if columns is None else columns
    if isinstance(columns, str) or len(columns) != 2:
        raise ValueError(f"columns must name two columns, such as {fit.columns[:2]!r}.")
    for name in columns:
        if name not in fit.columns:
            raise ValueError(unknown_name("column", str(name), list(map(str, fit.columns))))
    ax, pair, table = style.axes(ax), [fit.columns.index(name) for name in columns], fit._fit.table
    measure = functools.partial(_measure, fit._normal, fit.cutoff, pair)
    cloud = Cloud.of(table.total, measure, measure(table.preview(), None))
    robust, plain = _ellipse(fit.params, pair), _ellipse(fit.mle, pair)
    across, up = (
        cloud.window(axis).admitting(robust[axis], 2.0).admitting(plain[axis], 0.3).padded(0.1)
        for axis in (0, 1)
    )
    cloud.draw(ax, across, up)
    ax.plot(*robust, label="fit (95%)", **style.FITTED)
    if fit.q != 1 and np.isfinite(plain).all():
        lost = "" if (across.holds(plain[0]) & up.holds(plain[1])).any() else " (far off)"
        ax.plot(*plain, label=f"plain MLE{lost}", **style.PLAIN)
    return style.finish(ax, "The fit over two columns", str(columns[0]), str(columns[1]))


def _ellipse(params: dict[str, Array], pair: list[int]) -> Array:
    cov = params["cov"][np.ix_(pair, pair)]
    sd, angles = np.sqrt(cov.diagonal()), np.linspace(0, 2 * np.pi, 200)
    lag = np.arccos(np.clip(cov[0, 1] / sd[0] / sd[1], -1, 1))
    return params["mean"][pair, None] + _RADIUS * sd[:, None] * np.cos([angles, angles - lag])


def _tally(
    normal: Normal, cutoff: float, edges: Array, values: Array, counts: Array | None
) -> Array:
    far = normal.distances(values)
    return tally(edges, far, far > cutoff, counts)


def _measure(
    normal: Normal, cutoff: float, pair: list[int], values: Array, counts: Array | None
) -> Array:
    far = normal.distances(values)
    return np.c_[values[:, pair], occurrences(values, counts), np.where(far > cutoff, far, 0)]
