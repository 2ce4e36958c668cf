"""Fits to rows that each have their own entry time."""

from dataclasses import replace
from typing import Any

from steadyfit.data.columns import as_column, holds_durations, refuse_shuffled
from steadyfit.data.record import Intervals, as_record
from steadyfit.data.rows import Rows
from steadyfit.errors import DataError
from steadyfit.families.composite import resolve_model
from steadyfit.methods import MLq
from steadyfit.models.entered import families_with_entry, fit_entered
from steadyfit.results.entered import EnteredFit
from steadyfit.results.fit import Fit

# The usual advice on a long tail is `compare`, which takes no entry times.
_HINT = {"hint": "Try a family with a longer one."}


def fit_with_entry(
    x: Any, entry: Any, family: Any, method: Any, counts: Any, weights: Any, **others: Any
) -> Fit:
    """``others`` are the options of `fit` that do not go with entry times."""
    for name, value in others.items():
        if value is not None and value is not False:
            raise ValueError(f"{name} does not go with an entry time for each row. Leave it out.")
    offered = families_with_entry()
    chosen = None if family is None else resolve_model(family)
    if (own := next((known for known in offered if known is chosen), None)) is None:
        names = ", ".join(known.name for known in offered)
        raise ValueError(f"With an entry time for each row, name one of these families: {names}.")
    method = MLq() if method is None else method
    if not isinstance(method, MLq) or (isinstance(method.q, str) and method.q != "auto"):
        raise ValueError('With an entry time for each row, use MLq with q="auto" or a number.')
    if type(x).__name__ == "CensoredData":
        raise DataError(
            "CensoredData does not keep the rows' order, so entry times cannot be matched to "
            "them. Pass Intervals, such as Intervals.right_censored(x, censored)."
        )
    ends = x.low if isinstance(x, Intervals) else x
    refuse_shuffled(ends, entry, counts, weights)
    record = as_record(x.collect() if isinstance(x, Rows) else x, counts, weights)
    timed = entry.durations if isinstance(entry, Rows) else holds_durations(entry)
    times = as_column(entry.collect() if isinstance(entry, Rows) else entry).astype(float)
    if len(times) != len(record.values):
        raise DataError(
            f"truncated has {len(times):,} entry times for {len(record.values):,} rows. Give one "
            "for each row, or one number for all."
        )
    durations = x.durations if isinstance(x, Rows) else holds_durations(ends)
    # Intervals may have turned their durations into seconds already.
    if durations != timed and not (timed and isinstance(x, Intervals)):
        raise DataError("Give both the values and the entry times as durations, or as numbers.")
    core = fit_entered(record, times, own, method)
    core.rows.durations = timed
    core.rows.files = x.files if isinstance(x, Rows) else ()
    result = EnteredFit.of(core)
    hinted = (doubt._replace(values=doubt.values | _HINT) for doubt in result.diagnostics)
    return replace(result, diagnostics=tuple(hinted))
