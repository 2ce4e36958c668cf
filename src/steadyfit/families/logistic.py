"""The logistic distribution."""

import math
from typing import Any

import numpy as np

from steadyfit.families.location_scale import LocationScale, location_scale_terms
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.special import exp, log, scipy_special


@formula
def standard_logistic(z: Real) -> tuple[Real, Real, Real]:
    distance = np.abs(z)
    odds = exp(-distance)
    larger = 1.0 / (1.0 + odds)
    slope = np.copysign((1.0 - odds) * larger, z)
    return 2.0 * log(2.0 * larger) - distance, slope, 2.0 * odds * larger * larger


class Logistic(LocationScale):
    name = "logistic"
    parameters = {"location": UNBOUNDED, "scale": ABOVE_ZERO}
    support = REAL
    terms = staticmethod(location_scale_terms(standard_logistic))
    standard_log_norm = -math.log(4)

    def standard_cdf(self, z: Array) -> Array:
        return scipy_special().expit(z)

    def standard_ppf(self, p: Array) -> Array:
        return scipy_special().logit(p)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.logistic(params["location"], params["scale"])
