"""The exponential distribution: the Weibull with shape 1."""

from typing import Any

import numpy as np

from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, NONNEGATIVE
from steadyfit.families.weibull import Weibull, log_exponential
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms


class Exponential(Weibull):
    name = "exponential"
    parameters = {"rate": ABOVE_ZERO}
    support = NONNEGATIVE
    predictors = Predictors("log", ((-1,),), longer_tail="gamma")
    location_row = 0
    ridge = (0,)

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        log_kernel, slope, bend = log_exponential(y - constants[0])
        return log_kernel, (-slope,), (bend,)

    def split(self, theta: Array) -> tuple[Array, Array]:
        return -theta[0], np.zeros_like(theta[0])

    def join(self, location: Array, log_scale: Array) -> Array:
        return np.array([-location])

    def _matching(self, centre: Array, scale: Array) -> Array:
        return super()._matching(centre, np.ones_like(centre))

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.array([-mean]), np.array([-mean - reach])]

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.expon(scale=1 / params["rate"])
