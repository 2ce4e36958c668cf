"""The negative binomial distribution, with variance mean + mean²/size."""

from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.families.bulk import shortest_half
from steadyfit.families.counting import Counting, node_steps
from steadyfit.families.density import Escort
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, UP_TO_INFINITY, Bound
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import (
    HALF_LOG_2PI,
    bent_log,
    log,
    log_ratio,
    scipy_special,
    stirling_error,
    stirling_slopes,
)

# Sums over the support leave out log probabilities below minus this.
_DEPTH = 32.0


class NegativeBinomial(Counting):
    name = "negative_binomial"
    most_gamma = policy.MOST_GAMMA_WITH_DF
    parameters = {"mean": ABOVE_ZERO, "size": UP_TO_INFINITY}
    predictors = Predictors("log", ((1, 0), (0, 1)), ("size",))
    bounds = (
        Bound(
            "size",
            -1,
            1e-12,
            "tends to a Poisson: the counts vary no more than a Poisson's do. Fit the poisson "
            "family, or fix the size.",
            is_family=True,
        ),
    )

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        # With h = 1/size, in a form that keeps its digits for huge means and as h nears 0.
        mean, h, unit = constants[0], constants[1], constants[2]
        excess, damped = (y - mean) / (1.0 + h * mean), mean / (1.0 + h * mean)
        t, by_h, twice_by_h = bent_log(excess, h)
        grown, above = 1.0 + h * y, y + 1.0
        errors = stirling_error(grown / h) - stirling_error(above)
        rise = log_ratio(above, damped * grown, excess + 1.0)
        log_kernel = t - y * rise - 0.5 * log(grown * above) + errors
        slope, bend = stirling_slopes(h / grown)
        ratio, share, square = excess / (1.0 + h * excess), y / grown, 1.0 / (grown * grown)
        first = excess * ratio + by_h - 0.5 * share + slope * square - constants[4]
        second = twice_by_h - excess * ratio * (ratio + damped) + 0.5 * share * share
        second = second + square * (bend * square - 2.0 * slope * share) - constants[5]
        in_size = -unit * unit * (second + first / (1.0 + h))
        negative_hessian = (damped * (1.0 + h * excess), unit * excess * damped, in_size)
        return log_kernel + constants[3], (excess, unit * first), negative_hessian

    def constants(self, theta: Array) -> Array:
        mean, h = _mean_and_dispersion(theta)
        # In a regression, all the rows may share their size.
        shared = h[..., :1] if h.ndim and (h == h[..., :1]).all() else h
        offset = 1 - HALF_LOG_2PI - stirling_error(1 / shared) - self.log_norm(theta)
        slopes = (slope + 0 * h for slope in stirling_slopes(shared))
        return np.array([mean, h, h + 1 / mean, offset, *slopes])

    def log_norm(self, theta: Array) -> Array:
        # About the log probability at the mode, which for sizes below 1 is at 0.
        mean, h = _mean_and_dispersion(theta)
        return np.maximum(
            -0.5 * np.log1p(2 * np.pi * mean * (1 + h * mean)), -np.log1p(h * mean) / h
        )

    def units(self, theta: Array) -> Array:
        mean, h = _mean_and_dispersion(theta)
        return np.array([np.ones_like(h), (h + 1 / mean) / (1 + h)])

    def mean_sd_skew(self, theta: Array) -> tuple[Array, Array, Array]:
        mean, h = _mean_and_dispersion(theta)
        sd = np.sqrt(mean * (1 + h * mean))
        return mean, sd, (1 + 2 * h * mean) / sd

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        values, widths = spaced_counts(*_mean_and_dispersion(theta), gamma)
        return values, widths * np.exp(self.log_density(values, theta[:, :, None]))

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # One more power of the kernel stands for the nodes' probabilities, and saves a pass.
        values, widths = spaced_counts(*_mean_and_dispersion(theta), gamma)
        found = self.moments(theta, 1 + gamma, values, widths, np.arange(len(gamma)), compiled)
        log_mass = np.log(found.mass) + self.log_norm(theta)
        return Escort(log_mass, found.score, found.score_cov, found.negative_hessian)

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [_matching(centre + 0.3 + 0.3 * spread, spread / 0.6)]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [_matching(mean, sd)]

    def cdf(self, y: Array, theta: Array) -> Array:
        mean, h = _mean_and_dispersion(theta)
        return np.where(y < 0, 0.0, scipy_special().betainc(1 / h, y + 1, 1 / (1 + h * mean)))

    def sf(self, y: Array, theta: Array) -> Array:
        mean, h = _mean_and_dispersion(theta)
        return np.where(y < 0, 1.0, scipy_special().betainc(y + 1, 1 / h, h / (h + 1 / mean)))

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        mean, h = _mean_and_dispersion(theta)
        return rng.poisson(rng.gamma(1 / h, h * mean, shape)).astype(float)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        if params["size"] > 1e9:
            # SciPy's probability of success would round to 1.
            return stats.poisson(params["mean"])
        return stats.nbinom(params["size"], params["size"] / (params["size"] + params["mean"]))


def spaced_counts(mean: Array, h: Array, gamma: Array) -> tuple[Array, Array]:
    """Return values, and how many counts each stands for, to sum over a long tail in few terms.

    Away from 0 the sum equals an integral, which may be taken on the log scale. Where 0 matters,
    the values begin as the counts themselves and then spread out smoothly.
    """
    mean, h, tilted = mean[:, None], h[:, None], 1 + gamma[:, None]
    depth, variation = _DEPTH / np.minimum(tilted, 1), np.sqrt(h + 1 / mean)
    reach = np.sqrt(2 * depth) * variation + depth * variation**2
    last, clear_of_zero = mean * (1 + reach), np.log1p(h * mean) / h > depth
    per_e_fold = 1.2 * np.sqrt(np.maximum(tilted, 1)) / variation + 2.5
    e_folds = reach + np.log1p(reach)
    from_zero = np.minimum(last + 1, per_e_fold * (3.3 + np.log(last / per_e_fold + 2)))
    steps = node_steps(np.where(clear_of_zero, per_e_fold * e_folds, from_zero))
    growth = steps / per_e_fold
    onset = np.exp(3.3 - growth)
    added = np.exp(growth - 3.3 - onset)
    logged = mean * np.exp(growth - reach)
    values = np.where(clear_of_zero, logged, steps + per_e_fold * np.where(steps > 0, added, 0.0))
    widths = np.where(clear_of_zero, logged / per_e_fold, 1 + added * (1 + onset))
    # Other entries may need more nodes than this one does.
    spare = values > 4 * last + 8
    return np.where(spare, np.ceil(last), values), np.where(spare, 0.0, widths)


def _mean_and_dispersion(theta: Array) -> tuple[Array, Array]:
    return np.exp(theta[0]), np.maximum(np.expm1(theta[1]), 1e-13)


def _matching(mean: Array, sd: Array) -> Array:
    return np.array([np.log(mean), np.log1p(np.maximum((sd / mean) ** 2 - 1 / mean, 0.2 / mean))])
