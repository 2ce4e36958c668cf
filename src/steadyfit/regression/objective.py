"""The regression objective for the solver. ``theta`` is delta (see ``basis``) and then φ."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.engine.solver import Local
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.products import cross, transform, weighted_crosses
from steadyfit.numerics.threads import slices
from steadyfit.regression.basis import Basis
from steadyfit.regression.design import Block, Design
from steadyfit.regression.rowwise import RowTerms, Weighting

_VALUES_AT_ONCE = 2**16
_LOG_NEGLIGIBLE = -300.0


@dataclass(frozen=True)
class Glm:
    """A model bound to its coordinates: the space in which the solver moves."""

    weighting: Weighting
    basis: Basis
    own_search = None
    smooth = True

    @property
    def width(self) -> int:
        return len(self.basis.anchor)

    @property
    def size(self) -> int:
        return self.width + (self.weighting.response.dispersion is not None)

    def phi(self, theta: Array) -> Array:
        return theta[-1] if self.size > self.width else np.zeros(theta.shape[1:])

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        units[: self.width] = self.weighting.response.eta_unit(self.phi(theta))
        return units

    def move(self, theta: Array, step: Array) -> Array:
        moved = theta + step * self.units(theta)
        for bound in self.weighting.response.family.bounds:
            moved[-1] = np.maximum(moved[-1], bound.theta)
        return moved

    def resolution(self, theta: Array) -> Array:
        return 8 * np.abs(np.spacing(theta)) / self.units(theta)

    def on_bound(self, theta: Array) -> Array:
        reached = [bound.reached(theta[-1]) for bound in self.weighting.response.family.bounds]
        return reached[0] if reached else np.zeros(theta.shape[1], dtype=bool)

    def blocked(self, theta: Array, step: Array) -> Array | None:
        pushing = self.on_bound(theta) & (step[-1] < 0)
        return (np.arange(self.size) == self.width)[:, None] & pushing if pushing.any() else None

    def eta(self, theta: Array, block: Block) -> Array:
        """Return the linear predictor of one fit."""
        moved = (self.basis.matrix @ theta[: self.width]).T
        return self.basis.known(block) + transform(moved, block.x)[0]

    def row_terms(self, theta: Array, power: Array, block: Block, z: Array) -> RowTerms:
        known, moved = self.basis.known(block), transform(theta[: self.width].T, z)
        return self.weighting.terms(block.y, known, moved, self.phi(theta), block.trials, power)


class GlmObjective:
    """Entry e weights the rows by their density to ``power[e]``, times their ``keep`` if given."""

    has_value = True

    def __init__(
        self, glm: Glm, design: Design, power: Array, keep: Callable[[Block], Array] | None = None
    ) -> None:
        self.space, self.design, self.power, self.keep = glm, design, power, keep

    def evaluate(self, theta: Array, entries: Array) -> Local:
        power, size = self.power[entries], self.space.size
        sums = self.design.total(
            functools.partial(_sums, self.space, self.keep, theta, power, True)
        )
        (n, mass, plain, share, constant), means = sums[:5], sums[5:] / sums[1]
        value = np.where(mass > n * (1 - 1e-11), plain / mass, -np.inf)
        value = np.where(power == 0, value, np.log(mass / n) / power) + constant / n
        gradient, (curvature, metric, scatter) = (
            means[:size],
            means[size:].reshape(3, size, size, -1),
        )
        curvature = curvature + power * linalg.outer(gradient)
        return Local(value, gradient, curvature, metric, scatter / mass, share / n)

    def gradient(self, theta: Array) -> Array:
        """Return the gradient alone, which costs far less."""
        sums = self.design.total(
            functools.partial(_sums, self.space, None, theta, self.power, False)
        )
        return sums[5:] / sums[1]


def _sums(
    glm: Glm,
    keep: Callable[[Block], Array] | None,
    theta: Array,
    power: Array,
    matrices: bool,
    block: Block,
) -> Array:
    if keep is not None:
        block = block._replace(weights=block.weights * keep(block))
    parts = slices(block.size, max(_VALUES_AT_ONCE // len(power), 512)) or [slice(0, 0)]
    return functools.reduce(
        np.add, (_part_sums(glm, theta, power, matrices, block.take(rows)) for rows in parts)
    )


def _part_sums(glm: Glm, theta: Array, power: Array, matrices: bool, block: Block) -> Array:
    z, count, level = glm.basis.whitened(block), len(power), power[:, None]
    terms = glm.row_terms(theta, power, block, z)
    log_weight = level * terms.value
    weight, score, curvature = np.exp(log_weight) * block.weights, terms.score, terms.curvature
    value, share = terms.value, np.exp(terms.log_share)
    if np.count_nonzero(skipped := ~((log_weight > _LOG_NEGLIGIBLE) & (weight > 0))):
        # Such rows' derivatives may have overflowed.
        weight, value, share = (np.where(skipped, 0.0, part) for part in (weight, value, share))
        score = [np.where(skipped, 0.0, part) for part in score]
        curvature = [np.where(skipped, 0.0, part) for part in curvature if matrices]
    n = np.full(count, block.weights.sum())
    pulls = [weight * part for part in score]
    totals = [
        n,
        weight.sum(axis=1),
        (value * block.weights).sum(axis=1),
        (share * block.weights).sum(axis=1),
        n * terms.constant,
    ]
    sums: list[Any] = [totals, cross(z, pulls[0]), *(pull.sum(axis=1)[None] for pull in pulls[1:])]
    if matrices:
        pairs = [(a, b) for a in range(len(score)) for b in range(a, len(score))]
        factors = np.empty((len(pairs), 3, count, block.size))
        for row, (a, b), bend, metric in zip(factors, pairs, curvature, terms.metric, strict=True):
            row[0], row[1] = weight * bend - level * pulls[a] * score[b], weight * metric
            np.multiply(pulls[a], pulls[b], out=row[2])
        sums.append(_gram(z, factors).reshape(-1, count))
    return np.concatenate(sums)


def _gram(z: Array, factors: Array) -> Array:
    """Return Σ factor·vvᵀ for v = (z, 1), by kind, row, column and entry."""
    width, (pairs, kinds, count, _) = len(z), factors.shape
    size = width + (pairs > 1)
    gram = np.empty((kinds, size, size, count))
    products = weighted_crosses(factors[0].reshape(kinds * count, z.shape[1]), z)
    gram[:, :width, :width] = np.moveaxis(products.reshape(kinds, count, width, width), 1, -1)
    if pairs > 1:
        gram[:, :width, width] = gram[:, width, :width] = (
            cross(factors[1].reshape(kinds * count, z.shape[1]), z)
            .reshape(kinds, count, width)
            .swapaxes(1, 2)
        )
        gram[:, width, width] = factors[2].sum(axis=2)
    return gram
