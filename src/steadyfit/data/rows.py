"""One sample, visited piece by piece."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.record import Record
from steadyfit.data.source import Source
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.numerics.selection import exact_quantiles, interpolate
from steadyfit.numerics.threads import in_order, slices

Result = TypeVar("Result")

# A piece is one thread's task.
PIECE = 2**19
_BLOCK = 2**18
# Inputs up to this size are copied, so that a result does not depend on them afterwards.
COPY_UP_TO = 2**21
PROBE_SIZE = 2048


class Found(NamedTuple):
    """How many rows pass a test, and the positions and values of the first few."""

    total: int
    places: Array
    values: Array


class Rows(Source[Array]):
    """The float values of one column, wherever they are kept."""

    # From this many rows on, compiled loops repay the time that Numba takes to load.
    compile_from = 300_000
    # The files that the rows came from, which no output may replace.
    files: tuple[str, ...] = ()

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def preview(self) -> Array:
        """Return a few thousand values from all over the sample."""

    def _enough(self, preview: Array) -> Array:
        """Return the probe, or one from a whole pass if this one is nearly all missing."""
        if np.isfinite(preview).sum() < PROBE_SIZE // 16 < len(preview):
            return thin(list(self.map(finite_sample)))
        return preview

    def each(self, function: Callable[[Array], Array]) -> Any:
        """Return one result per row from a function that maps values to results."""
        self.check_unchanged()
        results, start = np.empty(0), 0
        for part in self.map(function):
            results = results if start else np.empty(len(self), dtype=part.dtype)
            results[start : start + len(part)] = part
            start += len(part)
        return results

    def collect(self) -> Array:
        """Return all the values, in memory."""
        return np.concatenate(list(self.map(np.asarray)))

    def find(self, test: Callable[[Array], Array], limit: int) -> Found:
        self.check_unchanged()
        before, total, places, values = 0, 0, [], []
        for length, found in self.map(functools.partial(_find_in_piece, test, limit)):
            if total <= limit:
                places.append(before + found.places)
                values.append(found.values)
            before, total = before + length, total + found.total
        return Found(total, np.concatenate(places)[:limit], np.concatenate(values)[:limit])

    def quantiles(self, probabilities: Array) -> Array:
        """Return quantiles of the values that are not missing."""
        if len(self) > COPY_UP_TO:
            return exact_quantiles(self.total, probabilities)
        values = self.collect()
        values = np.sort(values[~np.isnan(values)])
        return interpolate(values.take, len(values), probabilities)

    def check_unchanged(self) -> None:
        """Raise a ``DataError`` if the values are no longer those that were fitted."""

    def count_above(self, thresholds: Array) -> Array:
        """Return how many values exceed each threshold."""
        return self.total(functools.partial(_count_above, thresholds))

    def nearest(self, centre: float) -> "Rows":
        """Return the rows with each interval replaced by its point nearest to ``centre``."""
        return self


def _find_in_piece(test: Callable[[Array], Array], limit: int, values: Array) -> tuple[int, Found]:
    places = np.flatnonzero(test(values))
    return len(values), Found(len(places), places[:limit].copy(), values[places[:limit]])


class Guarded:
    """A user's 1-D array, kept for results that are computed on demand.

    A small array is copied. A large one is only fingerprinted, block by block, so that a later
    change to it is an error and not a wrong answer.
    """

    def __init__(self, values: Array, *, owned: bool = False) -> None:
        small = values.size <= COPY_UP_TO or values.itemsize > 8
        self.array = values.copy() if small and not owned else values
        self._shared = not (small or owned)
        self._fingerprints: dict[int, tuple[int, bytes]] = {}

    def watch(self, rows: slice) -> None:
        """Fingerprint these rows if that is still to do. That is cheap while they are in cache."""
        if self._shared:
            for block in range(rows.start // _BLOCK, -(-rows.stop // _BLOCK)):
                if block not in self._fingerprints:
                    self._fingerprints[block] = self._fingerprint(block)

    def check(self, rows: Array | None = None) -> None:
        """Raise a ``DataError`` if these rows, by default all, may have changed."""
        if not self._fingerprints:
            return
        blocks = list(self._fingerprints) if rows is None else np.unique(rows // _BLOCK).tolist()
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

    def __init__(self, values: Array, threads: int = 1, *, owned: bool = False) -> None:
        self._values, self._threads = Guarded(values, owned=owned), threads

    def __len__(self) -> int:
        return len(self._values.array)

    def preview(self) -> Array:
        values = self._values.array
        return self._enough(values[spread_over(len(values), PROBE_SIZE)].astype(float))

    def map(self, function: Callable[[Array], Result]) -> Iterable[Result]:
        values = self._values.array

        def visit(piece: slice) -> Result:
            result = function(values[piece].astype(float, copy=False))
            self._values.watch(piece)
            return result

        return in_order(visit, slices(len(values), PIECE) or [slice(0, 0)], self._threads)

    def collect(self) -> Array:
        self._values.watch(slice(0, len(self)))
        return self._values.array.astype(float, copy=False)

    def check_unchanged(self) -> None:
        self._values.check()


def spread_over(length: int, count: int) -> Array:
    """Return about ``count`` positions in order, evenly spread yet in step with no pattern."""
    if length <= count:
        return np.arange(length)
    steps = np.arange(count)
    return ((steps + steps * 0.6180339887498949 % 1) * (length / count)).astype(np.intp)


def finite_sample(values: Array) -> tuple[int, Array]:
    """Return how many values of a piece are finite, and some of those."""
    finite = values[np.isfinite(values)]
    return len(finite), finite[spread_over(len(finite), PROBE_SIZE)]


def probe_shares(sizes: list[int]) -> list[int]:
    """Return how many of a probe's values come from pieces of these sizes."""
    ends = np.cumsum(sizes)
    return list(map(int, np.diff(np.rint(ends * (PROBE_SIZE / max(ends[-1], 1))), prepend=0)))


