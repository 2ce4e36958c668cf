"""What the families of counts share: quantiles by search, and sums over their support."""

from abc import abstractmethod

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.support import COUNTS
from steadyfit.numerics import Array
from steadyfit.numerics.roots import first_true
from steadyfit.numerics.special import scipy_special

_MAX_NODES = 1000


class Counting(Family):
    """A family on the whole numbers from 0."""

    support = COUNTS

    @abstractmethod
    def mean_sd_skew(self, theta: Array) -> tuple[Array, Array, Array]: ...

    def ppf(self, p: Array, theta: Array) -> Array:
        guess, step = self._near(scipy_special().ndtri(p), theta)
        return first_true(lambda y: (self.cdf(y, theta) >= p) & (y >= 0), guess, step, integer=True)

    def isf(self, p: Array, theta: Array) -> Array:
        guess, step = self._near(-scipy_special().ndtri(p), theta)
        return first_true(lambda y: (self.sf(y, theta) <= p) & (y >= 0), guess, step, integer=True)

    def _near(self, score: Array, theta: Array) -> tuple[Array, Array]:
        """Return Cornish and Fisher's guess at a quantile, and its likely error."""
        mean, sd, skew = self.mean_sd_skew(theta)
        score = np.clip(score, -40.0, 40.0)
        guess = mean + sd * (score + skew * (score * score - 1) / 6)
        return np.maximum(guess + 0.5, 0.0), 1 + 0.5 * sd * skew * skew


def node_steps(needed: Array) -> Array:
    """Return 0, 1, 2, ... as far as the neediest entry asks."""
    return np.arange(8 * np.ceil(min(np.fmax.reduce(needed, axis=None, initial=8), _MAX_NODES) / 8))


def lattice(mean: Array, variance: Array, gamma: Array) -> tuple[Array, Array]:
    """Return evenly spaced counts that cover tails no heavier than a Poisson's, and their stride.

    Far from zero the terms of a sum are so smooth that every k-th one gives it exactly.
    """
    width = 1 / np.minimum(1 + gamma, 1)
    reach = 8 * np.sqrt(variance * width)
    first = np.maximum(np.floor(mean - reach), 0.0)
    stride = np.maximum(np.floor(np.sqrt(variance / np.maximum(1 + gamma, 1)) / 1.7), 1.0)
    steps = node_steps((mean + reach + 14 * width - first) / stride)
    return first[:, None] + stride[:, None] * steps, stride[:, None]
