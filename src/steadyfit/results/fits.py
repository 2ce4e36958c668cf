"""The result of fitting many samples."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import numpy as np

from steadyfit.data.groups import Groups
from steadyfit.data.sample import Prepared
from steadyfit.engine import flags, inference
from steadyfit.engine.estimates import Estimates, Estimator, Status
from steadyfit.engine.hellinger.estimator import distance_of
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map
from steadyfit.results.display import Printable, Summary, finite_or_none, number, plural, rough
from steadyfit.results.fit import Fit, quietly
from steadyfit.results.frames import to_frame
from steadyfit.results.presentable import Presentable
from steadyfit.results.problems import doubt, raise_if_failed
from steadyfit.results.weights import fitted_median, row_flags, row_weights

Result = TypeVar("Result")
_LABELS = np.array([status.label for status in Status], dtype=object)
GROUPS_SHOWN = 20


@dataclass(frozen=True, repr=False, eq=False)
class Fits(Printable, Presentable):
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
    notes : tuple of str
        How many groups had which problem; also issued as a ``FitWarning``.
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
    notes: tuple[str, ...]
    _estimator: Estimator
    _groups: Groups
    _fits: Estimates
    _n_used: Array
    _threads: int

    @classmethod
    @quietly
    def of(
        cls, estimator: Estimator, groups: Any, fits: Estimates, census: Array, threads: int
    ) -> Self:
        """Build the result; ``census`` counts each group's used, impossible and missing values."""
        model, names = estimator.model, estimator.model.family.parameters
        params = dict(zip(names, model.params(fits.theta), strict=True))
        se = dict(zip(names, inference.standard_errors(model, fits.theta, fits.cov), strict=True))
        n = census[0] + census[1]
        tuning = dict(zip(estimator.tuning_names, fits.tuning, strict=True))
        q = tuning.get("q", np.full(len(n), np.nan))
        status = np.minimum(fits.status, Status.AT_A_BOUNDARY)
        public = groups.keys, params, se, q, tuning, n, census[2], _LABELS[status]
        private = estimator, groups, fits, census[0], threads
        return cls(model.family.name, *public, _notes(status), *private)

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __contains__(self, key: Any) -> bool:
        return key in self._places

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        keys = list(self.keys) if self.keys.dtype.kind in "mM" else self.keys.tolist()
        return {None if key != key else key: place for place, key in enumerate(keys)}

    @quietly
    def __getitem__(self, key: Any) -> Fit:
        """Return one group's fit, or raise the error that says why it has none."""
        if key not in self._places:
            raise KeyError(f"There is no group {key!r}; the labels are in .keys.")
        estimator, fit = self._estimator, self._fits.take(np.array([self._places[key]]))
        sample = self._groups.sample_at(self._places[key])
        rows, data = sample.rows, sample.prepare(estimator.model.family.support, estimator.notices)
        raise_if_failed(estimator, rows, data, int(fit.status[0]))
        return Fit.of(estimator, rows, data, fit, list(filter(None, [doubt(estimator, data, fit)])))

    @quietly
    def conf_int(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return the lower and the upper limits of each parameter."""
        model, fits = self._estimator.model, self._fits
        df = inference.degrees_of_freedom(self._n_used, fits.share, model.size)
        limits = inference.intervals(
            model, fits.theta, fits.cov, inference.critical_value(level, df)
        )
        return dict(zip(self.params, zip(*limits, strict=True), strict=True))

    def _revisit(
        self, function: Callable[[Prepared, Estimates, Array], Result]
    ) -> list[tuple[Array, Result]]:
        """Apply ``function`` to each chunk's prepared samples, fits and table of values."""
        groups, model = self._groups, self._estimator.model
        groups.values.check()

        def visit(chunk: Array) -> tuple[Array, Result]:
            table, fits = groups.table(chunk), self._fits.take(chunk)
            data = groups.prepare(table, model.family.support, self._estimator.notices)
            centre = 0.0 if table.low is None else fitted_median(model, fits)[:, None]
            return chunk, function(data, fits, table.nearest(centre))

        return ordered_map(visit, groups.chunks(), self._threads)

    def _per_row(self, tables: list[tuple[Array, Array]]) -> Any:
        result = np.empty(self._groups.sizes.sum(), dtype=tables[0][1].dtype)
        for chunk, table in tables:
            rows, present = self._groups.locate(chunk)
            result[rows] = table[present]
        return self._groups.like_input(result)

    @property
    def distance(self) -> Array:
        """Each Hellinger fit's distance from its density estimate; otherwise NaN."""
        return distance_of(self.tuning.get("affinity", np.full(len(self), np.nan)))

    @property
    def _headline(self) -> tuple[str, Array]:
        """The one number that tables show of each fit's tuning."""
        return ("q", self.q) if "q" in self.tuning else ("distance", self.distance)

    @functools.cached_property
    def weights(self) -> Any:
        """Each input row's say in its group's fit, arranged as the input was."""
        return self._per_row(self._revisit(functools.partial(row_weights, self._estimator)))

    @functools.cached_property
    def _flags(self) -> tuple[Any, Array, Array]:
        model = self._estimator.model

        def flag(data: Prepared, fits: Estimates, table: Array) -> tuple[Array, Array]:
            cutoffs = flags.cutoffs(model, data, fits)
            share = flags.contamination(model, data, fits, *cutoffs)
            return row_flags(model, data, fits, cutoffs, table), share

        visited = self._revisit(flag)
        counts, shares = np.zeros(len(self), dtype=int), np.empty(len(self))
        for chunk, (flagged, share) in visited:
            if self._groups.record.counts is not None:
                flagged = flagged * self._groups.table(chunk).counts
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

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a table with one row a group, in ``"pandas"`` or ``"polars"``.

        The default is pandas if it is installed.
        """
        columns: dict[str, Any] = {"group": self.keys, "n": self.n, "n_missing": self.n_missing}
        for name, (low, high) in self.conf_int().items():
            parts = self.params[name], self.se[name], low, high
            columns |= zip((name, f"{name}_se", f"{name}_low", f"{name}_high"), parts, strict=True)
        columns |= [self._headline, ("n_outliers", self.n_outliers), ("status", self.status)]
        return to_frame(columns, backend)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold, with one list entry a group."""

        def listed(values: Array) -> list[float | None]:
            return list(map(finite_or_none, values.tolist()))

        plain = (str, int, float, type(None))
        limits = self.conf_int()
        return {
            "family": self.family,
            "keys": [key if isinstance(key, plain) else str(key) for key in self],
            "status": self.status.tolist(),
            "params": {name: listed(values) for name, values in self.params.items()},
            "se": {name: listed(values) for name, values in self.se.items()},
            "conf_int": {name: list(map(listed, pair)) for name, pair in limits.items()},
            "q": listed(self.q),
            "tuning": {name: listed(values) for name, values in self.tuning.items()},
            "n": self.n.tolist(),
            "n_missing": self.n_missing.tolist(),
            "n_outliers": self.n_outliers.tolist(),
            "notes": list(self.notes),
        }

    def summary(self, shown: int = GROUPS_SHOWN) -> Summary:
        """Return the table that printing shows, with at most ``shown`` groups."""
        header = ["group", "n", *(f"{name} (std. error)" for name in self.params)]
        rows, (headline, tuned) = [], self._headline
        for place, key in enumerate(self.keys[:shown]):
            pairs = ((self.params[name][place], self.se[name][place]) for name in self.params)
            cells = ["-" if np.isnan(v) else f"{number(v, se)} ({rough(se)})" for v, se in pairs]
            q = "-" if np.isnan(tuned[place]) else f"{tuned[place]:.4g}"
            label = "(no label)" if key is None else str(key)
            counts = f"{self.n[place]:,}", f"{self.n_outliers[place]:,}"
            rows.append([label, counts[0], *cells, q, counts[1], self.status[place]])
        remarks = [f"Note: {note}" for note in self.notes]
        if self.n_missing.any():
            remarks.insert(0, f"Skipped {plural(int(self.n_missing.sum()), 'missing value')}.")
        if len(self) > shown:
            remarks.insert(0, f"... and {len(self) - shown:,} more; to_frame() has them all.")
        title = f"{self.family} fits to {plural(len(self), 'group')}"
        return Summary(title, [*header, headline, "outliers", "status"], rows, remarks)


def _notes(status: Array) -> tuple[str, ...]:
    counts = np.bincount(status)
    if counts[Status.OK] == len(status):
        return ()
    kinds = ", ".join(
        f"{_LABELS[code]}: {counts[code]:,}" for code in np.flatnonzero(counts) if code
    )
    return (
        f"{len(status) - counts[Status.OK]:,} of {plural(len(status), 'group')} had no fit or a "
        f"doubtful one ({kinds}). Each group's status says which.",
    )
