"""Delimited text of any size, a block at a time. Arrow's parser splits the rows into cells.

It cannot say on which line a row stands, and takes blank lines and comments for rows. So the
lines of a block are found first, and those that hold no data are cut out.
"""

import contextlib
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from steadyfit.display import plural
from steadyfit.errors import DataError
from steadyfit.io.arrow import as_cells, joined, to_numpy
from steadyfit.io.heading import Row
from steadyfit.io.layout import NO_SEPARATOR, rows_of
from steadyfit.io.part import Cells, Floats, Piece, as_array
from steadyfit.io.spelling import MISSING, POINT, setting
from steadyfit.numerics import Array

_NEWLINE, _RETURN, _SPACE, _QUOTE, _HASH = b'\n\r "#'
_QUOTED = rb'"(?:[^"]++|"")*+'
# A pattern that begins with plain letters is found much sooner.
_SUBTOTALS = rb"otal(?<=[b -][tT]otal)", rb"OTAL(?<=[B -]TOTAL)"


def tidy(content: bytes, separator: str, n_trailing: int) -> bytes:
    """Rewrite what Arrow reads differently from a person. Every line keeps its place."""
    content = content.rstrip(b"\x1a")
    content += b"\n" * (not content.endswith(b"\n"))
    codes, sign = np.frombuffer(content, np.uint8), re.escape(_ascii(separator).encode())
    spaced = b'"' in content and ((codes[:-1] == _SPACE) & (codes[1:] == _QUOTE)).any()
    if b"\r" in content and ((codes[:-1] == _RETURN) & (codes[1:] != _NEWLINE)).any():
        content = re.sub(rb"\r\n?", b"\n", content)
    if separator == " " or not separator.isascii():
        other = "\t" if separator == " " else separator
        content = content.replace(other.encode(), _ascii(separator).encode())
    if separator == " " or spaced:
        padding = rb'(?<![^%s\n])(?: *+(%s")| ++)| ++(?=[\r\n])' % (sign, _QUOTED)
        content = re.sub(padding, rb"\1", content)
    if n_trailing > 0:
        content = re.sub(rb'(?:%s(?: |"")*+){%d}(?=\r?\n)' % (sign, n_trailing), b"", content)
    return content


def _ascii(separator: str) -> str:
    return separator if separator.isascii() else NO_SEPARATOR


def count_plain_lines(content: bytes, separator: str) -> int:
    """Count tidy lines if each must be one row, which spares finding them. Else return 0."""
    # As signed bytes, all that are not ASCII also lie below the # of a comment.
    codes = np.frombuffer(b"" if b'"' in content else content, np.int8)
    is_odd, is_end = codes <= _HASH, codes == _NEWLINE
    if separator != NO_SEPARATOR:
        is_odd |= codes == ord(_ascii(separator))
    has_odd_start = is_odd[:1].any() or (is_end[:-1] & is_odd[1:]).any()
    return 0 if has_odd_start else int(np.count_nonzero(is_end))


class Records:
    """The records of tidy text. A record is a line, or several if a quoted cell spans them.

    They end before the first quotation mark that is not closed; ``rest`` holds the text from there.
    """

    def __init__(self, name: str, content: bytes, separator: str, first_line: int) -> None:
        self._name, self._content, self._separator = name, content, _ascii(separator)
        self._codes = codes = np.frombuffer(content, np.uint8)
        self._sign, ends = re.escape(self._separator.encode()), np.flatnonzero(codes == _NEWLINE)
        self.next_line = first_line + len(ends)
        self._lines: range | Array = range(first_line, self.next_line)
        if b'"' in content and (np.flatnonzero(codes == _QUOTE).searchsorted(ends) & 1).any():
            last = np.flatnonzero(np.searchsorted(self._quoted(), ends, "right") % 2 == 0)
            lines = np.append(0, last + 1) + first_line
            ends, self._lines, self.next_line = ends[last], lines[:-1], int(lines[-1])
        self._bounds = np.append(0, ends + 1)
        self._first, self.rest = codes[self._bounds[:-1]], content[self._bounds[-1] :]

    def _quoted(self) -> list[int]:
        """Return where each quoted cell starts and ends. A comment opens none."""
        cell = rb'(?<![^%s\n])%s(" *(?=[%s\r\n]))?' % (self._sign, _QUOTED, self._sign)
        edges: list[int] = []
        for found in re.finditer(rb"(?<![^\n])#[ #][^\n]*|" + cell, self._content):
            if found[1]:
                edges += found.span()
            elif b"\n" in found[0]:
                return [*edges, found.start()]
        return edges

    def row(self, place: int) -> Row:
        text = self._content[self._bounds[place] : self._bounds[place + 1]].decode()
        found = rows_of(self._name, io.StringIO(text, newline=""), self._separator)
        return Row(int(self._lines[place]), found[0].cells if found else [""])

    def blank(self) -> Array:
        first, starts = self._first, self._bounds[:-1]
        blank = (first == _NEWLINE) | (first == _RETURN)
        # The others that may be blank begin with a space of some kind, a separator or "".
        signs = (first <= _QUOTE) | (first == ord(self._separator)) | (first == 0xC2)
        maybe = np.flatnonzero(signs & ~blank)
        if ((first[maybe] != _QUOTE) | (self._codes[starts[maybe] + 1] == _QUOTE)).any():
            empty = rb'\n(?:[ \t\r%s]|""|\xc2\xa0)++(?=\n)' % self._sign
            blank |= np.isin(
                starts, [at.start() for at in re.finditer(empty, b"\n" + self._content)]
            )
        return blank

    def suspects(self, *, subtotals: bool) -> list[int]:
        whole = self._content[: self._bounds[-1]]
        totals = [at.start() for each in _SUBTOTALS * subtotals for at in re.finditer(each, whole)]
        places = self._bounds.searchsorted(totals, "right") - 1
        return sorted({*places, *np.flatnonzero(self._first == _HASH)})

    def select(self, keep: Array) -> tuple[bytes, range | Array]:
        """Return the text and the lines of some of the records."""
        if keep.all():
            return self._content[: self._bounds[-1]], self._lines
        kept = self._codes[: self._bounds[-1]][np.repeat(keep, np.diff(self._bounds))]
        return kept.tobytes(), as_array(self._lines)[keep]


