"""The one way in: any supported file as a table."""

import dataclasses
import functools
import os
from collections.abc import Iterable
from typing import Any

from steadyfit.io.grid import Grid
from steadyfit.io.heading import Heading, find_heading
from steadyfit.io.layout import (
    as_list,
    check_separator,
    find_separator,
    head_lines,
    rows_of,
    with_row_names,
)
from steadyfit.io.numbers import Style
from steadyfit.io.parts import (
    Part,
    Parts,
    byte_ranges,
    count_lines,
    files_in,
    is_pattern,
    read_range,
)
from steadyfit.io.source import LARGE, Source, check_encoding, load
from steadyfit.io.spelling import MARK_NAMES
from steadyfit.io.table import Table
from steadyfit.io.text import Text, TextTable

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"
IN_PARTS_ABOVE = 2**29


def read_table(
    file: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Iterable[str] = (),
    encoding: str | None = None,
) -> Table:
    """Open delimited text, a workbook or Parquet, gzipped or not. The content tells which.

    Parameters
    ----------
    file : path
        ``"-"`` is standard input. A folder stands for all the files under it, in order, and
        a pattern such as ``logs/*.csv`` for those that match.
    sheet : str, optional
        A sheet's name or number; by default the first with a column of numbers.
    separator : str, optional
        A character, ``"tab"``, ``"space"`` or ``"none"``.
    decimal : "point" or "comma", optional
    header : int, optional
        The line that holds the columns' names, from 1; 0 if none does.
    missing : list of str, optional
        More spellings of a missing value.
    encoding : str, optional
        Needed for text that is not Unicode or Windows-1252.

    Raises
    ------
    DataError
        If the file cannot be read, or can be read in two ways.
    """
    if header is not None and header < 0:
        raise ValueError(f"The header's line must be 1 or more, or 0 for none, not {header}.")
    separator = None if separator is None else check_separator(separator)
    encoding = None if encoding is None else check_encoding(encoding)
    spellings = [missing] if isinstance(missing, str) else missing
    style = Style(_mark(decimal), missing={text.strip().casefold() for text in spellings})

    def parts_of(path: str) -> list[Part]:
        source = load(path)
        if _is_huge_text(source):
            return _text_parts(source, encoding, separator, header, style, sheet)
        return [Part(path, lambda: _read(load(path), sheet, separator, header, encoding, style))]

    name = os.fspath(file)
    if os.path.isdir(name) or is_pattern(name):
        return Parts(name, (part for path in files_in(name) for part in parts_of(path)))
    source = load(name)
    if _is_huge_text(source):
        return Parts(name, parts_of(name))
    table = _read(source, sheet, separator, header, encoding, style)
    table.files = () if name == "-" else (os.path.abspath(name),)
    return table


def _is_huge_text(source: Source) -> bool:
    """UTF-16 has zero bytes, and cannot be cut at the byte that ends a line."""
    head = source.content[:64]
    is_text = head[:4] not in (*_WORKBOOK, _PARQUET) and b"\0" not in head
    return is_text and source.path is not None and len(source.content) > IN_PARTS_ABOVE


def _text_parts(
    source: Source,
    encoding: str | None,
    separator: str | None,
    header: int | None,
    style: Style,
    sheet: str | None,
) -> list[Part]:
    from steadyfit.io.large import LargeTextTable

    _refuse(source, "text", sheet=sheet)
    name, path = source.name, str(source.path)
    ranges = byte_ranges(path)

    def text(place: int) -> Text:
        return Text(Source(name, read_range(path, *ranges[place])), encoding)

    def first() -> Any:
        return _read_text(text(0), separator, header, style)

    # The first part settles the layout for all.
    layout = first().layout
    heading = dataclasses.replace(layout.heading, first_line=1)
    known = dataclasses.replace(style, decimal=layout.decimal, separator=layout.separator)

    def later(place: int) -> Table:
        return LargeTextTable(text(place), layout.separator, heading, known)

    count = functools.cache(functools.partial(count_lines, path))

    def lines_before(place: int) -> int:
        return sum(count(*span) for span in ranges[:place])

    return [Part(path, first)] + [
        Part(path, functools.partial(later, k), functools.partial(lines_before, k))
        for k in range(1, len(ranges))
    ]


def _read(
    source: Source,
    sheet: str | None,
    separator: str | None,
    header: int | None,
    encoding: str | None,
    style: Style,
) -> Table:
    signature = source.content[:4]
    if signature in _WORKBOOK:
        from steadyfit.io.workbook import read_workbook

        _refuse(source, "a workbook", separator=separator, encoding=encoding)
        return read_workbook(source, sheet, header, style)
    # Text may begin with a column called PAR1, but goes on in print.
    if signature == _PARQUET and source.content[4:5] in b"\x15\x19\x00":
        from steadyfit.io.parquet import Parquet

        _refuse(source, "Parquet", sheet=sheet, separator=separator, header=header)
        return Parquet(source, style)
    _refuse(source, "text", sheet=sheet)
    return _read_text(Text(source, encoding), separator, header, style)


def _read_text(text: Text, separator: str | None, header: int | None, style: Style) -> Table:
    name, large = text.source.name, len(text.source.content) > LARGE
    head = head_lines(text.lines(), header)
    if not header and (values := as_list(name, head, separator)):
        heading = Heading(("",), 0, values[0].line, 1, 0)
        return Grid(name, ["a list on one line"], heading, lambda: values, style)
    if header in (None, 1) and (found := with_row_names(name, head, separator)):
        separator, heading = found
    else:
        separator = separator or find_separator(name, head, style.decimal)
        heading = find_heading(name, rows_of(name, head, separator), header)
    style = dataclasses.replace(style, separator=separator)
    if large:
        from steadyfit.io.large import LargeTextTable

        return LargeTextTable(text, separator, heading, style)
    return TextTable(text, separator, heading, style)


def _mark(decimal: str | None) -> str | None:
    if decimal is None:
        return None
    for mark, name in MARK_NAMES.items():
        if decimal.lower() in (mark, name):
            return mark
    raise ValueError(f"The decimal mark must be point or comma, not {decimal!r}.")


def _refuse(source: Source, kind: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise ValueError(f"{source.name} is {kind}, so --{option} does not apply.")
