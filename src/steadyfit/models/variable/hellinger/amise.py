"""Kernels, and the widths and mixing weight of least asymptotic error (Pak 2006, sections 2, 3).

``slope`` is the roughness ∫f′² of the true density and ``bend`` is ∫f″². Pak prints each with one
derivative too few.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyfit.numerics import Array, Real

# The roughness of the standard normal density; they scale as σ⁻³ and σ⁻⁵.
NORMAL_SLOPE = 1 / (4 * math.sqrt(math.pi))
NORMAL_BEND = 3 / (8 * math.sqrt(math.pi))


class Kernel(NamedTuple):
    """A kernel of bandwidth 1."""

    shape: Callable[[Array], Array]  # its density up to a constant, of the squared distance
    sd: float
    roughness: float  # ∫K²
    normal_rule: float  # the customary bandwidth for a standard normal, times n^(1/5)


def _gaussian(u2: Array) -> Array:
    return np.exp(-0.5 * u2)


def _epanechnikov(u2: Array) -> Array:
    return np.maximum(1 - u2, 0.0)


KERNELS = {
    "gaussian": Kernel(_gaussian, 1.0, 1 / (2 * math.sqrt(math.pi)), 1.06),
    "epanechnikov": Kernel(_epanechnikov, math.sqrt(0.2), 0.6, 2.345),
}


def histogram_error(n: Real, bin_width: Real, slope: Real) -> Real:
    return 1 / (n * bin_width) + bin_width**2 * slope / 12


def kernel_error(n: Real, bandwidth: Real, bend: Real, kernel: Kernel) -> Real:
    return kernel.roughness / (n * bandwidth) + (bandwidth * kernel.sd) ** 4 * bend / 4


def best_bin_width(n: Real, slope: Real) -> Real:
    return (6 / (n * slope)) ** (1 / 3)


def best_bandwidth(n: Real, bend: Real, kernel: Kernel) -> Real:
    return (kernel.roughness / (n * kernel.sd**4 * bend)) ** (1 / 5)


def best_alpha(n: Real, slope: Real, bend: Real, kernel: Kernel) -> Real:
    """Return Pak's weight of the histogram, which treats the two errors as independent."""
    of_histogram = histogram_error(n, best_bin_width(n, slope), slope)
    of_kernel = kernel_error(n, best_bandwidth(n, bend, kernel), bend, kernel)
    return of_kernel / (of_histogram + of_kernel)
