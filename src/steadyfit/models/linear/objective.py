"""The regression objective for the solver."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.source import Source
from steadyfit.estimation.solver import Local
from steadyfit.families.support import UP_TO_INFINITY, Bound
from steadyfit.models.linear.links import Relink
from steadyfit.models.linear.response import Response
from steadyfit.models.linear.rowwise import RowTerms, Weighting
from steadyfit.models.linear.wide import grams
from steadyfit.numerics import Array, Real, linalg
from steadyfit.numerics.products import cross, transform
from steadyfit.numerics.threads import slices

_VALUES_AT_ONCE = 2**16
_LOG_NEGLIGIBLE = -300.0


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
        first, *others = np.split(x, list(itertools.accumulate(self.widths[:-1])))
        ones = np.ones((1, x.shape[1]))
        return [first, *(np.vstack((ones, own)) if len(own) else ones for own in others)]

    def typical_phi(self, theta: Array) -> Array:
        """Return φ at the centre of its columns, by parameter and entry."""
        values = [self.to_phi(k, theta[at.start]) for k, at in enumerate(self.places[1:])]
        return np.reshape(values, (len(values), theta.shape[1]))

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
        units[: self.width] = self.response.eta_unit(self.typical_phi(theta))
        units[: self.width] *= self.relink.unit if self.relink else 1.0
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
        held = np.zeros(step.shape, dtype=bool)
        for row, bound in self.bounds:
            held[row] |= bound.reached(theta[row]) & (bound.side * step[row] > 0)
        return held if self.bounds and held.any() else None

    def known(self, block: Block) -> Array:
        """Return the part of η that ``theta`` does not move."""
        return transform(self.anchor[None], block.x[: self.width])[0] + block.offset

    def moved(self, theta: Array, block: Block) -> Array:
        """Return the rest of η, by entry and row."""
        return transform(theta[: self.width].T, block.x[: self.width])

    def row_terms(self, theta: Array, gamma: Array, block: Block) -> RowTerms:
        phi, eta = self.phi(theta, block.x), (self.known(block), self.moved(theta, block))
        if self.relink:
            own, slope, bend = self.relink.to_own(eta[0] + eta[1])
            eta = np.zeros(block.size), own
        terms = self.weighting.terms(block.y, *eta, phi, block.trials, gamma, block.limits)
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


class GlmObjective:
    """Entry e weights the rows by their density to ``gamma[e]``."""

    def __init__(self, glm: Glm, source: Source[Block], gamma: Array) -> None:
        self.space, self.source, self.gamma = glm, source, gamma
        # The weighted equations of censored rows are the gradient of no function.
        self.has_value = not (glm.censored and gamma.any())

    def evaluate(self, theta: Array, entries: Array) -> Local:
        gamma, size = self.gamma[entries], self.space.size
        sums = self.source.total(functools.partial(_sums, self.space, theta, gamma))
        (n, mass, plain, share, constant), means = sums[:5], sums[5:] / sums[1]
        value = np.where(mass > n * (1 - 1e-11), plain / mass, -np.inf)
        value = np.where(gamma == 0, value, np.log(mass / n) / gamma) + constant / n
        negative_hessian, fisher, sampling_cov = means[size:].reshape(3, size, size, -1)
        negative_hessian = negative_hessian + gamma * linalg.outer(means[:size])
        return Local(value, means[:size], negative_hessian, fisher, sampling_cov / mass, share / n)


def row_pulls(glm: Glm, theta: Array, gamma: Array, block: Block) -> tuple[Array, Array]:
    """Return each row's weight under one fit, and its part in the gradient."""
    terms = glm.row_terms(theta, gamma, block)
    log_weight = (gamma[:, None] * terms.value)[0]
    weight = np.where(log_weight > _LOG_NEGLIGIBLE, np.exp(log_weight) * block.mass, 0.0)
    pulls = [np.where(weight > 0, weight * part[0], 0.0) for part in terms.score]
    return weight, np.vstack(
        [d * pull for d, pull in zip(glm.designs(block.x), pulls, strict=True)]
    )


def _sums(glm: Glm, theta: Array, gamma: Array, block: Block) -> Array:
    parts = slices(block.size, max(_VALUES_AT_ONCE // len(gamma), 512))
    blocks = [block] if len(parts) < 2 else map(block.take, parts)
    return functools.reduce(np.add, (_part_sums(glm, theta, gamma, part) for part in blocks))


def _part_sums(glm: Glm, theta: Array, gamma: Array, block: Block) -> Array:
    count, level, mass = len(gamma), gamma[:, None], block.mass
    terms = glm.row_terms(theta, gamma, block)
    log_weight = level * terms.value
    weight, value, share = np.exp(log_weight) * mass, terms.value, np.exp(terms.log_inliers)
    score, negative_hessian, fisher = terms.score, terms.negative_hessian, terms.fisher
    if np.count_nonzero(skipped := ~((log_weight > _LOG_NEGLIGIBLE) & (weight > 0))):
        # Such rows' derivatives may have overflowed.
        (weight, value, share), score, negative_hessian, fisher = (
            [np.where(skipped, 0.0, part) for part in parts]
            for parts in ((weight, value, share), score, negative_hessian, fisher)
        )
    n, pulls, designs = (
        np.full(count, mass.sum()),
        [weight * u for u in score],
        glm.designs(block.x),
    )
    totals = [n, weight.sum(axis=1), value @ mass, share @ mass, n * terms.constant]
    gradient = [cross(design, pull) for design, pull in zip(designs, pulls, strict=True)]
    gram, factors = np.empty((3, glm.size, glm.size, count)), np.empty((3, count, block.size))
    once = np.maximum(block.counts, 1e-300)
    pairs = itertools.combinations_with_replacement(range(len(score)), 2)
    for (a, b), bend, information in zip(pairs, negative_hessian, fisher, strict=True):
        factors[0], factors[1] = weight * bend - level * pulls[a] * score[b], weight * information
        np.multiply(pulls[a], pulls[b] / once, out=factors[2])
        products = _products(factors.reshape(3 * count, -1), designs[a], designs[b])
        products = np.moveaxis(products.reshape(3, count, *products.shape[1:]), 1, -1)
        gram[:, glm.places[a], glm.places[b]] = products
        gram[:, glm.places[b], glm.places[a]] = products.swapaxes(1, 2)
    return np.concatenate([totals, *gradient, gram.reshape(-1, count)])


def _products(factors: Array, left: Array, right: Array) -> Array:
    """Return Σ factor·left·rightᵀ for each row of factors."""
    if left is right and len(left) > 1:
        return grams(factors, left)
    return np.stack([cross(factors * column, left) for column in right], axis=2)
