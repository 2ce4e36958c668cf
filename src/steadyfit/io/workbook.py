"""One sheet of an Excel or OpenDocument workbook."""

import dataclasses
import datetime
import functools
import io
import itertools
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import numpy as np
import python_calamine as calamine

from steadyfit.errors import DataError
from steadyfit.io.body import Body
from steadyfit.io.heading import HEAD_ROWS, Row, find_heading
from steadyfit.io.hidden_rows import hidden_rows
from steadyfit.io.numbers import Style
from steadyfit.io.part import Part, RowList
from steadyfit.io.source import Source
from steadyfit.io.spelling import Cell, as_text, fold, is_blank, listed, quoted, setting
from steadyfit.io.units import holds_numbers
from steadyfit.numerics import Array

_AS_STORED = "cells as stored (10% is 0.1, and hidden rows count)"


class _Rows(list[Row]):
    """A sheet's rows as a `Run`."""

    def row(self, place: int) -> Row:
        return self[place]

    def blank(self) -> Array:
        return np.array([row.is_blank for row in self])

    def suspects(self, *, subtotals: bool) -> range:
        return range(len(self))


def read_workbook(source: Source, sheet: str | None, header: int | None, style: Style) -> Part:
    """Read the named sheet, or else the first visible one that has a column of numbers."""
    try:
        content = source.read()
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            if sheet is None:
                title, part = _first_with_numbers(source.name, book, header, style)
            else:
                title = _find(source.name, book, sheet)
                part = _read(source.name, book, title, header, style)[0]
            hidden = hidden_rows(content, book.sheet_names.index(title))
        return dataclasses.replace(part, hidden=hidden)
    except calamine.PasswordError:
        raise DataError(f"{source.name} needs a password. Save a copy without one.") from None
    except (calamine.CalamineError, OSError, BadZipFile, ParseError) as error:
        raise DataError(
            f"Cannot read {source.name} as a workbook ({error}). If it is a zip archive, unpack "
            "it first; if not, it is cut short or damaged."
        ) from None


def _find(name: str, book: Any, sheet: str) -> str:
    titles: list[str] = book.sheet_names
    choices = {str(place): title for place, title in enumerate(titles, 1)}
    choices |= {fold(title): title for title in titles}
    if sheet not in titles and fold(sheet) not in choices:
        raise DataError(f"{name} has no sheet {quoted(sheet)}. Its sheets are {listed(titles)}.")
    return sheet if sheet in titles else choices[fold(sheet)]


def _first_with_numbers(name: str, book: Any, header: int | None, style: Style) -> tuple[str, Part]:
    for sheet in book.sheets_metadata:
        if sheet.visible != calamine.SheetVisibleEnum.Visible:
            continue
        try:
            part, has_numbers = _read(name, book, sheet.name, header, style)
        except DataError:
            # An empty sheet, or a cover.
            continue
        if has_numbers:
            return sheet.name, part
    raise DataError(
        f"{name} has no visible sheet with a column of numbers. Its sheets are "
        f"{listed(book.sheet_names)}. Name one with {setting('sheet')}."
    )


def _read(name: str, book: Any, title: str, header: int | None, style: Style) -> tuple[Part, bool]:
    """Return a sheet, and whether it has a column of numbers."""
    name = f"{name} (sheet {quoted(title)})"
    sheet, merged = _with_merged_ranges(book, title)
    top, left = sheet.start or (0, 0)
    grid = [list(map(_cell, values)) for values in sheet.to_python(preserve_errors=True)]
    rows = [Row(line, cells) for line, cells in enumerate(grid, top + 1)]
    filled = [row for row in rows if not row.is_blank]
    heading = find_heading(name, filled[: HEAD_ROWS + (header or 0)], header)
    # A sheet is a rectangle, so a late note in the margin shifts nothing.
    margin = ("",) * (heading.width - len(heading.names))
    heading = dataclasses.replace(heading, names=heading.names + margin)
    others = [other for other in book.sheet_names if other != title]
    form = [f"other sheets ({listed(others)}) left for {setting('sheet')}"] if others else []
    for (first, column), (last, _) in merged:
        if first + 1 >= heading.first_line:
            _repeat_label(grid[first - top : last - top + 1], column - left)
    body = Body(name, "row", heading, filled[: HEAD_ROWS + (header or 0)], style)
    below = rows[heading.first_line - top - 1 :]

    @functools.cache
    def pieces() -> list[RowList]:
        return [RowList(list(itertools.compress(below, body.sift(_Rows(below)))))]

    columns = zip(*(row.cells for row in below if not row.is_blank), strict=True)
    given = ([cell for cell in column if not style.skips(as_text(cell))] for column in columns)
    has_numbers = any(holds_numbers(cells[:HEAD_ROWS]) for cells in given)
    return body.part(pieces, [*form, _AS_STORED]), has_numbers and filled[-1] is not below[0]


def _with_merged_ranges(book: Any, title: str) -> tuple[Any, list[Any]]:
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(title, load_merged_cells=False), []
    return sheet, sheet.merged_cell_ranges


def _repeat_label(rows: list[list[Cell]], column: int) -> None:
    """Give text that is merged down some rows to each. A repeated number would count twice."""
    if rows and 0 <= column < len(rows[0]) and isinstance(label := rows[0][column], str):
        for cells in rows[1:]:
            if not all(map(is_blank, cells)):
                cells[column] = label


def _cell(value: Any) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return float(value)
    if isinstance(value, calamine.CellError):
        return value.value
    if isinstance(value, datetime.timedelta):
        return f"-PT{-value.total_seconds():f}S" if value.days < 0 else str(value)
    return value.isoformat(" ") if isinstance(value, datetime.datetime) else str(value)
