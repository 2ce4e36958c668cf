"""Newton's method in a trust region, on a whole batch of problems at once.

Each entry steps, backs off and stops by its own numbers alone, so its answer does not depend on
what else is in the batch.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from steadyfit.numerics import Array, linalg

# Newton's error after a step is about the step's square.
TOLERANCE = 1e-6
MAX_STEPS = 100
# Steps are measured in the metric, where 1 moves a normal mean by about one standard deviation.
# A short first step keeps a robust start within its own basin.
_FIRST_RADIUS = 0.6
_SMALLEST_RADIUS = 1e-10
_PATIENCE = 20


class Local(NamedTuple):
    """An objective near one point per entry, with entries along the last axis."""

    value: Array
    gradient: Array
    negative_hessian: Array  # minus the Hessian
    fisher: Array  # positive definite; the curvature to expect if the model holds
    sampling_cov: Array  # variance of the gradient from sampling the rows
    inlier_fraction: Array  # of the rows that the model accounts for

    def take(self, entries: Array) -> "Local":
        return Local(*[field.take(entries, axis=-1) for field in self])

    def put(self, entries: Array, other: "Local") -> None:
        for field, source in zip(self, other, strict=True):
            field[..., entries] = source


class Space(Protocol):
    """Where ``theta`` moves."""

    @property
    def own_search(self) -> "Callable[[Objective, Array, Array, int], Solution] | None":
        """What to call in place of Newton's method where derivatives are a poor guide."""

    @property
    def smooth(self) -> bool:
        """False if the maximum may lie on a kink, where the gradient does not vanish."""

    def move(self, theta: Array, step: Array) -> Array:
        """Return ``theta`` after a step in the coordinates of the gradient."""

    def resolution(self, theta: Array) -> Array:
        """Return the least step that rounding does not swallow, in each coordinate."""

    def blocked(self, theta: Array, step: Array) -> Array | None:
        """Return which coordinates of a step push against a bound; None if none do."""


class Objective(Protocol):
    """A batch of functions to maximise; ``entries`` says which of them ``theta`` is for."""

    @property
    def space(self) -> Space: ...

    @property
    def has_value(self) -> bool:
        """False for estimating equations that are the gradient of no function."""

    def evaluate(self, theta: Array, entries: Array) -> Local: ...


class Solution(NamedTuple):
    theta: Array
    local: Local  # at the last point evaluated, which is within the tolerance of theta
    converged: Array
    last_step: Array  # in the metric; infinite if no maximum was in sight

    def put(self, entries: Array, other: "Solution") -> None:
        self.theta[:, entries], self.converged[entries] = other.theta, other.converged
        self.last_step[entries] = other.last_step
        self.local.put(entries, other.local)


