"""The one adapter for Dask: its partitions are read into pieces anew on each pass."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from steadyfit.data.dask_parts import Parts, in_a_list, joined
from steadyfit.data.source import Changed, Piece, Result, Source
from steadyfit.numerics import Array

Merge = Callable[[Iterable[Result]], Result]


class DaskSource(Source[Piece]):
    """``read`` yields the pieces of one partition of each collection; ``blank`` has no rows."""

    def __init__(self, parts: Parts, read: Callable[..., Iterator[Piece]], blank: Piece) -> None:
        self._parts, self._read, self._blank = parts, read, blank

    def map(self, function: Callable[[Piece], Result]) -> list[Result]:
        return self.fold(functools.partial(in_a_list, function), joined)

    def fold(self, function: Callable[[Piece], Result], merge: Merge[Result]) -> Result:
        visit = functools.partial(_fold, self._read, function, merge)
        found = self._parts.fold(visit, functools.partial(_merge_any, merge))
        return found[0] if found else function(self._blank)

    def each(self, function: Callable[[Piece], Array]) -> Any:
        with np.errstate(all="ignore"):
            dtype = function(self._blank).dtype
        return self._parts.each(functools.partial(_each, self._read, function, dtype), dtype)

    def blank(self) -> Piece:
        return self._blank

    def mapped(self, change: Callable[[Piece], Changed]) -> "DaskSource[Changed]":
        with np.errstate(all="ignore"):
            blank = change(self._blank)
        return DaskSource(self._parts, functools.partial(_changed, self._read, change), blank)


def _changed(read: Any, change: Any, *parts: Any) -> Iterator[Any]:
    return map(change, read(*parts))


def _merge_any(merge: Merge[Result], lists: list[list[Result]]) -> list[Result]:
    """Results travel in a list, which is empty if there were no rows."""
    return [merge(results)] if (results := joined(lists)) else []


def _fold(read: Any, function: Any, merge: Merge[Result], *parts: Any) -> list[Result]:
    return _merge_any(merge, [list(map(function, read(*parts)))])


def _each(read: Any, function: Any, dtype: Any, *parts: Any) -> Array:
    return np.concatenate([np.empty(0, dtype), *map(function, read(*parts))])
