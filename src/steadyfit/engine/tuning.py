"""The default choice of q: the least estimated squared error along a path of fits.

The error of a fit is its distance from a pilot plus its sandwich variance, both in the Fisher
metric. The first pilot is the most robust fit; each winner then becomes the pilot (Warwick and
Jones 2005; Basak, Basu and Jones 2021). A last round uses the likelihood fit to the bulk alone.
"""

from typing import NamedTuple

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.engine.junk import bulk_weights
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective, power_of
from steadyfit.engine.screening import LEAST_SHARE
from steadyfit.engine.solver import Solution, maximise
from steadyfit.numerics import Array, linalg

Q_LEVELS = np.array([0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.84, 0.88, 0.92, 0.96, 1.0])
_POWERS = power_of(Q_LEVELS, corrected=True)
# A robust pilot is noisy, and part of each distance from it is that noise.
_PILOT_TRUST = 0.6
_ROUNDS = 6
# Fits that stay with the bulk converge in this many steps; the rest are on their way to the junk.
_PATH_STEPS = 3
_PATIENT_STEPS = 40
# The bulk's fit may overrule the path by this many squared standard errors, and no more.
_MOST_OVERRULED = 30.0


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

    def overrule(self, level: Array, target: Array, n: Array) -> Array:
        """Return the level nearest ``target``, unless that is implausibly far from ``level``."""
        plausible = n * linalg.quadratic(self.metric, target - self.at(level)) < _MOST_OVERRULED
        return np.where(plausible, self.nearest(target), level)


def first_level(n: Array) -> Array:
    """Return the most robust level that samples of this size can bear without collapsing."""
    return np.searchsorted(-_POWERS, -0.5 * np.cbrt(n / 20))


def choose_q(model: Model, batch: Batch, start: Array) -> tuple[Array, Array]:
    """Return each sample's q, and a rough fit there."""
    first = first_level(batch.n)
    top, samples = first.min(), np.arange(len(batch))
    shape = (len(Q_LEVELS) - top, len(batch))
    fits = _fit_levels(model, batch, start, first, top)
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
    path = Path(position, np.where(sound, variance, np.inf), metric)

    settled = path.settle(level)
    target = model.steps_between(origin, _bulk_fit(model, batch, theta[:, settled, samples]))
    level = np.where(found, path.overrule(settled, target, batch.n), level)
    return Q_LEVELS[top + level], np.where(found, theta[:, level, samples], start)


def _fit_levels(model: Model, batch: Batch, start: Array, first: Array, top: int) -> Solution:
    levels, samples = np.divmod(np.arange(top * len(batch), len(Q_LEVELS) * len(batch)), len(batch))
    allowed = levels >= first[samples]
    power, tolerance = _POWERS[levels], np.minimum(0.02, 0.1 * batch.n**-0.25)[samples]
    starts = start[:, samples] if allowed.all() else np.where(allowed, start[:, samples], np.nan)
    objective = LqObjective(model, batch, power, samples)
    fits = maximise(objective, starts, tolerance=tolerance, max_steps=_PATH_STEPS)
    # Where even the pilot is slow, the start was poor and every level needs more time.
    fits.converged[:] = fits.last_step < 5 * tolerance
    slow = ~fits.converged[(first - top) * len(batch) + np.arange(len(batch))]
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


def _bulk_fit(model: Model, batch: Batch, theta: Array) -> Array:
    """Return one scoring step from ``theta`` toward the likelihood fit without the junk."""
    counts = bulk_weights(model.family.normal_scores(batch.values, theta[:, :, None]), batch.counts)
    values = np.where(counts > 0, batch.values, np.nan)
    samples, plain = np.arange(len(batch)), np.zeros(len(batch))
    score = model.family.moments(theta, plain, values, counts, samples, batch.compiled).score
    inverse = linalg.invert(model.information(theta, compiled=batch.compiled))[0]
    return model.move(theta, linalg.apply(inverse, model.vector(score)))
