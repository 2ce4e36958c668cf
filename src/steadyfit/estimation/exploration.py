"""The search for families of which only the density is known.

Their objectives can have long curved ridges, flat stretches, corners and cliffs. Damped Newton
steps go as far as derivatives are a guide. Where an end of the support meets the rows, the search
between walls takes over, and a simplex, which reads only values, does the rest.
"""

from collections.abc import Callable

import numpy as np

from steadyfit.estimation.simplex import ROUGH, simplex_search
from steadyfit.estimation.solver import Local, Objective, Solution
from steadyfit.estimation.walls import LEVEL_STEPS, Ascent, Walled, WallSearch
from steadyfit.families.base import Family
from steadyfit.families.density import LEAST_INFORMATION
from steadyfit.numerics import Array, linalg

# Derivatives by differences do not resolve a shorter step.
_FINEST = 2e-5
_FIRST_RADIUS, _LARGEST_RADIUS, _SMALLEST_RADIUS = 0.5, 1.0, 1e-4
_LEAST_STEPS, _MOST_STEPS = 12, 200
# A step of one unit is at least this long, even where the data say nothing of its direction.
_LEAST_METRIC = 0.05
# Ground is level where a step gains less than the first a row, or the second in all rows.
_LEVEL, _LEVEL_IN_ALL, _FEWEST_ROWS = 3e-6, 1e-3, 5
# A step this long that promises no more than that runs along a ridge.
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
    max_steps = min(max(2 * max_steps, _LEAST_STEPS), _MOST_STEPS)
    search = _Exploration(family, bound_reached, objective, start, tolerance, max_steps)
    everything = np.arange(start.shape[1])
    walls_first = family.chart is not None and family.chart.follows_ridge
    ascent = search.between_walls(everything) if walls_first else None
    if ascent is not None and tolerance.min() >= ROUGH and ascent.converged.all():
        return _without_errors(ascent, len(objective.space.resolution(start)))
    local = Local(*map(np.array, objective.evaluate(search.theta, everything)))
    if not search.converged.all() and (stalled := search.by_damped_steps(local)).size:
        if not walls_first:
            search.between_walls(stalled)
        search.by_simplex(stalled, local)
        local.put(stalled, objective.evaluate(search.theta[:, stalled], stalled))
        search.theta[:, stalled] = family.run_out(search.theta[:, stalled])
    return search.solution(local)


def _without_errors(ascent: Ascent, size: int) -> Solution:
    unknown = np.full((size, size, len(ascent.value)), np.nan)
    local = Local(ascent.value, unknown[0], unknown, unknown, unknown, ascent.inlier_fraction)
    return Solution(ascent.theta, local, ascent.converged, np.zeros(len(ascent.value)))


class _Exploration:
    """Where each entry stands, and the ways to move it on."""

    def __init__(
        self,
        family: Family,
        bound_reached: Callable[[Array], Array],
        objective: Objective,
        start: Array,
        tolerance: Array,
        max_steps: int,
    ) -> None:
        self.family, self.bound_reached, self.objective = family, bound_reached, objective
        self.theta, self.max_steps = start.copy(), max_steps
        self.tolerance, self.level = np.maximum(tolerance, _FINEST), np.full(len(tolerance), _LEVEL)
        self.converged, self.on_ridge = np.zeros((2, len(tolerance)), dtype=bool)

    def _inside(self, entries: Array) -> Array:
        return entries[self.bound_reached(self.theta[:, entries]) < 0]

    def between_walls(self, entries: Array) -> Ascent | None:
        if self.family.chart is None or not isinstance(self.objective, Walled):
            return None
        search = WallSearch(self.family, self.objective, self.bound_reached, self.max_steps)
        aims = self.tolerance[entries], self.level[entries]
        ascent = search.climb(self.theta[:, entries], entries, *aims)
        self.theta[:, entries] = ascent.theta
        self.converged[entries], self.on_ridge[entries] = ascent.converged, ascent.on_ridge
        return ascent

    def by_damped_steps(self, local: Local) -> Array:
        """Update ``local`` too, and return the entries for which derivatives were no guide."""
        family, objective, theta = self.family, self.objective, self.theta
        converged, tolerance, count = self.converged, self.tolerance, len(self.converged)
        # The gradient's variance falls as 1/n.
        per_row = np.minimum(local.sampling_cov.trace() / local.fisher.trace(), 1 / _FEWEST_ROWS)
        self.level = np.fmax(_LEVEL_IN_ALL * per_row, _LEVEL)
        # The fit to a summary, or to other rows, may leave a row just beyond an end.
        stalled, idle = (local.value == -np.inf) & family.moving_end, np.zeros(count)
        radius, slight = np.full(count, _FIRST_RADIUS), np.maximum(self.level, tolerance**2 / 20)
        going = np.flatnonzero(np.isfinite(local.value) & ~converged)
        for steps in range(self.max_steps):
            if going.size:
                stalled[going] = family.jagged(theta[:, going]) | (radius[going] < _SMALLEST_RADIUS)
                going = self._inside(going[~stalled[going]])
            if going.size == 0:
                break
            step, length, full = _damped_step(local.take(going), radius[going])
            trial = objective.space.move(theta[:, going], step)
            done = full & (length < tolerance[going])
            if steps == 0:
                # A search that starts where another came to rest on a ridge need not walk it again.
                hope = np.add.reduce(local.gradient[:, going] * step)
                rests = (hope < self.level[going]) & (length > _ALONG_A_RIDGE)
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
            flat = np.abs(gain) < slight[going]
            idle[going] = np.where(gain > slight[going], 0, idle[going] + flat)
            converged[going] = idle[going] >= LEVEL_STEPS
            going = going[~converged[going]]
        return self._inside(np.flatnonzero(stalled))

    def by_simplex(self, entries: Array, local: Local) -> None:
        if (left := self._inside(entries[~self.converged[entries]])).size:
            axes, aims = _axes(local.fisher[:, :, left]), (self.tolerance[left], self.level[left])
            found = simplex_search(self.objective, self.theta[:, left], left, axes, *aims)
            self.theta[:, left], self.converged[left] = found

    def solution(self, local: Local) -> Solution:
        converged = self.converged & (self.bound_reached(self.theta) < 0) & _usable(local)
        # On level ground or a corner, the model's own curvature is the better guide to precision.
        floor = LEAST_INFORMATION * np.eye(len(local.gradient))[:, :, None]
        concave = linalg.invert(local.negative_hessian - floor)[1] & ~self.on_ridge
        local = local._replace(
            negative_hessian=np.where(concave, local.negative_hessian, local.fisher + floor),
            sampling_cov=local.sampling_cov
            + floor * (local.sampling_cov.trace() / local.fisher.trace()),
        )
        return Solution(self.theta, local, converged, np.where(converged, 0.0, np.inf))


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
