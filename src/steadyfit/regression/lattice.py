"""How firm the weights may be on rounded values, before they favour one rounded value over all."""

import math

import numpy as np

from steadyfit.data.rounding import find_step
from steadyfit.families.support import REAL
from steadyfit.numerics import Array

# This much is safe on any lattice, and still sets gross outliers aside.
SAFE_POWER = 0.14
# Rounding is no matter for a scatter of this many steps, whatever the power and number of rows.
FINE_FROM = 3.0
_GLANCE = 200


def step_of(values: Array) -> float:
    """Return the step to which most of the values were rounded, or 0."""
    some = values[:: max(len(values) // _GLANCE, 1)]
    if len(np.unique(some)) > 0.75 * len(some):
        return 0.0
    return float(find_step(values[None, np.isfinite(values)], None, REAL)[0])


def most_power(sd_in_steps: float, n: int) -> float:
    """Return the power at which the lattice's pull on a fit to n rows stays within its error.

    Weighted rows have variance v = sd²/(1 + power), and by Poisson's summation formula sums over a
    lattice differ from integrals by terms in exp(−2π²v).
    """
    needed = math.log(40 * math.sqrt(n))
    return max(2 * (math.pi * min(sd_in_steps, FINE_FROM)) ** 2 / needed - 1, SAFE_POWER)
