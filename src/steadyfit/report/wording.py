"""Sentences and tables that several kinds of report share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from steadyfit.display import hidden_junk, number, plural
from steadyfit.engine.flags import FALSE_DISCOVERY_RATE
from steadyfit.plots.extremes import Extremes
from steadyfit.report.page import Grid, Section, Setting

ROWS_SHOWN = 50
HOW_TO_READ = (
    "The interval holds the true value with 95% confidence. The plain MLE is the usual "
    "maximum-likelihood estimate, in which outliers count in full."
)


def listed(items: Sequence[str]) -> str:
    """Join items as a sentence does.

    >>> listed(["a"]), listed(["a", "b", "c"])
    ('a', 'a, b and c')
    """
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def exactly(value: Any) -> str:
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return "-" if math.isnan(value) else f"{value:.12g}"


def weight(value: float) -> str:
    return "<0.001" if 0 < value < 0.001 else f"{value:.3f}" if value else "0"


def outliers(count: int, n: int, noun: str, contamination: float, *, counted: bool) -> str:
    """Say how many rows were flagged, and what became of them."""
    more = hidden_junk(count, n, contamination)
    if count == 0:
        return f"None of the {plural(n, noun)} stands out as an outlier.{more}"
    kind, was = ("is an outlier", "was") if count == 1 else ("are outliers", "were")
    fate = f"{was} still counted in full at this q" if counted else f"{was} set aside"
    return f"{count:,} of the {plural(n, noun)} ({percent(count / n)}) {kind} and {fate}.{more}"


def plain_fit(
    params: Mapping[str, float], se: Mapping[str, float], mle: Mapping[str, float]
) -> str:
    """Say where the plain MLE is more than two standard errors away, or that it is nowhere."""
    if any(map(math.isnan, mle.values())):
        return "A plain maximum-likelihood fit does not exist for these data."
    gaps = {name: abs(mle[name] - value) for name, value in params.items()}
    moved = [name for name in params if gaps[name] > max(2 * se[name], 1e-9 * abs(params[name]))]
    if not moved:
        return "A plain maximum-likelihood fit is within two standard errors of this one."
    changes = [
        f"{name} at {number(mle[name], max(se[name], gaps[name] / 10))} instead of "
        f"{number(params[name], se[name])}"
        for name in moved[:3]
    ]
    rest = [f"would move {len(moved) - 3:,} more"] if len(moved) > 3 else []
    return f"A plain maximum-likelihood fit would put {listed(changes + rest)}."


def flagged_rows(
    setting: Setting,
    worst: Extremes,
    header: Sequence[str],
    cells: Sequence[Sequence[str]],
    remark: str = "",
) -> list[Section]:
    """Return the section that lists outliers, if there are any."""
    if not len(worst.places):
        return []
    rows = [[place, *row] for place, row in zip(setting.places(worst.places), cells, strict=True)]
    which = f"These are the {len(rows)} most extreme of {worst.count:,}"
    text = (
        f"{which if worst.count > len(rows) else 'The most extreme come first'}. A flag means "
        "that a row does not belong with the rest, not that it is wrong: check it at its source."
    )
    counting = "An index counts from 0." if setting.lines is None else ""
    remarks = [" ".join(filter(None, [remark, counting]))]
    return [Section("Flagged rows", [text], Grid([setting.place, *header], rows), remarks)]


def method(description: str, missing: int, noun: str = "missing value") -> Section:
    return Section(
        "Method",
        [
            f"Fitted by {description}."
            + (f" {plural(missing, noun)} had to be skipped." if missing else ""),
            "A row is flagged if it is too improbable under the fit, by Benjamini and Hochberg's "
            f"rule: if the family is right, about {FALSE_DISCOVERY_RATE:.0%} of flags are false. "
            "Impossible and infinite values are always flagged.",
        ],
    )


def span(low: float, high: float) -> str:
    """Write an interval.

    >>> span(3, 3), span(3, 4.5), span(3, math.inf)
    ('3', '3 to 4.5', '3 or more')
    """
    if low == high:
        return exactly(low)
    if math.isinf(low) or math.isinf(high):
        return f"{exactly(low)} or more" if high == math.inf else f"{exactly(high)} or less"
    return f"{exactly(low)} to {exactly(high)}"
