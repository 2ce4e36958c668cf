"""Standard errors and intervals."""

import numbers
from collections.abc import Callable

import numpy as np

from steadyfit.engine.model import Model
from steadyfit.engine.solver import Local
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special


def sandwich_cov(local: Local) -> Array:
    """Return J⁻¹KJ⁻¹ at a maximum."""
    return linalg.sandwich(linalg.invert(local.curvature)[0], local.scatter)


def at_least(cov: Array, floor: Array) -> Array:
    """Raise each variance to its floor, keeping the matrix positive definite."""
    variances = linalg.diagonal(cov)
    ratio = np.fmax(linalg.diagonal(floor) / variances, 1.0)
    return np.where((variances > 0).all(axis=0), cov * linalg.outer(np.sqrt(ratio)), floor)


def natural_cov(model: Model, theta: Array, cov: Array) -> Array:
    """Turn a covariance of solver steps into one of all parameters, by the delta method."""
    full = np.zeros((len(theta), *theta.shape))
    full[model.free[:, None], model.free] = cov * linalg.outer(natural_units(model, theta))
    return full


def natural_units(model: Model, theta: Array) -> Array:
    """Return the change in each free parameter for one solver step."""
    return model.units(theta) * model.vector(model.family.slopes(theta))


def standard_errors(model: Model, theta: Array, cov: Array) -> Array:
    """Return every parameter's standard error; unlike a variance, it does not overflow."""
    free = np.sqrt(linalg.diagonal(cov)) * np.abs(natural_units(model, theta))
    if not model.fixed:
        return free
    errors = 0.0 * theta
    errors[model.free] = free
    return errors


def check_level(level: float) -> None:
    if not (isinstance(level, numbers.Real) and 0 < level < 1):
        raise ValueError(f"The level must lie between 0 and 1, such as 0.95, not {level!r}.")


def degrees_of_freedom(n: Array, share: Array, size: int) -> Array:
    """Return the rows that the model accounts for, less the parameters fitted."""
    return np.maximum(n * np.minimum(share, 1.0) - size, 1.0)


def critical_value(level: float, df: Array) -> Array:
    check_level(level)
    return scipy_special().stdtrit(df, 0.5 + level / 2)


def intervals(model: Model, theta: Array, cov: Array, critical: Array) -> tuple[Array, Array]:
    """Return limits that are symmetric after the links, so a scale's stay positive."""
    half_width = critical * np.sqrt(linalg.diagonal(cov))
    # A link may run either way.
    ends = [model.params(model.shift(theta, sign * half_width)) for sign in (-1, 1)]
    return np.minimum(*ends), np.maximum(*ends)


def spread_of(
    function: Callable[[Array], Array], model: Model, theta: Array, cov: Array, reach: float
) -> Array:
    """Return the standard error of a function of one fit's ``theta``.

    Secants over ``reach`` standard errors along the axes of ``cov`` stand for derivatives, so
    that a function with steps, such as a quantile of counts, has one too.
    """
    values, vectors = np.linalg.eigh(cov[:, :, 0])
    steps = reach * vectors * np.sqrt(np.maximum(values, 0.0))
    centres = np.repeat(theta, model.size, axis=1)
    rise = function(model.move(centres, steps)) - function(model.move(centres, -steps))
    return np.hypot.reduce(rise, axis=-1, initial=0.0) / (2 * reach)
