"""The one way in: any supported file as a table."""

import os
from collections.abc import Iterable

from steadyfit.io.json_records import is_json, read_json
from steadyfit.io.layout import check_separator
from steadyfit.io.numbers import Style
from steadyfit.io.part import Part
from steadyfit.io.source import Source, check_encoding, files_in, is_pattern, load
from steadyfit.io.spelling import MARK_NAMES, setting
from steadyfit.io.table import Table

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# Text may begin with a column called PAR1, but goes on in print.
_PARQUET = (b"PAR1\x15", b"PAR1\x19", b"PAR1\0")


def read_table(
    file: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Iterable[str] = (),
    encoding: str | None = None,
    n_jobs: int | None = None,
) -> Table:
    """Open delimited text, a workbook, Parquet or JSON, gzipped or not. The content tells which.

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
    n_jobs : int, optional
        The number of threads; by default one for each core.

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

    def read(path: str) -> Part:
        source = load(path)
        head = source.read(256)
        if head.startswith(_WORKBOOK):
            from steadyfit.io.workbook import read_workbook

            _refuse(source, "a workbook", separator=separator, encoding=encoding)
            return read_workbook(source, sheet, header, style)
        if head.startswith(_PARQUET):
            from steadyfit.io.parquet import Parquet

            _refuse(source, "Parquet", sheet=sheet, separator=separator, header=header)
            return Parquet(source, style)
        # An option of the layout says that text which begins like JSON is none.
        if is_json(head) and separator is None and header is None:
            _refuse(source, "JSON", sheet=sheet)
            return read_json(source, encoding, style)
        from steadyfit.io.text import read_text

        _refuse(source, "text", sheet=sheet)
        return read_text(source, separator, header, encoding, style)

    name = os.fspath(file)
    files = files_in(name) if os.path.isdir(name) or is_pattern(name) else [name]
    return Table(name, files, read, n_jobs)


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
            raise ValueError(f"{source.name} is {kind}, so {setting(option)} does not apply.")
