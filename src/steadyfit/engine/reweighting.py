"""Ferrari's reweighting algorithm (2008, section 5), step by step."""

from typing import NamedTuple

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective
from steadyfit.engine.solver import maximise
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.power_sums import Moments

# For q > 1 the iterates alternate, and past this rate they are damped.
_DAMP_FROM = 0.9


class Iterates(NamedTuple):
    theta: Array  # one step a column, the start first
    rate: float
    converged: bool
    damped: bool


def contraction(model: Model, moments: Moments) -> Array:
    """Return λ, the top eigenvalue of (ΣwH)⁻¹ΣwUUᵀ; reweighting converges at rate |1 − q|·λ."""
    inverse = linalg.invert(model.matrix(moments.curvature))[0]
    product = np.einsum("ijb,jkb->bik", inverse, model.matrix(moments.score_cov))
    finite = np.isfinite(product).all(axis=(1, 2))
    eigenvalues = np.linalg.eigvals(np.where(finite[:, None, None], product, 0.0))
    return np.where(finite, np.abs(eigenvalues).max(axis=1), np.nan)


def iterate(
    model: Model, batch: Batch, q: float, start: Array, tolerance: float, max_steps: int
) -> Iterates:
    """Alternate weights f^(1−q) with weighted maximum likelihood, on one sample."""
    only, power = np.zeros(1, dtype=np.intp), np.array([1.0 - q])
    likelihood = Model(model.family, model.fixed)
    thetas, rate, converged, damped = [start], np.nan, False, False
    while len(thetas) <= max_steps and not converged:
        theta = thetas[-1]
        moments = batch.moments(model.density, theta, power, only)
        rate = abs(1 - q) * float(contraction(model, moments)[0])
        log_weights = power * model.density.log_kernel(batch.values, theta)
        weighted = Batch.of(batch.values, batch.weights * np.exp(log_weights - log_weights.max()))
        refit = maximise(LqObjective(likelihood, weighted, np.zeros(1), only), theta, tolerance=1e-8)
        if not refit.converged[0]:
            break
        step = model.steps_between(theta, refit.theta)
        converged = bool(np.abs(step).max() < tolerance)
        damped |= q > 1 and rate > _DAMP_FROM
        thetas.append(model.move(theta, step / (1 + rate)) if damped else refit.theta)
    return Iterates(np.hstack(thetas), rate, converged, damped)
