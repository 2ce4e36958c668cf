"""Each column's centre and spread, unmoved by wild values."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array, Real
from steadyfit.numerics.special import NORMAL_QUARTILE


class Frame(NamedTuple):
    centre: Array
    spread: Array
    varied: Array  # whether the column has over two values, so that a row can be far out in it

    @classmethod
    def of(cls, x: Array, counts: Array | None = None) -> "Frame":
        """Measure each row of ``x``."""
        ordered, ranks = _ranked(x, counts)
        n = ranks[:, -1:]
        centre = _at(ordered, ranks, n / 2)
        distances, ranks = _ranked(np.abs(x - centre[:, None]), counts)
        # The median of the distances that are not 0, since half of a column may be.
        zeros = ranks.max(axis=1, where=distances == 0, initial=0.0, keepdims=True)
        spread = _at(distances, ranks, (zeros + n) / 2) / NORMAL_QUARTILE
        # In a very skewed column, most distances are tiny.
        spread = np.maximum(spread, _at(distances, ranks, 0.75 * n) / policy.SKEWED_QUARTILE)
        varied = np.count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1) > 1
        return cls(
            centre, np.where(spread > 0, spread, np.where(centre, np.abs(centre), 1)), varied
        )

    def standardised(self, x: Array) -> Array:
        return (x - self.centre[:, None]) / self.spread[:, None]


def quantile(values: Array, counts: Array | None, p: Real) -> Array:
    """Return a quantile of each row of values, as if each were repeated by its count.

    Several probabilities go along a leading axis of their own.
    """
    ordered, ranks = _ranked(values, counts)
    return _at(ordered, ranks, p * ranks[:, -1:])


def _ranked(values: Array, counts: Array | None) -> tuple[Array, Array]:
    if counts is None or (counts == counts[0]).all():
        ranks = np.broadcast_to(np.arange(1.0, values.shape[1] + 1), values.shape)
        return np.sort(values, axis=1), ranks
    order = values.argsort(axis=1)
    return np.take_along_axis(values, order, axis=1), counts[order].cumsum(axis=1)


def _at(ordered: Array, ranks: Array, rank: Array) -> Array:
    """Return the value at each rank; between two values, their middle."""
    rows, last = np.arange(len(ordered)), ordered.shape[1] - 1
    low, high = (
        ordered[rows, np.minimum(np.count_nonzero(ranks < rank * slack, axis=-1), last)]
        for slack in (1 - 1e-12, 1 + 1e-12)
    )
    return low / 2 + high / 2
