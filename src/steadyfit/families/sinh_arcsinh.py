"""The sinh-arcsinh distribution (Jones and Pewsey 2009): a normal with any skew and tail weight."""

import math

import numpy as np

from steadyfit.families.bulk import shortest_half
from steadyfit.families.differenced import Differenced
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED, Bound
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, scipy_special

_LIGHTEST, _MOST_SKEW = 6.0, 4.0
_AT_A_LIMIT = "has reached the {} that the family can have, and a further change is of no use."


class SinhArcsinh(Differenced):
    """sinh(tail · arcsinh((x − location) / scale) − skew) is standard normal."""

    name = "sinh_arcsinh"
    parameters = {"location": UNBOUNDED, "scale": ABOVE_ZERO, "skew": UNBOUNDED, "tail": ABOVE_ZERO}
    support = REAL
    bounds = (
        Bound("tail", 1, math.log(_LIGHTEST), _AT_A_LIMIT.format("lightest tails"), is_family=True),
        Bound("skew", 1, _MOST_SKEW, _AT_A_LIMIT.format("greatest skew"), is_family=True),
        Bound("skew", -1, -_MOST_SKEW, _AT_A_LIMIT.format("greatest skew"), is_family=True),
    )

    def standard(self, z: Array, shapes: Array) -> Array:
        bent = np.exp(shapes[1]) * np.arcsinh(z) - shapes[0]
        square = np.sinh(bent) ** 2
        slope = shapes[1] + 0.5 * (np.log1p(square) - np.log1p(z * z))
        return np.fmax(slope - 0.5 * square - HALF_LOG_2PI, -np.inf)

    def normal_scores(self, y: Array, theta: Array) -> Array:
        z = (y - theta[0]) * np.exp(-theta[1])
        return np.sinh(np.exp(theta[3]) * np.arcsinh(z) - theta[2])

    def _from_scores(self, scores: Array, theta: Array) -> Array:
        bent = (np.arcsinh(scores) + theta[2]) * np.exp(-theta[3])
        return theta[0] + np.exp(theta[1]) * np.sinh(bent)

    def cdf(self, y: Array, theta: Array) -> Array:
        return scipy_special().ndtr(self.normal_scores(y, theta))

    def sf(self, y: Array, theta: Array) -> Array:
        return scipy_special().ndtr(-self.normal_scores(y, theta))

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._from_scores(scipy_special().ndtri(p), theta)

    def isf(self, p: Array, theta: Array) -> Array:
        return self._from_scores(-scipy_special().ndtri(p), theta)

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [np.array([centre, np.log(spread / 0.85), 0 * centre, 0 * centre - 0.2])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.array([mean, np.log(sd / 1.4), 0 * mean, 0 * mean - 0.2])]
