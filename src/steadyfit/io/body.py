"""Which rows below the heading are not data: summaries, notes, and other tables."""

import dataclasses
import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from steadyfit.errors import DataError
from steadyfit.io.heading import Heading, Row
from steadyfit.io.numbers import Evidence, Style
from steadyfit.io.spelling import Kind, as_text, holds_dates, is_blank, kind_of, quoted
from steadyfit.io.units import holds_numbers, seconds, split_unit
from steadyfit.numerics import Array

SUMMARY, NOTE = "summary row", "closing note"
# Summaries and notes are looked for among this many rows at each end.
_END_ROWS = 40
_STATISTIC = re.compile(
    r"(grand |overall |sub ?)?totals?|sum|(overall )?(mean|average)|avg|median|variance|iqr"
    r"|(std?|standard) ?(dev(iation)?|err(or)?)|m(in|ax)imum|(25|50|75) ?%"
    r"|summe|gesamt|mittelwert|durchschnitt|somme|moyenne|promedio|suma|totale|totaal|合計|合计"
)
# These also name people, places and things.
_PERHAPS_STATISTIC = re.compile(
    r"min|max|n|count|sd|std|se|sem|var|cv|range|mode|all|overall|q[13]|p\d\d"
    r"|(total|sum|mean|average|avg|median|min|max) .+"
)
_SUBTOTAL = re.compile(r"sub ?total.*|(?!grand )(.+) total")


