"""The beta distribution, on logit x."""

from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.density import Escort
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, PROBABILITY, UNIT_INTERVAL
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import (
    HALF_LOG_2PI,
    NORMAL_QUARTILE,
    digamma_gap,
    exp,
    log1p,
    scipy_special,
    stirling_error,
    trigamma_gap,
)

# Below this log x, the first term of the series for the CDF is exact.
_LOG_TINY = -200.0


class Beta(Family):
    name = "beta"
    parameters = {"a": ABOVE_ZERO, "b": ABOVE_ZERO}
    support = UNIT_INTERVAL

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        # log x and log(1 − x) are measured from their values at the mean.
        shared = log1p(exp(-np.abs(y)))
        low = constants[0] * (np.minimum(y, 0.0) - shared - constants[2])
        high = constants[1] * (np.minimum(-y, 0.0) - shared - constants[3])
        by_a, by_b = low - constants[4], high - constants[5]
        return low + high, (by_a, by_b), (constants[6] - by_a, constants[7], constants[8] - by_b)

    def constants(self, theta: Array) -> Array:
        sizes = _sizes(theta)
        log_shares = -np.logaddexp(0.0, theta[::-1] - theta)
        return np.array([*sizes[:2], *log_shares, *_offsets(sizes), *_information(sizes)])

    def log_norm(self, theta: Array) -> Array:
        log_variance = np.logaddexp(-theta[0], -theta[1])
        return -0.5 * log_variance - HALF_LOG_2PI - _stirling_errors(_sizes(theta))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # On logit x, a power of the density is again a beta density with the same mean.
        sizes, tilted = _sizes(theta), 1 + gamma
        both = np.stack([sizes, sizes * tilted], axis=1)
        errors, offsets, information = _stirling_errors(both), _offsets(both), _information(both)
        score = offsets[:, 1] / tilted - offsets[:, 0]
        negative_hessian, score_cov = information[[[0, 1], [1, 2]]].transpose(2, 0, 1, 3)
        negative_hessian[[0, 1], [0, 1]] -= score
        log_mass = errors[1] - errors[0] - 0.5 * np.log1p(gamma)
        return Escort(log_mass, score, score_cov / tilted**2, negative_hessian)

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [_matching(centre, spread / NORMAL_QUARTILE)]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [_matching(mean, sd), -np.log([1 + reach, 1 + reach])]

    def cdf(self, y: Array, theta: Array) -> Array:
        special, (a, b) = scipy_special(), np.exp(theta)
        # Near 1, x has lost the digits that 1 − x still has.
        lower = special.betainc(a, b, special.expit(y))
        if np.any(y > 15):
            return np.where(y > 15, special.betaincc(b, a, special.expit(-y)), lower)
        return lower

    def sf(self, y: Array, theta: Array) -> Array:
        return self.cdf(-y, theta[::-1])

    def ppf(self, p: Array, theta: Array) -> Array:
        special, (a, b) = scipy_special(), np.exp(theta)
        x = special.betaincinv(a, b, p)
        rest = (
            np.where(x > 0.999, special.betainccinv(b, a, p), 1 - x) if np.any(x > 0.999) else 1 - x
        )
        near_zero = (np.log(p) + theta[0] + special.betaln(a, b)) / a
        return np.where((near_zero < _LOG_TINY) | np.isnan(x), near_zero, np.log(x / rest))

    def isf(self, p: Array, theta: Array) -> Array:
        return -self.ppf(p, theta[::-1])

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        first, second = (np.log(rng.standard_gamma(size, shape)) for size in np.exp(theta))
        return first - second

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.beta(params["a"], params["b"])


class BetaByMean(Family):
    """The beta in its mean and its precision, a + b, as regression has it."""

    name = "beta"
    parameters = {"mean": PROBABILITY, "precision": ABOVE_ZERO}
    support = UNIT_INTERVAL
    compilable = False
    _usual = Beta()

    @staticmethod
    def terms(y: Real, constants: Any) -> Terms:
        log_kernel, score, negative_hessian = Beta.terms(y, constants)
        mean, rest = np.exp(constants[2]), np.exp(constants[3])
        return log_kernel, *_by_mean(mean, rest, score, negative_hessian)

    def constants(self, theta: Array) -> Array:
        return self._usual.constants(_from_mean(theta))

    def log_norm(self, theta: Array) -> Array:
        return self._usual.log_norm(_from_mean(theta))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        usual, upper = self._usual.escort(_from_mean(theta), gamma), np.triu_indices(2)
        shares = PROBABILITY.inverse(theta[0]), PROBABILITY.inverse(-theta[0])
        score, bends = _by_mean(*shares, usual.score, usual.negative_hessian[upper])
        variances = _by_mean(*shares, (0.0, 0.0), usual.score_cov[upper])[1]
        score_cov, negative_hessian = np.array([variances, bends])[:, [[0, 1], [1, 2]]]
        return Escort(usual.log_mass, np.array(score), score_cov, negative_hessian)

    def starts(self, quantiles: Array) -> list[Array]:
        return [np.array([a - b, np.logaddexp(a, b)]) for a, b in self._usual.starts(quantiles)]

    def cdf(self, y: Array, theta: Array) -> Array:
        return self._usual.cdf(y, _from_mean(theta))

    def sf(self, y: Array, theta: Array) -> Array:
        return self._usual.sf(y, _from_mean(theta))

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._usual.ppf(p, _from_mean(theta))

    def isf(self, p: Array, theta: Array) -> Array:
        return self._usual.isf(p, _from_mean(theta))

    def frozen(self, stats: Any, /, **params: float) -> Any:
        mean, precision = params["mean"], params["precision"]
        return stats.beta(mean * precision, (1 - mean) * precision)


Beta.predictors = Predictors(
    "logit", ((1, 0), (0, 1)), ("precision",), keeps_shape=False, form=BetaByMean
)


def _from_mean(theta: Array) -> Array:
    return theta[1] - np.logaddexp(0.0, np.array([-theta[0], theta[0]]))


def _by_mean(mean: Real, rest: Real, score: Any, bends: Any) -> tuple[Any, Any]:
    """Turn derivatives by log a and log b into those by the mean's logit and the log precision."""
    (by_a, by_b), (aa, ab, bb) = score, bends
    in_mean = rest * rest * aa + mean * rest * (by_a + by_b - 2 * ab) + mean * mean * bb
    across = rest * (aa + ab) - mean * (ab + bb)
    return (rest * by_a - mean * by_b, by_a + by_b), (in_mean, across, aa + 2 * ab + bb)


def _sizes(theta: Array) -> Array:
    a, b = np.exp(theta)
    return np.array([a, b, a + b])


def _stirling_errors(sizes: Array) -> Array:
    errors = stirling_error(sizes)
    return errors[0] + errors[1] - errors[2]


def _offsets(sizes: Array) -> Array:
    """Return the means of the two parts of the log kernel."""
    gaps = digamma_gap(sizes)
    return sizes[:2] * (gaps[:2] - gaps[2])


def _information(sizes: Array) -> Array:
    """Return the upper triangle of the Fisher information."""
    (a, b, total), gaps = sizes, trigamma_gap(sizes)
    own, shared = sizes[:2] ** 2 * (gaps[:2] - gaps[2]), a * b / total
    return np.array([shared + own[0], -shared - a * b * gaps[2], shared + own[1]])


def _matching(mode: Array, spread: Array) -> Array:
    """Return a theta whose logit x has about this mode and this spread around it."""
    return np.log(1 / spread**2 + 0.5 / (spread + 1)) + np.logaddexp(0.0, np.array([mode, -mode]))
