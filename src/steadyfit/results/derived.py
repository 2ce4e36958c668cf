"""Quantiles and tail probabilities of a fit, with their uncertainty."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.columns import as_points
from steadyfit.inference.covariance import check_level, critical_value
from steadyfit.methods import check_choice
from steadyfit.models.variable.errors import spread_of
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.intervals import likelihood_limits
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special


class Estimate(NamedTuple):
    """A fitted quantity with its standard error and interval, beside what all the rows show."""

    value: Any
    se: Any
    low: Any
    high: Any
    observed: Any


def quantile(core: FittedColumn, p: Any, level: float, side: str) -> Estimate:
    check_choice("side", side, ("both", "lower", "upper"))
    check_level(level)
    if side != "both" and level <= 0.5:
        raise ValueError(f"The level of a one-sided bound must be above 0.5, not {level!r}.")
    level, probabilities = level if side == "both" else 2 * level - 1, as_points(p)
    if not ((probabilities > 0) & (probabilities < 1)).all():
        raise ValueError(f"A quantile's probability must lie between 0 and 1, not {p!r}.")
    model, fit = core.spec.population, core.estimates
    family, support, critical = model.family, model.family.support, critical_value(level, fit.df)[0]

    def working(theta: Array) -> Array:
        return family.ppf(probabilities[:, None], theta)

    def natural(theta: Array) -> Array:
        return support.from_working(working(theta))

    def one(theta: Array, which: Array) -> Array:
        return family.ppf(probabilities[which], theta)

    reach, centre = critical * support.discrete, working(fit.theta)[:, 0]
    half_width = critical * spread_of(working, model, fit.theta, fit.cov, reach)
    low, high = centre - half_width, centre + half_width
    if support.discrete:
        low, high = np.maximum(np.floor(low), family.ppf(np.array(1e-12), fit.theta)), np.ceil(high)
    else:
        found = likelihood_limits(core.estimator, core.data, fit, one, len(centre), level)[:, :, 0]
        low, high = np.where(np.isnan(found), [low, high], found)
    low = np.full_like(low, 0.0 if support.discrete else -np.inf) if side == "upper" else low
    high = np.full_like(high, np.inf) if side == "lower" else high
    value, low, high = (support.from_working(y) for y in (centre, low, high))
    se = spread_of(natural, model, fit.theta, fit.cov, reach)
    return _shaped_like(
        p, value, se, low, high, _observed(core, core.rows.quantiles, probabilities)
    )


def tail(core: FittedColumn, x: Any, level: float) -> Estimate:
    thresholds, model, fit = as_points(x), core.spec.population, core.estimates
    if np.isnan(thresholds).any():
        raise ValueError("The threshold of a tail probability must be a number, not NaN.")
    family, special, critical = model.family, scipy_special(), critical_value(level, fit.df)
    y = family.support.threshold(thresholds)[:, None]

    def score(theta: Array) -> Array:
        # On the normal score the estimate is nearly normal, however far out the threshold.
        lower, upper = family.cdf(y, theta), family.sf(y, theta)
        return np.where(upper < 0.5, special.ndtri(upper), -special.ndtri(lower))

    centre = score(fit.theta)[:, 0]
    spread = np.nan_to_num(spread_of(score, model, fit.theta, fit.cov), posinf=0.0)
    se = spread * np.exp(-0.5 * centre**2) / np.sqrt(2 * np.pi)
    low, high = (special.ndtr(centre + sign * critical * spread) for sign in (-1, 1))
    observed = _observed(core, core.rows.count_above, thresholds) / core.data.n[0]
    return _shaped_like(x, family.sf(y, fit.theta)[:, 0], se, low, high, observed)


def _observed(core: FittedColumn, measure: Callable[[Array], Array], at: Array) -> Array:
    core.rows.check_unchanged()
    # A truncated sample is no witness to the whole distribution.
    return measure(at) if core.spec.truncated is None else np.full(len(at), np.nan)


def _shaped_like(argument: Any, *fields: Array) -> Estimate:
    if np.ndim(argument) == 0:
        return Estimate(*(float(field[0]) for field in fields))
    return Estimate(*(field.reshape(np.shape(argument)) for field in fields))
