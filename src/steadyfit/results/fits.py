"""The result of fitting many samples."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from steadyfit.data.groups import Groups
from steadyfit.display import Summary, group_name, plural, with_error
from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import Method
from steadyfit.models.variable.diagnosis import raise_if_failed
from steadyfit.models.variable.errors import standard_errors
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.fitted import FittedBatch, FittedColumn
from steadyfit.models.variable.intervals import has_skewed_parameters, parameter_limits
from steadyfit.models.variable.laws import Laws, Peaks
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map
from steadyfit.progress import counted, stage
from steadyfit.results.base import Result, quietly
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.fit import Fit
from steadyfit.results.frames import plain_values
from steadyfit.results.group_table import Tabulates
from steadyfit.results.grouped import GROUPS_SHOWN, diagnose_groups
from steadyfit.results.verdicts import JudgesGroups
from steadyfit.results.wording import IN_SECONDS

if TYPE_CHECKING:
    from steadyfit.results.saved.base import Saved

Found = TypeVar("Found")
Measure = Callable[..., Array]
_LABELS = np.array([status.label for status in Status], dtype=object)


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Result, Tabulates, JudgesGroups):
    """One family fitted to many samples. Arrays have one entry a group; ``fits[key]`` is a `Fit`.

    Attributes
    ----------
    family : str
        The family's name.
    keys : ndarray
        The groups' labels in sorted order, or the samples' positions or names.
    params, se : dict of ndarray
        Estimates and standard errors; NaN where a group has no fit.
    q, n, n_missing : ndarray
        As in `Fit`.
    tuning : dict of ndarray
        As in `Fit`.
    status : ndarray of str
        ``"ok"``, a doubt (such as ``"mostly ties"`` or ``"too narrow"``), or why there is no fit.
    diagnostics : tuple
        How many groups had which problem; ``notes`` has it in words.
    estimator, groups, estimates
        The method, the rows and the fits as the library holds them. Plots and reports read them.
    """

    family: str
    keys: Array
    params: dict[str, Array]
    se: dict[str, Array]
    q: Array
    tuning: dict[str, Array]
    n: Array
    n_missing: Array
    status: Array
    diagnostics: tuple[Diagnostic, ...]
    estimator: Estimator
    groups: Groups
    estimates: Estimates
    _threads: int
    peaks: Peaks | None = None

    @classmethod
    @quietly
    def of(
        cls, estimator: Estimator, groups: Any, fits: Estimates, row_counts: Array, threads: int
    ) -> Self:
        """``row_counts`` has each group's used, impossible and missing values."""
        model, names = estimator.model, estimator.model.family.parameters
        params = dict(zip(names, model.params(fits.theta), strict=True))
        se = dict(zip(names, standard_errors(model, fits.theta, fits.cov), strict=True))
        n = row_counts[0] + row_counts[1]
        tuning = dict(zip(estimator.tuning_names, fits.tuning, strict=True))
        q = tuning.get("q", np.full(len(n), np.nan))
        status = np.minimum(fits.status, Status.AT_A_BOUNDARY)
        public = groups.keys, params, se, q, tuning, n, row_counts[2], _LABELS[status]
        doubts = diagnose_groups(
            groups.keys, dict(zip(_LABELS, np.bincount(status).tolist(), strict=False))
        )
        return cls(model.family.name, *public, doubts, estimator, groups, fits, threads)

    @property
    def method(self) -> Method:
        """The method, with the options that it was given."""
        return self.estimator.method

    @quietly
    def __getitem__(self, key: Any) -> Fit:
        """Return one group's fit, or raise the error that says why it has none."""
        place = self._place(key)
        estimator, fit = self.estimator, self.estimates.take(np.array([place]))
        sample = self.groups.sample_at(place)
        rows, data = sample.rows, sample.prepare(estimator.model.family.support, estimator.notices)
        raise_if_failed(estimator, rows, data, int(fit.status[0]))
        found = Fit.of(FittedColumn(estimator, data, fit, rows))
        if (peaks := self.peaks) is None:
            return found
        own = Peaks(peaks.threshold, peaks.share[[place]], peaks.rows[[place]])
        return replace(found, peaks=own, n_missing=int(self.n_missing[place]))

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return the confidence interval that `Fit.conf_int` gives each group.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        dict
            For each parameter, an array of lower limits and one of upper limits.
        """
        return dict(zip(self.params, zip(*self._limits(level), strict=True), strict=True))

    def _limits(self, level: float) -> Array:
        if has_skewed_parameters(self.estimator.model, self._has_intervals):
            return self._per_group(functools.partial(_parameter_limits, level))
        return parameter_limits(self.estimator, None, self.estimates, level)

    @property
    def _has_intervals(self) -> bool:
        return self.groups.record.low is not None

    def _per_group(self, measure: Measure, *given: Array) -> Array:
        """Return a measure of each batch; it and what is ``given`` have the groups last."""

        def visit(batch: FittedBatch, _: Array, chunk: Array) -> Array:
            return measure(batch, *(array[..., chunk] for array in given))

        chunks, parts = zip(*self._revisit(visit), strict=True)
        return np.concatenate(parts, axis=-1)[..., np.concatenate(chunks).argsort()]

    @functools.cached_property
    def loglik(self) -> Array:
        """Each group's log-likelihood, of the rows that its estimate rests on."""
        return self._per_group(FittedBatch.log_likelihood)

    @functools.cached_property
    def laws(self) -> Laws:
        plain = self._per_group(FittedBatch.is_plain)
        return Laws.of(self.estimator.model, self.estimates, plain, self.peaks)

    @property
    def family_limits(self) -> Array:
        return self._per_group(FittedBatch.limits)

    @property
    def bulk(self) -> Array:
        """How many kept rows lie in each twentieth of each fit, to compare new rows with."""
        return self._per_group(FittedBatch.bulk)

    def likelihood_limits(self, p: Array, level: float) -> Array:
        if not len(p):
            return np.empty((2, *p.shape))
        return self._per_group(functools.partial(FittedBatch.quantile_limits, level=level), p)

    def snapshot(self) -> "Saved":
        from steadyfit.results.saved.fits import SavedFits

        return SavedFits.of(self)

    @stage("Resampling")
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> dict[Any, Bootstrap]:
        """Return `Fit.bootstrap` of each group that has a fit.

        Parameters
        ----------
        replicates : int
            How many resamples to draw of each group.
        rng : int or numpy.random.Generator
            Seeds them.
        n_jobs : int, optional
            Threads. It never changes the result.

        Returns
        -------
        dict
            A `Bootstrap` under each group's label.
        """
        generator, found = np.random.default_rng(rng), self.estimates.found
        keys = [key for key, place in self._places.items() if found[place]]
        return {
            key: self[key].bootstrap(replicates, rng=generator, n_jobs=n_jobs)
            for key in counted(keys, "groups")
        }

    def _revisit(
        self, function: Callable[[FittedBatch, Array, Array], Found]
    ) -> list[tuple[Array, Found]]:
        """Apply ``function`` to each chunk's fits, table of values and places."""
        groups, estimator = self.groups, self.estimator
        groups.values.check()

        def visit(chunk: Array) -> tuple[Array, Found]:
            table = groups.table(chunk)
            data = groups.prepare(table, estimator.model.family.support, estimator.notices)
            batch = FittedBatch(estimator, data, self.estimates.take(chunk))
            centre = 0.0 if table.low is None else batch.medians()[:, None]
            return chunk, function(batch, table.nearest(centre), chunk)

        return ordered_map(visit, groups.chunks(), self._threads)

    def _per_row(self, tables: list[tuple[Array, Array]]) -> Any:
        result = np.empty(self.groups.sizes.sum(), dtype=tables[0][1].dtype)
        for chunk, table in tables:
            rows, present = self.groups.locate(chunk)
            result[rows] = table[present]
        return self.groups.like_input(result)

    @functools.cached_property
    def weights(self) -> Any:
        """Each input row's say in its group's fit, arranged as the input was."""
        return self._per_row(self._revisit(lambda batch, table, _: batch.weights(table)))

    @functools.cached_property
    def _flags(self) -> tuple[Any, Array, Array]:
        visited = self._revisit(lambda batch, table, _: (batch.flags(table), batch.contamination()))
        counts, shares = np.zeros(len(self), dtype=int), np.empty(len(self))
        for chunk, (flagged, share) in visited:
            if self.groups.record.counts is not None:
                flagged = flagged * self.groups.table(chunk).counts
            counts[chunk], shares[chunk] = flagged.sum(axis=1), share
        return self._per_row([(chunk, result[0]) for chunk, result in visited]), counts, shares

    @property
    def outliers(self) -> Any:
        """For each input row, whether it is an outlier in its group; arranged as the input was."""
        return self._flags[0]

    @property
    def n_outliers(self) -> Array:
        """How many outliers each group has."""
        return self._flags[1]

    @property
    def contamination(self) -> Array:
        """Each group's estimated share of junk."""
        return self._flags[2]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold, with one list entry a group."""
        plain = (str, int, float, type(None))
        numbers = {"params": self.params, "se": self.se, "conf_int": self.conf_int()}
        return {
            "family": self.family,
            "keys": [key if isinstance(key, plain) else str(key) for key in self],
            "status": self.status.tolist(),
            **plain_values(numbers | {"q": self.q, "tuning": self.tuning}),
            "n": self.n.tolist(),
            "n_missing": self.n_missing.tolist(),
            "n_outliers": self.n_outliers.tolist(),
            "notes": list(self.notes),
        }

    def summary(self, shown: int = GROUPS_SHOWN) -> Summary:
        """Return the table that printing shows, with at most ``shown`` groups."""
        header = ["group", "n", *(f"{name} (std. error)" for name in self.params)]
        rows, (headline, tuned) = [], self.headline
        for place, key in enumerate(self.keys[:shown]):
            pairs = ((self.params[name][place], self.se[name][place]) for name in self.params)
            cells = [with_error(*pair) for pair in pairs]
            q = "-" if np.isnan(tuned[place]) else f"{tuned[place]:.4g}"
            label = group_name(key)
            counts = f"{self.n[place]:,}", f"{self.n_outliers[place]:,}"
            rows.append([label, counts[0], *cells, q, counts[1], self.status[place]])
        remarks = self._remarks_on_notes()
        if self.n_missing.any():
            remarks.insert(0, f"Skipped {plural(int(self.n_missing.sum()), 'missing value')}.")
        remarks += [IN_SECONDS] * getattr(self.groups, "durations", False)
        if len(self) > shown:
            remarks.insert(0, f"... and {len(self) - shown:,} more; to_frame() has them all.")
        title = f"{self.family} fits to {plural(len(self), 'group')}"
        return Summary(title, [*header, headline, "outliers", "status"], rows, remarks)


def _parameter_limits(level: float, batch: FittedBatch) -> Array:
    return parameter_limits(batch.estimator, batch.data, batch.estimates, level)
