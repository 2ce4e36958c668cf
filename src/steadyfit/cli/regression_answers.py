"""What else was asked of a regression: tests, ratios, contrasts and predictions."""

from typing import Any

from steadyfit.api.anova import anova
from steadyfit.cli.findings import Findings
from steadyfit.display import Summary, finite_or_none, interval, number
from steadyfit.results.regression import Regression


def answer(
    result: Regression,
    nested: list[Regression],
    asked: Any,
    places: dict[str, Any],
    trials: int | None,
) -> Findings:
    """``asked`` holds the command's options, and ``places`` the row of each ``--at``."""
    answers = {
        "ratios": asked.ratios and result.ratios(),
        "hypotheses": asked.hypothesis and result.wald_test(*asked.hypothesis),
        "contrasts": asked.contrast and result.contrast(asked.contrast, exponentiate=asked.ratios),
        "anova": anova(result, *nested) if nested else None,
    }
    found = Findings([result.wald_test().summary()] if asked.test else [])
    for name, own in answers.items():
        if own:
            found.tables.append(own.summary())
            found.entries[name] = own.to_dict()
    if places:
        table, found.entries["predictions"] = _predictions(
            result, places, asked.quantile, asked.survival, trials
        )
        found.tables.append(table)
    return found


def _predictions(
    result: Any,
    places: dict[str, Any],
    quantiles: list[float] | None,
    times: list[float] | None,
    trials: int | None,
) -> tuple[Summary, list[dict[str, Any]]]:
    """Return what is predicted at each place, as a table and as plain values."""
    asked: dict[str, dict[str, float]] = {
        f"quantile {p:g}": {"quantile": p} for p in quantiles or []
    }
    asked |= {f"P(above {x:g})": {"survival": x} for x in times or []}
    rows, entries = [], []
    for text, place in places.items():
        for name, what in (asked or {result.quantity: {}}).items():
            found = result.predict(place, interval="confidence", trials=trials, **what)
            value, low, high = (float(part[0]) for part in found)
            error = min(value - low, high - value) / 2
            rows.append([text, name, number(value, error), interval(low, high, error)])
            numbers = zip(found._fields, map(finite_or_none, (value, low, high)), strict=True)
            entries.append({"at": text, "of": name, **dict(numbers)})
    return Summary("Predictions", ["at", "", "estimate", "95% interval"], rows), entries
