"""The linear map from a regression's predictors to a family's ``theta``, and its derivatives."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyfit.numerics import Array, Real

# The places that have a part in a sum, each with its factor.
Factors = list[tuple[int, float]]


class Directions(NamedTuple):
    """Matrices serve short arrays. Their factors that are not 0 spare passes over long ones."""

    first: Array  # turns derivatives by theta into derivatives by the predictors
    second: Array  # turns a flat matrix of second derivatives into an upper triangle
    inverse: Array
    rows: list[Factors]  # each row of theta from the predictors
    columns: list[Factors]  # as ``first``
    pairs: list[Factors]  # as ``second``, but from an upper triangle
    upper: list[tuple[int, int]]  # the rows of theta that each place in that stands for


@functools.cache
def directions_of(declared: tuple[tuple[int, ...], ...]) -> Directions:
    matrix = np.array(declared, dtype=float)
    a, b = np.triu_indices(matrix.shape[1])
    second = matrix.T[a, :, None] * matrix.T[b, None, :]
    i, j = np.triu_indices(len(matrix))
    folded = second[:, i, j] + second[:, j, i] * (i != j)
    return Directions(
        matrix.T,
        second.reshape(len(a), -1),
        np.linalg.pinv(matrix).round(12),
        _factors(matrix),
        _factors(matrix.T),
        _factors(folded),
        list(zip(i.tolist(), j.tolist(), strict=True)),
    )


def _factors(matrix: Array) -> list[Factors]:
    return [[pair for pair in enumerate(row) if pair[1]] for row in matrix.tolist()]


def combine(factors: Factors, parts: Sequence[Real]) -> Real:
    """Return the sum of some parts, each times its factor."""
    total: Real = 0.0
    for count, (place, factor) in enumerate(factors):
        part = parts[place] if factor == 1 else factor * parts[place]
        total = total + part if count else part
    return total
