"""The covariance of rows that have no robust fit, as when columns depend on each other."""

import contextlib

import numpy as np
from sklearn.covariance import ledoit_wolf_shrinkage

from steadyfit import policy
from steadyfit.design.options import RowOptions
from steadyfit.design.reading import read_multivariate
from steadyfit.methods import MLq
from steadyfit.models.multivariate.fitting import fit_multivariate
from steadyfit.numerics import Array
from steadyfit.sklearn.degenerate import (
    NO_FIT,
    distinct_rows,
    independent_columns,
    parting,
    standardised,
)

# Of each variance: enough to invert the matrix, so that a row off the others' plane is far away.
_RIDGE = 1e-10


def screened(rows: Array, weights: Array, method: MLq) -> tuple[Array, str]:
    """Return which rows look clean, and by what rule, if the columns have no joint fit."""
    scaled, distinct = standardised(rows, weights, centre=True)[0], distinct_rows(rows, weights)[0]
    varied = np.average(scaled == 0, axis=0, weights=weights) <= 0.5
    usable = np.flatnonzero(varied)[independent_columns(distinct[:, varied], centre=True)]
    if 0 < len(usable) < rows.shape[1] < len(distinct):
        with contextlib.suppress(*NO_FIT):
            source = read_multivariate(rows[:, usable], RowOptions(weights=weights))[1]
            outliers = fit_multivariate(source, None, method).flags()
            return ~outliers, f"are no outliers in columns {usable.tolist()}"
    reach = np.abs(scaled[:, varied]).max(axis=1, initial=0.0)
    # The majority stays, however many columns have a far value.
    limit = max(policy.FAR_IN_A_COLUMN, parting(reach, 0.5, weights))
    return reach <= limit, "have no far value"


def invertible_moments(rows: Array, weights: Array) -> tuple[Array, Array]:
    weights = weights / weights.mean()
    mean = np.average(rows, axis=0, weights=weights)
    varies = np.ptp(rows, axis=0) > 0
    gaps = (rows - mean) * np.sqrt(weights)[:, None]
    sd = np.sqrt(np.mean(gaps * gaps, axis=0))
    sd = np.where(varies, sd, np.where(mean == 0, 1.0, np.abs(mean)))
    scores = gaps / sd
    correlation = scores.T @ scores / len(rows)
    if len(rows) <= varies.sum():
        # Too few rows span a plane by chance, which new rows need not lie on.
        shrinkage = ledoit_wolf_shrinkage(scores[:, varies], assume_centered=True)
        shrinkage = max(shrinkage, 1 / len(rows))
        correlation = (1 - shrinkage) * correlation + shrinkage * np.diag(varies)
    return mean, (correlation + _RIDGE * np.eye(len(sd))) * np.outer(sd, sd)
