"""Standard errors and Wald intervals of one variable's parameters."""

import numpy as np

from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, linalg


def natural_cov(model: Spec, theta: Array, cov: Array) -> Array:
    """Turn a covariance of solver steps into one of all parameters, by the delta method."""
    full = np.zeros((len(theta), *theta.shape))
    full[model.free[:, None], model.free] = cov * linalg.outer(natural_units(model, theta))
    return full


def natural_units(model: Spec, theta: Array) -> Array:
    """Return the change in each free parameter for one solver step."""
    return model.units(theta) * model.vector(model.family.slopes(theta))


def standard_errors(model: Spec, theta: Array, cov: Array) -> Array:
    """Return every parameter's standard error; unlike a variance, it does not overflow."""
    free = np.sqrt(linalg.diagonal(cov)) * np.abs(natural_units(model, theta))
    if not model.fixed:
        return free
    errors = 0.0 * theta
    errors[model.free] = free
    return errors


def intervals(model: Spec, theta: Array, cov: Array, critical: Array) -> tuple[Array, Array]:
    """Return limits that are symmetric after the links, so a scale's stay positive."""
    half_width = critical * np.sqrt(linalg.diagonal(cov))
    # A link may run either way.
    ends = [model.params(model.shift(theta, sign * half_width)) for sign in (-1, 1)]
    return np.minimum(*ends), np.maximum(*ends)
