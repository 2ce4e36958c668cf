"""Pearson's type III distribution, a gamma with any mean, spread and skew; and that of log x."""

from typing import Any

import numpy as np

from steadyfit.families.bulk import shortest_half
from steadyfit.families.differenced import Differenced
from steadyfit.families.generalised_gamma import (
    log_gamma_density,
    log_gamma_quantile,
    log_gamma_tail,
)
from steadyfit.families.support import ABOVE_ZERO, POSITIVE, REAL, UNBOUNDED, Bound
from steadyfit.numerics import Array
from steadyfit.numerics.special import bent_exp

# From a skew of 2 on, the density is infinite at its end, and the likelihood has no maximum.
_MOST_SKEW = 1.9
_MEANING = (
    f"runs to a skew of {_MOST_SKEW}, beyond which its likelihood has no maximum. For more skewed "
    "values, fit the log_pearson_iii or generalised_gamma family."
)


@np.errstate(all="ignore")
def _to_log_gamma(z: Array, shape: Array) -> Array:
    shape = np.where(shape == 0, 1e-100, shape)
    return np.log1p(np.maximum(shape * z, -1.0)) / shape


class PearsonIII(Differenced):
    name = "pearson_iii"
    parameters = {"mean": UNBOUNDED, "sd": ABOVE_ZERO, "skew": UNBOUNDED}
    support = REAL
    moving_end = True
    endless = {"skew": 0.0}
    most_gamma = 0.55
    bounds = (
        Bound("skew", 1, _MOST_SKEW, _MEANING, is_family=True),
        Bound("skew", -1, -_MOST_SKEW, _MEANING, is_family=True),
    )

    def standard(self, z: Array, shapes: Array) -> Array:
        shape = shapes[0] / 2
        w = _to_log_gamma(z, shape)
        return np.where(np.isfinite(w), log_gamma_density(w, shape) - shape * w, -np.inf)

    def cdf(self, y: Array, theta: Array) -> Array:
        z, shape = (y - theta[0]) * np.exp(-theta[1]), theta[2] / 2
        return log_gamma_tail(_to_log_gamma(z, shape), shape)

    def sf(self, y: Array, theta: Array) -> Array:
        z, shape = (theta[0] - y) * np.exp(-theta[1]), -theta[2] / 2
        return log_gamma_tail(_to_log_gamma(z, shape), shape)

    def ppf(self, p: Array, theta: Array) -> Array:
        shape = theta[2] / 2
        return theta[0] + np.exp(theta[1]) * bent_exp(log_gamma_quantile(p, shape), shape)

    def isf(self, p: Array, theta: Array) -> Array:
        shape = -theta[2] / 2
        return theta[0] - np.exp(theta[1]) * bent_exp(log_gamma_quantile(p, shape), shape)

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [np.array([centre, np.log(spread / 0.6), 0 * centre])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.array([mean, np.log(sd), 0 * mean])]

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.pearson3(params["skew"], params["mean"], params["sd"])


class LogPearsonIII(PearsonIII):
    name = "log_pearson_iii"
    parameters = {"meanlog": UNBOUNDED, "sdlog": ABOVE_ZERO, "skew": UNBOUNDED}
    support = POSITIVE

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return Differenced.frozen(self, stats, **params)
