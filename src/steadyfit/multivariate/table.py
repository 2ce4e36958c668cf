"""A table of numbers, visited block by block."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from steadyfit.data.columns import (
    as_array,
    as_column,
    as_numbers,
    frame_columns,
    lazy_columns,
    refuse_shuffled,
)
from steadyfit.data.record import as_record
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.numerics.products import is_thin
from steadyfit.numerics.threads import copy_columns, ordered_map, slices

MAX_COLUMNS = 200
# A block and its temporaries stay in cache, yet are long enough for threads to share the GIL.
_BLOCK_CELLS, _LEAST_BLOCK_ROWS = 2**18, 2048
_THREADS_FROM = 2**21
_PROBE_ROWS, _PROBE_ROWS_PER_COLUMN = 3000, 40

# A function of a block of float rows and of how often each occurs (None for once).
BlockFunction = Callable[[Array, Array | None], Array]


class Table(ABC):
    """Rows of numbers, wherever they are kept. A row with a NaN is missing."""

    width: int
    names: tuple[Any, ...] | None

    @abstractmethod
    def probe(self) -> Array:
        """Return about ``probe_size`` complete rows that stand for the whole table, or all."""

    @abstractmethod
    def total(self, function: BlockFunction, combine: np.ufunc = np.add) -> Array:
        """Return the sum, in a fixed order, of ``function`` over blocks of rows."""

    @abstractmethod
    def each(self, function: BlockFunction) -> Any:
        """Return one result per row from a function that maps blocks to results."""

    def resampled(self, rng: np.random.Generator) -> "Table":
        """Return as many complete rows, drawn with replacement."""
        raise ValueError("The bootstrap needs the rows in memory. Use conf_int().")

    @property
    def probe_size(self) -> int:
        return max(_PROBE_ROWS, _PROBE_ROWS_PER_COLUMN * self.width)

    def probe_ranks(self, n: int) -> Array:
        """Return where the probe's rows stand among n, from central to remote."""
        size = min(n, self.probe_size)
        return np.ceil((np.arange(size) + 0.5) * (n / max(size, 1))).astype(np.int64) - 1

    def label(self, column: int) -> str:
        """Return a column as messages name it."""
        return f"column {column + 1 if self.names is None else repr(self.names[column])}"


