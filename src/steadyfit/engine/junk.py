"""Which rows are junk, by a mixture of two normals on the rows' normal scores.

Under a good fit the scores of the bulk are standard normal, whatever the family. A second, wider
or displaced component collects the junk, also where it overlaps the bulk and no cut can part it.
"""

import numpy as np

from steadyfit.numerics import Array

# Scores beyond this are junk outright, and are kept from distorting the second component.
_FAR = 12.0
_FIRST_CUT = 3.0
_ROUNDS = 7
# The log-likelihood that the second component must gain to be believed: about AIC's price.
_LEAST_GAIN = 2.7


def bulk_weights(scores: Array, counts: Array | None) -> Array:
    """Return the expected number of bulk rows at each score; one sample a row."""
    near = np.abs(scores) < _FAR
    z = np.where(near, scores, 0.0)
    powers = np.stack([np.ones_like(z), z, z * z], axis=1)
    counts = near if counts is None else near * counts
    counted = powers * counts[:, None]
    totals = counted.sum(axis=2).T
    odds = np.exp(0.5 * (powers[:, 2] - _FIRST_CUT**2))
    # Axes: power of z, component (bulk, junk), sample.
    sums = np.empty((3, 2, len(z)))
    log_density = np.empty_like(sums)
    for _ in range(_ROUNDS):
        sums[:, 1] = (counted @ (odds / (1.0 + odds))[:, :, None])[:, :, 0].T
        sums[:, 0] = totals - sums[:, 1]
        size = sums[0] + 1e-12
        mean, square = sums[1:] / size
        variance = square - mean * mean
        # One row's worth of prior keeps a component of one or two rows from shrinking to nothing.
        excess = np.maximum(variance[1] - variance[0], 0.0)
        variance[1] = variance[0] + excess * size[1] / (size[1] + 1.0)
        log_density[1] = mean / variance
        log_density[2] = -0.5 / variance
        log_density[0] = np.log(size / np.sqrt(variance)) - 0.5 * mean * log_density[1]
        log_odds = (log_density[:, 1] - log_density[:, 0]).T[:, None] @ powers
        odds = np.exp(np.minimum(log_odds[:, 0], 300.0))
    n, mean, square = totals[0], totals[1] / totals[0], totals[2] / totals[0]
    mixed = (np.log1p(odds) * counts).sum(axis=1) + (log_density[:, 0] * totals).sum(axis=0)
    single = n * (np.log(n / np.sqrt(square - mean * mean)) - 0.5)
    return counts / (1.0 + np.where((mixed - single > _LEAST_GAIN)[:, None], odds, 0.0))
