"""Rows wherever they are kept, visited piece by piece."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, Generic, TypeVar

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map

Piece = TypeVar("Piece")
Result = TypeVar("Result")
Changed = TypeVar("Changed")


class Source(ABC, Generic[Piece]):
    """Functions given to a source must pickle, and results are merged in a fixed order."""

    # Whether some values were durations, and are now seconds.
    durations = False

    @abstractmethod
    def map(self, function: Callable[[Piece], Result]) -> Iterable[Result]:
        """Return ``function`` of each piece, in order; at least of one."""

    def fold(
        self, function: Callable[[Piece], Result], merge: Callable[[Iterable[Result]], Result]
    ) -> Result:
        """Merge the pieces' results; some may be merged first, where they were made."""
        return merge(self.map(function))

    def total(self, function: Callable[[Piece], Array], combine: np.ufunc = np.add) -> Array:
        """Return the sum of ``function`` over the pieces."""
        return self.fold(function, functools.partial(functools.reduce, combine))

    def each(self, function: Callable[[Piece], Array]) -> Any:
        """Return one result per row."""
        return np.concatenate(list(self.map(function)))

    def blank(self) -> Piece:
        """Return a piece from which to read the columns, without a pass if that would be dear."""
        return next(iter(self.map(lambda piece: piece)))

    def mapped(self, change: Callable[[Piece], Changed]) -> "Source[Changed]":
        """Return the source with each piece changed."""
        return InMemory(list(self.map(change)))


class InMemory(Source[Piece]):
    def __init__(self, pieces: list[Piece], threads: int = 1) -> None:
        self.pieces, self._threads = pieces, threads

    def map(self, function: Callable[[Piece], Result]) -> list[Result]:
        if len(self.pieces) == 1:
            with np.errstate(all="ignore"):
                return [function(self.pieces[0])]
        return ordered_map(function, self.pieces, self._threads)

    def blank(self) -> Piece:
        return self.pieces[0]

    def mapped(self, change: Callable[[Piece], Changed]) -> "InMemory[Changed]":
        return InMemory(self.map(change), self._threads)
