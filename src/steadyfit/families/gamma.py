"""The gamma distribution."""

from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.density import Escort
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, POSITIVE
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import (
    HALF_LOG_2PI,
    NORMAL_QUARTILE,
    digamma_gap,
    exp,
    scipy_special,
    stirling_error,
    trigamma_gap,
)


class Gamma(Family):
    name = "gamma"
    parameters = {"shape": ABOVE_ZERO, "scale": ABOVE_ZERO}
    support = POSITIVE
    ridge = (2, -1)
    predictors = Predictors("log", ((0, 1), (1, -1)), ("shape",), correction=-1.0)

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        shape, log_mean, gap, information = constants[0], constants[1], constants[2], constants[3]
        # Measuring from the mean avoids cancellation when the shape is large.
        u = y - log_mean
        ratio = exp(u)
        excess = ratio - 1.0
        by_shape = shape * (u - gap)
        negative_hessian = (information - by_shape, shape, shape * ratio)
        return shape * (u - excess), (by_shape, shape * excess), negative_hessian

    def constants(self, theta: Array) -> Array:
        shape = np.exp(theta[0])
        information = shape + shape * shape * trigamma_gap(shape)
        return np.array([shape, theta[0] + theta[1], digamma_gap(shape), information])

    def log_norm(self, theta: Array) -> Array:
        return 0.5 * theta[0] - HALF_LOG_2PI - stirling_error(np.exp(theta[0]))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # On log x, a power of the density is again a gamma density with the same mean.
        shape, _, gap, information = self.constants(theta)
        tilted = shape * (1 + gamma)
        log_mass = stirling_error(tilted) - stirling_error(shape) - 0.5 * np.log1p(gamma)
        by_shape = shape * (digamma_gap(tilted) - gap)
        variance = shape / (1 + gamma)
        shape_variance = variance + shape * shape * trigamma_gap(tilted)
        return Escort(
            log_mass,
            np.array([by_shape, np.zeros_like(shape)]),
            np.array([[shape_variance, variance], [variance, variance]]),
            np.array([[information - by_shape, shape], [shape, shape]]),
        )

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        start = _matching(centre, spread / NORMAL_QUARTILE)
        # For a tiny shape, log x ends abruptly at its mode, far above the shortest half's middle.
        start[1] += np.maximum(0.27 * np.exp(-start[0]) - 1.35, 0.0)
        return [start]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        shape = 1 / (1 + reach)
        return [_matching(mean, sd), np.array([np.log(shape), mean + reach])]

    def cdf(self, y: Array, theta: Array) -> Array:
        return scipy_special().gammainc(np.exp(theta[0]), np.exp(y - theta[1]))

    def sf(self, y: Array, theta: Array) -> Array:
        return scipy_special().gammaincc(np.exp(theta[0]), np.exp(y - theta[1]))

    def ppf(self, p: Array, theta: Array) -> Array:
        shape = np.exp(theta[0])
        x = scipy_special().gammaincinv(shape, p)
        # Where x underflows, the first term of the series for the CDF is exact.
        near_zero = (np.log(p) + scipy_special().gammaln(shape + 1)) / shape
        return theta[1] + np.where(x > 1e-100, np.log(np.maximum(x, 1e-100)), near_zero)

    def isf(self, p: Array, theta: Array) -> Array:
        return theta[1] + np.log(scipy_special().gammainccinv(np.exp(theta[0]), p))

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return theta[1] + np.log(rng.standard_gamma(np.exp(theta[0]), shape))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.gamma(params["shape"], scale=params["scale"])


def _matching(mode: Array, spread: Array) -> Array:
    """Return a theta whose log x has about this mode and this spread around it."""
    log_shape = np.log(1 / spread**2 + 0.6 / (spread + 0.9))
    return np.array([log_shape, mode - log_shape])
