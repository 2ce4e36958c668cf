"""Delimited text of any size, a block at a time. Arrow's parser splits the rows into cells.

It cannot say on which line a row stands, and takes blank lines and comments for rows. So the
lines of a block are found first, and those that hold no data are cut out.
"""

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from steadyfit.errors import DataError
from steadyfit.io.arrow import to_numpy
from steadyfit.io.layout import NO_SEPARATOR
from steadyfit.io.part import Cells
from steadyfit.io.spelling import MISSING, setting
from steadyfit.numerics import Array
from steadyfit.results.display import plural

_NEWLINE, _RETURN, _QUOTE, _HASH = b'\n\r"#'
_QUOTED = rb'"(?:[^"]++|"")*+'


def tidy(content: bytes, separator: str, n_trailing: int) -> bytes:
    """Rewrite what Arrow reads differently from a person. Every line keeps its place."""
    content = content.rstrip(b"\x1a")
    content += b"\n" * (not content.endswith(b"\n"))
    if b"\r" in content:
        codes = np.frombuffer(content, np.uint8)
        if ((codes[:-1] == _RETURN) & (codes[1:] != _NEWLINE)).any():
            content = re.sub(rb"\r\n?", b"\n", content)
    if separator == " ":
        content = content.replace(b"\t", b" ")
    elif not separator.isascii():
        content = content.replace(separator.encode(), NO_SEPARATOR.encode())
    sign = _sign(separator)
    if separator == " " or (b'"' in content and _has_spaced_quotes(content)):
        start = rb"(?<![^%s\n])" % sign
        content = re.sub(rb'%s(?: *+(%s")| ++)| ++(?=[\r\n])' % (start, _QUOTED), rb"\1", content)
    if n_trailing:
        content = re.sub(rb'(?:%s(?: |"")*+){%d}(?=\r?\n)' % (sign, n_trailing), b"", content)
    return content


def delimiter(separator: str) -> str:
    return separator if separator.isascii() else NO_SEPARATOR


def _sign(separator: str) -> bytes:
    return re.escape(delimiter(separator).encode())


def _has_spaced_quotes(content: bytes) -> bool:
    codes = np.frombuffer(content, np.uint8)
    return bool(((codes[:-1] == ord(" ")) & (codes[1:] == _QUOTE)).any())


class Records:
    """The records of tidy text. A record is a line, or several if a quoted cell spans them.

    They end before the first quotation mark that is not closed; ``rest`` holds the text from there.
    """

    def __init__(self, content: bytes, separator: str, first_line: int) -> None:
        self._content, self._separator = content, separator
        self._codes = np.frombuffer(content, np.uint8)
        ends = np.flatnonzero(self._codes == _NEWLINE)
        self.lines: range | Array = range(first_line, first_line + len(ends))
        self.next_line = self.lines.stop
        if b'"' in content and (np.flatnonzero(self._codes == _QUOTE).searchsorted(ends) & 1).any():
            last = np.flatnonzero(self._outside_cells(ends))
            lines = np.append(0, last + 1) + first_line
            ends, self.lines, self.next_line = ends[last], lines[:-1], int(lines[-1])
        self._bounds = np.append(0, ends + 1)
        self.rest = content[self._bounds[-1] :]

    def _outside_cells(self, ends: Array) -> Array:
        sign, edges = _sign(self._separator), []
        # A comment may hold a quotation mark that opens nothing.
        cell = rb'(?<![^\n])#[ #][^\n]*|(?<![^%s\n])%s(" *(?=[%s\r\n]))?' % (sign, _QUOTED, sign)
        for found in re.finditer(cell, self._content):
            if found[1]:
                edges += found.span()
            elif found[0].startswith(b'"') and (b"\n" in found[0]):
                edges.append(found.start())
                break
        return np.searchsorted(edges, ends, "right") % 2 == 0

    def text(self, place: int) -> str:
        return self._content[self._bounds[place] : self._bounds[place + 1]].decode()

    def holding(self, *patterns: bytes) -> Array:
        """Return which records match any of some patterns."""
        starts = [found.start() for each in patterns for found in re.finditer(each, self._content)]
        return np.isin(np.arange(len(self.lines)), self._bounds.searchsorted(starts, "right") - 1)

    def odd(self) -> tuple[Array, Array]:
        """Return which records are blank, and the places of those that begin with #."""
        starts = self._bounds[:-1]
        first = self._codes[starts]
        blank = (first == _NEWLINE) | (first == _RETURN)
        # The others that may be blank begin with a space of some kind, a separator or "".
        signs = (first <= _QUOTE) | (first == ord(delimiter(self._separator))) | (first == 0xC2)
        maybe = np.flatnonzero(signs & ~blank)
        if ((first[maybe] != _QUOTE) | (self._codes[starts[maybe] + 1] == _QUOTE)).any():
            empty = rb'\n(?:[ \t\r%s]|""|\xc2\xa0)++(?=\n)' % _sign(self._separator)
            found = [match.start() for match in re.finditer(empty, b"\n" + self._content)]
            blank |= np.isin(starts, found)
        return blank, np.flatnonzero(first == _HASH)

    def select(self, keep: Array) -> tuple[bytes, range | Array]:
        """Return the text and the lines of some of the records."""
        if keep.all():
            return self._content[: self._bounds[-1]], self.lines
        kept = self._codes[: self._bounds[-1]][np.repeat(keep, np.diff(self._bounds))]
        lines = (
            np.flatnonzero(keep) + self.lines[0]
            if isinstance(self.lines, range)
            else self.lines[keep]
        )
        return kept.tobytes(), lines


