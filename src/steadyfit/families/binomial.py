"""The binomial distribution, with a known number of trials."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.counting import Counting, lattice
from steadyfit.families.density import Escort
from steadyfit.families.poisson import log_poisson
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import COUNTS, PROBABILITY, UNBOUNDED, Link
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import scipy_special, select
from steadyfit.numerics.threads import slices
from steadyfit.voice import say

# Beyond this, differences of log factorials lose too many digits.
_TABULATED_BELOW = 2**20
_ESCORTS_AT_ONCE = 1024


def _whole(n: Array) -> Array:
    return np.where((n >= 1) & (n == np.floor(n)), n, np.nan)


def _up_to(trials: float, x: Array) -> Array:
    return np.where(x > trials, np.inf, COUNTS.to_working(x))


_TRIALS = Link("a whole number of 1 or more", _whole, UNBOUNDED.inverse, UNBOUNDED.slope)


class Binomial(Counting):
    name = "binomial"
    parameters = {"n": _TRIALS, "p": PROBABILITY}
    predictors = Predictors("logit", ((0,), (1,)), has_trials=True)

    def __init__(self, trials: float = np.inf) -> None:
        self._trials = trials
        if trials < np.inf:
            self.support = dataclasses.replace(
                COUNTS,
                description=f"whole numbers from 0 to {trials:.0f}",
                to_working=functools.partial(_up_to, trials),
            )

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        # Successes and failures are two Poisson counts, given their total.
        n, successes, failures = constants[0], constants[1], constants[2]
        joint = log_poisson(y, successes) + log_poisson(np.maximum(n - y, 0.0), failures)
        log_kernel = select(y <= n, joint - constants[3], -np.inf)
        return log_kernel, (0.0 * y, y - successes), (0.0, 0.0, successes * failures / n)

    def given(self, fixed: Mapping[str, float]) -> Family:
        if "n" not in fixed:
            example = say("fixed={'n': 20}", "--fixed n=20")
            raise ValueError(
                "The binomial family needs its number of trials, which counts alone hardly "
                f"reveal. Give it as a fixed parameter: {example}, or n = 1 for 0/1 data."
            )
        return Binomial(fixed["n"])

    def constants(self, theta: Array) -> Array:
        n, (p, q) = theta[0], _chances(theta)
        return np.array([n, n * p, n * q, log_poisson(n, n) + self.log_norm(theta)])

    def log_norm(self, theta: Array) -> Array:
        return -0.5 * np.log1p(2 * np.pi * theta[0] * PROBABILITY.slope(theta[1]))

    def mean_sd_skew(self, theta: Array) -> tuple[Array, Array, Array]:
        p, q = _chances(theta)
        sd = np.sqrt(theta[0] * p * q)
        return theta[0] * p, sd, (q - p) / sd

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        values, widths = _spaced_counts(theta, gamma)
        return values, widths * np.exp(self.log_density(values, theta[:, :, None]))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # A regression needs these for each row. Tabulated factorials are ten times as quick.
        if not theta[0].max() < _TABULATED_BELOW:
            return super().escort(theta, gamma, compiled=compiled)
        parts = slices(len(gamma), _ESCORTS_AT_ONCE)
        mass, mean, variance = np.hstack([self._sums(theta[:, at], gamma[at]) for at in parts])
        matrices = np.zeros((2, 2, 2, len(gamma)))
        matrices[:, 1, 1] = variance, theta[0] * np.prod(_chances(theta), axis=0)
        return Escort(np.log(mass) + self.log_norm(theta), np.array([0 * mean, mean]), *matrices)

    def _sums(self, theta: Array, gamma: Array) -> Array:
        """Return the sum of kernel^(1 + power), and the score's mean and variance under it."""
        values, widths = _spaced_counts(theta, gamma)
        (n, eta), counts = theta[:, :, None], np.nan_to_num(values).astype(np.intp)
        trials, table = n.astype(np.intp), _log_factorials(int(n.max()).bit_length())
        # Counted from the nearer end, the terms in η do not cancel.
        logs = (values - n * (eta > 0)) * eta - table[counts] - table[trials - counts]
        logs += table[trials] - n * np.log1p(np.exp(-np.abs(eta))) - self.log_norm(theta)[:, None]
        weights = widths * np.exp((1 + gamma[:, None]) * logs)
        score = values - n * PROBABILITY.inverse(eta)
        mass = weights.sum(axis=1)
        mean = np.vecdot(weights, score) / mass
        return np.array([mass, mean, np.vecdot(weights, np.square(score - mean[:, None])) / mass])

    def starts(self, quantiles: Array) -> list[Array]:
        return [self._matching(shortest_half(quantiles)[0], 0.3)]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [self._matching(mean, 0.0)]

    def _matching(self, centre: Array, margin: float) -> Array:
        odds = (centre + margin) / (self._trials - centre + margin)
        return np.array([np.full_like(centre, self._trials), np.log(odds)])

    def cdf(self, y: Array, theta: Array) -> Array:
        return _at_least(theta[0] - y, theta[0], _chances(theta)[1])

    def sf(self, y: Array, theta: Array) -> Array:
        return _at_least(y + 1, theta[0], _chances(theta)[0])

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return rng.binomial(theta[0].astype(np.int64), _chances(theta)[0], shape).astype(float)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.binom(round(params["n"]), params["p"])


def _chances(theta: Array) -> tuple[Array, Array]:
    return PROBABILITY.inverse(theta[1]), PROBABILITY.inverse(-theta[1])


def _spaced_counts(theta: Array, gamma: Array) -> tuple[Array, Array]:
    """Return counts that cover each distribution, and how many each stands for."""
    n, (p, q) = theta[0], _chances(theta)
    rarer, stride = lattice(n * np.minimum(p, q), n * p * q, gamma)
    possible, rarer = rarer <= n[:, None], np.minimum(rarer, n[:, None])
    return np.where((p <= q)[:, None], rarer, n[:, None] - rarer), possible * stride


@functools.cache
def _log_factorials(bits: int) -> Array:
    return scipy_special().gammaln(np.arange(2**bits) + 1.0)


def _at_least(count: Array, n: Array, p: Array) -> Array:
    inside = scipy_special().betainc(count, n - count + 1, p)
    return np.where(count <= 0, 1.0, np.where(count >= n + 1, 0.0, inside))