def thin(samples: list[tuple[int, Array]]) -> Array:
    """Return one probe from those of the pieces, each in proportion to its piece's size."""
    parts = zip(samples, probe_shares([size for size, _ in samples]), strict=True)
    return np.concatenate(
        [some[spread_over(len(some), share)] for (_, some), share in parts if share]
        or [np.empty(0)]
    )


class RecordedRows(ArrayRows):
    """Rows that have counts, or are intervals. The record must be a copy of the user's."""

    def __init__(self, record: Record, threads: int = 1) -> None:
        super().__init__(record.values, threads, owned=True)
        self.record = record

    def nearest(self, centre: float) -> Rows:
        return RecordedRows(
            self.record._replace(values=self.record.nearest(centre), low=None, high=None),
            self._threads,
        )

    def find(self, test: Callable[[Array], Array], limit: int) -> Found:
        counts = self.each(test) * (1 if self.record.counts is None else self.record.counts)
        counts *= self.record.weights is None or self.record.weights > 0
        places = np.flatnonzero(counts)[:limit]
        return Found(int(counts.sum()), places, self.record.values[places])

    def quantiles(self, probabilities: Array) -> Array:
        values, counts, low = self.record.values, self.record.mass, self.record.low
        if low is not None or counts is None:
            return np.full(len(probabilities), np.nan)
        table = Batch.of(values.clip(-1e300, 1e300)[None], np.atleast_2d(counts))
        return table.quantiles_at(probabilities)[0]

    def count_above(self, thresholds: Array) -> Array:
        if self.record.low is not None:
            return np.full(len(thresholds), np.nan)
        values, mass = self.record.values, self.record.mass
        return np.array([np.sum((values > x) * mass) for x in thresholds])


def _count_above(thresholds: Array, values: Array) -> Array:
    return np.array([np.count_nonzero(values > threshold) for threshold in thresholds])
