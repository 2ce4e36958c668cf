"""The rows of a table, in blocks that are ready to be summed."""

import enum
import functools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.censoring import middle
from steadyfit.data.source import InMemory, Source
from steadyfit.data.weights import refuse_no_weight
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map, slices

# NumPy calls on fewer values are so short that threads spend their time passing the GIL round.
_PIECE_CELLS, _LEAST_PIECE, _LONGEST_PIECE = 2**20, 2**12, 2**15
# A key ignores the last bits of each value, which a formula's rounding may leave to chance.
_IGNORED_BITS = np.uint64(16)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def all_searched(width: int) -> int:
    """Return how many rows are too few to draw a subsample from; it would have half as many."""
    return 2 * (policy.SUBSAMPLE_ROWS + policy.SUBSAMPLE_ROWS_PER_COLUMN * width)


class Kind(enum.IntEnum):
    KEPT = 0
    MISSING = 1
    IMPOSSIBLE = 2
    JUNK = 3


class Table(NamedTuple):
    """A user's rows as floats. ``x`` has one column a row and belongs to this table alone."""

    x: Array
    y: Array
    offset: Array | None = None
    trials: Array | None = None
    counts: Array | None = None
    weights: Array | None = None
    # Each row's low end, high end and entry. ``y`` then has a value within the interval.
    limits: Array | None = None
    clusters: Array | None = None

    def pieces(self) -> list["Table"]:
        step = min(max(_PIECE_CELLS // max(len(self.x), 1), _LEAST_PIECE), _LONGEST_PIECE)
        if len(self.y) <= max(step, all_searched(len(self.x))):
            return [self]
        return [
            Table(*(part if part is None else part[..., rows] for part in self))  # type: ignore[arg-type]
            for rows in slices(len(self.y), step)
        ]


class Block(NamedTuple):
    """One entry a row. A row that is missing or impossible has harmless values."""

    x: Array
    y: Array  # on the family's working scale
    offset: Array
    trials: Array
    observed: Array
    counts: Array  # how often the row occurs
    weights: Array  # its sampling weight
    kind: Array
    key: Array  # a hash of its values, spread evenly over 64 bits
    # What a model has noted of the row: how far out it lies, or its scores.
    marks: Array
    # Working values of the low end, the high end and the entry; no rows if all are exact.
    limits: Array
    clusters: Array  # one row of labels, or none

    @classmethod
    def of(cls, table: Table, support: Support, *, has_trials: bool = False) -> "Block":
        x, y, count = table.x, support.to_working(table.y), len(table.y)
        offset, trials, counts, weights = (
            np.broadcast_to(default, count) if part is None else part
            for part, default in zip(table[2:6], (0.0, 1.0, 1.0, 1.0), strict=True)
        )
        missing, limits = np.isnan(table.y + weights), np.empty((0, count))
        clusters = np.empty((0, count)) if table.clusters is None else table.clusters[None]
        missing |= np.isnan(clusters).any(axis=0)
        if table.limits is not None:
            y, limits, silent = _working_limits(table.limits, support)
            missing |= silent
        impossible = np.isinf(y)
        # One pass over x clears nearly every row.
        odd = np.flatnonzero(~np.isfinite(x.sum(axis=0) + offset + trials))
        if odd.size:
            cells = np.vstack((x[:, odd], offset[odd], trials[odd]))
            missing[odd] |= np.isnan(cells).any(axis=0)
            impossible[odd] |= np.isinf(cells).any(axis=0)
        if has_trials:
            impossible |= (y > trials) | (trials != np.floor(trials))
            missing |= (trials == 0) & (y == 0)
        if table.offset is not None and support.discrete:
            # No events in no exposure tell nothing.
            missing |= (offset == -np.inf) & (y == 0)
        kind = np.where(missing, Kind.MISSING, Kind.IMPOSSIBLE * impossible).astype(np.int8)
        if np.count_nonzero(kind):
            x[:, kind > 0] = 0.0
            y, offset = np.where(kind, 0.0, y), np.where(kind, 0.0, offset)
            trials, weights = np.where(kind, 1.0, trials), np.nan_to_num(weights, nan=1.0)
            limits[:, kind > 0] = np.array([[0.0], [0.0], [-np.inf]])[: len(limits)]
        key, marks = _keys(*x, y, offset, trials, *limits), np.empty((0, count))
        known = x, y, offset, trials, table.y, counts, weights, kind, key
        return cls(*known, marks, limits, clusters)

    @property
    def ends(self) -> tuple[Array, Array]:
        """The working values between which each row lies."""
        return (self.limits[0], self.limits[1]) if len(self.limits) else (self.y, self.y)

    @property
    def open_side(self) -> Array:
        """1 where the true value is higher than the one seen, and −1 where it is lower."""
        low, high = self.ends
        return 1.0 * (high == np.inf) - (low == -np.inf)

    @property
    def censored(self) -> Array:
        return np.less(*self.ends)

    @property
    def size(self) -> int:
        return len(self.y)

    @property
    def mass(self) -> Array:
        """Each row's part in a sum."""
        return self.counts * self.weights * (self.kind == int(Kind.KEPT))

    @property
    def usable(self) -> Array:
        """Which rows have values, whether they are kept or not."""
        return (self.kind == int(Kind.KEPT)) | (self.kind == int(Kind.JUNK))

    @property
    def flagged(self) -> Array:
        return self.kind >= int(Kind.IMPOSSIBLE)

    def take(self, rows: Array | slice) -> "Block":
        return Block(*[field[..., rows] for field in self])


def _working_limits(limits: Array, support: Support) -> tuple[Array, Array, Array]:
    """Return a point for each row, its limits on the working scale, and which rows say nothing."""
    low, high, entry = working = np.array(support.to_working(limits))
    exact = limits[0] == limits[1]
    # Where the support begins, as at a time of 0, nothing has been ruled out yet.
    origin = support.from_working(np.full(1, -np.inf))[0]
    low[(limits[0] <= origin) & ~exact], entry[limits[2] <= origin] = -np.inf, -np.inf
    # A row that left as it came was never at risk.
    silent = np.isnan(entry) | ((limits[2] == high_or_low(limits)) & (entry > -np.inf))
    silent |= (low == -np.inf) & (high == np.inf)
    np.maximum(low, entry, out=low)
    return middle(low, high), working, silent


def high_or_low(limits: Array) -> Array:
    """Return where each row was last seen: its high end, or its low one if that is open."""
    return np.where(limits[1] == np.inf, limits[0], limits[1])


def join(blocks: Iterable[Block]) -> Block:
    return Block(*[np.concatenate(fields, axis=-1) for fields in zip(*blocks, strict=True)])


def _keys(*columns: Array) -> Array:
    key = np.zeros(len(columns[0]), dtype=np.uint64)
    for column in columns:
        key += column.view(np.uint64) >> _IGNORED_BITS
        key *= _MIXER
    for _ in range(2):
        key ^= key >> np.uint64(32)
        key *= _MIXER
    return key


def in_memory(
    table: Table, support: Support, threads: int, *, has_trials: bool = False
) -> InMemory[Block]:
    read = functools.partial(Block.of, support=support, has_trials=has_trials)
    return InMemory(ordered_map(read, table.pieces(), threads), threads)


class RowCounts(NamedTuple):
    """How many rows there are of each kind; and ``mass``, that of the kept ones in a sum."""

    kept: int
    missing: int
    impossible: int
    junk: int
    mass: float
    width: int  # the number of columns

    @classmethod
    def of(cls, source: Source[Block]) -> "RowCounts":
        *kinds, mass = source.total(_count).tolist()
        kept, missing, impossible, junk = map(round, kinds)
        return cls(kept, missing, impossible, junk, mass, len(source.blank().x))

    @property
    def n(self) -> int:
        """The rows that are not missing."""
        return self.kept + self.impossible + self.junk


def _count(block: Block) -> Array:
    kinds = np.bincount(block.kind, block.counts * (block.weights > 0), len(Kind))
    return np.append(kinds, block.mass.sum())


def with_effective_weights(source: Source[Block]) -> Source[Block]:
    """Scale the sampling weights so that they add up to Kish's effective number of rows."""
    greatest = source.total(_greatest_weight, np.maximum)
    refuse_no_weight(greatest > 0)
    first, second = source.total(functools.partial(_weight_sums, greatest[0]))
    return source.mapped(functools.partial(_rescaled, greatest[0], first / second))


def _greatest_weight(block: Block) -> Array:
    return block.weights.max(where=block.kind == 0, initial=0.0, keepdims=True)


def _weight_sums(unit: float, block: Block) -> Array:
    block = _rescaled(unit, 1.0, block)
    return np.array([block.mass.sum(), block.mass @ block.weights])


def _rescaled(unit: float, factor: float, block: Block) -> Block:
    return block._replace(weights=block.weights / unit * factor)
