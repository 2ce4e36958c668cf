"""A fit as the command line reports it: with its quantiles, and its outliers by line."""

import math
from typing import Any

import numpy as np

from steadyfit.cli import output
from steadyfit.cli.selection import Selection
from steadyfit.errors import DataError, FitError
from steadyfit.results.derived import Estimate
from steadyfit.results.display import Summary, finite_or_none, interval, number
from steadyfit.results.fit import Fit
from steadyfit.results.fits import Fits

_ROWS_SHOWN = 20
_NO_ESTIMATE = Estimate(*[math.nan] * len(Estimate._fields))


def as_dict(result: Fit | Fits, probabilities: list[float]) -> dict[str, Any]:
    """Return ``to_dict()``, with the key ``quantiles`` if any were asked for."""
    if not probabilities:
        return result.to_dict()
    samples, entries = _quantiles(result, probabilities), []
    for place, p in enumerate(probabilities):
        entry: dict[str, Any] = {"p": p}
        for field in Estimate._fields:
            values = [finite_or_none(getattr(sample[place], field)) for sample in samples]
            entry[field] = values if isinstance(result, Fits) else values[0]
        entries.append(entry)
    return result.to_dict() | {"quantiles": entries}


def as_tables(result: Fit | Fits, probabilities: list[float], chosen: Selection) -> list[Summary]:
    """Return the fit, the quantiles asked for and the outliers, if there are any."""
    tables = [result.summary(len(result)) if isinstance(result, Fits) else result.summary()]
    if probabilities:
        tables.append(_quantile_table(result, probabilities))
    return tables + outlier_tables(result, chosen)


def outlier_tables(result: Any, chosen: Selection) -> list[Summary]:
    flagged = np.flatnonzero(result.outliers)
    return [_outlier_table(flagged, chosen)] if flagged.size else []


def tell_outliers(result: Any, chosen: Selection) -> None:
    """Name the outliers' lines on standard error, for when the result itself is JSON."""
    flagged = np.flatnonzero(result.outliers)
    if len(flagged):
        lines = ", ".join(map(str, chosen.table.lines(flagged[:_ROWS_SHOWN])))
        rest = f" and {len(flagged) - _ROWS_SHOWN:,} more" if len(flagged) > _ROWS_SHOWN else ""
        output.tell(f"Outliers by {chosen.table.unit}: {lines}{rest}.")


def _quantiles(result: Fit | Fits, probabilities: list[float]) -> list[list[Estimate]]:
    """Return each sample's estimate of each quantile."""
    if isinstance(result, Fit):
        return [[result.quantile(p) for p in probabilities]]
    samples = []
    for key in result:
        try:
            samples += _quantiles(result[key], probabilities)
        except (DataError, FitError):
            # The group's status already says why it has no fit.
            samples.append([_NO_ESTIMATE] * len(probabilities))
    return samples


def _quantile_table(result: Fit | Fits, probabilities: list[float]) -> Summary:
    grouped = isinstance(result, Fits)
    names = [[_label(key)] for key in result] if isinstance(result, Fits) else [[]]
    rows = []
    for name, sample in zip(names, _quantiles(result, probabilities), strict=True):
        for p, (value, se, low, high, observed) in zip(probabilities, sample, strict=True):
            limits = "-" if math.isnan(value) else interval(low, high, se)
            rows.append(
                [*name, f"{100 * p:.10g}%", number(value, se), limits, number(observed, se)]
            )
    header = [*["group"] * grouped, "quantile", "estimate", "95% interval", "in all rows"]
    return Summary("Quantiles of the fitted distribution", header, rows)


def _outlier_table(flagged: np.ndarray, chosen: Selection) -> Summary:
    shown, table = flagged[:_ROWS_SHOWN], chosen.table
    header = [table.unit, chosen.column]
    rows = [
        [str(line), f"{value:.12g}"]
        for line, value in zip(table.lines(shown), chosen.values[shown], strict=True)
    ]
    if chosen.labels is not None:
        header.append("group")
        for row, label in zip(rows, chosen.labels[shown], strict=True):
            row.append(_label(label))
    rest = len(flagged) - len(shown)
    return Summary("Outliers", header, rows, [f"... and {rest:,} more."] if rest else [])


def _label(key: Any) -> str:
    return "(no label)" if key is None else str(key)
