"""The result of a regression."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.columns import holds_dask
from steadyfit.engine.inference import critical_value
from steadyfit.errors import DataError, FitError, unknown_name
from steadyfit.methods import MLq, check_choice
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression import per_row, prediction
from steadyfit.regression.arrays import Recipe
from steadyfit.regression.arrays import per_row as read_option
from steadyfit.regression.design import Design
from steadyfit.regression.estimator import Fitted, estimate
from steadyfit.regression.wald import WaldTests
from steadyfit.results.display import (
    Printable,
    Summary,
    finite_or_none,
    interval,
    number,
    outlier_remark,
    p_value,
    plural,
)
from steadyfit.results.fit import quietly
from steadyfit.results.frames import to_frame
from steadyfit.results.presentable import Presentable

_OUTLIERS_SHOWN = 8


@dataclass(frozen=True, repr=False, eq=False)
class Regression(Printable, Presentable):
    """A fitted generalised linear model. Print it for a summary.

    Arrays with one entry a row keep the input's order, and hold NaN where a row was not used.

    Attributes
    ----------
    family, link : str
    params, se : dict
        Each coefficient and its sandwich standard error.
    dispersion : dict
        The family's other parameter, if it has one: ``sd``, ``shape`` or ``size``.
    overdispersion : float
        How many times more the counts vary than the family allows; 1 unless that is clear.
    q : float
        The q at which the estimate was made.
    n, n_missing : int
        How many rows were complete, outliers included, and how many were not.
    notes : tuple of str
        Doubts about the result; each was also issued as a ``FitWarning``.
    """

    family: str
    link: str
    params: dict[str, float]
    se: dict[str, float]
    dispersion: dict[str, float]
    overdispersion: float
    q: float
    n: int
    n_missing: int
    notes: tuple[str, ...]
    method: MLq
    _fit: Fitted
    _design: Design
    _recipe: Recipe
    _n_used: int
    # What ``offset`` and ``trials`` were for the fit: None, a number, a name, or by row.
    _options: tuple[Any, Any]

    @classmethod
    def of(
        cls,
        fit: Fitted,
        design: Design,
        recipe: Recipe,
        method: MLq,
        census: Array,
        options: tuple[Any, Any],
    ) -> "Regression":
        response, (used, missing, impossible) = fit.response, map(int, census)
        params = dict(zip(recipe.names, fit.coefficients.tolist(), strict=True))
        se = dict(zip(recipe.names, np.sqrt(fit.cov.diagonal()).tolist(), strict=False))
        dispersion = {}
        if response.dispersion:
            kept = used * min(fit.share, 1.0)
            inflation = 0.0 if fit.exact else kept / max(kept - len(params), 1.0)
            dispersion[response.dispersion] = float(
                response.named_dispersion(fit.theta[-1], inflation)[0]
            )
        offset, trials = (_BY_ROW if np.ndim(option) else option for option in options)
        public = (
            params,
            se,
            dispersion,
            fit.overdispersion,
            float(fit.q),
            used + impossible,
            missing,
        )
        return cls(
            response.family.name,
            response.link,
            *public,
            fit.notes,
            method,
            fit,
            design,
            recipe,
            used,
            (offset, trials),
        )

    @property
    def cov(self) -> Array:
        """The covariance matrix of the coefficients, in the order of ``params``."""
        return self._fit.cov[: len(self.params), : len(self.params)].copy()

    @property
    def _df(self) -> float:
        return max(self._n_used * min(self._fit.share, 1.0) - len(self.params), 1.0)

    def _critical(self, level: float) -> float:
        return float(critical_value(level, np.array(self._df)))

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return a confidence interval for each coefficient."""
        critical = self._critical(level)
        return {
            name: (value - critical * self.se[name], value + critical * self.se[name])
            for name, value in self.params.items()
        }

    @property
    def pvalues(self) -> dict[str, float]:
        """For each coefficient, the two-sided p-value that it is 0."""
        return {
            name: float(2 * scipy_special().stdtr(self._df, -abs(self.params[name]) / se))
            if se
            else math.nan
            for name, se in self.se.items()
        }

    def wald_test(self, *terms: str | list[str]) -> WaldTests:
        """Test that a term's coefficients are all 0; by default each term but the intercept.

        A list of terms or coefficients is tested jointly.
        """
        known = {name: [place] for place, name in enumerate(self.params)} | self._recipe.terms
        chosen = {}
        for term in terms or [name for name in self._recipe.terms if name != "Intercept"]:
            names = [term] if isinstance(term, str) else list(term)
            for name in names:
                if name not in known:
                    raise ValueError(unknown_name("term", name, known))
            chosen[" + ".join(names)] = sorted({place for name in names for place in known[name]})
        return WaldTests.of(chosen, self._fit.coefficients, self._fit.cov, self._df)

    @functools.cached_property
    @quietly
    def mle(self) -> dict[str, float]:
        """The plain maximum-likelihood coefficients from all possible rows; NaN if none exist."""
        response = self._fit.response
        try:
            plain = estimate(self._design, self._n_used, list(self.params), response, MLq(1))
        except (DataError, FitError):
            return dict.fromkeys(self.params, math.nan)
        return dict(zip(self.params, plain.coefficients.tolist(), strict=True))

    def _each(self, function: Callable[..., Array], *arguments: Any) -> Array:
        return self._design.each(functools.partial(function, self._fit, *arguments))

    @functools.cached_property
    def fitted(self) -> Array:
        """Each row's fitted mean."""
        return self._each(per_row.fitted_means)

    @functools.cached_property
    def residuals(self) -> Array:
        """Each row's response less its fitted mean."""
        return self._each(per_row.residuals)

    @functools.cached_property
    def standardized_residuals(self) -> Array:
        """Each row's normal score under the fit; for a count, the middle of its range."""
        return self._each(per_row.standardised)

    @functools.cached_property
    def leverage(self) -> Array:
        """The variance of each row's fitted value over that of the row itself."""
        return self._each(per_row.leverages)

    @functools.cached_property
    def weights(self) -> Array:
        """Each row's say in the fit, from 0 (ignored, or missing) to 1."""
        of_block = functools.partial(per_row.greatest_log_weight, self._fit)
        greatest = self._design.fold(of_block, per_row.greatest_of)
        return self._each(per_row.weights, greatest)

    @functools.cached_property
    @quietly
    def cutoff(self) -> float:
        """The size of standardized residual beyond which a row is an outlier."""
        if self._fit.exact:
            return 1.0
        histogram = self._design.total(functools.partial(per_row.score_histogram, self._fit))
        return per_row.cutoff(histogram, self._df)

    @functools.cached_property
    def outliers(self) -> Array:
        """For each row, whether its response is too extreme to have come from the fit."""
        return self._each(per_row.flags, self.cutoff)

    @functools.cached_property
    def _set_aside(self) -> tuple[int, list[int]]:
        find = functools.partial(per_row.flagged_rows, self._fit, self.cutoff, _OUTLIERS_SHOWN)
        merge = functools.partial(per_row.merge_flagged, _OUTLIERS_SHOWN)
        _, count, places = self._design.fold(find, merge)
        return count, places.tolist()

    @property
    def _counts_outliers(self) -> bool:
        """Impossible rows never count, whatever the q."""
        return self.q >= 1 and self._set_aside[0] > self.n - self._n_used

    @property
    def contamination(self) -> float:
        """The estimated share of junk, including junk too near the bulk to be flagged."""
        return max(1 - self._n_used * self._fit.share / self.n, self._set_aside[0] / self.n)

    @quietly
    def predict(
        self,
        data: Any = None,
        *,
        interval: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        trials: Any = None,
    ) -> Any:
        """Return the mean response of new rows, or by default of the fit's own.

        With ``interval="confidence"`` (for the mean) or ``"prediction"`` (for a new row from the
        bulk), return a `Prediction` with ``value``, ``low`` and ``high``. A binomial mean is a
        probability unless ``trials`` is given.
        """
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if data is None:
            if interval is not None:
                raise ValueError("For intervals, pass the rows at which to predict.")
            return self.fitted
        if holds_dask(data, offset, trials):
            raise DataError(
                "predict takes new rows in memory. For a Dask collection, call it on each "
                "partition, as in df.map_partitions(model.predict, meta=(None, float))."
            )
        x, built_in = self._recipe.predictors(data)
        offset = self._options[0] if offset is None else offset
        if isinstance(offset, _ByRow):
            raise ValueError("The fit has an offset for each row, so predict needs offset= too.")
        if interval == "prediction" and trials is None and self._options[1] is not None:
            raise ValueError("A prediction interval for a binomial count needs trials=.")
        count = x.shape[1]
        shifts = [read_option("offset", offset, data, count), built_in]
        shift = sum((part for part in shifts if part is not None), np.zeros(count))
        size = read_option("trials", 1 if trials is None else trials, data, count)
        assert size is not None
        response = self._fit.glm.weighting.response
        if interval is None:
            return response.mean(self._fit.coefficients @ x + shift, size)
        inflation = 1 + len(self.params) / self._df * (
            response.shifts and bool(response.dispersion)
        )
        return prediction.predict(
            self._fit, x, shift, size, interval, self._critical(level), inflation
        )

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with one row a coefficient."""
        low, high = np.array(list(self.conf_int().values())).T
        parts = {"estimate": self.params, "se": self.se, "pvalue": self.pvalues}
        columns = {name: np.array(list(part.values())) for name, part in parts.items()}
        names = np.array(list(self.params), dtype=object)
        return to_frame({"term": names} | columns | {"low": low, "high": high}, backend)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold."""
        named = {"params": self.params, "se": self.se, "pvalues": self.pvalues, "mle": self.mle}
        return {
            "family": self.family,
            "link": self.link,
            "formula": self._recipe.description or None,
            **{
                key: {name: finite_or_none(value) for name, value in values.items()}
                for key, values in (named | {"dispersion": self.dispersion}).items()
            },
            "conf_int": {
                name: list(map(finite_or_none, pair)) for name, pair in self.conf_int().items()
            },
            "wald_tests": self.wald_test().to_dict(),
            "overdispersion": self.overdispersion,
            "q": self.q,
            "n": self.n,
            "n_missing": self.n_missing,
            "n_outliers": self._set_aside[0],
            "contamination": self.contamination,
            "notes": list(self.notes),
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        limits, pvalues, rows = self.conf_int(), self.pvalues, []
        for name, value in self.params.items():
            se = self.se[name]
            cells = number(value, se), interval(*limits[name], se), p_value(pvalues[name])
            rows.append([name, *cells, number(self.mle[name], se)])
        missing = f" ({self.n_missing:,} incomplete skipped)" if self.n_missing else ""
        formula = f": {self._recipe.description}" if self._recipe.description else ""
        model = f"{self.family} regression ({self.link} link)"
        title = f"{model} on {plural(self.n, 'row')}{missing}{formula}"
        count, places = self._set_aside
        which = f", at index {', '.join(map(str, places))}" + ", ..." * (count > len(places))
        remarks = [
            *(f"Modelled: the chance of {label}." for label in [self._recipe.success] if label),
            *(f"Dispersion: {name} = {number(value)}." for name, value in self.dispersion.items()),
            outlier_remark(count, self.n, which, 0.0, counted=self._counts_outliers),
            f"Method: {self.method.describe(self.q)}.",
            *(f"Note: {note}" for note in self.notes),
        ]
        return Summary(
            title, ["", "estimate", "95% interval", "p-value", "plain MLE"], rows, remarks
        )


class _ByRow:
    """Stands for an option that had a value for each row."""


_BY_ROW = _ByRow()
