"""Samples whose rows are known only to lie in intervals: censored, binned or rounded."""

from dataclasses import dataclass

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.families.base import Family
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# Normal scores at which an interval is spread out, with their shares of its rows.
_SCORES = np.linspace(-4.6, 4.6, 93)
_SHARES = np.exp(-0.5 * _SCORES**2) / np.exp(-0.5 * _SCORES**2).sum()
_SNAPS_TO_A_SCALE = 24


@dataclass(frozen=True)
class CensoringIntervals:
    """Intervals of working values, one sample a row, each once with its count.

    An exact value has equal ends. A short sample is padded at count 0.
    """

    low: Array
    high: Array
    counts: Array

    @classmethod
    def of(cls, low: Array, high: Array, counts: Array) -> "CensoringIntervals":
        """Merge equal intervals, and leave out those of count 0."""
        # Complex numbers sort by one part and then the other. A stable sort is quick on
        # intervals that are nearly in order.
        pairs = np.empty(low.shape, dtype=complex)
        pairs.real, pairs.imag = (np.where(counts > 0, end, np.inf) for end in (low, high))
        order = pairs.argsort(axis=1, kind="stable")
        pairs, counts = (np.take_along_axis(part, order, axis=1) for part in (pairs, counts))
        merged = Batch(pairs, counts, counts.sum(axis=1)).merged()
        present = merged.weights > 0
        width = max(present.sum(axis=1).max(), 1)
        pairs = np.where(present, merged.values, merged.values[:, :1])[:, :width]
        return cls(pairs.real.copy(), pairs.imag.copy(), merged.weights[:, :width])

    def take(self, samples: Array) -> "CensoringIntervals":
        return CensoringIntervals(self.low[samples], self.high[samples], self.counts[samples])

    def between(self, low: Array, high: Array) -> "CensoringIntervals":
        """Return the intervals that reach into these limits."""
        inside = (self.high >= low[:, None]) & (self.low <= high[:, None])
        return CensoringIntervals.of(self.low, self.high, self.counts * inside)

    def points(self, support: Support) -> Array:
        """Return a possible value to stand for each interval."""
        if support.discrete:
            return np.round(middle(self.low + 0.5, self.high - 0.5))
        return middle(self.low, self.high)

    def snapped(self, centre: Array, scale: Array) -> "CensoringIntervals":
        """Return fewer intervals, with their ends moved to a grid that is fine near ``centre``."""
        centre, scale = centre[:, None], scale[:, None]

        def snap(y: Array) -> Array:
            place = np.rint(np.arcsinh((y - centre) / scale) * _SNAPS_TO_A_SCALE)
            return centre + scale * np.sinh(place / _SNAPS_TO_A_SCALE)

        return CensoringIntervals.of(snap(self.low), snap(self.high), self.counts)

    def nearest(self, family: Family, theta: Array) -> Array:
        """Return the point of each interval that is nearest to its sample's fitted median."""
        median, inset = family.ppf(np.full(theta.shape[1], 0.5), theta), family.support.discrete / 2
        return np.minimum(np.maximum(median[:, None], self.low + inset), self.high - inset)

    def spread(self, family: Family, theta: Array) -> Batch:
        """Return each interval as weighted quantiles of the fit within it."""
        shares, theta = scipy_special().ndtr(_SCORES), theta[:, :, None, None]
        low, high = self.low[:, :, None], self.high[:, :, None]
        below, above = np.nan_to_num(family.cdf(low, theta)), np.nan_to_num(family.sf(high, theta))
        mass = 1 - below - above
        points = family.ppf(below + shares * mass, theta)
        points = np.where(mass > 1e-10, points, self.nearest(family, theta[:, :, 0, 0])[:, :, None])
        counts = (self.counts[:, :, None] * _SHARES).reshape(len(self.counts), -1)
        return Batch.of(points.reshape(counts.shape), counts)

    @property
    def is_open(self) -> Array:
        return np.isinf(self.low) | np.isinf(self.high)


def middle(low: Array, high: Array) -> Array:
    """Return a point to stand for each interval: its middle, or its one finite end."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(low), high, np.where(np.isinf(high), low, low / 2 + high / 2))
