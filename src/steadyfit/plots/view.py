"""One fit's sample in the data's units, in as much detail as a plot can show."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadyfit.data.record import Record
from steadyfit.data.rounding import find_step
from steadyfit.data.rows import RecordedRows
from steadyfit.data.sample import SUMMARISE_ABOVE
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.numerics import Array
from steadyfit.plots.histogram import Beyond, tally
from steadyfit.plots.subjects import SampleFit, Subject, is_plain, require
from steadyfit.plots.window import Window, quantiles

_IMPOSSIBLE_SHOWN = 1000


@dataclass(frozen=True)
class View:
    """The rows in order or, if ``summarised``, values that stand for them."""

    fit: SampleFit
    # The point by which the fit judges a row. An interval's need not be in the data, so plots
    # show only its ends.
    x: Array
    low: Array
    high: Array
    counts: Array
    mass: Array  # the counts times the sampling weights
    flagged: Array
    summarised: bool

    @classmethod
    def of(cls, fit: SampleFit) -> "View":
        require(fit, Subject.SAMPLE)
        core, record = fit.core, record_of(fit)
        core.rows.check_unchanged()
        summarised = record is None and len(core.rows) > SUMMARISE_ABOVE
        if summarised:
            x, counts, flagged = _summary(core)
        else:
            x = core.points.collect()
            counts = np.ones(len(x)) if record is None else occurrences(record)
            flagged = core.is_outlier(x)
        record = record or Record(x)
        low, high = (x if end is None else end for end in (record.low, record.high))
        mass = counts if record.weights is None else record.mass
        assert mass is not None
        present = np.flatnonzero(~np.isnan(x) & (counts > 0))
        order = present[np.argsort(x[present])]
        x, low, high, counts, mass, flagged = (
            column[order] for column in (x, low, high, counts, mass, flagged)
        )
        return cls(fit, x, low, high, counts, mass, flagged, summarised)

    @property
    def discrete(self) -> bool:
        return self.fit.core.spec.family.support.discrete

    @property
    def has_intervals(self) -> bool:
        return bool((self.low < self.high).any())

    @property
    def weighted(self) -> bool:
        return is_weighted(self.fit)

    @property
    def described(self) -> Array:
        """Which rows the fit claims to describe."""
        every = self.fit.counts_outliers or self.flagged.all()
        return np.isfinite(self.x) if every else ~self.flagged

    @property
    def recorded(self) -> Array:
        """For each row, the finite end that is nearest to its point."""
        lower = np.abs(self.x - self.low) <= np.abs(self.high - self.x)
        return np.where(lower, self.low, self.high)

    @functools.cached_property
    def lattice(self) -> tuple[float, float]:
        """The step to which values are rounded, or 0, and one such value."""
        if self.discrete:
            return 1.0, 0.0
        core = self.fit.core
        x, counts = (core.rows.preview(), None) if self.summarised else (self.x, self.counts)
        finite = np.isfinite(x)
        x, counts = x[finite], np.ones(finite.sum()) if counts is None else counts[finite]
        support = core.spec.population.family.support
        step = self.fit.tuning.get("resolution") or find_step(x[None], counts[None], support)[0]
        return float(step), float(quantiles(x, counts, [0.5])[0])

    def window(self, log: bool | None) -> Window:
        """Return the range of the bulk and of the outliers near it."""
        bulk = ~self.flagged | self.flagged.all()
        x, mass = np.r_[self.low[bulk], self.high[bulk]], np.tile(self.mass[bulk], 2)
        if log and not (x > 0).any():
            raise ValueError("A log axis needs positive values. Leave out log=True.")
        if log is None and self.lattice[0] > 0.3 * quantiles(x, mass, [0.1])[0]:
            log = False
        window, apart = Window.around(x, mass, log), self.recorded[self.flagged]
        if self.has_intervals:
            # Survivors may be nearly all the rows, and the few failures are what is to be seen.
            window = window.admitting(Window.around(np.unique(x), log=window.log).grid(2), np.inf)
        return window.admitting(apart, 0.4 if window.log else 0.8).admitting(apart, 0.15)

    def tally(self, edges: Array) -> Array:
        """Sum the mass of all rows, then of outliers: below the edges, between them, and above."""
        if not self.summarised:
            return tally(edges, self.x, self.flagged, self.mass)
        core = self.fit.core
        return core.rows.total(functools.partial(_tally_piece, edges, core.is_outlier))

    def beyond(self, window: Window) -> tuple[Beyond, Beyond]:
        """Count the rows that lie wholly below a window, and those wholly above it."""
        if self.summarised:
            below, _, above = self.tally(np.array([window.low, window.high])).T
            least, most = self.fit.core.rows.total(_both_ends, np.maximum)
            return Beyond(below[0], below[1], -least), Beyond(above[0], above[1], most)
        return (
            self._beyond(self.high < window.low, self.high, self.high.argmin(), " or less"),
            self._beyond(self.low > window.high, self.low, self.low.argmax(), " or more"),
        )

    def _beyond(self, off: Array, ends: Array, farthest: np.intp, bound: str) -> Beyond:
        count, flagged = self.counts[off].sum(), self.counts[off & self.flagged].sum()
        exact = self.low[farthest] == self.high[farthest]
        return Beyond(count, flagged, ends[farthest], "" if exact else bound)

    def cdf(self, x: Array, theta: Array | None = None) -> Array:
        """Return the fit's probability of no more than x, or that of other parameters."""
        core = self.fit.core
        theta = core.estimates.theta if theta is None else theta
        y = core.spec.population.family.support.threshold(x)
        inside = np.isfinite(y)
        shares = (x > self.quantile(np.array([0.5]))).astype(float)
        shares[inside] = core.spec.family.cdf(y[inside], theta)
        return shares

    def quantile(self, p: Array) -> Array:
        family = self.fit.core.spec.family
        return family.support.from_working(family.ppf(p, self.fit.core.estimates.theta))

    @property
    def plain(self) -> Array | None:
        """The plain MLE's theta, unless it does not exist or is the fit itself."""
        if is_plain(self.fit):
            return None
        params = np.array(list(self.fit.mle.values()))[:, None]
        theta = self.fit.core.spec.family.to_theta(np.where(params == np.inf, 1e12, params))
        return None if np.isnan(theta).any() else theta


