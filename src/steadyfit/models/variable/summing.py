"""MLq for rows that are known only to lie in intervals.

Each such row contributes its expected weighted score, given its interval and the current fit.
That keeps the estimate consistent however the intervals arose, and at q = 1 it is the usual
likelihood. For other q these equations are the gradient of no function.
"""

import functools

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals
from steadyfit.data.sample import Prepared
from steadyfit.families.base import Family
from steadyfit.families.density import Density
from steadyfit.models.variable.quadrature import integrate_between
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Moments, sums_length, to_moments
from steadyfit.numerics.threads import slices

_VALUES_AT_ONCE = 2**14
_DIFFERENCE = 1e-5
# A difference of two tails that is a smaller share of them has too few digits.
_LEAST_SHARE = 1e-6


class IntervalSamples:
    """Samples of exact values and intervals, to be summed over as a batch is.

    ``plain`` promises that q is 1, where the likelihood keeps a search from a poor start on
    course. ``rough`` asks for no more digits than a pilot has.
    """

    def __init__(
        self,
        family: Family,
        censoring: CensoringIntervals,
        squared: CensoringIntervals | None = None,
        *,
        compiled: bool = False,
        plain: bool = False,
        rough: bool = False,
    ) -> None:
        self.family, self.n, self.compiled = family, censoring.counts.sum(axis=1), compiled
        self.censoring = censoring
        # A line search by the value needs a gradient that agrees with it, and an end that moves
        # needs the knots that close in on it.
        self.has_value, self._rough = plain, rough and not (plain or family.moving_end)
        self._squared = squared and IntervalSamples(family, squared, compiled=compiled, plain=plain)
        exact = censoring.high <= censoring.low + family.support.discrete
        self._points = None
        if np.count_nonzero(exact):
            points = censoring.only(exact)
            values = np.where(points.counts > 0, points.low + family.support.discrete / 2, np.nan)
            self._points, censoring = (values, points.counts), censoring.only(~exact)
        self._spans = censoring

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        """Return the averages of one step. The curvature lacks what the intervals hide."""
        family, size, count = self.family, len(theta), len(gamma)
        moving = family.moving_end and not family.numeric
        if not moving or not (ends := np.isfinite(family.isf(np.zeros(count), theta))).any():
            return self._moments(density, theta, gamma, samples)
        # Toward an end that moves, the score's variance can be infinite, though its mean is not.
        steps = _DIFFERENCE * np.eye(size, size + 1, 1)[:, :, None] * family.units(theta)[:, None]
        moved = (theta[:, None] + steps).reshape(size, -1)
        found = self._moments(density, moved, np.tile(gamma, size + 1), np.tile(samples, size + 1))
        moments, scores = found.take(np.arange(count)), found.score.reshape(size, -1, count)
        slopes = (scores[:, 1:] - scores[:, :1]) / _DIFFERENCE
        negative_hessian = np.where(
            ends, gamma * moments.score_cov - slopes, moments.negative_hessian
        )
        return moments._replace(negative_hessian=negative_hessian)

    def _moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        sums, hidden = self._sums(density, theta, gamma, samples)
        squared = self._squared and self._squared._sums(density, theta, gamma, samples)[0]
        moments = to_moments(sums, len(theta), squared)
        lost = (hidden[1:] - moments.score[:, None] * hidden[0]) / moments.mass
        return moments._replace(negative_hessian=moments.negative_hessian - lost)

    def _sums(
        self, density: Density, theta: Array, gamma: Array, samples: Array
    ) -> tuple[Array, Array]:
        size, spans = len(theta), self._spans
        sums = np.zeros((sums_length(size), len(gamma)))
        if self._points is not None:
            sums += density.sums(theta, gamma, *self._points, samples, self.compiled)
        hidden, width = np.zeros((size + 1, size, len(gamma))), spans.counts.shape[1]
        for entries in slices(len(gamma), max(1, _VALUES_AT_ONCE // (width + 20))):
            for rows in slices(width, _VALUES_AT_ONCE):
                chosen, at = samples[entries], theta[:, entries]
                part = CensoringIntervals(
                    *[a[:, rows].take(chosen, 0) for a in (spans.low, spans.high, spans.counts)]
                )
                if self.has_value and (plain := _by_formula(self.family, at, part)) is not None:
                    sums[:, entries] += plain
                    continue
                found = _by_quadrature(self.family, density, at, gamma[entries], part, self._rough)
                sums[:, entries] += found[0]
                hidden[:, :, entries] += found[1]
        return sums, hidden


class WeightedBatch:
    """A batch whose counts are sampling weights, so that its errors need their squares."""

    has_value = True

    def __init__(self, batch: Batch, squared: Batch) -> None:
        self.batch, self._squared, self.n, self.compiled = batch, squared, batch.n, batch.compiled

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        once, twice = (
            batch.sums(density, theta, gamma, samples) for batch in (self.batch, self._squared)
        )
        return to_moments(once, len(theta), twice)


def summable(
    family: Family, data: Prepared, *, plain: bool = False, rough: bool = False
) -> Batch | WeightedBatch | IntervalSamples:
    """Return what the solver sums over; the options are those of `IntervalSamples`."""
    squared = data.twins and data.twins[1]
    if data.censoring is None:
        return data.batch if squared is None else WeightedBatch(data.batch, squared.batch)
    twice, compiled = None if squared is None else squared.censoring, data.batch.compiled
    return IntervalSamples(
        family, data.censoring, twice, compiled=compiled, plain=plain, rough=rough
    )


def _by_formula(family: Family, theta: Array, censoring: CensoringIntervals) -> Array | None:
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


_upper = functools.cache(np.triu_indices)


def _by_quadrature(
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
    products = (
        (weighted * counts).swapaxes(0, 1) @ means[: 2 * size + 1].transpose(1, 2, 0)
    ).transpose(1, 2, 0)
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
    for row, pair in zip(table[1:], factors + [(weighted, term) for term in rest], strict=True):
        np.multiply(*pair, out=row)
    if log_weighted.min() > -650 and log_f.min() > -650:
        return table
    # Scores overflow where the density underflows; without weights, such a row rules theta out.
    gone = ~(log_weighted > -650)
    np.copyto(table[1 + len(score) :], 0.0, where=gone)
    np.copyto(table[: 1 + len(score)], 0.0, where=~(log_f > -650) if conditional else gone)
    return table
