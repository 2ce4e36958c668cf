"""What the generalised extreme-value and generalised Pareto families share."""

from abc import abstractmethod

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.density import Tilt
from steadyfit.families.support import Bound
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, bent_log

_SCORES, _STEP = np.linspace(-6.0, 6.0, 21, retstep=True)
_WEIGHTS = _STEP * np.exp(-0.5 * _SCORES**2 - HALF_LOG_2PI)
# At a shape of −1/2 the score's variance becomes infinite, so lower shapes borrow this one's.
_LEAST_REGULAR = -0.45
SHARP_END = Bound(
    "shape",
    -1,
    -0.99,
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
    bounds = (SHARP_END,)

    @abstractmethod
    def log_mass(self, shape: Array, power: Array) -> tuple[Array, Array, Array]:
        """Return the tilt's log mass, its score, and that score's derivative by the shape."""

    def tilt(self, theta: Array, power: Array, *, compiled: bool = False) -> Tilt:
        # The objective needs only the exact mass and its derivatives. The score's covariance
        # measures steps and sets a floor for standard errors, and a coarse rule serves for that.
        row, standard = self.shape_row, np.zeros_like(theta)
        standard[row] = np.maximum(theta[row], _LEAST_REGULAR)
        values = self.at_normal_score(_SCORES, standard[:, :, None])
        weights, entries = np.broadcast_to(_WEIGHTS, values.shape), np.arange(len(power))
        score_cov = self.moments(standard, power, values, weights, entries, compiled).score_cov
        log_mass, score, bend = self.log_mass(theta[row], power)
        curvature = (1 + power) * score_cov
        curvature[row, row] -= bend
        return Tilt(log_mass, score, score_cov, curvature)
