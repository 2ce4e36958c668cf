"""Integrals of a density over many intervals."""

import functools
from collections.abc import Callable

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.segments import integer_grid
from steadyfit.families.truncated import Truncated
from steadyfit.numerics import Array

Integrand = Callable[..., Array]

# Normal scores at which the model itself cuts the line, ending where probabilities underflow.
_KNOT_SCORES = 2.2 * np.sinh(np.linspace(-3.5, 3.5, 57))
_FINE = np.array(np.polynomial.legendre.leggauss(4))[:, :, None, None]
# With every fourth knot, this rule has two to four digits, which is all that a pilot has.
_ROUGH = np.array(np.polynomial.legendre.leggauss(3))[:, :, None, None]
_LEAST = 1e-290
# An interval with less of the running total than this is lost to rounding.
_LEAST_SHARE = 1e-9
# Knots that reach this many times as far as the bulk does are those of a power tail.
_HEAVY_TAIL = 1e4
# Up to this many intervals, a product of matrices adds their pieces faster than running totals.
_FEW_INTERVALS = 24


def integrate_between(
    family: Family, theta: Array, low: Array, high: Array, integrand: Integrand, *, rough: bool
) -> Array:
    """Return the integrals of ``integrand`` from ``low`` to ``high``, one entry a row of each.

    The integrand maps working values to stacked functions of them, of which the first is a
    density; its option ``entries`` says which the values are for. An interval whose probability
    is too small to compute gets NaN.
    """
    plain = family.smooth and not (
        family.moving_end or family.threshold_parameter or family.numeric
    )
    finite = np.isfinite(high - low).all(axis=1)
    if family.support.discrete or not plain or low.shape[1] > _FEW_INTERVALS or not finite.any():
        return _shared(family, theta, low, high, integrand, rough)
    integrals, resolved = _one_by_one(low, high, integrand, rough)
    if (rest := np.flatnonzero(~resolved)).size:
        some = functools.partial(integrand, entries=rest)
        integrals[:, rest] = _shared(family, theta[:, rest], low[rest], high[rest], some, rough)
    return integrals


def _one_by_one(low: Array, high: Array, integrand: Integrand, rough: bool) -> tuple[Array, Array]:
    """Return the integrals by one rule for each interval, and the entries for which that will do.

    It will where the density's last two Legendre coefficients are small beside its mean.
    """
    half, (nodes, weights, last) = (high - low) / 2, _own_rule(rough)
    table = integrand(low + half * (1 + nodes[:, None, None]))
    means = (weights @ table.reshape(*table.shape[:2], -1)).reshape(-1, *low.shape)
    excess = np.abs(last @ table[0].reshape(len(nodes), -1)).max(axis=0).reshape(low.shape)
    resolved = (excess < means[0]) & (means[0] * half > _LEAST)
    return means * half, (resolved | (half == 0)).all(axis=1)


@functools.cache
def _own_rule(rough: bool) -> tuple[Array, Array, Array]:
    count, most = (5, (0.6, 0.25)) if rough else (10, (2e-3, 2e-3))
    nodes, weights = np.polynomial.legendre.leggauss(count)
    last = np.polynomial.legendre.legvander(nodes, count - 1).T[-2:] * weights
    return nodes, weights, last * ((2 * np.arange(count)[-2:] + 1) / most)[:, None]


def _shared(
    family: Family, theta: Array, low: Array, high: Array, integrand: Integrand, rough: bool
) -> Array:
    """Return the integrals from one set of pieces, cut at the ends and the fit's quantiles."""
    if family.support.discrete:
        pieces, first, stop = _over_integers(family, theta, low, high, integrand)
    else:
        knots, rule = _knots(family, theta, rough), _ROUGH if rough else _FINE
        if isinstance(family, Truncated) and not family.smooth:
            # A knot at the median spares the rule a kink, but a window moves the median off it.
            kinks = family.inner.ppf(np.array(0.5), theta).clip(*family.window)
            knots = np.sort(np.column_stack((knots, kinks)))
        pieces, first, stop = _over_the_line(knots, rule, low, high, integrand)
    if low.shape[1] <= _FEW_INTERVALS and np.isfinite(pieces.sum()):
        places = np.arange(pieces.shape[2])[:, None]
        members = (places >= first[:, None]) & (places < stop[:, None])
        integrals = (pieces.swapaxes(0, 1) @ members.astype(float)).swapaxes(0, 1)
        return np.where(integrals[0] > _LEAST, integrals, np.nan)
    integrals, error = _by_running_totals(pieces, first, stop)
    return np.where(integrals[0] > _LEAST + error, integrals, np.nan)


