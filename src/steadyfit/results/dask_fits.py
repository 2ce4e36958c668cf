"""The fits of many samples that stay on Dask's workers."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.columns import is_dask, lazy_columns
from steadyfit.data.dask_groups import DaskGroups, LabelledGroups, RowGroups
from steadyfit.data.dask_rows import dask_rows
from steadyfit.data.groups import Groups
from steadyfit.data.labels import object_array
from steadyfit.data.record import Record, checked_resolution
from steadyfit.data.recorded import Sample, as_sample
from steadyfit.errors import DataError
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.fit import Fit
from steadyfit.results.fits import Fits, Measure

FitGroups = Callable[[Groups], Fits]


@quietly
def fit_collection(
    estimator: Estimator, fit_groups: FitGroups, x: Any, by: Any, resolution: Any
) -> Fits:
    """Fit the samples of Dask collections; ``fit_groups`` fits those of one partition."""
    resolution = checked_resolution(resolution, Record(np.empty(0)))
    if by is not None:
        return _PartitionFits.fit(estimator, fit_groups, LabelledGroups(x, by, resolution))
    if is_dask(x) and lazy_columns(x) is None:
        return _PartitionFits.fit(estimator, fit_groups, RowGroups(x, resolution))
    named = x if isinstance(x, Mapping) else lazy_columns(x) or dict(enumerate(x))
    return _ColumnFits.fit(estimator, named, resolution)


class _Report(NamedTuple):
    """All that comes back from a partition, with one group along the last axis."""

    keys: Array
    estimates: Estimates
    row_counts: Array
    n_outliers: Array
    contamination: Array


def _report(fit_groups: FitGroups, groups: Groups) -> _Report:
    # Outliers are counted now, so that printing the result needs no second shuffle.
    fits = fit_groups(groups)
    row_counts = np.array([fits.n, 0 * fits.n, fits.n_missing])
    return _Report(fits.keys, fits.estimates, row_counts, fits.n_outliers, fits.contamination)


def _of_rows(fit_groups: FitGroups, name: str, groups: Groups) -> Array:
    return getattr(fit_groups(groups), name)


def _measured(fit_groups: FitGroups, measure: Measure, given: Any, groups: Groups) -> Array:
    """``given`` has, for each argument, every label's column of it."""
    fits = fit_groups(groups)
    own = (np.stack([columns[key] for key in fits], axis=-1) for columns in given)
    return fits._per_group(measure, *own)


def _joined(parts: list[Estimates]) -> Estimates:
    return Estimates(*[np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)])


class _PartitionFits(Fits):
    """Samples that each lie in one partition.

    Results for rows fit their partition again, so their graph holds no estimates, however many.
    """

    _source: DaskGroups
    _fit_groups: FitGroups
    _tallies: list[Array]
    _order: Array
    _has_intervals = False

    @classmethod
    def fit(cls, estimator: Estimator, fit_groups: FitGroups, groups: DaskGroups) -> Fits:
        reports = groups.map(functools.partial(_report, fit_groups))
        if not reports:
            raise DataError("The input is empty, so there is nothing to fit.")
        keys, estimates, *rest = map(list, zip(*reports, strict=True))
        order = groups.label(keys)
        row_counts, *tallies = (np.concatenate(field, axis=-1)[..., order] for field in rest)
        result = cls.of(estimator, groups, _joined(estimates).take(order), row_counts, 1)
        result._order = order
        result._source, result._fit_groups, result._tallies = groups, fit_groups, tallies
        return result

    def _per_group(self, measure: Measure, *given: Array) -> Array:
        by_key = [dict(zip(self, np.moveaxis(array, -1, 0), strict=True)) for array in given]
        found = self._source.map(functools.partial(_measured, self._fit_groups, measure, by_key))
        return np.concatenate(found, axis=-1)[..., self._order]

    @functools.cached_property
    def weights(self) -> Any:
        return self._source.each(functools.partial(_of_rows, self._fit_groups, "weights"), float)

    @functools.cached_property
    def outliers(self) -> Any:
        return self._source.each(functools.partial(_of_rows, self._fit_groups, "outliers"), bool)

    @property
    def n_outliers(self) -> Array:
        return self._tallies[0]

    @property
    def contamination(self) -> Array:
        return self._tallies[1]


class _Columns(NamedTuple):
    keys: Array
    samples: list[Sample]

    def sample_at(self, place: int) -> Sample:
        return self.samples[place]


class _ColumnFits(Fits):
    """Samples that each span the partitions, and are fitted one after another."""

    _members: list[Fit]
    _has_intervals = False

    def _per_group(self, measure: Measure, *given: Array) -> Array:
        members = enumerate(self._members)
        parts = [measure(fit.core, *(array[..., [i]] for array in given)) for i, fit in members]
        return np.concatenate(parts, axis=-1)

    @classmethod
    def fit(cls, estimator: Estimator, named: Mapping[Any, Any], resolution: float | None) -> Fits:
        samples, members, row_counts = [], [], []
        for key, column in named.items():
            try:
                samples.append(as_sample(dask_rows(column), 1, resolution=resolution))
                data = samples[-1].prepare(estimator.model.family.support, estimator.notices)
            except DataError as error:
                raise DataError(f"Sample {key!r}: {error}") from None
            fit = estimate_all(estimator, data)
            members.append(Fit.of(FittedColumn(estimator, data, fit, samples[-1].rows)))
            row_counts.append(np.r_[data.batch.n.round(), data.n_outside, data.n_missing])
        columns = _Columns(object_array(list(named)), samples)
        estimates = _joined([member.core.estimates for member in members])
        result = cls.of(estimator, columns, estimates, np.array(row_counts, dtype=int).T, 1)
        result._members = members
        return result

    @functools.cached_property
    def weights(self) -> Any:
        return [member.weights for member in self._members]

    @property
    def outliers(self) -> Any:
        return [member.outliers for member in self._members]

    @property
    def n_outliers(self) -> Array:
        return np.array([member.n_outliers for member in self._members])

    @property
    def contamination(self) -> Array:
        return np.array([member.contamination for member in self._members])
