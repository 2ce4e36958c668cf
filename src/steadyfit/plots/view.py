"""One fit's sample in the data's units, in as much detail as a plot can show."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadyfit.data.rounding import find_step
from steadyfit.data.rows import RecordedRows
from steadyfit.data.sample import SUMMARISE_ABOVE
from steadyfit.numerics import Array
from steadyfit.plots.window import Window, quantiles
from steadyfit.results.fit import Fit

_IMPOSSIBLE_SHOWN = 1000


@dataclass(frozen=True)
class View:
    """Sorted values with their counts: the rows or, if ``summarised``, values standing for them."""

    fit: Fit
    x: Array
    counts: Array
    flagged: Array
    summarised: bool

    @classmethod
    def of(cls, fit: Fit) -> "View":
        if not isinstance(fit, Fit):
            raise TypeError(
                f"This plot needs the fit to one sample, not a {type(fit).__name__}. Pass "
                "ranking.best or fits[key], or call the result's plot()."
            )
        fit._rows.check_unchanged()
        rows = fit._points
        summarised = len(rows) > SUMMARISE_ABOVE and not isinstance(rows, RecordedRows)
        if summarised:
            x, counts, flagged = _summary(fit)
        else:
            x, given = rows.collect(), counts_of(fit)
            counts, flagged = np.ones(len(x)) if given is None else given, fit._is_outlier(x)
        present = np.flatnonzero(~np.isnan(x) & (counts > 0))
        order = present[np.argsort(x[present])]
        return cls(fit, x[order], counts[order], flagged[order], summarised)

    @property
    def discrete(self) -> bool:
        return self.fit._model.family.support.discrete

    @property
    def has_intervals(self) -> bool:
        rows = self.fit._rows
        return isinstance(rows, RecordedRows) and rows.record.low is not None

    def intervals(self, *, with_outliers: bool) -> tuple[Array, Array, Array]:
        """Return the lower ends, the upper ends and the counts of rows that are intervals."""
        assert isinstance(self.fit._rows, RecordedRows)
        values, counts, low, high = self.fit._rows.record
        assert low is not None and high is not None
        counts = np.ones(len(values)) if counts is None else counts
        used = np.isfinite(values) & (counts > 0) & (~self.fit.outliers | with_outliers)
        return low[used], high[used], counts[used]

    @property
    def described(self) -> Array:
        """Which values the fit claims to describe."""
        return np.isfinite(self.x) if self.fit.q >= 1 or self.flagged.all() else ~self.flagged

    @functools.cached_property
    def lattice(self) -> tuple[float, float]:
        """The step to which values are rounded, or 0, and one such value."""
        if self.discrete:
            return 1.0, 0.0
        x, counts = (self.fit._rows.preview(), None) if self.summarised else (self.x, self.counts)
        finite = np.isfinite(x)
        x, counts = x[finite], np.ones(finite.sum()) if counts is None else counts[finite]
        support = self.fit._model.population.family.support
        step = self.fit.tuning.get("resolution") or find_step(x[None], counts[None], support)[0]
        return float(step), float(quantiles(x, counts, [0.5])[0])

    def window(self, log: bool | None) -> Window:
        """Return the range of the bulk and of the outliers near it."""
        bulk = ~self.flagged | self.flagged.all()
        x, counts = self.x[bulk], self.counts[bulk]
        if self.has_intervals:
            low, high, counts = self.intervals(with_outliers=bool(self.flagged.all()))
            x, counts = np.r_[low, high], np.r_[counts, counts]
        if log and not (x > 0).any():
            raise ValueError("A log axis needs positive values. Leave out log=True.")
        if log is None and self.lattice[0] > 0.3 * quantiles(x, counts, [0.1])[0]:
            log = False
        window, apart = Window.around(x, counts, log), self.x[self.flagged]
        return window.admitting(apart, 0.4 if window.log else 0.8).admitting(apart, 0.15)

    def tally(self, edges: Array) -> Array:
        """Count all rows, then outliers, below the first edge, between edges, and above."""
        if not self.summarised:
            return tally(edges, self.x, self.flagged, self.counts)
        return self.fit._rows.total(functools.partial(_tally_piece, edges, self.fit._is_outlier))

    @property
    def range(self) -> tuple[float, float]:
        if not self.summarised:
            return self.x[0], self.x[-1]
        least, most = self.fit._rows.total(_both_ends, np.maximum)
        return -least, most

    def cdf(self, x: Array, theta: Array | None = None) -> Array:
        """Return the fit's probability of no more than x, or that of other parameters."""
        model, theta = self.fit._model, self.fit._fit.theta if theta is None else theta
        y = model.population.family.support.threshold(x)
        inside = np.isfinite(y)
        shares = (x > self.quantile(np.array([0.5]))).astype(float)
        shares[inside] = model.family.cdf(y[inside], theta)
        return shares

    def quantile(self, p: Array) -> Array:
        family = self.fit._model.family
        return family.support.from_working(family.ppf(p, self.fit._fit.theta))

    @property
    def plain(self) -> Array | None:
        """The plain MLE's theta, unless it does not exist or is the fit itself."""
        params = np.array(list(self.fit.mle.values()))[:, None]
        theta = self.fit._model.family.to_theta(np.where(params == np.inf, 1e12, params))
        return None if self.fit.q == 1 or np.isnan(theta).any() else theta


def counts_of(fit: Fit) -> Array | None:
    """Return how often each row of a frequency table occurs."""
    return fit._rows.record.counts if isinstance(fit._rows, RecordedRows) else None


def tally(edges: Array, x: Array, flagged: Array, counts: Array | None) -> Array:
    """Count as `View.tally` does; missing values are in no cell."""
    cuts = np.r_[-np.inf, edges, np.inf]
    parts = (slice(None), flagged)
    return np.array(
        [np.histogram(x[p], cuts, weights=None if counts is None else counts[p])[0] for p in parts]
    )


def _tally_piece(edges: Array, is_outlier: Callable[[Array], Array], x: Array) -> Array:
    return tally(edges, x, is_outlier(x), None)


def _both_ends(x: Array) -> Array:
    return np.array([-np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])


def _summary(fit: Fit) -> tuple[Array, Array, Array]:
    batch, support = fit._data.batch, fit._model.family.support
    x, counts = support.from_working(batch.values[0]), batch.weights[0]
    x = x.round() if support.discrete else x
    # A summary holds only possible values, though the way back to x may round one over a limit.
    flagged = fit._is_outlier(x) & np.isfinite(support.to_working(x))
    if fit._data.n_outside[0]:
        test = functools.partial(_is_impossible, support.to_working, fit._is_outlier)
        count, _, values = fit._rows.find(test, _IMPOSSIBLE_SHOWN)
        x, flagged = np.r_[x, values], np.r_[flagged, np.ones(len(values), dtype=bool)]
        counts = np.r_[counts, np.full(len(values), count / max(len(values), 1))]
    return x, counts, flagged


def _is_impossible(
    to_working: Callable[[Array], Array], is_outlier: Callable[[Array], Array], x: Array
) -> Array:
    return np.isinf(to_working(x)) & is_outlier(x)
