"""A column's cells as floats, with the unit and the decimal mark that its own cells prove."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from steadyfit.io.spelling import (
    COMMA,
    MARK_NAMES,
    POINT,
    Cell,
    is_missing,
    number,
    quoted,
    setting,
)
from steadyfit.io.units import DURATION, has_unit, seconds, split_inequality, split_unit
from steadyfit.numerics import Array
from steadyfit.voice import say

_OTHER = {POINT: COMMA, COMMA: POINT}
_TIME = re.compile(r"\d:\d\d\b|^\d{4}-\d\d-\d\d")


class BadCell(Exception):
    """A cell that cannot be read. ``text`` is what `Notation.bare` left of it."""

    def __init__(self, text: str, problem: str) -> None:
        self.text, self.problem = text, problem


class Ambiguous(BadCell):
    def __init__(self, text: str) -> None:
        point, comma = (
            f"{number(text, mark):g} with {setting('decimal', name)}"
            for mark, name in MARK_NAMES.items()
        )
        super().__init__(text, f"is ambiguous: it is {point}, and {comma}. Give one of these.")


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

    def without_sentinels(self, values: Array, mark: str | None = None) -> Array:
        """Blank the numbers that the user calls missing, so that -999 also covers -999.0."""
        found = [x for text in self.missing if (x := number(text, mark or POINT)) is not None]
        return np.where(np.isin(values, found), math.nan, values) if found else values


class Evidence:
    """What the cells seen so far say of the decimal mark."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self.proofs: Counter[str] = Counter()
        # The marks that some proof holds, and those whose proof also groups its thousands.
        self.shown: set[str] = set()
        self._grouped: set[str] = set()
        # The first cell like 1.500, by its mark and by whether it is negative.
        self._two_way: dict[tuple[str, bool], str] = {}
        # Of whole numbers: whether any reaches 1000, and whether those below it are negative.
        self._has_large, self._small_signs = False, set[bool]()
        self.add(texts)

    def add(self, texts: Iterable[str]) -> None:
        for text in texts:
            with_point, with_comma = number(text, POINT), number(text, COMMA)
            if (with_point is None) != (with_comma is None):
                mark = COMMA if with_point is None else POINT
                self.proofs[mark] += 1
                if mark in text:
                    self.shown.add(mark)
                if _OTHER[mark] in text:
                    self._grouped.add(mark)
            elif with_point != with_comma:
                self._two_way.setdefault((POINT if POINT in text else COMMA, text[0] in "-−"), text)
            elif with_point and abs(with_point) < 1000:
                self._small_signs.add(with_point < 0)
            elif with_point and math.isfinite(with_point):
                self._has_large = True

    def mark(self, style: Style) -> str | None:
        """Return the decimal mark, or None if no cell has one; raise if it is ambiguous."""
        for proven, _ in self.proofs.most_common(1):
            # Beside 2,5 a lone 1.500 may be a slip; beside 1.234,5 it is in keeping.
            if proven not in self._grouped:
                self._refuse_all_but(proven)
            return proven
        if not self._two_way:
            return None
        (mark, _), first = next(iter(self._two_way.items()))
        self._refuse_all_but(mark)
        if style.elsewhere == mark or (mark, style.separator) == (POINT, ","):
            return mark
        # A writer of three decimals puts them on every value; one that groups thousands leaves
        # values under 1000 bare, and no others.
        if not self._has_large and self._small_signs & {sign for _, sign in self._two_way}:
            if style.elsewhere:
                return style.elsewhere
        elif mark == (style.elsewhere or (COMMA if style.separator == ";" else POINT)):
            return mark
        raise Ambiguous(first)

    def _refuse_all_but(self, mark: str) -> None:
        for (other, _), text in self._two_way.items():
            if other != mark:
                raise Ambiguous(text)


class Notation:
    """How one column of one file writes its numbers, learnt as its pieces are read in order."""

    def __init__(self, style: Style, unit: str, *, inequalities: bool = False) -> None:
        self.style, self.unit, self.mark = style, unit, style.decimal
        self._inequalities, self._evidence = inequalities, Evidence()

    def bare(self, cell: Cell) -> Cell:
        """Return a cell's value if that is certain, and else the text of its number."""
        if not isinstance(cell, str):
            return cell
        if self.style.skips(text := cell.strip()):
            return math.nan
        text = split_inequality(text)[1] if self._inequalities else text
        if self.unit == DURATION:
            return text if (length := seconds(text)) is None else length
        return split_unit(text)[0] if self.unit and has_unit(text, self.unit) else text

    def learn(self, cells: Iterable[Cell]) -> None:
        self._evidence.add(text for text in map(self.bare, cells) if isinstance(text, str))

    def read(self, cells: Sequence[Cell]) -> Array:
        """Return the values of distinct cells, with NaN for missing ones."""
        bare = list(map(self.bare, cells))
        texts = [text for text in bare if isinstance(text, str)]
        for cell, text in zip(cells, bare, strict=True) if self.unit else ():
            self._check_unit(cell, text)
        if not self.style.decimal:
            self._evidence.add(texts)
            # Earlier pieces were read with the first mark found, so that one stands.
            found = self._evidence.mark(self.style)
            self.mark = self.mark or found
        mark = self.mark or POINT
        values = [number(text, mark) if isinstance(text, str) else text for text in bare]
        if None in values:
            text = str(bare[values.index(None)])
            raise BadCell(text, _not_a_number(text, mark, values.count(None) - 1))
        return self.style.without_sentinels(np.array(values, dtype=float), mark)

    def _check_unit(self, cell: Cell, bare: Cell) -> None:
        if not isinstance(cell, str) or not isinstance(bare, str):
            return
        sign, rest = split_inequality(cell.strip())
        if (self._inequalities or not sign) and not has_unit(rest, self.unit):
            kind = (
                "a duration such as 00:02:01"
                if self.unit == DURATION
                else f"a number in {self.unit}"
            )
            raise BadCell(bare, f"is not {kind}, as the other cells are. {_way_out(cell.strip())}")


def _way_out(text: str) -> str:
    missing = say(setting("missing", text), f"--missing {quoted(text)}")
    return f"Correct it, or give {missing} to leave such rows out of the fit."


def _not_a_number(text: str, mark: str, others: int) -> str:
    censor = say("pass their limits as Intervals", "give --inequalities to fit or compare")
    sign, rest = split_inequality(text)
    if number(text, _OTHER[mark]) is not None:
        name = MARK_NAMES[mark]
        return (
            f"does not suit the column's decimal {name}. Correct it, or check {setting('decimal')}."
        )
    if _TIME.search(text) and not sign:
        return (
            "is not a number but a time or a date. Convert it to a number in the unit you want, "
            "or write a whole column of durations as 00:02:01."
        )
    if sign and any(map(str.isdigit, rest)):
        return f"is not a number but a limit. To fit such cells as censored values, {censor}."
    if number(text.strip("()").removesuffix("-"), mark) is not None:
        return "is not a number as it stands. If it is negative, save it with a leading minus."
    if unit := split_unit(text)[1]:
        return (
            f"is not a number: {quoted(unit)} is read as a unit only if the whole column has it. "
            "Correct it, or write every value in one unit."
        )
    more = f" (nor {'is 1 other text' if others == 1 else f'are {others:,} other texts'})"
    return (
        f"is not a number{more if others else ''}. {_way_out(text)} If they stand for values past "
        "a limit, as timeouts do, leaving them out biases the fit. To fit them as censored, "
        f"{say('', 'write them like >30000 and ')}{censor}."
    )
