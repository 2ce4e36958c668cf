"""One sample in a Dask array or series."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column
from steadyfit.data.dask_parts import Parts, Result, check_collection, is_frame, joined
from steadyfit.data.rows import PIECE, PROBE_SIZE, Rows, finite_sample, spread_over, thin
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
    # The in-memory checks, on no rows.
    as_column(x._meta if is_frame(x) else np.empty((0, *x.shape[1:]), x.dtype))
    if x.ndim == 1:
        return x
    return x[x.columns[0]] if is_frame(x) else x[:, 0]


class DaskRows(Rows):
    def __init__(self, parts: Parts) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return sum(self._parts.lengths)

    def probe(self) -> Array:
        return self._probe

    @functools.cached_property
    def _probe(self) -> Array:
        """The rows that a fit in memory would take, so that both choose the same q and widths."""
        places, ends = spread_over(len(self), PROBE_SIZE), np.cumsum(self._parts.lengths)
        shares = np.split(places, places.searchsorted(ends[:-1]))
        local = [share - start for share, start in zip(shares, np.r_[0, ends[:-1]], strict=True)]
        probe = self._parts.fold(_take, np.concatenate, local)
        if np.isfinite(probe).sum() < PROBE_SIZE // 16 < len(probe):
            return thin(self.map(finite_sample))
        return probe

    def map(self, function: Callable[[Array], Result]) -> list[Result]:
        return self._parts.fold(functools.partial(_over_pieces, function, list), joined)

    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        merge = functools.partial(functools.reduce, combine)
        return self._parts.fold(functools.partial(_over_pieces, function, merge), merge)

    def each(self, function: Callable[[Array], Array]) -> Any:
        with np.errstate(all="ignore"):
            dtype = function(np.full(1, np.nan)).dtype
        return self._parts.each(functools.partial(_over_pieces, function, _concatenated), dtype)

    def quantiles(self, probabilities: Array) -> Array:
        return exact_quantiles(self.total, probabilities)


def _take(places: Array, part: Any) -> Array:
    return as_column(part)[places].astype(float)


def _over_pieces(
    function: Callable[[Array], Any], merge: Callable[[Iterator[Any]], Any], part: Any
) -> Any:
    values = as_column(part)
    pieces = slices(len(values), PIECE) or [slice(0, 0)]
    return merge(function(values[piece].astype(float, copy=False)) for piece in pieces)


def _concatenated(results: Iterator[Array]) -> Array:
    return np.concatenate(list(results))
