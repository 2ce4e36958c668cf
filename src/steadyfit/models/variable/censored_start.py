"""Where the search begins when rows are intervals."""

from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals, middle
from steadyfit.estimation.solver import Solution
from steadyfit.families.bulk import shortest_half
from steadyfit.models.variable.long_search import climb_while_gaining
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import plain_fit, robust_start
from steadyfit.models.variable.summing import IntervalSamples
from steadyfit.models.variable.threshold import gap_above
from steadyfit.numerics import Array

_ROUGH, _NEAR_STEPS = 1e-2, 8
_MANY = 1500


def coarsened(model: Spec, censoring: CensoringIntervals) -> CensoringIntervals | None:
    """Return fewer intervals on which to make most of the way; None if that is no gain."""
    (count, width), family = censoring.low.shape, model.family
    if count > 1 or width <= _MANY or family.threshold_parameter or family.support.discrete:
        return None
    return censoring.condensed(coarse=True)


def plain_interval_fit(model: Spec, censoring: CensoringIntervals, steps: int = 1000) -> Array:
    """Return the maximum-likelihood fit, roughly."""
    censoring = _above_edge(model, censoring)
    votes, held = _votes(model, censoring), _without_an_end(model)
    if (chart := model.family.chart) is not None and chart.follows_ridge:
        # Rows that end abruptly at a limit would send a threshold far out along its ridge.
        start = model.family.plain_starts(*votes.mean_sd_reach())[0]
        return _climb(model, censoring, start, 0.0, steps).theta
    plain = plain_fit(held, votes, _ROUGH, steps)
    start = plain.theta
    if not plain.converged.all():
        start = np.where(plain.converged, start, held.pin(model.family.starts(votes.quantiles)[0]))
    if held is not model:
        start = _climb(held, censoring, start, 0.0, steps).theta
    return _climb(model, censoring, start, 0.0, steps).theta


def _without_an_end(model: Spec) -> Spec:
    """Hold a free shape: without its censored rows a sample ends abruptly, and would mislead it."""
    fixed = {**model.family.endless, **model.fixed}
    if len(fixed) in (len(model.fixed), len(model.family.parameters)):
        return model
    return replace(model, fixed=fixed)


def _above_edge(model: Spec, censoring: CensoringIntervals) -> CensoringIntervals:
    """Leave out the rows below a limit, if they only tell where an edge is: it is placed later."""
    if model.threshold_row is None:
        return censoring
    enough = np.vecdot(censoring.counts, ~censoring.is_open)[:, None] > model.size
    return replace(censoring, counts=censoring.counts * ~(enough & (censoring.low == -np.inf)))


def _votes(model: Spec, censoring: CensoringIntervals) -> Batch:
    """Return a point for each row, but one for all that share a limit: it is no sign of spread."""
    inset = model.family.support.discrete / 2
    points = middle(censoring.low + inset, censoring.high - inset)
    limits = 1.0 if censoring.distinct is None else censoring.distinct
    votes = np.where(censoring.is_open, np.minimum(censoring.counts, limits), censoring.counts)
    return Batch.of(np.round(points) if inset else points, votes)


def robust_interval_start(model: Spec, batch: Batch, censoring: CensoringIntervals) -> Array:
    start = robust_start(model, batch)
    censored = np.flatnonzero(
        np.vecdot(censoring.counts, censoring.is_open) > policy.FEW_CENSORED * batch.n
    )
    if censored.size:
        found = _censored_start(model, _above_edge(model, censoring.take(censored)))
        start[:, censored] = np.where(np.isfinite(found).all(axis=0), found, start[:, censored])
    return start


