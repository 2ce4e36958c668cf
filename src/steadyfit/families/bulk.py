"""Where the bulk of a sample lies, read from its quantiles."""

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array

# Starts see each sample through its quantiles at these probabilities.
PROBABILITIES = np.linspace(0.0, 1.0, 41)
_HALF = len(PROBABILITIES) // 2


def shortest_half(quantiles: Array) -> tuple[Array, Array]:
    """Return the median and half the length of the shortest range that holds half the sample.

    Unlike the median and the MAD, this stays near the bulk when 40% of the rows are on one side.
    If a wide gap cuts off many rows, it is the shortest half of the others.
    """
    lengths = quantiles[:, _HALF:] - quantiles[:, : _HALF + 1]
    shortest = lengths.min(axis=1)
    # Over two steps, since a quantile can fall within a gap.
    gaps = (
        quantiles[:, policy.BULK_EDGE + 2 : -policy.BULK_EDGE]
        - quantiles[:, policy.BULK_EDGE : -policy.BULK_EDGE - 2]
    )
    if np.count_nonzero(parted := np.maximum.reduce(gaps, axis=1) > policy.WIDE_GAP * shortest):
        quantiles = quantiles.copy()
        quantiles[parted] = _larger_cluster(quantiles[parted], gaps[parted])
        lengths = quantiles[:, _HALF:] - quantiles[:, : _HALF + 1]
        shortest = lengths.min(axis=1)
    # Averaging over tied ranges keeps the answer the same when the data are mirrored.
    tied = lengths <= shortest[:, None] * (1 + 1e-6)
    middles = quantiles[:, _HALF // 2 : _HALF // 2 + _HALF + 1]
    middle = np.add.reduce(middles, axis=1, where=tied) / np.add.reduce(tied, axis=1)
    if not shortest.all():
        # Half of the values are equal, so the nearer of the others set the scale.
        distances = np.sort(np.abs(quantiles - quantiles[:, _HALF, None]), axis=1)
        ties = np.count_nonzero(distances == 0, axis=1, keepdims=True)
        place = np.minimum(ties + (2 * _HALF - ties) // 4, 2 * _HALF)
        nearest = np.take_along_axis(distances, place, axis=1)[:, 0]
        nearest[nearest == 0] = np.inf
        shortest = np.where(shortest > 0, shortest, nearest)
    return middle, 0.5 * shortest


def _larger_cluster(quantiles: Array, gaps: Array) -> Array:
    """Return the quantiles of the rows on the fuller side of each sample's gap, if it has one."""
    samples, widest = np.arange(len(gaps))[:, None], gaps.argmax(axis=1)[:, None]
    others = gaps.max(axis=1, where=np.abs(np.arange(gaps.shape[1]) - widest) > 1, initial=0.0)
    middle, last = widest + policy.BULK_EDGE + 1, 2 * _HALF
    first, stop = (
        np.where(middle < _HALF, middle + 1, 0),
        np.where(middle > _HALF, middle - 1, last),
    )
    # Steps between tied values stand out from the ties alone.
    steps = np.count_nonzero(np.diff(quantiles, axis=1), axis=1)
    clear = (gaps.max(axis=1) > policy.STANDS_OUT * others) & (steps >= _HALF)
    position = np.where(clear[:, None], first + (stop - first) * PROBABILITIES, np.arange(last + 1))
    below = np.minimum(position.astype(np.intp), last - 1)
    low, high = quantiles[samples, below], quantiles[samples, below + 1]
    return np.where(position > below, low + (position - below) * (high - low), low)
