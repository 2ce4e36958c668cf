"""The search for families of which only the density is known.

Their objectives can have long curved ridges, flat stretches, corners and cliffs. Damped Newton
steps go as far as derivatives are a guide. Where an end of the support meets the rows, the search
between walls takes over, and a simplex, which reads only values, does the rest.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyfit.estimation.simplex import ROUGH, simplex_search
from steadyfit.estimation.solver import Local, Objective, Solution
from steadyfit.estimation.walls import LEVEL, LEVEL_STEPS, Walled, WallSearch
from steadyfit.families.base import Family
from steadyfit.families.density import LEAST_INFORMATION
from steadyfit.numerics import Array, linalg

# Derivatives by differences do not resolve a shorter step.
_FINEST = 2e-5
_FIRST_RADIUS, _LARGEST_RADIUS, _SMALLEST_RADIUS = 0.5, 1.0, 1e-4
_LEAST_STEPS, _MOST_STEPS = 12, 200
# A step of one unit is at least this long, even where the data say nothing of its direction.
_LEAST_METRIC = 0.05
# A step that raises the whole log likelihood by less than this is on level ground too.
_LEVEL_IN_ALL, _FEWEST_ROWS = 1e-3, 5
_ALONG_A_RIDGE = 0.05
_DAMPINGS = np.r_[0.0, np.logspace(-8, 8, 81)]


def explore(
    family: Family,
    bound_reached: Callable[[Array], Array],
    objective: Objective,
    start: Array,
    tolerance: Array,
    max_steps: int,
) -> Solution:
    """Climb from each column of ``start`` to the nearest maximum, or until the ground is level."""
    everything, tolerance = np.arange(start.shape[1]), np.maximum(tolerance, _FINEST)
    max_steps = min(max(2 * max_steps, _LEAST_STEPS), _MOST_STEPS)
    theta, converged, on_ridge, walled = start.copy(), everything < 0, everything < 0, None
    if family.chart is not None and isinstance(objective, Walled):
        walled = WallSearch(family, objective, bound_reached, max_steps)
    if walled is not None and walled.suffices:
        theta, value, share, converged, on_ridge = walled.climb(
            start, everything, tolerance, LEVEL + 0 * tolerance
        )
        if tolerance.min() >= ROUGH and converged.all():
            return _without_errors(theta, value, share, len(objective.space.resolution(theta)))
        walled = None

    local = Local(*map(np.array, objective.evaluate(theta, everything)))
    search = _DampedSearch(family, bound_reached, objective, theta, local, converged)
    # The gradient's variance falls as 1/n.
    level = np.fmax(_LEVEL_IN_ALL * local.sampling_cov.trace() / local.fisher.trace(), LEVEL)
    level = np.minimum(level, _LEVEL_IN_ALL / _FEWEST_ROWS)
    rough = search.run(tolerance, level, max_steps) if not converged.all() else everything[:0]
    if rough.size:
        if walled is not None:
            ascent = walled.climb(theta[:, rough], rough, tolerance[rough], level[rough])
            theta[:, rough], converged[rough] = ascent.theta, ascent.converged
        if (left := rough[(~converged & (bound_reached(theta) < 0))[rough]]).size:
            axes = _axes(local.fisher[:, :, left])
            theta[:, left], converged[left] = simplex_search(
                objective, theta[:, left], left, axes, tolerance[left], level[left]
            )
        local.put(rough, objective.evaluate(theta[:, rough], rough))
        theta[:, rough] = family.run_out(theta[:, rough])
    converged &= (bound_reached(theta) < 0) & _usable(local)
    # On level ground or a corner, the model's own curvature is the better guide to precision.
    floor = LEAST_INFORMATION * np.eye(len(local.gradient))[:, :, None]
    concave = linalg.invert(local.negative_hessian - floor)[1] & ~on_ridge
    local = local._replace(
        negative_hessian=np.where(concave, local.negative_hessian, local.fisher + floor),
        sampling_cov=local.sampling_cov
        + floor * (local.sampling_cov.trace() / local.fisher.trace()),
    )
    return Solution(theta, local, converged, np.where(converged, 0.0, np.inf))


def _without_errors(theta: Array, value: Array, share: Array, size: int) -> Solution:
    unknown = np.full((size, size, len(value)), np.nan)
    local = Local(value, unknown[0], unknown, unknown, unknown, share)
    return Solution(theta, local, np.ones(len(value), dtype=bool), np.zeros(len(value)))


class _DampedSearch(NamedTuple):
    """Newton's steps in the parameters themselves. It updates its last three fields."""

    family: Family
    bound_reached: Callable[[Array], Array]
    objective: Objective
    theta: Array
    local: Local
    converged: Array

    def run(self, tolerance: Array, level: Array, max_steps: int) -> Array:
        """Return the entries for which derivatives turned out to be no guide."""
        family, bound_reached, objective, theta, local, converged = self
        stalled, idle = np.zeros_like(converged), np.zeros(len(converged))
        radius = np.full(len(converged), _FIRST_RADIUS)
        going = np.flatnonzero(np.isfinite(local.value) & ~converged)
        for steps in range(max_steps):
            if going.size:
                stalled[going] = family.jagged(theta[:, going]) | (radius[going] < _SMALLEST_RADIUS)
                going = going[~stalled[going] & (bound_reached(theta[:, going]) < 0)]
            if going.size == 0:
                break
            step, length, full = _damped_step(local.take(going), radius[going])
            trial = objective.space.move(theta[:, going], step)
            done = full & (length < tolerance[going])
            if steps == 0:
                # A search that starts where another came to rest on a ridge need not walk it again.
                hope = np.add.reduce(local.gradient[:, going] * step)
                rests = (hope < level[going]) & (length > _ALONG_A_RIDGE)
                trial, done = np.where(rests, theta[:, going], trial), done | rests
            theta[:, going[done]], converged[going[done]] = trial[:, done], True
            going, trial, length = going[~done], trial[:, ~done], length[~done]
            if going.size == 0:
                break
            trial, there = _try(objective, trial, going, local.value[going], length)
            gain = np.where(_usable(there), there.value - local.value[going], -np.inf)
            better = np.flatnonzero(gain > -1e-12)
            theta[:, going[better]] = family.run_out(trial[:, better])
            local.put(going[better], there.take(better))
            wider = np.clip(2 * length, radius[going], _LARGEST_RADIUS)
            radius[going] = np.where(gain > -1e-12, wider, length / 4)
            slight = np.maximum(level[going], 0.05 * tolerance[going] ** 2)
            idle[going] = np.where(gain > slight, 0, idle[going] + (np.abs(gain) < slight))
            converged[going] = idle[going] >= LEVEL_STEPS
            going = going[~converged[going]]
        return np.flatnonzero(stalled & (bound_reached(theta) < 0))


