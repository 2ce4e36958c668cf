"""A column of cells as floats, with the decimal mark that its own cells prove."""

import math
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from steadyfit.io.affixes import split_inequality, split_unit
from steadyfit.io.spelling import COMMA, POINT, Cell, is_missing, number, quoted
from steadyfit.numerics import Array

_OTHER = {POINT: COMMA, COMMA: POINT}
_TIME = re.compile(r"\d:\d\d\b|^\d{4}-\d\d-\d\d")


class BadCell(Exception):
    """A cell that cannot be read. The table knows its line, and reports it."""

    def __init__(self, text: str, problem: str) -> None:
        super().__init__(f"{quoted(text)} {problem}")
        self.text = text


@dataclass(frozen=True)
class Style:
    """What is known of a file's numbers before a column is read.

    ``decimal`` is the mark that the user gave, ``elsewhere`` the one that the head of the file
    proves, and ``missing`` the user's own spellings of a missing value, in folded case.
    """

    decimal: str | None = None
    elsewhere: str | None = None
    separator: str | None = None
    missing: Collection[str] = ()

    def skips(self, text: str) -> bool:
        return is_missing(text) or text.casefold() in self.missing


class Evidence:
    """Distinct cells, sorted by what they say of the decimal mark."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.proofs: dict[str, list[str]] = {POINT: [], COMMA: []}
        self.two_way: list[str] = []
        self.unmarked: list[float] = []
        for text in texts:
            with_point, with_comma = number(text, POINT), number(text, COMMA)
            if with_point is None:
                if with_comma is not None:
                    self.proofs[COMMA].append(text)
            elif with_comma is None:
                self.proofs[POINT].append(text)
            elif with_point != with_comma:
                self.two_way.append(text)
            else:
                self.unmarked.append(with_point)

    @property
    def proven(self) -> str | None:
        """The mark that most cells need, if any needs one."""
        mark = max(self.proofs, key=lambda mark: len(self.proofs[mark]))
        return mark if self.proofs[mark] else None

    def mark(self, style: Style) -> str | None:
        """Return the decimal mark, or None if no cell has one; raise if it is ambiguous."""
        if proven := self.proven:
            # Beside 2,5 a lone 1.500 may be a slip; beside 1.234,5 it is in keeping.
            if not any(_OTHER[proven] in text for text in self.proofs[proven]):
                self._refuse(text for text in self.two_way if proven not in text)
            return proven
        if not self.two_way:
            return None
        mark = POINT if POINT in self.two_way[0] else COMMA
        self._refuse(text for text in self.two_way if mark not in text)
        if style.elsewhere == mark or (mark, style.separator) == (POINT, ","):
            return mark
        if self._looks_grouped():
            if style.elsewhere:
                return style.elsewhere
        elif mark == (style.elsewhere or (COMMA if style.separator == ";" else POINT)):
            return mark
        raise _ambiguous(self.two_way[0])

    def _looks_grouped(self) -> bool:
        """Whether whole numbers stand beside the likes of 1.500 as they would in a grouped column.

        A writer of three decimals puts them on every value; one that groups thousands leaves
        values under 1000 bare, and no others.
        """
        if any(1000 <= abs(value) < math.inf for value in self.unmarked):
            return False
        signs = {text[0] in "-−" for text in self.two_way}
        return any(0 < abs(value) < 1000 and (value < 0) in signs for value in self.unmarked)

    @staticmethod
    def _refuse(texts: Iterable[str]) -> None:
        for text in texts:
            raise _ambiguous(text)


def _ambiguous(text: str) -> BadCell:
    return BadCell(
        text,
        f"is ambiguous: it is {number(text, POINT):g} with --decimal point, and "
        f"{number(text, COMMA):g} with --decimal comma. Give one of these options.",
    )


def parse(cells: Sequence[Cell], style: Style) -> tuple[Array, str | None]:
    """Return the values, with NaN for missing ones, and the decimal mark if one was needed."""
    texts = {cell: cell.strip() for cell in cells if isinstance(cell, str)}
    given = [text for text in dict.fromkeys(texts.values()) if not style.skips(text)]
    mark = style.decimal or Evidence(given).mark(style)
    known = {text: number(text, mark or POINT) for text in given}
    if unread := [text for text, value in known.items() if value is None]:
        raise _not_a_number(unread[0], mark or POINT, len(unread) - 1)
    values = [known.get(texts[cell], math.nan) if isinstance(cell, str) else cell for cell in cells]
    return without_sentinels(np.array(values, dtype=float), style, mark or POINT), mark


def without_sentinels(values: Array, style: Style, mark: str) -> Array:
    """Blank the numbers that the user calls missing, so that -999 also covers -999.0."""
    sentinels = [value for text in style.missing if (value := number(text, mark)) is not None]
    return np.where(np.isin(values, sentinels), math.nan, values) if sentinels else values


def _not_a_number(text: str, mark: str, others: int) -> BadCell:
    if number(text, _OTHER[mark]) is not None:
        name = "point" if mark == POINT else "comma"
        return BadCell(
            text, f"does not suit the column's decimal {name}. Correct it, or check --decimal."
        )
    if _TIME.search(text):
        return BadCell(
            text,
            "is not a number but a time or a date. Convert it to a number in the unit you want.",
        )
    sign, rest = split_inequality(text)
    if sign and split_unit(rest)[0][-1].isdigit():
        return BadCell(
            text,
            "is not a number but a limit. To fit such cells as censored values, give "
            "--inequalities to fit or compare.",
        )
    if number(text.strip("()").removesuffix("-"), mark) is not None:
        return BadCell(
            text, "is not a number as it stands. If it is negative, save it with a leading minus."
        )
    if unit := split_unit(text)[1]:
        return BadCell(
            text,
            f"is not a number: {quoted(unit)} is read as a unit only if the whole column has it. "
            "Correct it, or write every value in one unit.",
        )
    more = f" (nor {'is 1 other text' if others == 1 else f'are {others:,} other texts'})"
    return BadCell(
        text,
        f"is not a number{more if others else ''}. Correct it, or give --missing {quoted(text)} "
        "to leave such rows out of the fit. If they stand for values past a limit, as timeouts "
        "do, leaving them out biases the fit: write them like >30000 and give --inequalities, "
        "which fits them as censored.",
    )
