"""A table of numbers in a Dask array or frame."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steadyfit.data.columns import holds_dask
from steadyfit.data.dask_parts import Parts, check_collection, empty_part
from steadyfit.data.dask_ranks import at_ranks
from steadyfit.data.rows import spread_over
from steadyfit.errors import DataError
from steadyfit.multivariate.table import ArrayTable, BlockFunction, Table, remoteness
from steadyfit.numerics import Array

# This many rows show roughly where the probe's rows are to be found.
_GUESSES = 4096


def read_table(x: Any, counts: Any = None, threads: int = 1) -> Table:
    """Return a user's table, in memory or left on Dask's workers."""
    if not holds_dask(x):
        return ArrayTable.read(x, counts, threads)
    if counts is not None:
        raise DataError("counts needs the table in memory. Call .compute() on both.")
    return DaskTable(x)


class DaskTable(Table):
    def __init__(self, x: Any) -> None:
        """Take an array, a frame, or a dict of columns."""
        self._keys = tuple(x) if isinstance(x, Mapping) else None
        if self._keys is None:
            check_collection(x)
        self._parts = Parts(x) if self._keys is None else Parts(*x.values())
        parts = list(map(empty_part, self._parts.collections))
        empty = ArrayTable.read(_as_table(self._keys, parts))
        self.width, self.names = empty.width, empty.names

    def total(self, function: BlockFunction, combine: np.ufunc = np.add) -> Array:
        merge = functools.partial(functools.reduce, combine)
        return self._parts.fold(functools.partial(_total, self._keys, function, combine), merge)

    def each(self, function: BlockFunction) -> Any:
        return self._parts.each(functools.partial(_each, self._keys, function), float)

    def probe(self) -> Array:
        return self._probe

    @functools.cached_property
    def _probe(self) -> Array:
        """The rows that a fit in memory would take, so that both choose the same q."""
        n, some = self._parts.fold(functools.partial(_some_rows, self._keys), _fewer_rows)
        if n == len(some):
            return ArrayTable(some).probe()

        def select(keyed: Any, ranks_of: Callable[[int], Array]) -> list[Array]:
            visit = functools.partial(_on_complete_rows, self._keys, keyed)
            return at_ranks(self._parts, visit, [keys for keys, _ in keyed(some)], ranks_of)

        def medians(keyed: Any, otherwise: float) -> list[float]:
            pairs = select(keyed, lambda size: np.array([(size - 1) // 2, size // 2]))
            return [float((pair / 2).sum()) if len(pair) else otherwise for pair in pairs]

        centres = medians(_finite_values, 0.0)
        scales = medians(functools.partial(_nonzero_gaps, centres), 1.0)
        (rows,) = select(functools.partial(_by_remoteness, centres, scales), self.probe_ranks)
        return np.asfortranarray(rows)


def _as_table(keys: tuple[Any, ...] | None, parts: Any) -> Any:
    return parts[0] if keys is None else dict(zip(keys, parts, strict=True))


def _read(keys: tuple[Any, ...] | None, parts: Any) -> ArrayTable:
    return ArrayTable.read(_as_table(keys, parts))


def _total(keys: Any, function: BlockFunction, combine: np.ufunc, *parts: Any) -> Array:
    return _read(keys, parts).total(function, combine)


def _each(keys: Any, function: BlockFunction, *parts: Any) -> Array:
    return _read(keys, parts).each(function)


def _some_rows(keys: Any, *parts: Any) -> tuple[int, Array]:
    rows = _read(keys, parts).complete_rows()
    return _fewer_rows([(len(rows), rows)])


def _fewer_rows(samples: list[tuple[int, Array]]) -> tuple[int, Array]:
    rows = np.concatenate([some[spread_over(len(some), _GUESSES)] for _, some in samples])
    return sum(n for n, _ in samples), rows[spread_over(len(rows), _GUESSES)]


def _on_complete_rows(keys: Any, function: Callable[[Array], Any], *parts: Any) -> Any:
    return function(_read(keys, parts).complete_rows())


def _finite_values(rows: Array) -> list[tuple[Array, None]]:
    return [(column[np.isfinite(column)], None) for column in rows.T]


def _nonzero_gaps(centres: list[float], rows: Array) -> list[tuple[Array, None]]:
    return [(gaps[(gaps > 0) & (gaps < np.inf)], None) for gaps in np.abs(rows - centres).T]


def _by_remoteness(
    centres: list[float], scales: list[float], rows: Array
) -> list[tuple[Array, Array]]:
    return [(remoteness(centres, scales, rows), rows)]
