"""Verdicts on new values, by limits that were frozen at the fit."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steadyfit.data.columns import as_numbers, frame_columns, holds_dask, is_dask, refuse_dask
from steadyfit.data.labels import read_labels
from steadyfit.data.record import as_record
from steadyfit.errors import DataError
from steadyfit.models.variable.judging import Judge
from steadyfit.numerics import Array
from steadyfit.numerics.threads import ordered_map, slices, thread_count
from steadyfit.results.base import quietly
from steadyfit.results.derived import Derived
from steadyfit.results.estimate import Limits
from steadyfit.results.grouped import Grouped, hashable, refuse_unfitted

# Temporaries of this length stay in cache.
_PIECE = 2**16
Measure = Callable[..., Array]


class Judging(Derived):
    """What one fit and the fits of groups share."""

    @property
    @abstractmethod
    def family_limits(self) -> Array:
        """The least and greatest value of the family that is no outlier, by side and fit."""

    @functools.cached_property
    def judge(self) -> Judge:
        """The distributions with their limits, as the library holds them."""
        limits, laws = self.family_limits, self.laws
        if laws.peaks is not None:
            limits = np.array([np.where(laws.found, -np.inf, np.nan), limits[1] + laws.origin])
        return Judge(laws, limits)

    @property
    def limits(self) -> Limits:
        """The least and the greatest value that is no outlier, frozen at the fit."""
        return Limits(*(self._shaped(side.copy()) for side in self.judge.limits))

    @quietly
    def points_of(self, new: Any, places: Any) -> Array:
        """Return new values, with each interval at its point nearest to its fit's median."""
        record, laws = as_record(new, None, read=_numbers), self.laws
        if record.low is None:
            return record.values
        family = laws.spec.family
        medians = family.support.from_working(family.ppf(np.full(len(laws), 0.5), laws.theta))
        return record.nearest(medians[places] + laws.origin)


class JudgesColumn(Judging):
    """Gives one fit ``limits``, ``is_outlier``, ``tail_probability``, ``cov`` and ``dist``."""

    params: dict[str, Any]

    @property
    @quietly
    def cov(self) -> Array:
        """The covariance matrix of the estimates, in the order of ``params``."""
        return self.laws.natural_cov[:, :, 0]

    @functools.cached_property
    def dist(self) -> Any:
        """The fitted distribution, as a frozen ``scipy.stats`` distribution."""
        import scipy.stats

        return self.laws.spec.family.frozen(scipy.stats, **self.params)

    def is_outlier(self, new: Any) -> Any:
        """Return whether each new value lies outside ``limits``, or is impossible.

        A value's verdict does not depend on the others. Missing values are not outliers.

        Parameters
        ----------
        new : float, array-like, Intervals or Dask collection
            An interval is an outlier only if all of it lies outside.

        Returns
        -------
        bool or ndarray
            Shaped like ``new``; lazy for a Dask collection.

        Examples
        --------
        >>> import steadyfit as sf
        >>> sf.fit(sf.datasets.newcomb(), "normal").is_outlier([30, 60, np.nan])
        array([False,  True, False])
        """
        return self._each(self.judge.flags, new)

    def tail_probability(self, new: Any) -> Any:
        """Return the chance that the fitted distribution gives a value as far out as each new one.

        Parameters
        ----------
        new : float, array-like, Intervals or Dask collection

        Returns
        -------
        float or ndarray
            Twice the smaller tail, up to 1; 0 for an impossible value and NaN for a missing one.
            For peaks over a threshold, the chance of exceeding the value, and 1 below it.

        Examples
        --------
        >>> import steadyfit as sf
        >>> sf.fit(sf.datasets.newcomb(), "normal").tail_probability([28, 35]).round(2)
        array([0.96, 0.15])
        """
        return self._each(self.judge.tail_probabilities, new)

    def _each(self, measure: Measure, new: Any) -> Any:
        if is_dask(new):
            from steadyfit.data.dask_rows import dask_rows

            return dask_rows(new).each(measure)
        found = _in_pieces(measure, self.points_of(new, 0))
        return found[0].item() if np.isscalar(new) else found


class JudgesGroups(Grouped, Judging):
    """Gives the fits of groups ``limits``, ``is_outlier`` and ``tail_probability``."""

    def is_outlier(self, new: Any, by: Any = None) -> Any:
        """Return whether each new value lies outside its group's ``limits``, or is impossible.

        Parameters
        ----------
        new : array-like, Intervals, dict or data frame
            Values with ``by``. Without it, a sample under each group's label, or a 2-D array with
            one row for each group.
        by : array-like or data frame, optional
            Each value's label, as it was given to the fit.

        Returns
        -------
        ndarray or dict
            Arranged as ``new`` is. Missing values are not outliers.

        Raises
        ------
        DataError
            If a label has no group, or its group has no fit.

        Examples
        --------
        >>> import steadyfit as sf
        >>> x = np.random.default_rng(0).normal([[0], [10]], size=(2, 50))
        >>> sf.fit_many({"a": x[0], "b": x[1]}, "normal").is_outlier([9, 9], by=["a", "b"])
        array([ True, False])
        """
        return self._each(self.judge.flags, new, by)

    def tail_probability(self, new: Any, by: Any = None) -> Any:
        """Return `Fit.tail_probability` of each new value, given as to `is_outlier`."""
        return self._each(self.judge.tail_probabilities, new, by)

    def _each(self, measure: Measure, new: Any, by: Any) -> Any:
        if holds_dask(new, by):
            raise DataError("Groups judge new rows in memory. Judge each Dask partition in turn.")
        if by is not None:
            keys, codes = read_labels(by, new, as_record(new, None, read=_numbers).values.size)
            places = self._known(keys)[codes]
            return _in_pieces(measure, self.points_of(new, places), places)
        if (named := new if isinstance(new, Mapping) else frame_columns(new)) is not None:
            own = zip(named, self._known(np.fromiter(named, dtype=object)), strict=True)
            return {key: _in_pieces(measure, self.points_of(named[key], at), at) for key, at in own}
        places = np.arange(len(self))[:, None]
        if (values := self.points_of(new, places)).shape[:-1] != (len(self),):
            raise DataError(
                f"Give each new value's group with by=, or an array with one row for each of the "
                f"{len(self):,} groups."
            )
        return _in_pieces(measure, values, self._known(self.keys)[places])

    def _known(self, keys: Array) -> Array:
        places = np.array([self._places.get(key, -1) for key in hashable(keys)], dtype=np.intp)
        refuse_unfitted(keys[(places < 0) | ~self.laws.found[places]].tolist())
        return places


def _numbers(values: Any) -> Array:
    refuse_dask(values)
    return as_numbers([values] if np.isscalar(values) else values)


def _in_pieces(measure: Measure, values: Array, *places: Array) -> Array:
    columns = [values.ravel(), *(np.broadcast_to(p, values.shape).ravel() for p in places)]

    def visit(piece: slice) -> Array:
        return measure(
            columns[0][piece].astype(float, copy=False), *(p[piece] for p in columns[1:])
        )

    first, *pieces = slices(values.size, _PIECE) or [slice(0, 0)]
    found = np.empty(values.size, dtype=(start := visit(first)).dtype)
    found[first] = start

    def fill(piece: slice) -> None:
        found[piece] = visit(piece)

    ordered_map(fill, pieces, thread_count(None) if len(pieces) > 1 else 1)
    return found.reshape(values.shape)
