"""A table read row by row: a sheet, or text of any shape."""

import array
import dataclasses
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io.heading import HEAD_ROWS, Heading, Row
from steadyfit.io.numbers import Evidence, Style
from steadyfit.io.source import EmptyTable
from steadyfit.io.spelling import Cell, Kind, as_text, holds_numbers, is_blank, kind_of
from steadyfit.io.table import Table
from steadyfit.numerics import Array
from steadyfit.results.display import plural

_TOTALS = {"total", "totals", "grand total", "sum"}


class Grid(Table):
    """``rows`` gives the rows from ``heading.first_line`` on, afresh at each call."""

    def __init__(
        self,
        name: str,
        form: list[str],
        heading: Heading,
        rows: Callable[[], Iterable[Row]],
        style: Style,
    ) -> None:
        super().__init__(name, heading.names, style)
        self._form, self._heading, self._rows = form, heading, rows
        self._units_row = dict(zip(self.columns, heading.units, strict=False))
        self._skipped: Counter[str] = Counter()
        self._lines: Array | None = None
        self._head = list(itertools.islice(self._data(), HEAD_ROWS))
        if not self._head:
            raise EmptyTable(f"{name} has no rows of data.", heading.names)
        self._style = dataclasses.replace(style, elsewhere=self._proven_mark())

    def _proven_mark(self) -> str | None:
        """Return the decimal mark of the first rows, unless their columns disagree."""
        marks = set()
        for sample in filter(holds_numbers, map(self._sample, range(len(self.columns)))):
            evidence = Evidence({cell.strip() for cell in sample if isinstance(cell, str)})
            # 10.100.200.201 proves nothing of other columns, but 1,5 does.
            marks |= {m for m, texts in evidence.proofs.items() if any(m in t for t in texts)}
        return marks.pop() if len(marks) == 1 else None

    def _data(self) -> Iterator[Row]:
        """Yield the rows of data, and count the others."""
        size, held = len(self.columns), None
        self._skipped, blanks = Counter(), 0
        labels: set[str] = set()
        for row in self._rows():
            if row.is_blank:
                blanks += 1
                continue
            if blanks:
                self._skipped[f"blank {self.unit}"] += blanks
                blanks = 0
            if row.is_comment and (row.filled == 1 or len(row.cells) != self._heading.width):
                self._skipped["comment"] += 1
                continue
            if held:
                if len(labels) < HEAD_ROWS:
                    labels.add(_lead(held))
                yield held
            held = row if len(row.cells) == size else self._trimmed(row)
        if held and is_total(held) and _lead(held) not in labels:
            self._skipped["closing total"] += 1
        elif held:
            yield held

    def _trimmed(self, row: Row) -> Row:
        """Drop a trailing separator; any other difference in length may have shifted a cell."""
        size, found = len(self.columns), len(row.cells)
        if size < found == self._heading.width and all(map(is_blank, row.cells[size:])):
            return Row(row.line, row.cells[:size])
        cause = "Is the file cut short?" if found < size else "Does a cell hold the separator?"
        raise DataError(
            f"{self.name}, line {row.line}: found {plural(found, 'cell')} where the table has "
            f"{plural(size, 'column')}. {cause} Correct it, or check --separator and --header."
        )

    def lines(self, rows: Array | None = None) -> Array:
        if self._lines is None:
            self._column(0)
        assert self._lines is not None
        return self._lines if rows is None else self._lines[rows]

    def cells(self) -> Iterator[Sequence[Cell]]:
        return (row.cells for row in self._data())

    def _column(self, index: int) -> list[Cell]:
        lines, column = array.array("q"), []
        for line, cells in self._data():
            lines.append(line)
            column.append(cells[index])
        self._lines = np.array(lines, dtype=int)
        return column

    def _sample(self, index: int) -> list[Cell]:
        return [row.cells[index] for row in self._head]

    @property
    def _top(self) -> list[str]:
        line, titles = self._heading.header_line, self._heading.n_titles
        facts = [f"names on {self.unit} {line}" if line else "no header"]
        facts += ["row names first"] * self._heading.has_row_names
        return facts + [f"{plural(titles, f'title {self.unit}')} skipped"] * bool(titles)

    def _facts(self) -> list[str]:
        count = plural(self.size, "row")
        skipped = [f"{plural(n, what)} skipped" for what, n in self._skipped.items() if n]
        return [count, *self.form, *skipped]

    @property
    def form(self) -> list[str]:
        return [*self._form, *self._top]


def _lead(row: Row) -> str:
    first = next(cell for cell in row.cells if not is_blank(cell))
    return as_text(first).casefold().rstrip(":")


def is_total(row: Row) -> bool:
    """Whether a row is a spreadsheet's sum: its word, and then only numbers."""
    kinds = list(map(kind_of, row.cells))
    return kinds.count(Kind.TEXT) == 1 and Kind.NUMBER in kinds and _lead(row) in _TOTALS
