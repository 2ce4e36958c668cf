"""The columns of a file or of a folder of files, whatever the format."""

import difflib
import functools
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from steadyfit.data import streams
from steadyfit.data.rows import Rows
from steadyfit.display import plural
from steadyfit.errors import DataError
from steadyfit.io.body import NOTE, SUMMARY
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.numbers import Notation
from steadyfit.io.part import Part, Piece, as_array
from steadyfit.io.source import EmptyTable
from steadyfit.io.spelling import COMMA, POINT, Cell, as_text, fold, listed, quoted, setting
from steadyfit.io.units import DURATION, holds_numbers, same_unit
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Table:
    """Columns that are parsed when they are asked for.

    Attributes
    ----------
    name : str
        The file's name.
    columns : tuple of str
        The columns' names. One that the file leaves unnamed is called by its position, from 1.
    files : tuple of str
        The paths that it was read from.
    unit : str
        What `lines` counts, such as ``"line"`` or ``"row"``.
    origin : tuple of str
        With several files, the keys of `where`.
    """

    def __init__(
        self, name: str, files: Sequence[str], read: Callable[[str], Part], n_jobs: int | None
    ):
        self._files, self._read, self.threads = files, read, thread_count(n_jobs)
        self.files = tuple(os.path.abspath(file) for file in files if file != "-")
        # By file: the lines of its pieces, and the rows that are not data.
        self._lines: dict[str, list[range | Array]] = {}
        self._skipped: dict[str, Counter[str]] = {}
        self._hidden: dict[str, int] = {}
        self._values: dict[str, list[Cell]] = {}
        self._marks: set[str | None] = set()
        # For each column and each place that may give its unit: the unit, and the first file.
        self._units: dict[tuple[str, str], tuple[str, str]] = {}
        for file in files:
            try:
                self._first_file, self.first = file, read(file)
                break
            except EmptyTable:
                if file == name:
                    raise
        else:
            raise DataError(f"{name} holds no rows of data.")
        self.name = self.first.name if file == name else name
        self.columns, self.unit = _distinct(self.first.names), self.first.unit
        self.origin = ("file", self.unit) * (len(files) > 1)

    def _parts(self) -> Iterator[tuple[str, Part, dict[str, int]]]:
        """Yield each file that has rows, with the place of each column in it."""
        for file in self._files:
            try:
                # A folder may be larger than memory, so only its first file stays open.
                part = self.first if file == self._first_file else self._read(file)
            except EmptyTable as empty:
                self._check_empty(file, empty.names)
                self._lines[file] = []
                continue
            theirs = _distinct(part.names)
            folded = list(map(fold, theirs))
            if sorted(folded) != sorted(map(fold, self.columns)):
                raise DataError(
                    f"{file} has the columns {listed(theirs)}, but {self.first.name} has "
                    f"{listed(self.columns)}. All the files must have the same ones; move it away."
                )
            exact = {column: place for place, column in enumerate(theirs)}
            yield (
                file,
                part,
                {c: exact[c] if c in exact else folded.index(fold(c)) for c in self.columns},
            )
            if part.lines is not None:
                self._lines[file], self._skipped[file] = part.lines, sum(part.skipped, Counter())
                self._hidden[file] = part.n_hidden

    def _check_empty(self, file: str, names: Sequence[str]) -> None:
        """Pass a file that has only the columns' names, which may not have been split."""
        ours, theirs = (
            [fold(name) for name in each if not self.skips(name)]
            for each in (self.first.names, names)
        )
        if theirs and set(theirs) != set(ours) and "".join(theirs) != "".join(ours):
            raise DataError(
                f"{file} holds no rows, only {quoted(' '.join(names))}, which is not the "
                f"header of {self.first.name}. It may be cut short; replace it or move it away."
            )

    def pieces(self) -> Iterator[tuple[str, Piece, list[int]]]:
        """Yield each piece of rows, with its file and the places of `columns` in it."""
        for file, part, places in self._parts():
            for piece in part.each():
                yield file, piece, list(places.values())

    def _runs(self) -> list[tuple[str, range | Array]]:
        if len(self._lines) < len(self._files):
            for _ in self.pieces():
                pass
        return [(file, lines) for file in self._files for lines in self._lines[file]]

    @property
    def size(self) -> int:
        """The number of rows."""
        return sum(len(lines) for _, lines in self._runs())

    def _locate(self, rows: Array) -> list[tuple[str, int]]:
        runs = self._runs()
        starts = np.cumsum([0, *(len(lines) for _, lines in runs)])
        owners = starts.searchsorted(rows, "right") - 1
        return [
            (runs[k][0], runs[k][1][row - starts[k]]) for k, row in zip(owners, rows, strict=True)
        ]

    def lines(self, rows: Array | None = None) -> Array:
        """Return where each row, or each of ``rows``, starts in its file, counting from 1."""
        if rows is None:
            return np.concatenate([as_array(lines) for _, lines in self._runs()])
        return np.array([line for _, line in self._locate(rows)], dtype=int)

    def short_name(self, file: str) -> str:
        return os.path.relpath(file, self._folder)

    @functools.cached_property
    def _folder(self) -> str:
        return os.path.commonpath(self.files)

    def where(self, rows: Array) -> dict[str, list[str]]:
        """Return the columns that lead a reader to these rows: their lines, and any files."""
        places = self._locate(rows)
        files = {"file": [self.short_name(file) for file, _ in places]} if self.origin else {}
        return files | {self.unit: [str(line) for _, line in places]}

    def addresses(self, rows: Array) -> list[str]:
        """Return `where` as one text a row, such as ``12`` or ``monday.csv:12``."""
        return list(map(":".join, zip(*self.where(rows).values(), strict=True)))

    def place(self, row: int, column: str) -> str:
        """Name a cell for a message."""
        ((file, line),) = self._locate(np.array([row]))
        return f"{file if self.origin else self.name}, {self.unit} {line}, column {quoted(column)}"

    @property
    def description(self) -> str:
        """A sentence on how the file, and the columns asked for so far, were read."""
        facts = [plural(self.size, "row"), *[plural(len(self.files), "file")] * bool(self.origin)]
        facts += self.first.form
        skipped = sum(self._skipped.values(), Counter[str]())
        facts += [f"{plural(count, kind)} skipped" for kind, count in skipped.items()]
        if hidden := sum(self._hidden.values()):
            facts.append(f"{plural(hidden, 'hidden or filtered row')} included")
        facts += ["decimal commas"] * (COMMA in self._marks)
        units = (
            (name, unit) for (name, place), (unit, _) in self._units.items() if place == "cells"
        )
        facts += [f"{quoted(name)} in {unit}" for name, unit in units if unit]
        return f"Read {self.name}: {', '.join(facts)}."

    @property
    def is_interpreted(self) -> bool:
        """Whether rows with content were left out so far, hidden ones read, or values converted."""
        left_out = any(counts[SUMMARY] or counts[NOTE] for counts in self._skipped.values())
        converted = any(unit == DURATION for unit, _ in self._units.values())
        return left_out or converted or any(self._hidden.values())

    @property
    def decimal_mark(self) -> str:
        """The mark of the columns read so far, or else the one that suits the file."""
        for mark in (COMMA, POINT):
            if mark in self._marks:
                return mark
        return self.first.style.elsewhere or (COMMA if self.first.style.separator == ";" else POINT)

    def skips(self, text: str) -> bool:
        """Whether this text stands for a missing value."""
        return self.first.style.skips(text)

    def find(self, name: str) -> str:
        """Return the column of this name, forgiving case and spaces, or at this position."""
        near = [column for column in self.columns if fold(column) == fold(name)]
        if self.first.names.count(name) > 1:
            near = [c for c, own in zip(self.columns, self.first.names, strict=True) if own == name]
        elif name in self.columns:
            return name
        if len(near) == 1:
            return near[0]
        if near:
            places = " or ".join(str(self.columns.index(column) + 1) for column in near)
            raise DataError(
                f"{self.name} has {len(near)} columns called {quoted(name)}. Give the position "
                f"of the one you mean: {places}."
            )
        if _WHOLE.fullmatch(name) and 1 <= int(name) <= len(self.columns):
            return self.columns[int(name) - 1]
        folded = {fold(column): column for column in self.columns}
        nearest = difflib.get_close_matches(fold(name), folded, n=1)
        hint = f"Did you mean {quoted(folded[nearest[0]])}?" if nearest else ""
        if not hint and self.first.has_header_line:
            hint = f"If those are not its names, give their line with {setting('header')}."
        raise DataError(
            f"{self.name} has no column {quoted(name)}. Its columns are {listed(self.columns)}. "
            f"{hint}".rstrip()
        )

    def first_values(self, *names: str) -> list[list[Cell]]:
        """Return each column's first cells that are not missing, from as many files as it takes."""
        found: dict[str, list[Cell]] = {name: [] for name in names if name not in self._values}
        for _, part, places in self._parts() if found else ():
            few = [name for name, cells in found.items() if len(cells) < HEAD_ROWS]
            for name, cells in zip(few, part.first_values([places[n] for n in few]), strict=True):
                found[name] += cells
            if all(found.values()) and max(map(len, found.values())) >= HEAD_ROWS:
                break
        self._values |= found
        return [self._values[name] for name in names]

    def holds_numbers(self, name: str) -> bool:
        """Whether a column's first values are mostly numbers."""
        return name not in self.first.labels and holds_numbers(*self.first_values(name))

    def _notations(
        self, name: str, *, inequalities: bool = False
    ) -> Iterator[tuple[Part, int, Notation]]:
        """Yield each file with the place of a column, and the notation in which to read it."""
        name = self.find(name)
        for _, part, places in self._parts():
            index = places[name]
            unit = part.unit_of(index)
            if unit is not None:
                self._check_unit(part, index, (name, "cells"), unit)
                for stated in filter(None, part.units[index : index + 1]):
                    self._check_unit(part, index, (name, "heading"), stated)
            notation = Notation(part.style, unit or "", inequalities=inequalities)
            yield part, index, notation
            self._marks.add(notation.mark)

    def _check_unit(self, part: Part, index: int, key: tuple[str, str], unit: str) -> None:
        earlier, file = self._units.setdefault(key, (unit, part.name))
        if not same_unit(unit, earlier):
            here, there = (f"are in {u}" if u else "have no unit" for u in (unit, earlier))
            raise DataError(
                f"{part.place(next(part.each()).lines[0], index)}: the values {here}, but those "
                f"that {file} begins with {there}. Write every value in one unit."
            )

    def _chunks(self, name: str) -> Iterator[Array]:
        for part, index, notation in self._notations(name):
            yield from part.numbers(index, notation, self.threads)

    def numbers(self, name: str) -> Array:
        """Return a column as floats, with NaN for missing cells; raise at any other text."""
        return np.concatenate([np.empty(0), *self._chunks(name)])

    def rows(self, name: str) -> Rows:
        """Return a column of numbers for a fit, on disk if it is large."""
        found: list[streams.Stream] = []
        if self.first.stream(self.columns.index(self.find(name)), self.threads) is not None:
            each = [part.stream(index, self.threads) for part, index, _ in self._notations(name)]
            found = [] if None in each else list(filter(None, each))
        rows: Rows
        if sum(map(len, found)) > streams.IN_MEMORY_UP_TO:
            rows = streams.StreamRows(found, self.threads)
        else:
            rows = streams.keep(self._chunks(name), self.threads)
        rows.files = self.files
        return rows

    def bounds(self, name: str) -> tuple[Array, Array]:
        """Return each cell's least and greatest value; they differ for the likes of ``<0.5``."""
        notations = self._notations(name, inequalities=True)
        pieces = [piece for part, index, how in notations for piece in part.limits(index, how)]
        low, signs = map(
            np.concatenate, zip((np.empty(0), np.empty(0, "U2")), *pieces, strict=True)
        )
        high = low.copy()
        if np.array_equal(low, low.round(), equal_nan=True):
            # A count below 5 is at most 4, so a strict limit must lie just inside its number.
            np.nextafter(low, np.inf, out=low, where=signs == ">")
            np.nextafter(high, -np.inf, out=high, where=(signs == "<") & (high != 0))
        low[np.isin(signs, ("<", "<=", "≤"))] = -np.inf
        high[np.isin(signs, (">", ">=", "≥"))] = np.inf
        return low, high

    def labels(self, name: str) -> Array:
        """Return a column as labels: integers if all are, else text, with None for empty cells.

        Only empty cells are missing, since NA and None are ordinary names for a group.
        """
        texts, codes = self.categories(name)
        convert = int if all(_WHOLE.fullmatch(text) for text in texts if text) else str
        labels = [convert(text) if text else None for text in texts]
        return np.array(labels, dtype=int if convert is int and all(texts) else object)[codes]

    def categories(self, name: str) -> tuple[list[str], Array]:
        """Return the texts of a column's distinct cells, and each row's place among them."""
        column, places = self.columns.index(self.find(name)), dict[Cell, int]()
        codes = [np.empty(0, dtype=np.intp)]
        for _, piece, order in self.pieces():
            ((distinct, own),) = piece.cells([order[column]])
            codes.append(np.array([places.setdefault(c, len(places)) for c in distinct])[own])
        texts = [unicodedata.normalize("NFC", as_text(cell)) for cell in places]
        missing = self.first.style.missing
        return ["" if t.casefold() in missing else t for t in texts], np.concatenate(codes)


def _distinct(given: Sequence[str]) -> tuple[str, ...]:
    names = [text or str(place) for place, text in enumerate(given, 1)]
    counts = Counter(names)
    return tuple(
        f"{name} (column {place})" if counts[name] > 1 else name
        for place, name in enumerate(names, 1)
    )
