"""Quantile residuals: each row as the standard normal value with the same tail probability."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.numerics import Array
from steadyfit.numerics.special import NORMAL_QUARTILE, scipy_special

# A tally's bins are this many to an e-fold, out to this many e-folds on each side.
_PER_FOLD, _FOLDS = 128, 16
_MIDDLE = _PER_FOLD * _FOLDS


class Slack(NamedTuple):
    """How far from standard the scores of the bulk may be."""

    widen: bool = False  # whether they may be displaced, or wider
    narrow: bool = False
    least: Array | float = 1.0  # a spread that they are known to have


class Scores(NamedTuple):
    """Normal scores in increasing order, one sample a row.

    A count, or a rounded or censored row, covers a range of scores. ``values`` has the point of
    that range nearest to 0, by which the row is judged, and ``ranges`` its two ends.
    """

    values: Array
    counts: Array | None
    n: Array
    ranges: Array | None = None

    @classmethod
    def of(cls, low: Array, high: Array | None, counts: Array | None) -> "Scores":
        """Sort scores; ``high`` is None where each row is a point."""
        values = low if high is None else nearest(low, high)
        if counts is not None and not np.count_nonzero(counts != 1):
            counts = None
        n = np.full(len(low), float(low.shape[1])) if counts is None else counts.sum(axis=1)
        if counts is None and high is None:
            return cls(np.sort(values), None, n)
        if counts is not None:
            # A row that does not count must not bridge a gap.
            values = np.where(counts > 0, values, 0.0)
        order = values.argsort() + np.arange(0, values.size, values.shape[1])[:, None]
        ranges = None if high is None else np.array([low.take(order), high.take(order)])
        return cls(values.take(order), None if counts is None else counts.take(order), n, ranges)

    @classmethod
    def from_tally(cls, tally: Array) -> "Scores":
        """Return the scores of one sample from the sum of its blocks' `tally_scores`."""
        count, low, high = tally[:, tally[0] > 0]
        places = np.flatnonzero(tally[0])
        low = np.where(places % 3 == 1, -np.inf, low / count)
        high = np.where(places % 3 == 2, np.inf, high / count)
        return cls.of(low[None], None if (low == high).all() else high[None], count[None])

    @property
    def weights(self) -> Array:
        """``counts``, spelled out."""
        return np.ones_like(self.values) if self.counts is None else self.counts

    def take(self, samples: Array) -> "Scores":
        counts = None if self.counts is None else self.counts[samples]
        ranges = None if self.ranges is None else self.ranges[:, samples]
        return Scores(self.values[samples], counts, self.n[samples], ranges)

    def kolmogorov(self) -> Array:
        """Return √n times the largest gap from the standard normal that no range accounts for."""
        low, high = (self.values,) * 2 if self.ranges is None else self.ranges
        gaps = []
        for ends in (high, -low):
            order = ends.argsort(axis=1)
            ends, counts = (np.take_along_axis(a, order, axis=1) for a in (ends, self.weights))
            gaps.append(counts.cumsum(axis=1) / self.n[:, None] - scipy_special().ndtr(ends))
        return np.max(gaps, axis=(0, 2)) * np.sqrt(self.n)

    def frame(self, slack: Slack) -> tuple[Array, Array]:
        """Return the least shift and stretch that make the shortest half roughly standard."""
        middles = self.values
        if self.ranges is not None:
            low, high = self.ranges
            middles = np.where(np.isfinite(high - low), (low + high) / 2, middles)
        quantiles = Batch.of(middles.clip(-1e9, 1e9), self.counts).quantiles
        half = quantiles.shape[1] // 2
        lengths = quantiles[:, half:] - quantiles[:, : half + 1]
        centre = quantiles[np.arange(len(lengths)), lengths.argmin(axis=1) + half // 2]
        spread = lengths.min(axis=1) / (2 * NORMAL_QUARTILE)
        stretch = np.maximum(spread / policy.SPREAD_SLACK, slack.least)
        if slack.narrow and self.ranges is None:
            # Ranges and ties hide how far their rows spread, so they show no narrow bulk.
            stretch = np.where((spread > 0) & (spread < 1), spread, stretch)
        return centre - centre.clip(-stretch / 2, stretch / 2), stretch

    def within(self, shift: Array, stretch: Array) -> "Scores":
        """Return the scores in another frame."""
        shift, stretch = shift[:, None], stretch[:, None]
        ranges = None if self.ranges is None else (self.ranges - shift) / stretch
        return self._replace(values=(self.values - shift) / stretch, ranges=ranges)


def nearest(low: Array, high: Array) -> Array:
    """Return the point of each range of scores that is nearest to 0."""
    return np.minimum(np.maximum(low, 0.0), high)


def tally_scores(low: Array, high: Array, counts: Array) -> Array:
    """Return a table of one block's scores. The tables of several blocks add up."""
    reach = float(np.sinh(_FOLDS))
    below, above = low == -np.inf, high == np.inf
    below, above = below & (high > -np.inf), above & (low < np.inf)
    low, high = low.clip(-reach, reach), high.clip(-reach, reach)
    # An open range is placed by its one end.
    place = np.where(below, high, np.where(above, low, (low + high) / 2))
    bins = (np.arcsinh(np.nan_to_num(place)) * _PER_FOLD + _MIDDLE).astype(np.intp)
    bins, size = 3 * bins + np.where(below, 1, 2 * above), 6 * _MIDDLE + 3
    parts = counts, np.nan_to_num(counts * low), np.nan_to_num(counts * high)
    return np.array([np.bincount(bins, part, size) for part in parts])
