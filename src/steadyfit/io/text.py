"""A file of delimited text: its layout from the first lines, and then its rows in blocks."""

import dataclasses
import itertools
import os
from collections.abc import Iterable, Iterator

from steadyfit.errors import DataError
from steadyfit.io import layout
from steadyfit.io.blocks import Block, Records, count_plain_lines, tidy, unclosed
from steadyfit.io.body import Body
from steadyfit.io.heading import HEAD_ROWS, find_heading
from steadyfit.io.numbers import Style
from steadyfit.io.part import Part, RowList
from steadyfit.io.source import Source, decode
from steadyfit.io.spelling import setting

BLOCK_BYTES = 2**22
# The first block is read cell by cell, so it is short. The last is no shorter, to hold a footer.
END_BYTES = 2**16
_MOST_BYTES_IN_A_CELL = 2**24
_FILLER = b" \t\r\n,;|"


class _Text:
    """A file's text as UTF-8, in runs of whole lines."""

    def __init__(self, source: Source, encoding: str | None, n_head: int) -> None:
        self._source, self._given, self._n_head = source, encoding, n_head
        self.name, self.encodings = source.name, set[str]()
        if b"\0" in source.read(64):
            # UTF-16 cannot be cut at the byte that ends a line.
            self._source, self._given = Source(self.name, self._utf8(source.read())), "utf-8"

    def _utf8(self, content: bytes) -> bytes:
        if self._given is not None or not content.isascii():
            text, encoding = decode(self.name, content, self._given)
            content = text.encode()
            self.encodings |= {encoding} - {"utf-8", "ascii"}
        if b"\0" in content:
            raise DataError(
                f"{self.name} is damaged or is not a table: it holds binary data. If it is UTF-16 "
                f"text, give {setting('encoding', 'utf-16-le')}."
            )
        return content

    def runs(self) -> Iterator[tuple[bytes, bool]]:
        """Yield each run, and whether it is the last. Blank lines stay with the row below them."""
        with self._source.open() as file:
            size, start = file.seek(0, os.SEEK_END), file.seek(0)
            _pass_rows(file, self._n_head)
            wanted = max(file.tell(), END_BYTES)
            while start < size:
                file.seek(start + wanted)
                _pass_rows(file, 1)
                end = size if size - file.tell() < END_BYTES else file.tell()
                file.seek(start)
                yield self._utf8(file.read(end - start)), end == size
                start, wanted = end, BLOCK_BYTES

    def head(self) -> list[str]:
        lines = next(self.runs(), (b"",))[0].splitlines(keepends=True)
        return [line.decode() for line in lines[: _pass_rows(lines, self._n_head)]]


def _pass_rows(lines: Iterable[bytes], count: int) -> int:
    """Take lines until ``count`` of them are not blank, and return how many were taken."""
    filled = (taken for taken, line in enumerate(lines, 1) if line.strip(_FILLER))
    return max(itertools.islice(filled, count), default=0)


def read_text(
    source: Source, separator: str | None, header: int | None, encoding: str | None, style: Style
) -> Part:
    text = _Text(source, encoding, HEAD_ROWS + (header or 0))
    name, head = source.name, text.head()
    if not header and (values := layout.as_list(name, head, separator)):
        return Part(name, [""], lambda: [RowList(values)], style, ["a list on one line"])
    found = layout.with_row_names(name, head, separator) if header in (None, 1) else None
    sign = found[0] if found else separator or layout.find_separator(name, head, style.decimal)
    rows = layout.rows_of(name, head, sign)
    heading = found[1] if found else find_heading(name, rows, header)
    body = Body(name, "line", heading, rows, dataclasses.replace(style, separator=sign))
    width = len(heading.names)

    def blocks() -> Iterator[Block]:
        line, rest = heading.first_line, b""
        for place, (content, is_last) in enumerate(text.runs()):
            if place == 0:
                content = b"".join(content.splitlines(keepends=True)[line - 1 :])
            content = rest + tidy(content, sign, heading.width - width)
            if not body.may_summarise(place, is_last) and (
                size := count_plain_lines(content, sign)
            ):
                yield Block(name, sign, width, content, range(line, line := line + size))
                continue
            records = Records(name, content, sign, line)
            line, rest = records.next_line, records.rest
            if len(rest) > (0 if is_last else _MOST_BYTES_IN_A_CELL):
                raise unclosed(name, f"line {line}")
            keep = body.sift(records, place, is_last)
            yield Block(name, sign, width, *records.select(keep))

    words = {character: word for word, character in layout.SEPARATORS.items()}
    form = [f"{encoding} text" for encoding in text.encodings]
    form += [f"{words.get(sign, repr(sign))}-separated"] * (sign != layout.NO_SEPARATOR)
    return body.part(blocks, form)
