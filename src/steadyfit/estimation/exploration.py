"""The search for families of which only the density is known.

Their objectives can have long curved ridges, flat stretches, corners and cliffs. Damped Newton
steps go as far as derivatives are a guide, and a simplex, which reads only values, does the rest.
"""

from collections.abc import Callable

import numpy as np

from steadyfit.estimation.simplex import simplex_search
from steadyfit.estimation.solver import Local, Objective, Solution
from steadyfit.families.base import Family
from steadyfit.families.density import LEAST_INFORMATION
from steadyfit.numerics import Array, linalg

# Derivatives by differences do not resolve a shorter step.
_FINEST = 2e-5
_FIRST_RADIUS, _LARGEST_RADIUS, _SMALLEST_RADIUS = 0.5, 1.0, 1e-4
_LEAST_STEPS, _MOST_STEPS = 12, 200
# A step of one unit is at least this long, even where the data say nothing of its direction.
_LEAST_METRIC = 0.05
# Per row: a ridge that rises by less than this over several steps is as good as level.
_LEVEL, _LEVEL_STEPS = 3e-6, 3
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
    space, everything = objective.space, np.arange(start.shape[1])
    tolerance = np.maximum(tolerance, _FINEST)
    theta, local = start.copy(), Local(*map(np.array, objective.evaluate(start, everything)))
    converged, stalled = np.zeros((2, len(everything)), dtype=bool)
    radius, level = np.full(len(everything), _FIRST_RADIUS), np.zeros(len(everything))
    going = np.flatnonzero(np.isfinite(local.value))
    for _ in range(np.clip(2 * max_steps, _LEAST_STEPS, _MOST_STEPS)):
        if going.size:
            stalled[going] = family.jagged(theta[:, going]) | (radius[going] < _SMALLEST_RADIUS)
            going = going[~stalled[going] & (bound_reached(theta[:, going]) < 0)]
        if going.size == 0:
            break
        here = local.take(going)
        step, length, full = _damped_step(here, radius[going])
        trial = space.move(theta[:, going], step)
        done = full & (length < tolerance[going])
        theta[:, going[done]], converged[going[done]] = trial[:, done], True
        going, trial, length, here = (
            going[~done],
            trial[:, ~done],
            length[~done],
            here.take(np.flatnonzero(~done)),
        )
        if going.size == 0:
            break
        trial, there = _try(objective, trial, going, here.value, length)
        gain = np.where(_usable(there), there.value - here.value, -np.inf)
        better = np.flatnonzero(gain > -1e-12)
        theta[:, going[better]] = family.run_out(trial[:, better])
        local.put(going[better], there.take(better))
        wider = np.clip(2 * length, radius[going], _LARGEST_RADIUS)
        radius[going] = np.where(gain > -1e-12, wider, length / 4)
        slight = np.maximum(_LEVEL, 0.05 * tolerance[going] ** 2)
        level[going] = np.where(gain > slight, 0, level[going] + (np.abs(gain) < slight))
        converged[going] = level[going] >= _LEVEL_STEPS
        going = going[~converged[going]]

    inside = bound_reached(theta) < 0
    rough = np.flatnonzero(stalled & inside)
    if rough.size:
        axes = _axes(local.fisher[:, :, rough])
        found, converged[rough] = simplex_search(
            objective, theta[:, rough], rough, axes, tolerance[rough]
        )
        local.put(rough, objective.evaluate(found, rough))
        theta[:, rough] = family.run_out(found)
    converged &= (bound_reached(theta) < 0) & _usable(local)
    # On level ground or a corner, the model's own curvature is the better guide to precision.
    floor = LEAST_INFORMATION * np.eye(len(local.gradient))[:, :, None]
    concave = linalg.invert(local.negative_hessian - floor)[1]
    local = local._replace(
        negative_hessian=np.where(concave, local.negative_hessian, local.fisher + floor),
        sampling_cov=local.sampling_cov
        + floor * (local.sampling_cov.trace() / local.fisher.trace()),
    )
    return Solution(theta, local, converged, np.where(converged, 0.0, np.inf))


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
