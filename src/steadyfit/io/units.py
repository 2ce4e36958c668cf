"""What stands beside a number in its cell: a unit, a currency sign, or a sign such as <."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from steadyfit.io.spelling import CURRENCY, UNIT, Cell, Kind, as_text, is_missing, kind_of

# The unit of a column of cells such as 00:02:01, which are converted.
DURATION = "seconds (from durations)"

_INEQUALITY = re.compile(r"(<=|>=|[<>≤≥])\s*(?=\S)")
_WITH_UNIT = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>{CURRENCY})\s?)?"
    r"(?P<digits>[-+−]?[.,]?\d(?:[\d.,'’\s]{0,40}\d)?(?:[eE][-+−]?\d+)?)"
    rf"\s?(?P<after>{UNIT}|(?<=\s)[^\W\d_]{{1,15}}(?:(?:/| per )[^\W\d_]{{1,15}})?)?"
)
_COMMON = re.compile(
    r"[nuµm]?s|h|[mk]?g|[mck]?m|[kmg]b|[%€$]|°[cf]|(?:milli|micro|nano|centi|kilo)?"
    r"(?:sec|second|min|minute|hr|hour|day|week|month|year|gram|met(?:re|er)|lit(?:re|er)|byte)s?",
    re.IGNORECASE,
)
_AMOUNT = r"(\d+(?:\.\d+)?)"
_SECONDS_IN = (86400, 3600, 60, 1)
# Each has groups for the sign, days, hours, minutes and seconds. 2:01 alone could be h:mm or m:ss.
_DURATIONS = (
    r"(-)?(?:(\d+) days?,? )?(\d+):([0-5]\d):([0-5]\d(?:[.,]\d+)?)",
    r"(-)?()()(\d+):([0-5]\d[.,]\d+)",
    rf"(-)?P(?=.*T.)(?:{_AMOUNT}D)?T(?:{_AMOUNT}H)?(?:{_AMOUNT}M)?(?:{_AMOUNT}S)?",
    rf"(-)?(?=\d)(?:{_AMOUNT} ?d(?:ays?)?,? ?)?(?:{_AMOUNT} ?h(?:rs?|ours?)?,? ?)?"
    rf"(?:{_AMOUNT} ?m(?:ins?|inutes?)?,? ?)?(?:{_AMOUNT} ?s(?:ecs?|econds?)?)?",
)
_DURATION = re.compile("|".join(_DURATIONS))


def split_inequality(text: str) -> tuple[str, str]:
    """Return the sign that a cell begins with, if any, and the rest."""
    found = _INEQUALITY.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def split_unit(text: str) -> tuple[str, str]:
    """Return a cell without its unit, and the unit, if any.

    >>> split_unit("-$1,064.84"), split_unit("7 days"), split_unit("high")
    (('-1,064.84', '$'), ('7', 'days'), ('high', ''))
    """
    found = _WITH_UNIT.fullmatch(text)
    if not found:
        return text, ""
    unit = " ".join(filter(None, (found["before"], found["after"])))
    return found["sign"] + found["digits"], unit


def seconds(text: str) -> float | None:
    """Return the length of a duration, or None if the text is not one.

    >>> [seconds(text) for text in ("00:02:01", "2:01.5", "PT2M1S", "1 day, 0:00:01", "2m 1s")]
    [121.0, 121.5, 121.0, 86401.0, 121.0]
    """
    found = _DURATION.fullmatch(text)
    if not found or not found.lastindex:
        return None
    first = (found.lastindex - 1) // 5 * 5
    sign, *amounts = found.groups("")[first : first + 5]
    if sign and amounts[0] and ":" in text:
        # Python's -1 day, 23:59:59 is minus one second; other programs negate the whole.
        return None
    pairs = zip(amounts, _SECONDS_IN, strict=True)
    return (-1 if sign else 1) * sum(float(a.replace(",", ".") or 0) * size for a, size in pairs)


def same_unit(one: str, other: str) -> bool:
    """Words have plurals, as in 1 day and 2 days; but m is not ms, nor mm Mm."""
    short, long = sorted((one, other), key=len)
    is_word = len(long) > 3 or long == "hrs"
    return one == other or (
        is_word and long.lower() in (short.lower() + s for s in ("", "s", "es"))
    )


def is_common_unit(text: str) -> bool:
    return bool(_COMMON.fullmatch(text))


def has_unit(text: str, unit: str) -> bool:
    if unit == DURATION:
        return seconds(text) is not None
    return bool(unit) and same_unit(split_unit(text)[1], unit)


def shared_unit(cells: Iterable[Cell]) -> str:
    """Return the unit that most of the values have, if there is one."""
    texts = [split_inequality(text)[1] for text in map(as_text, cells) if not is_missing(text)]
    if 2 * sum(kind_of(text) is Kind.NUMBER for text in texts) >= len(texts):
        return ""
    units = Counter(split_unit(text)[1] for text in texts)
    # 45s is a number with a unit, unless it stands among the likes of 2m 1s.
    lengths = [text for text in texts if seconds(text) is not None]
    if 2 * len(lengths) > len(texts) and not all(split_unit(text)[1] for text in lengths):
        return DURATION
    ((usual, _),) = units.most_common(1)
    alike = [unit for unit in units if same_unit(unit, usual)]
    return max(alike, key=len) if 2 * sum(map(units.__getitem__, alike)) > len(texts) else ""


def holds_numbers(column: Sequence[Cell]) -> bool:
    """Whether at least half of a column's values are meant as numbers."""
    kinds = [kind for kind in map(kind_of, column) if kind is not Kind.MISSING]
    return bool(kinds) and (2 * kinds.count(Kind.TEXT) <= len(kinds) or bool(shared_unit(column)))
