"""Samples whose rows are known only to lie in intervals: censored, binned or rounded."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.condensing import condense
from steadyfit.families.base import Family
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# Normal scores at which an interval is spread out, with their shares of its rows.
_SCORES = np.linspace(-4.6, 4.6, 93)
_SHARES = np.exp(-0.5 * _SCORES**2) / np.exp(-0.5 * _SCORES**2).sum()


@dataclass(frozen=True)
class CensoringIntervals:
    """Intervals of working values, one sample a row, each once with its count.

    An exact value has equal ends. A short sample is padded at count 0.
    """

    low: Array
    high: Array
    counts: Array
    # If they are condensed, how many distinct intervals each stands for.
    distinct: Array | None = None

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
        return self._mapped(lambda part: part[samples])

    def _mapped(self, change: Callable[[Array], Array]) -> "CensoringIntervals":
        distinct = None if self.distinct is None else change(self.distinct)
        return CensoringIntervals(
            change(self.low), change(self.high), change(self.counts), distinct
        )

    def between(self, low: Array, high: Array) -> "CensoringIntervals":
        """Return the intervals that reach into these limits."""
        return self.only((self.high >= low[:, None]) & (self.low <= high[:, None]))

    def only(self, which: Array) -> "CensoringIntervals":
        """Return some of each sample's intervals, in the same order."""
        which = which & (self.counts > 0)
        lengths = np.add.reduce(which, axis=1, keepdims=True)
        width = max(lengths.max(), 1)
        if lengths.min() == width:
            return self._mapped(lambda part: part[which].reshape(-1, width))
        present = np.arange(width) < lengths
        places = which.argmax(axis=1) + which.shape[1] * np.arange(len(which))
        places = places[:, None].repeat(width, axis=1)
        places[present] = np.flatnonzero(which)
        some = self._mapped(lambda part: part.take(places))
        return replace(some, counts=some.counts * present)

    def condensed(
        self, spared: Array | bool = False, *, coarse: bool = False
    ) -> "CensoringIntervals":
        """Return fewer intervals of one sample, with the ``spared`` ones as they are."""
        distinct = 1.0 if self.distinct is None else self.distinct
        counts = np.vstack((self.counts, np.minimum(self.counts, distinct)))
        rows = condense(self.low[0], self.high[0], counts, spared, coarse=coarse)
        return CensoringIntervals(*rows[:, None, np.lexsort(rows[1::-1])])

    def points(self, support: Support) -> Array:
        """Return a possible value to stand for each interval."""
        if support.discrete:
            return np.round(middle(self.low + 0.5, self.high - 0.5))
        return middle(self.low, self.high)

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
