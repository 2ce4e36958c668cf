"""Ranges of working values: those of an interval, and the integers that a family covers."""

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.support import Support
from steadyfit.numerics import Array

_MOST_INTEGERS = 2**14


def working_span(support: Support, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the working values between which lies the probability of low ≤ x ≤ high."""
    if support.discrete:
        return np.ceil(low) - 0.5, np.floor(high) + 0.5
    # A possible end of the support has a finite working value, but no probability lies below it.
    from_the_end = (low < high) & (low == support.from_working(np.array(-np.inf)))
    return np.where(from_the_end, -np.inf, support.to_working(low)), support.to_working(high)


def integer_grid(
    family: Family, theta: Array, low: float = -np.inf, high: float = np.inf
) -> tuple[Array, Array]:
    """Return evenly spaced integers that cover each distribution, and their spacing."""
    values, weights = family.nodes(theta, np.zeros(theta.shape[1]))
    # Nodes need not be whole numbers.
    first = np.floor(values.min(axis=1))
    last = np.ceil(values.max(axis=1, where=weights > 0, initial=-np.inf))
    if np.isinf(family.support.to_working(np.array([-1.0]))[0]):
        low = max(low, 0.0)
    span, low, high = last - first, np.ceil(low), np.floor(high)
    first = np.maximum(np.minimum(first, high - span), low)
    span = np.nan_to_num(np.minimum(span, high - first), posinf=0.0, neginf=0.0)
    stride = np.ceil((span + 1) / _MOST_INTEGERS)
    return first[:, None] + stride[:, None] * np.arange((span / stride).max() + 1), stride
