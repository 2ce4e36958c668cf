"""The covariance of a regression's estimates under the model, and as a floor to the sandwich."""

import numpy as np

from steadyfit.estimation.solver import Local
from steadyfit.inference.covariance import at_least
from steadyfit.models.linear.glm import Glm
from steadyfit.numerics import Array, linalg


def model_cov(glm: Glm, local: Local, gamma: Array, n: float) -> Array:
    """Return the covariance, in the solver's units, if the model holds for n rows."""
    # Exact for a normal response, and near enough for the others.
    loss = (1 + np.abs(gamma)) ** 2 / (1 + 2 * np.abs(gamma)) ** 1.5
    inverse = linalg.invert(local.fisher)[0]
    if glm.censored:
        # What censored rows tell depends on their limits, which only the curvature shows.
        observed, concave = linalg.invert(local.negative_hessian)
        inverse = np.where(concave, observed, inverse)
    return inverse * (loss / n)


def floored(cov: Array, floor: Array) -> Array:
    """Raise the covariance to its floor in each direction, whatever the columns' coding."""
    try:
        root = np.linalg.cholesky(floor[:, :, 0])
    except np.linalg.LinAlgError:
        return at_least(cov, floor)
    inverse = np.linalg.inv(root)
    values, vectors = np.linalg.eigh(inverse @ cov[:, :, 0] @ inverse.T)
    axes = root @ vectors
    return ((axes * np.maximum(values, 1.0)) @ axes.T)[:, :, None]
