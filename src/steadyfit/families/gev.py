"""The generalised extreme-value distribution: a Gumbel, bent by its shape."""

from typing import Any

import numpy as np

from steadyfit.families.extremes import SHAPE, Extremes, reduced
from steadyfit.families.gumbel import Gumbel
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import bent_exp, bent_log, exp, scipy_special, trigamma_gap

_GUMBEL = Gumbel()


class GeneralisedExtremeValue(Extremes):
    name = "gev"
    parameters = {"location": UNBOUNDED, "scale": ABOVE_ZERO, "shape": SHAPE}
    support = REAL
    shape_row = 2

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        z, shape = (y - constants[0]) * constants[1], constants[2]
        t, by_shape, twice_by_shape = bent_log(z, shape)
        by_z, hazard = 1.0 / (1.0 + shape * z), exp(-t)
        ratio, rise = z * by_z, 1.0 + shape
        slope = rise - hazard
        bend, cross = hazard - slope * shape, rise * (slope * ratio - 1.0 - hazard * by_shape)
        stretch = bend * ratio + slope
        score = (slope * by_z, slope * ratio - 1.0, -rise * (t + slope * by_shape))
        in_shape = by_shape * (2.0 + hazard * by_shape) + slope * twice_by_shape
        in_shape = rise * rise * in_shape - score[2]
        in_location = (bend * by_z * by_z, stretch * by_z, cross * by_z)
        negative_hessian = in_location + (stretch * ratio, cross * ratio, in_shape)  # noqa: RUF005
        return 1.0 - rise * t - hazard, score, negative_hessian

    def constants(self, theta: Array) -> Array:
        return np.array([theta[0], np.exp(-theta[1]), np.expm1(theta[2])])

    def log_norm(self, theta: Array) -> Array:
        return -1.0 - theta[1]

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        units[0] = np.exp(theta[1])
        return units

    def log_mass(self, shape: Array, gamma: Array) -> tuple[Array, Array, Array]:
        # Minus the log CDF is a unit exponential, and under the escort a gamma of this order.
        special, order, log_rate = scipy_special(), 1 + gamma * (1 + shape), np.log1p(gamma)
        order, part = np.where(order > 0, order, np.nan), gamma / (1 + gamma)
        score = np.array([0 * part, -part, part * (special.digamma(order) - log_rate)])
        bend = part * gamma * (trigamma_gap(order) + 1 / order)
        return gamma + special.gammaln(order) - order * log_rate, score, bend

    def starts(self, quantiles: Array) -> list[Array]:
        return [_bent(start, 0.1) for start in _GUMBEL.starts(quantiles)]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        # At shape 0 every value is possible. The wide start holds them all at a fixed shape too.
        starts = [*_GUMBEL.plain_starts(mean, sd, reach), np.array([mean, np.log(4 * reach)])]
        return [_bent(start, 0.0) for start in starts]

    def _reduced(self, y: Array, theta: Array) -> Array:
        return reduced((y - theta[0]) * np.exp(-theta[1]), np.expm1(theta[2]))

    def cdf(self, y: Array, theta: Array) -> Array:
        return _GUMBEL.standard_cdf(self._reduced(y, theta))

    def sf(self, y: Array, theta: Array) -> Array:
        return _GUMBEL.standard_sf(self._reduced(y, theta))

    def ppf(self, p: Array, theta: Array) -> Array:
        return theta[0] + np.exp(theta[1]) * bent_exp(_GUMBEL.standard_ppf(p), np.expm1(theta[2]))

    def isf(self, p: Array, theta: Array) -> Array:
        return theta[0] + np.exp(theta[1]) * bent_exp(_GUMBEL.standard_isf(p), np.expm1(theta[2]))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.genextreme(-params["shape"], params["location"], params["scale"])


def _bent(start: Array, shape: float) -> Array:
    return np.array([*start, np.full_like(start[0], np.log1p(shape))])
