"""Limits of a function of the parameters over a region of high likelihood."""

from collections.abc import Callable

import numpy as np

from steadyfit.estimation.solver import Local, Objective, without
from steadyfit.numerics import Array, linalg

# Maps ``theta`` and the entries that it is for to one value each.
Function = Callable[[Array, Array], Array]
_STEPS, _SETTLED = 80, 1e-4


def gradient_of(function: Function, objective: Objective, theta: Array, entries: Array) -> Array:
    """Return central differences, over steps long enough that rounding does not swallow them."""
    space = objective.space
    # A large location rounds the function, whichever parameter moves.
    resolution = space.resolution(theta)
    reach = np.broadcast_to(np.clip(1e3 * resolution.max(axis=0), 1e-5, 0.3), resolution.shape)
    size, count = reach.shape
    steps = (np.eye(size)[:, :, None] * reach[:, None]).reshape(size, -1)
    points, places = np.tile(theta, 2 * size), np.tile(entries, 2 * size)
    up, down = function(space.move(points, np.hstack((steps, -steps))), places).reshape(
        2, size, count
    )
    return (up - down) / (2 * reach)


def profile_maximum(function: Function, objective: Objective, top: Array, drop: Array) -> Array:
    """Return the greatest value of each function where the objective is within ``drop`` of its top.

    Each step goes to where a linear function would be greatest under a quadratic objective
    (Venzon and Moolgavkar 1988), and is shortened if it overshoots.
    """
    entries = np.arange(top.shape[1])
    theta, local = top.copy(), Local(*map(np.array, objective.evaluate(top, entries)))
    target, first = local.value - drop, function(top, entries)
    best, stride, last = first.copy(), np.ones(len(entries)), np.zeros(local.gradient.shape)
    going = entries[np.isfinite(target + first)]
    for _ in range(_STEPS):
        if not going.size:
            break
        at, here = theta[:, going], local.take(going)
        slope = gradient_of(function, objective, at, going)
        step = _step(here, slope, target[going])
        if (held := objective.space.blocked(at, step)) is not None:
            step = _step(without(here, held), slope * ~held, target[going])
        turned = np.add.reduce(linalg.apply(here.fisher, step) * last[:, going]) < 0
        stride[going] = np.where(turned, 0.6 * stride[going], np.minimum(1.3 * stride[going], 1.0))
        length = linalg.quadratic(here.fisher, step)
        taken = step * (stride[going] / np.maximum(np.sqrt(length), 1.0))
        trial = objective.space.move(at, taken)
        there, value = objective.evaluate(trial, going), function(trial, going)
        short = (target[going] - there.value) / drop[going]
        usable = (short < 1) & np.isfinite(value + there.negative_hessian.sum(axis=(0, 1)))
        moved = going[usable]
        theta[:, moved], last[:, moved] = trial[:, usable], step[:, usable]
        local.put(moved, there.take(np.flatnonzero(usable)))
        stride[going[~usable]] /= 4
        last[:, going[~usable]] = 0.0
        # Near the rim, the function grows as the root of the objective's fall.
        on_rim = first[going] + (value - first[going]) / np.sqrt(1 + short.clip(0))
        best[going] = np.where(usable & (short < 0.02), np.fmax(best[going], on_rim), best[going])
        settled = usable & (np.abs(short) < 10 * _SETTLED) & (length < _SETTLED * drop[going])
        going = going[~settled & (stride[going] > 1e-4) & np.isfinite(length)]
    return best


def _step(local: Local, slope: Array, target: Array) -> Array:
    inverse, concave = linalg.invert(local.negative_hessian)
    inverse = np.where(concave, inverse, linalg.invert(local.fisher)[0])
    slope = slope / np.abs(slope).max(axis=0)
    newton, along = linalg.apply(inverse, local.gradient), linalg.apply(inverse, slope)
    room = local.value + 0.5 * np.add.reduce(local.gradient * newton) - target
    return newton + along * np.sqrt(2 * room.clip(0) / np.add.reduce(along * slope))
