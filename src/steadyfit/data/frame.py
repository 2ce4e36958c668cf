"""Each column's centre and spread, unmoved by wild values."""

from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array, Real
from steadyfit.numerics.special import NORMAL_QUARTILE

# A rank within rounding error of a step falls on both of its sides.
_SIDES = np.array([1 - 1e-12, 1 + 1e-12])


class Frame(NamedTuple):
    centre: Array
    spread: Array
    varied: Array  # whether the column has over two values, so that a row can be far out in it

    @classmethod
    def of(cls, x: Array, counts: Array | None = None) -> "Frame":
        """Measure each row of ``x``."""
        low, high = x.min(axis=1), x.max(axis=1)
        above, below = x > low[:, None], x < high[:, None]
        varied = (above & below).any(axis=1)
        if np.count_nonzero(varied) == len(x):
            centre, spread = _median_and_spread(x, counts)
        else:
            # Indicators need no sorting, and a factor has many.
            counts = np.ones(x.shape[1]) if counts is None else counts
            lean = np.sign((2 * (above @ counts) / counts.sum() - 1).round(12))
            centre = np.where(lean, np.where(lean > 0, high, low), low / 2 + high / 2)
            spread = np.maximum(high - centre, centre - low) / NORMAL_QUARTILE
            centre[varied], spread[varied] = _median_and_spread(x[varied], counts)
        if np.count_nonzero(flat := ~(spread > 0)):
            spread[flat] = np.where(centre, np.abs(centre), 1)[flat]
        return cls(centre, spread, varied)

    def take(self, columns: Array | slice) -> "Frame":
        return Frame(*[field[columns] for field in self])

    def standardised(self, x: Array) -> Array:
        return (x - self.centre[:, None]) / self.spread[:, None]


class Quantiles:
    """Quantiles along the last axis of some values, as if each were repeated by its count."""

    def __init__(self, counts: Array | None, size: int) -> None:
        self._size = size
        self._counts = None if counts is None or counts.min() == counts.max() else counts

    def __call__(self, values: Array, *probabilities: Real) -> list[Any]:
        """Return each quantile; between two values, their middle.

        A probability may have an entry for each row of the values.
        """
        last, found = self._size - 1, []
        if self._counts is None:
            ordered, ranks = np.sort(values), np.arange(1.0, self._size + 1)
        else:
            ordered, ranks = np.sort(values), self._counts[values.argsort()].cumsum(axis=-1)
        for p in probabilities:
            if ranks.ndim > 1:
                targets = (p * ranks[:, -1])[:, None, None] * _SIDES[:, None]
                places = np.add.reduce(ranks[:, None, :-1] < targets, axis=2)
            elif isinstance(p, float):
                low, high = ranks[:-1].searchsorted(p * ranks[last] * _SIDES).tolist()
                lower = ordered[..., low]
                found.append(lower if low == high else lower / 2 + ordered[..., high] / 2)
                continue
            else:
                places = ranks[:-1].searchsorted(p[:, None] * (ranks[last] * _SIDES))
            halves = ordered[np.arange(len(ordered))[:, None], places] / 2
            found.append(halves[:, 0] + halves[:, 1])
        return found


def quantile(values: Array, counts: Array | None, p: float) -> Any:
    """Return one of the `Quantiles`."""
    return Quantiles(counts, values.shape[-1])(values, p)[0]


def _median_and_spread(x: Array, counts: Array | None) -> tuple[Array, Array]:
    quantiles = Quantiles(counts, x.shape[1])
    (centre,) = quantiles(x, 0.5)
    distances = np.abs(x - centre[:, None])
    counts = np.ones(x.shape[1]) if counts is None else counts
    # The median of the distances that are not 0, since half of a column may be.
    middle, upper = quantiles(distances, 0.5 + (distances == 0) @ counts / (2 * counts.sum()), 0.75)
    # In a very skewed column, most distances are tiny.
    return centre.copy(), np.maximum(middle / NORMAL_QUARTILE, upper / policy.SKEWED_QUARTILE)
