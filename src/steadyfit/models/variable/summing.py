"""MLq for rows that are known only to lie in intervals.

Each such row contributes its expected weighted score, given its interval and the current fit.
That keeps the estimate consistent however the intervals arose, and at q = 1 it is the usual
likelihood. For other q these equations are the gradient of no function.
"""

from collections.abc import Iterator

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals
from steadyfit.data.sample import Prepared
from steadyfit.families.base import Family
from steadyfit.families.density import Density
from steadyfit.models.variable.interval_sums import sums_by_formula, sums_by_quadrature
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Moments, sums_length, to_moments
from steadyfit.numerics.threads import slices

_VALUES_AT_ONCE = 2**14
_DIFFERENCE = 1e-5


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
        # A line search by the value needs a gradient that agrees with it, and the error of a cell
        # that holds most rows would drown what the others tell.
        self.has_value = plain
        self._rough = (2 * censoring.counts.max(axis=1) <= self.n) & (rough and not plain)
        self.censoring, self._squared = censoring, None
        if squared is not None:
            self._squared = IntervalSamples(family, squared, compiled=compiled, plain=plain)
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
        twin = self._squared
        squared = None if twin is None else twin._sums(density, theta, gamma, samples)[0]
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
        for entries, rough in self._chunks(samples, max(1, _VALUES_AT_ONCE // (width + 20))):
            for rows in slices(width, _VALUES_AT_ONCE):
                chosen, at = samples[entries], theta[:, entries]
                part = CensoringIntervals(
                    *[a[:, rows].take(chosen, 0) for a in (spans.low, spans.high, spans.counts)]
                )
                if self.has_value and (plain := sums_by_formula(self.family, at, part)) is not None:
                    sums[:, entries] += plain
                    continue
                found = sums_by_quadrature(self.family, density, at, gamma[entries], part, rough)
                sums[:, entries] += found[0]
                hidden[:, :, entries] += found[1]
        return sums, hidden

    def _chunks(self, samples: Array, size: int) -> Iterator[tuple[Array | slice, bool]]:
        """Yield some entries at a time, and whether the rough rule will do for them."""
        rough = self._rough[samples]
        if (count := np.count_nonzero(rough)) in (0, len(samples)):
            yield from ((part, bool(count)) for part in slices(len(samples), size))
            return
        for kind in (True, False):
            entries = np.flatnonzero(rough == kind)
            yield from ((entries[part], kind) for part in slices(len(entries), size))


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
