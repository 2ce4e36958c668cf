"""From a user's table to its fit."""

from typing import Any

from steadyfit.multivariate.dask_table import read_table
from steadyfit.multivariate.estimator import estimate
from steadyfit.multivariate.result import MultivariateFit


def fit_table(x: Any, method: Any, counts: Any, threads: int) -> MultivariateFit:
    return MultivariateFit.of(estimate(read_table(x, counts, threads), method))
