"""What a fit makes of each row: its say, and whether it is an outlier."""

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.estimates import Estimates, Estimator
from steadyfit.engine.flags import beyond
from steadyfit.engine.model import Model
from steadyfit.numerics import Array


def row_weights(estimator: Estimator, data: Prepared, fits: Estimates, values: Array) -> Array:
    """Return weights from 0 (ignored or missing) to 1 for a table with one sample a row."""
    family = estimator.model.family
    y, points = data.working(family, fits.theta, values), data.points(family, fits.theta)[0]
    greatest = estimator.log_weights(points, data, fits).max(axis=1, keepdims=True)
    weights = np.minimum(np.exp(estimator.log_weights(y, data, fits) - greatest), 1.0)
    return np.where(np.isfinite(y), weights, 0.0 * np.abs(greatest))


def row_flags(
    model: Model, data: Prepared, fits: Estimates, cutoffs: tuple[Array, Array], values: Array
) -> Array:
    """Return which values of a table with one sample a row are outliers."""
    low, high = cutoffs
    flagged = beyond(data.working(model.family, fits.theta, values), low[:, None], high[:, None])
    return flagged & fits.found[:, None]


def fitted_median(model: Model, fits: Estimates) -> Array:
    family = model.family
    return family.support.from_working(family.ppf(np.full(len(fits.status), 0.5), fits.theta))
