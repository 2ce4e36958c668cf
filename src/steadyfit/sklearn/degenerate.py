"""What the estimators share: weights, and tools for data on which the core functions raise."""

from typing import Any

import numpy as np
import scipy.linalg

from steadyfit import errors
from steadyfit.errors import DataError, FitError
from steadyfit.numerics import Array

NO_FIT = (DataError, FitError)
_DEPENDENT = 1e-7


def warn_of(cause: Exception, remedy: str) -> None:
    errors.warn_of([f"The full model has no fit, so {remedy}. The cause: {cause}"])


def checked_sample_weight(sample_weight: Any, count: int) -> Array:
    """Return a weight for each row; all 1 if none is given."""
    weights = np.asarray(1.0 if sample_weight is None else sample_weight, dtype=float)
    weights = np.full(count, weights) if weights.ndim == 0 else weights
    if weights.shape != (count,):
        raise ValueError(f"sample_weight has shape {weights.shape} for {count:,} rows.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so no row counts.")
    return weights


def distinct_rows(table: Array, weights: Array) -> tuple[Array, Array]:
    """Return each row that has weight once, with its total weight. Copies add no dimension."""
    rows, places = np.unique(table[weights > 0], axis=0, return_inverse=True)
    return rows, np.bincount(places.ravel(), weights[weights > 0])


def quantile(values: Array, p: float, weights: Array) -> Array:
    """Return a weighted quantile of each column."""
    return np.quantile(values, p, axis=0, weights=weights, method="inverted_cdf")


def parting(distances: Array, share: float, weights: Array) -> float:
    """Return a distance between this share of the rows and the others, on which no row lies."""
    last = quantile(distances, share, weights)
    beyond = distances[(distances > last) & (weights > 0)]
    return float((last + beyond.min()) / 2 if beyond.size else last)


def standardised(table: Array, weights: Array, *, centre: bool) -> tuple[Array, Array, Array]:
    """Return the columns on a common scale, with their origins and units; constants become 0."""
    origin = quantile(table, 0.5, weights) if centre else np.zeros(table.shape[1])
    sizes = np.abs(table - origin)
    unit = quantile(sizes, 0.5, weights)
    unit = np.where(unit > 0, unit, sizes[weights > 0].max(axis=0))
    unit[unit == 0] = 1.0
    return (table - origin) / unit, origin, unit


def independent_columns(table: Array, *, centre: bool) -> Array:
    """Return which columns are no combination of earlier ones, or of a constant if ``centre``."""
    scaled = standardised(table, np.ones(len(table)), centre=centre)[0]
    # Rows of equal length keep a wild row from making all columns look alike.
    scaled = np.column_stack([np.full(len(table), float(centre)), scaled])
    scaled /= np.maximum(np.abs(scaled).max(axis=1, keepdims=True), 1.0)
    columns = scipy.linalg.qr(scaled, mode="raw")[1].T
    basis, kept = np.empty((0, columns.shape[1])), np.zeros(len(columns), dtype=bool)
    for place, column in enumerate(columns):
        rest = column - basis @ column @ basis
        rest -= basis @ rest @ basis
        kept[place] = np.linalg.norm(rest) > _DEPENDENT * np.linalg.norm(column)
        if kept[place]:
            basis = np.vstack([basis, rest / np.linalg.norm(rest)])
    return kept[1:]