def fit_beyond_edge(model: Spec, start: Array, censoring: CensoringIntervals) -> Array:
    """Fit the rows above the interval that holds the edge; they decay at the same rate."""
    assert model.threshold_row is not None
    raised = start.copy()
    raised[model.threshold_row] += gap_above(censoring, start[model.threshold_row])
    margin = 1e-6 * model.family.units(start)[model.threshold_row]
    counts = censoring.counts * (censoring.low > (raised[model.threshold_row] - margin)[:, None])
    fits = _climb(model, replace(censoring, counts=counts), raised, 0.5, 40)
    fits.theta[model.threshold_row] = start[model.threshold_row]
    return np.where(
        fits.converged & (counts.sum(axis=1) > policy.LEAST_BEYOND_EDGE), fits.theta, start
    )


def _censored_start(model: Spec, censoring: CensoringIntervals) -> Array:
    """Fit the rows inside a wide fence by likelihood, then climb from there with robust weights."""
    distances, reach, held = _fence(model, censoring, censoring.counts)
    others = censoring.counts * ((distances > reach) & ~censoring.is_open)
    doubtful = (held < 0.5) & (
        others.sum(axis=1) > policy.LEAST_UNCENSORED * censoring.counts.sum(axis=1)
    )
    if doubtful.any():
        # Junk can outnumber the uncensored rows of the bulk, so the others get a turn.
        second = _fence(model, censoring, others)
        better = (doubtful & (second[2] > 0.5))[:, None]
        distances, reach = (
            np.where(better, second[0], distances),
            np.where(better, second[1], reach),
        )
    # Junk is a minority, so the fence holds half of the rows however far off they were censored.
    median = Batch.of(distances, censoring.counts).quantiles_at(np.array([0.5]))
    inside = distances <= np.fmax(reach, median)
    plain = plain_interval_fit(
        _without_an_end(model), replace(censoring, counts=censoring.counts * inside), 40
    )
    robust = _climb(model, censoring, plain, 0.5, 40)
    return np.where(
        robust.converged & (robust.local.inlier_fraction > policy.LEAST_INLIERS),
        robust.theta,
        plain,
    )


def _fence(model: Spec, censoring: CensoringIntervals, voters: Array) -> tuple[Array, Array, Array]:
    """Return each row's distance from the voters' bulk, a fence, and the share recorded inside."""
    votes = _votes(model, replace(censoring, counts=voters))
    centre, spread = (part[:, None] for part in shortest_half(votes.quantiles))
    distances = np.maximum(censoring.low - centre, centre - censoring.high).clip(0)
    # A repeated exact value, such as a sentinel, has no spread of its own.
    flat = 2 * (voters * (censoring.low == censoring.high)).max(axis=1) > votes.n
    reach = policy.CENSORED_FENCE * spread * ~flat[:, None]
    recorded = np.where(
        censoring.is_open, np.abs(middle(censoring.low, censoring.high) - centre), distances
    )
    return (
        distances,
        reach,
        np.vecdot(censoring.counts, recorded <= reach) / censoring.counts.sum(axis=1),
    )


def _climb(
    model: Spec, censoring: CensoringIntervals, start: Array, gamma: float, steps: int
) -> Solution:
    def climb(rows: CensoringIntervals, start: Array) -> Solution:
        samples, count = IntervalSamples(model.family, rows, plain=not gamma), start.shape[1]
        objective = LqObjective(model, samples, np.full(count, gamma), np.arange(count))
        return climb_while_gaining(objective, start, _ROUGH, steps)

    if (fewer := coarsened(model, censoring)) is None:
        return climb(censoring, start)
    fits = climb(fewer, start)
    return climb(censoring, fits.theta) if fits.converged[0] and not gamma else fits


def plain_interval_fit_near(model: Spec, censoring: CensoringIntervals, theta: Array) -> Array:
    """Return `plain_interval_fit`, by the short way from ``theta`` where that leads there."""
    fits = _climb(model, censoring, theta, 0.0, _NEAR_STEPS)
    if (lost := np.flatnonzero(~(fits.converged & (fits.local.value > -np.inf)))).size:
        fits.theta[:, lost] = plain_interval_fit(model, censoring.take(lost))
    return fits.theta
