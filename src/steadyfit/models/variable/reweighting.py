"""Ferrari's reweighting algorithm (2008, section 5), step by step."""

from typing import NamedTuple

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import plain_fit
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.power_sums import Moments

# For q > 1 the iterates alternate, and past this rate they are damped.
_DAMP_FROM = 0.9


class Iterates(NamedTuple):
    theta: Array  # one step a column, the start first
    rate: float
    converged: bool
    damped: bool


def contraction(model: Spec, moments: Moments) -> Array:
    """Return λ, the top eigenvalue of (ΣwH)⁻¹ΣwUUᵀ; reweighting converges at rate |1 − q|·λ."""
    inverse = linalg.invert(model.matrix(moments.negative_hessian))[0]
    product = np.einsum("ijb,jkb->bik", inverse, model.matrix(moments.score_cov))
    finite = np.isfinite(product).all(axis=(1, 2))
    eigenvalues = np.linalg.eigvals(np.where(finite[:, None, None], product, 0.0))
    return np.where(finite, np.abs(eigenvalues).max(axis=1), np.nan)


def iterate(
    model: Spec, batch: Batch, q: float, start: Array, tolerance: float, max_steps: int
) -> Iterates:
    """Alternate weights f^(1−q) with weighted maximum likelihood, on one sample."""
    only, gamma = np.zeros(1, dtype=np.intp), np.array([1.0 - q])
    likelihood = Spec(model.family, model.fixed)
    lq = LqObjective(model, batch, gamma, only, corrected=False)
    thetas, rate, converged, damped = [start], np.nan, False, False
    weights = batch.weights
    while len(thetas) <= max_steps and not converged:
        theta = thetas[-1]
        moments = batch.moments(model.density, theta, gamma, only)
        rate = abs(1 - q) * float(contraction(model, moments)[0])
        log_weights = gamma * model.density.log_kernel(batch.values, theta)
        wanted = batch.weights * np.exp(log_weights - log_weights.max())
        wanted *= batch.n / wanted.sum()
        # For q > 1 the plain step overshoots, and far from the optimum it can even lose ground.
        fraction = 1 / (1 + rate) if q > 1 and rate > _DAMP_FROM else 1.0
        floor = lq.evaluate(theta, only).value[0] - 1e-9
        while True:
            blend = weights + fraction * (wanted - weights)
            refit = plain_fit(likelihood, Batch.of(batch.values, blend), 1e-8)
            if q <= 1 or fraction < 1e-6 or lq.evaluate(refit.theta, only).value[0] >= floor:
                break
            fraction /= 2
        if not refit.converged[0]:
            break
        converged = bool(np.abs(model.steps_between(theta, refit.theta)).max() < tolerance)
        weights, damped = blend, damped or fraction < 1
        thetas.append(refit.theta)
    return Iterates(np.hstack(thetas), rate, converged, damped)
