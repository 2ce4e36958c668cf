"""The normal distribution."""

from typing import Any

import numpy as np

from steadyfit.families.location_scale import LocationScale, location_scale_terms
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.special import HALF_LOG_2PI, scipy_special


@formula
def _standard(z: Real) -> tuple[Real, Real, Real]:
    return -0.5 * z * z, z, 1.0


class Normal(LocationScale):
    name = "normal"
    parameters = {"mean": UNBOUNDED, "sd": ABOVE_ZERO}
    support = REAL
    predictors: Predictors | None = Predictors(
        "identity", ((1, 0), (0, 1)), ("sd",), longer_tail="student_t", correction=0.5
    )
    terms = staticmethod(location_scale_terms(_standard))
    standard_log_norm = -HALF_LOG_2PI

    def standard_cdf(self, z: Array) -> Array:
        return scipy_special().ndtr(z)

    def standard_ppf(self, p: Array) -> Array:
        return scipy_special().ndtri(p)

    def normal_scores(self, y: Array, theta: Array) -> Array:
        return (y - theta[0]) * np.exp(-theta[1])

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.norm(params["mean"], params["sd"])
