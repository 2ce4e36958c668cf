"""The part in the objective of rows that are censored, or that entered late.

A censored row stands for the values in its interval, as the fit itself spreads them: its weight
and its score are their averages. So the estimate is consistent at any q, whatever the censoring,
and at q = 1 it is that of maximum likelihood.
"""

from typing import NamedTuple

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.density import Density
from steadyfit.models.variable.interval_sums import interval_terms
from steadyfit.numerics import Array, Real
from steadyfit.numerics.special import scipy_special

# Gauss and Hermite's rule in the normal score of the probability within an interval.
# Under mild weights the short one is as good as the rows' own error; plain fits get every digit.
_LONG, _SHORT = (np.array(np.polynomial.hermite_e.hermegauss(k))[:, :, None] for k in (16, 7))
_NO_END = np.full((1, 1), np.inf)
_MILD = 0.15
# With less probability than this, an interval is all but its end nearest to the bulk.
_LEAST_PROBABILITY = 1e-280


class Kernel(NamedTuple):
    """A density's ``terms``, by entry and row."""

    log: Array
    score: list[Real]
    negative_hessian: list[Real]


def observed_terms(
    family: Family, density: Density, y: Array, limits: Array, theta: Array, gamma: Array
) -> Kernel:
    """Return the terms of rows with these ``limits``: a low end, a high end and an entry each."""
    log, score, negative_hessian = density.terms(y, density.constants(theta))
    if not len(limits):
        return Kernel(log, list(score), list(negative_hessian))
    shape, size = (len(gamma), y.shape[-1]), len(score)
    parts = np.array([np.broadcast_to(part, shape) for part in (log, *score, *negative_hessian)])
    low, high, entry = (np.broadcast_to(part, shape) for part in limits)

    def within(rows: Array, low: Array, high: Array) -> Array:
        own = theta[:, :, rows] if theta.shape[2] > 1 else theta
        return _within(family, density, low, high, own, gamma)

    if (rows := np.flatnonzero((low < high).any(axis=0))).size:
        parts[:, :, rows] = within(rows, low[:, rows], high[:, rows])
    if (rows := np.flatnonzero(entry[0] > -np.inf)).size:
        # The row's density is the family's over the chance of lasting until its entry.
        survivors = within(rows, entry[:, rows], _NO_END)
        own = theta[:, :, rows] if theta.shape[2] > 1 else theta
        anyone = _within(family, density, -_NO_END, _NO_END, own, gamma)
        parts[:, :, rows] -= survivors - anyone
    return Kernel(parts[0], list(parts[1 : 1 + size]), list(parts[1 + size :]))


def _within(
    family: Family, density: Density, low: Array, high: Array, theta: Array, gamma: Array
) -> Array:
    """Return the log kernel, the score and the curvature that stand for each interval."""
    if family.standardised or family.support.discrete or (theta != theta[:, :, :1]).any():
        return _by_nodes(family, density, low, high, theta, gamma)
    # Quantiles are dear, and rows with one distribution can share a quadrature that needs few.
    low, high, _ = np.broadcast_arrays(low, high, gamma[:, None])
    theta = np.broadcast_to(theta[:, :, :1], (len(theta), len(gamma), 1))
    found = interval_terms(family, density, theta[:, :, 0], gamma, low, high)
    lost = ~np.isfinite(found.sum(axis=0))
    for entry in np.flatnonzero(lost.any(axis=1)):
        one, rows = slice(entry, entry + 1), lost[entry]
        ends = low[one, rows], high[one, rows]
        found[:, one, rows] = _by_nodes(family, density, *ends, theta[:, one], gamma[one])
    return found