@dataclass
class Block(Piece):
    """A piece of text in which every record is a row of data."""

    name: str
    separator: str
    width: int
    content: bytes
    lines: range | Array

    def cells(self, indices: list[int]) -> list[Cells]:
        return list(map(as_cells, self._parse(indices, pa.dictionary(pa.int32(), pa.string()))))

    def floats(self, index: int, mark: str | None, missing: Iterable[str]) -> Floats:
        spellings = [f(text) for text in (*MISSING, *missing) for f in (str, str.upper, str.title)]
        # Until a mark is known, only whole numbers are plain.
        mark = mark or NO_SEPARATOR
        with contextlib.suppress(pa.ArrowInvalid):
            (column,) = self._parse(
                [index], pa.float64(), null_values=spellings, decimal_point=mark
            )
            return to_numpy(column, np.float64, np.nan), None
        import pyarrow.compute as pc

        (texts,) = self._parse([index], pa.string())
        is_plain = pc.match_substring_regex(texts, rf"^-?\d+([{mark}]\d+)?([eE][-+]?\d\d?)?$")
        plain = pc.replace_substring(texts.filter(is_plain), mark, POINT).cast(pa.float64())
        values, rest = np.empty(len(texts)), to_numpy(is_plain.cast(pa.uint8()), np.uint8, 0) == 0
        values[~rest] = to_numpy(plain, np.float64, np.nan)
        return values, (rest, as_cells(texts.filter(pc.invert(is_plain)).dictionary_encode()))

    def arrays(self, mark: str) -> list[Any]:
        return self._parse(list(range(self.width)), pa.string())

    def _parse(self, indices: list[int], dtype: Any, **conversion: Any) -> list[Any]:
        ragged, wanted = [], list(map(str, indices))

        def note(row: Any) -> str:
            ragged.append(row)
            return "error"

        names, size = list(map(str, range(self.width))), len(self.content) + 1
        read = csv.ReadOptions(use_threads=False, block_size=size, column_names=names)
        parse = csv.ParseOptions(
            delimiter=_ascii(self.separator), newlines_in_values=b'"' in self.content
        )
        convert = csv.ConvertOptions(include_columns=wanted, check_utf8=False, **conversion)
        parse.invalid_row_handler, convert.column_types = note, dict.fromkeys(wanted, dtype)
        try:
            table = csv.read_csv(pa.BufferReader(self.content), read, parse, convert)
        except pa.ArrowInvalid:
            if not ragged:
                raise
            line, found = self.lines[ragged[0].number - 1], ragged[0].actual_columns
            cause = (
                "Is the file cut short" if found < self.width else "Does a cell hold the separator"
            )
            raise DataError(
                f"{self.name}, line {line}: found {plural(found, 'cell')} where the table has "
                f"{plural(self.width, 'column')}. {cause}? Correct it, or check "
                f"{setting('separator')} and {setting('header')}."
            ) from None
        if len(table) != len(self.lines):
            raise unclosed(self.name, f"lines {self.lines[0]} to {self.lines[-1]}")
        return [joined(column.chunks) for column in table.columns]


def unclosed(name: str, where: str) -> DataError:
    return DataError(
        f"{name}, {where}: a quotation mark is out of place or never closed. Is the file cut short?"
    )
