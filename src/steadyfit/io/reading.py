"""The one way in: any supported file as a table."""

import dataclasses
import os
from collections.abc import Iterable

from steadyfit.io.grid import Grid
from steadyfit.io.heading import Heading, find_heading
from steadyfit.io.layout import (
    as_list,
    check_separator,
    find_separator,
    head_lines,
    rows_of,
)
from steadyfit.io.numbers import Style
from steadyfit.io.source import LARGE, Source, check_encoding, load
from steadyfit.io.spelling import MARK_NAMES
from steadyfit.io.table import Table
from steadyfit.io.text import Text, TextTable

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"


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
        ``"-"`` is standard input.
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
    source = load(file)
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
