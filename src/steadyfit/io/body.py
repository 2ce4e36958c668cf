"""Which rows below the heading are not data: comments, summaries, notes, and other tables."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io.heading import Heading, Row
from steadyfit.io.numbers import Evidence, Style
from steadyfit.io.part import Part, Piece
from steadyfit.io.spelling import Kind, as_text, holds_dates, kind_of, quoted
from steadyfit.io.units import holds_numbers, seconds, split_unit
from steadyfit.numerics import Array

SUMMARY, NOTE = "summary row", "closing note"
# Summaries and notes are looked for among this many rows at each end.
_END_ROWS = 40
_STATISTIC = re.compile(
    r"(grand |overall |sub ?)?totals?|sum|(overall )?(mean|average)|avg|median|variance|iqr"
    r"|(std?|standard) ?(dev(iation)?|err(or)?)|m(in|ax)imum"
    r"|summe|gesamt|mittelwert|durchschnitt|somme|moyenne|promedio|totale|totaal|合計|合计"
)
# These also name people, places and things.
_PERHAPS_STATISTIC = re.compile(
    r"min|max|n|count|sd|std|se|sem|var|cv|range|mode|all|overall|q[13]|p\d\d|(25|50|75)%"
    r"|(total|sum|mean|average|avg|median|min|max) .+"
)
_SUBTOTAL = re.compile(r"sub ?total.*|(?!grand )(.+) total")


class Run(Protocol):
    """Consecutive rows of a file, of which few are looked at closely."""

    def row(self, place: int) -> Row: ...

    def blank(self) -> Array: ...

    def suspects(self, *, subtotals: bool) -> Iterable[int]:
        """Return the rows that may be comments and, if asked, those that may be subtotals."""


class Body:
    """Judges rows by those at the head of the table."""

    def __init__(self, name: str, unit: str, heading: Heading, head: list[Row], style: Style):
        self._name, self._unit, self._heading = name, unit, heading
        below = [row for row in head if row.line >= heading.first_line]
        self._leads = {row.line: _lead(row) for row in below}
        full = (row.cells for row in below if len(row.cells) >= len(heading.names))
        columns = list(zip(*full, strict=False))
        self._numeric = [index for index, column in enumerate(columns) if holds_numbers(column)]
        # In a double-spaced file, one blank line sets nothing apart.
        steps = sorted(b - a for a, b in itertools.pairwise(self._leads))
        self._spacing = steps[len(steps) // 4] if len(steps) > 2 else 1
        self._skipped: dict[int, Counter[str]] = {}
        # 10.100.200.201 proves nothing of other columns, but 1,5 does.
        texts = {c.strip() for index in self._numeric for c in columns[index] if isinstance(c, str)}
        marks = Evidence(texts).shown
        self._style = dataclasses.replace(style, elsewhere=marks.pop() if len(marks) == 1 else None)

    def part(self, pieces: Callable[[], Iterable[Piece]], form: list[str]) -> Part:
        heading, skipped = self._heading, self._skipped.values()
        form = form + heading.describe(self._unit)
        return Part(
            self._name, heading.names, pieces, self._style, form, self._unit, heading.units, skipped
        )

    def may_summarise(self, place: int, is_last: bool) -> bool:
        """Whether a run is searched for summaries. A table with subtotals shows some early."""
        return is_last or place == 0 or self._skipped[0][SUMMARY] > 0

    def sift(self, run: Run, place: int = 0, is_last: bool = True) -> Array:
        """Return which rows are data in the run at this place in the file, and count the others."""
        blank = run.blank()
        keep, counts = ~blank, Counter[str]()
        subtotals = self.may_summarise(place, is_last)
        for suspect in filter(keep.__getitem__, run.suspects(subtotals=subtotals)):
            if kind := self._kind(run.row(suspect), run.row(max(suspect - 1, 0))):
                keep[suspect] = False
                counts[kind] += 1
        if keep.any() and (place == 0 or is_last or blank.any()):
            rows = np.flatnonzero(keep)
            gaps = np.diff(np.cumsum(blank)[rows], prepend=0)
            counts[f"blank {self._unit}"], apart = int(gaps.sum()), gaps >= self._spacing
            first = itertools.takewhile(self._names_statistic, map(run.row, rows[:_END_ROWS]))
            top = list(map(_label, first)) if place == 0 else []
            if 2 * len(top) < len(rows) and any(map(_STATISTIC.fullmatch, top)):
                keep[rows[: len(top)]] = False
                counts[SUMMARY] += len(top)
            if is_last:
                footer = self._footer(list(map(run.row, rows[-_END_ROWS:])), apart[-_END_ROWS:])
                keep[rows[len(rows) - len(footer) :]] = False
                counts.update(footer)
            for suspect in rows[apart & keep[rows]]:
                self._refuse_heading(run.row(suspect))
        self._skipped[place] = counts
        return keep

    def _kind(self, row: Row, above: Row) -> str | None:
        """Know a comment, and a Subtotal or the North Total that follows the rows of North."""
        fits = row.filled > 1 and len(row.cells) == self._heading.width
        if row.is_comment and (not fits or self._style.separator == " "):
            return "comment"
        found = _SUBTOTAL.fullmatch(_label(row))
        if found and found[1]:
            follows = found[1] in map(_words, map(as_text, above.cells))
            return SUMMARY if follows and not self._recurs(row) else None
        return SUMMARY if found else None

    def _footer(self, rows: list[Row], apart: Array) -> list[str]:
        """Return the kinds of the last of these rows that are not data."""
        odd = itertools.takewhile(
            lambda r: self._is_words(r) or self._names_statistic(r), rows[:0:-1]
        )
        # Words alone are a row with missing values, unless a gap or a summary comes first.
        for first in range(len(rows) - len(list(odd)), len(rows)):
            kinds = [NOTE if row.filled == 1 else SUMMARY for row in rows[first:]]
            if apart[first] or (kinds[0] == SUMMARY and _is_summary(rows[first:], rows[:first])):
                return kinds
        return []

    def _names_statistic(self, row: Row) -> bool:
        """Whether a row is a statistic's name and then only values. A name that recurs is data."""
        if not _is_statistic(_lead(row)) or self._recurs(row):
            return False
        rest = [text for text in map(as_text, row.cells) if kind_of(text) is not Kind.MISSING][1:]
        return bool(rest) and all(_is_value(text) or _is_statistic(text) for text in rest)

    def _recurs(self, row: Row, key: Callable[[str], str] = str) -> bool:
        own = key(_lead(row))
        return any(key(lead) == own for line, lead in self._leads.items() if line != row.line)

    def _is_words(self, row: Row) -> bool:
        """Whether a row of a wider table is one cell of text, unlike the labels of the data."""
        lead = _lead(row)
        if not row.filled == 1 < len(self._heading.names) or _is_value(lead) or holds_dates([lead]):
            return False
        return not self._recurs(row, lambda text: re.sub(r"\d+", "0", text))

    def _refuse_heading(self, row: Row) -> None:
        """Refuse a title or a row of names that stands apart, with more rows below it."""
        texts = list(map(as_text, row.cells))
        values = [texts[index] for index in self._numeric if index < len(texts)]
        has_values = any(_is_value(text) or self._style.skips(text) for text in values)
        is_names = len(values) > 1 or (len(texts) > 1 and texts[0] == self._heading.names[0])
        if (is_names and not has_values) or self._is_words(row):
            raise DataError(
                f"{self._name} holds two tables: one from {self._unit} {self._heading.first_line}, "
                f"and another under {quoted(_lead(row))} on {self._unit} {row.line}. Save the one "
                f"to be fitted by itself. If they are one table, delete that {self._unit}."
            )


