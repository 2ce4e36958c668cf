"""The Pareto distribution, whose log is a shifted exponential."""

import dataclasses
import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.density import Escort
from steadyfit.families.support import ABOVE_ZERO, POSITIVE
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms


class Pareto(Family):
    name = "pareto"
    parameters = {"shape": ABOVE_ZERO, "minimum": ABOVE_ZERO}
    support = POSITIVE
    threshold_parameter = "minimum"
    standardised = True

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        z = (y - constants[1]) * constants[0]
        # Far enough below 0 that no power of the density leaves a weight.
        return -np.abs(z) - 1e200 * (z < 0.0), (1.0 - z, 0.0 * z), (z, 0.0, 0.0)

    def given(self, fixed: Mapping[str, float]) -> Family:
        if "minimum" not in fixed:
            return self
        narrowed, least = Pareto(), fixed["minimum"]
        narrowed.support = dataclasses.replace(
            POSITIVE,
            description=f"values of {least:g} or more",
            to_working=functools.partial(_log_from, least),
        )
        return narrowed

    def constants(self, theta: Array) -> Array:
        return np.array([np.exp(theta[0]), theta[1]])

    def log_norm(self, theta: Array) -> Array:
        return theta[0]

    def units(self, theta: Array) -> Array:
        return np.array([np.ones_like(theta[0]), np.exp(-theta[0])])

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # The minimum has no score; a 1 in its place keeps the matrices invertible.
        mean, zero = 1 / (1 + gamma), np.zeros_like(gamma)
        score_cov = np.array([[mean * mean, zero], [zero, zero + 1]])
        negative_hessian = np.array([[mean, zero], [zero, zero]])
        return Escort(np.log(mean), np.array([1 - mean, zero]), score_cov, negative_hessian)

    def starts(self, quantiles: Array) -> list[Array]:
        # The shortest half runs from the minimum to the median.
        centre, spread = shortest_half(quantiles)
        shape = math.log(2) / (2 * spread)
        return [np.array([np.log(shape), centre + math.log(0.75) / shape])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.array([-np.log(reach), mean - 1.01 * reach])]

    def _standard(self, y: Array, theta: Array) -> Array:
        return np.maximum((y - theta[1]) * np.exp(theta[0]), 0.0)

    def cdf(self, y: Array, theta: Array) -> Array:
        return -np.expm1(-self._standard(y, theta))

    def sf(self, y: Array, theta: Array) -> Array:
        return np.exp(-self._standard(y, theta))

    def tails(self, y: Array, theta: Array) -> tuple[Array, Array]:
        lower = np.maximum(self.cdf(y, theta), policy.LEAST_LOWER_TAIL * (y >= theta[1]))
        return lower, self.sf(y, theta)

    def ppf(self, p: Array, theta: Array) -> Array:
        return theta[1] - np.log1p(-p) * np.exp(-theta[0])

    def isf(self, p: Array, theta: Array) -> Array:
        return theta[1] - np.log(p) * np.exp(-theta[0])

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.pareto(params["shape"], scale=params["minimum"])


def _log_from(least: float, x: Array) -> Array:
    return np.where(x < least, -np.inf, POSITIVE.to_working(x))
