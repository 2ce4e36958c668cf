"""The geometric distribution of failures before a success: the negative binomial of size 1."""

from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.density import Escort
from steadyfit.families.negative_binomial import spaced_counts
from steadyfit.families.support import COUNTS, PROBABILITY
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms


class Geometric(Family):
    name = "geometric"
    parameters = {"p": PROBABILITY}
    support = COUNTS

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        rate, p, q = constants[0], constants[1], constants[2]
        return -rate * np.abs(y), (q - p * y,), (p * q * (y + 1.0),)

    def constants(self, theta: Array) -> Array:
        rate = _rate(theta)
        return np.array([rate, -np.expm1(-rate), np.exp(-rate)])

    def log_norm(self, theta: Array) -> Array:
        return -_rate(-theta)

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        values, widths = spaced_counts(np.exp(-theta[0]), np.ones_like(gamma), gamma)
        return values, widths * np.exp(self.log_density(values, theta[:, :, None]))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # A power of the probabilities is again geometric.
        rate, p, q = self.constants(theta)
        mean = 1 / np.expm1(rate * (1 + gamma))
        score_cov, negative_hessian = np.array(
            [[[p * p * mean * (1 + mean)]], [[p * q * (1 + mean)]]]
        )
        return Escort(np.log(p * (1 + mean)), np.array([q - p * mean]), score_cov, negative_hessian)

    def starts(self, quantiles: Array) -> list[Array]:
        # The middle of the shortest half is the lower quartile, at 0.29 of the mean.
        return [-np.log([3 * shortest_half(quantiles)[0] + 0.7])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [-np.log([mean])]

    def cdf(self, y: Array, theta: Array) -> Array:
        return -np.expm1(-_rate(theta) * np.maximum(y + 1, 0))

    def sf(self, y: Array, theta: Array) -> Array:
        return np.exp(-_rate(theta) * np.maximum(y + 1, 0))

    def ppf(self, p: Array, theta: Array) -> Array:
        return _first_beyond(-np.log1p(-p), theta)

    def isf(self, p: Array, theta: Array) -> Array:
        return _first_beyond(-np.log(p), theta)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        # SciPy counts the trials, from 1.
        return stats.geom(params["p"], loc=-1)


def _rate(theta: Array) -> Array:
    """Return −log(1 − p)."""
    return np.logaddexp(0.0, theta[0])


def _first_beyond(hazard: Array, theta: Array) -> Array:
    # The allowance keeps a probability that is exactly on a step from rounding past it.
    return np.maximum(np.ceil(hazard / _rate(theta) * (1 - 1e-14)) - 1, 0.0)
