"""The result of fitting the multivariate normal."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit import policy
from steadyfit.data.source import InMemory
from steadyfit.display import Summary, interval, number
from steadyfit.errors import DataError, FitError
from steadyfit.inference.covariance import critical_value
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.multivariate.climb import evaluate
from steadyfit.models.multivariate.errors import standard_errors
from steadyfit.models.multivariate.model import MultivariateModel
from steadyfit.models.variable.hellinger.estimator import distance_of
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.frames import plain_values
from steadyfit.results.joint_verdicts import JudgesTable
from steadyfit.results.table import TableResult

if TYPE_CHECKING:
    from steadyfit.results.saved.base import Saved

_CORRELATIONS_SHOWN = 6


class MultivariateFit(JudgesTable, TableResult[MultivariateModel]):
    """A multivariate normal fitted to the bulk of a table. Print it for a summary.

    Attributes
    ----------
    params : dict
        ``"mean"``, of shape (d,), and ``"cov"``, of shape (d, d).
    columns : tuple
        The columns' names; ``"x1"``, ``"x2"``, … for an array.
    tuning : dict
        ``q``, or the ``bandwidth`` in standard deviations and the ``affinity`` that it led to.
    normal : MultivariateNormal
        The fit in standardised coordinates. Plots and reports read it.

    Examples
    --------
    >>> import steadyfit as sf
    >>> table = np.random.default_rng(0).normal(size=(200, 2))
    >>> table[0] = 9, -9
    >>> sf.fit(table, "multivariate_normal").outliers.nonzero()[0]
    array([0])
    """

    def __init__(self, core: FittedTable[MultivariateModel]) -> None:
        model, fits, n = core.model, core.estimates, core.judged.rows.n
        few = model.method.sets_aside and n < policy.FEW_ROWS_PER_COLUMN * model.width
        super().__init__(core, *[Diagnostic.of("few rows", n=n, columns=model.width)] * few)
        self.columns = tuple(model.names or (f"x{place + 1}" for place in range(model.width)))
        self.params, self.normal = model.params(fits), model.normal(fits.theta[:, 0])
        self._by_name, self._cov_factor = model.names is not None, model.shrinkage(fits)
        self._df = float(fits.df[0])
        self.tuning = dict(
            zip(("bandwidth", "affinity"), fits.tuning[1:, 0].tolist(), strict=False)
        )
        self.tuning = self.tuning or {"q": self.q}

    def _values(self, status: Status) -> dict[str, Any]:
        values = super()._values(status) | {
            "inliers": float(self.core.estimates.inlier_fraction[0])
        }
        if (copies := self.core.judged.copies()) is not None:
            row, share = copies
            shown = ", ".join(f"{value:.6g}" for value in row[:4]) + ", ..." * (len(row) > 4)
            count = round(share * self.core.judged.rows.kept)
            values |= {
                "count": count,
                "n": self.n,
                "rows": "rows are",
                "value": f"copies of ({shown})",
            }
        hint = "For skew or a heavy tail, transform the columns, or fit each with student_t."
        return {"count": 0, "n": self.n, "value": "one value", "hint": hint} | values

    @property
    def correlation(self) -> Array:
        """The correlation matrix."""
        return self.normal.correlation

    @functools.cached_property
    @quietly
    def se(self) -> dict[str, Array]:
        """The standard error of each entry of ``params``."""
        model, fits, sd = self.core.model, self.core.estimates, self.normal.sd
        gamma, some = model.gamma(fits), model.subsample
        point = evaluate(InMemory([some]), some.mass.sum(), gamma, self.normal)
        of_mean, of_cov = standard_errors(model.source, model.rows.mass, gamma, point)
        return {"mean": of_mean * sd, "cov": of_cov * np.outer(sd, sd) * model.shrinkage(fits)}

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return a confidence interval for each entry of ``params``.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        dict
            For ``"mean"`` and ``"cov"``, an array of lower limits and one of upper limits.
        """
        critical, limits = critical_value(level, np.array(self._df)), {}
        for name, value in self.params.items():
            reach = critical * self.se[name]
            limits[name] = value - reach, value + reach
            if name == "cov":
                # A variance's interval is symmetric in its logarithm, and so stays positive.
                factor = np.exp(reach.diagonal() / value.diagonal())
                np.fill_diagonal(limits[name][0], value.diagonal() / factor)
                np.fill_diagonal(limits[name][1], value.diagonal() * factor)
        return limits

    @functools.cached_property
    @quietly
    def mle(self) -> dict[str, Array]:
        """The plain maximum-likelihood estimates from all complete rows; NaN if none exist."""
        try:
            plain = self.core.judged.with_junk(MLq(1))
            return plain.params(plain.finish(None, None))
        except (DataError, FitError):
            return {name: np.full_like(value, np.nan) for name, value in self.params.items()}

    @functools.cached_property
    def dist(self) -> Any:
        """The fitted distribution, as a frozen ``scipy.stats.multivariate_normal``."""
        import scipy.stats

        normal = self.normal
        # Given the matrix, SciPy would take columns in very different units for singular.
        root = normal.scale[:, None] * normal.root * math.sqrt(self._cov_factor)
        cov = scipy.stats.Covariance.from_cholesky(root)
        return scipy.stats.multivariate_normal(normal.location, cov)

    def _measure(self) -> Any:
        return self.normal.distances

    def _moments(self) -> tuple[Array, Array]:
        return self.normal.location, self.normal.sd

    def snapshot(self) -> "Saved":
        from steadyfit.results.saved.multivariate import SavedMultivariateFit

        return SavedMultivariateFit.of(self)

    @functools.cached_property
    @quietly
    def _effective_rows(self) -> float:
        return self.core.judged.reference(self.core.estimates).context.rows

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The estimates, errors and intervals, the counts of rows, the status and the notes.
        """
        numbers = {"se": self.se, "conf_int": self.conf_int(), "correlation": self.correlation}
        numbers |= {"mle": self.mle, "tuning": self.tuning, "cutoff": self.cutoff}
        return super().to_dict() | {"columns": list(map(str, self.columns))} | plain_values(numbers)

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        names, (low, high) = list(map(str, self.columns)), self.conf_int()["mean"]
        sd, plain_sd = (np.sqrt(part["cov"].diagonal()) for part in (self.params, self.mle))
        header, rows = ["", "mean", "95% interval", "sd", "plain mean", "plain sd"], []
        for i, (name, se) in enumerate(zip(names, self.se["mean"], strict=True)):
            robust = number(self.params["mean"][i], se), interval(low[i], high[i], se)
            plain = number(self.mle["mean"][i], se), number(plain_sd[i])
            rows.append([name, *robust, number(sd[i]), *plain])
        title = f"{self.family} fit to {self._rows()}"
        return self._summary(title, header, rows, *self._describe_correlations(names))

    def _describe_correlations(self, names: list[str]) -> list[str]:
        first, second = np.triu_indices(len(names), 1)
        values = self.correlation[first, second]
        shown = np.argsort(-np.abs(values), kind="stable")[:_CORRELATIONS_SHOWN]
        pairs = [f"{names[first[i]]} and {names[second[i]]} {values[i]:.3f}" for i in shown]
        kind = "Correlations" if len(shown) == len(values) else "Strongest correlations"
        return [f"{kind}: {'; '.join(pairs)}."] if pairs else []

    def _which_outliers(self) -> str:
        return f", at distances beyond {number(self.cutoff)}"

    def describe_method(self) -> str:
        """Return the method and its tuning in a few words."""
        if "affinity" not in self.tuning:
            return super().describe_method()
        return (
            f"minimum Hellinger distance ({distance_of(np.array(self.tuning['affinity'])):.3f}), "
            f"Gaussian kernel of bandwidth {self.tuning['bandwidth']:.3g} standard deviations"
        )
