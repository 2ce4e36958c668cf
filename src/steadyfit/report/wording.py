"""Sentences and tables that several kinds of report share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from steadyfit import policy
from steadyfit.display import hidden_junk, number, plural
from steadyfit.methods import Method
from steadyfit.plots.extremes import Extremes
from steadyfit.plots.subjects import OneFit, is_plain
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


def p_is(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def exactly(value: Any) -> str:
    if not isinstance(value, float):
        return "-" if value is None else str(value)
    return "-" if math.isnan(value) else f"{value:.12g}"


def weight(value: float) -> str:
    return "<0.001" if 0 < value < 0.001 else f"{value:.3f}" if value else "0"


def outliers(fit: OneFit, noun: str) -> str:
    """Say how many of a fit's rows were flagged, what became of them, and if more junk hides."""
    fate = fate_of_outliers(fit.method, fit.q, counted=fit.counts_outliers)
    found = flagged(fit.n_outliers, fit.n, noun, fate)
    return found + hidden_junk(fit.n_outliers, fit.n, fit.contamination)


def fate_of_outliers(method: Method, q: float, *, counted: bool) -> str:
    if counted:
        return "still counted at this q"
    return "set aside" if method.sets_aside or q >= 1 else "given less weight"


def flagged(count: int, n: int, noun: str, fate: str) -> str:
    if count == 0:
        return f"None of the {plural(n, noun)} was taken for an outlier."
    kind = "is an outlier and was" if count == 1 else "are outliers and were"
    return f"{count:,} of the {plural(n, noun)} ({percent(count / n)}) {kind} {fate}."


def plain_fit(fit: OneFit, se: Mapping[str, float], mle: Mapping[str, float]) -> str:
    """Say where the plain MLE is more than two standard errors away, or that it is nowhere."""
    if is_plain(fit):
        return ""
    params = {name: value for name, value in fit.params.items() if not math.isnan(value)}
    if all(math.isnan(mle[name]) for name in params):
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
    heading: str = "Flagged rows",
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
    return [Section(heading, [text], Grid([setting.place, *header], rows), remarks)]


def method(how: Method, fitted: str, missing: int, noun: str, *, weighted: bool) -> Section:
    """Return the section that says how the rows were fitted, and how they were judged."""
    skipped = f" {plural(missing, noun)} had to be skipped." if missing else ""
    sampling = (
        "The rows have sampling weights. Estimates and curves allow for them, while counts of rows "
        "and of outliers do not."
    )
    text = [f"Fitted by {fitted}.{skipped}", sampling * weighted, _order(how), _rule(how)]
    return Section("Method", text)


def _order(how: Method) -> str:
    if how.sets_aside:
        return (
            "The rows were first judged under a firm robust fit. Those taken for junk were set "
            "aside, and have no part in the estimates."
        )
    return (
        "All the rows were fitted with the tuning that was asked for, and then judged under that "
        "fit. The flags did not change the estimates."
    )


def _rule(how: Method) -> str:
    tail = (
        "A long tail that looks real is kept."
        if how.sets_aside and how.tail == "real"
        else "A long tail that the family lacks is flagged too."
    )
    return (
        "Impossible and infinite values are junk, and so are rows past a gap that no real tail "
        "would leave. The others are questioned only if some are a surprise to the family, by "
        f"Benjamini and Hochberg's test at {policy.FALSE_DISCOVERY_RATE:.0%}, and are then flagged "
        "where they are more likely junk than real. That rate limits how often a clean sample is "
        f"questioned; it is not the share of flags that are false. {tail}"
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
