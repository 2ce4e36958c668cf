"""Newton's method for a mixture of any families, on exact, rounded or censored rows.

The parts' weights are free, and the objective charges for their total. So no share is tied to the
others, and each part has a block of its own in the derivatives. With weights f^γ the objective is
Qin and Priebe's (2013) Lq-likelihood; corrected, it charges for ∫f^(1+γ) instead.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.families.differenced import stencil
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array

_NUDGE, _LONGEST_STEP, _HALVINGS = 5e-5, 1.5, 12
# One row that no part allows must not hide the slope of all the others.
_LEAST_LOG = -1e4
# A larger change is a row falling off a family's edge, and no slope.
_CLIFF = 1e50
# At least this share of a component lies between a floor and a cap.
_LEAST_SEEN = 0.01


class Parts(NamedTuple):
    """The components' parameters, and the log weights of these and then of the rigid parts."""

    thetas: tuple[Array, ...]
    log_weights: Array

    @property
    def shares(self) -> Array:
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.sum()


class Terms(NamedTuple):
    """Rows whose densities, each to one power, add to the objective."""

    cells: Cells
    # The log densities of the parts that have only a share: point masses and scattered junk.
    rigid: Array
    # Added to the components' log densities.
    offset: Array | float = 0.0
    power: float = 0.0

    def raised(self, offset: Array, power: float) -> "Terms":
        """Return the terms with this added to every part's log density, and to this power."""
        return Terms(self.cells, self.rigid + offset, offset, power)


class Local(NamedTuple):
    value: float
    gradient: Array
    negative_hessian: Array
    sampling: Array  # the variance of the gradient


class Summit(NamedTuple):
    parts: Parts
    local: Local
    converged: bool