class ArrayTable(Table):
    """A table in memory."""

    def __init__(
        self,
        values: Array,
        counts: Array | None = None,
        names: tuple[Any, ...] | None = None,
        threads: int = 1,
    ) -> None:
        self._values, self._counts, self.names = values, counts, names
        self.width = values.shape[1]
        # BLAS shares out the products of a wide table itself.
        self._threads = (
            threads if values.size >= _THREADS_FROM and is_thin(self.width, self.width) else 1
        )
        step = max(_BLOCK_CELLS // self.width, _LEAST_BLOCK_ROWS)
        self._blocks = slices(len(values), step) or [slice(0, 0)]

    @classmethod
    def read(cls, data: Any, counts: Any = None, threads: int = 1) -> "ArrayTable":
        """Copy a user's array, nested list, data frame or dict of columns."""
        refuse_shuffled(data, counts)
        columns = named_columns(data)
        values = _from_array(data, threads) if columns is None else _from_columns(columns)
        if counts is not None:
            counts = as_record(values[:, 0], counts).counts
        return cls(values, counts, None if columns is None else tuple(columns), threads)

    def total(self, function: BlockFunction, combine: np.ufunc = np.add) -> Array:
        return functools.reduce(combine, self._map(function))

    def each(self, function: BlockFunction) -> Array:
        return np.concatenate(self._map(function))

    def probe(self) -> Array:
        """Return rows at even steps from central to remote; order and units play no part."""
        counts = self.each(occurrences)
        rows = np.flatnonzero(counts)
        weights = None if self._counts is None else counts[rows]
        complete = slice(None) if len(rows) == len(counts) else rows

        def place(index: int) -> tuple[float, float]:
            return centre_and_scale(
                self._values[complete, index].astype(float, copy=False), weights
            )

        centres, scales = zip(*ordered_map(place, range(self.width), self._threads), strict=True)
        key = self.each(lambda values, _: remoteness(centres, scales, values))
        rows = rows[np.argsort(key[complete])]
        ends = np.cumsum(counts[rows])
        chosen = np.searchsorted(ends, self.probe_ranks(int(ends[-1])), "right")
        return np.asfortranarray(self._values[rows[chosen]], dtype=float)

    def complete_rows(self) -> Array:
        """Return the rows that have no missing value, as floats."""
        values, complete = self._values.astype(float, copy=False), self.each(occurrences) > 0
        return values if complete.all() else values[complete]

    def resampled(self, rng: np.random.Generator) -> "ArrayTable":
        counts = self.each(occurrences)
        rows, n = np.flatnonzero(counts), counts.sum()
        drawn = np.zeros(len(counts))
        drawn[rows] = rng.multinomial(round(n), counts[rows] / n)
        return ArrayTable(self._values, drawn, self.names)

    def _map(self, function: BlockFunction) -> list[Array]:
        def visit(block: slice) -> Array:
            counts = None if self._counts is None else self._counts[block]
            return function(self._values[block].astype(float, copy=False), counts)

        return ordered_map(visit, self._blocks, self._threads)


def occurrences(values: Array, counts: Array | None) -> Array:
    """Return how often each row counts: never, if it has a missing value."""
    return np.where(np.isnan(values).any(axis=1), 0.0, 1.0 if counts is None else counts)


def remoteness(centres: Sequence[float], scales: Sequence[float], rows: Array) -> Array:
    """Return the key by which the probe ranks rows."""
    z = np.subtract(rows, centres, order="F")
    z /= scales
    z.clip(-1e100, 1e100, out=z)
    # Uneven factors, and a slight tilt, keep unlike rows from sharing a key.
    angles = np.arange(1.0, len(centres) + 1)
    tilt = z * (1e-9 * np.cos(angles))
    z = np.abs(z, out=z)
    z *= 2 + np.sin(angles)
    z += tilt
    return functools.reduce(np.add, z.T)


def centre_and_scale(column: Array, counts: Array | None = None) -> tuple[float, float]:
    """Return the median of the finite values, and their median nonzero distance from it."""

    def median(values: Array, keep: Array, otherwise: float) -> float:
        values = values[keep]
        if not len(values):
            return otherwise
        if counts is None:
            values.sort()
            return float(values[(len(values) - 1) // 2] / 2 + values[len(values) // 2] / 2)
        low, high = (
            sign * np.quantile(sign * values, 0.5, weights=counts[keep], method="inverted_cdf")
            for sign in (1, -1)
        )
        return float(low / 2 + high / 2)

    centre = median(column, np.isfinite(column), 0.0)
    gaps = np.abs(column - centre)
    return centre, median(gaps, (gaps > 0) & (gaps < np.inf), 1.0)


def named_columns(data: Any) -> Mapping[Any, Any] | None:
    """Return the columns of a data frame or a dict; None for anything else."""
    return data if isinstance(data, Mapping) else lazy_columns(data) or frame_columns(data)


def _from_array(data: Any, threads: int) -> Array:
    array = as_array(data)
    if array.ndim != 2:
        raise DataError(
            "The multivariate normal needs a table with one row for each observation, but got an "
            f"array of shape {array.shape}. For one column of values, use the 'normal' family."
        )
    _check_width(array.shape[1])
    if array.dtype.kind in "biuf":
        values = np.empty_like(array, order="F", subok=False)
        copy_columns(values.T, array.T, threads)
        return values
    return _stack(array.T, range(1, array.shape[1] + 1))


def _from_columns(columns: Mapping[Any, Any]) -> Array:
    _check_width(len(columns))
    return _stack(columns.values(), list(columns))


def _stack(columns: Any, labels: Sequence[Any]) -> Array:
    numbers: list[Array] = []
    for label, column in zip(labels, columns, strict=True):
        try:
            numbers.append(as_column(as_numbers(column)))
        except DataError as error:
            raise DataError(f"Leave out column {label!r}, or mend it. {error}") from None
        if len(numbers[-1]) != len(numbers[0]):
            raise DataError(
                f"Column {label!r} has {len(numbers[-1]):,} values but column {labels[0]!r} has "
                f"{len(numbers[0]):,}. Give columns of one length."
            )
    return np.stack(numbers).T


def _check_width(width: int) -> None:
    if not 1 <= width <= MAX_COLUMNS:
        raise DataError(
            f"The table has {width:,} columns, and the multivariate normal takes from 1 to "
            f"{MAX_COLUMNS}. Check that each row is one observation, or choose fewer columns."
        )
