"""The coefficients of a regression as a space for the solver, and each row's terms in it."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.block import Block
from steadyfit.families.support import UP_TO_INFINITY, Bound
from steadyfit.models.linear.canonical import LOG_PEAK
from steadyfit.models.linear.links import Relink
from steadyfit.models.linear.response import Response
from steadyfit.models.linear.rowwise import RowTerms, Weighting
from steadyfit.numerics import Array, Real
from steadyfit.numerics.products import transform


@dataclass(frozen=True)
class Glm:
    """The space in which the solver moves.

    ``theta`` has the coefficients of η's whitened columns, less the ``anchor``, which keeps large
    offsets from swamping small steps. Then it has each other parameter's own value, and the
    coefficients of that parameter's columns if it has any. A block has all the columns in turn.
    """

    weighting: Weighting
    widths: tuple[int, ...]  # how many columns each predictor has
    anchor: Array
    relink: Relink | None = None
    censored: bool = False  # whether rows have limits
    is_pilot: bool = False
    own_search = None
    smooth = True

    @property
    def response(self) -> Response:
        return self.weighting.response

    @property
    def link(self) -> str:
        return self.relink.chosen if self.relink else self.response.link

    def to_own(self, eta: Array) -> tuple[Array, Real]:
        """Return η under the family's own link, and its derivative by this one."""
        return self.relink.to_own(eta)[:2] if self.relink else (eta, 1.0)

    def linearised(self, block: Block) -> Array:
        """Return the responses on the scale of η."""
        t = self.response.linearised(block.y, block.trials)
        return self.relink.from_own(t) if self.relink else t

    @property
    def width(self) -> int:
        return self.widths[0]

    @property
    def size(self) -> int:
        return sum(self.widths) + len(self.widths) - 1

    @functools.cached_property
    def places(self) -> list[slice]:
        """Where each predictor's entries stand in ``theta``."""
        ends = itertools.accumulate(self.widths[1:], lambda a, b: a + b + 1, initial=self.width)
        return [slice(*pair) for pair in itertools.pairwise((0, *ends))]

    def designs(self, x: Array) -> list[Array]:
        """Return each predictor's columns; those of the other parameters begin with ones."""
        ends = itertools.pairwise(itertools.accumulate(self.widths, initial=0))
        first, *others = (x[start:end] for start, end in ends)
        ones = np.ones((1, x.shape[1]))
        return [first, *(np.vstack((ones, own)) if len(own) else ones for own in others)]

    def typical_phi(self, theta: Array) -> Array:
        """Return φ at the centre of its columns, by parameter and entry."""
        if not any(self.widths[1:]):
            return theta[self.width :]
        return np.array([self.to_phi(k, theta[at.start]) for k, at in enumerate(self.places[1:])])

    def phi(self, theta: Array, x: Array) -> Array:
        """Return φ by parameter, entry and row; with one row if all rows share it."""
        if not any(self.widths[1:]):
            return self.typical_phi(theta)[:, :, None]
        pairs = enumerate(zip(self.places[1:], self.designs(x)[1:], strict=True))
        return np.array([self.to_phi(k, theta[at].T @ design) for k, (at, design) in pairs])

    def _is_logged(self, other: int) -> bool:
        """A parameter that may be infinite has no bound to meet if its log has the predictor."""
        link = self.response.family.parameters[self.response.others[other]]
        return bool(self.widths[1 + other]) and link is UP_TO_INFINITY

    def to_phi(self, other: int, predictor: Array) -> Array:
        return np.logaddexp(0.0, -predictor) if self._is_logged(other) else predictor

    def from_phi(self, delta: Array, phi: Array) -> Array:
        """Return ``theta`` for coefficients of η, and a φ that all rows share."""
        theta = np.zeros((self.size, delta.shape[1]))
        theta[: self.width] = delta
        for other, at in enumerate(self.places[1:]):
            logged = self._is_logged(other)
            theta[at.start] = -np.log(np.expm1(phi[other])) if logged else phi[other]
        return theta

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        unit = self.response.eta_unit(self.typical_phi(theta))
        units[: self.width] = unit * self.relink.unit if self.relink else unit
        return units

    @functools.cached_property
    def bounds(self) -> list[tuple[int, Bound]]:
        """The family's bounds, each with its row of ``theta``."""
        shared = zip(self.response.others, self.places[1:], self.widths[1:], strict=True)
        rows = {name: at.start for name, at, width in shared if not width}
        bounds = self.response.family.bounds + self.response.declared.pilot_bounds * self.is_pilot
        return [(rows[b.parameter], b) for b in bounds if b.parameter in rows]

    def move(self, theta: Array, step: Array) -> Array:
        moved = theta + step * self.units(theta)
        for row, bound in self.bounds:
            moved[row] = bound.clip(moved[row])
        return moved

    def resolution(self, theta: Array) -> Array:
        return 8 * np.abs(np.spacing(theta)) / self.units(theta)

    def blocked(self, theta: Array, step: Array) -> Array | None:
        if not self.bounds:
            return None
        held = np.zeros(step.shape, dtype=bool)
        for row, bound in self.bounds:
            held[row] |= bound.reached(theta[row]) & (bound.side * step[row] > 0)
        return held if held.any() else None

    def known(self, block: Block) -> Array:
        """Return the part of η that ``theta`` does not move."""
        return transform(self.anchor[None], block.x[: self.width])[0] + block.offset

    def moved(self, theta: Array, block: Block) -> Array:
        """Return the rest of η, by entry and row."""
        return transform(theta[: self.width].T, block.x[: self.width])

    def row_terms(self, theta: Array, gamma: Array, block: Block) -> RowTerms:
        return self.terms_at(self.known(block), self.moved(theta, block), theta, gamma, block)

    def terms_at(
        self, known: Array, moved: Array, theta: Array, gamma: Array, block: Block
    ) -> RowTerms:
        """Return `row_terms`, given the two parts of η."""
        phi, eta = self.phi(theta, block.x), (known, moved)
        if self.relink:
            own, slope, bend = self.relink.to_own(known + moved)
            eta = np.zeros(block.size), own
        peak = block.marks[LOG_PEAK] if self.response.canonical else 0.0
        terms = self.weighting.terms(block.y, *eta, phi, block.trials, gamma, block.limits, peak)
        terms = self._by_coefficients(terms, theta, phi) if any(self.widths[1:]) else terms
        if not self.relink:
            return terms
        unit = self.relink.unit
        return _chained(terms, slope * unit, bend * unit * self.units(theta)[0][:, None])

    def _by_coefficients(self, terms: RowTerms, theta: Array, phi: Array) -> RowTerms:
        """Measure every row's η in one unit, and differentiate through the logs of parameters."""
        unit = self.response.eta_unit(self.typical_phi(theta))[:, None]
        slopes: list[Any] = [unit / self.response.eta_unit(phi)]
        slopes += [np.expm1(-own) if self._is_logged(k) else 1.0 for k, own in enumerate(phi)]
        pairs = list(itertools.combinations_with_replacement(range(len(slopes)), 2))
        negative_hessian, fisher = (
            [part * slopes[a] * slopes[b] for part, (a, b) in zip(parts, pairs, strict=True)]
            for parts in (terms.negative_hessian, terms.fisher)
        )
        for k in filter(self._is_logged, range(len(phi))):
            place, slope = pairs.index((k + 1, k + 1)), slopes[k + 1]
            negative_hessian[place] = negative_hessian[place] + terms.score[k + 1] * slope * (
                1 + slope
            )
        score = [part * slope for part, slope in zip(terms.score, slopes, strict=True)]
        # Taking out the unit keeps the weights near 1, whatever the units of the response.
        shift = np.log(unit) * self.response.shifts
        return RowTerms(
            terms.value + shift, terms.log_inliers, score, negative_hessian, fisher, -shift[:, 0]
        )


def _chained(terms: RowTerms, slope: Array, bend: Array) -> RowTerms:
    """Differentiate through a change of variable in η."""
    factors = [slope * slope, *[slope] * (len(terms.score) - 1)]
    negative_hessian, fisher = (
        [part * factor for part, factor in zip(parts, factors, strict=False)]
        + parts[len(factors) :]
        for parts in (terms.negative_hessian, terms.fisher)
    )
    negative_hessian[0] = negative_hessian[0] - terms.score[0] * bend
    score = [terms.score[0] * slope, *terms.score[1:]]
    return terms._replace(score=score, negative_hessian=negative_hessian, fisher=fisher)
