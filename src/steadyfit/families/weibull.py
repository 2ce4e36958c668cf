"""The Weibull distribution, whose log follows the Gumbel law of minima."""

from typing import Any

import numpy as np

from steadyfit.families.location_scale import ShapeScale, shape_scale_terms
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, POSITIVE
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.special import exp


@formula
def log_exponential(z: Real) -> tuple[Real, Real, Real]:
    """The standard formula of the log of a unit exponential variable."""
    x = exp(z)
    slope = x - 1.0
    return z - slope, slope, x


class Weibull(ShapeScale):
    name = "weibull"
    parameters = {"shape": ABOVE_ZERO, "scale": ABOVE_ZERO}
    support = POSITIVE
    ridge: tuple[int, ...] = (1, 1)
    predictors: Predictors | None = Predictors(
        "log",
        ((0, 1), (1, 0)),
        ("shape",),
        longer_tail="loglogistic",
        quantity="characteristic life",
    )
    terms = staticmethod(shape_scale_terms(log_exponential))
    standard_log_norm = -1.0

    def standard_cdf(self, z: Array) -> Array:
        return -np.expm1(-np.exp(z))

    def standard_sf(self, z: Array) -> Array:
        return np.exp(-np.exp(z))

    def standard_ppf(self, p: Array) -> Array:
        return np.log(-np.log1p(-p))

    def standard_isf(self, p: Array) -> Array:
        return np.log(-np.log(p))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.weibull_min(params["shape"], scale=params["scale"])
