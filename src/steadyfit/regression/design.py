"""The rows of a regression, visited block by block."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from steadyfit.errors import DataError
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map, slices

Result = TypeVar("Result")
MAX_COLUMNS = 1000
# Squares of larger predictors would overflow.
_LARGEST = 1e100
# NumPy calls on fewer values are so short that threads spend their time passing the GIL round.
_PIECE_CELLS, _LEAST_PIECE, _LONGEST_PIECE = 2**20, 2**12, 2**15
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
USED, MISSING, IMPOSSIBLE = range(3)


class Table(NamedTuple):
    """A user's rows as floats. ``x`` has one predictor a row and belongs to this table alone."""

    x: Array
    y: Array
    offset: Array | None = None
    trials: Array | None = None

    def take(self, rows: slice) -> "Table":
        offset, trials = (
            None if part is None else part[rows] for part in (self.offset, self.trials)
        )
        return Table(self.x[:, rows], self.y[rows], offset, trials)


class Block(NamedTuple):
    """Rows ready to be summed. One that cannot be used has harmless values and weight 0."""

    x: Array
    y: Array  # on the family's working scale
    offset: Array
    trials: Array
    weights: Array
    kind: Array  # USED, MISSING or IMPOSSIBLE
    observed: Array

    @classmethod
    def of(cls, table: Table, support: Support) -> "Block":
        x, count = table.x, len(table.y)
        offset = np.zeros(count) if table.offset is None else table.offset
        trials = np.ones(count) if table.trials is None else table.trials
        y = support.to_working(table.y)
        # One pass over x: a sum is NaN if a value is, and huge if a value is.
        size = np.abs(offset) + np.abs(trials) + np.sqrt(np.einsum("ij,ij->j", x, x))
        impossible = np.isinf(y) | (size > _LARGEST)
        if table.trials is not None:
            impossible |= (y > trials) | (trials != np.floor(trials))
        missing = np.isnan(size) | np.isnan(table.y) | ((trials == 0) & (y == 0))
        kind = np.where(missing, MISSING, IMPOSSIBLE * impossible).astype(np.int8)
        if (unused := kind != USED).any():
            x[:, unused] = 0.0
            y, offset, trials = (
                np.where(unused, *pair) for pair in ((0, y), (0, offset), (1, trials))
            )
        return cls(x, y, offset, trials, 1.0 - unused, kind, table.y)

    @property
    def size(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> "Block":
        return Block(*[field[..., rows] for field in self])


Rows = TypeVar("Rows", Table, Block)


class Design(ABC):
    """The blocks of one regression, wherever they are kept."""

    @abstractmethod
    def map(self, function: Callable[[Block], Result]) -> list[Result]:
        """Return ``function`` of each block, in order. Its results must be small."""

    def fold(
        self, function: Callable[[Block], Result], merge: Callable[[list[Result]], Result]
    ) -> Result:
        """Merge the blocks' results, in order; some may be merged first, where they were made."""
        return merge(self.map(function))

    def total(self, function: Callable[[Block], Array]) -> Array:
        return self.fold(function, functools.partial(functools.reduce, np.add))

    def each(self, function: Callable[[Block], Array]) -> Any:
        """Return one result per row."""
        return np.concatenate(self.map(function))

    @abstractmethod
    def sample(self, chance: Callable[[Block], Array | float]) -> Block:
        """Return usable rows from all over, each taken with its chance."""


def constant_chance(rate: float, block: Block) -> float:
    return rate


def join(blocks: list[Block]) -> Block:
    return Block(*[np.concatenate(fields, axis=-1) for fields in zip(*blocks, strict=True)])


class InMemory(Design):
    """Consecutive blocks; ``before`` rows of the same regression precede them."""

    def __init__(self, *blocks: Block, threads: int = 1, before: int = 0) -> None:
        self._pieces = [piece for block in blocks for piece in _cut(block)]
        self._threads, self._before = threads, before

    @classmethod
    def of(cls, table: Table, support: Support, threads: int) -> "InMemory":
        blocks = ordered_map(lambda piece: Block.of(piece, support), _cut(table), threads)
        return cls(*blocks, threads=threads)

    def map(self, function: Callable[[Block], Result]) -> list[Result]:
        return ordered_map(function, self._pieces, self._threads)

    def sample(self, chance: Callable[[Block], Array | float]) -> Block:
        firsts = np.cumsum([self._before + 1, *(piece.size for piece in self._pieces)]).tolist()

        def thin(index: int) -> Block:
            # Multiples of the golden ratio are evenly spread, yet in step with no pattern.
            places = np.arange(firsts[index], firsts[index + 1], dtype=np.uint64)
            piece, draws = self._pieces[index], (places * _GOLDEN) * 2.0**-64
            return piece.take(np.flatnonzero((draws <= chance(piece)) & (piece.kind == USED)))

        return join(ordered_map(thin, range(len(self._pieces)), self._threads))


def _cut(rows: Rows) -> list[Rows]:
    step = min(max(_PIECE_CELLS // max(len(rows.x), 1), _LEAST_PIECE), _LONGEST_PIECE)
    if len(rows.y) <= step:
        return [rows]
    return [rows.take(part) for part in slices(len(rows.y), step)]


def check_width(columns: int, cause: str = "") -> None:
    if columns > MAX_COLUMNS:
        raise DataError(
            f"The model would have {columns:,} columns{cause}, and the limit is {MAX_COLUMNS:,}. "
            "Leave out a predictor, or merge the levels of a factor."
        )