@dataclass(frozen=True)
class Likelihood:
    """A step has each part's log weight, followed by its free parameters."""

    specs: Sequence[Spec]
    rows: Terms
    # Quadrature nodes with negative counts, which stand for the corrected objective's integral.
    nodes: Terms | None = None

    @functools.cached_property
    def blocks(self) -> list[slice]:
        sizes = [1 + spec.size for spec in self.specs] + [1] * len(self.rows.rigid)
        return [slice(*ends) for ends in itertools.pairwise(np.cumsum([0, *sizes]).tolist())]

    def moved(self, parts: Parts, step: Array) -> Parts:
        own = zip(self.specs, parts.thetas, self.blocks, strict=False)
        thetas = tuple(spec.move(theta, step[block][1:, None]) for spec, theta, block in own)
        return Parts(thetas, parts.log_weights + step[[block.start for block in self.blocks]])

    def evaluate(self, parts: Parts) -> Local:
        value, gradient, negative_hessian, sampling = self._sum(self.rows, parts)[0]
        if self.nodes is not None:
            more = self._sum(self.nodes, parts)[0]
            return Local(value + more[0], gradient + more[1], negative_hessian + more[2], sampling)
        charge, places = (
            self.rows.cells.n * np.exp(parts.log_weights),
            [b.start for b in self.blocks],
        )
        gradient[places] -= charge
        negative_hessian[places, places] += charge
        return Local(value - charge.sum(), gradient, negative_hessian, sampling)

    def _value(self, parts: Parts) -> float:
        """Return the objective alone, which costs a fraction of its derivatives."""
        value = 0.0 if self.nodes else -self.rows.cells.n * np.exp(parts.log_weights).sum()
        for terms in filter(None, (self.rows, self.nodes)):
            own = zip(self.specs, parts.thetas, strict=True)
            value += _mixed(terms, parts, [terms.cells.logs(s.family, t) for s, t in own])[0]
        return value

    def pulls(self, terms: Terms, parts: Parts) -> Array:
        """Return each row's part in the gradient, one row a column."""
        return self._sum(terms, parts)[1]

    def _sum(self, terms: Terms, parts: Parts) -> tuple[Local, Array]:
        cells, power = terms.cells, terms.power
        tables = [
            cells.logs(spec.family, spec.shift(theta.repeat(nudges.shape[1], axis=1), nudges))
            for spec, theta in zip(self.specs, parts.thetas, strict=True)
            for nudges in [_NUDGE * stencil(spec.size)[0]]
        ]
        value, members, log_density = _mixed(terms, parts, tables)
        say = np.exp(power * log_density)
        weights, size = cells.counts * say, self.blocks[-1].stop
        scores, curvature = np.empty((size, len(say))), np.zeros((size, size))
        for place, (block, member) in enumerate(zip(self.blocks, members, strict=True)):
            slopes, mass = np.ones((block.stop - block.start, len(say))), weights * member
            if place < len(tables):
                _, first, second = stencil(len(slopes) - 1)
                changes = tables[place] - tables[place][0]
                changes[:, ~np.isfinite(changes.sum(axis=0)) | (member < 1e-200)] = 0.0
                changes[np.abs(changes) > _CLIFF] = 0.0
                slopes[1:] = first @ changes / _NUDGE
                curvature[block, block][1:, 1:] = second @ (changes @ mass) / _NUDGE**2
            curvature[block, block] += (slopes * mass) @ slopes.T
            scores[block] = slopes * member
        negative_hessian = (1 - power) * (scores * weights) @ scores.T - curvature
        pulls = scores * say
        sampling = (pulls * cells.squares) @ pulls.T
        return Local(value, scores @ weights, negative_hessian, sampling), pulls

    def climb(self, parts: Parts, tolerance: float = 1e-7, steps: int = 200) -> Summit:
        """Return the maximum near ``parts``; ``tolerance`` is the gain still to be had."""
        local, reach = self.evaluate(parts), _LONGEST_STEP
        for _ in range(steps):
            free = ~self.blocked(parts, local.gradient)
            if not np.isfinite(local.negative_hessian).all():
                break
            step = (
                inverse(local.negative_hessian, free, np.abs(local.gradient).max()) @ local.gradient
            )
            if (gain := step @ local.gradient / 2) < tolerance:
                return Summit(parts, local, True)
            step *= min(1.0, reach / np.abs(step).max())
            for halved in range(_HALVINGS):
                trial = self.moved(parts, step)
                hopeful = self._is_seen(trial) and not (
                    halved and self._value(trial) <= local.value
                )
                if hopeful and (there := self.evaluate(trial)).value > local.value:
                    break
                step /= 3
            else:
                # At a kink or an edge no step gains, however steep the slope seems.
                return Summit(parts, local, gain < 0.01 or not self._regular)
            rise, parts, local = there.value - local.value, trial, there
            reach = min(3 * np.abs(step).max(), _LONGEST_STEP)
            if rise < tolerance / 10 and (gain < 0.01 or not self._regular):
                return Summit(parts, local, True)
        return Summit(parts, local, False)

    @property
    def _regular(self) -> bool:
        families = [spec.family for spec in self.specs]
        smooth = all(f.smooth and not (f.moving_end or f.threshold_parameter) for f in families)
        return smooth and self.specs[0].truncated is None

    def _is_seen(self, parts: Parts) -> bool:
        """Rows that rise steadily to a cap would drive a truncated component off without end."""
        return all(
            spec.family.log_norm(theta) - spec.truncated.inner.log_norm(theta)
            < -np.log(_LEAST_SEEN)
            for spec, theta in zip(self.specs, parts.thetas, strict=True)
            if spec.truncated is not None
        )

    def blocked(self, parts: Parts, gradient: Array) -> Array:
        """Return which entries of a step would cross a bound."""
        held = np.zeros(len(gradient), dtype=bool)
        for spec, theta, block in zip(self.specs, parts.thetas, self.blocks, strict=False):
            if (found := spec.blocked(theta, gradient[block][1:, None])) is not None:
                held[block][1:] = found[:, 0]
        return held

    def has_collapsed(self, start: Parts, end: Parts) -> bool:
        """Return whether a component has shrunk onto a value, or lost its rows."""
        count, families = len(self.specs), [spec.population.family for spec in self.specs]
        rows = end.shares[:count] * self.rows.cells.n
        rises = [
            (family.log_norm(after) - family.log_norm(before))[0]
            for family, before, after in zip(families, start.thetas, end.thetas, strict=True)
            if not family.support.discrete
        ]
        few = count > 1 and rows.min() < policy.COMPONENT_ROWS / 2
        most = policy.COLLAPSE_RISE if count == 1 else policy.COMPONENT_RISE
        return bool(few or not max(rises, default=0.0) < most)


def _mixed(terms: Terms, parts: Parts, tables: list[Array]) -> tuple[float, Array, Array]:
    """Return the rows' sum, memberships and log densities, from the first row of each table."""
    logs = np.vstack([*(table[0] + terms.offset for table in tables), terms.rigid])
    logs += parts.log_weights[:, None]
    top, power = np.maximum(logs.max(axis=0), _LEAST_LOG), terms.power
    members = np.exp(logs - top)
    density = np.maximum(members.sum(axis=0), 1.0)
    log_density = top + np.log(density)
    value = terms.cells.counts @ (np.expm1(power * log_density) / power if power else log_density)
    return float(value), members / density, log_density


def inverse(matrix: Array, free: Array, damping: float = 0.0) -> Array:
    """Invert the free rows and columns, with curvature of the wrong sign turned round."""
    values, vectors = np.linalg.eigh(matrix[free][:, free])
    values = np.maximum(np.abs(values), max(1e-10 * values[-1], 0.02 * damping, 1e-300))
    full = np.zeros(matrix.shape)
    full[np.ix_(free, free)] = (vectors / values) @ vectors.T
    return full