def _by_nodes(
    family: Family, density: Density, low: Array, high: Array, theta: Array, gamma: Array
) -> Array:
    """Return the same, from nodes that each interval has to itself."""
    shape = np.broadcast_shapes(low.shape, high.shape, theta.shape[1:], (len(gamma), 1))
    low, high, level = (np.broadcast_to(a, shape).ravel() for a in (low, high, gamma[:, None]))
    constants, theta = (
        np.broadcast_to(a, (len(a), *shape)).reshape(len(a), -1) if a[0].size > 1 else a[:, 0]
        for a in (density.constants(theta), theta)
    )
    if not gamma.any() and (found := _by_formula(family, density, low, high, theta)) is not None:
        return found.reshape(-1, *shape)
    scores, weights = _SHORT if gamma.min() > 0 and gamma.max() < _MILD else _LONG
    values, probability = _nodes(family, low, high, theta, scores)
    log, score, negative_hessian = density.terms(values, constants)
    # A node may be rounded onto an end of the support.
    possible = np.isfinite(log + score[-1] + negative_hessian[0])
    clean = possible.all()
    log = log if clean else np.where(possible, log, -np.inf)
    shares = plain = weights / weights.sum() * (1.0 if clean else possible)
    effective = np.log(probability) - density.log_norm(theta)
    if lost := np.count_nonzero(probability < _LEAST_PROBABILITY):
        step = 1e-6 * (1 + np.abs(values[0]))
        fall = np.abs(density.terms(values[0] + step, constants)[0] - log[0]) / step
        effective = np.where(probability < _LEAST_PROBABILITY, log[0] - np.log(fall), effective)
    if gamma.any():
        top = log.max(axis=0)
        shares = plain * np.exp(level * np.fmax(log - top, -1e300))
        total = shares.sum(axis=0)
        shares, effective = (
            shares / total,
            np.where(level == 0, effective, top + np.log(total) / level),
        )

    def mean(part: Real, shares: Array = shares) -> Array:
        part = np.broadcast_to(part, log.shape) if clean else np.where(possible, part, 0.0)
        return np.einsum("ij,ij->j", np.broadcast_to(shares, log.shape), part)

    means = [mean(part) for part in score]
    gaps = [part - centre for part, centre in zip(score, means, strict=True)]
    # The weight of an interval does not follow its score as that of a value does.
    leans = [-mean(gap, plain) if gamma.any() else 0.0 for gap in gaps]
    bends = [
        mean(bend - (1 + level) * gaps[a] * gaps[b])
        - (means[a] * leans[b] + means[b] * leans[a]) / 2
        for bend, a, b in zip(negative_hessian, *np.triu_indices(len(score)), strict=True)
    ]
    return np.reshape(
        [np.fmax(effective, -np.inf) if lost else effective, *means, *bends], (-1, *shape)
    )


def _by_formula(
    family: Family, density: Density, low: Array, high: Array, theta: Array
) -> Array | None:
    """Return the terms of plain likelihood from the ends alone, if the family has the means."""
    if (lower := family.tail_derivatives(low, theta)) is None:
        return None
    probability = _tail(family, low, theta, 1)
    if (high == np.inf).all():
        change = -lower
    else:
        change, below = family.tail_derivatives(high, theta) - lower, _tail(family, low, theta, -1)
        from_above = probability - _tail(family, high, theta, 1)
        probability = np.where(below > 0.5, from_above, _tail(family, high, theta, -1) - below)
    if not (probability > _LEAST_PROBABILITY).all():
        return None
    score, bends = np.split(change / probability, [len(theta)])
    a, b = np.triu_indices(len(theta))
    log = np.log(probability) - density.log_norm(theta)
    return np.vstack((log, score, score[a] * score[b] - bends))


def _nodes(
    family: Family, low: Array, high: Array, theta: Array, scores: Array
) -> tuple[Array, Array]:
    """Return values that stand for each interval, one node a row, and its probability."""
    below, above = _tail(family, low, theta, -1), _tail(family, high, theta, 1)
    shares = scipy_special().ndtr(scores)
    values, probability = np.empty((len(shares), len(low))), np.empty(len(low))
    # Counting from the nearer end of the support keeps the digits of a far tail.
    for side, outer, inner, end, quantile, rows in (
        (1, above, low, high, family.isf, np.flatnonzero(above < below)),
        (-1, below, high, low, family.ppf, np.flatnonzero(~(above < below))),
    ):
        own = theta[:, rows] if theta.shape[1] > 1 else theta
        probability[rows] = mass = (_tail(family, inner[rows], own, side) - outer[rows]).clip(0)
        # The quantile of NaN is quick to find, where that of a vanishing share is slow.
        lost = mass < _LEAST_PROBABILITY
        found = quantile(outer[rows] + shares * np.where(lost, np.nan, mass), own)
        if np.count_nonzero(lost):
            found[:, lost] = np.where(np.isfinite(inner), inner, end)[rows[lost]]
        values[:, rows] = found
    return values, probability


def _tail(family: Family, y: Array, theta: Array, side: int) -> Array:
    """Return the probability above y if ``side`` is 1, and below it if −1."""
    found = (family.sf if side > 0 else family.cdf)(y, theta)
    return np.where(np.isinf(y), side * y < 0, found)


def after_entry(scores: Array, entry: Array) -> Array:
    """Return normal scores among the rows that last beyond the score ``entry``."""
    special = scipy_special()
    # No row is taken for junk because it left soon after it came.
    log_share = np.minimum(special.log_ndtr(-scores) - special.log_ndtr(-entry), -1e-3)
    given = -special.ndtri_exp(log_share)
    return np.where(
        (entry > -np.inf) & np.isfinite(given + scores), np.minimum(given, scores), scores
    )


def spread_within(low: Array, high: Array, shares: Array) -> Array:
    """Return the normal scores that cut these shares off each range of scores."""
    special, side = scipy_special(), np.where(low > -high, -1, 1)
    start, end = special.ndtr(side * low), special.ndtr(side * high)
    found = side * special.ndtri(start + shares * (end - start))
    return np.where(np.isfinite(found) & (low < high), found, np.where(side < 0, low, high))
