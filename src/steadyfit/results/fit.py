"""The result of fitting one sample."""

import functools
import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from steadyfit.data.columns import as_points
from steadyfit.data.sample import Prepared
from steadyfit.display import Summary, plural
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import Method
from steadyfit.models.variable import errors
from steadyfit.models.variable.diagnosis import diagnose
from steadyfit.models.variable.fitted import OUTLIERS_KEPT, FittedColumn
from steadyfit.models.variable.hellinger.estimator import HellingerEstimator, distance_of
from steadyfit.models.variable.intervals import parameter_limits
from steadyfit.models.variable.laws import Laws, Peaks
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.results import column_wording
from steadyfit.results.base import quietly
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.density import DensityEstimate
from steadyfit.results.frames import plain_values
from steadyfit.results.goodness import GoodnessOfFit, goodness_of_fit
from steadyfit.results.junk import Junk, describe_junk, junk_of
from steadyfit.results.resampling import bootstrap_column
from steadyfit.results.single import SingleResult, estimate_rows
from steadyfit.results.verdicts import JudgesColumn

if TYPE_CHECKING:
    from steadyfit.results.saved.base import Saved


@dataclass(frozen=True, repr=False, eq=False)
class Fit(SingleResult, JudgesColumn):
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
    status : str
        ``"ok"``, or the kind of doubt that ``notes`` spells out.
    diagnostics : tuple
        Each doubt as a ``code`` with ``values``, for programs to read.
    core : FittedColumn
        The model, its rows and its estimates. Plots and reports read it.
    peaks : tuple or None
        With a ``threshold``, that value, the ``share`` of rows above it and the number of ``rows``.
        ``params``, ``n`` and ``dist`` then describe the excesses.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(sf.datasets.newcomb(), "normal")
    >>> fit.status, fit.n_outliers, round(fit.params["mean"])
    ('ok', 2, 28)
    """

    family: str
    params: dict[str, float]
    se: dict[str, float]
    q: float
    tuning: dict[str, float]
    n: int
    n_missing: int
    status: str
    diagnostics: tuple[Diagnostic, ...]
    core: FittedColumn
    peaks: Peaks | None = None

    @classmethod
    @quietly
    def of(cls, core: FittedColumn) -> Self:
        spec, data, fit = core.spec, core.data, core.estimates
        params = _named(core, spec.params(fit.theta))
        se = _named(core, errors.standard_errors(spec, fit.theta, fit.cov))
        tuning, doubts = cls._tuning_and_doubts(core)
        counts, q = (round(data.n[0]), int(data.n_missing[0])), tuning.get("q", math.nan)
        status = Status(fit.status[0]).label
        return cls(spec.family.name, params, se, q, tuning, *counts, status, doubts, core)

    @staticmethod
    def _tuning_and_doubts(core: Any) -> tuple[dict[str, float], tuple[Diagnostic, ...]]:
        chosen = zip(core.estimator.tuning_names, core.estimates.tuning[:, 0].tolist(), strict=True)
        tuning = {name: value for name, value in chosen if not math.isnan(value)}
        if (rounding := core.data.rounding) is not None and rounding.step[0]:
            tuning["resolution"] = float(rounding.step[0])
        return tuning, tuple(diagnose(core))

    @property
    def method(self) -> Method:
        """The method, with the options that it was given."""
        return self.core.estimator.method

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return a confidence interval for each parameter.

        With censored rows or a free end they come from the profile likelihood; otherwise, and
        always with entry times, from the standard errors.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        dict
            The lower and the upper limit of each parameter.

        Examples
        --------
        >>> import steadyfit as sf
        >>> low, high = sf.fit(sf.datasets.newcomb(), "normal").conf_int()["mean"]
        >>> round(low, 1), round(high, 1)
        (26.5, 29.0)
        """
        core = self.core
        low, high = parameter_limits(core.estimator, self._profiled, core.estimates, level)[:, :, 0]
        return dict(zip(self.params, zip(low.tolist(), high.tolist(), strict=True), strict=True))

    @property
    def _profiled(self) -> Prepared | None:
        """The rows whose likelihood may give the intervals."""
        return self.core.data

    @functools.cached_property
    def mle(self) -> dict[str, float]:
        """The plain maximum-likelihood estimates from all possible values; NaN if none exist."""
        return _named(self.core, self.core.plain_fit())

    @property
    def distance(self) -> float:
        """A Hellinger fit's distance from its density estimate, from 0 to 1; otherwise NaN."""
        return float(distance_of(np.array(self.tuning.get("affinity", math.nan))))

    @functools.cached_property
    @quietly
    def density(self) -> DensityEstimate | None:
        """The density estimate that a Hellinger fit used, as a function of x; otherwise None."""
        core = self.core
        if not isinstance(core.estimator, HellingerEstimator):
            return None
        core.rows.check_unchanged()
        ((_, densities),) = core.estimator.densities(core.kept, core.estimates)
        return DensityEstimate(densities, core.spec.family.support)

    @functools.cached_property
    def weights(self) -> Array:
        """Each input row's say in the fit, from 0 (ignored, or missing) to 1."""
        return self.core.points.each(self.core.weigh)

    @functools.cached_property
    def outliers(self) -> Array:
        """For each input row, whether it was taken for junk. A clean sample usually has none."""
        return self.core.points.each(self.core.is_outlier)

    @property
    def n_outliers(self) -> int:
        """How many rows are outliers."""
        return self.core.flagged.total

    @functools.cached_property
    def junk(self) -> tuple[Junk, ...]:
        """The outliers by kind, largest group first. Each has its ``kind`` and its ``rows``."""
        return junk_of(self.core, self.laws.origin)

    def describe_junk(self) -> str:
        """Return a sentence on what the outliers are, unless they are very many or all scatter."""
        return describe_junk(self.junk) if self.n_outliers <= OUTLIERS_KEPT else ""

    @property
    def counts_outliers(self) -> bool:
        """Whether rows that are flagged still count in full, as they do at a given q of 1."""
        possible = self.n_outliers > self.core.data.n_outside[0]
        return bool(not self.method.sets_aside and self.q >= 1 and possible)

    @property
    def contamination(self) -> float:
        """The estimated share of junk, including junk too near the bulk to be flagged."""
        return float(self.core.contamination()[0])

    @functools.cached_property
    def loglik(self) -> float:
        """The log-likelihood of the rows that the estimate rests on."""
        self.core.rows.check_unchanged()
        return float(self.core.log_likelihood()[0])

    @functools.cached_property
    def laws(self) -> Laws:
        return Laws.of(self.core.spec, self.core.estimates, self.core.is_plain(), self.peaks)

    @property
    def family_limits(self) -> Array:
        return self.core.limits()

    @property
    def bulk(self) -> Array:
        """How many kept rows lie in each twentieth of the fit, to compare new rows with."""
        return self.core.bulk()

    def likelihood_limits(self, p: Array, level: float) -> Array:
        return self.core.quantile_limits(p, level)

    def _observed_quantiles(self, p: Array) -> Array | float:
        return self.core.rows.quantiles(p)[:, None] if self._is_witness() else math.nan

    def _observed_shares(self, x: Array) -> Array | float:
        return self.core.rows.count_above(x)[:, None] / self.n if self._is_witness() else math.nan

    def _is_witness(self) -> bool:
        """A truncated sample is no witness to the whole distribution."""
        self.core.rows.check_unchanged()
        return self.core.spec.truncated is None and self.peaks is None

    def snapshot(self) -> "Saved":
        from steadyfit.results.saved.fits import SavedFit

        return SavedFit.of(self)

    def _input_files(self) -> tuple[str, ...]:
        return self.core.rows.files

    @quietly
    def influence(self, x: Any) -> dict[str, Any]:
        """Return n times the change in each estimate that one more row at ``x`` would cause.

        Parameters
        ----------
        x : float or array-like
            Where the row would lie.

        Returns
        -------
        dict
            For each parameter, values shaped like ``x``; 0 where the row would be set aside.

        Examples
        --------
        >>> import steadyfit as sf
        >>> float(sf.fit(sf.datasets.newcomb(), "normal").influence(-100)["mean"])
        0.0
        """
        core, values = self.core, as_points(x)
        spec, fit, y = core.spec, core.estimates, core.spec.family.support.to_working(values)
        change = np.zeros((len(self.params), len(values)))
        steps = core.estimator.influence(y, core.kept, fit)
        change[spec.free] = steps * errors.natural_units(spec, fit.theta)
        if self.method.sets_aside:
            low, high = core.fences
            change[:, (y < low) | (y > high)] = 0.0
        change[:, np.isnan(values)] = np.nan
        shaped = (row.reshape(np.shape(x))[()] for row in change)
        return dict(zip(self.params, shaped, strict=True))

    @quietly
    @stage("Resampling")
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the rows that the estimate rests on, at this fit's q.

        Parameters
        ----------
        replicates : int
            How many resamples to draw.
        rng : int or numpy.random.Generator
            Seeds them.
        n_jobs : int, optional
            Threads. It never changes the result.

        Returns
        -------
        Bootstrap
            The estimates from each resample, with their errors and intervals.

        Examples
        --------
        >>> import steadyfit as sf
        >>> round(sf.fit(sf.datasets.newcomb(), "normal").bootstrap().se["mean"], 1)
        0.6
        """
        return bootstrap_column(self.core, self.params, self.conf_int, replicates, rng, n_jobs)

    @stage("Testing the fit")
    def goodness_of_fit(self) -> GoodnessOfFit:
        """Test whether the bulk of the sample comes from this family; junk does not count.

        Returns
        -------
        GoodnessOfFit
            The statistic, its p-value, and the largest gap between the distribution functions.

        Examples
        --------
        >>> import steadyfit as sf
        >>> sf.fit(sf.datasets.newcomb(), "normal").goodness_of_fit().pvalue > 0.05
        True
        """
        return goodness_of_fit(self.core.estimator, self.core.data, self.core.estimates)

    def save_flags(self, path: str | os.PathLike[str], *, outliers_only: bool = False) -> None:
        """Write each row's index, value, weight and flag to a file.

        The rows pass through a piece at a time, so this works for inputs larger than memory.

        Parameters
        ----------
        path : path
            A CSV or Parquet file.
        outliers_only : bool
            Leave out the other rows.
        """
        from steadyfit.io.export import write_flags

        write_flags(path, self.core.judged(), self.core.rows.files, outliers_only=outliers_only)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The estimates, errors and intervals, the counts of rows, the status and the notes.
        """
        numbers = {"params": self.params, "se": self.se, "conf_int": self.conf_int()}
        return {
            "family": self.family,
            "method": self.describe_method(),
            "status": self.status,
            **plain_values(numbers | {"mle": self.mle}),
            "fixed": list(self.core.spec.fixed),
            **plain_values({"q": self.q, "tuning": self.tuning, "distance": self.distance}),
            **self._row_entries(),
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        rows = estimate_rows(self, self.core.spec.fixed)
        missing = f" ({self.n_missing:,} missing skipped)" if self.n_missing else ""
        title = self._titled(f"{self.family} fit to {plural(self.n, 'value')}{missing}")
        remarks = [
            *filter(None, [self.describe_rows()]),
            self.describe_outliers(),
            *filter(None, [self.describe_junk()]),
            f"Method: {self.describe_method()}.",
            *self._remarks_on_notes(),
        ]
        return Summary(title, ["", "estimate", "95% interval", "plain MLE"], rows, remarks)

    def describe_rows(self) -> str:
        """Return a sentence on how the rows were recorded; empty if they are plain numbers."""
        return column_wording.rows(self.core.rows, self.peaks)

    def describe_method(self) -> str:
        """Return the method and its tuning in a few words."""
        return column_wording.method(self.core, self.tuning.get("resolution"))

    def _which_outliers(self) -> str:
        return column_wording.outliers(self.core, self.laws.origin)


def _named(core: FittedColumn, column: Array) -> dict[str, float]:
    return dict(zip(core.spec.family.parameters, column[:, 0].tolist(), strict=True))
