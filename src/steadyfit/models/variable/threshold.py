"""A parameter at which the density jumps from 0, such as a Pareto's minimum.

The objective is a sawtooth in it, so it is placed on a data value and Newton's method holds it.
Inside an interval it is smooth, and is fitted by turns with the other parameters.
"""

import functools

import numpy as np

from steadyfit import policy
from steadyfit.data.censoring import CensoringIntervals
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.solver import Solution, maximise
from steadyfit.families.generic.limits import is_nearly_normal
from steadyfit.inference.status import Status
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special

_GAMMA = 0.5
# In units: how far below the lowest interval's upper end the edge is sought.
_DEEPEST = 16.0
_HALVINGS, _MOST_TURNS, _MOST_GAIN = 44, 60, 200.0
# Below the first shape a threshold is fitted all but on the lowest row, and has that row's error.
# Below the second it has no more than that.
_ON_THE_ROW, _REGULAR = 1.25, 2.0


def place_threshold(model: Spec, theta: Array, data: Prepared, *, robust: bool) -> Array:
    """Return ``theta`` with the edge on the lowest value; if ``robust``, the lowest of the bulk."""
    row = model.threshold_row
    if row is None:
        return theta
    values, samples = data.batch.values, np.arange(len(data.batch))
    place = np.zeros(len(samples), dtype=np.intp)
    if robust:
        # Each candidate's objective is the sum of the weights of the rows from it on.
        decay = _GAMMA * (values - theta[row, :, None]) / model.family.units(theta)[row, :, None]
        logs = (np.log(data.batch.weights) - decay)[:, ::-1]
        totals = np.exp(np.logaddexp.accumulate(logs, axis=1)[:, ::-1] + decay)
        place = (totals >= totals.max(axis=1, keepdims=True) - policy.THRESHOLD_GAIN).argmax(axis=1)
    placed = theta.copy()
    placed[row] = values[samples, place]
    if data.censoring is not None:
        unit = model.family.units(theta)[row, :, None]
        placed[row] = _among_intervals(data.censoring, placed[row, :, None], unit, robust)
    if data.exact is not None:
        # A summary's values lie inside their bins, so the rows have the last word.
        chosen, after = values[0, place[0]], values[0, min(place[0] + 1, values.shape[1] - 1)]
        floor = 2 * chosen - after if place[0] else -np.inf
        placed[row] = data.exact.total(functools.partial(_least_above, floor), np.minimum)
    return placed


def _among_intervals(
    censoring: CensoringIntervals, lowest: Array, unit: Array, robust: bool
) -> Array:
    """Return the likeliest edge, given a point of the bulk's lowest interval."""
    low, high, counts = censoring.low, censoring.high, censoring.counts
    # An interval that touches that one belongs to the bulk too, however few rows it has.
    reaching = (high >= lowest) & np.isfinite(low) & np.isfinite(high) & (counts > 0)
    floor = np.minimum(lowest, low.min(axis=1, where=reaching, initial=np.inf, keepdims=True))
    counts = counts * (high >= floor - 1e-9 * unit)
    top = high.min(axis=1, where=counts > 0, initial=np.inf, keepdims=True)
    if robust:
        expected = np.exp((top - low) / unit) * counts.sum(axis=1, keepdims=True)
        counts *= expected > policy.FALSE_DISCOVERY_RATE
    bottom = top - _DEEPEST * unit
    for _ in range(_HALVINGS):
        edge = (bottom + top) / 2
        # Rows above the edge pull it up, and intervals that hold it push it down.
        pull = np.where(low >= edge, 1.0, -1 / np.expm1((high - edge) / unit))
        rises = np.add.reduce(counts * pull, axis=1, where=counts > 0, keepdims=True) > 0
        bottom, top = np.where(rises, edge, bottom), np.where(rises, top, edge)
    return top[:, 0]


def climb_with_threshold(
    objective: LqObjective, theta: Array, data: Prepared, tolerance: float, *, robust: bool
) -> Solution:
    """Fit intervals, moving the edge and the other parameters by turns."""
    model, row, last = objective.model, objective.model.threshold_row, (np.nan, np.nan)
    assert row is not None and data.censoring is not None
    for _ in range(_MOST_TURNS):
        fits = maximise(objective, theta, tolerance=tolerance)
        theta = place_threshold(model, fits.theta, data, robust=robust)
        edge, step = fits.theta[row], theta[row] - fits.theta[row]
        unit = model.family.units(theta)[row]
        moving = np.abs(step) > tolerance * unit
        if not (moving & fits.converged).any():
            break
        # Turns creep when many rows hide the edge, so a secant leaps to where they lead.
        gain = np.nan_to_num((edge - last[0]) / (last[1] - step), nan=1.0).clip(1.0, _MOST_GAIN)
        room = gap_above(data.censoring, theta[row]) / 2
        theta[row] += np.clip((gain - 1) * step * moving, -unit / 2, room)
        last = edge, step
    return fits._replace(converged=fits.converged & ~moving)


