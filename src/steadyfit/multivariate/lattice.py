"""How firm the weights may be on rounded columns, before they favour one rounded value over all."""

import math

import numpy as np

from steadyfit.data.rounding import find_step
from steadyfit.families.support import REAL
from steadyfit.multivariate.normal import Normal
from steadyfit.numerics import Array

# This much is safe on any lattice, and still sets gross outliers aside.
SAFE_POWER = 0.14
_GLANCE = 200


def steps_of(rows: Array) -> Array:
    """Return the step to which most of each column was rounded, or 0."""
    some = np.sort(rows[:: max(len(rows) // _GLANCE, 1)], axis=0)
    steps = np.zeros(rows.shape[1])
    for j in np.flatnonzero((some[1:] == some[:-1]).mean(axis=0) > 0.25):
        steps[j] = find_step(rows[None, np.isfinite(rows[:, j]), j], None, REAL)[0]
    return steps


def most_power(normal: Normal, steps: Array, n: int) -> float:
    """Return the power at which the lattice's pull on a fit to n rows stays within its error.

    That pull falls as exp(−2π²v/(1 + power)), where v is the least variance, in steps, of a rounded
    column given the other rounded ones.
    """
    root = (normal.scale[:, None] * normal.root)[steps > 0] / steps[steps > 0, None]
    variance = 1 / np.linalg.pinv(root @ root.T, hermitian=True).diagonal().max()
    return float(max(2 * math.pi**2 * variance / math.log(40 * math.sqrt(n)) - 1, SAFE_POWER))
