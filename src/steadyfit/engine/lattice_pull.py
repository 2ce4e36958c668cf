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


def steps_of(rows: Array) -> Array:
    """Return the step to which most of each column was rounded, or 0."""
    some = np.sort(rows[:: max(len(rows) // _GLANCE, 1)], axis=0)
    steps = np.zeros(rows.shape[1])
    for j in np.flatnonzero((some[1:] == some[:-1]).mean(axis=0) > 0.25):
        steps[j] = find_step(rows[None, np.isfinite(rows[:, j]), j], None, REAL)[0]
    return steps


def most_power(sd_in_steps: float, n: int) -> float:
    """Return the power at which the lattice's pull on a fit to n rows stays within its error.

    Weighted rows have variance v = sd²/(1 + power), and by Poisson's summation formula sums over a
    lattice differ from integrals by terms in exp(−2π²v).
    """
    needed = math.log(40 * math.sqrt(n))
    return max(2 * (math.pi * min(sd_in_steps, FINE_FROM)) ** 2 / needed - 1, SAFE_POWER)
