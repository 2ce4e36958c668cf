"""Integrals of a density over many intervals, from one quadrature that they share."""

from collections.abc import Callable

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.support import Support
from steadyfit.numerics import Array

# Normal scores at which the model itself cuts the line, ending where probabilities underflow.
_KNOT_SCORES = 2.2 * np.sinh(np.linspace(-3.5, 3.5, 57))
_GAUSS_NODES, _GAUSS_WEIGHTS = (part[:, None, None] for part in np.polynomial.legendre.leggauss(4))
_MOST_INTEGERS = 2**14
# An interval with less of the running total than this is lost to rounding.
_LEAST_SHARE = 1e-9


def working_span(support: Support, low: Array, high: Array) -> tuple[Array, Array]:
    """Return the working values between which lies the probability of low ≤ x ≤ high."""
    if support.discrete:
        return np.ceil(low) - 0.5, np.floor(high) + 0.5
    return support.to_working(low), support.to_working(high)


def integer_grid(
    family: Family, theta: Array, low: float = -np.inf, high: float = np.inf
) -> tuple[Array, Array]:
    """Return evenly spaced integers that cover each distribution, and their spacing."""
    values, weights = family.nodes(theta, np.zeros(theta.shape[1]))
    # Nodes need not be whole numbers.
    first = np.floor(values.min(axis=1))
    last = np.ceil(values.max(axis=1, where=weights > 0, initial=-np.inf))
    if np.isinf(family.support.to_working(np.array([-1.0]))[0]):
        low = max(low, 0.0)
    span, low, high = last - first, np.ceil(low), np.floor(high)
    first = np.maximum(np.minimum(first, high - span), low)
    span = np.nan_to_num(np.minimum(span, high - first), posinf=0.0, neginf=0.0)
    stride = np.ceil((span + 1) / _MOST_INTEGERS)
    return first[:, None] + stride[:, None] * np.arange((span / stride).max() + 1), stride


def integrate_between(
    family: Family, theta: Array, low: Array, high: Array, integrand: Callable[[Array], Array]
) -> Array:
    """Return the integrals of ``integrand`` from ``low`` to ``high``, one entry a row of each.

    The integrand maps working values to stacked functions of them, of which the first is a
    density. An interval whose probability is too small to compute gets NaN.
    """
    rule = _over_integers if family.support.discrete else _over_the_line
    pieces, first, stop = rule(family, theta, low, high, integrand)
    entries = np.arange(len(low))[:, None]
    # Adding up from the nearer end keeps the digits of far tails.
    totals = np.zeros((len(pieces), 2, len(low), pieces.shape[2] + 1))
    np.cumsum(pieces, axis=2, out=totals[:, 0, :, 1:])
    np.cumsum(-pieces[:, :, ::-1], axis=2, out=totals[:, 1, :, -2::-1])
    side = (totals[0, 0, entries, first] > -totals[0, 1, entries, stop]).astype(np.intp)
    before, after = totals[:, side, entries, first], totals[:, side, entries, stop]
    integrals = after - before
    return np.where(integrals[0] > 1e-290 + _LEAST_SHARE * np.abs(before[0]), integrals, np.nan)


def _over_integers(
    family: Family, theta: Array, low: Array, high: Array, integrand: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    values, stride = integer_grid(family, theta)
    first, stop = (
        np.nan_to_num(np.ceil((cut - values[:, :1]) / stride[:, None])).clip(0, values.shape[1])
        for cut in (low, high)
    )
    return integrand(values) * stride[:, None], first.astype(np.intp), stop.astype(np.intp)


def _over_the_line(
    family: Family, theta: Array, low: Array, high: Array, integrand: Callable[[Array], Array]
) -> tuple[Array, Array, Array]:
    knots = family.at_normal_scores(_KNOT_SCORES, theta)
    knots[~np.isfinite(knots)] = np.nan
    ends = (
        np.fmin.reduce(knots, axis=1, keepdims=True),
        np.fmax.reduce(knots, axis=1, keepdims=True),
    )
    cuts = np.fmin(np.fmax(np.hstack((low, high, knots)), ends[0]), ends[1])
    entries, order = np.arange(len(low))[:, None], cuts.argsort(axis=1)
    opens = np.repeat([1, -1, 0], [low.shape[1], low.shape[1], knots.shape[1]])[order]
    # A knot that lies in no interval moves back onto the last cut.
    needed = (opens != 0) | (opens.cumsum(axis=1) > 0)
    ordered = np.maximum.accumulate(np.where(needed, cuts[entries, order], ends[0]), axis=1)
    # Equal cuts, such as the edge that two bins share, become one.
    places = np.cumsum(np.diff(ordered, axis=1, prepend=ordered[:, :1]) > 0, axis=1)
    distinct = np.repeat(ordered[:, -1:], max(places[:, -1].max(), 1) + 1, axis=1)
    distinct[entries, places] = ordered
    ranks = np.empty_like(places)
    ranks[entries, order] = places
    half = np.diff(distinct, axis=1) / 2
    table = integrand(distinct[:, :-1] + half * (1 + _GAUSS_NODES))
    pieces = np.einsum("ckes,kes->ces", table, half * _GAUSS_WEIGHTS)
    return pieces, ranks[:, : low.shape[1]], ranks[:, low.shape[1] : 2 * low.shape[1]]
