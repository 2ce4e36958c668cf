"""The result of a regression."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.columns import as_column, holds_dask
from steadyfit.design.arrays import Recipe
from steadyfit.design.hypotheses import Hypotheses
from steadyfit.design.options import RowOptions, per_row
from steadyfit.display import Summary, interval, number, p_value
from steadyfit.errors import DataError, FitError, unknown_name
from steadyfit.families.zero_inflated import INFLATION
from steadyfit.inference.covariance import critical_value
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import check_choice
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear.binding import plain_fit
from steadyfit.models.linear.likelihood import Plain
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.surface import Surface
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly
from steadyfit.results.frames import plain_values
from steadyfit.results.prediction import Prediction
from steadyfit.results.regression_verdicts import JudgesRegression
from steadyfit.results.table import TableResult
from steadyfit.results.wald import Coefficients, Contrasts, WaldTests


class Regression(JudgesRegression, TableResult[LinearModel]):
    """A fitted regression. Print it for a summary.

    Arrays with one entry a row keep the input's order, and hold NaN where a row was not used.

    Attributes
    ----------
    link, quantity : str
        The predictor is this function of this quantity, such as the log of the median.
    censoring : tuple or None
        How many rows are ``exact``, ``right``, ``left`` or ``interval``-censored, or came ``late``.
    n_clusters : int
        How many clusters the errors rest on; 0 without ``cluster``.
    params, se : dict
        Each coefficient and its sandwich standard error; NaN for one that is ``aliased``.
    aliased : tuple of str
        Generated columns that the others stand for. They have no part in the fit.
    dispersion : dict
        The family's other parameters, such as ``sd``, ``shape`` or ``size``; at the centre of
        their predictors, if they have any.
    dispersion_params, dispersion_se : dict
        For each parameter that has predictors, the coefficients of its log, and their errors.
    recipe : Recipe
        How the predictors were made from the user's columns.
    surface : Surface
        What the fit says of any row. Plots and reports read it.

    Examples
    --------
    >>> import steadyfit as sf
    >>> model = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4, 5], "y": [1.1, 2.9, 5.2, 7, 8.8, 11.1]})
    >>> round(model.params["x"], 2), model.status
    (1.99, 'ok')
    """

    def __init__(
        self, core: FittedTable[LinearModel], recipes: Sequence[Recipe], options: RowOptions
    ) -> None:
        self.recipe, self._recipes, self.surface = recipes[0], recipes, Surface.of(core)
        # An option that had a value for each row cannot be used for new ones.
        self._offset_by_row = bool(np.ndim(options.offset))
        self._offset = None if self._offset_by_row else options.offset
        self._has_trials = options.trials is not None
        self._trials = None if np.ndim(options.trials) else options.trials
        labels = self.recipe.look_alikes
        alike = [Diagnostic.of("alike labels", labels=labels)] if labels else []
        super().__init__(core, *self.surface.diagnostics(core), *alike)
        self.link, names = self.surface.glm.link, self.recipe.names
        self.quantity = self.surface.response.declared.quantity
        self.n_clusters, self.censoring = self.surface.n_clusters, core.model.censoring
        self.aliased = tuple(np.array(names, dtype=object)[core.model.bases[0].aliased])
        self.se = dict(zip(names, self.surface.errors(0).tolist(), strict=True))
        self.dispersion = self.surface.dispersion()
        self.dispersion_params, self.dispersion_se = self.surface.dispersion_coefficients()

    def _values(self, status: Status) -> dict[str, Any]:
        response, bound = self.surface.response, self.surface.bound
        hint = "Try a transform of the response." if response.continuous else "Look for subgroups."
        return super()._values(status) | {
            "better": response.declared.longer_tail,
            "hint": "The normal family has a longer one for log(y)."
            if response.link == "log"
            and response.continuous
            and response.declared.quantity == "mean"
            else hint,
            "ratio": self.overdispersion,
            "counts": True,
            "predictors": " + ".join(t for t in self.recipe.terms if t != "Intercept")
            * bool(response.others and self.recipe.description),
            "meaning": bound and bound.meaning,
            "inliers": float(self.core.estimates.inlier_fraction[0]),
        }

    @property
    def overdispersion(self) -> float:
        """How many times more the counts vary than the family allows; 1 unless that is clear."""
        return self.surface.overdispersion

    @property
    @quietly
    def cov(self) -> Array:
        """The covariance matrix of the coefficients, in the order of ``params``."""
        root = self.surface.root(0)
        return root @ root.T

    @property
    def df(self) -> float:
        """The degrees of freedom of tests and intervals; with clusters, their number less 1."""
        return self.surface.df

    def _critical(self, level: float) -> float:
        return float(critical_value(level, np.array(self.df)))

    @functools.cached_property
    @quietly
    def _coefficients(self) -> Coefficients:
        values = np.array([*self.params.values()])
        return Coefficients(values, self.surface.root(0), self.df, bool(self.n_clusters))

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return a confidence interval for each coefficient.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        dict
            The lower and the upper limit of each coefficient.
        """
        critical = self._critical(level)
        return {
            name: (value - critical * self.se[name], value + critical * self.se[name])
            for name, value in self.params.items()
        }

    @property
    def pvalues(self) -> dict[str, float]:
        """For each coefficient, the two-sided p-value that it is 0."""
        return {name: self._pvalue(self.params[name], se) for name, se in self.se.items()}

    def _pvalue(self, value: float, se: float) -> float:
        return float(2 * scipy_special().stdtr(self.df, -abs(value) / se)) if se else math.nan

    def wald_test(self, *terms: Any) -> WaldTests:
        """Test terms or linear hypotheses; by default each term but the intercept.

        Parameters
        ----------
        *terms : str, list of str, or matrix
            Each is one test: that the coefficients of a term are all 0; of equations such as
            ``"a = b"`` or ``"a + 2*b = 1, c = 0"``; of all those in a list at once; or that a
            matrix times the coefficients is 0.

        Returns
        -------
        WaldTests
            An F statistic and its p-value for each.

        Examples
        --------
        >>> import steadyfit as sf
        >>> model = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 7, 8.8]})
        >>> model.wald_test("x = 2").pvalue["x = 2"] > 0.05
        True
        """
        chosen = terms or [name for name in self.recipe.terms if name != "Intercept"]
        return WaldTests.of(dict(map(self._hypotheses, chosen)), self._coefficients)

    def _hypotheses(self, test: Any) -> tuple[str, Hypotheses]:
        names = list(self.params)
        known = {name: [place] for place, name in enumerate(names)} | self.recipe.terms
        texts = [test] if isinstance(test, str) else list(test)
        if not all(isinstance(text, str) for text in texts):
            found = Hypotheses.of(test, names)
            return ", ".join(found.labels), found
        places = {place for text in texts for place in known.get(text, [])}
        places = {place for place in places if names[place] not in self.aliased}
        matrix, values = np.eye(len(names))[sorted(places)], np.zeros(len(places))
        for text in (text for text in texts if text not in known):
            if not set(text) & set("=+-*/,"):
                raise ValueError(unknown_name("term", text, known))
            more = Hypotheses.of(text, names)
            matrix, values = np.vstack((matrix, more.matrix)), np.append(values, more.values)
        joint = " + " if set(texts) <= set(known) else ", "
        return joint.join(texts), Hypotheses(texts, matrix, values)

    def contrast(
        self, contrasts: Any, *, level: float = 0.95, exponentiate: bool = False
    ) -> Contrasts:
        """Estimate linear combinations of the coefficients.

        Parameters
        ----------
        contrasts : str, list of str, or matrix
            Such as ``"g[T.b] - g[T.c]"`` or ``"10 * age"``; or one row of factors for each.
        level : float
            The chance that each interval covers.
        exponentiate : bool
            Whether to give e to the power of each: a ratio, under a log, logit or cloglog link.

        Returns
        -------
        Contrasts
            Each estimate with its error, interval and p-value.

        Examples
        --------
        >>> import steadyfit as sf
        >>> model = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 7, 8.8]})
        >>> round(model.contrast("10 * x").estimate["10 * x"], 1)
        19.5
        """
        hypotheses = Hypotheses.of(contrasts, list(self.params))
        return Contrasts.of(hypotheses, self._coefficients, level, self._ratio(exponentiate))

    def ratios(self, level: float = 0.95) -> Contrasts:
        """Return e to the power of each coefficient: a rate, odds, hazard or time ratio.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        Contrasts
            Each ratio with its interval. The intercept's is the value at the baseline.
        """
        return self._table(level, exponentiate=True)

    def _table(self, level: float, *, exponentiate: bool) -> Contrasts:
        size = len(self.params)
        each = Hypotheses(list(self.params), np.eye(size), np.zeros(size))
        return Contrasts.of(each, self._coefficients, level, self._ratio(exponentiate))

    def _ratio(self, wanted: bool) -> str:
        if wanted and not self.surface.ratio:
            raise ValueError(
                f"Under the {self.link} link, e to the power of a coefficient is no ratio. Use "
                "the coefficients themselves, or a log or logit link."
            )
        return self.surface.ratio * wanted

    @functools.cached_property
    @quietly
    def _plain(self) -> Plain:
        return Plain.of(self.core)

    def _measure(self, measure: Callable[[Plain], float], if_exact: float) -> float:
        try:
            with np.errstate(all="ignore"):
                return if_exact if self.core.model.exact else measure(self._plain)
        except (DataError, FitError):
            return math.nan

    @functools.cached_property
    def loglik(self) -> float:
        """The greatest log likelihood of the rows that are kept; of all, if q = 1 was asked for."""
        return self._measure(lambda plain: plain.log_likelihood, math.inf)

    @functools.cached_property
    def aic(self) -> float:
        """Akaike's criterion, with each outlier charged as a row on the verge of being one."""
        cut = self.surface.lone_cut(self.n)
        return self._measure(lambda plain: plain.criterion(cut), -math.inf)

    @functools.cached_property
    def r2(self) -> float:
        """Cox and Snell's R² on the rows that are kept; for a normal response, the usual R²."""
        return self._measure(Plain.explained, 1.0)

    @functools.cached_property
    @quietly
    def mle(self) -> dict[str, float]:
        """The plain maximum-likelihood coefficients from all possible rows; NaN if none exist."""
        try:
            return plain_fit(self.core.judged)
        except (DataError, FitError):
            return dict.fromkeys(self.params, math.nan)

    def _each(self, function: Callable[[Block], Array]) -> Array:
        return self.core.judged.source.each(function)

    @functools.cached_property
    def fitted(self) -> Array:
        """Each row's fitted mean."""
        return self._each(self.surface.means)

    @functools.cached_property
    def residuals(self) -> Array:
        """Each row's response less its fitted mean; for a censored row, where it was last seen."""
        return self._each(self.surface.residuals)

    @functools.cached_property
    def standardized_residuals(self) -> Array:
        """Each row's normal score under the fit; for a count, the middle of its range."""
        return self._each(self.surface.standardised)

    @functools.cached_property
    def leverage(self) -> Array:
        """The variance of each row's fitted value over that of the row itself."""
        return self._each(self.surface.leverages)

    @functools.cached_property
    @quietly
    def cutoff(self) -> float:
        """A size of standardized residual that no row exceeds, unless it is an outlier."""
        return self.core.cutoff(self.surface.sizes, self.surface.lone_cut(self.n))

    @quietly
    def predict(
        self,
        data: Any = None,
        *,
        quantile: Any = None,
        survival: Any = None,
        interval: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        trials: Any = None,
    ) -> Any:
        """Return the mean response of new rows, or by default of the fit's own.

        Where the family's predictor gives a location, a median or a characteristic life, as
        ``quantity`` says, this is that and not the mean.

        Parameters
        ----------
        data : data frame, dict or array-like, optional
            The rows, given as they were to the fit.
        quantile : float or array-like, optional
            Predict the value that this share of such rows lie below; 0.1 gives the B10 life.
        survival : float or array-like, optional
            Predict the chance of exceeding this value. Either may have an entry for each row,
            or several for a single row.
        interval : "confidence" or "prediction", optional
            Limits for what is predicted, or for a new row. Where uncensored rows do not follow
            the family, the second come from their own residuals.
        level : float
            The chance that each interval covers.
        offset, trials : number, array-like or column name, optional
            Those of the new rows. A binomial mean is a probability unless ``trials`` is given.

        Returns
        -------
        ndarray or Prediction
            The means, or with ``interval`` a `Prediction` with ``value``, ``low`` and ``high``.

        Examples
        --------
        >>> import steadyfit as sf
        >>> model = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 7, 8.8]})
        >>> model.predict({"x": [10]}).round(1)
        array([20.6])
        """
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if data is None:
            if not (interval is None and quantile is None and survival is None):
                raise ValueError("For intervals or quantiles, pass the rows at which to predict.")
            return self.fitted
        if holds_dask(data, offset, trials):
            raise DataError(
                "predict takes new rows in memory. For a Dask collection, call it on each "
                "partition, as in df.map_partitions(model.predict, meta=(None, float))."
            )
        if offset is None and self._offset_by_row:
            raise ValueError("The fit has an offset for each row, so predict needs offset= too.")
        if interval == "prediction" and trials is None and self._has_trials:
            raise ValueError("A prediction interval for a binomial count needs trials=.")
        (x, built_in), *others = (recipe.predictors(data) for recipe in self._recipes)
        x, count = np.vstack([x, *(own for own, _ in others)]), x.shape[1]
        given = per_row("offset", self._offset if offset is None else offset, data, count)
        shift = sum((part for part in (given, built_in) if part is not None), np.zeros(count))
        size = per_row("trials", 1 if trials is None else trials, data, count)
        assert size is not None
        if quantile is not None or survival is not None:
            if trials is None and self._has_trials:
                raise ValueError("A quantile or a tail of a binomial count needs trials=.")
            found = self._derived(x, shift, size, quantile, survival, interval, level)
            return found[0] if interval is None else Prediction(*found)
        if interval is None:
            return self.surface.predict(x, shift, size)
        return Prediction(*self.surface.limits(x, shift, size, interval, self._critical(level)))

    def _derived(
        self,
        x: Array,
        offset: Array,
        trials: Array,
        quantile: Any,
        survival: Any,
        interval: str | None,
        level: float,
    ) -> Array:
        if interval == "prediction" or not (quantile is None or survival is None):
            raise ValueError("Give quantile or survival, alone or with interval='confidence'.")
        at = as_column(np.atleast_1d(survival if quantile is None else quantile)).astype(float)
        if quantile is not None and not ((at > 0) & (at < 1)).all():
            raise ValueError(f"quantile must lie between 0 and 1, such as 0.1, not {quantile!r}.")
        if 1 not in (len(at), len(offset)) and len(at) != len(offset):
            raise DataError(
                f"There are {len(at):,} quantiles or times for {len(offset):,} rows. Give one, "
                "one for each row, or a single row."
            )
        at, offset, trials = np.broadcast_arrays(at, offset, trials)
        rows = self.surface.rows(np.broadcast_to(x, (len(x), len(at))), offset, trials)
        return (rows.survival if quantile is None else rows.quantiles)(at, self._critical(level))

    def to_frame(
        self, backend: str | None = None, *, exponentiate: bool = False, level: float = 0.95
    ) -> Any:
        """Return a pandas or Polars table with one row a coefficient.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.
        exponentiate : bool
            Whether to give the `ratios` in place of the coefficients.
        level : float
            The chance that each interval covers.

        Returns
        -------
        data frame
            Each term's estimate, standard error, p-value and limits.
        """
        return self._table(level, exponentiate=exponentiate).to_frame(backend)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The coefficients, errors and tests, the counts of rows, the status and the notes.
        """
        numbers: dict[str, Any] = {
            "se": self.se,
            "pvalues": self.pvalues,
            "conf_int": self.conf_int(),
        }
        numbers |= {"mle": self.mle, "dispersion": self.dispersion}
        numbers |= {
            "dispersion_params": self.dispersion_params,
            "dispersion_se": self.dispersion_se,
            "r2": self.r2,
            "loglik": self.loglik,
            "aic": self.aic,
        }
        return (
            super().to_dict()
            | plain_values(numbers)
            | {
                "link": self.link,
                "formula": self.recipe.description or None,
                "aliased": list(self.aliased),
                "wald_tests": self.wald_test().to_dict(),
                "overdispersion": self.overdispersion,
                "quantity": self.quantity,
                "n_clusters": self.n_clusters or None,
                "censoring": self.censoring and self.censoring._asdict(),
            }
        )

    def describe_model(self) -> str:
        """Return the formulas in one line; nothing for a fit to arrays."""
        others = zip(self.dispersion_params, self._recipes[1:], strict=True)
        more = [f"{name} ~{own.description.partition('~')[2]}" for name, own in others]
        return "; ".join([self.recipe.description, *more])

    def describe_rows(self) -> list[str]:
        """Return a sentence each on censoring and on clusters, if there are any."""
        clusters = [f"Errors allow for {self.n_clusters:,} clusters."] * bool(self.n_clusters)
        return [self.censoring.describe(), *clusters] if self.censoring else clusters

    def _describe_fit(self) -> list[str]:
        measured = math.isfinite(self.r2 + self.aic)
        return [f"Fit: R² = {self.r2:z.3f}, AIC = {self.aic:,.1f}."] * measured

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        limits, pvalues, rows = self.conf_int(), self.pvalues, []
        for name, value in self.params.items():
            se = self.se[name]
            limit = "aliased" if name in self.aliased else interval(*limits[name], se)
            cells = number(value, se), limit, p_value(pvalues[name])
            rows.append([name, *cells, number(self.mle[name], se)])
        for parameter, coefficients in self.dispersion_params.items():
            for name, value in coefficients.items():
                se = self.dispersion_se[parameter][name]
                reach, label = (
                    self._critical(0.95) * se,
                    f"{self.surface.response.scale_of(parameter)}: {name}",
                )
                limit = interval(value - reach, value + reach, se)
                rows.append([label, number(value, se), limit, p_value(self._pvalue(value, se)), ""])
        formula = f": {self.recipe.description}" if self.recipe.description else ""
        title = f"{self.family} regression ({self.link} link) on {self._rows()}{formula}"
        remarks = [
            *(f"Modelled: the chance of {label}." for label in [self.recipe.success] if label),
            *(f"Modelled: the {self.quantity}." for _ in range(self.quantity != "mean")),
            *(
                f"Dispersion: {name} = {number(value)}."
                for name, value in self.dispersion.items()
                if name != INFLATION
            ),
            *(
                f"Extra zeros: {value:.1%}."
                for name, value in self.dispersion.items()
                if name == INFLATION
            ),
            *self.describe_rows(),
            *self._describe_fit(),
        ]
        header = ["", "estimate", "95% interval", "p-value", "plain MLE"]
        return self._summary(title, header, rows, *remarks)
