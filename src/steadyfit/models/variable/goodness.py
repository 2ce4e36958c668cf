"""A smooth test of fit (Neyman 1937) on the bulk, from the counts of rows in cells.

The test is conditional on a window that leaves out each side with outliers, so junk beyond it has
no effect. Cells end halfway between the values that rounding allows. The parameters are fitted
again to the cell counts, so the χ² limit holds whichever method made the fit, with no resampling.
"""

import functools
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.rounding import find_step
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.support import REAL
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_MOST_CELLS, _LEAST_CELLS = 60, 8
DIRECTIONS = 3
_STEPS = 12
NUDGE = 1e-5


class SmoothTest(NamedTuple):
    statistic: float
    df: int  # 0 if there are too few cells for a test
    pvalue: float
    distance: float
    n: int
    window: tuple[float, float]  # on the data's scale


def smooth_test(model: Spec, data: Prepared, fit: Estimates) -> SmoothTest:
    """Test whether the bulk of one sample comes from the model's family."""
    edges = _edges(model, data, fit)
    counts = _count(data, edges)
    ends = model.family.support.from_working(edges[[0, -1]])
    n, window = counts.sum(), (float(ends[0]), float(ends[1]))
    untested = SmoothTest(np.nan, 0, np.nan, np.nan, round(n), window)
    if len(counts) < 2 or n == 0:
        return untested
    distance = np.abs(np.cumsum(counts / n - _shares(model, edges, fit.theta)[0])).max()
    shares, slopes = _refit(model, edges, counts, fit.theta)
    directions = _directions(shares, slopes)
    df = directions.shape[1]
    if df == 0:
        return untested
    statistic = np.sum(((counts - n * shares) / np.sqrt(n * shares) @ directions) ** 2)
    pvalue = max(scipy_special().chdtrc(df, statistic), np.finfo(float).tiny)
    return SmoothTest(float(statistic), df, float(pvalue), float(distance), round(n), window)


def _grid(model: Spec, data: Prepared) -> tuple[float, float]:
    """Return one of the values that rounding allows, and their step; 0 means any."""
    support, batch = model.family.support, data.batch
    if support.discrete:
        return 0.0, 1.0
    if data.exact is None:
        x, counts = support.from_working(batch.values), batch.weights
    else:
        preview = np.sort(data.exact.rows.preview())
        x = preview[None, np.isfinite(data.exact.support.to_working(preview))]
        counts = np.ones(x.shape)
    known = data.rounding is not None and data.rounding.step[0]
    step = float(known or find_step(x, counts, REAL)[0])
    # A value on an end of the support may lie off the grid; the median of the rest does not.
    counts = counts * (x > x.min()) if known and x.min() < x.max() else counts
    ranks = np.cumsum(counts)
    return float(x[0, np.searchsorted(ranks, ranks[-1] / 2)]), step


def _edges(model: Spec, data: Prepared, fit: Estimates) -> Array:
    """Return the working values at which cells end, the window's ends included."""
    family, values, n = model.family, data.batch.values[0], data.batch.n[0] * fit.inlier_fraction[0]
    support, (low, high) = family.support, fit.limits
    flagged = np.array([values < low, values > high]) @ data.batch.weights[0]
    margins = np.minimum(policy.MARGIN_PER_FLAG * flagged / n, policy.WIDEST_MARGIN)
    first, last = margins[0], 1 - margins[1]
    cells = int(np.clip(n / 3, _LEAST_CELLS, _MOST_CELLS))
    # Large samples can afford narrower cells in the tails, where families differ most.
    even = np.linspace(0, 1, cells + 1)
    spaced = even + min(n / 1000, 0.9) * (np.sin(np.pi * even / 2) ** 2 - even)
    levels = first + (last - first) * spaced
    edges = family.ppf(np.clip(levels, 1e-9, 1 - 1e-9), fit.theta)
    origin, step = _grid(model, data)
    if step:
        # A count's quantile is a value; a continuous one moves to the nearest boundary.
        steps = np.floor((support.from_working(edges) - origin) / step)
        edges = support.threshold(origin + (steps + 0.5) * step)
        if support.discrete:
            edges[0] -= 1
    edges[levels == 0], edges[-1] = -np.inf, np.inf if last == 1 else edges[-1]
    if step and not support.discrete:
        # Values that would round to an impossible one are missing from the cells.
        least = support.from_working(values[:1])
        if family.threshold_parameter:
            edges = np.maximum(edges, support.threshold(least + step / 2))
        elif np.isinf(support.to_working(least - 1.01 * step))[0]:
            edges = np.maximum(edges, support.threshold(least - step / 2))
    edges = np.unique(edges)
    below = _below(model, edges, fit.theta)[0] * n
    kept = [0]
    for place in range(1, len(edges) - 1):
        if min(below[place] - below[kept[-1]], below[-1] - below[place]) >= policy.LEAST_EXPECTED:
            kept.append(place)
    return edges[[*kept, -1]]


