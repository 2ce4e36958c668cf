"""Many small samples in one array."""

import functools
from dataclasses import dataclass

import numpy as np

from steadyfit.families.bulk import PROBABILITIES
from steadyfit.families.density import Density
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Moments

# Up to this many values a sample, counting is quicker than a search.
_NARROW = 32


def first_reaching(running: Array, ranks: Array) -> Array:
    """Return the flat places at which each row of running counts first reaches its ranks."""
    count, width = running.shape
    if count == 1:
        return np.minimum(running[0].searchsorted(ranks), width - 1)
    first = width * np.arange(count)[:, None]
    if width <= _NARROW:
        passed = np.zeros(ranks.shape, dtype=np.int8)
        for column in running.T[:-1]:
            passed += column[:, None] < ranks
        return first + passed
    # One search over all rows laid end to end.
    before = (running[:, -1].cumsum() - running[:, -1])[:, None]
    return (before + running).ravel().searchsorted(before + ranks).clip(first, first + width - 1)


def _places(n: Array | int, probabilities: Array) -> tuple[Array, Array]:
    """Return the ranks on both sides of each quantile, and how far between them it lies."""
    position = np.maximum(n - 1, 0) * np.atleast_2d(probabilities)
    below = np.floor(position)
    return np.concatenate((below, np.ceil(position)), axis=-2).astype(np.intp), position - below


@functools.lru_cache(maxsize=256)
def _default_places(n: int) -> tuple[Array, Array]:
    return _places(n, PROBABILITIES)


