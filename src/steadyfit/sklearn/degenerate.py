"""What the estimators share for data on which the core functions raise."""

import warnings

import numpy as np
import scipy.linalg

from steadyfit.errors import DataError, FitError, FitWarning
from steadyfit.numerics import Array

NO_FIT = (DataError, FitError)
_DEPENDENT = 1e-7


def warn_of(cause: Exception, remedy: str) -> None:
    warnings.warn(
        f"The full model has no fit, so {remedy}. The cause: {cause}", FitWarning, stacklevel=4
    )


def standardised(table: Array, *, centre: bool) -> tuple[Array, Array, Array]:
    """Return the columns on a common scale, with their origins and units; constants become 0."""
    origin = np.median(table, axis=0) if centre else np.zeros(table.shape[1])
    sizes = np.abs(table - origin)
    unit = np.median(sizes, axis=0)
    unit = np.where(unit > 0, unit, sizes.max(axis=0))
    unit[unit == 0] = 1.0
    return (table - origin) / unit, origin, unit


def independent_columns(table: Array, *, centre: bool) -> Array:
    """Return which columns are no combination of earlier ones, or of a constant if ``centre``."""
    scaled = standardised(table, centre=centre)[0]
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
