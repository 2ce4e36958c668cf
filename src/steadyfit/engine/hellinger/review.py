"""A second look at fits that explain their samples badly.

Near a large cluster of junk the affinity may have no maximum but one that spans both clusters.
An MLq fit is much harder to draw away, so it says where the bulk ends.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.data.spans import Spans
from steadyfit.engine import flags
from steadyfit.engine.edges import place_edge
from steadyfit.engine.estimates import Estimates, Status
from steadyfit.engine.intervals import summable
from steadyfit.engine.misfit import sets_tail_aside
from steadyfit.engine.mlq import LqEstimator
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective, power_of
from steadyfit.engine.screening import outcome
from steadyfit.engine.solver import maximise
from steadyfit.engine.starts import robust_start
from steadyfit.methods import MLq
from steadyfit.numerics import Array

# A fit's bulk ends where this much of its probability lies beyond.
_FAR = 1e-4
# A fit is in doubt if it fails to explain this share of rows that are not far from it.
_MOST_UNEXPLAINED = 0.04
# Far rows from this share on distort the start and the widths.
_LARGE_CLUSTER = 0.15
# In a small sample, this many rows may stray by chance.
_STRAYS = 4
_WIDEST_HOLE = 0.13
_LOWER_ROWS = np.linspace(0.0, 0.55, 41)
_PILOT_Q = 0.5


def review(
    model: Model, data: Prepared, fits: Estimates, climb: Callable[[Prepared, Array], Estimates]
) -> Estimates:
    """Fit doubtful samples again without a large far cluster, or say that it is a real tail."""
    n, share = data.batch.n, np.where(fits.found, fits.share, 0.0)
    enough = 1 - _MOST_UNEXPLAINED - _STRAYS / (2 * n)
    # In a small sample the kernel blurs two clusters into one, but the rows still show the gap.
    share = np.fmin(share, 1 - _hole(model, data, fits.theta))
    if (share > enough).all():
        return fits
    near = _near(model, data, fits.theta).batch.n / n
    # How much a fit explains of the rows that it does not set aside.
    quality = np.nan_to_num(share / near, posinf=0.0)
    doubtful = (share <= enough) & ((quality < enough) | (1 - near > _LARGE_CLUSTER))
    for side in (0, -1, 1):
        samples = np.flatnonzero(doubtful)
        if not samples.size:
            break
        part = data.take(samples)
        pilot = _pilot(model, part, side)
        tail = pilot.found & (part.spans is None and sets_tail_aside(model, part, pilot))
        if tail.any() and not side:
            # The pilot stops sooner, so it has more rows by which to know a tail.
            first = fits.take(samples)
            named = tail & (first.status == int(Status.OK)) & _flags_rows(model, part, first)
            fits.status[samples[named]], doubtful[samples[tail]] = Status.TAIL_SET_ASIDE, False
        bulk = _near(model, part, pilot.theta)
        kept, values = bulk.batch.n / n[samples], bulk.batch.values
        large = (1 - kept > np.maximum(_LARGE_CLUSTER, _STRAYS / n[samples])) & (kept > 0.5)
        again = np.flatnonzero(pilot.found & ~tail & large & (values[:, 0] < values[:, -1]))
        if again.size:
            second, places = climb(bulk.take(again), pilot.theta[:, again]), samples[again]
            better = second.found & (second.share > np.minimum(quality, enough)[places])
            quality[places[better]] = second.share[better]
            second.share[:] *= kept[again]
            second.tuning[-1] *= np.sqrt(kept[again])  # the affinity
            fits.put(places[better], second.take(better))
        doubtful &= quality < enough
    return fits


def _hole(model: Model, data: Prepared, theta: Array) -> Array:
    """Return the most probability that a fit puts on a twentieth of the rows, if too much."""
    if model.family.support.discrete or data.spans is not None:
        return np.zeros(len(data.batch))
    below = model.family.cdf(data.batch.quantiles[:, ::2], theta[:, :, None])
    hole = (below[:, 1:] - below[:, :-1]).max(axis=1)
    return np.where(hole > _WIDEST_HOLE + _STRAYS / data.batch.n, hole, 0.0)


def _pilot(model: Model, data: Prepared, side: int) -> Estimates:
    """Return an MLq fit, begun on the lower (−1) or upper (1) rows, or as usual (0).

    The usual start is the shortest half, which a tight cluster can capture.
    """
    if not side:
        return LqEstimator.of(model, MLq()).estimate(data)
    majority = Batch.of(data.batch.quantiles_at(_LOWER_ROWS if side < 0 else 1 - _LOWER_ROWS))
    start = place_edge(model, robust_start(model, majority), data, robust=True)
    estimator, samples = LqEstimator.of(model, MLq(_PILOT_Q)), np.arange(len(majority))
    power = power_of(np.full(len(samples), _PILOT_Q), corrected=True)
    objective = LqObjective(model, summable(model.family, data), power, samples)
    fits = maximise(objective, start, tolerance=1e-2, max_steps=30)
    blank = Estimates.blank(estimator, outcome(model, fits, start))
    return blank._replace(theta=fits.theta, share=fits.local.share)


def _flags_rows(model: Model, data: Prepared, fits: Estimates) -> Array:
    low, high = flags.cutoffs(model, data, fits)
    flagged = flags.beyond(data.batch.values, low[:, None], high[:, None])
    return np.vecdot(data.batch.weights, flagged) > _STRAYS


def _near(model: Model, data: Prepared, theta: Array) -> Prepared:
    """Return the samples without the rows that are far from these fits."""
    batch, spans = data.batch, data.spans
    low, high = (end[:, None] for end in model.family.fences(np.full(len(batch), _FAR), theta))
    if spans is not None:
        # A cell that reaches into the bulk is kept whole.
        inside = (spans.high > low) & (spans.low < high)
        low = spans.low.min(axis=1, where=inside, initial=np.inf, keepdims=True)
        high = spans.high.max(axis=1, where=inside, initial=-np.inf, keepdims=True)
        spans = Spans.of(spans.low, spans.high, spans.counts * inside)
    counts = batch.weights * ~flags.beyond(batch.values, low, high)
    near = Batch.of(batch.values, counts, compiled=batch.compiled)
    exact = data.exact and data.exact.between(low[0, 0], high[0, 0], near.n)
    return replace(data, batch=near, spans=spans, exact=exact)
