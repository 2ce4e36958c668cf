"""Pearson's type III distribution, a gamma with any mean, spread and skew; and that of log x."""

from typing import Any

import numpy as np

from steadyfit.families.bulk import shortest_half
from steadyfit.families.density import Escort
from steadyfit.families.differenced import Differenced
from steadyfit.families.generalised_gamma import (
    log_gamma_density,
    log_gamma_quantile,
    log_gamma_tail,
)
from steadyfit.families.support import ABOVE_ZERO, POSITIVE, REAL, UNBOUNDED, Bound
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import bent_exp, scipy_special

# From a skew of 2 on, the density is infinite at its end, and the likelihood has no maximum.
_MOST_SKEW = 1.9
_MEANING = (
    f"runs to a skew of {_MOST_SKEW}, beyond which its likelihood has no maximum. For more skewed "
    "values, fit the log_pearson_iii or generalised_gamma family."
)

# From this skew on, the scores are too steep at the end of the support for a quadrature.
_STEEP, _NUDGE = 1.0, 1e-3
# As shares of the way from the end to the mean: where differences step over the end or near it,
# and where a quadrature's nodes stop, as the information of a steep end is infinite.
_NEAR_END, _LAST_NODE = 0.05, 1e-4


@np.errstate(all="ignore")
def _to_log_gamma(z: Array, shape: Array) -> Array:
    shape = np.where(shape == 0, 1e-100, shape)
    return np.log1p(np.maximum(shape * z, -1.0)) / shape


def _log_power_integral(skew: Array, power: Array) -> Array:
    """Return the log of the integral of the standard density to a power."""
    size, gammaln = 4 / skew**2, scipy_special().gammaln
    tilted = power * (size - 1) + 1
    own = (size - 0.5) * np.log(size) - gammaln(size)
    return power * own + 0.5 * np.log(size) + gammaln(tilted) - tilted * np.log(power * size)


def _derivatives(z: Array, skew: Array) -> Array:
    """Return the score and negative Hessian by formulas, which lose digits as the skew fades."""
    special, s = scipy_special(), skew / 2
    size, slope, u = s**-2.0, -2 * s**-3.0, 1 + s * z
    by_size = np.log(size * u) - special.digamma(size)
    by_z, by_zz = (size - 1) * s / u - 1 / s, (1 - size) * (s / u) ** 2
    by_s = slope * by_size + (size - 1) * z / u + z * size + 1 / s
    by_zs = slope * s / u + (size - 1) / u**2 + size
    by_ss = 6 * size**2 * by_size + slope**2 * (1 / size - special.polygamma(1, size))
    by_ss += slope * z * (2 / u + 1) - (size - 1) * (z / u) ** 2 - size
    cross = by_z + z * by_zz
    score = -by_z, -z * by_z - 1, by_s / 2
    return np.array([*score, -by_zz, -cross, by_zs / 2, -z * cross, z * by_zs / 2, -by_ss / 4])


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

    @np.errstate(all="ignore")
    def terms(self, y: Any, constants: Any) -> Terms:
        log_kernel, score, negative_hessian = super().terms(y, constants)
        z, skew = np.broadcast_arrays((y - constants[0]) * np.exp(-constants[1]), constants[2])
        gaps = 1 + skew * z / 2
        if not (near := (gaps > 0) & (gaps < _NEAR_END) & (np.abs(skew) > _STEEP)).any():
            return log_kernel, score, negative_hessian
        table = np.array([*score, *negative_hessian])
        table[:, near] = _derivatives(z[near], skew[near])
        return log_kernel, tuple(table[:3]), tuple(table[3:])

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        values, weights = super().nodes(theta, gamma)
        mean, log_sd, skew = theta[:, :, None]
        gaps = 1 + skew * (values - mean) * np.exp(-log_sd) / 2
        last = mean + 2 * (_LAST_NODE - 1) * np.exp(log_sd) / np.where(skew == 0, 1.0, skew)
        return np.where(gaps < _LAST_NODE, last, values), weights

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        escort = super().escort(theta, gamma, compiled=compiled)
        if (steep := np.flatnonzero((np.abs(theta[2]) > _STEEP) & (gamma >= 0))).size:
            # The moments diverge, but what the objective needs of them is ∫f^(1+γ)'s derivatives.
            power, skews = 1 + gamma[steep], theta[2, steep] + _NUDGE * np.c_[[-1, 0, 1]]
            below, at, above = _log_power_integral(skews, power)
            escort.log_mass[steep] = at + gamma[steep]
            escort.score[:, steep] = [0 * at, 1 - power, (above - below) / (2 * _NUDGE)] / power
            escort.negative_hessian[:, :, steep] = power * escort.score_cov[:, :, steep]
            escort.negative_hessian[2, 2, steep] -= (above - 2 * at + below) / _NUDGE**2 / power
        return escort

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
