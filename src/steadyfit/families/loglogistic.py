"""The log-logistic distribution: the logistic, on log x."""

from typing import Any

from steadyfit.families.location_scale import ShapeScale, shape_scale_terms
from steadyfit.families.logistic import Logistic, standard_logistic
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, POSITIVE


class Loglogistic(ShapeScale, Logistic):
    name = "loglogistic"
    parameters = {"shape": ABOVE_ZERO, "scale": ABOVE_ZERO}
    support = POSITIVE
    ridge = (1, 1)
    predictors = Predictors("log", ((0, 1), (1, 0)), ("shape",), quantity="median")
    terms = staticmethod(shape_scale_terms(standard_logistic))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.fisk(params["shape"], scale=params["scale"])
