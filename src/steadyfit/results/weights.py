"""Each row's say in its fit."""

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.estimates import Estimates, Estimator
from steadyfit.numerics import Array


def row_weights(estimator: Estimator, data: Prepared, fits: Estimates, values: Array) -> Array:
    """Return weights from 0 (ignored or missing) to 1 for a table with one sample a row."""
    y = estimator.model.family.support.to_working(values)
    greatest = estimator.log_weights(data.batch.values, data, fits).max(axis=1, keepdims=True)
    weights = np.minimum(np.exp(estimator.log_weights(y, data, fits) - greatest), 1.0)
    return np.where(np.isfinite(y), weights, 0.0 * greatest)
