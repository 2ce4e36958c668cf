"""The default choice of q: the least estimated squared error along a path of fits.

The error of a fit is its distance from a pilot plus its sandwich variance, both in the Fisher
metric. The first pilot is the most robust fit; each winner then becomes the pilot (Warwick and
Jones 2005; Basak, Basu and Jones 2021). A last round uses the likelihood fit to the bulk alone.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.intervals import IntervalSamples, summable
from steadyfit.engine.junk import bulk_weights
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective, Samples, power_of
from steadyfit.engine.screening import LEAST_SHARE
from steadyfit.engine.solver import Solution, maximise
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special

Q_LEVELS = np.array([0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.84, 0.88, 0.92, 0.96, 1.0])
_POWERS = power_of(Q_LEVELS, corrected=True)
# A robust pilot is noisy, and part of each distance from it is that noise.
_PILOT_TRUST = 0.6
_ROUNDS = 6
# Fits that stay with the bulk converge in this many steps; the rest are on their way to the junk.
_PATH_STEPS = 3
_PATIENT_STEPS = 40
# A tail parameter is hard to guess, and a kink is slow to reach.
_SHAPE_STEPS = 10
# A milder pilot is the first for this many times fewer rows; it agrees within this in probability.
_MILDER, _AGREEMENT = 12, 0.07
# The bulk's fit may overrule the path by this many squared standard errors, and no more.
_MOST_OVERRULED = 30.0
_ALL_EXPLAINED = 0.995
# A censored row does little to keep a fit from collapsing.
_CENSORED_DISCOUNT = 0.8
# An interval is junk if the fit expects fewer rows than this so far out.
_LEAST_EXPECTED = 0.02
_CELL_NODES, _CELL_WEIGHTS = np.polynomial.legendre.leggauss(6)


class Path(NamedTuple):
    """Fits at several q, most robust first. The last two axes are level and sample."""

    position: Array  # steps from a common origin
    variance: Array  # in the metric; infinite where there is no sound fit
    metric: Array  # has no level axis

    def distances(self, target: Array) -> Array:
        return linalg.quadratic(self.metric[:, :, None], self.position - target[:, None])

    def at(self, level: Array) -> Array:
        return self.position[:, level, np.arange(len(level))]

    def nearest(self, target: Array, trust: float = 1.0) -> Array:
        """Return the level of least estimated error if the truth is at ``target``."""
        return np.fmin(trust * self.distances(target) + self.variance, np.inf).argmin(axis=0)

    def settle(self, level: Array) -> Array:
        """Make each winner the pilot until it wins against itself."""
        for _ in range(_ROUNDS):
            level, before = self.nearest(self.at(level), _PILOT_TRUST), level
            if (level == before).all():
                break
        return level

    def overrule(self, level: Array, target: Array, n: Array, share: Array) -> Array:
        """Return the level nearest ``target``, unless that is implausibly far from ``level``."""
        plausible = n * linalg.quadratic(self.metric, target - self.at(level)) < _MOST_OVERRULED
        # Where the robust fit leaves no rows unexplained, the path follows a flaw in the family's
        # shape and not junk, however far it runs.
        return np.where(plausible | (share > _ALL_EXPLAINED), self.nearest(target), level)


def first_level(n: Array) -> Array:
    """Return the most robust level that samples of this size can bear without collapsing."""
    return np.searchsorted(-_POWERS, -0.5 * np.cbrt(n / 20))


def choose_q(model: Model, data: Prepared, start: Array) -> tuple[Array, Array]:
    """Return each sample's q, and a rough fit there."""
    batch, rows = data.batch, summable(model.family, data)
    censored = 0 if data.spans is None else np.vecdot(data.spans.counts, data.spans.is_open)
    first = first_level(batch.n - _CENSORED_DISCOUNT * censored)
    top, samples = first.min(), np.arange(len(batch))
    shape = (len(Q_LEVELS) - top, len(batch))
    fits = _fit_levels(model, rows, start, first, top)
    sound = _is_sound(fits).reshape(shape)
    theta = fits.theta.reshape(-1, *shape)
    # With no sound fit at all, the most robust is left to fail in the open.
    found = sound.any(axis=0)
    level = np.where(found, sound.argmax(axis=0), first - top)
    origin = np.where(found, theta[:, level, samples], start)

    metric = model.information(origin, compiled=batch.compiled)
    cov = linalg.sandwich(linalg.invert(fits.local.curvature)[0], fits.local.scatter)
    variance = linalg.trace_of_product(metric[:, :, None], cov.reshape(*cov.shape[:2], *shape))
    position = model.steps_between(origin[:, None], theta)
    if model.family.bounds:
        # The most robust fits can cut a tail short. A milder one that agrees is a steadier pilot.
        milder = np.maximum(first_level(batch.n / _MILDER) - top, level)
        pair = np.stack([origin, theta[:, milder, samples]], axis=1)[..., None]
        first_cdf, milder_cdf = (model.family.cdf(batch.quantiles, pair[:, k]) for k in (0, 1))
        agrees = sound[milder, samples] & (np.abs(first_cdf - milder_cdf).max(axis=1) < _AGREEMENT)
        sound &= ~agrees | (np.arange(shape[0])[:, None] >= milder)
        # Tails look lighter to the most robust fits. Their bound is no news if a fit close by,
        # which sees more of the tails, has left it.
        inside = sound & (model.bound_reached(fits.theta) < 0).reshape(shape)
        close = inside & (
            batch.n * linalg.quadratic(metric[:, :, None], position) < _MOST_OVERRULED
        )
        sound &= inside | ~np.logical_or.accumulate(close[::-1])[::-1]
        level = np.where(found, sound.argmax(axis=0), level)
    path = Path(position, np.where(sound, variance, np.inf), metric)

    settled = path.settle(level)
    bulk_fit = _bulk_fit if data.spans is None else _bulk_fit_of_intervals
    target = model.steps_between(origin, bulk_fit(model, data, theta[:, settled, samples]))
    share = fits.local.share.reshape(shape)[settled, samples]
    level = np.where(found, path.overrule(settled, target, batch.n, share), level)
    return Q_LEVELS[top + level], np.where(found, theta[:, level, samples], start)


