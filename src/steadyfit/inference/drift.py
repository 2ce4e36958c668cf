"""Whether new rows fall within a fitted distribution as the fit's own rows did.

Rows are compared with rows, and not with the family, so that a family that never fitted exactly
raises no alarm.
"""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

SLICES = 20
# Ties that sit on the edge of a slice, as at a median, must not change sides by rounding error.
_OFF_THE_EDGE = 1e-6


class Drift(NamedTuple):
    """One entry a fit."""

    # The largest gap between the two distribution functions; above 0 if the new rows are higher.
    gap: Array
    pvalue: Array
    found: Array


def tally_positions(
    positions: Array, counts: Array | float = 1.0, places: Array | int = 0, fits: int = 1
) -> Array:
    """Count positions from 0 to 1 by slice and fit. NaN is left out."""
    slices = (np.nan_to_num(positions) * SLICES + _OFF_THE_EDGE).astype(np.intp).clip(0, SLICES - 1)
    weights = counts * ~np.isnan(positions)
    return np.bincount(slices * fits + places, weights, SLICES * fits).reshape(SLICES, fits)


@np.errstate(all="ignore")
def drift(old: Array, new: Array) -> Drift:
    """Compare two tallies by Smirnov's test, which slices make cautious."""
    n, m = old.sum(axis=0), new.sum(axis=0)
    gaps = old.cumsum(axis=0) / n - new.cumsum(axis=0) / m
    gap = np.take_along_axis(gaps, np.abs(gaps).argmax(axis=0)[None], axis=0)[0]
    pvalue = scipy_special().kolmogorov(np.abs(gap) * np.sqrt(n * m / (n + m)))
    level = policy.DRIFT_LEVEL / max(int(np.count_nonzero(~np.isnan(gap))), 1)
    return Drift(gap, pvalue, (pvalue < level) & (np.abs(gap) >= policy.DRIFT_GAP))
