"""A file's columns, whatever its format."""

import abc
import difflib
import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.data.rows import ArrayRows, Rows
from steadyfit.data.streams import IN_MEMORY_UP_TO, Stream, StreamRows
from steadyfit.errors import DataError
from steadyfit.io.affixes import shared_unit, split_inequality, split_unit
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.numbers import BadCell, Style, parse
from steadyfit.io.spelling import COMMA, POINT, Cell, as_text, holds_dates, holds_numbers, quoted
from steadyfit.numerics import Array

if TYPE_CHECKING:
    import polars as pl

_NAMES_SHOWN = 30
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,17}")


class Table(abc.ABC):
    """The columns of a file. Each is parsed when it is asked for.

    Attributes
    ----------
    name : str
        The file's name.
    columns : tuple of str
        The columns' names. One that the file leaves unnamed is called by its position, from 1.
    unit : str
        What `lines` counts: ``"line"`` or ``"row"``.
    """

    unit = "line"
    # The paths that it was read from.
    files: tuple[str, ...] = ()
    has_header_line = True
    # The columns that `traced_frames` adds.
    origin: tuple[str, ...] = ()

    def __init__(self, name: str, names: Sequence[str], style: Style) -> None:
        self.name, self._names, self._style = name, tuple(names), style
        self.columns = _distinct([text or str(place) for place, text in enumerate(names, 1)])
        self._marks: set[str | None] = set()
        # Of the columns read so far that have values; "" stands for plain numbers.
        self._units: dict[str, str] = {}
        self._units_row: dict[str, str] = {}

    @abc.abstractmethod
    def lines(self, rows: Array | None = None) -> Array:
        """Return where each row, or each of ``rows``, starts in the file, counting from 1."""

    @abc.abstractmethod
    def cells(self) -> Iterator[Sequence[Any]]:
        """Yield each row's cells as the file holds them, one for each of ``columns``."""

    @abc.abstractmethod
    def _column(self, index: int) -> Sequence[Cell]: ...

    @abc.abstractmethod
    def _sample(self, index: int) -> Sequence[Cell]:
        """Return a column's first cells."""

    @abc.abstractmethod
    def _facts(self) -> list[str]: ...

    @property
    def size(self) -> int:
        """The number of rows."""
        return len(self.lines())

    @property
    def form(self) -> list[str]:
        """The facts of how the file is written."""
        return []

    def rows(self, name: str, threads: int) -> Rows:
        """Return a column of numbers for a fit, on disk if it is large."""
        stream = self.stream(name)
        if stream is None or len(stream) <= IN_MEMORY_UP_TO:
            return self._with_files(ArrayRows(self.numbers(name), threads, owned=True))
        return self._with_files(StreamRows([stream], threads))

    def stream(self, name: str) -> Stream | None:
        """Return a column that is cheap to read again and again, if the format allows."""
        return None

    def _with_files(self, rows: Rows) -> Rows:
        rows.files = self.files
        return rows

    @property
    def description(self) -> str:
        """A sentence on how the file, and the columns asked for so far, were read."""
        decimal = ["decimal commas"] if COMMA in self._marks else []
        units = [f"{quoted(name)} in {unit}" for name, unit in self._units.items() if unit]
        return f"Read {self.name}: {', '.join([*self._facts(), *decimal, *units])}."

    @property
    def separator(self) -> str | None:
        """What stands between the columns of a text file."""
        return self._style.separator

    @property
    def decimal_mark(self) -> str:
        """The mark of the columns read so far, or else the one that suits the file."""
        for mark in (COMMA, POINT):
            if mark in self._marks:
                return mark
        return self._style.elsewhere or (COMMA if self.separator == ";" else POINT)

    def skips(self, text: str) -> bool:
        """Whether this text stands for a missing value."""
        return self._style.skips(text)

    def where(self, rows: Array) -> dict[str, list[str]]:
        """Return the columns that lead a reader to these rows: their lines, and any files."""
        return {self.unit: list(map(str, self.lines(rows)))}

    def addresses(self, rows: Array) -> list[str]:
        """Return `where` as one text a row, such as ``12`` or ``monday.csv:12``."""
        return list(map(":".join, zip(*self.where(rows).values(), strict=True)))

    def row_name(self, row: int) -> str:
        """Name a row for a message."""
        *file, (line,) = self.where(np.array([row])).values()
        return f"{self.unit} {line}" + (f" of {file[0][0]}" if file else "")

    def place(self, row: int, column: str) -> str:
        """Name a cell for a message."""
        return f"{self.name}, {self.row_name(row)}, column {quoted(column)}"

    def traced_frames(self) -> Iterator["pl.DataFrame"]:
        """Yield `frames`, followed by the columns of ``origin``."""
        return self.frames()

    def frames(self) -> Iterator["pl.DataFrame"]:
        """Yield all the cells, with text as the file spells it, under their positions from 0."""
        import polars as pl

        mark, schema = self.decimal_mark, {str(i): pl.String for i in range(len(self.columns))}
        rows = (
            [c if isinstance(c, str) else as_text(c).replace(POINT, mark) for c in cells]
            for cells in self.cells()
        )
        yield pl.DataFrame(rows, schema=schema, orient="row")

    def find(self, name: str) -> str:
        """Return the column of this name, forgiving case and spaces, or at this position."""
        near = [column for column in self.columns if fold(column) == fold(name)]
        if self._names.count(name) > 1:
            near = [c for c, given in zip(self.columns, self._names, strict=True) if given == name]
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
        if not hint and self.has_header_line:
            hint = "If those are not its names, give their line with --header."
        raise DataError(
            f"{self.name} has no column {quoted(name)}. Its columns are {listed(self.columns)}. "
            f"{hint}".rstrip()
        )

    def numeric_columns(self) -> list[str]:
        return list(filter(self.holds_numbers, self.columns))

    def holds_numbers(self, name: str) -> bool:
        """Whether a column's first values are mostly numbers."""
        return holds_numbers(self._values(self.columns.index(name)))

    def holds_dates(self, name: str) -> bool:
        return holds_dates(self._values(self.columns.index(name)))

    def _values(self, index: int) -> list[Cell]:
        """Return a column's first cells that are not missing, however far down they begin."""
        return self._given(self._sample(index)) or self._late_values[index]

    @functools.cached_property
    def _late_values(self) -> dict[int, list[Cell]]:
        empty = [i for i in range(len(self.columns)) if not self._given(self._sample(i))]
        return dict(zip(empty, map(self._given, self._distinct_cells(empty)), strict=True))

    def _distinct_cells(self, indices: list[int]) -> Iterable[Iterable[Cell]]:
        """Return the first distinct cells of each of these columns, in one pass."""
        found: list[dict[Cell, None]] = [{} for _ in indices]
        for row in self.cells():
            for index, cells in zip(indices, found, strict=True):
                if len(cells) < HEAD_ROWS:
                    cells[row[index]] = None
        return found

    def _given(self, cells: Iterable[Cell]) -> list[Cell]:
        given = (cell for cell in cells if not self.skips(as_text(cell)))
        return list(itertools.islice(given, HEAD_ROWS))

    def candidates(self, *, besides: Sequence[str] = ()) -> list[str]:
        """Return the columns of numbers that might be fitted."""
        numeric = [name for name in self.numeric_columns() if name not in besides]
        if len(numeric) > 1 and any(self._names) and self._is_row_counter(numeric[0]):
            del numeric[0]
        return numeric

    def only_numeric(self, *, besides: Sequence[str] = ()) -> str:
        """Return the one column of numbers, or raise an error that lists the choices."""
        others = [name for name in self.columns if name not in besides]
        numeric = self.candidates(besides=besides)
        if len(numeric) == 1 or len(others) == 1:
            return (numeric or others)[0]
        if numeric:
            raise DataError(
                f"{self.name} has {len(numeric)} columns of numbers: {listed(numeric)}. "
                "Choose one with --column."
            )
        raise DataError(
            f"{self.name} has no column of numbers to fit. Its columns are "
            f"{listed(self.columns)}. Name one with --column, or check --separator."
        )

    def _is_row_counter(self, name: str) -> bool:
        """Whether this is the unnamed first column that pandas and R write."""
        return (
            name == self.columns[0]
            and not self._names[0]
            and all(_WHOLE.fullmatch(as_text(cell)) for cell in self._sample(0))
        )

    def numbers(self, name: str) -> Array:
        """Return a column as floats, with NaN for missing cells; raise at any other text."""
        index = self.columns.index(self.find(name))
        if self._unit_of(index):
            return self._with_affixes(index, inequalities=False)[0]
        return self._numbers(index)

    def bounds(self, name: str) -> tuple[Array, Array]:
        """Return each cell's least and greatest value; they differ for the likes of ``<0.5``."""
        return self._with_affixes(self.columns.index(self.find(name)), inequalities=True)

    def _unit_of(self, index: int) -> str:
        """Return the unit of a column that is being read, and note it."""
        if not (values := self._values(index)):
            return ""
        return self._units.setdefault(self.columns[index], shared_unit(map(as_text, values)))

    def _with_affixes(self, index: int, *, inequalities: bool) -> tuple[Array, Array]:
        (distinct, codes), unit = self._categories(index), self._unit_of(index)
        first = np.unique(codes, return_index=True)[1]
        cells, signs = list(distinct), np.full(len(distinct), "", dtype="U2")
        for place, text in enumerate(map(as_text, distinct)):
            if self.skips(text):
                continue
            sign, rest = split_inequality(text)
            if sign and not inequalities:
                continue
            if unit:
                rest, found = split_unit(rest)
                if found != unit:
                    raise DataError(
                        f"{self.place(first[place], self.columns[index])}: {quoted(text)} is not "
                        f"a number in {unit}, as the other cells are. Correct it, or give "
                        f"--missing {quoted(text)} to leave such rows out of the fit."
                    )
            if sign or unit:
                cells[place], signs[place] = rest, sign
        values = self._parse(index, cells, first)
        low, high = values.copy(), values.copy()
        if np.array_equal(values, values.round(), equal_nan=True):
            # A count below 5 is at most 4, so a strict limit must lie just inside its number.
            np.nextafter(low, np.inf, out=low, where=signs == ">")
            np.nextafter(high, -np.inf, out=high, where=(signs == "<") & (high != 0))
        low[np.isin(signs, ("<", "<=", "≤"))] = -np.inf
        high[np.isin(signs, (">", ">=", "≥"))] = np.inf
        return low[codes], high[codes]

    def _numbers(self, index: int) -> Array:
        return self._parse(index, self._column(index))

    def _parse(self, index: int, cells: Sequence[Cell], rows: Array | None = None) -> Array:
        """Parse a column, or the part of it that stands in ``rows``."""
        try:
            values, mark = parse(cells, self._style)
        except BadCell as bad:
            place = next(i for i, cell in enumerate(cells) if as_text(cell) == bad.text)
            row = place if rows is None else rows[place]
            raise DataError(f"{self.place(row, self.columns[index])}: {bad}") from None
        self._marks.add(mark)
        return values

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
        distinct, codes = self._categories(self.columns.index(self.find(name)))
        texts = [unicodedata.normalize("NFC", as_text(cell)) for cell in distinct]
        return ["" if text.casefold() in self._style.missing else text for text in texts], codes

    def _categories(self, index: int) -> tuple[Sequence[Cell], Array]:
        """Return a column's distinct cells, and each row's place among them."""
        places: dict[Cell, int] = {}
        codes = [places.setdefault(cell, len(places)) for cell in self._column(index)]
        return list(places), np.array(codes, dtype=np.intp)


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(quoted, names[:_NAMES_SHOWN])) + rest


def _distinct(names: list[str]) -> tuple[str, ...]:
    counts = Counter(names)
    return tuple(
        f"{name} (column {place})" if counts[name] > 1 else name
        for place, name in enumerate(names, 1)
    )
