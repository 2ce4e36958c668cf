"""The arithmetic of derived quantities.

Each function returns the value, its error, and the lower and the upper limit, by entry and fit.
For peaks, probabilities are among the excesses.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from steadyfit.inference.covariance import critical_value
from steadyfit.models.variable import quantities, tolerance
from steadyfit.models.variable.fitted import tails_at
from steadyfit.models.variable.laws import Laws
from steadyfit.models.variable.quantities import extremes, spread
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly

Fields = tuple[Array, ...]
_OUTWARD = np.array([-1.0, 1.0])[:, None, None]


def quantile(
    laws: Laws, p: Array, level: float, side: str, from_likelihood: Callable[[Array, float], Array]
) -> Fields:
    """Limits are Wald's where ``from_likelihood`` gives NaN."""
    level = level if side == "both" else 2 * level - 1
    family = laws.spec.population.family
    support = family.support

    def at(shares: Array) -> Array:
        return support.from_working(family.ppf(shares, laws.theta))

    value, se, limits = wald_quantiles(laws, p, level)
    found = from_likelihood(np.nan_to_num(p, nan=0.5), level)
    limits = np.where(np.isnan(found + p), limits, found)
    se, (low, high) = _with_unsure_share(laws, at, p, level, value, se, limits)
    least = support.from_working(np.array(0.0 if support.discrete else -np.inf))
    low = 0 * value + least if side == "upper" else low
    high = 0 * value + support.from_working(np.array(np.inf)) if side == "lower" else high
    return value + laws.origin, se, low + laws.origin, high + laws.origin


def tail(laws: Laws, thresholds: Array, level: float) -> Fields:
    family = laws.spec.population.family
    y = family.support.threshold(thresholds - laws.origin)[:, None]
    value, se, limits = _chance(
        laws, lambda theta: (family.cdf(y, theta), family.sf(y, theta)), level
    )
    if (peaks := laws.peaks) is not None:
        error, logs = _error_of_log_share(laws), np.log(limits / value)
        reach = np.hypot(logs, critical_value(level, laws.df) * error)
        limits = np.where(value > 0, value * np.exp(_OUTWARD * reach), limits)
        value, se, limits = (a * peaks.share for a in (value, np.hypot(se, value * error), limits))
    return value, se, *limits.clip(max=1)


def mean_above(laws: Laws, p: Array, level: float) -> Array:
    """``p`` has one entry a fit."""
    family = laws.spec.population.family
    found = extremes(lambda at, fits: quantities.mean_above(family, p[fits], at)[None], laws, level)
    return np.where(laws.found & ~np.isnan(p), found, np.nan)


def tail_mean(laws: Laws, p: Array, level: float) -> Fields:
    family = laws.spec.population.family

    def at(shares: Array) -> Array:
        return np.array([quantities.mean_above(family, own, laws.theta) for own in shares])

    found = np.reshape([mean_above(laws, shares, level) for shares in p], (-1, 4, len(laws)))
    value, se, *ends = found.swapaxes(0, 1)
    se, limits = _with_unsure_share(laws, at, p, level, value, se, np.array(ends))
    return value + laws.origin, se, *(limits + laws.origin)


def tolerance_limits(laws: Laws, content: float, confidence: float, two_sided: bool) -> Array:
    """Return only the limits. A one-sided one is NaN unless it is exact."""
    family = laws.spec.population.family
    if two_sided:
        score = tolerance.two_sided_score(laws, content, confidence)
    else:
        score = tolerance.one_sided_score(tolerance.exact_rows(laws), content, confidence)
    tail = scipy_special().ndtr(-np.nan_to_num(score)).clip(1e-300)
    ends = [family.support.from_working(f(tail, laws.theta)) for f in (family.ppf, family.isf)]
    return np.where(np.isnan(score), np.nan, ends)


