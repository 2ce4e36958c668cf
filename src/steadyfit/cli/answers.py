"""What else was asked of a fit: quantiles, tails, the test of fit and the bootstrap."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from steadyfit.cli.findings import Findings
from steadyfit.cli.options import Questions
from steadyfit.display import Summary, finite_or_none, group_name, interval, number
from steadyfit.errors import DataError, FitError
from steadyfit.progress import stage
from steadyfit.results.estimate import Estimate
from steadyfit.results.fits import Fits

_NO_ESTIMATE = Estimate(*[math.nan] * len(Estimate._fields))


def answer(result: Any, asked: Questions, threads: int | None) -> Findings:
    found = Findings()
    with stage("Estimating"):
        if shares := asked.quantile:
            names = {f"{100 * p:.10g}%": p for p in shares}
            titles = "quantiles", "p", "Quantiles of the fitted distribution", "quantile"
            _estimates(found, result, lambda fit, p: fit.quantile(p), names, *titles)
        if limits := asked.limits:
            names = {f"{x:.12g}": x for x in limits}
            titles = "tails", "x", "Probability that a value from the bulk is greater", "than"
            _estimates(found, result, lambda fit, x: fit.tail(x), names, *titles)
        if periods := asked.return_level:
            names = {f"{years:.12g}": years for years in periods}
            titles = "return_levels", "years", "Return levels", "years"
            _estimates(
                found, result, lambda fit, t: fit.return_level(t, asked.per_year), names, *titles
            )
        if asked.mean:
            titles = "means", "level", "Mean of the fitted distribution", ""
            _estimates(found, result, lambda fit, level: fit.mean(level), {"mean": 0.95}, *titles)
        if asked.test:
            tests = _each(result, lambda fit: fit.goodness_of_fit())
            _results(found, result, "goodness_of_fit", tests)
    if asked.bootstrap:
        with stage("Resampling"):
            draws = _each(
                result, lambda fit: fit.bootstrap(asked.bootstrap, rng=asked.seed, n_jobs=threads)
            )
        _results(found, result, "bootstrap", draws)
    return found


def _each(result: Any, ask: Callable[[Any], Any]) -> list[Any]:
    """Return each sample's answer. A group that has none gets its error, and spoils no other."""
    if not isinstance(result, Fits):
        return [ask(result)]
    answers = []
    for key in result:
        try:
            answers.append(ask(result[key]))
        except (DataError, FitError) as error:
            answers.append(error)
    return answers


def _estimates(
    found: Findings,
    result: Any,
    ask: Callable[[Any, float], Estimate],
    points: dict[str, float],
    key: str,
    argument: str,
    title: str,
    heading: str,
) -> None:
    grouped = isinstance(result, Fits)
    samples = [
        [_NO_ESTIMATE] * len(points) if isinstance(sample, Exception) else sample
        for sample in _each(result, lambda fit: [ask(fit, at) for at in points.values()])
    ]
    found.entries[key] = []
    for place, at in enumerate(points.values()):
        entry: dict[str, Any] = {argument: at}
        for field in Estimate._fields:
            values = [finite_or_none(getattr(sample[place], field)) for sample in samples]
            entry[field] = values if grouped else values[0]
        found.entries[key].append(entry)
    rows, groups = [], [[group_name(group)] for group in result] if grouped else [[]]
    for group, sample in zip(groups, samples, strict=True):
        for name, (value, se, low, high, observed) in zip(points, sample, strict=True):
            limits = "-" if math.isnan(value) else interval(low, high, se)
            rows.append([*group, name, number(value, se), limits, number(observed, se)])
    header = [*["group"] * grouped, heading, "estimate", "95% interval", "in all rows"]
    found.tables.append(Summary(title, header, rows))


def _results(found: Findings, result: Any, key: str, answers: list[Any]) -> None:
    entries = [None if isinstance(one, Exception) else one.to_dict() for one in answers]
    if not isinstance(result, Fits):
        found.entries[key] = entries[0]
        found.tables.append(answers[0].summary())
        return
    found.entries[key] = entries
    for group, one in zip(map(group_name, result), answers, strict=True):
        if isinstance(one, Exception):
            found.tables.append(f"Group {group}: {one}")
        else:
            table = one.summary()
            found.tables.append(dataclasses.replace(table, title=f"Group {group}: {table.title}"))
