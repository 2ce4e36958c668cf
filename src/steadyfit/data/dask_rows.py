"""One sample in a Dask array or series."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column
from steadyfit.data.dask_parts import Parts, check_collection, empty_part, is_frame
from steadyfit.data.dask_source import DaskSource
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


class DaskRows(DaskSource[Array], Rows):
    def __init__(self, parts: Parts) -> None:
        super().__init__(parts, _pieces, np.empty(0))
        self._rehearsing = False
        self._rehearsed: dict[str, Array] = {}

    def __len__(self) -> int:
        return sum(self._parts.lengths)

    def preview(self) -> Array:
        return self._preview

    @functools.cached_property
    def _preview(self) -> Array:
        """The rows that a fit in memory would take, so that both choose the same q and widths."""
        places, starts = spread_over(len(self), PROBE_SIZE), self._parts.starts
        shares = np.split(places, places.searchsorted(starts[1:]))
        local = [share - start for share, start in zip(shares, starts, strict=True)]
        return self._enough(self._parts.fold(_take, np.concatenate, local))

    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        from dask.base import tokenize

        if not (self._rehearsing or self._rehearsed):
            return super().total(function, combine)
        token = tokenize(function, combine)
        if token not in self._rehearsed:
            total = super().total(function, combine)
            if not self._rehearsing:
                return total
            self._rehearsed[token] = total
        return self._rehearsed[token].copy()

    def each(self, function: Callable[[Array], Array]) -> Any:
        # A task cannot start a pass, so the totals that the function asks of these same rows in
        # its trial run are kept, and travel with it.
        self._rehearsing = True
        try:
            return super().each(function)
        finally:
            self._rehearsing = False

    def quantiles(self, probabilities: Array) -> Array:
        return exact_quantiles(self.total, probabilities)


def _take(places: Array, part: Any) -> Array:
    return as_column(part)[places].astype(float)


def _pieces(part: Any) -> Iterator[Array]:
    values = as_column(part)
    return (values[piece].astype(float, copy=False) for piece in slices(len(values), PIECE))
