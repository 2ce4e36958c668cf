"""Whether rows vary more than a model with no free scale allows."""

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array, Real


def is_overdispersed(ratio: Real, n: Real) -> Array:
    """Return whether Pearson's ratio on n rows is both large and clearly above 1."""
    noise = policy.DISPERSION_SCORE * np.sqrt(2 / n)
    return ratio > np.maximum(policy.LEAST_OVERDISPERSION, 1 + noise)