def _usable(local: Local) -> Array:
    return np.isfinite(
        local.value + local.gradient.sum(axis=0) + local.negative_hessian.sum(axis=(0, 1))
    )


def _try(
    objective: Objective, trial: Array, entries: Array, value: Array, length: Array
) -> tuple[Array, Local]:
    """Evaluate a step; if it has left a curved ridge, follow it with a step back onto it."""
    there = Local(*map(np.array, objective.evaluate(trial, entries)))
    off = np.flatnonzero(_usable(there) & (there.value < value))
    if off.size:
        astray = there.take(off)
        astray = astray._replace(
            negative_hessian=astray.fisher + 0.02 * np.eye(len(astray.fisher))[..., None]
        )
        step = _damped_step(astray, np.maximum(length[off], _FIRST_RADIUS))[0]
        trial[:, off] = objective.space.move(trial[:, off], step)
        there.put(off, objective.evaluate(trial[:, off], entries[off]))
    return trial, there


def _eigen(matrix: Array) -> tuple[Array, Array]:
    finite = np.isfinite(matrix).all(axis=(1, 2), keepdims=True)
    values, vectors = np.linalg.eigh(np.where(finite, matrix, np.eye(matrix.shape[1])))
    return values, vectors


def _axes(fisher: Array) -> Array:
    """Return steps of length 1 at right angles, as the columns of one matrix an entry."""
    values, vectors = _eigen(np.moveaxis(fisher, -1, 0))
    return vectors / np.sqrt(np.abs(values) + _LEAST_METRIC)[:, None]


def _damped_step(local: Local, radius: Array) -> tuple[Array, Array, Array]:
    """Return the best step within the radius, its length, and whether it is Newton's own."""
    axes = _axes(local.fisher)
    bends, vectors = _eigen(axes.mT @ np.moveaxis(local.negative_hessian, -1, 0) @ axes)
    basis = axes @ vectors
    slopes = (local.gradient.T[:, None] @ basis)[:, 0]
    steps = slopes[:, None] / (np.abs(bends)[:, None] + _DAMPINGS[:, None] + 1e-12)
    lengths = np.sqrt(np.vecdot(steps, steps))
    least, entries = (lengths <= radius[:, None]).argmax(axis=1), np.arange(len(radius))
    length = np.minimum(lengths[entries, least], radius)
    step = steps[entries, least] * (length / (lengths[entries, least] + 1e-300))[:, None]
    full = (lengths[:, 0] <= radius) & (bends[:, 0] > 0)
    return (basis @ step[:, :, None])[:, :, 0].T, length, full
