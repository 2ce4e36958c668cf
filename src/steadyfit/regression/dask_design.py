"""The rows of a regression in Dask collections, made into blocks anew on each pass."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from steadyfit.data.dask_parts import Parts, in_a_list, joined, stretch
from steadyfit.errors import DataError
from steadyfit.families.support import REAL
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices
from steadyfit.regression.design import Block, Design, InMemory, Result, Table, join

# A partition is read this many predictor values at a time, since factors make it far wider.
_CELLS = 2**22


class DaskDesign(Design):
    """``read`` makes a block from the same rows of each collection."""

    def __init__(self, parts: Parts, read: Callable[..., Block], width: int) -> None:
        self._parts, self._width = parts, width
        self._blocks = functools.partial(_blocks, read, _CELLS // max(width, 1))

    def map(self, function: Callable[[Block], Result]) -> list[Result]:
        return self.fold(functools.partial(in_a_list, function), joined)

    def fold(
        self, function: Callable[[Block], Result], merge: Callable[[list[Result]], Result]
    ) -> Result:
        return self._merged(functools.partial(_fold, self._blocks, function, merge), merge)

    def each(self, function: Callable[[Block], Array]) -> Any:
        with np.errstate(all="ignore"):
            missing = Table(np.zeros((self._width, 1)), np.full(1, np.nan))
            dtype = function(Block.of(missing, REAL)).dtype
        return self._parts.each(functools.partial(_each, self._blocks, function, dtype), dtype)

    def sample(self, chance: Callable[[Block], Array | float]) -> Block:
        """Return the rows that a fit in memory would take, so that both choose the same q."""
        visit = functools.partial(_sample, self._blocks, chance)
        return self._merged(visit, join, self._parts.starts)

    def _merged(
        self,
        visit: Callable[..., list[Result]],
        merge: Callable[[list[Result]], Result],
        extras: list[int] | None = None,
    ) -> Result:
        """``visit`` returns its result in a list, which is empty if a partition has no rows."""
        found = self._parts.fold(visit, functools.partial(_merge_any, merge), extras)
        if not found:
            raise DataError("The input is empty, so there is nothing to fit.")
        return found[0]


Blocks = Callable[..., Iterator[Block]]


def _blocks(read: Callable[..., Block], step: int, *parts: Any) -> Iterator[Block]:
    for rows in slices(len(parts[0]), step):
        yield read(*(stretch(part, rows) for part in parts))


def _merge_any(merge: Callable[[list[Result]], Result], lists: list[list[Result]]) -> list[Result]:
    return [merge(results)] if (results := joined(lists)) else []


def _fold(blocks: Blocks, function: Callable[[Block], Any], merge: Any, *parts: Any) -> list[Any]:
    return _merge_any(merge, [[InMemory(block).fold(function, merge)] for block in blocks(*parts)])


def _each(blocks: Blocks, function: Callable[[Block], Array], dtype: Any, *parts: Any) -> Array:
    results = (InMemory(block).each(function) for block in blocks(*parts))
    return np.concatenate([np.empty(0, dtype), *results])


def _sample(
    blocks: Blocks, chance: Callable[[Block], Array | float], before: int, *parts: Any
) -> list[Block]:
    taken = []
    for block in blocks(*parts):
        taken.append(InMemory(block, before=before).sample(chance))
        before += block.size
    return _merge_any(join, [taken])
