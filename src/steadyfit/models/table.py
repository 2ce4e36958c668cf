"""What the models of a table share: the subsample, the scores, and the rows that are kept."""

import copy
import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np

from steadyfit.data.block import Block, Kind, RowCounts
from steadyfit.data.source import InMemory, Source
from steadyfit.data.subsample import Subsampler
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb, Model
from steadyfit.inference.scores import Scores, nearest, tally_scores
from steadyfit.methods import Method
from steadyfit.numerics import Array

# Maps a block to each row's normal score, or to a row of low and a row of high scores.
Scorer = Callable[[Block], Array]
_SLIGHT = 1e-3


class TableModel(Model):
    """A model of one table. Functions that it hands to its source must pickle."""

    name: str
    durations = False

    def __init__(
        self, source: Source[Block], method: Method, rows: RowCounts, subsample: Block
    ) -> None:
        self.source, self.method, self.rows, self.subsample = source, method, rows, subsample
        self.durations |= source.durations
        self._scored: tuple[Climb, Source[Block]] | None = None

    @classmethod
    def of(cls, source: Source[Block], method: Method) -> Self:
        """Return the model of all a source's rows."""
        rows = RowCounts.of(source)
        return cls(source, method, rows, Subsampler(source, rows).draw(source))

    @abstractmethod
    def scorer(self, fit: Climb) -> Scorer:
        """Return the function that gives a block's quantile residuals under a fit."""

    @abstractmethod
    def log_weigher(self, fits: Estimates) -> Callable[[Block], Array]:
        """Return the function that gives the log of each row's say, up to a constant."""

    @abstractmethod
    def entries(self, fits: Estimates) -> dict[str, float]:
        """Return the estimates by name."""

    @property
    def events(self) -> Array:
        return np.array([self.rows.mass])

    @property
    def is_whole(self) -> bool:
        """Whether the subsample has all the rows."""
        return self.subsample.mass.sum() >= self.rows.mass * (1 - 1e-9)

    @property
    def is_one_block(self) -> bool:
        """Whether the source has just the rows of the subsample, and at hand."""
        source = self.source
        sizes = [piece.size for piece in source.pieces] if isinstance(source, InMemory) else []
        return sizes == [self.subsample.size]

    @functools.cached_property
    def rough(self) -> Self:
        if self.is_whole and isinstance(self.source, InMemory):
            return self
        rough = self.on(InMemory([self.subsample]), self.subsample)
        rough.is_subsample = not self.is_whole
        return rough

    @property
    def summed(self) -> Source[Block]:
        """What to sum over: the rows that are at hand, if they are all."""
        return InMemory([self.subsample]) if self.is_whole else self.source

    def on(self, source: Source[Block], subsample: Block) -> Self:
        """Return the same model on other rows."""
        other = copy.copy(self)
        vars(other).pop("rough", None)
        TableModel.__init__(other, source, self.method, RowCounts.of(source), subsample)
        return other

    def _with_scores(self, fit: Climb) -> Source[Block]:
        if self._scored is None or self._scored[0] is not fit:
            self._scored = fit, self.source.mapped(functools.partial(_score, self.scorer(fit)))
        return self._scored[1]

    def scores(self, fit: Climb) -> Scores:
        source = self._with_scores(fit)
        if not self.is_whole:
            return Scores.from_tally(source.total(_tally))
        low, high, mass = source.fold(_scores_of_kept, _side_by_side)[:, None]
        return Scores.of(low, None if (low == high).all() else high, mass)

    def keeping(self, fit: Climb, cuts: Array) -> Self:
        mark = functools.partial(_set_aside, cuts[0, 0], cuts[1, 0])
        source = self._with_scores(fit).mapped(mark)
        if self.is_one_block:
            subsample = source.blank()
        else:
            subsample = mark(_score(self.scorer(fit), self.subsample))
        kept, self._scored = self.on(source, subsample), None
        kept.limits = cuts
        return kept

    def depth(self, theta: Array) -> Array:
        # At so small a gamma, the log of a row's weight is in proportion to its log density.
        q, nothing = np.array([[1 / (1 + _SLIGHT)]]), np.zeros(1)
        weigher = self.log_weigher(Estimates.of(theta, nothing, q, nothing, nothing, nothing))
        return (
            self.source.total(functools.partial(_ends, weigher), np.maximum).sum(0, keepdims=True)
            / _SLIGHT
        )

    def without(self, is_junk: Callable[[Block], Array]) -> Self:
        """Return the model without the rows that a function marks."""

        def mark(block: Block) -> Block:
            return _as_junk(block, is_junk(block))

        return self.on(self.source.mapped(mark), mark(self.subsample))

    def with_junk(self, method: Method) -> Self:
        """Return the model on all its usable rows again, under another method."""
        other = self.on(self.source.mapped(reinstated), reinstated(self.subsample))
        other.method, other.limits = method, None
        return other


def reinstated(block: Block) -> Block:
    """Return the block with no row set aside."""
    return block._replace(kind=block.kind * (block.kind != int(Kind.JUNK)))


def _score(scorer: Scorer, block: Block) -> Block:
    marks = np.empty((len(block.marks) + 2, block.size))
    marks[:-2], marks[-2:] = block.marks, scorer(block)
    return block._replace(marks=marks)


def _ends(function: Callable[[Block], Array], block: Block) -> Array:
    values = function(block)
    return np.array([values, -values]).max(axis=1, where=block.mass > 0, initial=-np.inf)


def _tally(block: Block) -> Array:
    return tally_scores(block.marks[-2], block.marks[-1], block.mass)


def _scores_of_kept(block: Block) -> Array:
    mass = block.mass
    return np.concatenate((block.marks[-2:], mass[None])).compress(mass > 0, axis=1)


def _side_by_side(parts: Iterable[Array]) -> Array:
    return np.concatenate(list(parts), axis=1)


def _set_aside(low: float, high: float, block: Block) -> Block:
    scores = nearest(*block.marks[-2:])
    return _as_junk(block._replace(marks=block.marks[:-2]), (scores < low) | (scores > high))


def _as_junk(block: Block, rows: Array) -> Block:
    junk = rows & (block.kind == int(Kind.KEPT))
    return block._replace(kind=np.where(junk, np.int8(Kind.JUNK), block.kind))