def _is_summary(rows: list[Row], above: list[Row]) -> bool:
    """Whether rows that may name statistics do. One Max may be a person among others."""
    labels, leads = list(map(_label, rows)), list(map(_lead, above))
    if len(set(labels)) < len(labels):
        return False
    if _STATISTIC.fullmatch(labels[0]) or {"min", "max"} <= set(labels):
        return True
    is_odd = 2 * len(set(leads)) <= len(leads) or holds_numbers(leads) or holds_dates(leads)
    is_unlike = is_odd or not labels[0].isalpha() or labels[0] in ("n", "count")
    return is_unlike and (labels[0] in ("min", "max") or any(map(_STATISTIC.fullmatch, labels)))


def _lead(row: Row) -> str:
    return next(filter(None, map(as_text, row.cells)), "")


def _words(text: str) -> str:
    return " ".join(re.sub(r"[(\[].*[)\]]|[-_.:=*]", " ", text.casefold()).split())


def _label(row: Row) -> str:
    return _words(_lead(row))


def _is_value(text: str) -> bool:
    return kind_of(text) is not Kind.TEXT or bool(split_unit(text)[1]) or seconds(text) is not None


def _is_statistic(text: str) -> bool:
    return bool(_STATISTIC.fullmatch(_words(text)) or _PERHAPS_STATISTIC.fullmatch(_words(text)))
