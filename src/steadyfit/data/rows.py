"""One sample, visited piece by piece."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.record import Record
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map, slices

# A piece is one thread's task.
PIECE = 2**19
_BLOCK = 2**18
# Inputs up to this size are copied, so that a result does not depend on them afterwards.
COPY_UP_TO = 2**21
PROBE_SIZE = 2048


class Rows(ABC):
    """The values of one sample, wherever they are kept."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def probe(self) -> Array:
        """Return a few thousand values from all over the sample."""

    @abstractmethod
    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        """Return the sum, in a fixed order, of ``function`` over pieces of float values."""

    @abstractmethod
    def each(self, function: Callable[[Array], Array]) -> Any:
        """Return one result per row from a function that maps values to results."""

    @abstractmethod
    def where(self, test: Callable[[Array], Array], limit: int) -> tuple[int, Array]:
        """Return how many values pass ``test``, and the first ``limit`` of them."""

    @abstractmethod
    def quantiles(self, probabilities: Array) -> Array:
        """Return quantiles of the values that are not missing."""

    @abstractmethod
    def check_unchanged(self) -> None:
        """Raise a ``DataError`` if the values are no longer those that were fitted."""

    def count_above(self, thresholds: Array) -> Array:
        """Return how many values exceed each threshold."""
        return self.total(functools.partial(_count_above, thresholds))

    def nearest(self, centre: float) -> "Rows":
        """Return the rows with each interval replaced by its point nearest to ``centre``."""
        return self


class Guarded:
    """A user's 1-D array, kept for results that are computed on demand.

    A small array is copied. A large one is only fingerprinted, block by block, so that a later
    change to it is an error and not a wrong answer.
    """

    def __init__(self, values: Array, threads: int = 1) -> None:
        small = values.size <= COPY_UP_TO or values.itemsize > 8
        self.array = values.copy() if small else values
        blocks = [] if small else range(-(-len(values) // _BLOCK))
        self._fingerprints = ordered_map(self._fingerprint, blocks, threads)

    def check(self, rows: Array | None = None) -> None:
        """Raise a ``DataError`` if these rows, by default all, may have changed."""
        if not self._fingerprints:
            return
        blocks = range(len(self._fingerprints)) if rows is None else np.unique(rows // _BLOCK)
        if any(self._fingerprint(block) != self._fingerprints[block] for block in blocks):
            raise DataError(
                "The input was changed after the fit. Inputs this large are not copied, so read "
                "the result before changing them, or fit a copy."
            )

    def _fingerprint(self, block: int) -> tuple[int, bytes]:
        values = self.array[block * _BLOCK : (block + 1) * _BLOCK]
        # The sum sees any edit, and the sample sees a change of order.
        return int(values.view(f"u{values.itemsize}").sum()), values[::4099].tobytes()


class ArrayRows(Rows):
    """A sample in memory."""

    def __init__(self, values: Array, threads: int = 1) -> None:
        self._values, self._threads = Guarded(values, threads), threads

    def __len__(self) -> int:
        return len(self._values.array)

    def probe(self) -> Array:
        values = self._values.array
        probe = values[:: 1 + len(values) // PROBE_SIZE]
        if np.isfinite(probe).sum() < PROBE_SIZE // 16 < len(probe):
            values = values[np.isfinite(values)]
            probe = values[:: 1 + len(values) // PROBE_SIZE]
        return probe.astype(float)

    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        return functools.reduce(combine, self._map(function))

    def each(self, function: Callable[[Array], Array]) -> Array:
        self.check_unchanged()
        return np.concatenate(self._map(function))

    def where(self, test: Callable[[Array], Array], limit: int) -> tuple[int, Array]:
        passed = np.flatnonzero(self.each(test))
        return len(passed), self._values.array[passed[:limit]]

    def quantiles(self, probabilities: Array) -> Array:
        # Interpolating between infinite values gives NaN, so the largest floats stand in.
        largest = np.finfo(float).max / 2
        values = self.each(lambda piece: piece[~np.isnan(piece)].clip(-largest, largest))
        quantiles = np.quantile(values, probabilities, overwrite_input=True)
        return np.where(np.abs(quantiles) < largest, quantiles, np.copysign(np.inf, quantiles))

    def check_unchanged(self) -> None:
        self._values.check()

    def _map(self, function: Callable[[Array], Array]) -> list[Array]:
        values = self._values.array
        pieces = slices(len(values), PIECE) or [slice(0, 0)]
        return ordered_map(
            lambda piece: function(values[piece].astype(float, copy=False)), pieces, self._threads
        )


class RecordedRows(ArrayRows):
    """Rows that have counts, or are intervals."""

    def __init__(self, record: Record, threads: int = 1) -> None:
        super().__init__(record.values, threads)
        self.record = record

    def nearest(self, centre: float) -> Rows:
        return RecordedRows(Record(self.record.nearest(centre), self.record.counts), self._threads)

    def where(self, test: Callable[[Array], Array], limit: int) -> tuple[int, Array]:
        counts = self.each(test) * (1 if self.record.counts is None else self.record.counts)
        return int(counts.sum()), self.record.values[counts > 0][:limit]

    def quantiles(self, probabilities: Array) -> Array:
        values, counts, low, _ = self.record
        if low is not None or counts is None:
            return np.full(len(probabilities), np.nan)
        table = Batch.of(values.clip(-1e300, 1e300)[None], np.atleast_2d(counts))
        return table.quantiles_at(probabilities)[0]

    def count_above(self, thresholds: Array) -> Array:
        if self.record.low is not None:
            return np.full(len(thresholds), np.nan)
        return np.array([self.where(functools.partial(np.less, x), 0)[0] for x in thresholds])


def _count_above(thresholds: Array, values: Array) -> Array:
    return np.array([np.count_nonzero(values > threshold) for threshold in thresholds])
