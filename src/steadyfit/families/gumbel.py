"""The Gumbel distribution of maxima: the mirror image of a Weibull's log."""

from typing import Any

import numpy as np

from steadyfit.families.location_scale import LocationScale, location_scale_terms
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED
from steadyfit.families.weibull import Weibull, log_exponential
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula

_MINIMA = Weibull()


@formula
def _standard(z: Real) -> tuple[Real, Real, Real]:
    log_kernel, slope, bend = log_exponential(-z)
    return log_kernel, -slope, bend


class Gumbel(LocationScale):
    name = "gumbel"
    parameters = {"location": UNBOUNDED, "scale": ABOVE_ZERO}
    support = REAL
    predictors = Predictors(
        "identity", ((1, 0), (0, 1)), ("scale",), longer_tail="gev", quantity="location"
    )
    terms = staticmethod(location_scale_terms(_standard))
    standard_log_norm = _MINIMA.standard_log_norm

    def standard_cdf(self, z: Array) -> Array:
        return _MINIMA.standard_sf(np.negative(z))

    def standard_sf(self, z: Array) -> Array:
        return _MINIMA.standard_cdf(np.negative(z))

    def standard_ppf(self, p: Array) -> Array:
        return -_MINIMA.standard_isf(p)

    def standard_isf(self, p: Array) -> Array:
        return -_MINIMA.standard_ppf(p)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.gumbel_r(params["location"], params["scale"])
