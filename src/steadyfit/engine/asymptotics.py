"""Large-sample behaviour of the raw estimator when the model is true (Ferrari 2008, section 4)."""

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.engine.inference import natural_cov, sandwich_cov
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective
from steadyfit.engine.solver import Solution, maximise
from steadyfit.numerics import Array, linalg


def population(model: Model, theta: Array, power: Array) -> Batch:
    """Return the distributions themselves as samples of total count 1."""
    values, probabilities = model.family.nodes(theta, power)
    return Batch(values, probabilities, probabilities.sum(axis=1))


def raw_target(model: Model, theta: Array, q: Array) -> Solution:
    """Return the raw fit to infinitely many rows from each ``theta``."""
    everyone = population(model, theta, np.minimum(2 * (1 - q), 0).clip(-0.9))
    objective = LqObjective(model, everyone, 1 - q, np.arange(len(q)), corrected=False)
    return maximise(objective, theta, tolerance=1e-9)


def raw_error(model: Model, theta: Array, q: Array, n: Array) -> Array:
    """Return n times the mean squared error, summed over the parameters: see (4.15)."""
    target = raw_target(model, theta, q)
    bias = model.family.to_params(target.theta) - model.family.to_params(theta)
    cov = natural_cov(model, target.theta, sandwich_cov(target.local))
    error = n * (bias * bias).sum(axis=0) + linalg.diagonal(cov).sum(axis=0)
    return np.where(target.converged, error, np.inf)
