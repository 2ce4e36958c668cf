"""The result of a regression."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.columns import holds_dask
from steadyfit.design.arrays import Recipe
from steadyfit.design.options import RowOptions, per_row
from steadyfit.display import Summary, interval, number, p_value
from steadyfit.errors import DataError, FitError, unknown_name
from steadyfit.inference.covariance import critical_value
from steadyfit.inference.status import Status
from steadyfit.methods import check_choice
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear.binding import plain_fit
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.surface import Surface
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly
from steadyfit.results.frames import to_frame
from steadyfit.results.prediction import Prediction
from steadyfit.results.table import TableResult, plain_values
from steadyfit.results.wald import WaldTests


class Regression(TableResult[LinearModel]):
    """A fitted generalised linear model. Print it for a summary.

    Arrays with one entry a row keep the input's order, and hold NaN where a row was not used.

    Attributes
    ----------
    link : str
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
        super().__init__(core, *self.surface.diagnostics(core))
        self.link, names = self.surface.response.link, self.recipe.names
        self.aliased = tuple(np.array(names, dtype=object)[core.model.bases[0].aliased])
        self.se = dict(zip(names, self.surface.errors(0).tolist(), strict=True))
        self.dispersion = self.surface.dispersion()
        self.dispersion_params, self.dispersion_se = self.surface.dispersion_coefficients()

    def _values(self, status: Status) -> dict[str, Any]:
        response, bound = self.surface.response, self.surface.bound
        hint = "Try a transform of the response." if response.shifts else "Look for subgroups."
        return super()._values(status) | {
            "better": response.declared.longer_tail,
            "hint": "The normal family has a longer one for log(y)."
            if response.link == "log" and response.shifts
            else hint,
            "ratio": self.overdispersion,
            "counts": True,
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
    def _df(self) -> float:
        return float(self.core.estimates.df[0])

    def _critical(self, level: float) -> float:
        return float(critical_value(level, np.array(self._df)))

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
        return float(2 * scipy_special().stdtr(self._df, -abs(value) / se)) if se else math.nan

    def wald_test(self, *terms: str | list[str]) -> WaldTests:
        """Test that a term's coefficients are all 0; by default each term but the intercept.

        Parameters
        ----------
        *terms : str or list of str
            Terms or coefficients. Those in one list are tested jointly.

        Returns
        -------
        WaldTests
            An F statistic and its p-value for each.
        """
        known = {name: [place] for place, name in enumerate(self.params)} | self.recipe.terms
        chosen = {}
        for term in terms or [name for name in self.recipe.terms if name != "Intercept"]:
            names = [term] if isinstance(term, str) else list(term)
            for name in names:
                if name not in known:
                    raise ValueError(unknown_name("term", name, known))
            chosen[" + ".join(names)] = sorted({place for name in names for place in known[name]})
        return WaldTests.of(
            chosen, np.array([*self.params.values()]), self.surface.root(0), self._df
        )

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
        """Each row's response less its fitted mean."""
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
        interval: str | None = None,
        level: float = 0.95,
        offset: Any = None,
        trials: Any = None,
    ) -> Any:
        """Return the mean response of new rows, or by default of the fit's own.

        Parameters
        ----------
        data : data frame, dict or array-like, optional
            The rows, given as they were to the fit.
        interval : "confidence" or "prediction", optional
            Limits for the mean, or for a new row. Where the rows do not follow the family, the
            second come from their own residuals.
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
            if interval is not None:
                raise ValueError("For intervals, pass the rows at which to predict.")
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
        if interval is None:
            return self.surface.predict(x, shift, size)
        return Prediction(*self.surface.limits(x, shift, size, interval, self._critical(level)))

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with one row a coefficient.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.

        Returns
        -------
        data frame
            Each term's estimate, standard error, p-value and limits.
        """
        low, high = np.array(list(self.conf_int().values())).T
        parts = {"estimate": self.params, "se": self.se, "pvalue": self.pvalues}
        columns = {name: np.array(list(part.values())) for name, part in parts.items()}
        names = np.array(list(self.params), dtype=object)
        return to_frame({"term": names} | columns | {"low": low, "high": high}, backend)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The coefficients, errors and tests, the counts of rows, the status and the notes.
        """
        numbers = {"se": self.se, "pvalues": self.pvalues, "conf_int": self.conf_int()}
        numbers |= {"mle": self.mle, "dispersion": self.dispersion}
        numbers |= {
            "dispersion_params": self.dispersion_params,
            "dispersion_se": self.dispersion_se,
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
            }
        )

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
                reach, label = self._critical(0.95) * se, f"log({parameter}): {name}"
                limit = interval(value - reach, value + reach, se)
                rows.append([label, number(value, se), limit, p_value(self._pvalue(value, se)), ""])
        formula = f": {self.recipe.description}" if self.recipe.description else ""
        title = f"{self.family} regression ({self.link} link) on {self._rows()}{formula}"
        remarks = [
            *(f"Modelled: the chance of {label}." for label in [self.recipe.success] if label),
            *(f"Dispersion: {name} = {number(value)}." for name, value in self.dispersion.items()),
        ]
        header = ["", "estimate", "95% interval", "p-value", "plain MLE"]
        return self._summary(title, header, rows, *remarks)
