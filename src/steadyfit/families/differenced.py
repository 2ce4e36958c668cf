"""Families whose log density is easy to write and whose derivatives are not."""

import functools
import itertools
from abc import abstractmethod
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Terms

# In units: long enough to outweigh rounding in a second difference.
_NUDGE = 1e-4


class Differenced(Family):
    """A family with theta = (location, log scale, shapes...), differentiated numerically."""

    compilable = False

    @abstractmethod
    def standard(self, z: Array, shapes: Array) -> Array:
        """Return the log density at location 0 and scale 1; ``shapes`` are after their links."""

    def _log_at(self, y: Array, theta: Array) -> Array:
        return self.standard((y - theta[0]) * np.exp(-theta[1]), theta[2:]) - theta[1]

    def constants(self, theta: Array) -> Array:
        return theta

    def log_norm(self, theta: Array) -> Array:
        return -theta[1] - 1.0

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        units[0] = np.exp(theta[1])
        return units

    @np.errstate(all="ignore")
    def log_kernel(self, y: Array, theta: Array) -> Array:
        return np.fmax(self._log_at(y, theta) - self.log_norm(theta), -np.inf)

    @np.errstate(all="ignore")
    def terms(self, y: Any, constants: Any) -> Terms:
        theta = np.asarray(constants)
        nudges, first, second = stencil(len(theta))
        # From a standardised value, a large offset costs the differences no digits.
        z, spare = (y - theta[0]) * np.exp(-theta[1]), np.zeros((2, *theta.shape[1:]))
        z = np.broadcast_to(z, np.broadcast_shapes(z.shape, theta.shape[1:]))
        origin = np.concatenate((spare, theta[2:]))
        origin = origin.reshape(len(theta), 1, *[1] * (z.ndim - theta.ndim + 1), *theta.shape[1:])
        logs = self._log_at(z, origin + _NUDGE * nudges.reshape(*nudges.shape, *[1] * z.ndim))
        changes = logs - logs[0]
        changes = np.where(np.isfinite(changes).all(axis=0), changes, 0.0)
        bends = -second[np.triu_indices(len(theta))] / _NUDGE**2
        score, negative_hessian = (np.tensordot(w, changes, 1) for w in (first / _NUDGE, bends))
        return logs[0] + 1.0, tuple(score), tuple(negative_hessian)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        from steadyfit.families.scipy_view import FamilyMember

        return FamilyMember(self, params).frozen()


@functools.cache
def stencil(size: int) -> tuple[Array, Array, Array]:
    """Return unit nudges, one a column, and the weights that turn changes into two derivatives."""
    eye, pairs = np.eye(size), list(itertools.combinations(range(size), 2))
    ways = np.array([*eye, *(eye[i] + eye[j] for i, j in pairs)])
    both = np.hstack((np.zeros((len(ways), 1)), np.eye(len(ways)), np.eye(len(ways))))
    second = np.zeros((size, size, both.shape[1]))
    second[range(size), range(size)] = both[:size]
    for place, (i, j) in enumerate(pairs, size):
        second[i, j] = second[j, i] = (both[place] - both[i] - both[j]) / 2
    first = both[:size] * np.repeat([0, 0.5, -0.5], [1, len(ways), len(ways)])
    return np.vstack((np.zeros(size), ways, -ways)).T, first, second