def record_of(fit: SampleFit) -> Record | None:
    """Return the rows' counts, weights and intervals, if they have any."""
    return fit.core.rows.record if isinstance(fit.core.rows, RecordedRows) else None


def is_weighted(fit: SampleFit) -> bool:
    return (record := record_of(fit)) is not None and record.weights is not None


def occurrences(record: Record) -> Array:
    """Return how often each row occurs; never, if its sampling weight is 0."""
    counts = np.ones(len(record.values)) if record.counts is None else record.counts
    return counts if record.weights is None else counts * (record.weights > 0)


def _tally_piece(edges: Array, is_outlier: Callable[[Array], Array], x: Array) -> Array:
    return tally(edges, x, is_outlier(x), None)


def _both_ends(x: Array) -> Array:
    return np.array([-np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])


def _summary(core: FittedColumn) -> tuple[Array, Array, Array]:
    batch, support = core.data.batch, core.spec.family.support
    x, counts = support.from_working(batch.values[0]), batch.weights[0]
    x = x.round() if support.discrete else x
    # A summary holds only possible values, though the way back to x may round one over a limit.
    flagged = core.is_outlier(x) & np.isfinite(support.to_working(x))
    if core.data.n_outside[0]:
        test = functools.partial(_is_impossible, support.to_working, core.is_outlier)
        count, _, values = core.rows.find(test, _IMPOSSIBLE_SHOWN)
        x, flagged = np.r_[x, values], np.r_[flagged, np.ones(len(values), dtype=bool)]
        counts = np.r_[counts, np.full(len(values), count / max(len(values), 1))]
    return x, counts, flagged


def _is_impossible(
    to_working: Callable[[Array], Array], is_outlier: Callable[[Array], Array], x: Array
) -> Array:
    return np.isinf(to_working(x)) & is_outlier(x)
