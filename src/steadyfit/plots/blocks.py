"""What plots and reports ask of the rows of any table."""

import functools
from collections.abc import Callable, Iterable

import numpy as np

from steadyfit.data.block import Block, Kind
from steadyfit.data.rows import spread_over
from steadyfit.numerics import Array
from steadyfit.plots.extremes import Extremes, most_extreme
from steadyfit.plots.subjects import TableFit

# Maps a block to one value for each row, or to a table with one row each.
Column = Callable[[Block], Array]
_SAMPLE_SIZE = 3000


def occurrences(block: Block) -> Array:
    """Return how often each row occurs; never, if it is missing or its sampling weight is 0."""
    return block.counts * (block.weights > 0) * (block.kind != Kind.MISSING)


def is_weighted(fit: TableFit) -> bool:
    return bool((fit.core.model.subsample.weights != 1).any())


def worst_outliers(fit: TableFit, size: Column, keep: Column, limit: int) -> Extremes:
    """Return the flagged rows of the greatest ``size``, with what ``keep`` makes of them."""
    return most_extreme(fit.core.judged.source, functools.partial(_judge, size, keep), limit)


def _judge(size: Column, keep: Column, block: Block) -> tuple[Array, Array, Array]:
    # An impossible row has no size, and comes first.
    sizes = np.fmin(np.abs(size(block)), np.inf)
    return block.flagged & (occurrences(block) > 0), sizes, keep(block)


def sample(fit: TableFit, keep: Column) -> tuple[Array, Array]:
    """Return what ``keep`` makes of a few thousand rows from all over, and which are outliers."""
    source = fit.core.judged.source
    share = _SAMPLE_SIZE / source.total(_count_usable)[0]
    table = source.fold(functools.partial(_draw, keep, share), _stacked)
    return table[:, :-1], table[:, -1] > 0


def _usable(block: Block) -> Array:
    return np.flatnonzero(block.usable & (occurrences(block) > 0))


def _count_usable(block: Block) -> Array:
    return np.array([len(_usable(block))])


@np.errstate(all="ignore")
def _draw(keep: Column, share: float, block: Block) -> Array:
    rows = _usable(block)
    rows = rows[spread_over(len(rows), int(share * len(rows)) + 1)]
    return np.c_[keep(block), block.flagged][rows]


def _stacked(tables: Iterable[Array]) -> Array:
    return np.concatenate(list(tables))


def response(block: Block) -> Array:
    return block.observed


def predictor(place: int, block: Block) -> Array:
    return block.x[place]
