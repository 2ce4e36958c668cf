"""Intervals from the fits to resamples."""

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

MAX_REPLICATES = 1_000_000


def acceleration(influence: Array, counts: Array) -> Array:
    """Return Efron's acceleration of each parameter from its influence on each row."""
    scaled = influence / np.abs(influence).max(axis=1, keepdims=True)
    return np.nan_to_num(scaled**3 @ counts / (6 * (scaled**2 @ counts) ** 1.5))


def bca_interval(draws: Array, estimate: float, speed: float, level: float) -> tuple[float, float]:
    """Return the bias-corrected and accelerated percentile interval (Efron 1987)."""
    special = scipy_special()
    below = (np.sum(draws < estimate) + 0.5 * np.sum(draws == estimate) + 0.5) / (len(draws) + 1)
    bias = special.ndtri(below)
    z = bias + special.ndtri(0.5 + np.array([-level, level]) / 2)
    low, high = np.quantile(draws, special.ndtr(bias + z / np.maximum(1 - speed * z, 0.1)))
    return float(low), float(high)
