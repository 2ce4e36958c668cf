"""The generalised gamma distribution, in Prentice's (1974) form."""

import numpy as np

from steadyfit.families.bulk import shortest_half
from steadyfit.families.differenced import Differenced
from steadyfit.families.support import ABOVE_ZERO, POSITIVE, UNBOUNDED, Bound
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, NORMAL_QUARTILE, scipy_special, stirling_error

# Nearer 0 than this, the incomplete gamma function is slow, and a skewed normal is as exact.
_NEARLY_NORMAL = 1e-3
_MOST_SHAPE = 8.0
_MEANING = "tends to a power law that ends abruptly, and a further change of shape is of no use."


def log_gamma_density(w: Array, shape: Array) -> Array:
    """Return the log density of w, where exp(shape·w) is a gamma of mean 1 and variance shape²."""
    u = shape * w
    series = 0.5 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120 + u * (1 / 720 + u / 5040))))
    bend = np.where(np.abs(u) < 0.02, series, (np.expm1(u) - u) / (u * u))
    return -w * w * bend - HALF_LOG_2PI - stirling_error(1 / np.maximum(shape * shape, 1e-30))


@np.errstate(all="ignore")
def log_gamma_tail(w: Array, shape: Array) -> Array:
    """Return the probability below w; negate both arguments for that above."""
    special, (w, shape) = scipy_special(), np.broadcast_arrays(w, shape)
    tail = np.array(special.ndtr(w + np.clip(shape * (w * w + 2) / 6, -1, 1)))
    for side, function in ((1, special.gammainc), (-1, special.gammaincc)):
        own = side * shape > _NEARLY_NORMAL
        size = shape[own] ** -2.0
        tail[own] = function(size, size * np.exp(shape[own] * w[own]))
    return np.where(np.isinf(w), w > 0, tail)


@np.errstate(all="ignore")
def log_gamma_quantile(p: Array, shape: Array) -> Array:
    """Undo ``log_gamma_tail``."""
    special, (p, shape) = scipy_special(), np.broadcast_arrays(p, shape)
    score = special.ndtri(p)
    w = np.array(score - np.clip(np.nan_to_num(shape * (score * score + 2) / 6), -1, 1))
    for side, function in ((1, special.gammaincinv), (-1, special.gammainccinv)):
        own = side * shape > _NEARLY_NORMAL
        size, share = shape[own] ** -2.0, p[own] if side > 0 else 1 - p[own]
        x = function(size, p[own])
        # Where x underflows, the first term of the series for the CDF is exact.
        logs = np.where(x > 1e-100, np.log(x), (np.log(share) + special.gammaln(size + 1)) / size)
        w[own] = (logs - np.log(size)) / shape[own]
    return w


class GeneralisedGamma(Differenced):
    """A lognormal at shape 0, a Weibull at shape 1, and a gamma where the shape equals sigma."""

    name = "generalised_gamma"
    parameters = {"mu": UNBOUNDED, "sigma": ABOVE_ZERO, "shape": UNBOUNDED}
    support = POSITIVE
    # A large shape all but ends the support, and censored rows leave no slope back from there.
    endless = {"shape": 0.0}
    ridge = (1, -1, 0)
    bounds = (
        Bound("shape", 1, _MOST_SHAPE, _MEANING, is_family=True),
        Bound("shape", -1, -_MOST_SHAPE, _MEANING, is_family=True),
    )

    def standard(self, z: Array, shapes: Array) -> Array:
        return log_gamma_density(z, shapes[0])

    def cdf(self, y: Array, theta: Array) -> Array:
        return log_gamma_tail((y - theta[0]) * np.exp(-theta[1]), theta[2])

    def sf(self, y: Array, theta: Array) -> Array:
        return log_gamma_tail((theta[0] - y) * np.exp(-theta[1]), -theta[2])

    def ppf(self, p: Array, theta: Array) -> Array:
        return theta[0] + np.exp(theta[1]) * log_gamma_quantile(p, theta[2])

    def isf(self, p: Array, theta: Array) -> Array:
        return theta[0] - np.exp(theta[1]) * log_gamma_quantile(p, -theta[2])

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [np.array([centre, np.log(spread / NORMAL_QUARTILE), 0 * centre + 0.1])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.array([mean, np.log(sd), 0 * mean + 0.01])]