def _fit_levels(model: Model, batch: Samples, start: Array, first: Array, top: int) -> Solution:
    count = len(first)
    levels, samples = np.divmod(np.arange(top * count, len(Q_LEVELS) * count), count)
    allowed = levels >= first[samples]
    power, tolerance = _POWERS[levels], np.minimum(0.02, 0.1 * batch.n**-0.25)[samples]
    starts = start[:, samples] if allowed.all() else np.where(allowed, start[:, samples], np.nan)
    objective = LqObjective(model, batch, power, samples)
    fits = maximise(
        objective,
        starts,
        tolerance=tolerance,
        max_steps=_PATH_STEPS if model.smooth and not model.family.bounds else _SHAPE_STEPS,
    )
    # Where even the pilot is slow, the start was poor and every level needs more time.
    fits.converged[:] = fits.last_step < 5 * tolerance
    slow = ~fits.converged[(first - top) * count + np.arange(count)]
    if slow.any():
        again = np.flatnonzero(slow[samples] & allowed & ~fits.converged)
        objective = LqObjective(model, batch, power[again], samples[again])
        resumed = maximise(
            objective, fits.theta[:, again], tolerance=tolerance[again], max_steps=_PATIENT_STEPS
        )
        fits.put(again, resumed)
    return fits


def _is_sound(fits: Solution) -> Array:
    return fits.converged & (fits.local.share > LEAST_SHARE)


def _bulk_counts(model: Model, data: Prepared, theta: Array) -> Array:
    """Spread each count over its range of normal scores: a lump of zeros is far from normal."""
    batch = data.batch
    family, theta, ndtri = model.family, theta[:, :, None], scipy_special().ndtri
    ends = []
    for y in (batch.values - 1, batch.values):
        below, above = family.cdf(y, theta), family.sf(y, theta)
        ends.append(np.clip(np.where(below < above, ndtri(below), -ndtri(above)), -30, 30))
    low = np.maximum(ends[0], np.minimum(ends[1], 0) - 4.5)[:, :, None]
    high = np.minimum(ends[1], np.maximum(ends[0], 0) + 4.5)[:, :, None]
    scores = low + (high - low) * (0.5 + 0.5 * _CELL_NODES)
    parts = np.nan_to_num(_CELL_WEIGHTS * np.exp(-0.5 * scores**2)) + 1e-300
    parts *= (batch.weights / parts.sum(axis=2))[:, :, None]
    kept = bulk_weights(scores.reshape(len(batch), -1), parts.reshape(len(batch), -1))
    return kept.reshape(parts.shape).sum(axis=2)


def _bulk_fit(model: Model, data: Prepared, theta: Array) -> Array:
    """Return one scoring step from ``theta`` toward the likelihood fit without the junk."""
    batch = data.batch
    if model.family.support.discrete:
        counts = _bulk_counts(model, data, theta)
    else:
        scores = model.family.normal_scores(batch.values, theta[:, :, None])
        counts = bulk_weights(scores, batch.counts)
    values = np.where(counts > 0, batch.values, np.nan)
    samples, plain = np.arange(len(batch)), np.zeros(len(batch))
    score = model.family.moments(theta, plain, values, counts, samples, batch.compiled).score
    inverse = linalg.invert(model.information(theta, compiled=batch.compiled))[0]
    return model.move(theta, linalg.apply(inverse, model.vector(score)))


def _bulk_fit_of_intervals(model: Model, data: Prepared, theta: Array) -> Array:
    """Intervals have no normal scores to mix, so the bulk is the rows that are no surprise."""
    assert data.spans is not None
    tails = np.minimum(*model.family.tails(data.points(model.family, theta)[0], theta[:, :, None]))
    counts = data.spans.counts * (tails * data.batch.n[:, None] > _LEAST_EXPECTED)
    bulk, count = IntervalSamples(model.family, replace(data.spans, counts=counts)), len(counts)
    objective = LqObjective(model, bulk, np.zeros(count), np.arange(count))
    return maximise(objective, theta, tolerance=0.02, max_steps=_PATIENT_STEPS).theta
