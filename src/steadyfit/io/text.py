"""A file of delimited text: its layout from the first lines, and then its rows in blocks."""

import dataclasses
import io
import itertools
import os
from collections import Counter
from collections.abc import Iterator

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io.blocks import Block, Records, delimiter, tidy, unclosed
from steadyfit.io.body import SUMMARY, Body
from steadyfit.io.heading import HEAD_ROWS, Heading, Row, find_heading
from steadyfit.io.layout import (
    NO_SEPARATOR,
    SEPARATORS,
    as_list,
    find_separator,
    rows_of,
    with_row_names,
)
from steadyfit.io.numbers import Style
from steadyfit.io.part import Part, RowList
from steadyfit.io.source import Source, decode
from steadyfit.io.spelling import setting

BLOCK_BYTES = 2**22
# The first block is read cell by cell, so it is short. The last is no shorter, to hold a footer.
END_BYTES = 2**16
_MOST_BYTES_IN_A_CELL = 2**24
# A pattern that begins with plain letters is found much sooner.
_TOTALS = rb"otal(?<=[b -][tT]otal)", rb"OTAL(?<=[B -]TOTAL)"


class Text:
    """A file's text as UTF-8, in runs of whole lines."""

    def __init__(self, source: Source, encoding: str | None, n_top_lines: int) -> None:
        self._source, self._given, self._n_top_lines = source, encoding, n_top_lines
        self.name, self.encodings = source.name, set[str]()
        if b"\0" in source.read(64):
            # UTF-16 cannot be cut at the byte that ends a line.
            self._source, self._given = Source(self.name, self._utf8(source.read())), "utf-8"

    def _utf8(self, content: bytes) -> bytes:
        if self._given is None and content.isascii():
            return content
        text, encoding = decode(self.name, content, self._given)
        self.encodings |= {encoding} - {"utf-8", "ascii"}
        return text.encode()

    def runs(self) -> Iterator[tuple[bytes, bool]]:
        """Yield each run, and whether it is the last."""
        with self._source.open() as file:
            size, start = file.seek(0, os.SEEK_END), file.seek(0)
            filled = (line for line in file if line.strip(b" \t\r\n,;|"))
            sum(1 for _ in itertools.islice(filled, self._n_top_lines))
            wanted = max(file.tell(), END_BYTES)
            while start < size:
                file.seek(start + wanted - 1)
                file.readline()
                end = size if size - file.tell() < END_BYTES else file.tell()
                file.seek(start)
                content = self._utf8(file.read(end - start))
                if b"\0" in content:
                    raise DataError(
                        f"{self.name} is damaged or is not a table: it holds binary data. If it "
                        f"is UTF-16 text, give {setting('encoding', 'utf-16-le')}."
                    )
                yield content, end == size
                start, wanted = end, BLOCK_BYTES


def read_text(
    source: Source, separator: str | None, header: int | None, encoding: str | None, style: Style
) -> Part:
    name, n_top_lines = source.name, HEAD_ROWS + (header or 0)
    text = Text(source, encoding, n_top_lines)
    head = []
    for line in io.StringIO(next(text.runs(), (b"",))[0].decode(), newline=""):
        head.append(line)
        if not (n_top_lines := n_top_lines - bool(line.strip(" \t\r\n,;|"))):
            break
    if not header and (values := as_list(name, head, separator)):
        return Part(name, [""], lambda: [RowList(values)], style, ["a list on one line"])
    if header in (None, 1) and (found := with_row_names(name, head, separator)):
        separator, heading = found
        rows = rows_of(name, head, separator)
    else:
        separator = separator or find_separator(name, head, style.decimal)
        heading = find_heading(name, rows := rows_of(name, head, separator), header)
    body = Body(name, "line", heading, rows, dataclasses.replace(style, separator=separator))
    words = {sign: word for word, sign in SEPARATORS.items()}
    form = [f"{encoding} text" for encoding in text.encodings]
    form += [f"{words.get(separator, repr(separator))}-separated"] * (separator != NO_SEPARATOR)
    skipped: Counter[str] = Counter()
    return Part(
        name,
        heading.names,
        lambda: _blocks(text, separator, heading, body, skipped),
        body.style,
        form + heading.describe("line"),
        units=heading.units,
        skipped=skipped,
    )


def _blocks(
    text: Text, separator: str, heading: Heading, body: Body, skipped: Counter[str]
) -> Iterator[Block]:
    width, line, rest, gap = len(heading.names), heading.first_line, b"", 0
    counts: Counter[str] = Counter()
    for place, (content, is_last) in enumerate(text.runs()):
        if place == 0:
            content = b"".join(content.splitlines(keepends=True)[line - 1 :])
        records = Records(
            rest + tidy(content, separator, max(heading.width - width, 0)), separator, line
        )
        line, rest = records.next_line, records.rest
        if len(rest) > (0 if is_last else _MOST_BYTES_IN_A_CELL):
            raise unclosed(text.name, f"line {line}")

        def row(record: int, records: Records = records) -> Row:
            lines = io.StringIO(records.text(record), newline="")
            found = rows_of(text.name, lines, delimiter(separator))
            return Row(int(records.lines[record]), found[0].cells if found else [""])

        blank, hashed = records.odd()
        keep = ~blank
        comments = [record for record in hashed.tolist() if body.is_comment(row(record))]
        keep[comments] = False
        filled = np.flatnonzero(keep)
        if filled.size:
            gaps = (
                np.diff(np.cumsum(blank)[filled], prepend=-gap)
                if gap or blank.any()
                else np.zeros(len(filled), dtype=np.int8)
            )
            # Subtotals show at one end of a table or the other, if it has any.
            search = place == 0 or is_last or counts[SUMMARY]
            totals = np.flatnonzero(records.holding(*_TOTALS)[filled]).tolist() if search else []
            keep[filled] = body.sift(
                gaps,
                lambda i, filled=filled: row(filled[i]),
                counts,
                ends=(place == 0, is_last),
                totals=totals,
            )
            counts["blank line"] += int(gaps.sum())
        gap = int(blank[filled[-1] :].sum()) if filled.size else gap + int(blank.sum())
        counts["comment"] += len(comments)
        yield Block(text.name, separator, width, *records.select(keep))
    skipped.clear()
    skipped.update(counts)
