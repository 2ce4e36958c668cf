"""Verdicts on new values, by limits that were frozen at the fit."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from steadyfit.data.columns import as_numbers, frame_columns, holds_dask, is_dask, refuse_dask
from steadyfit.data.labels import read_labels
from steadyfit.data.record import as_record
from steadyfit.errors import DataError
from steadyfit.models.variable.judging import Judge
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices
from steadyfit.results.base import quietly
from steadyfit.results.derived import Derived
from steadyfit.results.estimate import Limits

# Temporaries of this length stay in cache.
_PIECE = 2**16
_UNKNOWN_SHOWN = 5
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
    """Gives one fit ``limits``, ``is_outlier`` and ``tail_probability``."""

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
        >>> sf.fit(sf.datasets.newcomb(), "normal").tail_probability([28, 40]).round(3)
        array([0.96 , 0.015])
        """
        return self._each(self.judge.tail_probabilities, new)

    def _each(self, measure: Measure, new: Any) -> Any:
        if is_dask(new):
            from steadyfit.data.dask_rows import dask_rows

            return dask_rows(new).each(measure)
        found = _in_pieces(measure, self.points_of(new, 0))
        return found[0].item() if np.isscalar(new) else found


class JudgesGroups(Judging):
    """Gives the fits of groups ``limits``, ``is_outlier`` and ``tail_probability``."""

    is_grouped = True
    keys: Array

    def __len__(self) -> int:
        return len(self.keys)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._places)

    def __contains__(self, key: Any) -> bool:
        return key in self._places

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(_listed(self.keys))}

    def _place(self, key: Any) -> int:
        if key not in self._places:
            raise KeyError(f"There is no group {key!r}; the labels are in .keys.")
        return self._places[key]

    def places_of(self, keys: Array) -> Array:
        """Return where each label stands in ``keys``, or −1 if it has no group with a fit."""
        places = np.array([self._places.get(key, -1) for key in _listed(keys)], dtype=np.intp)
        return np.where(self.laws.found[places], places, -1)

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
        places = self.places_of(keys)
        if (unknown := keys[places < 0]).size:
            shown = ", ".join(map(repr, unknown[:_UNKNOWN_SHOWN].tolist()))
            raise DataError(
                f"No group with a fit has the label {shown}{', ...' * (unknown.size > 5)}, so "
                "those rows cannot be judged. Leave them out; the labels are in .keys."
            )
        return places


def _listed(keys: Array) -> list[Any]:
    listed = list(keys) if keys.dtype.kind in "mM" else keys.tolist()
    return [None if key != key else key for key in listed]


def _numbers(values: Any) -> Array:
    refuse_dask(values)
    return as_numbers([values] if np.isscalar(values) else values)


def _in_pieces(measure: Measure, values: Array, *places: Array) -> Array:
    columns = [values.ravel(), *(np.broadcast_to(p, values.shape).ravel() for p in places)]
    parts = [
        measure(columns[0][piece].astype(float, copy=False), *(p[piece] for p in columns[1:]))
        for piece in slices(values.size, _PIECE) or [slice(0, 0)]
    ]
    return np.concatenate(parts).reshape(values.shape)
