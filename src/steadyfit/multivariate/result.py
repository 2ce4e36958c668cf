"""The result of fitting the multivariate normal."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.data.columns import holds_dask
from steadyfit.engine.hellinger.estimator import distance_of
from steadyfit.engine.inference import critical_value, degrees_of_freedom
from steadyfit.errors import DataError, FitError
from steadyfit.methods import MLq
from steadyfit.multivariate import inference
from steadyfit.multivariate.dask_table import read_table
from steadyfit.multivariate.estimator import Estimate, estimate
from steadyfit.multivariate.normal import Normal
from steadyfit.multivariate.table import named_columns
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map, thread_count
from steadyfit.results.bootstrap import Bootstrap, check_replicates, count_failures
from steadyfit.results.display import (
    Printable,
    Summary,
    finite_or_none,
    interval,
    number,
    outlier_remark,
    plural,
)
from steadyfit.results.fit import quietly
from steadyfit.results.presentable import Presentable

_CORRELATIONS_SHOWN = 6
_MAX_REPLICATES, _MAX_DRAWS = 100_000, 20_000_000


@dataclass(frozen=True, repr=False, eq=False)
class MultivariateFit(Printable, Presentable):
    """A multivariate normal fitted to the bulk of a table. Print it for a summary.

    Attributes
    ----------
    params : dict
        ``"mean"``, of shape (d,), and ``"cov"``, of shape (d, d).
    columns : tuple
        The columns' names; ``"x1"``, ``"x2"``, … for an array.
    q : float
        The q at which the estimate was made; NaN for a Hellinger fit.
    tuning : dict
        ``q``, or the ``bandwidth`` in standard deviations and the ``affinity`` that it led to.
    n, n_missing : int
        How many rows were complete, outliers included, and how many lacked a value.
    notes : tuple of str
        Doubts about the result; each was also issued as a ``FitWarning``.
    """

    params: dict[str, Array]
    columns: tuple[Any, ...]
    q: float
    tuning: dict[str, float]
    n: int
    n_missing: int
    notes: tuple[str, ...]
    _fit: Estimate

    family = "multivariate_normal"

    @classmethod
    def of(cls, fit: Estimate) -> "MultivariateFit":
        table, kernel = fit.table, fit.kernel
        columns = table.names or tuple(f"x{index + 1}" for index in range(table.width))
        tuning = {"q": fit.q}
        if kernel is not None:
            tuning = {"bandwidth": kernel.bandwidth, "affinity": kernel.affinity}
        params, q = _params(fit.point.normal, fit.shrinkage), tuning.get("q", math.nan)
        return cls(params, columns, q, tuning, fit.census.n, fit.census.n_missing, fit.notes, fit)

    @property
    def _normal(self) -> Normal:
        return self._fit.point.normal

    @property
    def method(self) -> Any:
        """The method, with the options that it was given."""
        return self._fit.method

    @property
    def status(self) -> str:
        """``"ok"``, unless ``notes`` holds a doubt."""
        return "see the notes" if self.notes else "ok"

    @property
    def correlation(self) -> Array:
        """The correlation matrix."""
        return self._normal.correlation

    @functools.cached_property
    @quietly
    def se(self) -> dict[str, Array]:
        """The standard error of each entry of ``params``."""
        fit, sd = self._fit, self._normal.sd
        of_mean, of_cov = inference.standard_errors(fit.table, self.n, fit.power, fit.point)
        return {"mean": of_mean * sd, "cov": of_cov * np.outer(sd, sd) * fit.shrinkage}

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return the lower and upper confidence limits of each entry of ``params``."""
        df = degrees_of_freedom(np.array(self.n), np.array(self._fit.point.share), 1)
        critical, limits = critical_value(level, df), {}
        for name, value in _params(self._normal, self._fit.shrinkage).items():
            reach = critical * self.se[name]
            limits[name] = value - reach, value + reach
            if name == "cov":
                # A variance's interval is symmetric in its logarithm, and so stays positive.
                factor = np.exp(reach.diagonal() / value.diagonal())
                np.fill_diagonal(limits[name][0], value.diagonal() / factor)
                np.fill_diagonal(limits[name][1], value.diagonal() * factor)
        return limits

    @functools.cached_property
    def mle(self) -> dict[str, Array]:
        """The plain maximum-likelihood estimates from all complete rows; NaN if none exist."""
        try:
            return _params(estimate(self._fit.table, MLq(1)).point.normal)
        except (DataError, FitError):
            return {name: np.full_like(value, np.nan) for name, value in self.params.items()}

    @functools.cached_property
    def dist(self) -> Any:
        """The fitted distribution, as a frozen ``scipy.stats.multivariate_normal``."""
        import scipy.stats

        normal = self._normal
        # Given the matrix, SciPy would take columns in very different units for singular.
        root = normal.scale[:, None] * normal.root * math.sqrt(self._fit.shrinkage)
        cov = scipy.stats.Covariance.from_cholesky(root)
        return scipy.stats.multivariate_normal(normal.location, cov)

    @functools.cached_property
    def distances(self) -> Array:
        """Each input row's Mahalanobis distance (not squared) from the fit; NaN if missing.

        A raw fit measures by its corrected covariance, so that its flags are right too.
        """
        return self._fit.table.each(self._normal.distances)

    def mahalanobis(self, rows: Any) -> Array:
        """Return the distances of new rows, to compare with ``cutoff``.

        If both they and the fitted table have column names, columns are matched by name.
        """
        names, given = self._fit.table.names, named_columns(rows)
        if given is not None and names is not None:
            if absent := [name for name in names if name not in given]:
                raise DataError(f"The new rows lack column {absent[0]!r}, which the fit needs.")
            rows = {name: given[name] for name in names}
        elif given is None and not holds_dask(rows) and np.ndim(rows) == 1:
            rows = [rows]
        table = read_table(rows)
        if table.width != len(self.columns):
            raise DataError(
                f"The fit has {len(self.columns)} columns, but the new rows have {table.width}."
            )
        return table.each(self._normal.distances)

    @functools.cached_property
    @quietly
    def _flags(self) -> tuple[float, int]:
        return inference.cutoff(self._fit.table, self.n, self._fit.power, self._fit.point)

    @property
    def cutoff(self) -> float:
        """The distance beyond which rows are outliers."""
        return self._flags[0]

    @functools.cached_property
    def outliers(self) -> Array:
        """For each input row, whether it is too distant to have come from the fit.

        The rule controls false discoveries, so a clean table of any size usually has none.
        """
        return self.distances > self.cutoff

    @functools.cached_property
    def weights(self) -> Array:
        """Each input row's say in the fit, from 0 (ignored, or missing) to 1."""
        fit = self._fit
        if fit.kernel is not None:
            return fit.table.each(fit.kernel.weights)
        # Above q = 1 the furthest row has the most say.
        furthest = functools.partial(_furthest, self._normal)
        top = float(fit.table.total(furthest, np.maximum)) ** 2 if fit.power < 0 else 0.0
        return fit.table.each(functools.partial(_weigh, self._normal, fit.power, top))

    @property
    def contamination(self) -> float:
        """The estimated share of junk, including junk too near the bulk to be flagged."""
        unexplained = 1 - self._fit.point.share if self._fit.power > 0 else 0.0
        return float(max(unexplained, self._flags[1] / self.n))

    @quietly
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the rows, at this fit's q. ``rng`` is a seed or a generator.

        The result names its entries ``"mean[a]"``, ``"cov[a, b]"`` and ``"correlation[a, b]"``.
        """
        fit, names = self._fit, self.columns
        upper, above = np.triu_indices(len(names)), np.triu_indices(len(names), 1)
        labels = [f"mean[{name}]" for name in names]
        for kind, pairs in (("cov", upper), ("correlation", above)):
            labels += [f"{kind}[{names[i]}, {names[j]}]" for i, j in zip(*pairs, strict=True)]
        check_replicates(replicates, min(_MAX_REPLICATES, _MAX_DRAWS // len(labels)))

        def entries(normal: Normal) -> Array:
            mean, cov = _params(normal, fit.shrinkage).values()
            return np.concatenate([mean, cov[upper], normal.correlation[above]])

        def draw(generator: np.random.Generator) -> Array | None:
            normal = fit.refit(fit.table.resampled(generator))
            return None if normal is None else entries(normal)

        # Threads only slow small refits down.
        threads = thread_count(n_jobs) if self.n * len(names) > 100_000 else 1
        found = ordered_map(draw, np.random.default_rng(rng).spawn(replicates), threads)
        draws = np.array([row for row in found if row is not None])
        failed = count_failures(len(draws), replicates)
        # To first order, Efron's acceleration is a sixth of the skewness of the draws.
        gaps = (draws - draws.mean(axis=0)) / np.ptp(draws, axis=0)
        speeds = np.nan_to_num((gaps**3).mean(axis=0) / (6 * gaps.std(axis=0) ** 3))
        params, columns, acceleration = (
            dict(zip(labels, part, strict=True))
            for part in (entries(self._normal).tolist(), draws.T, speeds.tolist())
        )
        return Bootstrap(params, columns, failed, acceleration)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold."""
        return {
            "family": self.family,
            "method": self._describe_method(),
            "status": self.status,
            "columns": list(map(str, self.columns)),
            "params": _plain(self.params),
            "se": _plain(self.se),
            "conf_int": _plain(self.conf_int()),
            "correlation": self.correlation.tolist(),
            "mle": _plain(self.mle),
            "q": finite_or_none(self.q),
            "tuning": self.tuning,
            "n": self.n,
            "n_missing": self.n_missing,
            "n_outliers": self._flags[1],
            "cutoff": finite_or_none(self.cutoff),
            "contamination": self.contamination,
            "notes": list(self.notes),
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        names, (low, high) = list(map(str, self.columns)), self.conf_int()["mean"]
        sd, plain_sd = (np.sqrt(part["cov"].diagonal()) for part in (self.params, self.mle))
        header, rows = ["", "mean", "95% interval", "sd", "plain mean", "plain sd"], []
        for i, (name, se) in enumerate(zip(names, self.se["mean"], strict=True)):
            robust = number(self.params["mean"][i], se), interval(low[i], high[i], se)
            plain = number(self.mle["mean"][i], se), number(plain_sd[i])
            rows.append([name, *robust, number(sd[i]), *plain])
        doubtful = "" if self.status == "ok" else f"DOUBTFUL ({self.status}): "
        missing = f" ({self.n_missing:,} with missing values skipped)" if self.n_missing else ""
        remarks = [
            *self._describe_correlations(names),
            self._describe_outliers(),
            f"Method: {self._describe_method()}.",
            *(f"Note: {note}" for note in self.notes),
        ]
        title = f"{doubtful}{self.family} fit to {plural(self.n, 'row')}{missing}"
        return Summary(title, header, rows, remarks)

    def _describe_correlations(self, names: list[str]) -> list[str]:
        first, second = np.triu_indices(len(names), 1)
        values = self.correlation[first, second]
        shown = np.argsort(-np.abs(values), kind="stable")[:_CORRELATIONS_SHOWN]
        pairs = [f"{names[first[i]]} and {names[second[i]]} {values[i]:.3f}" for i in shown]
        kind = "Correlations" if len(shown) == len(values) else "Strongest correlations"
        return [f"{kind}: {'; '.join(pairs)}."] if pairs else []

    def _describe_outliers(self) -> str:
        cutoff, count = self._flags
        which = f", at distances beyond {number(cutoff)}"
        return outlier_remark(count, self.n, which, self.contamination, counted=self.q >= 1)

    def _describe_method(self) -> str:
        method, kernel = self.method, self._fit.kernel
        if kernel is not None:
            return (
                f"minimum Hellinger distance ({distance_of(np.array(kernel.affinity)):.3f}), "
                f"Gaussian kernel of bandwidth {kernel.bandwidth:.3g} standard deviations"
            )
        return method.describe(self.q)


def _params(normal: Normal, shrinkage: float = 1.0) -> dict[str, Array]:
    sd = normal.sd
    return {"mean": normal.location, "cov": shrinkage * normal.correlation * np.outer(sd, sd)}


def _furthest(normal: Normal, values: Array, counts: Array | None) -> Array:
    return np.fmax.reduce(normal.distances(values), initial=0.0)


def _weigh(normal: Normal, power: float, top: float, values: Array, counts: Array | None) -> Array:
    squares = normal.whiten(values)[1]
    return np.where(squares < np.inf, np.exp(-0.5 * power * (squares - top)), 0.0)


def _plain(arrays: dict[str, Any]) -> dict[str, Any]:
    return {
        name: np.where(np.isfinite(value), value, np.array(None)).tolist()
        for name, value in arrays.items()
    }
