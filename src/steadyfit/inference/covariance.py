"""Covariances of estimates, and the critical values that go with them."""

import numbers

import numpy as np

from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special


def sandwich_cov(negative_hessian: Array, sampling_cov: Array) -> Array:
    """Return J⁻¹KJ⁻¹ at a maximum."""
    return linalg.sandwich(linalg.invert(negative_hessian)[0], sampling_cov)


def at_least(cov: Array, floor: Array) -> Array:
    """Raise each variance to its floor, keeping the matrix positive definite."""
    variances = linalg.diagonal(cov)
    ratio = np.where(variances > 0, np.fmax(linalg.diagonal(floor) / variances, 1.0), 0.0)
    raised = cov * linalg.outer(np.sqrt(ratio)) + floor * linalg.outer(variances == 0)
    return np.where((variances >= 0).all(axis=0), raised, floor)


def check_level(level: float) -> None:
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise ValueError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")


def critical_value(level: float, df: Array) -> Array:
    """Return the point of Student's t for a two-sided interval."""
    check_level(level)
    return scipy_special().stdtrit(df, 0.5 + level / 2)
