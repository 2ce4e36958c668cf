"""The result of fitting one sample."""

import functools
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from steadyfit.data.columns import as_points
from steadyfit.data.rows import Found, Rows
from steadyfit.data.sample import Prepared
from steadyfit.engine import bootstrap, flags, inference
from steadyfit.engine.estimates import Estimates, Estimator, Status
from steadyfit.engine.hellinger.estimator import HellingerEstimator, distance_of
from steadyfit.engine.mlq import LqEstimator
from steadyfit.engine.model import Model
from steadyfit.engine.screening import estimate_all
from steadyfit.methods import MLq
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count
from steadyfit.results import derived
from steadyfit.results.bootstrap import Bootstrap, check_replicates, count_failures
from steadyfit.results.density import DensityEstimate
from steadyfit.results.derived import Estimate
from steadyfit.results.display import (
    Printable,
    Summary,
    finite_or_none,
    interval,
    number,
    outlier_remark,
    plural,
)
from steadyfit.results.goodness import GoodnessOfFit, goodness_of_fit
from steadyfit.results.presentable import Presentable
from steadyfit.results.weights import fitted_median, row_flags, row_weights

_OUTLIERS_SHOWN, _OUTLIERS_KEPT = 6, 20
quietly = np.errstate(all="ignore")


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable, Presentable):
    """A distribution fitted to one sample. Print it for a summary.

    Attributes
    ----------
    family : str
        The family's name.
    params, se : dict
        Each parameter's estimate and standard error. A fixed parameter has an error of 0.
    q : float
        The q at which the estimate was made; NaN for a Hellinger fit.
    tuning : dict
        What the method chose or was given: ``q``, or ``bandwidth``, ``bin_width`` and ``alpha``
        with the ``affinity`` that they led to; and the ``resolution`` if rounding was allowed for.
    n, n_missing : int
        How many rows had a value, outliers included, and how many had none.
    notes : tuple of str
        Doubts about the result; each was also issued as a ``FitWarning``.
    """

    family: str
    params: dict[str, float]
    se: dict[str, float]
    q: float
    tuning: dict[str, float]
    n: int
    n_missing: int
    notes: tuple[str, ...]
    _estimator: Estimator
    _rows: Rows
    _data: Prepared
    _fit: Estimates

    @classmethod
    def of(
        cls, estimator: Estimator, rows: Rows, data: Prepared, fit: Estimates, notes: list[str]
    ) -> "Fit":
        model = estimator.model
        params = _named(model, model.params(fit.theta))
        se = _named(model, inference.standard_errors(model, fit.theta, fit.cov))
        counts = round(data.n[0]), int(data.n_missing[0])
        chosen = zip(estimator.tuning_names, fit.tuning[:, 0].tolist(), strict=True)
        tuning = {name: value for name, value in chosen if not math.isnan(value)}
        if data.rounding is not None and data.rounding.step[0]:
            tuning["resolution"] = float(data.rounding.step[0])
        q = tuning.get("q", math.nan)
        public = model.family.name, params, se, q, tuning, *counts, tuple(notes)
        return cls(*public, estimator, rows, data, fit)

    @property
    def _model(self) -> Model:
        return self._estimator.model

    @property
    def method(self) -> Any:
        """The method, with the options that it was given."""
        return self._estimator.method

    @property
    def status(self) -> str:
        """``"ok"``, or the kind of doubt that ``notes`` spells out."""
        return Status(self._fit.status[0]).label

    @property
    @quietly
    def cov(self) -> Array:
        """The covariance matrix of the estimates, in the order of ``params``."""
        return inference.natural_cov(self._model, self._fit.theta, self._fit.cov)[:, :, 0]

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return a confidence interval for each parameter."""
        model, fit = self._model, self._fit
        low, high = inference.intervals(model, fit.theta, fit.cov, np.array(self._critical(level)))
        limits = zip(low[:, 0].tolist(), high[:, 0].tolist(), strict=True)
        return dict(zip(self.params, limits, strict=True))

    def _critical(self, level: float) -> float:
        df = inference.degrees_of_freedom(self._data.batch.n, self._fit.share, self._model.size)
        return float(inference.critical_value(level, df)[0])

    @functools.cached_property
    @quietly
    def mle(self) -> dict[str, float]:
        """The plain maximum-likelihood estimates from all possible values; NaN if none exist."""
        plain = LqEstimator.of(self._model, MLq(1))
        self._rows.check_unchanged()
        rounding = self._data.rounding
        declared = rounding if rounding and rounding.declared else None
        data = self._data.sparing(self._model.family)
        fit = estimate_all(plain, replace(data, n_outside=np.zeros(1), rounding=declared))
        return _named(plain.model, plain.model.params(fit.theta))

    @functools.cached_property
    def dist(self) -> Any:
        """The fitted distribution, as a frozen ``scipy.stats`` distribution."""
        import scipy.stats

        return self._model.family.frozen(scipy.stats, **self.params)

    @property
    def distance(self) -> float:
        """A Hellinger fit's distance from its density estimate, from 0 to 1; otherwise NaN."""
        return float(distance_of(np.array(self.tuning.get("affinity", math.nan))))

    @functools.cached_property
    @quietly
    def density(self) -> DensityEstimate | None:
        """The density estimate that a Hellinger fit used, as a function of x; otherwise None."""
        if not isinstance(self._estimator, HellingerEstimator):
            return None
        self._rows.check_unchanged()
        ((_, densities),) = self._estimator.densities(self._data, self._fit)
        return DensityEstimate(densities, self._model.family.support)

    @functools.cached_property
    def weights(self) -> Array:
        """Each input row's say in the fit, from 0 (ignored, or missing) to 1."""
        return self._points.each(functools.partial(_weigh, self._estimator, self._data, self._fit))

    @functools.cached_property
    @quietly
    def _points(self) -> Rows:
        if self._data.spans is None:
            return self._rows
        return self._rows.nearest(float(fitted_median(self._model, self._fit)[0]))

    @functools.cached_property
    @quietly
    def _cutoffs(self) -> tuple[Array, Array]:
        return flags.cutoffs(self._model, self._data, self._fit)

    @property
    def _is_outlier(self) -> Callable[[Array], Array]:
        return functools.partial(_flag, self._model, self._data, self._fit, self._cutoffs)

    @functools.cached_property
    def outliers(self) -> Array:
        """For each input row, whether it is too extreme to have come from the fit.

        The rule controls false discoveries, so a clean sample of any size usually has none.
        """
        return self._points.each(self._is_outlier)

    @property
    @quietly
    def contamination(self) -> float:
        """The estimated share of junk, including junk too near the bulk to be flagged."""
        return float(flags.contamination(self._model, self._data, self._fit, *self._cutoffs)[0])

    @quietly
    def quantile(self, p: Any, level: float = 0.95) -> Estimate:
        """Return the value below which a share ``p`` of the bulk lies."""
        return self._of_population(derived.quantile, p, level)

    @quietly
    def tail(self, x: Any, level: float = 0.95) -> Estimate:
        """Return the probability that a value from the bulk exceeds ``x``."""
        return self._of_population(derived.tail, x, level)

    def _of_population(self, derive: Callable[..., Estimate], at: Any, level: float) -> Estimate:
        self._rows.check_unchanged()
        model = self._model.population
        found = derive(model, self._fit, self._rows, self.n, at, self._critical(level))
        # A truncated sample is no witness to the whole distribution.
        return found if model is self._model else found._replace(observed=found.value * math.nan)

    @quietly
    def influence(self, x: Any) -> dict[str, Any]:
        """Return n times the change in each estimate that one more row at ``x`` would cause."""
        model, fit = self._model, self._fit
        values = as_points(x)
        steps = self._estimator.influence(model.family.support.to_working(values), self._data, fit)
        change = np.zeros((len(self.params), len(values)))
        change[model.free] = steps * inference.natural_units(model, fit.theta)
        change[:, np.isnan(values)] = np.nan
        shaped = (row.reshape(np.shape(x))[()] for row in change)
        return dict(zip(self.params, shaped, strict=True))

    @quietly
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the rows, at this fit's q. ``rng`` is a seed or a generator."""
        check_replicates(replicates, bootstrap.MAX_REPLICATES)
        model, batch, source = self._model, self._data.batch, (self._data, self._fit)
        generator, threads = np.random.default_rng(rng), thread_count(n_jobs)
        theta = bootstrap.resample_fits(self._estimator, *source, replicates, generator, threads)
        fitted = np.isfinite(theta).all(axis=0)
        failed = count_failures(int(fitted.sum()), replicates)
        influence = self._estimator.influence(batch.values[0], *source)
        speeds = bootstrap.acceleration(influence, batch.weights[0]).tolist()
        free = [name for name in self.params if name not in model.fixed]
        draws = dict(zip(self.params, model.params(theta[:, fitted]), strict=True))
        edges = {name: self.conf_int for name in free if name == model.family.edge}
        return Bootstrap(self.params, draws, failed, dict(zip(free, speeds, strict=True)), edges)

    def goodness_of_fit(self) -> GoodnessOfFit:
        """Test whether the bulk of the sample comes from this family; junk does not count."""
        return goodness_of_fit(self._estimator, self._data, self._fit)

    @functools.cached_property
    def _found(self) -> Found:
        return self._points.find(self._is_outlier, _OUTLIERS_KEPT)

    @property
    def _set_aside(self) -> tuple[int, Array]:
        return self._found.total, self._found.values[:_OUTLIERS_SHOWN]

    def _judged(self) -> Iterable[dict[str, Array]]:
        """Return each row's value, weight and flag, piece by piece."""
        self._points.check_unchanged()
        weigh = functools.partial(_weigh, self._estimator, self._data, self._fit)
        return self._points.map(functools.partial(_judge, weigh, self._is_outlier))

    def save_flags(self, path: str | os.PathLike[str], *, outliers_only: bool = False) -> None:
        """Write each row's index, value, weight and flag to a CSV or Parquet file.

        The rows pass through a piece at a time, so this works for inputs larger than memory.
        """
        from steadyfit.io.export import write_flags

        write_flags(path, self._judged(), self._rows.files, outliers_only=outliers_only)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold."""
        limits = self.conf_int()
        return {
            "family": self.family,
            "method": self._describe_method(),
            "status": self.status,
            "params": {name: finite_or_none(value) for name, value in self.params.items()},
            "se": {name: finite_or_none(value) for name, value in self.se.items()},
            "conf_int": {name: list(map(finite_or_none, pair)) for name, pair in limits.items()},
            "mle": {name: finite_or_none(value) for name, value in self.mle.items()},
            "fixed": list(self._model.fixed),
            "q": finite_or_none(self.q),
            "tuning": self.tuning,
            "distance": finite_or_none(self.distance),
            "n": self.n,
            "n_missing": self.n_missing,
            "n_outliers": self._set_aside[0],
            "contamination": self.contamination,
            "notes": list(self.notes),
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        limits, rows = self.conf_int(), []
        for name, value in self.params.items():
            se = self.se[name]
            limit = "fixed" if name in self._model.fixed else interval(*limits[name], se)
            rows.append([name, number(value, se), limit, number(self.mle[name], se)])
        doubtful = "" if self.status == "ok" else f"DOUBTFUL ({self.status}): "
        missing = f" ({self.n_missing:,} missing skipped)" if self.n_missing else ""
        title = f"{doubtful}{self.family} fit to {plural(self.n, 'value')}{missing}"
        remarks = [
            self._describe_outliers(),
            f"Method: {self._describe_method()}.",
            *(f"Note: {note}" for note in self.notes),
        ]
        return Summary(title, ["", "estimate", "95% interval", "plain MLE"], rows, remarks)

    def _describe_method(self) -> str:
        parts = [self._estimator.describe(self._fit)]
        if "resolution" in self.tuning:
            parts.append(f"values taken as rounded to {self.tuning['resolution']:g}")
        if (truncated := self._model.truncated) is not None:
            parts.append("sample truncated to the range {:g} to {:g}".format(*truncated.limits))
        return "; ".join(parts)

    def _describe_outliers(self) -> str:
        count, values = self._set_aside
        # Large offsets need more digits to show how a value differs from the bulk.
        low, high = self._model.family.support.from_working(self._data.batch.quantiles[0, [10, 30]])
        digits = 12 if abs(high) > 1000 * (high - low) else 7
        shown = ", ".join(f"{value:.{digits}g}" for value in values)
        which = f": {shown}" + ", ..." * (count > _OUTLIERS_SHOWN)
        return outlier_remark(
            count, self.n, which, self.contamination, counted=self._counts_outliers
        )

    @property
    def _counts_outliers(self) -> bool:
        """Impossible values never count, whatever the q."""
        return self.q >= 1 and self._set_aside[0] > self._data.n_outside[0]


def _named(model: Model, column: Array) -> dict[str, float]:
    return dict(zip(model.family.parameters, column[:, 0].tolist(), strict=True))


def _judge(
    weigh: Callable[[Array], Array], flag: Callable[[Array], Array], values: Array
) -> dict[str, Array]:
    return {"value": values, "weight": weigh(values), "outlier": flag(values)}


def _weigh(estimator: Estimator, data: Prepared, fit: Estimates, values: Array) -> Array:
    return row_weights(estimator, data, fit, values[None])[0]


def _flag(
    model: Model, data: Prepared, fit: Estimates, cutoffs: tuple[Array, Array], values: Array
) -> Array:
    return row_flags(model, data, fit, cutoffs, values[None])[0]
