"""A table in parts that are read one at a time: a folder of files, or a very large text file."""

import contextlib
import functools
import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from steadyfit.data.rows import Rows
from steadyfit.data.streams import IN_MEMORY_UP_TO, Stream, StreamRows, keep
from steadyfit.errors import DataError
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.source import EmptyTable
from steadyfit.io.spelling import Cell, natural, quoted
from steadyfit.io.table import Table, fold, listed
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order
from steadyfit.results.display import plural, printable

if TYPE_CHECKING:
    import polars as pl

Result = TypeVar("Result")
PART_BYTES = 2**25
_MOST_LINES_IN_A_CELL = 1000


class Part(NamedTuple):
    file: str
    open: Callable[[], Table]
    lines_before: Callable[[], int] = int


class Parts(Table):
    def __init__(self, name: str, parts: Iterable[Part]) -> None:
        self._parts = list(parts)
        self._sizes: list[int] | None = None
        # For each column and each place that may give its unit: the unit, and the first file.
        self._known_units: dict[tuple[str, str], tuple[str, str]] = {}
        first = next((table for _, table in self._tables()), None)
        if first is None:
            raise DataError(f"{name} holds no rows of data.")
        super().__init__(name, first._names, first._style)
        self._first, self.files = first, tuple(dict.fromkeys(part.file for part in self._parts))
        self.unit, self.has_header_line = first.unit, first.has_header_line
        if len(self.files) > 1:
            self.origin = ("file", self.unit)
            self._folder = os.path.commonpath(list(map(os.path.abspath, self.files)))

    def _tables(self) -> Iterator[tuple[Part, Table]]:
        for part in self._parts:
            with contextlib.suppress(EmptyTable), _true_lines(part):
                yield part, part.open()

    def _each(self, function: Callable[[Table], Result], threads: int = 1) -> Iterator[Result]:
        """Yield ``function`` of each part that has rows."""

        def visit(part: Part) -> tuple[Part, Table | None, Result | None]:
            try:
                with _true_lines(part):
                    table = self._checked(part.open())
                    return part, table, function(table)
            except EmptyTable as empty:
                self._check_empty(part, empty.names)
                return part, None, None

        sizes = []
        for part, table, found in in_order(visit, self._parts, threads):
            with _true_lines(part):
                sizes.append(table.size if table else 0)
                if table and sizes[-1]:
                    self._marks |= table._marks
                    self._pool_units(table)
            if found is not None and sizes[-1]:
                yield found
        self._sizes = sizes

    def _check_empty(self, part: Part, names: Sequence[str]) -> None:
        """Pass a part that has only the columns' names, which may not have been split."""
        ours, theirs = (
            [fold(name) for name in each if not self.skips(name)] for each in (self._names, names)
        )
        if theirs and set(theirs) != set(ours) and "".join(theirs) != "".join(ours):
            raise DataError(
                f"{part.file} holds no rows, only {quoted(' '.join(names))}, which is not the "
                f"header of {self._first.name}. It may be cut short; replace it or move it away."
            )

    def _pool_units(self, table: Table) -> None:
        for name, unit in table._units.items():
            column, stated = self.find(name), table._units_row.get(name)
            self._units[column] = unit
            for place, ours in {"cells": unit, "heading": stated or None}.items():
                if ours is None:
                    continue
                theirs, file = self._known_units.setdefault((column, place), (ours, table.name))
                if ours != theirs:
                    here, there = (f"are in {u}" if u else "have no unit" for u in (ours, theirs))
                    raise DataError(
                        f"{table.name}, {table.row_name(0)}, column {quoted(name)}: the values "
                        f"{here}, but those that {file} begins with {there}. Write every value "
                        "in one unit."
                    )

    def _checked(self, table: Table) -> Table:
        ours, theirs = (set(map(fold, each.columns)) for each in (self, table))
        if ours != theirs:
            raise DataError(
                f"{table.name} has the columns {listed(table.columns)}, but {self._first.name} has "
                f"{listed(self.columns)}. All the files must have the same ones; move it away."
            )
        return table

    @property
    def size(self) -> int:
        if self._sizes is None:
            list(self._each(lambda table: None))
        return sum(self._sizes or ())

    def rows(self, name: str, threads: int) -> Rows:
        name = self.find(name)
        if self._first.stream(name) is not None:
            streams: list[Any] = list(self._each(lambda table: table.stream(name) or False))
            if all(streams) and sum(map(len, streams)) > IN_MEMORY_UP_TO:
                return self._with_files(StreamRows(list[Stream](streams), threads))
        return self._with_files(
            keep(self._each(lambda table: table.numbers(name), threads), threads)
        )

    def _numbers(self, index: int) -> Array:
        return np.concatenate(list(self._each(lambda table: table.numbers(self.columns[index]))))

    def numbers(self, name: str) -> Array:
        return self._numbers(self.columns.index(self.find(name)))

    def bounds(self, name: str) -> tuple[Array, Array]:
        low, high = zip(*self._each(lambda table: table.bounds(self.find(name))), strict=True)
        return np.concatenate(low), np.concatenate(high)

    def _categories(self, index: int) -> tuple[Sequence[Cell], Array]:
        places: dict[Cell, int] = {}
        codes = [
            np.array([places.setdefault(text, len(places)) for text in texts], dtype=np.intp)[part]
            for texts, part in self._each(lambda table: table.categories(self.columns[index]))
        ]
        return list(places), np.concatenate(codes)

    def _owners(self, rows: Array) -> tuple[Array, Array]:
        """Return the part of each row, and the first row of each part."""
        starts = np.cumsum([0, *(self._sizes or ())] if self.size else [0])
        return starts.searchsorted(rows, "right") - 1, starts

    def _file(self, part: Part) -> str:
        return os.path.relpath(part.file, self._folder)

    def where(self, rows: Array) -> dict[str, list[str]]:
        if not self.origin:
            return super().where(rows)
        files = [self._file(self._parts[owner]) for owner in self._owners(rows)[0]]
        return {"file": files} | super().where(rows)

    def lines(self, rows: Array | None = None) -> Array:
        rows = np.arange(self.size) if rows is None else np.asarray(rows)
        (owners, starts), lines = self._owners(rows), np.empty_like(rows)
        for owner in np.unique(owners):
            part, own = self._parts[owner], owners == owner
            lines[own] = part.open().lines(rows[own] - starts[owner]) + part.lines_before()
        return lines

    def cells(self) -> Iterator[Sequence[Any]]:
        return itertools.chain.from_iterable(frame.iter_rows() for frame in self.frames())

    def frames(self) -> Iterator["pl.DataFrame"]:
        for _, table in self._tables():
            yield from self._aligned(table)

    def traced_frames(self) -> Iterator["pl.DataFrame"]:
        import polars as pl

        if not self.origin:
            yield from self.frames()
            return
        for part, table in self._tables():
            done, file = 0, pl.lit(printable(self._file(part)))
            for frame in self._aligned(table):
                lines = table.lines(np.arange(done, done := done + len(frame)))
                yield frame.with_columns(file=file, line=pl.Series(lines + part.lines_before()))

    def _aligned(self, table: Table) -> Iterator["pl.DataFrame"]:
        order = [str(table.columns.index(table.find(name))) for name in self.columns]
        return (frame.select(order) for frame in table.frames())

    @functools.cached_property
    def _head(self) -> tuple[list[list[Cell]], set[str]]:
        """Each column's first values, from as many parts as it takes, and those with numbers."""
        values: list[list[Cell]] = [[] for _ in self.columns]
        numeric: set[str] = set()
        for part, table in self._tables():
            with _true_lines(part):
                numeric.update(map(self.find, self._checked(table).numeric_columns()))
                for name, cells in zip(self.columns, values, strict=True):
                    if len(cells) < HEAD_ROWS:
                        cells += table._values(table.columns.index(table.find(name)))
            if min(map(len, values)) >= HEAD_ROWS:
                break
        return values, numeric

    def holds_numbers(self, name: str) -> bool:
        return name in self._head[1] and super().holds_numbers(name)

    def _values(self, index: int) -> list[Cell]:
        return self._head[0][index]

    def _column(self, index: int) -> Sequence[Cell]:
        return [row[index] for row in self.cells()]

    def _sample(self, index: int) -> Sequence[Cell]:
        return self._first._sample(index)

    def _facts(self) -> list[str]:
        files = [plural(len(self.files), "file")] * (len(self.files) > 1)
        return [plural(self.size, "row"), *files, *self._first.form]