def gap_above(censoring: CensoringIntervals, edge: Array) -> Array:
    """Return the distance from the edge to the first upper end of an interval."""
    return censoring.high.min(axis=1, where=censoring.high >= edge[:, None], initial=np.inf) - edge


def _least_above(floor: float, y: Array) -> Array:
    return y.min(where=y > floor, initial=np.inf, keepdims=True)


def judge_truncated_edge(model: Spec, fits: Estimates) -> None:
    """Mark fits whose edge is as near the truncation as the lowest row would be by chance."""
    if model.threshold_row is not None and model.truncated is not None:
        above = fits.theta[model.threshold_row] - model.truncated.window[0]
        place = model.free.searchsorted(model.threshold_row)
        error = (
            np.sqrt(fits.cov[place, place]) * model.family.units(fits.theta)[model.threshold_row]
        )
        fits.status[(above < policy.CLEAR_OF_WINDOW * error) & fits.found] = Status.EDGE_HIDDEN


def has_receded(model: Spec, theta: Array) -> Array:
    """Return where a threshold has gone so far off that the family has become a normal."""
    family = model.population.family
    if family.chart is None or not family.chart.follows_ridge:
        return np.zeros(theta.shape[1], dtype=bool)
    return is_nearly_normal(family, theta)


def set_edge_variance(model: Spec, cov: Array, n: Array) -> None:
    """The lowest of n values overshoots the edge by an exponential amount, of mean 1/n units."""
    if model.threshold_row is not None:
        place = model.free.searchsorted(model.threshold_row)
        cov[place] = cov[:, place] = 0.0
        cov[place, place] = 2 / n**2


def set_steep_threshold_variance(model: Spec, fits: Estimates, data: Prepared) -> None:
    """Where a shifted density rises steeply from its threshold, the lowest row tells where that is.

    Its overshoot shrinks faster than 1/√n, so no curvature measures it.
    """
    family, chart = model.family, model.family.chart
    if chart is None or not chart.follows_ridge or model.truncated or data.censoring is not None:
        return
    # The density follows the distance to the power shape − 1.
    shapes = chart.powers(fits.theta)[0] + 1
    if (some := np.flatnonzero(fits.found & (shapes > 0) & (shapes < _REGULAR))).size == 0:
        return
    theta, shapes, cov = fits.theta[:, some], shapes[some], fits.cov[:, :, some]
    n = (data.batch.n * np.minimum(fits.inlier_fraction, 1.0))[some]
    unit, threshold = family.units(theta)[-1], chart.ends(theta)[0]
    usual = (family.ppf(1 / (n + 1), theta) - threshold) / unit
    variance = usual**2 * scipy_special().gamma(1 + 2 / shapes)
    if data.rounding is not None:
        variance += (data.rounding.step[some] / unit) ** 2 / 12
    # What the other parameters owed to the threshold's error goes with it.
    excess = np.maximum(cov[-1, -1] - variance, 0.0)
    cov -= linalg.outer(cov[-1] / cov[-1, -1]) * excess
    cov[-1, -1] = np.where(shapes < _ON_THE_ROW, variance, cov[-1, -1])
    fits.cov[:, :, some] = cov


def widen_for_hidden_edge(model: Spec, fits: Estimates, censoring: CensoringIntervals) -> None:
    """Allow for an edge that is known only from the share of rows in the interval that holds it."""
    assert model.threshold_row is not None
    unit, place = (
        model.family.units(fits.theta)[model.threshold_row],
        model.free.searchsorted(model.threshold_row),
    )
    depth, cov = gap_above(censoring, fits.theta[model.threshold_row]) / unit + 1e-300, fits.cov
    cov[place, place] += np.expm1(depth) / (censoring.counts.sum(axis=1) * fits.inlier_fraction)
    if model.size > 1:
        # That share no longer tells of the rate of decay, whose error moves the edge in turn.
        rate = 1 - place
        cov[rate, rate] *= 1 - depth**2 / np.expm1(-depth)
        cov[place, rate] = cov[rate, place] = depth * cov[rate, rate]
        cov[place, place] += depth**2 * cov[rate, rate]
