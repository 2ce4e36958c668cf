"""Where the titles end, which row names the columns, and where the data begin."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from steadyfit.display import plural
from steadyfit.errors import DataError
from steadyfit.io.source import EmptyTable
from steadyfit.io.spelling import Cell, Kind, as_text, is_blank, kind_of, setting
from steadyfit.io.units import has_unit, holds_numbers, shared_unit

# How many rows that are not blank the layout is worked out from.
HEAD_ROWS = 400
_FAILED_READING = re.compile(
    r"#[A-Z/0]+[!?]|.* [-+]?\d+[.,]\d+|(about|approx\.?|ca\.?|over|under|below|above) .*"
    r"|err(or)?|fail(ed|ure)?|time ?out|invalid|unknown|pending|overflow|n\.?d\.?|bdl|[<>].*",
    re.IGNORECASE,
)
_UNIT = re.compile(r"\(.*\)|\[.*\]|-")


class Row(NamedTuple):
    line: int
    cells: Sequence[Cell]

    @property
    def filled(self) -> int:
        return sum(not is_blank(cell) for cell in self.cells)

    @property
    def is_blank(self) -> bool:
        return all(map(is_blank, self.cells))

    @property
    def is_comment(self) -> bool:
        return str(self.cells[0]).startswith(("# ", "##")) and set(str(self.cells[0])) != {"#"}


@dataclass(frozen=True)
class Heading:
    """The top of a table. Lines count from 1; ``header_line`` is 0 if there are no names.

    ``names`` has one entry a column, empty where the file gives none. ``width`` is the number of
    cells in a usual row, which a trailing separator makes larger. ``units`` is the row of units
    below the names, if there is one.
    """

    names: tuple[str, ...]
    header_line: int
    first_line: int
    width: int
    n_titles: int
    units: tuple[str, ...] = ()
    has_row_names: bool = False

    def describe(self, unit: str) -> list[str]:
        facts = [f"names on {unit} {self.header_line}" if self.header_line else "no header"]
        facts += ["row names first"] * self.has_row_names
        return facts + [f"{plural(self.n_titles, f'title {unit}')} skipped"] * bool(self.n_titles)


def usual_width(rows: Sequence[Row]) -> int:
    """Return the commonest length of the rows that hold a number, or of all if none does."""
    numeric = [row for row in rows if Kind.NUMBER in map(kind_of, row.cells)]
    return Counter(len(row.cells) for row in reversed(numeric or rows)).most_common(1)[0][0]


def find_heading(name: str, head: Sequence[Row], header_line: int | None) -> Heading:
    """Work out the heading from the first rows that are not blank."""
    if not head:
        raise EmptyTable(f"{name} is empty.")
    if header_line is None:
        place, start = _locate(head)
        header = None if place is None else head[place]
    else:
        header = next((row for row in head if row.line == header_line), None)
        if header_line and header is None:
            raise DataError(
                f"{name} has no names on line {header_line}. Check {setting('header')}."
            )
        start = sum(row.line <= header_line for row in head)
    body = head[start:]
    if not body:
        given = list(map(as_text, header.cells)) if header and not header.is_comment else []
        raise EmptyTable(f"{name} has no rows of data below line {head[-1].line}.", given)
    width = usual_width(body)
    names = [" ".join(as_text(cell).split()) for cell in header.cells] if header else [""] * width
    while len(names) > 1 and not names[-1] and _is_empty(body, len(names) - 1):
        names.pop()
    names[0] = names[0].removeprefix("# ") if header and header.is_comment else names[0]
    line = header.line if header else 0
    has_units = header and head[start - 1] is not header and _is_units(head[start - 1])
    units = tuple(as_text(cell)[1:-1] for cell in head[start - 1].cells) if has_units else ()
    return Heading(tuple(names), line, body[0].line, width, start - (header is not None), units)


def _is_empty(rows: Sequence[Row], index: int) -> bool:
    return all(is_blank(cell) for row in rows for cell in row.cells[index : index + 1])


def _locate(head: Sequence[Row]) -> tuple[int | None, int]:
    """Return the positions of the row of names and of the first row of data."""
    width = usual_width(head)
    # Titles may be many, so the later rows tell which columns hold numbers.
    later = [row for row in head[len(head) // 2 :] if len(row.cells) == width] or head[-1:]
    columns = list(zip(*(row.cells for row in later), strict=True))
    numeric = [index for index, column in enumerate(columns) if holds_numbers(column)]
    if any((units := {index: shared_unit(columns[index]) for index in numeric}).values()):
        head = [_with_short_units(row, units) for row in head]
    start = next((place for place, row in enumerate(head) if _is_data(row, numeric)), None)
    if start is None:
        # Every value may have a unit.
        nearly = (Kind.NEARLY_A_NUMBER in _kinds(row, numeric) for row in head)
        start = next((place for place, found in enumerate(nearly) if found), None)
    if start is None:
        return 0, 1
    start = _after_settings(head, start, numeric)
    while start and _is_spoilt_data(head[start - 1], numeric):
        start -= 1
    if start == 0 and _is_default_header(head[0]):
        return 0, 1
    n_columns = sum(not _is_empty(later, index) for index in range(width))
    place = _header_place(head[:start], n_columns)
    if place is None:
        return None, start
    # A dash is the unit of a pure number; in a lone column it is a missing value.
    has_dash = n_columns > 1 and "-" in map(as_text, head[place + 1].cells)
    has_units = (place + 1 < start or has_dash) and _is_units(head[place + 1])
    return place, place + 1 + has_units


def _kinds(row: Row, numeric: list[int]) -> list[Kind]:
    return [kind_of(row.cells[index]) for index in numeric if index < len(row.cells)]


def _is_setting(row: Row) -> bool:
    return row.is_comment or as_text(row.cells[0]).endswith((":", "="))


def _is_data(row: Row, numeric: list[int]) -> bool:
    kinds = _kinds(row, numeric)
    return Kind.NUMBER in kinds and Kind.TEXT not in kinds and not _is_setting(row)


def _with_short_units(row: Row, units: dict[int, str]) -> Row:
    """Spell 7 days or 00:02:01 as 1 u, since only its column shows that it is a value."""
    cells = enumerate(row.cells)
    return Row(row.line, ["1 u" if has_unit(as_text(c), units.get(i, "")) else c for i, c in cells])


def _is_spoilt_data(row: Row, numeric: list[int]) -> bool:
    """Whether a row above the first good one is data too, with missing or bad cells."""
    kinds = _kinds(row, numeric)
    if _is_setting(row) or not kinds:
        return False
    if Kind.TEXT not in kinds:
        # A title padded with separators has one cell, and nothing where the numbers are.
        padded = all(is_blank(row.cells[index]) for index in numeric[: len(kinds)])
        return not (padded and row.filled == 1)
    # Years may name columns, but fractions do not.
    numbers = (as_text(cell) for cell in row.cells if kind_of(cell) is Kind.NUMBER)
    return len(kinds) == len(numeric) and any("." in text or "," in text for text in numbers)


def _after_settings(head: Sequence[Row], start: int, numeric: list[int]) -> int:
    """Pass over rows such as ``Run,12`` if a full row of names stands apart below them."""
    for place in range(start + 1, len(head) - 1):
        row, above = head[place], head[start:place]
        if row.filled < 2 or set(_kinds(row, numeric)) != {Kind.TEXT}:
            continue
        apart = row.line > above[-1].line + 1 or all(other.filled < row.filled for other in above)
        named_before = any(other.filled >= row.filled for other in head[:start])
        in_pairs = all(
            other.filled == 1 or (other.filled == 2 and kind_of(other.cells[0]) is Kind.TEXT)
            for other in above
        )
        few = len(above) < len(head) - place
        if apart and in_pairs and few and not named_before:
            return place + 1
        break
    return start


def _is_default_header(row: Row) -> bool:
    """Whether this is ``,0,1``, as pandas writes above columns that have no names."""
    return list(map(as_text, row.cells)) == ["", *map(str, range(max(len(row.cells) - 1, 1)))]


def _is_units(row: Row) -> bool:
    return all(is_blank(cell) or _UNIT.fullmatch(as_text(cell)) for cell in row.cells)


def _is_failed_reading(row: Row, before: Row) -> bool:
    """Whether text in a lone column is a bad first value under a name, not a name under a title."""
    text = " ".join(map(as_text, row.cells)).strip()
    return row.line == before.line + 1 and bool(_FAILED_READING.fullmatch(text))


def _header_place(above: Sequence[Row], n_columns: int) -> int | None:
    """Choose the row of names among those above the data."""
    places = [place for place, row in enumerate(above) if not _is_setting(row)]
    places = [place for place in places if not _is_units(above[place])] or places
    if not places:
        return len(above) - 1 if above and above[-1].filled == n_columns > 1 else None
    if n_columns == 1:
        while len(places) > 1 and _is_failed_reading(above[places[-1]], above[places[-2]]):
            places.pop()
        return places[-1]
    fullest = min(max(above[place].filled for place in places), n_columns)
    if fullest == 1 and not is_blank(above[places[-1]].cells[0]):
        return None
    full = [place for place in places if above[place].filled >= fullest]
    place = full.pop()
    # Of two like rows the upper has the names. The lower is then read as data, and reported.
    while full and above[full[-1]].line == above[place].line - 1:
        if len(above[full[-1]].cells) != len(above[place].cells):
            break
        place = full.pop()
    return place
