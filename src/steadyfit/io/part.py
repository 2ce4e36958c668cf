"""One file's rows, which come in pieces so that the file may be larger than memory."""

import abc
import contextlib
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.streams import Stream
from steadyfit.errors import DataError
from steadyfit.io.heading import HEAD_ROWS, Row
from steadyfit.io.numbers import Ambiguous, BadCell, Notation, Style
from steadyfit.io.spelling import POINT, Cell, as_text, quoted
from steadyfit.io.units import shared_unit, split_inequality
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order


class Cells(NamedTuple):
    """A column's distinct cells, and each row's place among them."""

    distinct: Sequence[Cell]
    codes: Array


# A column's plain numbers; and the rows that hold other cells, if any, with those cells.
Floats = tuple[Array, tuple[Array, Cells] | None]


class Piece(abc.ABC):
    """Some rows of data. ``lines`` holds where each starts in the file, from 1."""

    lines: range | Array

    @abc.abstractmethod
    def cells(self, indices: list[int]) -> list[Cells]: ...

    @abc.abstractmethod
    def arrays(self, mark: str) -> list[Any]:
        """Return every column as an Arrow array, with text as the file spells it."""

    def floats(self, index: int, mark: str | None, missing: Iterable[str]) -> Floats | None:
        """Read a column at speed, if the format allows."""
        return None


class RowList(Piece):
    """A piece whose cells are already at hand, as a sheet's are."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows, self.lines = rows, np.array([row.line for row in rows], dtype=int)

    def cells(self, indices: list[int]) -> list[Cells]:
        found = []
        for index in indices:
            places: dict[Cell, int] = {}
            codes = [places.setdefault(row.cells[index], len(places)) for row in self._rows]
            found.append(Cells(list(places), np.array(codes, dtype=np.intp)))
        return found

    def arrays(self, mark: str) -> list[Any]:
        import pyarrow as pa

        return [
            pa.array([c if isinstance(c, str) else as_text(c).replace(POINT, mark) for c in column])
            for column in zip(*(row.cells for row in self._rows), strict=True)
        ]


@dataclass
class Part:
    """A file, or a sheet.

    ``names`` has an empty entry where the file gives none. ``form`` holds the facts of how it is
    written, and ``unit`` is what its lines count. ``units`` is the row of units, if there is one.
    ``skipped`` counts the rows that are not data, by kind, in the pieces taken so far.
    """

    name: str
    names: Sequence[str]
    pieces: Callable[[], Iterable[Piece]]
    style: Style
    form: list[str]
    unit: str = "line"
    units: Sequence[str] = ()
    skipped: Iterable[Counter[str]] = ()
    has_header_line: bool = True
    # Columns that the file itself declares to be labels, or that its folders' names give.
    labels: Sequence[str] = ()
    folders: Sequence[str] = ()
    lines: list[range | Array] | None = None
    # The runs of lines that a sheet does not show.
    hidden: Sequence[range] = ()

    @property
    def n_hidden(self) -> int:
        """How many of the rows of data are hidden, once all the pieces have been taken."""
        edges = np.ravel([(run.start, run.stop) for run in self.hidden])
        each = (self.lines or []) if self.hidden else []
        return sum(int((edges.searchsorted(as_array(own), "right") % 2).sum()) for own in each)

    def each(self) -> Iterator[Piece]:
        """Yield the pieces that have rows, and keep their lines."""
        lines = []
        for piece in self.pieces():
            if len(piece.lines):
                lines.append(piece.lines)
                yield piece
        self.lines = lines

    def stream(self, index: int, threads: int) -> Stream | None:
        """Return a column that is cheap to read again and again, if the format allows."""
        return None

    def previews(self) -> Iterable[Piece]:
        """Return pieces in which to look for the first values of columns."""
        return self.each()

    def first_values(self, indices: list[int]) -> list[list[Cell]]:
        """Return each column's first cells that are not missing, however far down they begin."""
        found: dict[int, list[Cell]] = {index: [] for index in indices}
        for piece in self.previews():
            empty = [index for index in found if not found[index]]
            for index, (distinct, codes) in zip(empty, piece.cells(empty), strict=True):
                is_given = functools.cache(lambda cell: not self.style.skips(as_text(cell)))
                if any(map(is_given, distinct)):
                    given = filter(is_given, map(distinct.__getitem__, codes))
                    found[index] = list(itertools.islice(given, HEAD_ROWS))
            if all(found.values()):
                break
        return [found[index] for index in indices]

    def unit_of(self, index: int) -> str | None:
        """Return the unit of a column: empty for plain numbers, and None if it has no values."""
        (values,) = self.first_values([index])
        return shared_unit(values) if values else None

    def numbers(self, index: int, notation: Notation, threads: int) -> Iterator[Array]:
        """Yield a column's values. The first piece settles the notation, and the rest follow it."""

        def attempt(piece: Piece) -> tuple[Piece, Floats | None]:
            plain = not notation.unit
            return piece, piece.floats(index, notation.mark, self.style.missing) if plain else None

        pieces = self.each()
        first = ((piece, None) for piece in itertools.islice(pieces, 1))
        for piece, found in itertools.chain(first, in_order(attempt, pieces, threads)):
            if found is None:
                yield self._read(piece, index, notation, *piece.cells([index]))
                continue
            values, rest = found
            if rest is not None:
                values[rest[0]] = self._read(piece, index, notation, rest[1])
            yield self.style.without_sentinels(values, notation.mark)

    def limits(self, index: int, notation: Notation) -> Iterator[tuple[Array, Array]]:
        """Yield a column's values, and the signs such as < that stand before them."""
        for piece in self.each():
            (cells,) = piece.cells([index])
            signs = np.array([split_inequality(as_text(c))[0] for c in cells.distinct], dtype="U2")
            yield self._read(piece, index, notation, cells), signs[cells.codes]

    def _read(self, piece: Piece, index: int, notation: Notation, cells: Cells) -> Array:
        try:
            with contextlib.suppress(Ambiguous):
                return notation.read(cells.distinct)[cells.codes]
            # Later cells may settle what these leave open.
            for other in self.each():
                notation.learn(other.cells([index])[0].distinct)
            return notation.read(cells.distinct)[cells.codes]
        except BadCell as bad:
            raise self._located(bad, index, notation, piece) from None

    def _located(self, bad: BadCell, index: int, notation: Notation, likely: Piece) -> DataError:
        for piece in itertools.chain([likely], self.each()):
            ((distinct, codes),) = piece.cells([index])
            for code, cell in enumerate(distinct):
                if notation.bare(cell) == bad.text:
                    place = self.place(piece.lines[int(np.argmax(codes == code))], index)
                    return DataError(f"{place}: {quoted(as_text(cell))} {bad.problem}")
        return changed(self.name)

    def place(self, line: int, index: int) -> str:
        column = quoted(self.names[index] or str(index + 1))
        return f"{self.name}, {self.unit} {line}, column {column}"


def as_array(lines: range | Array) -> Array:
    return np.arange(lines.start, lines.stop) if isinstance(lines, range) else lines


def changed(name: str) -> DataError:
    return DataError(f"{name} has changed since it was opened. Fit it again.")