def _knots(family: Family, theta: Array, rough: bool) -> Array:
    """Return where each distribution cuts the line, in increasing order."""
    if not rough and (family.standardised or family.moving_end or family.numeric):
        return family.at_normal_scores(_KNOT_SCORES, theta)
    knots = family.at_normal_scores(_KNOT_SCORES[::4], theta)
    if rough:
        return knots
    # Quantiles are dear, and a knot need not be one. The others keep the scores' own spacing.
    middle = len(_KNOT_SCORES) // 8
    centre, sides = knots[:, middle, None], np.sign(np.arange(len(_KNOT_SCORES)) - 4 * middle)
    reach = np.where(
        sides < 0, centre - knots[:, middle - 1, None], knots[:, middle + 1, None] - centre
    )
    places = np.arcsinh((knots - centre) / (2 * reach[:, ::4]))
    between = places[:, :-1, None] + np.diff(places)[:, :, None] * (np.arange(4) / 4)
    places = np.hstack((between.reshape(len(knots), -1), places[:, -1:]))
    filled = centre + 2 * reach * np.sinh(places)
    lost = ~np.isfinite(filled).all(axis=1)
    if np.count_nonzero(lost):
        filled[lost] = family.at_normal_scores(_KNOT_SCORES, theta[:, lost])
    return filled


def _by_running_totals(pieces: Array, first: Array, stop: Array) -> tuple[Array, Array]:
    """Return the sums of some ranges of pieces, and the least probability that they can show."""
    count, width = len(first), pieces.shape[2] + 1
    # Adding up from the nearer end keeps the digits of far tails.
    totals = np.zeros((len(pieces), 2, count, width))
    np.cumsum(pieces, axis=2, out=totals[:, 0, :, 1:])
    np.cumsum(-pieces[:, :, ::-1], axis=2, out=totals[:, 1, :, -2::-1])
    totals, rows = totals.reshape(len(pieces), -1), width * np.arange(count)[:, None]
    from_above = totals[0].take(rows + first) > -totals[0].take(count * width + rows + stop)
    rows = rows + count * width * from_above
    before = totals.take(rows + first, axis=1)
    return totals.take(rows + stop, axis=1) - before, _LEAST_SHARE * np.abs(before[0])


def _over_integers(
    family: Family, theta: Array, low: Array, high: Array, integrand: Integrand
) -> tuple[Array, Array, Array]:
    values, stride = integer_grid(family, theta)
    first, stop = (
        np.nan_to_num(np.ceil((cut - values[:, :1]) / stride[:, None])).clip(0, values.shape[1])
        for cut in (low, high)
    )
    return integrand(values) * stride[:, None], first.astype(np.intp), stop.astype(np.intp)


def _nodes(cuts: Array, knots: Array, span: Array, rule: Array) -> tuple[Array, Array]:
    """Return the nodes and weights of each piece between two cuts."""
    half, middle = (cuts[:, 1:] - cuts[:, :-1]) / 2, knots.shape[1] // 2
    values, weights = cuts[:, :-1] + half * (1 + rule[0]), half * rule[1]
    # About an sd to each side.
    scale = knots[:, middle + 1 + middle // 8, None] - knots[:, middle - 1 - middle // 8, None]
    if (heavy := np.flatnonzero((span > _HEAVY_TAIL * scale) & (scale > 0))).size:
        # A power tail's pieces span orders of magnitude, and are smooth only on the logs.
        centre, scale = knots[heavy, middle, None], scale[heavy]
        places = np.arcsinh((cuts[heavy] - centre) / scale)
        half = (places[:, 1:] - places[:, :-1]) / 2
        places = places[:, :-1] + half * (1 + rule[0])
        values[:, heavy] = centre + scale * np.sinh(places)
        weights[:, heavy] = half * rule[1] * scale * np.cosh(places)
    return values, weights


def _over_the_line(
    knots: Array, rule: Array, low: Array, high: Array, integrand: Integrand
) -> tuple[Array, Array, Array]:
    knots[~np.isfinite(knots)] = np.nan
    ends = (
        np.fmin.reduce(knots, axis=1, keepdims=True),
        np.fmax.reduce(knots, axis=1, keepdims=True),
    )
    cuts = np.fmin(np.fmax(np.hstack((low, high, knots)), ends[0]), ends[1])
    entries, order = np.arange(len(low))[:, None], cuts.argsort(axis=1)
    opens = np.repeat([1, -1, 0], [low.shape[1], low.shape[1], knots.shape[1]])[order]
    order += cuts.shape[1] * entries
    # A knot that lies in no interval moves back onto the last cut.
    needed = (opens != 0) | (opens.cumsum(axis=1) > 0)
    ordered = np.maximum.accumulate(np.where(needed, cuts.take(order), ends[0]), axis=1)
    # Equal cuts, such as the edge that two bins share, become one.
    places = np.zeros(order.shape, dtype=np.intp)
    np.cumsum(ordered[:, 1:] > ordered[:, :-1], axis=1, out=places[:, 1:])
    distinct = ordered[:, -1:].repeat(max(places[:, -1].max(), 1) + 1, axis=1)
    distinct.ravel()[places + distinct.shape[1] * entries] = ordered
    ranks = np.empty_like(places)
    ranks.ravel()[order] = places
    values, weights = _nodes(distinct, knots, ends[1] - ends[0], rule)
    pieces = np.einsum("ckes,kes->ces", integrand(values), weights)
    return pieces, ranks[:, : low.shape[1]], ranks[:, low.shape[1] : 2 * low.shape[1]]
