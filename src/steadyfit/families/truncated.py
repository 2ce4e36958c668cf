"""A family seen through a window: values outside it were never recorded."""

import dataclasses
import functools
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.density import DERIVATIVES, Escort
from steadyfit.families.remembered import remembered
from steadyfit.families.segments import integer_grid, working_span
from steadyfit.families.support import Support
from steadyfit.numerics import Array, Real
from steadyfit.numerics.power_sums import Moments, Terms


class Truncated(Family):
    """``inner``, given that x lies from ``low`` to ``high``."""

    compilable = False

    def __init__(self, inner: Family, low: float, high: float) -> None:
        self.inner, self.name, self.parameters = inner, inner.name, inner.parameters
        self.bounds, self.smooth, self.threshold_parameter = (
            inner.bounds,
            inner.smooth,
            inner.threshold_parameter,
        )
        self.numeric, self.most_gamma = inner.numeric, inner.most_gamma
        self.moving_end, self.endless, self.chart = inner.moving_end, inner.endless, inner.chart
        self.terms, self.limits = self._centred_terms, (low, high)
        self.support = _narrowed(inner.support, low, high)
        with np.errstate(all="ignore"):
            self.window = np.array(working_span(inner.support, np.array(low), np.array(high)))
        if not self.window[0] < self.window[1]:
            raise ValueError(
                f"The {inner.name} family needs {inner.support.description}, and "
                f"truncated=({low:g}, {high:g}) allows none."
            )

    def _centred_terms(self, y: Real, constants: Any) -> Terms:
        size = len(self.parameters)
        added = size + size * (size + 1) // 2
        log_kernel, score, negative_hessian = self.inner.terms(y, constants[:-added])
        shifted = [
            a - b for a, b in zip((*score, *negative_hessian), constants[-added:], strict=True)
        ]
        return log_kernel, tuple(shifted[:size]), tuple(shifted[size:])

    def constants(self, theta: Array) -> Array:
        size = len(theta)
        added = np.zeros((size + size * (size + 1) // 2, *theta.shape[1:]))
        if DERIVATIVES.get():
            # The derivatives of log P(window) are the window's own moments of the inner score.
            moments = self._inner_moments(theta.reshape(size, -1))
            excess = (moments.negative_hessian - moments.score_cov)[np.triu_indices(size)]
            added = np.concatenate((moments.score, excess)).reshape(added.shape)
        return np.concatenate((self.inner.constants(theta), added))

    @remembered
    def _inner_moments(self, theta: Array) -> Moments:
        entries = np.arange(theta.shape[1])
        plain = 0.0 * entries
        return self.inner.moments(theta, plain, *self.nodes(theta, plain), entries, False)

    def log_kernel(self, y: Array, theta: Array) -> Array:
        return self.inner.log_kernel(y, theta)

    def log_norm(self, theta: Array) -> Array:
        return self.inner.log_norm(theta) - np.log(
            self._between(self.window[0], self.window[1], theta)
        )

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        if not self.support.discrete:
            return self._continuous_nodes(theta)
        values, _ = integer_grid(self.inner, theta, *self.window)
        weights = np.exp(self.inner.log_kernel(values, theta[:, :, None]))
        weights[values > self.window[1]] = 0.0
        return values, weights / weights.sum(axis=1, keepdims=True)

    @remembered
    def _continuous_nodes(self, theta: Array) -> tuple[Array, Array]:
        return self.inner.nodes_within(theta, self.window) or super().nodes(theta, 0 * theta[0])

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        if DERIVATIVES.get() and not np.count_nonzero(gamma):
            moments = self._inner_moments(theta)
            cov = moments.score_cov
            escort = Escort(np.log(moments.mass), 0 * moments.score, cov.copy(), cov)
        else:
            escort = super().escort(theta, gamma)
        if self.threshold_parameter is not None:
            row = list(self.parameters).index(self.threshold_parameter)
            escort.score_cov[row, row] = 1.0
        return escort

    def _tails_at(self, y: Array, theta: Array) -> tuple[Array, Array]:
        y = np.floor(y) if self.support.discrete else y
        if np.ndim(y) == 0 and np.isinf(y):
            return 0 * theta[0] + (y > 0), 0 * theta[0] + (y < 0)
        lower, upper = self.inner.cdf_and_sf(np.where(np.isinf(y), 0.0, y), theta)
        return np.where(np.isinf(y), y > 0, lower), np.where(np.isinf(y), y < 0, upper)

    def _between(self, low: Array, high: Array, theta: Array) -> Array:
        (below, from_low), (to_high, above) = (self._tails_at(y, theta) for y in (low, high))
        return np.where(below < 0.5, to_high - below, from_low - above)

    def cdf(self, y: Array, theta: Array) -> Array:
        low, high = self.window
        return self._between(low, np.clip(y, low, high), theta) / self._between(low, high, theta)

    def sf(self, y: Array, theta: Array) -> Array:
        low, high = self.window
        return self._between(np.clip(y, low, high), high, theta) / self._between(low, high, theta)

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._quantile(p, 1 - p, theta)

    def isf(self, p: Array, theta: Array) -> Array:
        return self._quantile(1 - p, p, theta)

    def _quantile(self, lower: Array, upper: Array, theta: Array) -> Array:
        low, high = self.window
        mass = self._between(low, high, theta)
        lower = self._tails_at(low, theta)[0] + lower * mass
        upper = self._tails_at(high, theta)[1] + upper * mass
        from_below, from_above = np.minimum(lower, 0.5), np.minimum(upper, 0.5)
        y = np.where(
            lower < upper, self.inner.ppf(from_below, theta), self.inner.isf(from_above, theta)
        )
        inset = 0.5 * self.support.discrete
        return y.clip(low + inset, high - inset)

    def starts(self, quantiles: Array) -> list[Array]:
        return self.inner.starts(quantiles)

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return self.inner.plain_starts(mean, sd, reach)

    def jagged(self, theta: Array) -> Array:
        return self.inner.jagged(theta)

    def run_out(self, theta: Array) -> Array:
        return self.inner.run_out(theta)

    def remarks(self, theta: Array, errors: Array, quantiles: Array | None, n: float) -> list[str]:
        return self.inner.remarks(theta, errors, None, n)

    def units(self, theta: Array) -> Array:
        return self.inner.units(theta)

    def to_params(self, theta: Array) -> Array:
        return self.inner.to_params(theta)

    def to_theta(self, params: Array) -> Array:
        return self.inner.to_theta(params)

    def slopes(self, theta: Array) -> Array:
        return self.inner.slopes(theta)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return self.inner.frozen(stats, **params)


# Families that share a support share the work of preparing a sample.
@functools.lru_cache(maxsize=32)
def _narrowed(support: Support, low: float, high: float) -> Support:
    return dataclasses.replace(
        support,
        description=f"{support.description}, here truncated to {low:g} to {high:g}",
        to_working=functools.partial(_within, support, low, high),
    )


def _within(support: Support, low: float, high: float, x: Array) -> Array:
    return np.where(x < low, -np.inf, np.where(x > high, np.inf, support.to_working(x)))