class Body:
    """Judges rows by those at the head of the table."""

    def __init__(self, name: str, unit: str, heading: Heading, head: list[Row], style: Style):
        self._name, self._unit, self._heading = name, unit, heading
        below = [row for row in head if row.line >= heading.first_line]
        self._head = [row for row in below if len(row.cells) >= len(heading.names)]
        columns = list(zip(*(row.cells for row in self._head), strict=False))
        self._numeric = [index for index, column in enumerate(columns) if holds_numbers(column)]
        # In a double-spaced file, one blank line sets nothing apart.
        steps = sorted(b.line - a.line for a, b in itertools.pairwise(below))
        self._spacing = steps[len(steps) // 4] if len(steps) > 2 else 1
        marks: set[str] = set()
        for index in self._numeric:
            # 10.100.200.201 proves nothing of other columns, but 1,5 does.
            marks |= Evidence({c.strip() for c in columns[index] if isinstance(c, str)}).shown
        self.style = dataclasses.replace(style, elsewhere=marks.pop() if len(marks) == 1 else None)

    def is_comment(self, row: Row) -> bool:
        fits = row.filled > 1 and len(row.cells) == self._heading.width
        return row.is_comment and (not fits or self.style.separator == " ")

    def sift(
        self,
        gaps: Array,
        row_at: Callable[[int], Row],
        skipped: Counter[str],
        *,
        ends: tuple[bool, bool] = (True, True),
        totals: Sequence[int] = (),
    ) -> Array:
        """Return which rows of a run are data, and count the others in ``skipped``.

        ``gaps`` holds the number of blank lines above each row. ``ends`` says whether the run
        begins and ends the table. ``totals`` holds the rows that may be subtotals.
        """
        count, apart = len(gaps), gaps >= self._spacing
        keep = np.ones(count, dtype=bool)
        for place in totals:
            keep[place] = not (place and self._is_subtotal(row_at(place), row_at(place - 1)))
        reach, notes = min(_END_ROWS, count - 1), 0
        if ends[1]:
            last = [row_at(place) for place in range(count - 1 - reach, count)]
            size, notes = self._footer(last, apart[count - 1 - reach :])
            keep[count - size :] = False
        if ends[0] and count > 2:
            first = list(itertools.takewhile(self._names_statistic, map(row_at, range(reach))))
            if 2 * len(first) < count and any(_STATISTIC.fullmatch(_label(r)) for r in first):
                keep[: len(first)] = False
        skipped.update({SUMMARY: count - int(keep.sum()) - notes, NOTE: notes})
        for place in np.flatnonzero(apart & keep).tolist():
            self._refuse_heading(row_at(place))
        return keep

    def _footer(self, rows: list[Row], apart: Array) -> tuple[int, int]:
        """Return how many of these last rows are not data, and how many of those are notes."""
        start = len(rows)
        while start > 1 and (
            self._is_words(rows[start - 1]) or self._names_statistic(rows[start - 1])
        ):
            start -= 1
        # Words alone are a row with missing values, unless a gap or a summary comes first.
        for first in range(start, len(rows)):
            run = rows[first:]
            named = [row for row in run if self._names_statistic(row)]
            if apart[first] or (run[0] in named and self._is_sure(named, rows[:first])):
                return len(run), len(run) - len(named)
        return 0, 0

    def _is_sure(self, named: list[Row], above: list[Row]) -> bool:
        """Whether rows that may name statistics do. One Max may be a person among others."""
        labels = list(map(_label, named))
        if len(set(labels)) < len(labels):
            return False
        if _STATISTIC.fullmatch(labels[0]):
            return True
        if any(_label(row).split()[:1] == labels[0].split()[:1] for row in above):
            return False
        leads = [_lead(row) for row in above]
        has_names = (
            2 * len(set(leads)) > len(leads) and not holds_numbers(leads) and not holds_dates(leads)
        )
        return (
            any(map(_STATISTIC.fullmatch, labels))
            or {"min", "max"} <= set(labels)
            or (not has_names and len(labels[0]) > 2)
        )

    def _names_statistic(self, row: Row) -> bool:
        """Whether a row is a statistic's name and then only values. A name that recurs is data."""
        if not _is_statistic(_label(row)) or self._recurs(row):
            return False
        rest = [text for text in map(as_text, row.cells) if kind_of(text) is not Kind.MISSING][1:]
        return bool(rest) and all(_is_value(text) or _is_statistic(_words(text)) for text in rest)

    def _is_subtotal(self, row: Row, above: Row) -> bool:
        """Whether this is Subtotal, or North Total below a row of North, as spreadsheets write."""
        found = _SUBTOTAL.fullmatch(_label(row))
        if not (found and found[1]):
            return bool(found)
        return found[1] in map(_words, map(as_text, above.cells)) and not self._recurs(row)

    def _recurs(self, row: Row) -> bool:
        lead = _lead(row)
        return any(_lead(other) == lead and other.line != row.line for other in self._head)

    def _is_words(self, row: Row) -> bool:
        """Whether a row is one cell of text that is no label of the data, in a wider table."""
        lead = _lead(row)
        return (
            row.filled == 1 < len(self._heading.names)
            and not self._recurs(row)
            and not (_is_value(lead) or holds_dates([lead]) or self.style.skips(lead))
            and not self._is_like_labels(lead)
        )

    def _is_like_labels(self, text: str) -> bool:
        """Whether this is S12 among S10 and S11."""
        shape = re.sub(r"\d+", "0", text)
        return sum(re.sub(r"\d+", "0", _lead(row)) == shape for row in self._head) > 1

    def _refuse_heading(self, row: Row) -> None:
        """Refuse a title or a row of names that stands apart, with more rows below it."""
        texts = [as_text(cell) for cell in row.cells]
        values = [texts[index] for index in self._numeric if index < len(texts)]
        is_names = not any(_is_value(text) or self.style.skips(text) for text in values) and (
            len(values) > 1 or (len(texts) > 1 and texts[0] in self._heading.names[:1])
        )
        if is_names or self._is_words(row):
            lead, unit = _lead(row), self._unit
            raise DataError(
                f"{self._name} holds two tables: one from {unit} {self._heading.first_line}, and "
                f"another under {quoted(lead)} on {unit} {row.line}. Save the one to be fitted "
                f"by itself. If they are one table, delete that {unit}."
            )


def _lead(row: Row) -> str:
    return next((as_text(cell) for cell in row.cells if not is_blank(cell)), "")


def _words(text: str) -> str:
    return " ".join(re.sub(r"[(\[].*[)\]]|[-_.:=*]", " ", text.casefold()).split())


def _label(row: Row) -> str:
    return _words(_lead(row))


def _is_value(text: str) -> bool:
    return kind_of(text) is not Kind.TEXT or bool(split_unit(text)[1]) or seconds(text) is not None


def _is_statistic(label: str) -> bool:
    return bool(_STATISTIC.fullmatch(label) or _PERHAPS_STATISTIC.fullmatch(label))