@contextlib.contextmanager
def _true_lines(part: Part) -> Iterator[None]:
    """Turn the lines that a part's errors name into lines of its file."""
    try:
        yield
    except EmptyTable:
        raise
    except DataError as error:
        before = part.lines_before()
        shifted = re.sub(
            r"(?<=, line )\d+", lambda line: str(int(line[0]) + before), str(error), count=1
        )
        raise DataError(shifted) from None


def is_pattern(name: str) -> bool:
    """A file that really has a wildcard in its name is no pattern."""
    return glob.escape(name) != name and not os.path.lexists(name)


def files_in(name: str) -> list[str]:
    """Return the files of a folder or a pattern, in order, less the markers that writers leave."""
    roots = list(map(Path, glob.glob(name) if is_pattern(name) else [name]))
    found = [root for root in roots if root.is_file()] + [
        path
        for root in roots
        for path in root.rglob("*")
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(root).parts)
    ]
    if not found:
        raise DataError(
            f"No file matches {name}." if is_pattern(name) else f"The folder {name} holds no files."
        )

    return sorted(map(os.fspath, found), key=natural)


def byte_ranges(path: str) -> list[tuple[int, int]]:
    """Cut a text file at line ends that are not within quotation marks."""
    cuts = [0]
    with open(path, "rb") as file:
        while block := file.read(PART_BYTES) + file.readline():
            end, quotes = file.tell(), block.count(b'"') if b'"' in block else 0
            for _ in range(_MOST_LINES_IN_A_CELL * (quotes % 2)):
                quotes += file.readline().count(b'"')
                if quotes % 2 == 0:
                    end = file.tell()
                    break
            cuts.append(file.seek(end))
    return list(itertools.pairwise(cuts))


def read_range(path: str, start: int, stop: int) -> bytes:
    with open(path, "rb") as file:
        file.seek(start)
        return file.read(stop - start)


def count_lines(path: str, start: int, stop: int) -> int:
    return read_range(path, start, stop).count(b"\n")
