"""Small published data sets for examples."""

import numpy as np

from steadyfit.numerics import Array

# fmt: off
_NEWCOMB = (
    28, -44, 29, 30, 24, 28, 37, 32, 36, 27, 26, 28, 29, 26, 27, 22, 23, 20, 25, 25, 36, 23,
    31, 32, 24, 27, 33, 16, 24, 29, 36, 21, 28, 26, 27, 27, 32, 25, 28, 24, 40, 21, 31, 32,
    28, 26, 30, 27, 26, 24, 32, 29, 34, -2, 25, 19, 36, 29, 30, 22, 28, 33, 39, 25, 16, 23,
)
_PAK = (
    10.986162084, 0.566889305, 0.003544275, -0.404087363, 0.511053799,
    -0.183609944, -1.244355509, 0.091889855, -0.166264207, 1.514067179,
)
# fmt: on


def newcomb() -> Array:
    """Return Simon Newcomb's 66 passage times of light (1882), as given by Stigler (1977).

    Each is the time in nanoseconds less 24,800. Two of them, −44 and −2, are known outliers.
    """
    return np.array(_NEWCOMB, dtype=float)


def pak() -> Array:
    """Return the ten synthetic values of Pak's (2006) worked example; the first is an outlier."""
    return np.array(_PAK)
