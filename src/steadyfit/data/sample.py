"""Samples made ready for one family: on its working scale, sorted, and counted."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals, middle
from steadyfit.data.rounding import Rounding, cell_of, cells
from steadyfit.data.rows import Rows
from steadyfit.data.summary import Bins, summarise
from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.density import Density
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Moments, to_moments

# Larger samples find their start and q on a summary, then finish on the rows.
SUMMARISE_ABOVE = 4096
# An interval costs many times as much as a value.
_CONDENSE_INTERVALS_ABOVE = 1024
# From here on, a smooth family's fit to the summary is within 0.001 standard errors of the rows'.
_SUMMARY_SUFFICES_FROM = 900_000
# As a share of a bin.
_HAIR = 1e-7
# In half-lengths of the shortest half: a little over one cell of the condensed rows.
_PEAK_REACH = 0.2
# A batch of this many values repays the time that Numba takes to load.
COMPILE_BATCH_FROM = 50_000


@dataclass(frozen=True)
class AllRows:
    """One large sample, summed exactly."""

    rows: Rows
    support: Support
    n: Array
    compiled: bool
    bins: Bins
    # Working values outside these limits count as missing.
    limits: tuple[float, float] | None = None
    has_value = True

    def between(self, low: float, high: float, n: Array) -> "AllRows":
        """Return the n rows whose working values lie in a range."""
        return replace(self, n=n, limits=(low, high))

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        sums = functools.partial(_sum_piece, density, theta, gamma, self.compiled)
        return to_moments(self.total(sums), len(theta))

    def counted(self) -> "AllRows":
        """Return the rows with ``n`` from a pass over them."""
        return replace(self, n=self.total(_count_finite))

    def total(self, function: Callable[[Array], Array], combine: np.ufunc = np.add) -> Array:
        """Return the sum of ``function`` over pieces of working values."""
        return self.rows.total(
            functools.partial(_on_working_scale, function, self.support, self.limits), combine
        )


def _count_finite(y: Array) -> Array:
    return np.array([float(np.count_nonzero(np.isfinite(y)))])


def _on_working_scale(
    function: Callable[[Array], Array],
    support: Support,
    limits: tuple[float, float] | None,
    values: Array,
) -> Array:
    y = support.to_working(values)
    return function(y if limits is None else np.where((y < limits[0]) | (y > limits[1]), np.nan, y))


def _sum_piece(density: Density, theta: Array, gamma: Array, compiled: bool, y: Array) -> Array:
    return density.sums(theta, gamma, y[None], None, np.zeros(len(gamma), dtype=np.intp), compiled)


@dataclass(frozen=True)
class Prepared:
    """A batch, with what was left out of it and, if it only summarises a sample, the rows."""

    batch: Batch
    n_missing: Array
    n_outside: Array  # infinite, or impossible for the family
    exact: AllRows | None = None
    # If the rows are intervals, the batch has only a point to stand for each.
    censoring: CensoringIntervals | None = None
    rounding: Rounding | None = None
    # With sampling weights, the counts above are weights that add up to the effective number of
    # rows. These are the same samples with no weights, and with the weights squared.
    twins: "tuple[Prepared, Prepared] | None" = None

    @property
    def unweighted(self) -> "Prepared":
        return self if self.twins is None else self.twins[0]

    @property
    def n(self) -> Array:
        """How many rows of each sample are not missing."""
        return self.unweighted.batch.n + self.n_outside

    @property
    def events(self) -> Array:
        """How many rows tell of the parameters. Censored ones do only in pairs, from both sides."""
        censoring = self.censoring
        if censoring is None or self.rounding is not None:
            return self.batch.n
        sides = (
            np.vecdot(censoring.counts, np.isinf(end)) for end in (censoring.low, censoring.high)
        )
        return np.maximum(self.batch.n - np.maximum(*sides), 1.0)

    def _with_twins(self, change: "Callable[[Prepared], Prepared]") -> "Prepared":
        if self.twins is None:
            return change(self)
        return replace(change(self), twins=(change(self.twins[0]), change(self.twins[1])))

    def take(self, samples: Array) -> "Prepared":
        def take(data: Prepared) -> Prepared:
            missing, outside = data.n_missing[samples], data.n_outside[samples]
            censoring = data.censoring and data.censoring.take(samples)
            rounding = data.rounding and data.rounding.take(samples)
            return Prepared(
                data.batch.take(samples), missing, outside, data.exact, censoring, rounding
            )

        return self._with_twins(take)

    def between(self, support: Support, low: Array, high: Array) -> "Prepared":
        """Return the samples without the rows that lie wholly outside these working values."""

        def between(data: Prepared) -> Prepared:
            censoring = data.censoring and data.censoring.between(low, high)
            if censoring is None or data.rounding is not None:
                batch = data.batch.between(low, high)
            else:
                batch = Batch.of(censoring.points(support), censoring.counts)
            exact = data.exact and data.exact.between(low[0], high[0], batch.n)
            none = 0 * data.n_outside
            return Prepared(batch, data.n_missing, none, exact, censoring, data.rounding)

        return self._with_twins(between)

    def _summary_suffices(self, family: Family) -> bool:
        if family.numeric:
            # Its derivatives by differences are dear, and no more exact than the summary.
            return family.smooth and family.chart is None and not family.support.discrete
        regular = family.smooth and not (family.moving_end or family.threshold_parameter)
        return regular and self.batch.n[0] >= _SUMMARY_SUFFICES_FROM

    def between_bins(self, family: Family, limits: Array) -> Array:
        """Return limits that part no bin of a summary, so that it stands for the rows within.

        The summary placed them no more finely than that.
        """
        if self.exact is None or not self._summary_suffices(family):
            return limits
        limits, values, counts = limits.copy(), self.batch.values[0], self.batch.weights[0]
        for side in np.flatnonzero(np.isfinite(limits)):
            inner, outer = self.exact.bins.around(limit := limits[side, 0])
            place = (values - inner) / (outer - inner)
            held = (place >= 0) & (place < 1)
            if held.any():
                nearer = np.average(place[held], weights=counts[held]) < (limit - inner) / (
                    outer - inner
                )
                # A value on a bin's inner end is in that bin.
                limits[side] = (outer if nearer else inner) - _HAIR * (outer - inner)
        return limits

    def sparing(self, family: Family) -> "Prepared":
        """Return the samples without their rows, if one more pass over those would tell nothing."""
        if self.exact is None or not self._summary_suffices(family):
            return self
        # A cut through a bin parts rows that the bin joins, unless its values are the rows' own.
        for end, limit in zip((1, -1), self.exact.limits or (-np.inf, np.inf), strict=True):
            values, counts = self.batch.values[0, ::end][:4], self.batch.weights[0, ::end]
            whole = family.support.discrete and np.allclose(values, values.round(), 0, 1e-6)
            if abs(limit - values[0]) <= np.ptp(values) and counts[0] > 2 and not whole:
                inner, outer = self.exact.bins.around(limit)
                if abs(outer - limit) > 2 * _HAIR * abs(outer - inner):
                    return self
        return replace(self, exact=None)

    @property
    def width(self) -> int:
        """The most rows of any sample that must be summed over."""
        return (self.batch.values if self.censoring is None else self.censoring.low).shape[1]

    @property
    def is_large(self) -> bool:
        """Whether this is one sample of intervals or weighted values that is worth condensing."""
        most = SUMMARISE_ABOVE if self.censoring is None else _CONDENSE_INTERVALS_ABOVE
        return self.width > most and len(self.batch) == 1 and self.exact is None

    def condensed(self, support: Support) -> "Prepared":
        """Return the samples as few enough rows, over which smooth functions have the same sums."""
        return self._condensed if self.is_large and not support.discrete else self

    @functools.cached_property
    def _condensed(self) -> "Prepared":
        return self._with_twins(functools.partial(_condense, np.inf, -np.inf))

    def condensed_but_peak(self, family: Family, theta: Array) -> "Prepared":
        """Return the same, but with the rows themselves where a fit has its kink or its edge."""
        if (fewer := self.condensed(family.support)) is self:
            return self
        values = fewer.batch.values[0]
        peak = values[family.log_kernel(values, theta).argmax()]
        reach = _PEAK_REACH * shortest_half(fewer.batch.quantiles)[1][0]
        return self._with_twins(functools.partial(_condense, peak - reach, peak + reach))

    def as_cells(self, support: Support) -> "Prepared":
        """Return the samples as intervals if they are all coarsely rounded."""
        if self.rounding is None or not self.rounding.coarse.all():
            return self
        # Each value of a summary stands for rounded rows, so its cell stands for theirs.
        step = self.rounding.step

        def as_cells(data: Prepared) -> Prepared:
            batch, rounding = data.batch.merged(), self.rounding
            censoring = cells(batch, step, support)
            return replace(data, batch=batch, exact=None, censoring=censoring, rounding=rounding)

        return self._with_twins(as_cells)

    def intervals(self, support: Support) -> CensoringIntervals | None:
        """Return the rows as intervals, if they are censored or known to be rounded."""
        if self.censoring is None and self.rounding is not None:
            return cells(self.batch, self.rounding.step, support)
        return self.censoring

    def points(self, family: Family, theta: Array) -> tuple[Array, Array | None]:
        """Return the values and counts by which rows are judged: an interval by its best point."""
        if (censoring := self.intervals(family.support)) is None:
            return self.batch.values, self.batch.counts
        return censoring.nearest(family, theta), censoring.counts

    def working(self, family: Family, theta: Array, values: Array) -> Array:
        """Return a table of raw values on the working scale, judged as in ``points``."""
        if self.rounding is None:
            return family.support.to_working(values)
        low, high = cell_of(values, self.rounding.step, family.support)
        return CensoringIntervals(low, high, low).nearest(family, theta)


def _condense(start: float, stop: float, data: Prepared) -> Prepared:
    """Condense one sample's rows, but for those that begin between two values."""
    batch, censoring = data.batch, data.censoring
    rows = censoring or CensoringIntervals(batch.values, batch.values, batch.weights)
    rows = rows.condensed((rows.low[0] > start) & (rows.low[0] < stop))
    points = Batch.of(middle(rows.low, rows.high), rows.counts)
    return replace(data, batch=points, censoring=censoring and rows)