def _count(data: Prepared, edges: Array) -> Array:
    if data.exact is None:
        below = np.r_[0.0, np.cumsum(data.batch.weights[0])]
        return np.diff(below[data.batch.values[0].searchsorted(edges, "right")])
    return data.exact.total(functools.partial(_tally, edges))


def _tally(edges: Array, y: Array) -> Array:
    # Sorting the rows is six times quicker than looking each one up.
    below = np.sort(y).searchsorted(np.minimum(edges, np.finfo(float).max), "right")
    return np.diff(below).astype(float)


def _below(model: Spec, edges: Array, theta: Array) -> Array:
    finite = np.isfinite(edges)
    below = model.family.cdf(np.where(finite, edges, 0.0)[None], theta[:, :, None])
    return np.where(finite, below, edges > 0)


def _shares(model: Spec, edges: Array, theta: Array) -> Array:
    """Return each cell's probability within the window; a row for each column of ``theta``."""
    cells = np.fmax(np.diff(_below(model, edges, theta), axis=1), 1e-100)
    return cells / cells.sum(axis=1, keepdims=True)


def _refit(model: Spec, edges: Array, counts: Array, theta: Array) -> tuple[Array, Array]:
    """Return the cells' likeliest shares, and their slopes by each parameter over their roots."""
    nudges = NUDGE * np.hstack([np.eye(model.size), -np.eye(model.size)])
    lengths = 0.5 ** np.arange(8)
    for _ in range(_STEPS):
        shares = _shares(model, edges, theta)[0]
        nudged = model.shift(np.repeat(theta, nudges.shape[1], axis=1), nudges)
        up, down = np.split(_shares(model, edges, nudged), 2)
        slopes = ((up - down) / (2 * NUDGE * np.sqrt(shares))).T
        residuals = (counts / counts.sum() - shares) / np.sqrt(shares)
        step = np.linalg.lstsq(slopes, residuals, rcond=1e-6)[0]
        trials = model.move(np.repeat(theta, len(lengths), axis=1), np.outer(step, lengths))
        gains = np.nan_to_num(np.log(_shares(model, edges, trials) / shares) @ counts)
        if gains.max() < 1e-3:
            break
        theta = trials[:, [gains.argmax()]]
    return shares, slopes


def _directions(shares: Array, slopes: Array) -> Array:
    """Return the smoothest ways in which the shares can change but the parameters cannot."""
    root = np.sqrt(shares)
    scores = scipy_special().ndtri(np.clip(np.cumsum(shares) - shares / 2, 1e-12, 1 - 1e-12))
    # Between ranks and normal scores: sensitive to the tails, yet not ruled by one cell.
    position = np.tanh(scores / 2)
    left, sizes, _ = np.linalg.svd(slopes, full_matrices=False)
    known = np.column_stack([root, left[:, sizes > 1e-6 * sizes[0]]])
    degree = min(known.shape[1] - 1 + DIRECTIONS, len(shares) - 1)
    smooth = np.linalg.qr(root[:, None] * np.polynomial.legendre.legvander(position, degree))[0]
    rest = np.linalg.svd(smooth - known @ (known.T @ smooth), full_matrices=False)[0]
    return rest[:, : max(degree + 1 - known.shape[1], 0)]