@dataclass(frozen=True)
class Block:
    """A piece of text in which every record is a row of data."""

    name: str
    separator: str
    width: int
    content: bytes
    lines: range | Array

    def cells(self, indices: list[int]) -> list[Cells]:
        columns = self._parse(indices, pa.dictionary(pa.int32(), pa.string()))
        return [Cells(c.dictionary.to_pylist(), to_numpy(c.indices, np.int32, 0)) for c in columns]

    def floats(self, index: int, mark: str | None, missing: Iterable[str]) -> Array | None:
        spellings = [f(text) for text in (*MISSING, *missing) for f in (str, str.upper, str.title)]
        with contextlib.suppress(pa.ArrowInvalid):
            # Until a mark is known, only whole numbers are plain.
            options = {"null_values": spellings, "decimal_point": mark or NO_SEPARATOR}
            return to_numpy(self._parse([index], pa.float64(), **options)[0], np.float64, np.nan)
        return None

    def arrays(self, mark: str) -> list[Any]:
        return self._parse(list(range(self.width)), pa.string())

    def _parse(self, indices: list[int], dtype: Any, **conversion: Any) -> list[Any]:
        ragged = []

        def note(row: Any) -> str:
            ragged.append(row)
            return "error"

        wanted = list(map(str, indices))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(self.content),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=len(self.content) + 1,
                    column_names=list(map(str, range(self.width))),
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=delimiter(self.separator), newlines_in_values=True, invalid_row_handler=note
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    include_columns=wanted,
                    column_types=dict.fromkeys(wanted, dtype),
                    **conversion,
                ),
            )
        except pa.ArrowInvalid:
            if not ragged:
                raise
            raise self._ragged(self.lines[ragged[0].number - 1], ragged[0].actual_columns) from None
        if len(table) != len(self.lines):
            raise unclosed(self.name, f"lines {self.lines[0]} to {self.lines[-1]}")
        return [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]

    def _ragged(self, line: int, found: int) -> DataError:
        cause = (
            "Is the file cut short?" if found < self.width else "Does a cell hold the separator?"
        )
        return DataError(
            f"{self.name}, line {line}: found {plural(found, 'cell')} where the table has "
            f"{plural(self.width, 'column')}. {cause} Correct it, or check "
            f"{setting('separator')} and {setting('header')}."
        )


def unclosed(name: str, where: str) -> DataError:
    return DataError(
        f"{name}, {where}: a quotation mark is out of place or never closed. Is the file cut short?"
    )
