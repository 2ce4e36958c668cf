"""One sample in a Dask array or series."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column
from steadyfit.data.dask_parts import Parts, Result, check_collection, empty_part, is_frame, joined
from steadyfit.data.rows import PIECE, PROBE_SIZE, Rows, spread_over
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.numerics.selection import exact_quantiles
from steadyfit.numerics.threads import slices


def dask_rows(x: Any, column: Any = None) -> Rows:
    """Return the rows of a Dask array or series, or of a frame's named or only column."""
    return DaskRows(Parts(one_column(x, column)))


def one_column(x: Any, column: Any = None) -> Any:
    """Return a collection as a 1-D one, if it holds a single column of numbers."""
    check_collection(x)
    if column is not None:
        names = list(x.columns) if is_frame(x) and x.ndim == 2 else []
        if column not in names:
            raise DataError(unknown_name("column", column, map(str, names)))
        x = x[column]
    as_column(empty_part(x))
    if x.ndim == 1:
        return x
    return x[x.columns[0]] if is_frame(x) else x[:, 0]


class DaskRows(Rows):
    def __init__(self, parts: Parts) -> None:
        self._parts, self._rehearsing = parts, False
        self._rehearsed: dict[str, Array] = {}

    def __len__(self) -> int:
        return sum(self._parts.lengths)

    def probe(self) -> Array:
        return self._probe

    @functools.cached_property
    def _probe(self) -> Array:
        """The rows that a fit in memory would take, so that both choose the same q and widths."""
        places, starts = spread_over(len(self), PROBE_SIZE), self._parts.starts
        shares = np.split(places, places.searchsorted(starts[1:]))
        local = [share - start for share, start in zip(shares, starts, strict=True)]
        return self._enough(self._parts.fold(_take, np.concatenate, local))

    def map(self, function: Callable[[Array], Result]) -> list[Result]:
        return self._fold(function, list)

    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        from dask.base import tokenize

        merge = functools.partial(_combined, combine)
        if not (self._rehearsing or self._rehearsed):
            return self._fold(function, merge)[0]
        token = tokenize(function, combine)
        if token in self._rehearsed:
            return self._rehearsed[token].copy()
        (total,) = self._fold(function, merge)
        if self._rehearsing:
            self._rehearsed[token] = total.copy()
        return total

    def each(self, function: Callable[[Array], Array]) -> Any:
        # A task cannot start a pass. This trial finds the type of the results, and keeps any
        # totals that the function asks of these same rows, to travel with it.
        self._rehearsing = True
        try:
            with np.errstate(all="ignore"):
                dtype = function(np.full(1, np.nan)).dtype
        finally:
            self._rehearsing = False
        return self._parts.each(functools.partial(_each, function, dtype), dtype)

    def _fold(
        self, function: Callable[[Array], Result], merge: Callable[[Iterable[Result]], list[Result]]
    ) -> list[Result]:
        visit = functools.partial(_over_pieces, function, merge)
        return self._parts.fold(visit, functools.partial(_merged, merge)) or [function(np.empty(0))]

    def quantiles(self, probabilities: Array) -> Array:
        return exact_quantiles(self.total, probabilities)


def _take(places: Array, part: Any) -> Array:
    return as_column(part)[places].astype(float)


def _over_pieces(
    function: Callable[[Array], Result],
    merge: Callable[[Iterable[Result]], list[Result]],
    part: Any,
) -> list[Result]:
    values = as_column(part)
    pieces = slices(len(values), PIECE)
    return merge(function(values[piece].astype(float, copy=False)) for piece in pieces)


def _merged(
    merge: Callable[[Iterable[Result]], list[Result]], parts: list[list[Result]]
) -> list[Result]:
    return merge(joined(parts))


def _combined(combine: np.ufunc, sums: Iterable[Array]) -> list[Array]:
    """Return the total in a list, which is empty if there were no rows."""
    return list(collections.deque(itertools.accumulate(sums, combine), maxlen=1))


def _each(function: Callable[[Array], Array], dtype: Any, part: Any) -> Array:
    return np.concatenate([np.empty(0, dtype), *_over_pieces(function, list, part)])
