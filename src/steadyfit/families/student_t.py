"""Student's t distribution, with a location and a scale."""

import math
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, REAL, UNBOUNDED, UP_TO_INFINITY, Bound
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import bent_log, log_rising, scipy_special

# A double-exponential rule, which suits every df and needs no quantiles.
_STEPS, _STEP = np.linspace(-5.25, 5.25, 85, retstep=True)
_NODES = np.sinh(np.sinh(_STEPS))
_WIDTHS = _STEP * np.cosh(np.sinh(_STEPS)) * np.cosh(_STEPS)
_MOST_DF, _LEAST_DF, _FIRST_DF = 1e4, 0.2, 4.0


class StudentT(Family):
    name = "student_t"
    parameters = {"location": UNBOUNDED, "scale": ABOVE_ZERO, "df": UP_TO_INFINITY}
    support = REAL
    most_gamma = policy.MOST_GAMMA_WITH_DF
    predictors = Predictors("identity", ((1, 0, 0), (0, 1, 0), (0, 0, 1)), ("scale", "df"))
    bounds = (
        Bound(
            "df",
            -1,
            math.log1p(1 / _MOST_DF),
            "tends to a normal: the tails are too light for any finite df. Fit the normal family, "
            "or fix df.",
            is_family=True,
        ),
        Bound(
            "df",
            1,
            math.log1p(1 / _LEAST_DF),
            f"runs to a df below {_LEAST_DF}, a spike with tails that cover anything. Look for "
            "tied or wild values, or fix df.",
        ),
    )

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        z, h = (y - constants[0]) * constants[1], constants[2]  # h is 1/df
        square, rise = z * z, 1.0 + h
        t, by_h, twice_by_h = bent_log(square, h)
        shrink = 1.0 / (1.0 + h * square)
        weight = rise * shrink
        slope, stretch = weight * z, weight * square
        by_df = constants[3] - 0.5 * rise * (t + rise * by_h)
        cross = stretch - 1.0
        in_df = rise * rise * (by_h + 0.5 * rise * twice_by_h) - constants[4] - by_df
        in_location = (weight * (2.0 * shrink - 1.0), 2.0 * slope * shrink, slope * cross)
        negative_hessian = in_location + (2.0 * stretch * shrink, stretch * cross, in_df)  # noqa: RUF005
        return -0.5 * rise * t, (slope, cross, by_df), negative_hessian

    def constants(self, theta: Array) -> Array:
        h = np.expm1(theta[2])
        _, first, second = log_rising(0.5, 2 * h)
        rise = 2 * (1 + h)
        return np.array([theta[0], np.exp(-theta[1]), h, rise * first, rise * rise * second])

    def log_norm(self, theta: Array) -> Array:
        df = _df(theta)
        return -scipy_special().betaln(0.5, 0.5 * df) - 0.5 * np.log(df) - theta[1]

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        units[0] = np.exp(theta[1])
        return units

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        theta = theta[:, :, None]
        df = _df(theta)
        log_density = self.log_norm(theta) + theta[1] - 0.5 * (df + 1) * np.log1p(_NODES**2 / df)
        return theta[0] + np.exp(theta[1]) * _NODES, _WIDTHS * np.exp(log_density)

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [_guess(centre, spread / 0.74, _FIRST_DF)]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [_guess(mean, sd, 30.0)]

    def cdf(self, y: Array, theta: Array) -> Array:
        return scipy_special().stdtr(_df(theta), (y - theta[0]) * np.exp(-theta[1]))

    def sf(self, y: Array, theta: Array) -> Array:
        return scipy_special().stdtr(_df(theta), (theta[0] - y) * np.exp(-theta[1]))

    def ppf(self, p: Array, theta: Array) -> Array:
        return theta[0] + _deviation(p, theta)

    def isf(self, p: Array, theta: Array) -> Array:
        return theta[0] - _deviation(p, theta)

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        return theta[0] + np.exp(theta[1]) * rng.standard_t(_df(theta), shape)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.t(params["df"], params["location"], params["scale"])


def _df(theta: Array) -> Array:
    return UP_TO_INFINITY.inverse(theta[2])


def _deviation(p: Array, theta: Array) -> Array:
    return np.exp(theta[1]) * np.copysign(scipy_special().stdtrit(_df(theta), p), p - 0.5)


def _guess(location: Array, scale: Array, df: float) -> Array:
    return np.array([location, np.log(scale), np.full_like(scale, math.log1p(1 / df))])
