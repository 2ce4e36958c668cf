"""Where the search for a local optimum begins."""

from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.estimation.solver import MAX_STEPS, Solution, maximise
from steadyfit.models.variable.long_search import climb_while_gaining
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array

_MILD_GAMMA = 0.1
_ROUGH, _TRUNCATED_STEPS = 1e-2, 60
# A threshold starts as far below the lowest row as this many rows reach above it.
_CLEARANCE = 4
# Shares of the way to the parameters at which a support has no end.
_RETREATS = 4.0 ** np.arange(-6, 1)
_LANDMARKS = np.array([1e-4, 0.25, 0.75, 1 - 1e-4])


def robust_start(model: Spec, batch: Batch) -> Array:
    """Return a deterministic start that survives up to 45% junk."""
    starts = [model.pin(start) for start in model.family.starts(batch.quantiles)]
    if model.fixed and not model.family.numeric:
        # The family's guess ignores what is fixed; the middle half of the rows corrects it.
        quarter = batch.quantiles.shape[1] // 4
        middle = Batch.of(batch.quantiles[:, quarter:-quarter], compiled=batch.compiled)
        starts.append(plain_fit(model, middle, _ROUGH).theta)
    if len(starts) == 1:
        return starts[0]
    rivals = np.array(starts)
    start, samples = starts[0], np.flatnonzero((rivals != starts[0]).any(axis=(0, 1)))
    if samples.size:
        contested = batch if samples.size == len(batch) else batch.take(samples)
        start[:, samples] = _contest(model, contested, list(rivals[:, :, samples]))
    return start


def _contest(model: Spec, batch: Batch, starts: list[Array]) -> Array:
    """Return the best of the rough fits from rival starts."""
    gamma, samples = np.full(len(starts) * len(batch), policy.CONTEST_GAMMA), _tiled(batch, starts)
    objective = LqObjective(model, batch, gamma, samples)
    rivals = maximise(objective, np.hstack(starts), tolerance=_ROUGH, max_steps=30)
    sound = rivals.converged & (rivals.local.inlier_fraction > policy.LEAST_INLIERS)
    best = _best(np.where(sound, rivals.local.value, -np.inf), len(batch))
    start = np.where(sound[best], rivals.theta[:, best], starts[0])
    if not model.family.numeric:
        return start
    bounded = (model.bound_reached(rivals.theta) >= 0).reshape(-1, len(batch)).any(axis=0)
    samples = np.flatnonzero(bounded & ~sound[best])
    if samples.size:
        # If mild weights lead to a bound too, an inner optimum at some other q is only noise.
        objective = LqObjective(model, batch, np.full(samples.size, _MILD_GAMMA), samples)
        mild = maximise(objective, start[:, samples], tolerance=_ROUGH / 10).theta
        start[:, samples] = np.where(model.bound_reached(mild) >= 0, mild, start[:, samples])
    return _covering(model, batch, start)


def _covering(model: Spec, batch: Batch, start: Array) -> Array:
    """Return a start whose support takes in the rows just beyond that of ``start``.

    A row outside the support has no pull, so no search would ever bring it back.
    """
    low, first, third, high = model.family.ppf(_LANDMARKS[:, None], start)[:, :, None]
    margin = policy.START_MARGIN * (third - first)
    near = (batch.values > low - margin) & (batch.values < high + margin)
    missed = near & np.isinf(model.family.log_kernel(batch.values, start[:, :, None]))
    samples = np.flatnonzero(missed.any(axis=1))
    if samples.size:
        bulk = Batch.of(batch.values[samples], (batch.weights * near)[samples])
        fits = plain_fit(model, bulk, _ROUGH)
        start[:, samples] = np.where(fits.converged, fits.theta, start[:, samples])
    return start


def plain_fit(model: Spec, batch: Batch, tolerance: float, max_steps: int = 1000) -> Solution:
    """Return the maximum-likelihood fit, however wild the data."""
    family, mean_sd_reach = model.family, batch.mean_sd_reach()
    guesses = [*family.plain_starts(*mean_sd_reach), *family.starts(batch.quantiles)]
    starts = np.hstack([clear_of_rows(model, model.pin(guess), batch) for guess in guesses])
    entries, samples = np.arange(starts.shape[1]), _tiled(batch, guesses)
    rivals = LqObjective(model, batch, np.zeros(len(entries)), samples).evaluate(starts, entries)
    usable = np.isfinite(rivals.negative_hessian.sum(axis=(0, 1)))
    best = _best(np.where(usable, rivals.value, -np.inf), len(batch))
    if model.truncated is not None:
        # Seen through a window, a family often has a ridge with no summit, and its steps are dear.
        max_steps = min(max_steps, _TRUNCATED_STEPS)
    objective = LqObjective(model, batch, np.zeros(len(batch)), np.arange(len(batch)))
    return climb_while_gaining(objective, starts[:, best], tolerance, max_steps)


def clear_of_rows(model: Spec, theta: Array, batch: Batch) -> Array:
    """Return ``theta`` with a fitted threshold some way below the lowest row.

    The likelihood always has a spike at that row, and a maximum short of it must be met first.
    """
    chart = model.family.chart
    if chart is None or not chart.follows_ridge:
        return theta
    lowest, next_lowest = batch.values[:, 0], batch.values[:, :_CLEARANCE].max(axis=1)
    return chart.moved(theta, [0], np.minimum(chart.ends(theta)[:1], 2 * lowest - next_lowest))


def climb_holding_all_rows(
    objective: LqObjective, start: Array, tolerance: float, max_steps: int = MAX_STEPS
) -> Solution:
    """Return what `maximise` does, but first draw back an end that leaves a row outside.

    A rough fit, or one to a summary, may end just past the outermost row.
    """
    model, fits = (
        objective.model,
        maximise(objective, start, tolerance=tolerance, max_steps=max_steps),
    )
    if not model.family.endless or (lost := np.flatnonzero(fits.local.value == -np.inf)).size == 0:
        return fits
    gamma, samples, near = objective.gamma[lost], objective.samples[lost], start[:, lost]
    rest = LqObjective(model, objective.data, gamma, samples, corrected=objective.corrected)
    far = replace(model, fixed={**model.family.endless, **model.fixed}).pin(near)
    theta, outside = near.copy(), np.arange(len(lost))
    for share in _RETREATS:
        theta[:, outside] = (near + share * (far - near))[:, outside]
        if not (
            outside := outside[rest.evaluate(theta[:, outside], outside).value == -np.inf]
        ).size:
            break
    fits.put(lost, maximise(rest, theta, tolerance=tolerance, max_steps=max_steps))
    return fits


def _tiled(batch: Batch, rivals: list[Array]) -> Array:
    return np.tile(np.arange(len(batch)), len(rivals))


def _best(values: Array, count: int) -> Array:
    """Return the entry of the highest rival for each sample."""
    rival = np.fmax(values, -np.inf).reshape(-1, count).argmax(axis=0)
    return rival * count + np.arange(count)
