"""The most extreme rows and their places, from one pass that keeps only those."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.numerics import Array

# Maps a piece of the rows to: how often each is chosen, how extreme it is, and what to keep of it.
Judge = Callable[..., tuple[Array, Array, Array]]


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


def most_extreme(total: Callable[[Any], Array], judge: Judge, limit: int) -> Extremes:
    """Run ``judge`` through the ``total`` of some rows, which adds its pieces in their order."""
    return total(functools.partial(_of_piece, judge, limit))[0]


@np.errstate(all="ignore")
def _of_piece(judge: Judge, limit: int, *piece: Any) -> Array:
    return np.array([Extremes.of(limit, *judge(*piece))], dtype=object)
