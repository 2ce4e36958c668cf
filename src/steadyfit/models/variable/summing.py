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
from steadyfit.families.segments import integrate_between
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Moments, to_moments
from steadyfit.numerics.threads import slices

_VALUES_AT_ONCE = 2**14
_DIFFERENCE = 1e-5


class IntervalSamples:
    """Samples of exact values and intervals, to be summed over as a batch is."""

    has_value = False

    def __init__(
        self,
        family: Family,
        censoring: CensoringIntervals,
        compiled: bool = False,
        squared: CensoringIntervals | None = None,
    ) -> None:
        self.family, self.n, self.compiled = family, censoring.counts.sum(axis=1), compiled
        self._squared = None if squared is None else IntervalSamples(family, squared, compiled)
        exact = censoring.high <= censoring.low + family.support.discrete
        self._points = Batch.of(
            censoring.low + family.support.discrete / 2, censoring.counts * exact, compiled=compiled
        )
        self._spans = CensoringIntervals.of(
            censoring.low, censoring.high, censoring.counts * ~exact
        )

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        """Return the averages of one step. The curvature lacks what the intervals hide."""
        moments, family = self._moments(density, theta, gamma, samples), self.family
        if family.numeric or not family.moving_end:
            return moments
        if not (ends := np.isfinite(family.isf(np.zeros(len(gamma)), theta))).any():
            return moments
        # Toward an end that moves, the score's variance can be infinite, though its mean is not.
        steps = _DIFFERENCE * np.eye(len(theta))[:, :, None] * family.units(theta)
        moved = [self._moments(density, theta + step, gamma, samples).score for step in steps]
        slopes = (np.stack(moved, axis=1) - moments.score[:, None]) / _DIFFERENCE
        negative_hessian = np.where(
            ends, gamma * moments.score_cov - slopes, moments.negative_hessian
        )
        return moments._replace(negative_hessian=negative_hessian)

    def _moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        sums, hidden = self._sums(density, theta, gamma, samples)
        squared = (
            None
            if self._squared is None
            else self._squared._sums(density, theta, gamma, samples)[0]
        )
        moments = to_moments(sums, len(theta), squared)
        lost = (hidden[1:] - moments.score[:, None] * hidden[0]) / moments.mass
        return moments._replace(negative_hessian=moments.negative_hessian - lost)

    def _sums(
        self, density: Density, theta: Array, gamma: Array, samples: Array
    ) -> tuple[Array, Array]:
        size, points, censoring = len(theta), self._points, self._spans
        values = np.where(points.weights > 0, points.values, np.nan)
        sums = density.sums(theta, gamma, values, points.counts, samples, self.compiled)
        hidden = np.zeros((size + 1, size, len(gamma)))
        width = censoring.counts.shape[1]
        for entries in slices(len(gamma), max(1, _VALUES_AT_ONCE // (width + 60))):
            for rows in slices(width, _VALUES_AT_ONCE):
                chosen = samples[entries]
                part = CensoringIntervals(
                    *(a[chosen, rows] for a in (censoring.low, censoring.high, censoring.counts))
                )
                found = _interval_sums(
                    self.family, density, theta[:, entries], gamma[entries], part
                )
                sums[:, entries] += found[0]
                hidden[:, :, entries] += found[1]
        return sums, hidden


class LikelihoodSamples(IntervalSamples):
    """The same at q = 1 only, where the likelihood keeps a search from a poor start on course."""

    has_value = True


class WeightedBatch:
    """A batch whose counts are sampling weights, so that its errors need their squares."""

    has_value = True

    def __init__(self, batch: Batch, squared: Batch) -> None:
        self._batches, self.n, self.compiled = (batch, squared), batch.n, batch.compiled

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments:
        once, twice = (batch.sums(density, theta, gamma, samples) for batch in self._batches)
        return to_moments(once, len(theta), twice)


def summable(
    family: Family, data: Prepared, *, plain: bool = False
) -> Batch | WeightedBatch | IntervalSamples:
    """Return what the solver sums over; ``plain`` promises that q is 1."""
    squared = data.twins and data.twins[1]
    if data.censoring is None:
        return data.batch if squared is None else WeightedBatch(data.batch, squared.batch)
    kind = LikelihoodSamples if plain else IntervalSamples
    return kind(
        family, data.censoring, data.batch.compiled, None if squared is None else squared.censoring
    )


def _interval_sums(
    family: Family, density: Density, theta: Array, gamma: Array, censoring: CensoringIntervals
) -> tuple[Array, Array]:
    """Return the sums of ``power_sums``, and the total covariance of w·(1, U) with U."""
    size, counts = len(theta), censoring.counts
    columns = functools.partial(_columns, family, density, theta, gamma)
    means = integrate_between(family, theta, censoring.low, censoring.high, columns)
    mass, means = means[0], means[1:] / means[0]
    # Without weights, an interval's whole probability takes the place of a row's kernel.
    means[-1] = np.where(gamma[:, None] == 0, np.log(mass), means[-1])
    if (lost := np.isnan(means[0]) & (counts > 0)).any():
        # Far in a tail, nearly all of an interval's probability lies at its nearer end.
        nearest = censoring.nearest(family, theta)
        means = np.where(lost, columns(nearest, conditional=False)[1:], means)
    means = np.where(counts > 0, means, 0.0)
    plain, weighted = means[:size], means[size : 2 * size + 1]
    once, upper = np.vecdot(means[size:], counts), np.triu_indices(size + 1)
    twice = np.vecdot((weighted * counts)[:, None], weighted)[upper]
    within = np.zeros((size + 1, size + 1, len(gamma)))
    within[upper] = within[upper[::-1]] = once[: len(twice)]
    return np.vstack((once, twice)), within[:, 1:] - np.vecdot((weighted * counts)[:, None], plain)


def _columns(
    family: Family, density: Density, theta: Array, gamma: Array, y: Array, conditional: bool = True
) -> Array:
    """Return f·(1, U) and then f times each term that ``power_sums`` adds up once."""
    log_kernel, score, negative_hessian = density.terms(y, density.constants(theta)[:, :, None])
    log_f = log_kernel if density is family else family.log_kernel(y, theta[:, :, None])
    log_f = log_f if conditional else np.zeros_like(y)
    log_weighted = log_f + gamma[:, None] * log_kernel
    f, weighted = np.exp(log_f), np.exp(log_weighted)
    first = [weighted, *(weighted * u for u in score)]
    second = [first[1 + i] * u for i in range(len(score)) for u in score[i:]]
    rest = [weighted * term for term in (*negative_hessian, log_kernel)]
    table = np.array([f, *(f * u for u in score), *first, *second, *rest])
    # Scores overflow where the density underflows; without weights, such a row rules theta out.
    gone = ~(log_weighted > -650)
    np.copyto(table[1 + len(score) :], 0.0, where=gone)
    np.copyto(table[: 1 + len(score)], 0.0, where=~(log_f > -650) if conditional else gone)
    return table
