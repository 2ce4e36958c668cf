"""Which rows are junk, by a mixture of two normals on the rows' normal scores.

Under a good fit the scores of the bulk are standard normal, whatever the family. A second, wider
or displaced component collects the junk, also where it overlaps the bulk and no cut can part it.
"""

import numpy as np

from steadyfit.numerics import Array

# Scores beyond this are junk outright, and are kept from distorting the second component.
_FAR = 12.0
_FIRST_CUT = 3.0
_ROUNDS = 5
# The log-likelihood that the second component must gain to be believed: AIC's price.
_LEAST_GAIN = 3.0
_LEAST_EXPECTED = 0.02


def is_no_surprise(tails: Array, n: Array | float) -> Array:
    """Return which rows a sample of n could well hold: a plain cut, for rows with no score."""
    return tails * n > _LEAST_EXPECTED


def bulk_weights(scores: Array, counts: Array | None) -> Array:
    """Return the expected number of bulk rows at each score; one sample a row."""
    near = np.abs(scores) < _FAR
    powers = np.ones((len(scores), 3, scores.shape[1]))
    powers[:, 1] = np.where(near, scores, 0.0)
    powers[:, 2] = powers[:, 1] ** 2
    counts = near if counts is None else near * counts
    counted = powers * counts[:, None]
    totals = np.add.reduce(counted, axis=2).T
    # The bulk's odds. In a single fit this loop's cost is its number of NumPy calls.
    odds = np.exp(0.5 * (_FIRST_CUT**2 - powers[:, 2:]))
    sums, log_density = np.empty((2, 3, 2, len(scores)))  # power of z, bulk or junk, sample
    bulk_sums, junk_sums = sums.swapaxes(0, 1)
    bulk_terms, junk_terms = log_density.swapaxes(0, 1)
    size, moments, (constant, linear, square) = sums[0], sums[1:], log_density
    for _ in range(_ROUNDS):
        junk_sums[:] = np.vecdot(counted, 1.0 / (1.0 + odds)).T + 1e-100
        np.subtract(totals, junk_sums, out=bulk_sums)
        mean, variance = moments / size
        variance -= mean * mean
        # One row's worth of prior keeps a component of one or two rows from shrinking to nothing.
        excess = np.maximum(variance[1] - variance[0], 0.0)
        variance[1] = variance[0] + excess / (1.0 + 1.0 / size[1])
        np.divide(mean, variance, out=linear)
        np.divide(-0.5, variance, out=square)
        np.subtract(np.log(size / np.sqrt(variance)), 0.5 * mean * linear, out=constant)
        odds = np.exp((bulk_terms - junk_terms).T[:, None] @ powers)
    junk_odds = np.minimum(1.0 / odds[:, 0], 1e300)
    n, (mean, raw_square) = totals[0], totals[1:] / totals[0]
    mixed = np.vecdot(np.log1p(junk_odds), counts) + np.add.reduce(bulk_terms * totals)
    single = n * (np.log(n / np.sqrt(raw_square - mean * mean)) - 0.5)
    return counts / (1.0 + junk_odds * (mixed - single > _LEAST_GAIN)[:, None])
