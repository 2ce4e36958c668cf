"""The generalised Pareto distribution from 0: an exponential, bent by its shape."""

from typing import Any

import numpy as np

from steadyfit.families.bulk import shortest_half
from steadyfit.families.extremes import SHAPE, Extremes, reduced
from steadyfit.families.support import ABOVE_ZERO, NONNEGATIVE
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import bent_exp, bent_log, exp, log_rising, scipy_special


class GeneralisedPareto(Extremes):
    name = "genpareto"
    parameters = {"shape": SHAPE, "scale": ABOVE_ZERO}
    support = NONNEGATIVE
    shape_row = 0
    ridge = (0, 0)

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        shape, log_z = constants[0], y - constants[1]
        z, slope = exp(log_z), 1.0 + shape
        t, by_shape, twice_by_shape = bent_log(z, shape)
        by_z = 1.0 / (1.0 + shape * z)
        ratio = z * by_z
        by_scale = slope * ratio - 1.0
        by_tail = -slope * (t + slope * by_shape)
        in_shape = slope * slope * (2.0 * by_shape + slope * twice_by_shape) - by_tail
        negative_hessian = (in_shape, slope * by_scale * ratio, slope * ratio * by_z)
        return 1.0 + log_z - slope * t, (by_tail, by_scale), negative_hessian

    def constants(self, theta: Array) -> Array:
        return np.array([np.expm1(theta[0]), theta[1]])

    def log_norm(self, theta: Array) -> Array:
        return np.full_like(theta[0], -1.0)

    def log_mass(self, shape: Array, gamma: Array) -> tuple[Array, Array, Array]:
        # A beta integral, of the second kind for heavy tails and of the first for short ones.
        tilted, heavy = 1 + gamma, shape >= 0
        sign, order = np.where(heavy, -1.0, 1.0), np.where(heavy, tilted, -gamma)
        value, first, second = log_rising(order, np.abs(shape) / tilted)
        unbent = gamma + scipy_special().gammaln(tilted) - tilted * np.log(tilted)
        score = np.array([-first / tilted**2, np.zeros_like(first)])
        return unbent + sign * value, score, sign * second / tilted**3

    def starts(self, quantiles: Array) -> list[Array]:
        # On log x the mode is the scale, and the shortest half widens steadily with the shape.
        centre, spread = shortest_half(quantiles)
        shape = np.clip((spread - 0.75) / 0.36, 0.0, 5.0)
        return [np.array([np.log1p(shape), centre + 0.2 / (1 + shape) - 0.1 * shape])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        # The last is so wide that it holds every value at any fixed shape.
        starts = (
            (0 * mean, mean + 0.58),
            (np.log(np.maximum(sd, 1.5)), mean),
            (0 * sd, mean + reach),
        )
        return [np.array(start) for start in starts]

    def _reduced(self, y: Array, theta: Array) -> Array:
        return reduced(np.exp(y - theta[1]), np.expm1(theta[0]))

    def cdf(self, y: Array, theta: Array) -> Array:
        return -np.expm1(-self._reduced(y, theta))

    def sf(self, y: Array, theta: Array) -> Array:
        return np.exp(-self._reduced(y, theta))

    def ppf(self, p: Array, theta: Array) -> Array:
        return theta[1] + np.log(bent_exp(-np.log1p(-p), np.expm1(theta[0])))

    def isf(self, p: Array, theta: Array) -> Array:
        return theta[1] + np.log(bent_exp(-np.log(p), np.expm1(theta[0])))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.genpareto(params["shape"], scale=params["scale"])
