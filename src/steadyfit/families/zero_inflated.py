"""A family with a share of extra zeros, in the form that a regression needs."""

import dataclasses
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.density import Escort
from steadyfit.families.support import NONNEGATIVE, PROBABILITY, Bound
from steadyfit.numerics import Array, Real, linalg
from steadyfit.numerics.power_sums import Terms, triangle

INFLATION = "inflation"
_LOG_ZERO = float(NONNEGATIVE.to_working(np.zeros(1))[0])
_FIRST_LOGIT = -1.0
_NO_INFLATION = Bound(
    INFLATION,
    -1,
    -9.0,
    "has no more zeros than its family expects. Fit that family alone.",
    is_family=True,
)


def _log_slope(y: Real) -> Real:
    return np.where(y < _LOG_ZERO / 2, 0.0, -y)


_AMOUNTS = dataclasses.replace(NONNEGATIVE, log_slope=_log_slope)


class ZeroInflated(Family):
    """``theta`` is that of the ``inner`` family, and then the logit of the extra zeros' share."""

    compilable = False

    def __init__(self, inner: Family) -> None:
        assert inner.predictors is not None
        self.inner, self.name, own = inner, f"inflated {inner.name}", inner.predictors
        self.parameters = {**inner.parameters, INFLATION: PROBABILITY}
        self.support = inner.support if inner.support.discrete else _AMOUNTS
        self.bounds, self.most_gamma = (*inner.bounds, _NO_INFLATION), inner.most_gamma
        last = (0,) * len(own.directions[0]) + (1,)
        self.predictors = own._replace(
            directions=(*((*row, 0) for row in own.directions), last),
            others=(*own.others, INFLATION),
            longer_tail=own.longer_tail and f"inflated {own.longer_tail}",
            correction=0.0,
        )

    def is_zero(self, y: Real) -> Any:
        """The log of a zero amount stays far below all others, whatever is taken from it."""
        return y == 0 if self.support.discrete else y < _LOG_ZERO / 2

    def constants(self, theta: Array) -> Array:
        shares = -np.logaddexp(0.0, np.array([-theta[-1], theta[-1]]))
        return np.array(
            [*self.inner.constants(theta[:-1]), self.inner.log_norm(theta[:-1]), *shares]
        )

    def log_norm(self, theta: Array) -> Array:
        return np.zeros(theta.shape[1:])

    def units(self, theta: Array) -> Array:
        return np.concatenate((self.inner.units(theta[:-1]), np.ones_like(theta[-1:])))

    def terms(self, y: Real, constants: Any) -> Terms:
        return self._terms(y, constants, self.is_zero(y))

    def _terms(self, y: Real, constants: Any, zero: Any) -> Terms:
        log_norm, log_share, log_rest = constants[-3:]
        if not self.support.discrete:
            y = np.where(zero, 0.0, y)
        log_kernel, score, bends = self.inner.terms(y, constants[:-3])
        own = log_kernel + log_norm + log_rest
        if not self.support.discrete:
            own = np.where(zero, -np.inf, own)
        log_f = np.where(zero, np.logaddexp(own, log_share), own)
        # The chance that the row is the inner family's.
        real, share = np.where(zero, np.exp(own - log_f), 1.0), np.exp(log_share)
        score = tuple(np.where(real > 0, part, 0.0) for part in score)
        doubt, places, size = real * (1 - real), triangle(len(score)), len(score)
        upper: list[Real] = []
        for a in range(size):
            for b in range(a, size):
                bend = np.where(real > 0, bends[places[a, b]], 0.0)
                upper.append(real * bend - doubt * score[a] * score[b])
            upper.append(doubt * score[a])
        upper.append(share * (1 - share) - doubt)
        return log_f, (*(real * part for part in score), 1 - real - share), tuple(upper)

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # The inner family's own sums, with the term at zero exchanged for that of the mixture.
        inner, constants = self.inner.escort(theta[:-1], gamma), self.constants(theta)
        size, share = len(theta), np.exp(constants[-2])
        score = np.vstack((inner.score, -share))
        second, bend = np.zeros((2, size, size, len(gamma)))
        second[:-1, :-1], bend[:-1, :-1] = inner.score_cov, inner.negative_hessian
        bend[-1, -1] = share * (1 - share)
        mass = np.exp(inner.log_mass + gamma * constants[-3] + (1 + gamma) * constants[-1])
        sums = [mass, mass * score, mass * (second + linalg.outer(score)), mass * bend]
        for sign in (1, -1)[: 1 + self.support.discrete]:
            log_f, own, upper = self._terms(0 * gamma, constants, np.full(len(gamma), sign > 0))
            mass, score = sign * np.exp((1 + gamma) * log_f), np.array(own)
            parts = 1.0, score, linalg.outer(score), np.array(upper)[triangle(size)]
            sums = [total + mass * part for total, part in zip(sums, parts, strict=True)]
        score, second, bend = (part / sums[0] for part in sums[1:])
        return Escort(np.log(sums[0]), score, second - linalg.outer(score), bend)

    def starts(self, quantiles: Array) -> list[Array]:
        found = self.inner.starts(quantiles)
        return [np.vstack((start, np.full_like(start[0], _FIRST_LOGIT))) for start in found]

    def cdf(self, y: Array, theta: Array) -> Array:
        share = PROBABILITY.inverse(theta[-1])
        below = share + (1 - share) * self.inner.cdf(y, theta[:-1])
        return np.where(y < 0, 0.0, below) if self.support.discrete else below

    def sf(self, y: Array, theta: Array) -> Array:
        above = PROBABILITY.inverse(-theta[-1]) * self.inner.sf(y, theta[:-1])
        return np.where(y < 0, 1.0, above) if self.support.discrete else above

    def ppf(self, p: Array, theta: Array) -> Array:
        return self.isf(1 - p, theta)

    def isf(self, p: Array, theta: Array) -> Array:
        within = p / PROBABILITY.inverse(-theta[-1])
        found = self.inner.isf(np.where(within < 1, within, 0.5), theta[:-1])
        return np.where(within < 1, found, 0.0 if self.support.discrete else -np.inf)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        raise ValueError("SciPy has no distribution with extra zeros.")
