"""Large-sample behaviour of the raw estimator when the model is true (Ferrari 2008, section 4)."""

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.estimation.solver import Solution, maximise
from steadyfit.inference.covariance import sandwich_cov
from steadyfit.models.variable.errors import natural_cov, natural_units
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, linalg

# A node this improbable stands at a cut in the tail, not at the end of a support.
_CUT_TAIL = 1e-10
# An integral of which its outermost term is a larger share than this has not converged.
NEGLIGIBLE = 1e-7


def population(model: Spec, theta: Array, gamma: Array) -> Batch:
    """Return the distributions themselves as samples of total count 1."""
    values, probabilities = model.family.nodes(theta, gamma)
    return Batch(values, probabilities, probabilities.sum(axis=1))


def raw_target(model: Spec, theta: Array, q: Array) -> Solution:
    """Return the raw fit to infinitely many rows from each ``theta``."""
    everyone = _population_for(model, theta, q)
    objective = LqObjective(model, everyone, 1 - q, np.arange(len(q)), corrected=False)
    return maximise(objective, theta, tolerance=1e-9)


def raw_matrices(model: Spec, target: Solution, q: Array) -> tuple[Array, Array]:
    """Return J and K, (4.2) and (4.1), at the target and in the free parameters themselves."""
    mass = np.exp((1 - q) * target.local.value)  # E f^(1−q)
    units = linalg.outer(natural_units(model, target.theta))
    return (
        -mass * target.local.negative_hessian / units,
        mass * mass * target.local.sampling_cov / units,
    )


def has_mean(model: Spec, theta: Array, q: Array, fitted: Array, gamma: Array) -> Array:
    """Return whether the density at ``fitted``, to this power, has a mean within reach."""
    everyone = _population_for(model, theta, q)
    log_weights = gamma[:, None] * model.density.log_kernel(everyone.values, fitted[:, :, None])
    present = (everyone.weights > 0) & np.isfinite(log_weights)
    terms = np.where(present, log_weights + np.log(everyone.weights), -np.inf)
    entries = np.arange(len(q))
    ends = np.array([present.argmax(axis=1), -1 - present[:, ::-1].argmax(axis=1)])
    heavy = terms[entries, ends] > terms.max(axis=1) + np.log(NEGLIGIBLE)
    return ~(heavy & (everyone.weights[entries, ends] < _CUT_TAIL)).any(axis=0)


def _population_for(model: Spec, theta: Array, q: Array) -> Batch:
    # K's integrand is the narrowest of all for q < 1, and the widest for q > 1.
    return population(model, theta, np.maximum(2 * (1 - q) / np.minimum(q, 1), -0.9))


def raw_error(model: Spec, theta: Array, q: Array, n: Array) -> Array:
    """Return n times the mean squared error, summed over the parameters: see (4.15)."""
    return error_at(model, theta, raw_target(model, theta, q), n)


def error_at(model: Spec, theta: Array, target: Solution, n: Array) -> Array:
    """Return ``raw_error`` for a target that is already known."""
    bias = model.family.to_params(target.theta) - model.family.to_params(theta)
    cov = natural_cov(
        model, target.theta, sandwich_cov(target.local.negative_hessian, target.local.sampling_cov)
    )
    error = n * (bias * bias).sum(axis=0) + linalg.diagonal(cov).sum(axis=0)
    return np.where(target.converged, error, np.inf)
