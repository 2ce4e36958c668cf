"""Fits of one variable with their rows: what they make of each."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.rows import Found, Rows
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.contamination import lone_cut
from steadyfit.methods import MLq
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.screening import estimate_all, fitted_rows
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_OUTLIERS_KEPT = 20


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
    @np.errstate(all="ignore")
    def fences(self) -> Array:
        """The working values that part the outliers from the rest, or would if there were any."""
        family, fit, n = self.spec.family, self.estimates, self.data.batch.n
        tail = np.maximum(scipy_special().ndtr(-lone_cut(n, fit.df)), 1e-300)
        low, high = np.ravel(family.fences(tail, fit.theta))
        points = self.data.points(family, fit.theta)[0]
        kept, (least, most) = points[~self._beyond(points)], fit.limits[:, 0]
        return np.array([np.clip(low, least, kept.min()), np.clip(high, kept.max(), most)])

    @functools.cached_property
    def _batch(self) -> FittedBatch:
        return FittedBatch(self.estimator, self.data, self.estimates)

    @functools.cached_property
    def flagged(self) -> Found:
        """How many outliers there are, and the first few."""
        return self.points.find(self.is_outlier, _OUTLIERS_KEPT)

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


def _of_one(function: Callable[[Array], Array], values: Array) -> Array:
    return function(values[None])[0]


def _judge(
    weigh: Callable[[Array], Array], flag: Callable[[Array], Array], values: Array
) -> dict[str, Array]:
    return {"value": values, "weight": weigh(values), "outlier": flag(values)}
