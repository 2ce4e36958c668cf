"""Whether the rows that a fit sets aside are junk, or the tail of a wrong family.

Nearly every smooth tail is close to a generalised Pareto one, whose quantile gains a steadily
growing or shrinking amount each time the number of rows beyond it halves. Junk breaks that rhythm:
a gap comes before it, or it bunches. The test needs no family, only the place where the fit stops.
"""

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.families.support import Support
from steadyfit.numerics import Array

# Fewer rows than this have no shape by which to tell a tail from junk.
_LEAST_ROWS = 8
# Rows that a fit has only just given up on lie this far below its peak log density.
_SHOULDER, _FAR = 3.5, 18.0
_LEAST_ON_SHOULDER = 4
# A row this many times as far from the median as the last one does not continue it.
_GAP = 2.0
# Where the tail is measured: ranks from its end, as multiples of the rows set aside.
_RUNGS = np.array([0.1, 0.25, 0.5, 0.8, 1.25, 2.0, 4.0])
_DEEPEST = 0.6
# No real tail is exactly Pareto, so more rows than this do not make the test stricter.
_MOST_EVIDENCE = 100.0
# Tail indices, from a bounded tail to one heavier than Cauchy's. Logs have lighter tails.
_INDICES, _LOG_INDICES = np.linspace(-0.6, 1.1, 18), np.linspace(-0.6, 0.4, 11)
# On a real tail the deviance is about χ² on 4 degrees of freedom.
_SMOOTH = 9.0
# Junk that overlaps the bulk leaves no gap, but the rows thin out before it.
_MOST_BULGE = 1.3


def looks_like_a_tail(batch: Batch, support: Support, side: int, count: Array) -> Array:
    """Return whether each sample's lowest (−1) or highest (1) ``count`` rows continue the rest."""
    verdict = count >= _LEAST_ROWS
    if verdict.any():
        deviance, bulge = _roughness(batch.take(verdict), support, side, count[verdict])
        verdict[verdict] = (deviance < _SMOOTH) & (bulge < _MOST_BULGE)
    return verdict


def _roughness(batch: Batch, support: Support, side: int, count: Array) -> tuple[Array, Array]:
    """Measure how unlike a smooth tail the last ``count`` rows on one side are.

    Returns a deviance from the nearest generalised Pareto tail, and the bulge: how much more
    thinly than in that tail the rows lie where the bulk ends.
    """
    n, count = batch.n[:, None], count[:, None]
    inward = np.clip((_DEEPEST * n - count) / (_RUNGS[-1] - 1), 0.05 * count, count)
    ranks = np.where(_RUNGS < 1, _RUNGS * count, count + (_RUNGS - 1) * inward) + 0.5
    values = _at_ranks(batch, support, n - ranks if side > 0 else ranks)
    spans = np.fmax(-side * np.diff(values, axis=1), 0.0)
    spans = np.fmax(spans / spans.max(axis=1, keepdims=True), 1e-12)
    rows = np.diff(ranks, axis=1) * np.minimum(_MOST_EVIDENCE / count, 1.0)
    indices = (_INDICES if support.log_slope is None else _LOG_INDICES)[:, None, None]
    middles = np.sqrt(ranks[:, 1:] * ranks[:, :-1]) / count
    # Each span is a sum of nearly exponential spacings, so its ratio to its mean is gamma.
    ratios = spans / np.diff(np.log(ranks), axis=1) * middles**indices
    ratios /= (ratios * rows).sum(axis=2, keepdims=True) / rows.sum(axis=1, keepdims=True)
    deviances = -2 * (rows * np.log(ratios)).sum(axis=2)
    best = deviances.argmin(axis=0), np.arange(len(batch))
    at_cut = (_RUNGS[:-1] < 1.5) & (_RUNGS[1:] > 1)
    bulge = (ratios[best] * rows)[:, at_cut].sum(axis=1) / rows[:, at_cut].sum(axis=1)
    return deviances[best], bulge


def _at_ranks(batch: Batch, support: Support, ranks: Array) -> Array:
    """Return the working values with this many rows below; ties fill their rounding cell."""
    spelled = Batch(batch.values, batch.weights, batch.n)
    gaps = np.diff(support.from_working(batch.values), axis=1)
    step = np.nan_to_num(gaps.min(axis=1, where=gaps > 0, initial=np.inf), posinf=0.0)[:, None]
    last = batch.n[:, None] - 1
    values = spelled.quantiles_at(np.clip(ranks - 0.5, 0, last) / last)
    weights, column = spelled.weights[:, None], values[:, :, None]
    below = (weights * (batch.values[:, None] < column)).sum(axis=2)
    ties = (weights * (batch.values[:, None] == column)).sum(axis=2)
    shift = step * np.where(ties > 1, (ranks - below) / np.maximum(ties, 1) - 0.5, 0.0)
    if support.log_slope is not None:
        shift = np.clip(np.nan_to_num(shift * np.exp(support.log_slope(values))), -0.5, 0.5)
    return values + shift
