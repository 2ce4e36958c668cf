"""The default choice of q: the least estimated squared error along a path of fits.

The error of a fit is its distance from a pilot plus its sandwich variance, both in the Fisher
metric. The first pilot is the most robust fit; each winner then becomes the pilot (Warwick and
Jones 2005; Basak, Basu and Jones 2021). A last round uses the likelihood fit to the bulk alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyfit.engine.objective import power_of
from steadyfit.engine.screening import LEAST_SHARE
from steadyfit.engine.solver import Objective, Solution, maximise
from steadyfit.numerics import Array, linalg

Q_LEVELS = np.array([0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.84, 0.88, 0.92, 0.96, 1.0])
POWERS = power_of(Q_LEVELS, corrected=True)
# A robust pilot is noisy, and part of each distance from it is that noise.
_PILOT_TRUST = 0.6
_ROUNDS = 6
PATIENT_STEPS, _STEPS_A_ROUND = 40, 10
# Two fits are close within this many squared standard errors, plus some for each parameter.
_CLOSE, _CLOSE_PER_PARAMETER = 24.0, 3.0
_ALL_EXPLAINED = 0.995


class Path(NamedTuple):
    """Fits at several q, most robust first. The last two axes are level and sample."""

    position: Array  # steps from a common origin
    variance: Array  # in the metric; infinite where there is no sound fit
    share: Array  # of the rows that each fit accounts for
    metric: Array | None  # has no level axis; None stands for the identity
    n: Array

    def choose(self, bulk_fit: Callable[[Array], Array]) -> Array:
        """Return each sample's best level.

        ``bulk_fit`` maps levels to the position of the likelihood fit to the rows that those
        levels' fits take for the bulk.
        """
        level = self._settle(np.isfinite(self.variance).argmax(axis=0))
        target, samples = bulk_fit(level), np.arange(len(level))
        distances = self.distances(target)
        # Where the robust fit leaves no rows unexplained, the path follows a flaw in the family's
        # shape and not junk, however far it runs.
        trusted = self.is_close(distances[level, samples])
        trusted |= self.share[level, samples] > _ALL_EXPLAINED
        return np.where(trusted & (distances[level, samples] >= 0), self._best(distances), level)

    def distances(self, target: Array) -> Array:
        steps = self.position - target[:, None]
        if self.metric is None:
            return np.add.reduce(steps * steps)
        return linalg.quadratic(self.metric[:, :, None], steps)

    def is_close(self, distances: Array) -> Array:
        return self.n * distances < _CLOSE + _CLOSE_PER_PARAMETER * len(self.position)

    def _best(self, squared_bias: Array) -> Array:
        return np.fmin(squared_bias + self.variance, np.inf).argmin(axis=0)

    def _settle(self, level: Array) -> Array:
        """Make each winner the pilot until it wins against itself."""
        samples = np.arange(len(level))
        for _ in range(_ROUNDS):
            distances = self.distances(self.position[:, level, samples])
            level, before = self._best(_PILOT_TRUST * distances), level
            if not np.count_nonzero(level - before):
                break
        return level


def level_of(power: Array | float) -> Array:
    """Return the most robust level whose power is no greater than this."""
    return np.searchsorted(-POWERS, -power)


def first_level(n: Array) -> Array:
    """Return the most robust level that samples of this size can bear without collapsing."""
    return level_of(0.5 * np.cbrt(n / 20))


def fit_levels(
    objective: Callable[[Array, Array], Objective], start: Array, first: Array, n: Array, steps: int
) -> Solution:
    """Roughly fit each sample at each level from ``first.min()`` on, level by level.

    ``objective`` maps powers and samples to their objective. A fit that stays with the bulk
    converges in a few ``steps``; the rest are on their way to the junk.
    """
    count, top = len(first), first.min()
    levels, samples = np.divmod(np.arange(top * count, len(Q_LEVELS) * count), count)
    allowed = levels >= first[samples]
    power, tolerance = POWERS[levels], np.minimum(0.02, 0.1 * n**-0.25)[samples]
    starts = start[:, samples] if allowed.all() else np.where(allowed, start[:, samples], np.nan)
    fits = maximise(objective(power, samples), starts, tolerance=tolerance, max_steps=steps)
    # Where even the pilot is slow, the start was poor and every level needs more time.
    fits.converged[:] = fits.last_step < 5 * tolerance
    for _ in range(PATIENT_STEPS // _STEPS_A_ROUND):
        slow = ~fits.converged[(first - top) * count + np.arange(count)]
        if not slow.any():
            break
        again = np.flatnonzero(slow[samples] & allowed & ~fits.converged)
        patient, reached = objective(power[again], samples[again]), fits.theta[:, again]
        resumed = maximise(patient, reached, tolerance=tolerance[again], max_steps=_STEPS_A_ROUND)
        fits.put(again, resumed)
    return fits


def is_sound(fits: Solution) -> Array:
    return fits.converged & (fits.local.share > LEAST_SHARE) & (fits.local.value > -np.inf)


def variances(fits: Solution, metric: Array, shape: tuple[int, int]) -> Array:
    """Return the sandwich variance in the metric, by level and sample; infinite if unsound."""
    cov = linalg.sandwich(linalg.invert(fits.local.curvature)[0], fits.local.scatter)
    variance = linalg.trace_of_product(metric[:, :, None], cov.reshape(*cov.shape[:2], *shape))
    return np.where(is_sound(fits).reshape(shape), variance, np.inf)
