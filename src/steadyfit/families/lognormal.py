"""The lognormal distribution: the normal, on log x."""

import math
from typing import Any

from steadyfit.families.normal import Normal
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, POSITIVE, UNBOUNDED


class Lognormal(Normal):
    name = "lognormal"
    parameters = {"meanlog": UNBOUNDED, "sdlog": ABOVE_ZERO}
    support = POSITIVE
    ridge = (1, -1)
    predictors = Predictors(
        "log", ((1, 0), (0, 1)), ("sdlog",), longer_tail="loglogistic", quantity="median"
    )

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.lognorm(params["sdlog"], scale=math.exp(params["meanlog"]))
