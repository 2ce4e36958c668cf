"""The Laplace, or double exponential, distribution."""

import math
from typing import Any

import numpy as np

from steadyfit.families.density import Escort
from steadyfit.families.location_scale import LocationScale
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms

# A double-exponential rule for each side, since a rule across the kink would converge slowly.
_STEPS, _STEP = np.linspace(-3.2, 5.8, 61, retstep=True)
_DISTANCES = np.exp(_STEPS - np.exp(-_STEPS))
_WEIGHTS = 0.5 * _STEP * _DISTANCES * (1 + np.exp(-_STEPS)) * np.exp(-_DISTANCES)


class Laplace(LocationScale):
    name = "laplace"
    parameters = {"location": UNBOUNDED, "scale": ABOVE_ZERO}
    support = REAL
    standard_log_norm = -math.log(2)
    smooth = False

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        z = (y - constants[0]) * constants[1]
        distance = np.abs(z)
        # All the curvature in the location sits on the kink, so its expectation stands in.
        return -distance, (np.sign(z), distance - 1.0), (1.0, 0.0, distance)

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        values = (
            theta[0, :, None] + np.exp(theta[1, :, None]) * np.r_[-_DISTANCES[::-1], _DISTANCES]
        )
        return values, np.broadcast_to(np.r_[_WEIGHTS[::-1], _WEIGHTS], values.shape)

    def nodes_within(self, theta: Array, window: Array) -> tuple[Array, Array]:
        location, scale = theta[0, :, None], np.exp(theta[1, :, None])
        low, high = (window[:, None, None] - location) / scale
        # Each side is an exponential, seen from one distance to another.
        near, far = np.maximum([[-high, low], [-low, high]], 0.0)
        seen = -np.expm1(near - far)
        distances = near - np.logaddexp(near - far, np.log(seen + 1e-300) - _DISTANCES)
        # Where both sides are seen, both begin at the kink.
        weights = 2 * _WEIGHTS * seen / seen.sum(axis=0)
        values = location + scale * np.hstack((-distances[0, :, ::-1], distances[1]))
        return values.clip(*window), np.hstack((weights[0, :, ::-1], weights[1]))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        mean, zero = 1 / (1 + gamma), np.zeros_like(gamma)
        score_cov = np.array([[zero + 1, zero], [zero, mean * mean]])
        negative_hessian = np.array([[zero + 1, zero], [zero, mean]])
        return Escort(np.log(mean), np.array([zero, mean - 1]), score_cov, negative_hessian)

    def standard_cdf(self, z: Array) -> Array:
        tail = 0.5 * np.exp(-np.abs(z))
        return np.where(z < 0, tail, 1 - tail)

    def standard_ppf(self, p: Array) -> Array:
        return np.copysign(np.log(2 * np.minimum(p, 1 - p)), p - 0.5)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.laplace(params["location"], params["scale"])
