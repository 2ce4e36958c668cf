"""What stands beside a number in its cell: a unit, a currency sign, or a sign such as <."""

import re
from collections.abc import Iterable

from steadyfit.io.spelling import CURRENCY, UNIT

_INEQUALITY = re.compile(r"(<=|>=|[<>≤≥])\s*(?=\S)")
_WITH_UNIT = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>{CURRENCY})\s?)?"
    r"(?P<digits>[-+−]?[.,]?\d(?:[\d.,'’\s]{0,40}\d)?(?:[eE][-+−]?\d+)?)"
    rf"\s?(?P<after>{UNIT})?"
)


def split_inequality(text: str) -> tuple[str, str]:
    """Return the sign that a cell begins with, if any, and the rest."""
    found = _INEQUALITY.match(text)
    return (found[1], text[found.end() :]) if found else ("", text)


def split_unit(text: str) -> tuple[str, str]:
    """Return a cell without its unit, and the unit, if any.

    >>> split_unit("-$1,064.84"), split_unit("67,9 %"), split_unit("high")
    (('-1,064.84', '$'), ('67,9', '%'), ('high', ''))
    """
    found = _WITH_UNIT.fullmatch(text)
    if not found:
        return text, ""
    unit = " ".join(filter(None, (found["before"], found["after"])))
    return found["sign"] + found["digits"], unit


def shared_unit(texts: Iterable[str]) -> str:
    """Return the unit that most of the cells have, if there is one."""
    units = sorted(split_unit(split_inequality(text)[1])[1] for text in texts)
    middle = units[len(units) // 2] if units else ""
    return middle if 2 * units.count(middle) > len(units) else ""
