"""How cells spell numbers, missing values and names."""

import enum
import functools
import re
import unicodedata
from collections.abc import Sequence

from steadyfit.voice import option, say

# Workbooks hold real numbers; all else is text, as the file has it.
Cell = str | float
POINT, COMMA = ".", ","
MARK_NAMES = {POINT: "point", COMMA: "comma"}
_NAMES_SHOWN = 30

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "null", "(null)", "\\n"}
    | {"none", "nil", "missing", "(blank)", "-", "--", "---", "–", "—", ".", "..", "?"}
)
_SPACERS = " \u00a0\u2009\u202f'’"
_NARROW = str.maketrans("０１２３４５６７８９．，－＋", "0123456789.,-+")
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|(?:USD|EUR|GBP|CHF|JPY)"
UNIT = r"[%‰$€£¥₹₽]|°[CF]?|[^\W\d_]{1,3}(?:/[^\W\d_]{1,3})?"
# Such as <0.5, 12 ms, $3 or (4): meant as a value, and not as a name.
_NEARLY_A_NUMBER = re.compile(
    rf"[<>≤≥~=±(\s]{{0,4}}(?:[-+−]?(?:{CURRENCY})\s?)?[-+−]?[.,]?\d[\d.,]{{0,40}}(?![\d.,])"
    rf"(?:\s\d{{3}}[\d.,]{{0,9}}){{0,4}}\s?(?:[^\s\d]{{0,3}}|{UNIT})"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d+:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]m|z|[-+][\d:]+|[a-z]{3,4})?"
_DATE = re.compile(
    r"(?:\d{4}([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:\d\d){1,2}"
    rf"|(?:\d\d?\.?[- ]{_MONTH}|{_MONTH} \d\d?,?)[- ](?:\d\d){{1,2}})(?:(?:t|,? ){_CLOCK})?"
    rf"|{_CLOCK}",
    re.IGNORECASE,
)


def _pattern(mark: str, grouper: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?P<by>[{grouper}{_SPACERS}])\d{{3}}(?:(?P=by)\d{{3}})*"
    digits = rf"(?:(?:{grouped}|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[-+−]?(?:{digits}(?:[eE][-+−]?\d+)?|(?ai:inf|infinity))")


_NUMBERS = {POINT: _pattern(POINT, COMMA), COMMA: _pattern(COMMA, POINT)}
_PLAIN = {
    mark: str.maketrans({"−": "-", mark: "."} | dict.fromkeys(grouper + _SPACERS))
    for mark, grouper in ((POINT, COMMA), (COMMA, POINT))
}


class Kind(enum.Enum):
    MISSING = enum.auto()
    NUMBER = enum.auto()
    NEARLY_A_NUMBER = enum.auto()
    TEXT = enum.auto()


def number(text: str, mark: str) -> float | None:
    """Return what ``text`` means with this decimal mark, or None if it is then no number.

    >>> number("1.234,5", ","), number("1.234,5", ".")
    (1234.5, None)
    """
    text = text if text.isascii() else text.translate(_NARROW)
    return float(text.translate(_PLAIN[mark])) if _NUMBERS[mark].fullmatch(text) else None


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING


def is_blank(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell.strip()


# Each guess at a layout asks about the same cells.
@functools.lru_cache(2**12)
def kind_of(cell: Cell) -> Kind:
    if not isinstance(cell, str):
        return Kind.NUMBER
    text = cell.strip().translate(_NARROW)
    if _NUMBERS[POINT].fullmatch(text) or _NUMBERS[COMMA].fullmatch(text):
        return Kind.NUMBER
    if is_missing(text):
        return Kind.MISSING
    return Kind.NEARLY_A_NUMBER if _NEARLY_A_NUMBER.fullmatch(text) else Kind.TEXT


def holds_dates(column: Sequence[Cell]) -> bool:
    """Whether most of a column's values are dates or times."""
    texts = [text for text in map(as_text, column) if not is_missing(text)]
    return 2 * sum(bool(_DATE.fullmatch(text)) for text in texts) > len(texts)


def as_text(cell: Cell) -> str:
    return cell.strip() if isinstance(cell, str) else repr(cell).removesuffix(".0")


def natural(text: str) -> list[str | int]:
    """Return a key that sorts day2 before day10."""
    parts = re.split(r"([0-9]{1,100})", text)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def fold(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def setting(name: str, value: str | None = None) -> str:
    """Spell an option of reading, which in Python only `scan` takes."""
    return say("scan()'s ", "") + option(name, value)


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(quoted, names[:_NAMES_SHOWN])) + rest


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")
