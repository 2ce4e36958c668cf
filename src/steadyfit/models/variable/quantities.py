"""Functions of fitted distributions, and the range of each over a confidence region."""

from collections.abc import Callable

import numpy as np

from steadyfit.families.base import Family
from steadyfit.inference.covariance import critical_value
from steadyfit.models.variable.laws import Laws
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special

# Maps ``theta`` and each column's fit to values by quantity and column.
Quantity = Callable[[Array, Array], Array]

# A trapezoid rule over normal scores, out to where tail probabilities underflow.
_STEPS = np.linspace(-3.15, 3.15, 127)
_SCORES = 3.0 * np.sinh(_STEPS)
_WEIGHTS = np.cosh(_STEPS) * np.exp(-0.5 * _SCORES**2)
_WEIGHTS /= _WEIGHTS.sum()
_TURNS = 3
_MOST_COUNTS = 2048
_COLUMNS_AT_ONCE = 2048


def slopes(
    function: Quantity, laws: Laws, steps: Array | float = 0.0, reach: Array | float = 0.0
) -> Array:
    """Return the change for one standard error along each axis, by quantity, axis and fit.

    Secants over ``reach`` standard errors stand for derivatives, so that a function with steps has
    some too. They are never so short that the rounding of a large offset would swallow them.
    """
    spec, (size, _, count) = laws.spec, laws.axes.shape
    rounding = np.fmax.reduce(spec.resolution(laws.theta) / np.sqrt(linalg.diagonal(laws.cov)))
    reach = np.fmax(reach, np.clip(1e3 * np.nan_to_num(rounding), 1e-3, 1.0))
    fits, centre = np.tile(np.arange(count), size), np.broadcast_to(steps, (size, count))[:, None]
    up, down = (
        function(spec.move(laws.theta[:, fits], (centre + way).reshape(size, -1)), fits)
        for way in (reach * laws.axes, -reach * laws.axes)
    )
    return (up - down).reshape(-1, size, count) / (2 * reach)


def spread(function: Quantity, laws: Laws, reach: Array | float = 0.0) -> Array:
    """Return standard errors by the delta method, by quantity and fit."""
    return np.hypot.reduce(slopes(function, laws, reach=reach), axis=1, initial=0.0)


def extremes(function: Quantity, laws: Laws, level: float) -> Array:
    """Return one quantity's value, standard error and limits, for each fit.

    The limits are its least and greatest values over the ellipsoid that gives each parameter its
    own interval. Unlike value ± error, they do not depend on the quantity's scale.
    """
    fits, radius = np.arange(len(laws)), critical_value(level, laws.df)
    value, first = function(laws.theta, fits)[0], slopes(function, laws)[0]
    limits = []
    for side, further in ((-1, np.fmin), (1, np.fmax)):
        limit, steps = value, np.zeros(laws.se.shape)
        for turn in range(_TURNS if laws.spec.size > 1 else 1):
            slope = slopes(function, laws, steps)[0] if turn else first
            way = np.nan_to_num(slope / np.hypot.reduce(slope, axis=0, initial=0.0))
            steps = side * radius * (laws.axes * way).sum(axis=1)
            limit = further(limit, function(laws.spec.move(laws.theta, steps), fits)[0])
        # An infinite value has no slope, so the way to a finite one is sought along each axis.
        for axis in [*laws.axes.swapaxes(0, 1), *-laws.axes.swapaxes(0, 1)] * _is_lost(first, laws):
            limit = further(limit, function(laws.spec.move(laws.theta, radius * axis), fits)[0])
        limits.append(limit)
    return np.array([value, np.hypot.reduce(first, axis=0, initial=0.0), *limits])


def _is_lost(slope: Array, laws: Laws) -> bool:
    return bool((~np.isfinite(slope).all(axis=0) & laws.found).any())


def mean_above(family: Family, p: Array, theta: Array) -> Array:
    """Return the mean of each distribution beyond its quantile at p; infinite if there is none."""
    if (count := theta.shape[1]) > _COLUMNS_AT_ONCE:
        halves = slice(count // 2), slice(count // 2, count)
        return np.concatenate([mean_above(family, p[half], theta[:, half]) for half in halves])
    if family.support.discrete:
        return _mean_of_counts(family, p, theta)
    tails, at = scipy_special().ndtr(-np.abs(_SCORES)) * (1 - p[:, None]), theta[:, :, None]
    low = _SCORES < 0
    y = np.hstack((family.ppf(p[:, None] + tails[:, low], at), family.isf(tails[:, ~low], at)))
    x = family.support.from_working(y)
    centre = x[:, [len(_SCORES) // 2]]
    terms = (x - centre) * _WEIGHTS
    # Quantiles may overflow far out. The sum converges if its last finite terms are negligible.
    known = np.isfinite(terms)
    terms, fits = np.where(known, terms, 0.0), np.arange(count)
    ends = terms[fits, known.argmax(axis=1)], terms[fits, -1 - known[:, ::-1].argmax(axis=1)]
    size = 1e-4 * np.abs(terms).sum(axis=1)
    endless = sum(np.where(np.abs(end) > size, end * np.inf, 0.0) for end in ends)
    return centre[:, 0] + terms.sum(axis=1) + endless


def _mean_of_counts(family: Family, p: Array, theta: Array) -> Array:
    """Sum the survival function; over a wide range it is smooth, and odd strides suffice."""
    first = np.nan_to_num(family.ppf(np.maximum(p, 1e-15), theta))
    span = np.nan_to_num(family.isf(1e-15 * (1 - p), theta) - first, posinf=1e18) + 1
    total, start = np.zeros(len(p)), np.zeros(len(p))
    while (start < span).any():
        # Strides grow with the distance covered, since a long tail changes ever more slowly.
        stride = 2 * np.floor(np.minimum(start, span - start).clip(0) / _MOST_COUNTS / 2) + 1
        count = int(np.clip(((span - start) / stride).max() + 1, 1, _MOST_COUNTS))
        counts = (first + start)[:, None] + np.floor(stride[:, None] * (np.arange(count) + 0.5))
        total += stride * family.sf(counts, theta[:, :, None]).sum(axis=1)
        start += stride * count
    return first + total / (1 - p)
