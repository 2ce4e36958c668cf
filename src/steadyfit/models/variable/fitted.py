"""Fits of one variable with their rows: what they make of each."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.rows import Found, Rows
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.base import Family
from steadyfit.inference.contamination import lone_cut
from steadyfit.inference.drift import tally_positions
from steadyfit.methods import MLq
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.intervals import likelihood_limits
from steadyfit.models.variable.judging import Judge
from steadyfit.models.variable.laws import Laws
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.screening import estimate_all, fitted_rows
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

OUTLIERS_KEPT = 100_000
_OUTWARD = np.array([[-1.0], [1.0]])


@dataclass(frozen=True, eq=False)
class FittedBatch:
    """Its methods take a table of raw values with one sample a row."""

    estimator: Estimator
    data: Prepared
    estimates: Estimates

    @property
    def spec(self) -> Spec:
        return self.estimator.model

    @functools.cached_property
    @np.errstate(all="ignore")
    def kept(self) -> Prepared:
        """The rows on which the estimates rest."""
        data = self.data.as_cells(self.spec.family.support)
        return fitted_rows(self.estimator, data, self.estimates)

    @np.errstate(all="ignore")
    def medians(self) -> Array:
        family, fits = self.spec.family, self.estimates
        return family.support.from_working(family.ppf(np.full(len(fits.status), 0.5), fits.theta))

    @np.errstate(all="ignore")
    def flags(self, values: Array) -> Array:
        """Return which values are outliers. Missing ones are not; impossible ones are."""
        y = self.data.working(self.spec.family, self.estimates.theta, values)
        return self._beyond(y) & self.estimates.found[:, None]

    def _beyond(self, y: Array) -> Array:
        low, high = self.estimates.limits[:, :, None]
        return (y < low) | (y > high) | np.isinf(y)

    @np.errstate(all="ignore")
    def weights(self, values: Array) -> Array:
        """Return each value's say, from 0 (ignored or missing) to 1."""
        family, fits, estimator = self.spec.family, self.estimates, self.estimator
        y, points = (
            self.data.working(family, fits.theta, values),
            self.kept.points(family, fits.theta),
        )
        greatest = estimator.log_weights(points[0], self.kept, fits).max(axis=1, keepdims=True)
        weights = np.minimum(np.exp(estimator.log_weights(y, self.kept, fits) - greatest), 1.0)
        counted = np.isfinite(y) & ~(self._beyond(y) & estimator.method.sets_aside)
        return np.where(counted, weights, 0.0 * np.abs(greatest))

    @np.errstate(all="ignore")
    def contamination(self) -> Array:
        """Return the share of junk: the rows that a fit leaves unexplained, or flags if more."""
        data, fits = self.data.unweighted, self.estimates
        values, counts = data.points(self.spec.family, fits.theta)
        flagged = (self._beyond(values) * (1 if counts is None else counts)).sum(axis=1)
        return (
            np.maximum(data.batch.n * (1 - fits.inlier_fraction), flagged) + data.n_outside
        ) / data.n

    @functools.cached_property
    @np.errstate(all="ignore")
    def fences(self) -> Array:
        """The working values that part the outliers from the rest, or would if there were any."""
        family, fits, data = self.spec.family, self.estimates, self.data
        tail = np.maximum(scipy_special().ndtr(-lone_cut(data.batch.n, fits.df)), 1e-300)
        low, high = family.fences(tail, fits.theta)
        if data.exact is not None and data.rounding is None:
            # A summary blurs the last rows that are kept.
            rows = data.exact.between(fits.limits[0, 0], fits.limits[1, 0], data.batch.n)
            ends = rows.total(_ends, np.fmax)[:, None]
        else:
            points = data.points(family, fits.theta)[0]
            ends = _ends(np.where(self._beyond(points), np.nan, points))
        least, most = fits.limits
        return np.array([np.clip(low, least, -ends[0]), np.clip(high, ends[1], most)])

    @np.errstate(all="ignore")
    def limits(self) -> Array:
        """Return the least and the greatest raw value that is no outlier."""
        support, fences = self.spec.family.support, self.fences
        if support.discrete:
            return np.array([np.ceil(fences[0]), np.floor(fences[1])])
        limits = support.from_working(fences)
        # The way back from the working scale must not round a kept row out.
        slack = np.abs(limits) * (4e-16 * (2 + np.abs(fences))) * (support.log_slope is not None)
        if self.data.rounding is not None:
            slack = np.nan_to_num(slack) + self.data.rounding.step / 2
        wider = limits + _OUTWARD * np.nan_to_num(slack)
        possible = np.isfinite(self.data.working(self.spec.family, self.estimates.theta, wider.T)).T
        # An end of the support may itself be impossible.
        ends = np.isinf(support.to_working(limits)) & np.isfinite(limits)
        inner = np.where(ends, np.nextafter(limits, -_OUTWARD * np.inf), limits)
        return np.where(self.estimates.found, np.where(possible, wider, inner), np.nan)

    @np.errstate(all="ignore")
    def log_likelihood(self) -> Array:
        """Return that of the rows on which each fit rests, on the scale of the data."""
        family, theta = self.spec.family, self.estimates.theta[:, :, None]
        data = fitted_rows(self.estimator, self.data, self.estimates)
        if data.censoring is None or data.rounding is not None:
            if data.exact is not None:
                return data.exact.total(functools.partial(_sum_of_logs, family, theta))
            logs, counts = _log_density(family, theta, data.batch.values), data.batch.weights
        else:
            low, high, counts = data.censoring.low, data.censoring.high, data.censoring.counts
            (below, from_low), (to_high, above) = (tails_at(family, y, theta) for y in (low, high))
            between = np.log(np.where(below < 0.5, to_high - below, from_low - above))
            logs = np.where(low == high, _log_density(family, theta, low), between)
        total = np.where(counts > 0, counts * logs, 0.0).sum(axis=1)
        return np.where(self.estimates.found, total, np.nan)

    @np.errstate(all="ignore")
    def quantile_limits(self, p: Array, level: float) -> Array:
        """Return raw limits from the likelihood, by side, probability and sample; NaN if none."""
        family = self.spec.population.family

        def quantile(theta: Array, which: Array, samples: Array) -> Array:
            return family.ppf(p[which, samples], theta)

        if family.support.discrete:
            return np.full((2, *p.shape), np.nan)
        fitted = self.estimator, self.data, self.estimates
        return family.support.from_working(likelihood_limits(*fitted, quantile, len(p), level))

    @np.errstate(all="ignore")
    def bulk(self) -> Array:
        """Return how many kept rows lie in each slice of the fit; none if they are censored."""
        spec, fits, data = self.spec, self.estimates, self.data
        y, places = data.batch.values, np.indices(data.batch.values.shape)[0]
        judge = Judge(Laws.of(spec, fits, fits.found), self.limits())
        positions = judge.positions(spec.family.support.from_working(y).ravel(), places.ravel())
        counts = data.batch.weights.ravel() * (data.censoring is None)
        return tally_positions(positions, counts, places.ravel(), len(y))

    def is_plain(self) -> Array:
        """Return which fits are maximum likelihood on exact rows of equal weight."""
        data, fits = self.data, self.estimates
        exact = data.censoring is None and data.twins is None and self.spec.truncated is None
        return (fits.tuning[0] == 1) & (exact and isinstance(self.estimator.method, MLq))