@dataclass(frozen=True)
class Batch:
    """Finite working values, one sample a row, each row in increasing order.

    ``counts`` says how often each value occurs, and None means once. A short sample is padded
    with its last value at count 0.
    """

    values: Array
    counts: Array | None
    n: Array
    compiled: bool = False
    has_value = True

    @classmethod
    def of(cls, values: Array, counts: Array | None = None, *, compiled: bool = False) -> "Batch":
        """Sort the rows of a 2-D array, leaving out NaN and infinite values."""
        usable = np.isfinite(values) if counts is None else np.isfinite(values) & (counts > 0)
        complete = np.count_nonzero(usable) == usable.size
        if not complete:
            values = np.where(usable, values, np.inf)
        if counts is None:
            values = np.sort(values, axis=1)
        else:
            order = np.argsort(values, axis=1)
            values, counts = (np.take_along_axis(a, order, axis=1) for a in (values, counts))
        if not complete:
            lengths = usable.sum(axis=1)
            width = max(lengths.max(), 1)
            present = np.arange(width) < lengths[:, None]
            last = np.where(lengths > 0, values[np.arange(len(values)), lengths - 1], 0.0)
            values = np.where(present, values[:, :width], last[:, None])
            if counts is not None or not present.all():
                counts = np.where(present, 1.0 if counts is None else counts[:, :width], 0.0)
        n = np.full(len(values), float(values.shape[1])) if counts is None else counts.sum(axis=1)
        return cls(values, counts, n, compiled)

    def __len__(self) -> int:
        return len(self.values)

    def take(self, samples: Array) -> "Batch":
        counts = None if self.counts is None else self.counts[samples]
        return Batch(self.values[samples], counts, self.n[samples], self.compiled)

    def between(self, low: Array, high: Array) -> "Batch":
        """Return the samples without the values outside these limits, which become padding."""
        inside = (self.values >= low[:, None]) & (self.values <= high[:, None])
        if len(self) == 1 and np.count_nonzero(inside):
            counts = None if self.counts is None else self.counts[inside][None]
            n = np.add.reduce(inside if counts is None else counts, axis=1, dtype=float)
            return Batch(self.values[inside][None], counts, n, self.compiled)
        rows, first = np.arange(len(self))[:, None], inside.argmax(axis=1)[:, None]
        length = np.count_nonzero(inside, axis=1, keepdims=True)
        columns = np.arange(max(length.max(), 1))
        places = first + np.minimum(columns, np.maximum(length - 1, 0))
        counts = (columns < length) * (1.0 if self.counts is None else self.counts[rows, places])
        return Batch(self.values[rows, places], counts, counts.sum(axis=1), self.compiled)

    def sums(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Array:
        """Return ``moments`` before they are made averages."""
        return density.sums(theta, gamma, self.values, self.counts, samples, self.compiled)

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        """Return the weighted averages of one solver step; entry e reads row ``samples[e]``."""
        return density.moments(theta, gamma, self.values, self.counts, samples, self.compiled)

    @property
    def weights(self) -> Array:
        """``counts``, spelled out."""
        return np.ones_like(self.values) if self.counts is None else self.counts

    @functools.cached_property
    def quantiles(self) -> Array:
        """The quantiles from which starts are read, one sample a row."""
        return self.quantiles_at(PROBABILITIES)

    def quantiles_at(self, probabilities: Array) -> Array:
        """Return each sample's quantiles, interpolated as ``numpy.quantile`` does."""
        if self.counts is None:
            default = probabilities is PROBABILITIES
            width = self.values.shape[1]
            places, share = _default_places(width) if default else _places(width, probabilities)
            ends = self.values.take(places, axis=1)
        else:
            ranks, share = _places(self.n[:, None, None], probabilities)
            found = first_reaching(self.counts.cumsum(axis=1), ranks.reshape(len(self), -1) + 0.25)
            ends, share = self.values.take(found).reshape(ranks.shape), share[:, 0]
        return ends[:, 0] + share * (ends[:, 1] - ends[:, 0])

    def merged(self) -> "Batch":
        """Return the same samples with each distinct value once."""
        return self._merged or self

    @functools.cached_property
    def _merged(self) -> "Batch | None":
        last = np.ones(self.values.shape, dtype=bool)
        np.not_equal(self.values[:, 1:], self.values[:, :-1], out=last[:, :-1])
        ends, width = np.flatnonzero(last), self.values.shape[1]
        lengths = np.bincount(ends // width)[:, None]
        present = np.arange(lengths.max()) < lengths
        if self.counts is not None and present.shape[1] == width and not self._repeats:
            return None
        values, counts = self.values[:, -1:].repeat(present.shape[1], 1), np.zeros(present.shape)
        values[present], firsts = self.values.take(ends), np.concatenate(([0], ends[:-1] + 1))
        counts[present] = (
            ends + 1 - firsts
            if self.counts is None
            else np.add.reduceat(self.counts.ravel(), firsts)
        )
        return Batch(values, counts, self.n, self.compiled)

    @functools.cached_property
    def has_ties(self) -> bool:
        """False if no sample holds any value twice."""
        if self.counts is None:
            return bool(np.count_nonzero(self.values[:, 1:] == self.values[:, :-1]))
        return bool(self.counts.max() > 1) or self._repeats

    @property
    def _repeats(self) -> bool:
        """Whether a value that counts stands in two places of a sample."""
        same = self.values[:, 1:] == self.values[:, :-1]
        return bool(np.count_nonzero(same & (self.weights[:, 1:] > 0)))

    def largest_tie(self) -> tuple[Array, Array]:
        """Return each sample's most frequent value and its count."""
        if not self.has_ties:
            return self.values[:, 0], np.ones(len(self))
        merged = self.merged()
        rows, largest = np.arange(len(self)), merged.weights.argmax(axis=1)
        return merged.values[rows, largest], merged.weights[rows, largest]

    def mean_sd_reach(self) -> tuple[Array, Array, Array]:
        """Return the mean, the standard deviation, and the greatest distance from the mean."""
        shares = self.weights / self.n[:, None]
        mean = (shares * self.values).sum(axis=1)
        reach = np.maximum(self.values[:, -1] - mean, mean - self.values[:, 0])
        # Scaling first keeps the squares of huge values finite.
        scaled = (self.values - mean[:, None]) / reach[:, None]
        return mean, reach * np.sqrt((shares * scaled * scaled).sum(axis=1)), reach
