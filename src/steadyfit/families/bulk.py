"""Where the bulk of a sample lies, read from its quantiles."""

import numpy as np

from steadyfit.numerics import Array

# Starts see each sample through its quantiles at these probabilities.
PROBABILITIES = np.linspace(0.0, 1.0, 41)
_HALF = len(PROBABILITIES) // 2


def shortest_half(quantiles: Array) -> tuple[Array, Array]:
    """Return the median and half the length of the shortest range that holds half the sample.

    Unlike the median and the MAD, this stays near the bulk when 40% of the rows are on one side.
    """
    lengths = quantiles[:, _HALF:] - quantiles[:, : _HALF + 1]
    shortest = lengths.min(axis=1)
    # Averaging over tied ranges keeps the answer the same when the data are mirrored.
    tied = lengths <= shortest[:, None] * (1 + 1e-6)
    middles = quantiles[:, _HALF // 2 : _HALF // 2 + _HALF + 1]
    middle = np.add.reduce(middles, axis=1, where=tied) / np.add.reduce(tied, axis=1)
    if not shortest.all():
        # Half of the values are equal, so the nearest other value sets the scale.
        distances = np.abs(quantiles - quantiles[:, _HALF, None])
        nearest = np.where(distances > 0, distances, np.inf).min(axis=1)
        shortest = np.where(shortest > 0, shortest, nearest)
    return middle, 0.5 * shortest
