"""From a user's table to its fit."""

from typing import Any

from steadyfit.multivariate.estimator import estimate
from steadyfit.multivariate.result import MultivariateFit
from steadyfit.multivariate.table import ArrayTable


def fit_table(x: Any, method: Any, counts: Any, threads: int) -> MultivariateFit:
    return MultivariateFit.of(estimate(ArrayTable.read(x, counts, threads), method))