def capability(laws: Laws, ends: Array, level: float) -> list[Iterable[Array]]:
    """Return Cp, Cpk and the share that lies beyond ``ends``."""
    family = laws.spec.population.family
    support = family.support

    def reach(theta: Array) -> Array:
        return support.from_working(family.at_normal_scores(np.array([-3.0, 0, 3]), theta)).T

    def cp(theta: Array, _: Array) -> Array:
        width = ends[1] - ends[0] if np.isfinite(ends).all() else np.nan
        return width / np.ptp(reach(theta), axis=0, keepdims=True)

    def cpk(theta: Array, _: Array) -> Array:
        low, mid, high = reach(theta)
        return np.minimum((mid - ends[0]) / (mid - low), (ends[1] - mid) / (high - mid))[None]

    # A count on the lower limit is within it.
    below = np.nextafter(ends[0], -np.inf) if support.discrete else ends[0]
    y = np.where(np.isinf(ends), ends, support.threshold(np.array([below, ends[1]])))

    def outside(theta: Array) -> tuple[Array, Array]:
        (low, _), (_, high) = tails_at(family, y[:, None] + 0 * theta[0], theta)
        return 1 - (low + high)[None], (low + high)[None]

    value, se, limits = _chance(laws, outside, level)
    return [extremes(cp, laws, level), extremes(cpk, laws, level), (value, se, *limits)]


@quietly
def wald_quantiles(laws: Laws, p: Array, level: float) -> tuple[Array, Array, Array]:
    """Return the family's quantiles, their errors, and limits symmetric on the working scale."""
    family, critical = laws.spec.population.family, critical_value(level, laws.df)
    support, known = family.support, np.nan_to_num(p, nan=0.5)

    def working(theta: Array, fits: Array) -> Array:
        return family.ppf(known[:, fits], theta)

    def natural(theta: Array, fits: Array) -> Array:
        return support.from_working(working(theta, fits))

    reach = critical * support.discrete
    centre = np.where(laws.found & ~np.isnan(p), working(laws.theta, np.arange(len(laws))), np.nan)
    low, high = centre + _OUTWARD * critical * spread(working, laws, reach)
    if support.discrete:
        low, high = (
            np.maximum(np.floor(low), family.ppf(np.array(1e-12), laws.theta)),
            np.ceil(high),
        )
    se = np.where(np.isnan(centre), np.nan, spread(natural, laws, reach))
    return support.from_working(centre), se, support.from_working(np.array([low, high]))


def _chance(
    laws: Laws, tails: Callable[[Array], tuple[Array, Array]], level: float
) -> tuple[Array, Array, Array]:
    """Return a probability, its error and limits; ``tails`` gives its complement and itself."""
    special = scipy_special()

    def score(theta: Array, _: Any = None) -> Array:
        # On the normal score the estimate is nearly normal, however far out the threshold.
        lower, upper = tails(theta)
        return np.where(upper < 0.5, special.ndtri(upper), -special.ndtri(lower))

    centre, error = score(laws.theta), np.nan_to_num(spread(score, laws), posinf=0.0)
    se = error * np.exp(-0.5 * centre**2) / np.sqrt(2 * np.pi)
    limits = special.ndtr(centre + _OUTWARD * critical_value(level, laws.df) * error)
    return tails(laws.theta)[1], se, limits


def _error_of_log_share(laws: Laws) -> Array:
    assert laws.peaks is not None
    return np.sqrt((1 - laws.peaks.share) / (laws.peaks.share * laws.peaks.rows))


def _with_unsure_share(
    laws: Laws,
    at: Callable[[Array], Array],
    p: Array,
    level: float,
    value: Array,
    se: Array,
    limits: Array,
) -> tuple[Array, Array]:
    """Add, in squares, the error from not knowing how often a threshold is exceeded."""
    if laws.peaks is None:
        return se, limits
    nudge = 1e-3
    rise = (at(1 - (1 - np.nan_to_num(p, nan=0.5)) * np.exp(-nudge)) - value) / nudge
    error = np.nan_to_num(rise * _error_of_log_share(laws))
    reach = np.hypot(limits - value, critical_value(level, laws.df) * error)
    return np.hypot(se, error), np.where(np.isinf(value), limits, value + _OUTWARD * reach)