def maximise(
    objective: Objective,
    start: Array,
    *,
    tolerance: float | Array = TOLERANCE,
    max_steps: int = MAX_STEPS,
) -> Solution:
    """Climb from each column of ``start`` to the nearest maximum."""
    count, space = start.shape[1], objective.space
    if space.own_search is not None and objective.has_value:
        return space.own_search(objective, start, tolerance + np.zeros(count), max_steps)
    entries = np.arange(count)
    tolerances = tolerance + np.zeros(count)
    radius = np.full(count, _FIRST_RADIUS)
    theta, local = start, objective.evaluate(start, entries)
    # On a kink one coordinate must stop while the others go on, so each has its own brake.
    brake = None if space.smooth else np.full(local.gradient.shape, np.inf)
    if brake is not None and max_steps >= 30:
        max_steps *= 4  # A kink is closed in on by halves, not by Newton's leaps.
    solution = None
    for steps in range(1, max_steps + 1):
        seen, (step, length, concave) = local, _direction(local)
        if (held := space.blocked(theta, step)) is not None:
            seen = without(local, held)
            step, length, concave = _direction(seen)
        if brake is not None:
            step = np.clip(step, -brake, brake) * (brake > space.resolution(theta) / 2)
            length = np.sqrt(linalg.quadratic(seen.fisher, step))
        largest = np.maximum.reduce(np.abs(step))
        # On the way to a boundary the metric fades while the step does not.
        converged = concave & (length < tolerances) & (largest < 1e-2 + 10 * tolerances)
        if steps > 4:
            # What rounding keeps one parameter from doing holds the others back as much.
            converged |= concave & (largest <= space.resolution(theta).max(axis=0))
        if brake is not None:
            converged = (converged & (length < 1e-2 * tolerances)) | (radius < 1e-2 * tolerances)
        size = np.maximum(length, 0.5 * largest)
        # Without a maximum in sight, go uphill as far as is trusted.
        taken = np.where(concave, np.minimum(size, radius), radius)
        step *= taken / np.maximum(size, 1e-300)
        trial = space.move(theta, step)

        going = ~converged & np.isfinite(size + local.value) & (radius > _SMALLEST_RADIUS)
        n_going = 0 if steps == max_steps else np.count_nonzero(going)
        if n_going < len(going):
            reached = Solution(trial, seen, converged, np.where(concave, size, np.inf))
            if solution is None:
                solution = reached._replace(local=Local(*map(np.array, seen)))
            else:
                solution.put(entries, reached)
            if n_going == 0:
                break
            keep = going.nonzero()[0]
            entries, tolerances, taken = entries[keep], tolerances[keep], taken[keep]
            theta, trial, local = theta.take(keep, 1), trial.take(keep, 1), local.take(keep)
            radius, step = radius[keep], step.take(keep, 1)
            brake = None if brake is None else brake.take(keep, 1)

        there = objective.evaluate(trial, entries)
        if objective.has_value:
            # The last steps to a smooth maximum gain less than the rounding error of the value.
            slack = 1e-9 if space.smooth else 0.0
            better = there.value >= local.value - slack * (1 + np.abs(local.value))
        else:
            better = np.add.reduce((local.gradient + there.gradient) * step) > 0 * there.value
        radius = np.maximum(radius, 2 * taken)
        shrink = ~better
        if steps > _PATIENCE and objective.has_value and brake is None:
            # Short steps that gain nothing must die out, or a search could creep on for ever.
            idle = (there.value < local.value + 1e-10) & (taken < 1e-4)
            radius = np.where(idle, taken / 2, radius)
        if brake is not None:
            # Across a kink the gradient turns round, and by more than curvature explains.
            jump = np.abs(
                there.gradient - local.gradient + linalg.apply(local.negative_hessian, step)
            )
            turned = (local.gradient * there.gradient <= 0) & (step != 0)
            crossed = turned & (shrink | (jump > 0.5 * np.abs(local.gradient)))
            brake = np.where(crossed, np.abs(step) / 3, np.where(better, 1.2, 1) * brake)
            shrink &= np.add.reduce(there.gradient * step, where=crossed) >= 0
        if np.count_nonzero(better) < len(better):
            radius = np.where(shrink, taken / 4, radius)
            trial = np.where(better, trial, theta)
            there = Local(*[np.where(better, *pair) for pair in zip(there, local, strict=True)])
        theta, local = trial, there
    assert solution is not None
    return solution


def without(local: Local, held: Array) -> Local:
    """Return the objective as a function of the coordinates that are not held."""
    moving, identity = linalg.outer(~held), np.eye(len(held))[:, :, None]
    return local._replace(
        gradient=np.where(held, 0.0, local.gradient),
        negative_hessian=np.where(moving, local.negative_hessian, identity),
        fisher=np.where(moving, local.fisher, identity),
        sampling_cov=np.where(moving, local.sampling_cov, 0.0),
    )


def _direction(local: Local) -> tuple[Array, Array, Array]:
    """Return Newton's step, or where there is none the scoring step that reweighting takes."""
    step, concave = linalg.solve(local.negative_hessian, local.gradient)
    if np.count_nonzero(concave) < len(concave):
        step = np.where(concave, step, linalg.solve(local.fisher, local.gradient)[0])
    return step, np.sqrt(linalg.quadratic(local.fisher, step)), concave
