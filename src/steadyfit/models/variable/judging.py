"""What fitted distributions and their frozen limits make of new values."""

from typing import NamedTuple

import numpy as np

from steadyfit.models.variable.laws import Laws
from steadyfit.numerics import Array

_FIRST = np.zeros(1, dtype=np.intp)


class Judge(NamedTuple):
    """Its methods take raw values, and the place of each one's fit if there are several."""

    laws: Laws
    limits: Array  # on the data's scale

    def flags(self, x: Array, places: Array = _FIRST) -> Array:
        """Return which values are outliers. Missing ones are not; impossible ones are."""
        low, high = self.limits.clip(-np.finfo(float).max, np.finfo(float).max)[:, places]
        flagged = (x < low) | (x > high)
        if self.laws.spec.family.support.discrete:
            flagged |= (x > np.floor(x)) & self.laws.found[places]
        return flagged

    @np.errstate(all="ignore")
    def _tails(self, x: Array, places: Array) -> tuple[Array, Array]:
        """Return P(X ≤ x) and P(X ≥ x); one of them is 0 for an impossible value."""
        family = self.laws.spec.family
        y = family.support.to_working(x - self.laws.origin if self.laws.peaks else x)
        odd = np.flatnonzero(~np.isfinite(y))
        known = np.where(np.isfinite(y), y, 0.0) if odd.size else y
        lower, upper = family.tails(known, self.laws.theta[:, places])
        lower[odd] = np.sign(y[odd]) / 2 + 0.5
        upper[odd] = 1 - lower[odd]
        return lower, upper

    def tail_probabilities(self, x: Array, places: Array = _FIRST) -> Array:
        """Return the chance of a value at least as far out, on either side."""
        lower, upper = self._tails(x, places)
        if (peaks := self.laws.peaks) is not None:
            return np.where(x > peaks.threshold, upper * peaks.share[places], 1.0 + 0 * upper)
        return np.minimum(2 * np.minimum(lower, upper, out=lower), 1.0, out=lower)

    def positions(self, x: Array, places: Array = _FIRST) -> Array:
        """Return each value's place in its distribution, from 0 to 1; NaN unless it is kept."""
        lower, upper = self._tails(x, places)
        below = self.laws.peaks is not None and x <= self.laws.origin
        return np.where(self.flags(x, places) | below, np.nan, (lower + 1 - upper) / 2)
