"""What rows that are intervals add to the sums of one solver step."""

import functools

import numpy as np

from steadyfit.data.censoring import CensoringIntervals
from steadyfit.families.base import Family
from steadyfit.families.density import Density
from steadyfit.models.variable.quadrature import integrate_between
from steadyfit.numerics import Array

# A difference of two tails that is a smaller share of them has too few digits.
_LEAST_SHARE = 1e-6
_upper = functools.cache(np.triu_indices)


def sums_by_formula(family: Family, theta: Array, censoring: CensoringIntervals) -> Array | None:
    """Return the sums of plain likelihood from the ends alone, if the family has the means."""
    ends, counts, at = np.array([censoring.low, censoring.high]), censoring.counts, theta[..., None]
    if not family.smooth or (slopes := family.tail_derivatives(ends, at)) is None:
        return None
    # Counting from the nearer end of the support keeps the digits of a far tail.
    lower, upper = family.tails(ends, at)
    outer = np.minimum(lower[1], upper[0])
    mass = np.where(counts > 0, outer - np.where(lower[1] < upper[0], lower[0], upper[1]), 1.0)
    if not (mass > 1e-280 + _LEAST_SHARE * outer).all():
        return None
    size, slopes = len(theta), (slopes[:, 1] - slopes[:, 0]) / mass
    weighted, (row, column) = slopes[:size] * counts, _upper(size)
    totals, n = np.vecdot(slopes, counts), counts.sum(axis=1)
    squares = np.vecdot(weighted[:, None], slopes[:size])[row, column]
    log_kernel = np.vecdot(np.log(mass), counts) - n * family.log_norm(theta)
    pairs = np.concatenate((n[None], totals[:size], squares))
    return np.concatenate((pairs, squares - totals[size:], log_kernel[None], pairs))


def interval_terms(
    family: Family, density: Density, theta: Array, gamma: Array, low: Array, high: Array
) -> Array:
    """Return the ``terms`` with which a value would act as each interval does, one entry a row.

    They are NaN where an interval has too little probability.
    """
    size, level, (row, column) = len(theta), gamma[:, None], _upper(len(theta))
    columns = functools.partial(_columns, family, density, theta, gamma)
    found = integrate_between(family, theta, low, high, columns, rough=False)
    mass, plain, weight = found[0], found[1 : size + 1] / found[0], found[size + 1]
    score, squares, bends = np.split(found[size + 2 : -1] / weight, [size, size + len(row)])
    own = np.log(mass) + (family.log_norm(theta) - density.log_norm(theta))[:, None]
    log_kernel = np.where(level == 0, own, np.log(weight / mass) / level)
    # The weight of an interval does not follow its score as that of a value does.
    leans = score - plain
    bends -= (1 + level) * (squares - score[row] * score[column])
    bends -= (score[row] * leans[column] + score[column] * leans[row]) / 2
    return np.concatenate((log_kernel[None], score, bends))


def sums_by_quadrature(
    family: Family,
    density: Density,
    theta: Array,
    gamma: Array,
    censoring: CensoringIntervals,
    rough: bool,
) -> tuple[Array, Array]:
    """Return the sums of ``power_sums``, and the total covariance of w·(1, U) with U."""
    size, counts = len(theta), censoring.counts
    columns = functools.partial(_columns, family, density, theta, gamma)
    means = integrate_between(family, theta, censoring.low, censoring.high, columns, rough=rough)
    mass, means = means[0], means[1:] / means[0]
    # Without weights, an interval's whole probability takes the place of a row's kernel.
    means[-1] = np.where(gamma[:, None] == 0, np.log(mass), means[-1])
    if (lost := np.isnan(means[0]) & (counts > 0)).any():
        # Far in a tail, nearly all of an interval's probability lies at its nearer end.
        nearest = censoring.nearest(family, theta)
        means = np.where(lost, columns(nearest, conditional=False)[1:], means)
    np.copyto(means, 0.0, where=counts == 0)
    weighted = means[size : 2 * size + 1]
    once, upper = np.vecdot(means[size:], counts), _upper(size + 1)
    products = (weighted * counts).swapaxes(0, 1) @ means[: 2 * size + 1].transpose(1, 2, 0)
    products = products.transpose(1, 2, 0)
    twice = products[:, size:][upper]
    within = np.zeros((size + 1, size + 1, len(gamma)))
    within[upper] = within[upper[::-1]] = once[: len(twice)]
    return np.vstack((once, twice)), within[:, 1:] - products[:, :size]


def _columns(
    family: Family,
    density: Density,
    theta: Array,
    gamma: Array,
    y: Array,
    *,
    conditional: bool = True,
    entries: Array | slice = slice(None),
) -> Array:
    """Return f·(1, U) and then f times each term that ``power_sums`` adds up once."""
    theta, gamma = theta[:, entries], gamma[entries]
    log_kernel, score, negative_hessian = density.terms(y, density.constants(theta)[:, :, None])
    log_f = log_kernel if density is family else family.log_kernel(y, theta[:, :, None])
    log_f = log_f if conditional else np.zeros_like(y)
    log_weighted = log_f + gamma[:, None] * log_kernel
    f, weighted = np.exp(log_f), np.exp(log_weighted)
    size, rest = len(score), (*negative_hessian, log_kernel)
    table = np.empty((2 + 2 * size + len(negative_hessian) + len(rest), *f.shape))
    table[0], first = f, table[2 + size : 2 + 2 * size]
    factors = [(f, u) for u in score] + [(weighted, 1.0)] + [(weighted, u) for u in score]
    factors += [(first[i], u) for i in range(size) for u in score[i:]]
    factors += [(weighted, term) for term in rest]
    for row, (weight, term) in zip(table[1:], factors, strict=True):
        np.multiply(weight, term, out=row)
    if log_weighted.min() > -650 and log_f.min() > -650:
        return table
    # Scores overflow where the density underflows; without weights, such a row rules theta out.
    gone = ~(log_weighted > -650)
    np.copyto(table[1 + len(score) :], 0.0, where=gone)
    np.copyto(table[: 1 + len(score)], 0.0, where=~(log_f > -650) if conditional else gone)
    return table
