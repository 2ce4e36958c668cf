"""One sample, or a table of them, with what is known of how it was recorded."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from steadyfit.data import rounding
from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals, middle
from steadyfit.data.columns import holds_durations
from steadyfit.data.record import Record, as_record, checked_resolution, checked_window
from steadyfit.data.rounding import Notice, Rounding
from steadyfit.data.rows import ArrayRows, RecordedRows, Rows, spread_over
from steadyfit.data.sample import SUMMARISE_ABOVE, Prepared, prepare_rows, prepare_table
from steadyfit.data.weights import to_effective_rows
from steadyfit.families.segments import working_span
from steadyfit.families.support import REAL, Support
from steadyfit.numerics import Array


def prepare_record(
    record: Record, support: Support, resolution: float | None, notice: Notice, compiled: bool
) -> Prepared:
    """Prepare a table with one sample a row."""
    if record.weights is not None:
        return _prepare_weighted(record, support, resolution, notice, compiled)
    if record.low is not None and record.high is not None:
        return _prepare_intervals(record, support, *working_span(support, record.low, record.high))

    def prepare(support: Support) -> Prepared:
        return prepare_table(record.values, support, compiled=compiled, counts=record.counts)

    def on_an_end() -> Array:
        return np.logical_or.reduce(rounding.has_ends(record.values, support), axis=1)

    return _with_rounding(prepare, lambda: record, on_an_end, support, resolution, notice)


def _prepare_weighted(
    record: Record, support: Support, resolution: float | None, notice: Notice, compiled: bool
) -> Prepared:
    assert record.weights is not None
    counts = (record.weights > 0) * (1.0 if record.counts is None else record.counts)
    rows = record._replace(counts=counts, weights=None)
    plain = prepare_record(rows, support, resolution, notice, compiled)
    if plain.rounding is not None:
        support = rounding.with_ends_inside(support, plain.rounding.step[:, None])
    possible = ~np.isnan(record.values) if record.low is not None else None
    usable = np.isfinite(support.to_working(record.values)) if possible is None else possible
    weights = to_effective_rows(record.weights, counts * usable)
    once, twice = (
        prepare_record(rows._replace(counts=counts * weights**k), support, 0, notice, compiled)
        for k in (1, 2)
    )
    return replace(plain, batch=once.batch, censoring=once.censoring, twins=(plain, twice))


def _prepare_intervals(record: Record, support: Support, low: Array, high: Array) -> Prepared:
    counts = np.ones(low.shape) if record.counts is None else np.nan_to_num(record.counts)
    # An interval that holds the whole support says no more than a missing value.
    missing = np.isnan(record.values) | ((low == -np.inf) & (high == np.inf))
    points = middle(low, high)
    if support.discrete:
        points = support.to_working(np.round(middle(low + 0.5, high - 0.5)))
    usable = (
        ~missing
        & np.isfinite(points)
        & ((low < high) | ((record.low == record.high) & (not support.discrete)))
    )
    n_missing, n_outside = (
        np.vecdot(counts, rows).astype(int) for rows in (missing, ~missing & ~usable)
    )
    censoring = CensoringIntervals.of(low, high, counts * usable)
    return Prepared(Batch.of(points, counts * usable), n_missing, n_outside, censoring=censoring)


def _with_rounding(
    prepare: Callable[[Support], Prepared],
    preview: Callable[[], Record],
    on_an_end: Callable[[], Array],
    support: Support,
    resolution: float | None,
    notice: Notice,
) -> Prepared:
    if resolution and support.discrete:
        raise ValueError("resolution does not apply to counts. Pass grouped counts as Intervals.")
    if resolution:
        data = prepare(rounding.with_ends_inside(support, np.array(resolution)))
        every = np.ones(len(data.batch), dtype=bool)
        return replace(data, rounding=Rounding(resolution * every, every, True))
    data = prepare(support)
    if resolution == 0 or not notice or support.discrete or not data.batch.has_ties:
        return data
    if support is REAL and data.exact is None:
        step = rounding.step_of(data.batch, support)
    else:
        step = rounding.find_step(*preview()[:2], support)
    if not step.any():
        return data
    moved = on_an_end() & (step > 0)
    if moved.any():
        data = prepare(rounding.with_ends_inside(support, step[:, None] if len(step) > 1 else step))
    coarse = rounding.is_coarse(data.batch, step, support, sharp=notice == Notice.FINE_CELLS)
    coarse &= notice >= Notice.CELLS
    if not (moved | coarse).any():
        return data
    return replace(data, rounding=Rounding(step * (moved | coarse), coarse, False))


@dataclass(frozen=True)
class Sample:
    """Rows, the step to which they were rounded, and the range outside which none were kept."""

    rows: Rows
    resolution: float | None = None
    truncated: tuple[float, float] | None = None
    compiled: bool = False
    _prepared: dict[tuple[Support, Notice], Prepared] = field(default_factory=dict)

    @classmethod
    def of(cls, record: Record, resolution: Any, truncated: Any, threads: int = 1) -> "Sample":
        plain = all(part is None for part in record[1:])
        rows = ArrayRows(record.values, threads) if plain else RecordedRows(record.map(_as_floats))
        return cls(rows, checked_resolution(resolution, record), checked_window(truncated))

    def thinned(self, count: int) -> "Sample":
        """Return about ``count`` rows from all over, if there are many more."""
        if isinstance(self.rows, RecordedRows) or len(self.rows) <= 2 * count:
            return self
        some = np.concatenate(list(self.rows.map(functools.partial(_some, count / len(self.rows)))))
        return Sample(ArrayRows(some, owned=True), self.resolution, self.truncated)

    def prepare(self, support: Support, notice: Notice = Notice.NOTHING) -> Prepared:
        """Return the sample on a working scale; families with one support share the work."""
        if (support, notice) not in self._prepared:
            self._prepared[support, notice] = self._prepare(support, notice)
        return self._prepared[support, notice]

    def _prepare(self, support: Support, notice: Notice) -> Prepared:
        rows = self.rows
        if isinstance(rows, RecordedRows) or len(rows) <= SUMMARISE_ABOVE:
            record = rows.record if isinstance(rows, RecordedRows) else Record(rows.collect())
            table = record.map(lambda column: column[None])
            return prepare_record(table, support, self.resolution, notice, self.compiled)
        return _with_rounding(
            lambda support: prepare_rows(rows, support, compiled=self.compiled),
            lambda: Record(rows.preview()[None]),
            lambda: rows.total(functools.partial(_any_on_an_end, support), np.logical_or),
            support,
            self.resolution,
            notice,
        )


def _some(share: float, values: Array) -> Array:
    return values[spread_over(len(values), math.ceil(share * len(values)))]


def _any_on_an_end(support: Support, values: Array) -> Array:
    return np.logical_or.reduce(rounding.has_ends(values, support), keepdims=True)


def _as_floats(values: Array) -> Array:
    return values.astype(float)


def as_sample(
    x: Any,
    threads: int,
    counts: Any = None,
    resolution: Any = None,
    truncated: Any = None,
    weights: Any = None,
) -> Sample:
    if not isinstance(x, Rows):
        sample = Sample.of(as_record(x, counts, weights), resolution, truncated, threads)
        sample.rows.durations = holds_durations(x)
        return sample
    if counts is not None or weights is not None:
        values = x.collect()
        return Sample.of(as_record(values, counts, weights), resolution, truncated, threads)
    return Sample(x, checked_resolution(resolution, Record(np.empty(0))), checked_window(truncated))
