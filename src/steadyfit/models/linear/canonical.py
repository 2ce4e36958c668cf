"""Poisson and binomial rows under their canonical links, without a factorial in each step.

There log f(y; η) = log f(y; η₀) + y·(η − η₀) − b(η) + b(η₀), where b is the cumulant function. Each
row's η₀ is its linearised response, so the rest is small and keeps its digits for huge counts.
"""

import numpy as np

from steadyfit.models.linear.intervals import Kernel
from steadyfit.models.linear.response import Response
from steadyfit.numerics import Array

# The row of a block's marks that holds `log_peak`. Those of leverage come first.
LOG_PEAK = 2


def log_peak(response: Response, y: Array, trials: Array) -> Array:
    """Return log f(y; η₀), which no fit changes."""
    return response.family.log_density(
        y, response.theta(response.linearised(y, trials), (), trials)
    )


def from_peak(response: Response, y: Array, trials: Array, eta: Array) -> Kernel:
    """Return log f(y; η) less the `log_peak`, and its derivatives by η."""
    peak = response.linearised(y, trials)
    if not response.has_trials:
        change, mean = eta - peak, np.exp(eta)
        return Kernel(y * change - np.exp(peak) * np.expm1(change), [y - mean], [mean])
    # Count the rarer outcome, whose chance is not lost in rounding.
    side, rarer = np.copysign(1.0, -peak), np.minimum(y, trials - y)
    change, odds = side * (eta - peak), np.exp(side * eta)
    growth, rest = np.expm1(change) / (1 + np.exp(np.abs(peak))), 1 / (1 + odds)
    mean = trials * (odds * rest)
    return Kernel(
        rarer * change - trials * np.log1p(growth), [side * (rarer - mean)], [mean * rest]
    )
