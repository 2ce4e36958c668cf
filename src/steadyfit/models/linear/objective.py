"""The regression objective for the solver."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.source import Source
from steadyfit.estimation.solver import Local
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.products import Design
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.power_sums import LOG_NEGLIGIBLE
from steadyfit.numerics.threads import slices

_VALUES_AT_ONCE = 2**16
# The sums begin with the rows, their weights, their values, their inliers, and the constant.
_TOTALS = 5


class GlmObjective:
    """Entry e weights the rows by their density to ``gamma[e]``."""

    def __init__(self, glm: Glm, source: Source[Block], gamma: Array) -> None:
        self.space, self.gamma = glm, gamma
        self._parts = source.mapped(functools.partial(_in_parts, glm, len(gamma)))
        # The weighted equations of censored rows are the gradient of no function.
        self.has_value = not (glm.censored and gamma.any())

    def evaluate(self, theta: Array, entries: Array) -> Local:
        gamma, size = self.gamma[entries], self.space.size
        sums = self._parts.total(functools.partial(_sums, self.space, theta, gamma))
        (n, mass, plain, share, constant), means = sums[:_TOTALS], sums[_TOTALS:]
        means /= mass
        value = np.where(mass > n * (1 - 1e-11), plain / mass, -np.inf)
        gradient, matrices = means[:size], means[size:].reshape(3, size, size, -1)
        if np.count_nonzero(gamma):
            value = np.where(gamma == 0, value, np.log(mass / n) / gamma)
            matrices[0] += gamma * linalg.outer(gradient)
        matrices[2] /= mass
        return Local(value + constant / n, gradient, *matrices, share / n)  # type: ignore[call-arg]


def row_pulls(glm: Glm, theta: Array, gamma: Array, block: Block) -> tuple[Array, Array]:
    """Return each row's weight under one fit, and its part in the gradient."""
    terms = glm.row_terms(theta, gamma, block)
    log_weight = (gamma[:, None] * terms.value)[0]
    weight = np.where(log_weight > LOG_NEGLIGIBLE, np.exp(log_weight) * block.mass, 0.0)
    pulls = [np.where(weight > 0, weight * part[0], 0.0) for part in terms.score]
    return weight, np.vstack(
        [d * pull for d, pull in zip(glm.designs(block.x), pulls, strict=True)]
    )


class _Part(NamedTuple):
    """Rows that stay in cache, with what no step of the solver changes."""

    block: Block
    designs: list[Design]
    known: Array
    mass: Array


def _in_parts(glm: Glm, entries: int, block: Block) -> list[_Part]:
    parts = slices(block.size, max(_VALUES_AT_ONCE // entries, 512))
    return [
        _Part(part, [Design(z) for z in glm.designs(part.x)], glm.known(part), part.mass)
        for part in ([block] if len(parts) < 2 else map(block.take, parts))
    ]


def _sums(glm: Glm, theta: Array, gamma: Array, parts: list[_Part]) -> Array:
    return functools.reduce(np.add, (_part_sums(glm, theta, gamma, part) for part in parts))


def _part_sums(glm: Glm, theta: Array, gamma: Array, part: _Part) -> Array:
    (block, designs, known, mass), count, size = part, len(gamma), glm.size
    terms = glm.terms_at(known, designs[0].at(theta[: glm.width].T), theta, gamma, block)
    # By entry and row: the value, the inliers, the scores, and three factors for each pair.
    first = 2 + len(designs)
    table = np.empty((first + 3 * len(terms.fisher), count, block.size))
    table[0], table[1], score = terms.value, np.exp(terms.log_inliers), table[2:first]
    factors = table[first:].reshape(len(terms.fisher), 3, count, block.size)
    for place, own in enumerate(terms.score):
        score[place] = own
    log_weight = gamma[:, None] * terms.value
    weight = np.exp(log_weight) * mass
    pulls, per_copy = score * weight, weight / np.maximum(block.counts, 1e-300)
    pairs = list(itertools.combinations_with_replacement(range(len(designs)), 2))
    for own, (a, b), bend, information in zip(
        factors, pairs, terms.negative_hessian, terms.fisher, strict=True
    ):
        product = pulls[a] * score[b]
        np.subtract(weight * bend, gamma[:, None] * product, out=own[0])
        np.multiply(weight, information, out=own[1])
        np.multiply(product, per_copy, out=own[2])
    np.copyto(score, pulls)
    if np.count_nonzero(counted := (log_weight > LOG_NEGLIGIBLE) & (weight > 0)) < weight.size:
        # The other rows' derivatives may have overflowed.
        skipped = np.flatnonzero(~counted)
        table.reshape(len(table), -1)[:, skipped] = weight.flat[skipped] = 0.0

    sums = np.empty((_TOTALS + size + 3 * size * size, count))
    sums[0], sums[1], sums[2:4] = np.add.reduce(mass), np.add.reduce(weight, 1), table[:2] @ mass
    sums[4], gradient = sums[0] * terms.constant, sums[_TOTALS : _TOTALS + size]
    for design, at, pull in zip(designs, glm.places, score, strict=True):
        gradient[at] = design.sums(pull).T
    grams = sums[_TOTALS + size :].reshape(3, size, size, count).transpose(0, 3, 1, 2)
    for own, (a, b) in zip(factors, pairs, strict=True):
        rows, left, right = own.reshape(3 * count, block.size), designs[a], designs[b]
        if not glm.widths[b]:
            products = left.sums(rows)
        elif a == b:
            products = left.grams(rows)
        else:
            products = np.stack([left.sums(rows * column) for column in right.z], axis=2)
        products = products.reshape(3, count, len(left.z), len(right.z))
        grams[:, :, glm.places[a], glm.places[b]] = products
        if a != b:
            grams[:, :, glm.places[b], glm.places[a]] = products.mT
    return sums
