"""Rows far out in the predictors that drag a fit, with residuals too small to lose their say."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from steadyfit.engine.solver import maximise
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.basis import Frame
from steadyfit.regression.design import Block, Design, InMemory, Result
from steadyfit.regression.objective import Glm, GlmObjective
from steadyfit.regression.scores import normal_scores

# Far rows can be given up only if they are fewer than this, and this share of them is off the
# others' fit by this score. A mild curve or unequal scatter does not do that.
_MOST_FAR, _OFF_SHARE, _OFF = 0.15, 0.3, 2.0
_CHANCE = 0.005


def inner_weights(frame: Frame, block: Block) -> Array:
    """Return next to no weight for far rows, yet enough to settle a level that has no others."""
    return np.where(frame.is_far_out(block.x), 1e-3 * frame.shrinkage(block.x) ** 4, 1.0)


def without_far_rows(frame: Frame, block: Block) -> Block:
    return block._replace(weights=block.weights * inner_weights(frame, block))


def undragged(glm: Glm, frame: Frame, probe: Block, theta: Array, power: Array) -> Array | None:
    """Return the fit to the inner rows, if the far ones have pulled ``theta`` clearly off it."""
    far = frame.is_far_out(probe.x)
    if not 0 < far.mean() < _MOST_FAR:
        return None
    objective = GlmObjective(glm, InMemory(without_far_rows(frame, probe)), power)
    inner = maximise(objective, theta, tolerance=2e-3, max_steps=25)
    gain = inner.local.value - objective.evaluate(theta, np.arange(1)).value
    chance = scipy_special().chdtrc(min(glm.width, far.sum()), 2 * (~far).sum() * gain[0])
    if not (inner.converged[0] and chance < _CHANCE):
        return None
    off = np.abs(normal_scores(glm, inner.theta, probe.take(far))) > _OFF
    return inner.theta if off.mean() >= _OFF_SHARE else None


class InnerRows(Design):
    """A design without its far rows."""

    def __init__(self, design: Design, frame: Frame) -> None:
        self._design, self._frame = design, frame

    def map(self, function: Callable[[Block], Result]) -> list[Result]:
        return self._design.map(functools.partial(_on_inner, self._frame, function))

    def fold(self, function: Callable[[Block], Result], merge: Any) -> Result:
        return self._design.fold(functools.partial(_on_inner, self._frame, function), merge)

    def sample(self, chance: Callable[[Block], Array | float]) -> Block:
        return without_far_rows(self._frame, self._design.sample(chance))

    def count(self) -> int:
        return round(self.total(_total_weight)[0])


def _on_inner(frame: Frame, function: Callable[[Block], Result], block: Block) -> Result:
    return function(without_far_rows(frame, block))


def _total_weight(block: Block) -> Array:
    return np.count_nonzero(block.weights == 1, keepdims=True)
