"""The Poisson distribution."""

from typing import Any

import numpy as np

from steadyfit.families.bulk import shortest_half
from steadyfit.families.counting import Counting, lattice
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import HALF_LOG_2PI, log, log_ratio, scipy_special, stirling_error


@formula
def log_poisson(count: Real, mean: Real) -> Real:
    """Return the log probability in Loader's form, which stays accurate for huge means."""
    above = count + 1.0
    excess = above - mean
    rise = log_ratio(above, mean, excess)
    return excess - count * rise - 0.5 * log(above) - stirling_error(above) - HALF_LOG_2PI


class Poisson(Counting):
    name = "poisson"
    parameters = {"mean": ABOVE_ZERO}
    predictors = Predictors("log", ((1,),), longer_tail="negative_binomial")

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        mean, log_norm = constants[0], constants[1]
        return log_poisson(y, mean) - log_norm, (y - mean,), (mean,)

    def constants(self, theta: Array) -> Array:
        return np.array([np.exp(theta[0]), self.log_norm(theta)])

    def log_norm(self, theta: Array) -> Array:
        return -0.5 * np.log1p(2 * np.pi * np.exp(theta[0]))

    def mean_sd_skew(self, theta: Array) -> tuple[Array, Array, Array]:
        return np.exp(theta[0]), np.exp(0.5 * theta[0]), np.exp(-0.5 * theta[0])

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        mean = np.exp(theta[0])
        values, stride = lattice(mean, mean, gamma)
        return values, stride * np.exp(log_poisson(values, mean[:, None]))

    def starts(self, quantiles: Array) -> list[Array]:
        # The mode lies a little below the mean, and is 0 for means under 1.
        return [np.log([shortest_half(quantiles)[0] + 0.3])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.log([mean])]

    def cdf(self, y: Array, theta: Array) -> Array:
        return scipy_special().gammaincc(np.maximum(y + 1, 0), np.exp(theta[0]))

    def sf(self, y: Array, theta: Array) -> Array:
        return scipy_special().gammainc(np.maximum(y + 1, 0), np.exp(theta[0]))

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.poisson(np.exp(theta[0]), shape).astype(float)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.poisson(params["mean"])
