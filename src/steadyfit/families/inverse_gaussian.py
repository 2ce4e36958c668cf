"""The inverse Gaussian, or Wald, distribution."""

import math
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, POSITIVE
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import HALF_LOG_2PI, NORMAL_QUARTILE, exp, scipy_special

_GRID, _STEP = np.linspace(-1.0, 1.0, 48, retstep=True)
# The nodes end where the log density has fallen by this much.
_DEPTH = 40.0


class InverseGaussian(Family):
    name = "inverse_gaussian"
    parameters = {"mean": ABOVE_ZERO, "shape": ABOVE_ZERO}
    support = POSITIVE
    ridge = (1, 3)
    predictors = Predictors("log", ((1, 0), (0, 1)), ("shape",), keeps_shape=False)

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        u, precision = y - constants[0], constants[1]
        ratio = exp(u)
        by_mean = precision * (ratio - 1.0)
        deviance = 0.5 * by_mean * ((ratio - 1.0) / ratio)
        negative_hessian = (precision + 2.0 * by_mean, -by_mean, deviance)
        return -0.5 * u - deviance - constants[2], (by_mean, 0.5 - deviance), negative_hessian

    def constants(self, theta: Array) -> Array:
        precision = np.exp(theta[1] - theta[0])
        return np.array([theta[0], precision, _peak(precision)])

    def log_norm(self, theta: Array) -> Array:
        return 0.5 * (theta[1] - theta[0]) - HALF_LOG_2PI + _peak(np.exp(theta[1] - theta[0]))

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        log_precision = (theta[1] - theta[0])[:, None]
        precision = np.exp(log_precision)
        reach = 2 * np.arcsinh(
            np.sqrt(0.5 * _DEPTH / (precision * np.minimum(1 + gamma, 1)[:, None]))
        )
        u = reach * _GRID
        log_density = 0.5 * (log_precision - u) - 2 * precision * np.sinh(0.5 * u) ** 2
        return theta[0, :, None] + u, reach * _STEP * np.exp(log_density - HALF_LOG_2PI)

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [_matching(centre, spread / NORMAL_QUARTILE)]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [_matching(mean, sd), np.array([mean + reach, mean - reach])]

    def cdf(self, y: Array, theta: Array) -> Array:
        return _tail(y, theta, -1.0)

    def sf(self, y: Array, theta: Array) -> Array:
        return _tail(y, theta, 1.0)

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._invert(np.minimum(p, 1 - p), np.where(p < 0.5, -1.0, 1.0), theta)

    def isf(self, p: Array, theta: Array) -> Array:
        return self._invert(np.minimum(p, 1 - p), np.where(p < 0.5, 1.0, -1.0), theta)

    def _invert(self, tail: Array, side: Array, theta: Array) -> Array:
        # The log of either tail is concave, so Newton's method closes in from a start beyond it.
        score = -side * scipy_special().ndtri(np.where(side < 0, tail / 2, tail))
        y = theta[0] + 2 * np.arcsinh(0.5 * score * np.exp(0.5 * (theta[0] - theta[1])))
        last: Real = np.inf
        for _ in range(50):
            found = _tail(y, theta, side)
            gap = np.log(found / tail)
            step = side * gap * np.exp(np.log(found) - self.log_density(y, theta))
            y = y + np.where(np.isfinite(step), step, 0.0)
            # A gap that has ceased to shrink is the tail's own rounding error.
            gap = np.where(np.isfinite(step), np.abs(gap), 0.0)
            if not (last := np.where((gap > 1e-7) & ((gap < last) | (gap > 0.1)), gap, 0.0)).any():
                break
        return y

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return theta[0] + np.log(rng.wald(1.0, np.exp(theta[1] - theta[0]), shape))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.invgauss(params["mean"] / params["shape"], scale=params["shape"])


def _peak(precision: Array) -> Array:
    """Return the greatest value of −u/2 − precision·(cosh u − 1)."""
    return 0.5 * np.arcsinh(0.5 / precision) - 0.25 / (precision + np.hypot(precision, 0.5))


def _tail(y: Array, theta: Array, side: Real) -> Array:
    """Return the probability above y if ``side`` is 1, and below it if −1."""
    special, half, root = scipy_special(), 0.5 * (y - theta[0]), np.exp(0.5 * (theta[1] - theta[0]))
    score = 2 * root * np.sinh(half)
    mirrored = 0.5 * special.erfcx(math.sqrt(2) * root * np.cosh(half)) * np.exp(-0.5 * score**2)
    return np.clip(special.ndtr(-side * score) - side * mirrored, 0.0, 1.0)


def _matching(centre: Array, spread: Array) -> Array:
    """Return a theta whose log x has about this centre and this spread around it."""
    variance = np.minimum(spread * spread, 4.0)
    log_mean = centre + 0.5 * variance
    return np.array([log_mean, log_mean - np.log(np.expm1(variance))])
