"""What a user can say of the rows beyond their values: counts, intervals, rounding, a window."""

import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.censoring import middle
from steadyfit.data.columns import as_column, as_numbers, refuse_shuffled
from steadyfit.data.weights import checked_counts, checked_weights, refuse_no_weight
from steadyfit.errors import DataError
from steadyfit.numerics import Array


@dataclass(frozen=True, eq=False)
class Intervals:
    """Rows known only to lie from ``low`` to ``high``; pass it to a fit in place of values.

    Equal ends are an exact value. An infinite or missing end is open, so a lifetime that had not
    ended has no ``high``. Unlike ``scipy.stats.CensoredData``, this keeps the rows' order.

    Examples
    --------
    >>> Intervals.right_censored([5, 8, 12], censored=[False, False, True]).high
    array([ 5.,  8., inf])
    """

    low: Any
    high: Any

    @classmethod
    def right_censored(cls, x: Any, censored: Any) -> "Intervals":
        """Where ``censored`` is true, the value is only known to be at least ``x``."""
        values, marks = _marked(x, censored)
        return cls(values, np.where(marks, np.inf, values))

    @classmethod
    def left_censored(cls, x: Any, censored: Any) -> "Intervals":
        """Where ``censored`` is true, the value is only known to be at most ``x``."""
        values, marks = _marked(x, censored)
        return cls(np.where(marks, -np.inf, values), values)


def _marked(x: Any, censored: Any) -> tuple[Array, Array]:
    refuse_shuffled(x, censored)
    values, marks = as_numbers(x).astype(float), as_numbers(censored)
    if marks.shape != values.shape or not np.isin(marks[~np.isnan(values)], (0, 1)).all():
        raise DataError("censored must hold True or False, or 1 or 0, for each value.")
    return values, marks == 1


class Record(NamedTuple):
    """Arrays of one shape, with an entry for each row. ``values`` has a point for an interval."""

    values: Array
    counts: Array | None = None
    low: Array | None = None
    high: Array | None = None
    weights: Array | None = None

    def map(self, function: Callable[[Array], Array]) -> "Record":
        return Record(function(self.values), *(a if a is None else function(a) for a in self[1:]))

    @property
    def mass(self) -> Array | None:
        """Each row's count times its weight, where the weights' mean is 1."""
        if self.weights is None:
            return self.counts
        counts = ~np.isnan(self.values) * (self.weights > 0)
        counts = counts * (1.0 if self.counts is None else self.counts)
        mass = counts * (self.weights / self.weights.max())
        return mass * (counts.sum() / mass.sum())

    def kinds(self) -> list[int]:
        """Return how many rows are exact, open below, open above and between two ends, if any."""
        if self.low is None or self.high is None:
            return []
        below, above, exact = self.low == -np.inf, self.high == np.inf, self.low == self.high
        kinds = np.array([exact, below, above, ~(exact | below | above)]) & ~np.isnan(self.values)
        return list(map(int, (kinds * (1 if self.counts is None else self.counts)).sum(axis=1)))

    def nearest(self, centre: Array | float) -> Array:
        """Return the values, with each interval's point as near to ``centre`` as it can be."""
        if self.low is None or self.high is None:
            return self.values
        nearest = np.minimum(np.maximum(centre, self.low), self.high)
        return np.where(np.isfinite(self.values), nearest, self.values)


def as_record(
    x: Any, counts: Any, weights: Any = None, read: Callable[[Any], Array] = as_column
) -> Record:
    """Check a user's values, intervals, counts and weights."""
    if type(x).__name__ == "CensoredData":
        x = _from_scipy(x)
    record = _from_intervals(x, read) if isinstance(x, Intervals) else Record(read(x))
    if counts is None and weights is None:
        return record
    refuse_shuffled(x, counts, weights)
    if counts is not None:
        record = record._replace(counts=checked_counts(read(counts), record.values.shape))
    if weights is None:
        return record
    weights = checked_weights(read(weights), record.values.shape)
    refuse_no_weight(weights > 0)
    values = np.where(np.isnan(weights), np.nan, record.values)
    return record._replace(values=values, weights=np.nan_to_num(weights, nan=1.0))


def _from_scipy(data: Any) -> Intervals:
    # SciPy offers no public way to read these.
    exact, left, right, between = data._uncensored, data._left, data._right, data._interval
    low = np.r_[exact, np.full(len(left), -np.inf), right, between[:, 0]]
    return Intervals(low, np.r_[exact, left, np.full(len(right), np.inf), between[:, 1]])


def _from_intervals(intervals: Intervals, read: Callable[[Any], Array]) -> Record:
    refuse_shuffled(intervals.low, intervals.high)
    low, high = read(intervals.low).astype(float), read(intervals.high).astype(float)
    if low.shape != high.shape:
        raise DataError(f"There are {low.size:,} low ends and {high.size:,} high ends.")
    low[np.isnan(low)], high[np.isnan(high)] = -np.inf, np.inf
    if (wrong := np.flatnonzero(low > high)).size:
        raise DataError(
            f"The interval at index {wrong[0]} runs backwards, from {low.flat[wrong[0]]:g} to "
            f"{high.flat[wrong[0]]:g}. Put the low end first."
        )
    values = np.where((low == -np.inf) & (high == np.inf), np.nan, middle(low, high))
    return Record(values, None, low, high)


def checked_resolution(resolution: Any, record: Record) -> float | None:
    if resolution is None:
        return None
    if not (isinstance(resolution, numbers.Real) and 0 <= float(resolution) < math.inf):
        raise ValueError(
            f"resolution is the step to which values were rounded, such as 0.1, not {resolution!r}."
        )
    if record.low is not None:
        raise ValueError("resolution does not apply to intervals. Widen them, or leave it out.")
    return float(resolution)


def _by_row(truncated: Any) -> list[bool]:
    """Return which ends of a pair are more than one number."""
    if not isinstance(truncated, tuple | list | np.ndarray) or len(truncated) != 2:
        return []
    return [isinstance(end, list | tuple) or bool(getattr(end, "shape", ())) for end in truncated]


def entry_of(truncated: Any, *, named: bool) -> Any:
    """Return each row's entry time, or their column's name if ``named``; None if there are none."""
    if not (ends := _by_row(truncated)):
        return None
    low, high = truncated
    if not (ends[0] or (named and isinstance(low, str))):
        return None
    if not (high is None or (isinstance(high, numbers.Real) and high == math.inf)):
        raise ValueError("Entry times take no upper limit. Write truncated=(entry, None).")
    return low


def checked_window(truncated: Any) -> tuple[float, float] | None:
    if truncated is None:
        return None
    if any(_by_row(truncated)):
        raise ValueError(
            "Limits for each row are entry times, which only fit(x, family, truncated=(entry, "
            "None)) and regress take. Otherwise each end of truncated is one number, or None."
        )
    try:
        low, high = (
            float(default if end is None else end)
            for end, default in zip(truncated, (-np.inf, np.inf), strict=True)
        )
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise ValueError(
            f"truncated must be (low, high) with low < high, and None for an open end, not "
            f"{truncated!r}."
        )
    return low, high
