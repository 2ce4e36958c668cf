"""What the generalised extreme-value and generalised Pareto families share."""

import functools
import math
from abc import abstractmethod

import numpy as np

from steadyfit import policy
from steadyfit.families.base import Family
from steadyfit.families.density import Escort
from steadyfit.families.support import Bound, Link
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, bent_log

_SCORES, _STEP = np.linspace(-6.0, 6.0, 21, retstep=True)
_WEIGHTS = _STEP * np.exp(-0.5 * _SCORES**2 - HALF_LOG_2PI)
# At a shape of −1/2 the score's variance becomes infinite, so lower shapes borrow this one's.
_LEAST_REGULAR = math.log1p(-0.4)
# A table of the information, up to a shape of about 1.8.
_SHAPES, _SHAPE_STEP = 384, 0.004
# The shape's standard error grows about as 1 + shape does, so intervals cover better on this scale.
SHAPE = Link("a number above -1", np.log1p, np.expm1, np.exp)
SHARP_END = Bound(
    "shape",
    -1,
    math.log1p(-0.98),
    "runs to a shape of -1, beyond which the likelihood has no maximum: the data stop abruptly "
    "at their upper end. Fix the shape, or choose a family for bounded values, such as the beta.",
)


def reduced(z: Array, shape: Array) -> Array:
    """Return log(1 + shape·z)/shape; infinite beyond the end of the support."""
    with np.errstate(all="ignore"):
        beyond = (shape * z <= -1) | np.isinf(z)
        return np.where(beyond, np.copysign(np.inf, z), bent_log(z, shape)[0])


class Extremes(Family):
    """A family whose shape sets the tail: heavy if positive, cut short if negative."""

    shape_row: int
    most_gamma = policy.MOST_GAMMA_OF_EXTREMES
    bounds = (SHARP_END,)
    moving_end, endless = True, {"shape": 0.0}

    @abstractmethod
    def log_mass(self, shape: Array, gamma: Array) -> tuple[Array, Array, Array]:
        """Return the escort's log mass, its score, and that score's derivative by the shape."""

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        # The objective needs only the exact mass and its derivatives. The score's covariance
        # measures steps and sets a floor for standard errors, and a coarse rule serves for that.
        row, weighted = self.shape_row, np.count_nonzero(gamma)
        if not weighted:
            information = self._information(theta[row])
            return Escort(0 * theta[0], 0 * theta, information, information)
        score_cov = self._score_cov(theta[row], gamma, compiled)
        if weighted < len(gamma):
            score_cov = np.where(gamma == 0, self._information(theta[row]), score_cov)
        log_mass, score, bend = self.log_mass(np.expm1(theta[row]), gamma)
        rise = np.exp(theta[row])
        score[row] *= rise
        negative_hessian = (1 + gamma) * score_cov
        negative_hessian[row, row] -= rise * rise * bend + score[row]
        return Escort(log_mass, score, score_cov, negative_hessian)

    def _score_cov(self, shape: Array, gamma: Array, compiled: bool = False) -> Array:
        standard = np.zeros((len(self.parameters), len(shape)))
        standard[self.shape_row] = np.maximum(shape, _LEAST_REGULAR)
        values = self.at_normal_scores(_SCORES, standard)
        weights, entries = np.broadcast_to(_WEIGHTS, values.shape), np.arange(len(gamma))
        return self.moments(standard, gamma, values, weights, entries, compiled).score_cov

    def _information(self, shape: Array) -> Array:
        """Return ``_score_cov`` with no weights, which depends on the shape alone."""
        place = np.fmax(shape - _LEAST_REGULAR, 0.0) / _SHAPE_STEP
        below = np.minimum(place, _SHAPES - 2).astype(np.intp)
        low, high = (_table(self).take(below + side, axis=2) for side in (0, 1))
        found = low + (place - below) * (high - low)
        if np.count_nonzero(beyond := place > _SHAPES - 1):
            found[:, :, beyond] = self._score_cov(shape[beyond], 0 * place[beyond])
        return found


@functools.cache
@np.errstate(all="ignore")
def _table(family: Extremes) -> Array:
    return family._score_cov(_LEAST_REGULAR + _SHAPE_STEP * np.arange(_SHAPES), np.zeros(_SHAPES))
