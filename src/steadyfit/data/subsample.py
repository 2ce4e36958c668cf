"""The one subsample of a table. Rows are drawn by their values, so their order plays no part."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from steadyfit.data.block import Block, RowCounts, all_searched, join
from steadyfit.data.source import Source
from steadyfit.numerics import Array

_BUCKETS = 2**16
# A bucket with more than this many times its share of the rows holds a repeated one.
_CROWDED = 3.0


class Subsampler:
    """Draws from the kept rows of one source, or of any that `Source.mapped` makes of it."""

    def __init__(self, source: Source[Block], rows: RowCounts) -> None:
        n, few = rows.kept, all_searched(rows.width)
        self.rate = 1.0 if few > n else few / 2 / n
        self._boost = np.ones(_BUCKETS if self.rate < 1 else 0)
        if self.rate < 1:
            # Copies of a row are drawn together or not at all, so a common row must be likelier.
            usual = _CROWDED * max(n / _BUCKETS, 1.0)
            self._boost = np.clip(source.total(_bucket_counts) / usual, 1.0, 1 / self.rate)

    def draw(self, source: Source[Block], need: Callable[[Block], Array] | None = None) -> Block:
        """Return the subsample; ``need`` raises the chance of rows that nothing else stands for."""
        if self.rate == 1:
            return source.fold(_kept, _joined)
        return source.fold(functools.partial(_draw, self.rate, self._boost, need), _merged)


def _bucket(block: Block) -> Array:
    return (block.key % np.uint64(_BUCKETS)).astype(np.intp)


def _bucket_counts(block: Block) -> Array:
    return np.bincount(_bucket(block), block.counts * (block.mass > 0), _BUCKETS)


def _kept(block: Block) -> Block:
    rows = block.mass > 0
    return block if rows.all() else block.take(np.flatnonzero(rows))


def _joined(blocks: Iterable[Block]) -> Block:
    first, *others = blocks
    return join([first, *others]) if others else first


def _draw(rate: float, boosts: Array, need: Callable[[Block], Array] | None, block: Block) -> Block:
    chance = rate if need is None else np.clip(need(block), rate, 1.0)
    boost = np.minimum(boosts[_bucket(block)], 1 / chance)
    rows = np.flatnonzero((block.key * 2.0**-64 <= chance * boost) & (block.mass > 0))
    drawn = block.take(rows)
    return _merged([drawn._replace(counts=drawn.counts / boost[rows])])


def _merged(blocks: Iterable[Block]) -> Block:
    """Return each distinct row once, in the order of the keys."""
    block = _joined(blocks)
    block = block.take(np.lexsort((block.weights, block.y, block.key)))
    columns = np.vstack((block.x, block.y, block.offset, block.trials, block.weights, block.limits))
    first = np.flatnonzero(np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0)))
    if len(first) >= block.size:
        return block
    return block.take(first)._replace(counts=np.add.reduceat(block.counts, first))
