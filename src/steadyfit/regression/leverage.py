"""Rows far out in the predictors that drag a fit, with residuals too small to lose their say."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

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
# Rows this many times as far out as all the others can set a slope alone, and are doubted sooner.
_GAP, _REMOTE_CHANCE = 4.0, 0.1
# A row with a normal score below this keeps most of its say.
_HEEDED = 2.5
# A column with more values than this has no design points, so a remote tie is a code.
_FEW_VALUES = 12


def inner_weights(frame: Frame, block: Block) -> Array:
    """Return next to no weight for far rows, yet enough to settle a level that has no others."""
    return np.where(frame.is_far_out(block.x), 1e-3 * frame.shrinkage(block.x) ** 4, 1.0)


def without_far_rows(frame: Frame, block: Block) -> Block:
    return block._replace(weights=block.weights * inner_weights(frame, block))


class Remote(NamedTuple):
    """Rows that lie past a wide gap in one predictor."""

    rows: Block
    coded: bool  # whether they share a value, such as 999

    def is_heeded(self, glm: Glm, theta: Array) -> bool:
        share = np.mean(np.abs(normal_scores(glm, theta, self.rows)) < _HEEDED)
        return bool(share > (0 if self.coded else _OFF_SHARE))


def remote_rows(frame: Frame, probe: Block) -> list[Remote]:
    distances, found = np.abs(frame.standardised(probe.x)), []
    for column in np.flatnonzero(distances.max(axis=1) > 2 * _GAP):
        order = distances[column].argsort()[round((1 - _MOST_FAR) * probe.size) - 1 :]
        outer, values = distances[column, order], probe.x[column]
        rows = order[1:][np.logical_or.accumulate(outer[1:] > _GAP * outer[:-1].clip(2))]
        if rows.size:
            tied = 2 * len(np.unique(values[rows])) <= rows.size
            found.append(Remote(probe.take(rows), tied and len(np.unique(values)) > _FEW_VALUES))
    return found


def undragged(glm: Glm, frame: Frame, probe: Block, theta: Array, power: Array) -> Array | None:
    """Return the fit to the inner rows, if the far ones have pulled ``theta`` clearly off it."""
    far = frame.is_far_out(probe.x)
    if not 0 < far.mean() < _MOST_FAR:
        return None
    if remote := remote_rows(frame, probe):
        # A rough fit that ignores them may yet slide onto them.
        whole = GlmObjective(glm, InMemory(probe), power)
        theta = maximise(whole, theta, tolerance=1e-4).theta
        remote = [some for some in remote if some.is_heeded(glm, theta)]
    objective = GlmObjective(glm, InMemory(without_far_rows(frame, probe)), power)
    inner = maximise(objective, theta, tolerance=2e-3, max_steps=25)
    gain = inner.local.value - objective.evaluate(theta, np.arange(1)).value
    chance = scipy_special().chdtrc(min(glm.width, far.sum()), 2 * (~far).sum() * gain[0])
    if inner.converged[0] and any(some.coded or chance < _REMOTE_CHANCE for some in remote):
        return inner.theta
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
