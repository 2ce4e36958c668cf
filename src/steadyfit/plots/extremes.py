"""The most extreme rows and their places, from one pass that keeps only those."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.source import Source
from steadyfit.numerics import Array

# Maps a piece of the rows to: which are chosen, how extreme each is, and what to keep of it.
Judge = Callable[[Any], tuple[Array, Array, Array]]


@dataclass(frozen=True)
class Extremes:
    """Of ``size`` rows ``count`` were chosen; the arrays hold the most extreme of them first."""

    limit: int
    size: int
    count: int
    places: Array
    scores: Array
    kept: Array  # one row a place

    @classmethod
    def of(cls, limit: int, chosen: Array, scores: Array, kept: Array) -> "Extremes":
        places = np.flatnonzero(chosen)
        found = cls(limit, len(chosen), int(chosen.sum()), places, scores[places], kept[places])
        return found._trimmed()

    def __add__(self, later: "Extremes") -> "Extremes":
        return Extremes(
            self.limit,
            self.size + later.size,
            self.count + later.count,
            np.r_[self.places, self.size + later.places],
            np.r_[self.scores, later.scores],
            np.concatenate([self.kept, later.kept]),
        )._trimmed()

    def _trimmed(self) -> "Extremes":
        order = np.argsort(-self.scores, kind="stable")[: self.limit]
        arrays = self.places[order], self.scores[order], self.kept[order]
        return Extremes(self.limit, self.size, self.count, *arrays)


def most_extreme(source: Source[Any], judge: Judge, limit: int) -> Extremes:
    """Return the ``limit`` most extreme of the rows that ``judge`` chooses."""
    in_order = functools.partial(functools.reduce, operator.add)
    return source.fold(functools.partial(_of_piece, judge, limit), in_order)


@np.errstate(all="ignore")
def _of_piece(judge: Judge, limit: int, piece: Any) -> Extremes:
    return Extremes.of(limit, *judge(piece))
