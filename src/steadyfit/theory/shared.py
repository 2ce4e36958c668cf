"""Arguments, results and quadrature that the parts of the theory share."""

from typing import Any

import numpy as np

from steadyfit.methods import check_positive
from steadyfit.numerics import Array

quietly = np.errstate(all="ignore")


def positive(option: str, values: Any) -> Array:
    for value in np.ravel(values).tolist():
        check_positive(option, value)
    return np.asarray(values, dtype=float)


def plain(values: Any) -> Any:
    return float(values) if np.ndim(values) == 0 else values


def gauss_rule(breaks: Array) -> tuple[Array, Array]:
    """Return Gauss nodes and weights, one row for each piece between ``breaks``."""
    nodes, weights = np.polynomial.legendre.leggauss(16)
    half = np.diff(breaks)[..., None] / 2
    return breaks[..., :-1, None] + half * (1 + nodes), half * weights