def prepare_table(
    values: Array, support: Support, *, compiled: bool, counts: Array | None = None
) -> Prepared:
    """Prepare the rows of a 2-D float array."""
    if values.size == 0:
        values, counts = np.full((len(values), 1), np.nan), np.zeros((len(values), 1))
    working = support.to_working(values)
    batch = Batch.of(working, counts, compiled=compiled)
    if counts is None:
        n_outside, n_rows = np.add.reduce(np.isinf(working), axis=1), values.shape[1]
    else:
        n_outside, n_rows = np.vecdot(counts, np.isinf(working)).astype(int), counts.sum(axis=1)
    n_missing = (n_rows - n_outside - batch.n).astype(int)
    return Prepared(batch.merged() if support.discrete else batch, n_missing, n_outside)


def prepare_rows(rows: Rows, support: Support, *, compiled: bool = False) -> Prepared:
    """Prepare one sample of any size."""
    if len(rows) <= SUMMARISE_ABOVE:
        return prepare_table(rows.collect()[None], support, compiled=False)
    compiled |= len(rows) >= rows.compile_from
    summary = summarise(rows, support, compiled=compiled)
    batch = Batch.of(summary.values[None], summary.counts[None], compiled=compiled)
    exact = AllRows(rows, support, batch.n, compiled, summary.bins)
    return Prepared(batch, np.array([summary.n_missing]), np.array([summary.n_outside]), exact)
