"""The result of fitting the multivariate normal."""

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.columns import holds_dask
from steadyfit.data.source import InMemory, Source
from steadyfit.design.columns import named_columns
from steadyfit.design.options import RowOptions
from steadyfit.design.reading import read_multivariate
from steadyfit.display import Summary, interval, number, outlier_remark
from steadyfit.errors import DataError, FitError
from steadyfit.inference.covariance import critical_value
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.drift import tally_positions
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.multivariate.climb import evaluate
from steadyfit.models.multivariate.errors import distance_quantile, standard_errors
from steadyfit.models.multivariate.model import MultivariateModel
from steadyfit.models.variable.hellinger.estimator import distance_of
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly
from steadyfit.results.estimate import Limits
from steadyfit.results.table import TableResult, plain_values

if TYPE_CHECKING:
    from steadyfit.results.saved import Saved

# The cutoff may be a kept row's own distance, which rounding error must not put beyond it.
_SLACK = 1 + 1e-9
_CORRELATIONS_SHOWN = 6


class MultivariateFit(TableResult[MultivariateModel]):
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
        self.columns = model.names or tuple(f"x{place + 1}" for place in range(model.width))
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

    @functools.cached_property
    def distances(self) -> Array:
        """Each input row's Mahalanobis distance (not squared) from the fit; NaN if missing.

        A raw fit measures by its corrected covariance, so that its flags are right too.
        """
        return self.core.judged.source.each(self.normal.distances)

    def mahalanobis(self, rows: Any) -> Array:
        """Return the distances of new rows, to compare with ``cutoff``.

        Parameters
        ----------
        rows : array-like, data frame or dict
            If both they and the fitted table have column names, columns are matched by name.

        Returns
        -------
        ndarray
            Each row's Mahalanobis distance, not squared.
        """
        return self._read(rows).each(self.normal.distances)

    def _read(self, rows: Any) -> Source[Block]:
        names, given = self.columns if self._by_name else None, named_columns(rows)
        if given is not None and names is not None:
            if absent := [name for name in names if name not in given]:
                raise DataError(f"The new rows lack column {absent[0]!r}, which the fit needs.")
            rows = {name: given[name] for name in names}
        elif given is None and not holds_dask(rows) and np.ndim(rows) == 1:
            rows = [rows]
        source = read_multivariate(rows, RowOptions())[1]
        if (width := len(source.blank().x)) != len(self.columns):
            raise DataError(
                f"The fit has {len(self.columns)} columns, but the new rows have {width}."
            )
        return source

    @property
    def limits(self) -> Limits:
        """The least and the greatest Mahalanobis distance that is no outlier."""
        return Limits(0.0, self.cutoff)

    def is_outlier(self, rows: Any) -> Array:
        """Return whether each new row lies beyond ``cutoff``, which was frozen at the fit.

        Parameters
        ----------
        rows : array-like, data frame or dict
            As for `mahalanobis`.

        Returns
        -------
        ndarray of bool
            A row with an infinite value is an outlier, and an incomplete one is not.

        Examples
        --------
        >>> import steadyfit as sf
        >>> fit = sf.fit(np.random.default_rng(0).normal(size=(200, 2)), "multivariate_normal")
        >>> fit.is_outlier([[1, 1], [5, -5]])
        array([False,  True])
        """
        return self.flags_of(self.mahalanobis(rows))

    def flags_of(self, distances: Array) -> Array:
        """Return which distances are those of outliers."""
        return distances > self.cutoff * _SLACK

    def tail_probability(self, rows: Any) -> Array:
        """Return the chance of a distance as great as each new row's, by Hotelling's law."""
        return self.chances_of(self.mahalanobis(rows))

    def chances_of(self, distances: Array) -> Array:
        """Return the tail probabilities of distances."""
        n, d = self._effective_rows, len(self.columns)
        return scipy_special().betainc((n - d) / 2, d / 2, (n + 1) / (n + 1 + distances**2))

    def positions(self, rows: Any) -> Array:
        """Return how many new rows that are no outliers lie in each twentieth of the fit.

        There is a count for each column, and then one for the distances.
        """
        return self._read(rows).total(self._tally)

    def kept_positions(self) -> Array:
        """Return `positions` of the fit's own rows."""
        return self.core.judged.source.total(self._tally)

    @quietly
    def _tally(self, block: Block) -> Array:
        normal, distances = self.normal, self.normal.distances(block)
        columns = scipy_special().ndtr((block.x - normal.location[:, None]) / normal.sd[:, None])
        counts = block.counts * (block.usable & ~self.flags_of(distances))
        each = [*columns, 1 - self.chances_of(distances)]
        return np.hstack([tally_positions(positions, counts) for positions in each])

    def snapshot(self) -> "Saved":
        from steadyfit.results.saved_multivariate import SavedMultivariateFit

        return SavedMultivariateFit.of(self)

    @functools.cached_property
    @quietly
    def _effective_rows(self) -> float:
        return self.core.judged.reference(self.core.estimates).context.rows

    @functools.cached_property
    @quietly
    def cutoff(self) -> float:
        """The distance beyond which rows are outliers."""
        tail = policy.FALSE_DISCOVERY_RATE / self.n
        least = math.sqrt(distance_quantile(tail, len(self.columns), self._effective_rows))
        return self.core.cutoff(self.normal.distances, least)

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

    def describe_outliers(self) -> str:
        """Return a sentence on the outliers."""
        which = f", at distances beyond {number(self.cutoff)}" if self.n_outliers else ""
        return outlier_remark(
            self.n_outliers,
            self.n,
            which,
            self.contamination,
            counted=self.counts_outliers,
            dropped=self.method.sets_aside,
        )

    def describe_method(self) -> str:
        """Return the method and its tuning in a few words."""
        if "affinity" not in self.tuning:
            return super().describe_method()
        return (
            f"minimum Hellinger distance ({distance_of(np.array(self.tuning['affinity'])):.3f}), "
            f"Gaussian kernel of bandwidth {self.tuning['bandwidth']:.3g} standard deviations"
        )