@dataclass(frozen=True, eq=False)
class FittedColumn(FittedBatch):
    """One sample."""

    rows: Rows

    @functools.cached_property
    def points(self) -> Rows:
        """The rows, each interval by its point nearest to the fitted median."""
        return (
            self.rows
            if self.data.censoring is None
            else self.rows.nearest(float(self.medians()[0]))
        )

    @property
    def is_outlier(self) -> Callable[[Array], Array]:
        """A function of raw values, which pickles without the rows."""
        return functools.partial(_of_one, self._batch.flags)

    @property
    def weigh(self) -> Callable[[Array], Array]:
        """A function of raw values, which pickles without the rows."""
        return functools.partial(_of_one, self._batch.weights)

    @functools.cached_property
    def _batch(self) -> FittedBatch:
        return FittedBatch(self.estimator, self.data, self.estimates)

    @functools.cached_property
    def flagged(self) -> Found:
        """How many outliers there are, and the first of them."""
        return self.points.find(self.is_outlier, OUTLIERS_KEPT)

    def judged(self) -> Iterable[dict[str, Array]]:
        """Return each row's value, weight and flag, piece by piece."""
        self.points.check_unchanged()
        return self.points.map(functools.partial(_judge, self.weigh, self.is_outlier))

    @np.errstate(all="ignore")
    def plain_fit(self) -> Array:
        """Return the maximum-likelihood parameters from all possible values; NaN if none exist."""
        self.rows.check_unchanged()
        plain, rounding = LqEstimator.of(self.spec, MLq(1)), self.data.rounding
        declared = rounding if rounding and rounding.declared else None
        data = replace(
            self.data.sparing(self.spec.family), n_outside=np.zeros(1), rounding=declared
        )
        return plain.model.params(estimate_all(plain, data, judged=False).theta)


def tails_at(family: Family, y: Array, theta: Array) -> Array:
    """Return P(Y ≤ y) and P(Y > y) at the ends of intervals, which may be infinite."""
    at = np.where(np.isinf(y), 0.0, np.floor(y) if family.support.discrete else y)
    return np.where(np.isinf(y), [y > 0, y < 0], [family.cdf(at, theta), family.sf(at, theta)])


def _ends(y: Array) -> Array:
    return np.array([-y, y]).max(axis=-1, where=np.isfinite(y), initial=-np.inf)


def _log_density(family: Family, theta: Array, y: Array) -> Array:
    slope = family.support.log_slope
    return family.log_density(y, theta) + (0.0 if slope is None else slope(y))


def _sum_of_logs(family: Family, theta: Array, y: Array) -> Array:
    return _log_density(family, theta, y[None, np.isfinite(y)]).sum(axis=1)


def _of_one(function: Callable[[Array], Array], values: Array) -> Array:
    return function(values[None])[0]


def _judge(
    weigh: Callable[[Array], Array], flag: Callable[[Array], Array], values: Array
) -> dict[str, Array]:
    return {"value": values, "weight": weigh(values), "outlier": flag(values)}
