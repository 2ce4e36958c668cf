"""Responses that are known only to lie in intervals, or that were watched only from some time."""

from typing import Any

import numpy as np

from steadyfit.data.block import high_or_low
from steadyfit.data.columns import as_column
from steadyfit.data.record import Intervals, as_record
from steadyfit.errors import DataError
from steadyfit.numerics import Array

# The keys of a censored response's columns, in the order of a table's ``limits``.
LIMITS = ("low end", "high end", "entry")


def is_intervals(response: Any) -> bool:
    return isinstance(response, Intervals) or type(response).__name__ == "CensoredData"


def of_intervals(intervals: Any) -> dict[str, Array]:
    record = as_record(intervals, None)
    assert record.low is not None and record.high is not None
    low = np.where(np.isnan(record.values), np.nan, record.low)
    return dict(zip(LIMITS, (low, record.high, np.full(len(low), -np.inf)), strict=True))


def surv(*columns: Any) -> dict[str, Array]:
    """R's ``Surv(time)``, ``Surv(time, event)`` or ``Surv(entry, time, event)``."""
    if not 1 <= len(columns) <= 3:
        raise DataError("Write Surv(time, event), or Surv(entry, time, event).")
    *times, event = columns if len(columns) > 1 else (columns[0], np.ones(len(columns[0])))
    *entry, time = (as_column(own).astype(float) for own in times)
    ended = _flags(event)
    high = np.where(ended == 1, time, np.where(ended == 0, np.inf, np.nan))
    start = entry[0] if entry else np.full(len(time), -np.inf)
    return dict(zip(LIMITS, (time, high, start), strict=True))


def _flags(event: Any) -> Array:
    try:
        flags = as_column(event).astype(float)
    except DataError:
        found = "text"
    else:
        known = flags[~np.isnan(flags)]
        if np.isin(known, (0, 1)).all():
            return flags
        values = np.unique(known)
        found = ", ".join(f"{value:g}" for value in values[:4]) + ", ..." * (len(values) > 4)
    raise DataError(
        f"The event flag in Surv must be 1 for a failure and 0 for a censored row, but it holds "
        f"{found}. Say which value is a failure, as in Surv(time, status == 2). For two ends, "
        "write Intervals(low, high)."
    )


def check_entry(limits: Array, spelling: str = "write Surv(entry, time, event)") -> None:
    entry, leaves = limits[2], high_or_low(limits)
    if (wrong := np.flatnonzero(entry > leaves)).size:
        raise DataError(
            f"Entry comes after exit in {len(wrong):,} of the rows; the first enters at "
            f"{entry[wrong[0]]:g} and leaves at {leaves[wrong[0]]:g}. Measure both from the same "
            f"origin, and {spelling}."
        )


def stand_ins(limits: Array) -> Array:
    """Return a value for each row: NaN if it is missing, and otherwise within its interval."""
    return np.where(np.isnan(limits).any(axis=0), np.nan, high_or_low(limits))
