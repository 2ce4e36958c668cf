"""Quantiles and tail probabilities of a fit, with their uncertainty."""

from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.columns import as_points
from steadyfit.data.rows import Rows
from steadyfit.engine.estimates import Estimates
from steadyfit.engine.inference import spread_of
from steadyfit.engine.model import Model
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# Secants this short, in standard errors, give the delta method.
_TANGENT = 1e-3


class Estimate(NamedTuple):
    """A fitted quantity with its standard error and interval, beside what all the rows show."""

    value: Any
    se: Any
    low: Any
    high: Any
    observed: Any


def quantile(model: Model, fit: Estimates, rows: Rows, n: int, p: Any, critical: float) -> Estimate:
    probabilities = as_points(p)
    if not ((probabilities > 0) & (probabilities < 1)).all():
        raise ValueError(f"A quantile's probability must lie between 0 and 1, not {p!r}.")
    family, support = model.family, model.family.support

    def working(theta: Array) -> Array:
        return family.ppf(probabilities[:, None], theta)

    def natural(theta: Array) -> Array:
        return support.from_working(working(theta))

    reach = critical if support.discrete else _TANGENT
    centre = working(fit.theta)[:, 0]
    half_width = critical * spread_of(working, model, fit.theta, fit.cov, reach)
    low, high = centre - half_width, centre + half_width
    if support.discrete:
        low, high = np.maximum(np.floor(low), family.ppf(np.array(1e-12), fit.theta)), np.ceil(high)
    value, low, high = (support.from_working(y) for y in (centre, low, high))
    se = spread_of(natural, model, fit.theta, fit.cov, reach)
    return _shaped_like(p, value, se, low, high, rows.quantiles(probabilities))


def tail(model: Model, fit: Estimates, rows: Rows, n: int, x: Any, critical: float) -> Estimate:
    thresholds = as_points(x)
    if np.isnan(thresholds).any():
        raise ValueError("The threshold of a tail probability must be a number, not NaN.")
    family, special = model.family, scipy_special()
    y = family.support.threshold(thresholds)[:, None]

    def score(theta: Array) -> Array:
        # On the normal score the estimate is nearly normal, however far out the threshold.
        lower, upper = family.cdf(y, theta), family.sf(y, theta)
        return np.where(upper < 0.5, special.ndtri(upper), -special.ndtri(lower))

    centre = score(fit.theta)[:, 0]
    spread = np.nan_to_num(spread_of(score, model, fit.theta, fit.cov, _TANGENT), posinf=0.0)
    se = spread * np.exp(-0.5 * centre**2) / np.sqrt(2 * np.pi)
    low, high = (special.ndtr(centre + sign * critical * spread) for sign in (-1, 1))
    observed = rows.count_above(thresholds) / n
    return _shaped_like(x, family.sf(y, fit.theta)[:, 0], se, low, high, observed)


def _shaped_like(argument: Any, *fields: Array) -> Estimate:
    if np.ndim(argument) == 0:
        return Estimate(*(float(field[0]) for field in fields))
    return Estimate(*(field.reshape(np.shape(argument)) for field in fields))
