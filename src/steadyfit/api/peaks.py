"""Fits to the excesses over a threshold."""

import functools
import math
import numbers
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.data.groups import Groups
from steadyfit.data.recorded import Sample, as_sample
from steadyfit.data.rows import Guarded, RecordedRows
from steadyfit.errors import DataError
from steadyfit.families.base import Family
from steadyfit.models.variable.fitting import fit_column
from steadyfit.models.variable.laws import Peaks
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit
from steadyfit.results.fits import Fits

_PLAIN_ROWS = "threshold takes plain values in memory or in a file, without "
_PLAIN_ROWS += "counts, weights, censoring, truncation or resolution."


def fit_peaks(sample: Sample, threshold: Any, family: Family, method: Any, fixed: Any) -> Fit:
    """Fit the amounts by which rows exceed a threshold. The other rows count toward its rate."""
    threshold, rows = _checked(threshold), sample.rows
    if isinstance(rows, RecordedRows) or sample.truncated or sample.resolution:
        raise ValueError(_PLAIN_ROWS)
    n = int(rows.total(_count_present)[0])
    excesses = rows.each(functools.partial(_excess, threshold))
    if (above := int(rows.count_above(np.array([threshold]))[0])) <= len(family.parameters):
        raise DataError(
            f"Only {above:,} of {n:,} values exceed the threshold of {threshold:g}. Lower it."
        )
    fit = Fit.of(fit_column(as_sample(excesses, 1), family, method, fixed))
    peaks = _peaks(threshold, np.array([n]), np.array([fit.n]), np.array([fit.n_outliers]))
    return replace(fit, peaks=peaks, n_missing=len(rows) - n)


def fit_peaks_of_groups(groups: Groups, threshold: Any, fit: Callable[[Groups], Fits]) -> Fits:
    """Do the same for each group."""
    threshold, record = _checked(threshold), groups.record
    if any(part is not None for part in record[1:]) or groups.resolution:
        raise ValueError(_PLAIN_ROWS)
    excesses = _excess(threshold, record.values)
    own = record._replace(values=excesses)
    fits = fit(replace(groups, values=Guarded(excesses, owned=True), record=own))
    ordered = record.values if groups.order is None else record.values[groups.order]
    present = np.r_[0, np.cumsum(~np.isnan(ordered))]
    n = present[groups.starts + groups.sizes] - present[groups.starts]
    peaks = _peaks(threshold, n, fits.n, fits.n_outliers)
    return replace(fits, peaks=peaks, n_missing=groups.sizes - n)


def _checked(threshold: Any) -> float:
    if not (isinstance(threshold, numbers.Real) and math.isfinite(threshold)):
        raise ValueError(f"threshold must be one finite number, not {threshold!r}.")
    return float(threshold)


def _excess(threshold: float, values: Array) -> Array:
    return np.where(values > threshold, values - threshold, np.nan)


def _count_present(values: Array) -> Array:
    return np.array([np.count_nonzero(~np.isnan(values))])


def _peaks(threshold: float, n: Array, above: Array, junk: Array) -> Peaks:
    rows = np.maximum(n - junk, 1.0)
    return Peaks(threshold, (above - junk) / rows, rows)
