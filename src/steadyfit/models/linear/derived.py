"""Quantiles, survival and means of new rows, with limits by the delta method."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyfit.families.support import PROBABILITY
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.products import Design
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# In standard errors.
_STEP = 1e-3


class Rows(NamedTuple):
    """Some rows under a fit."""

    glm: Glm
    theta: Array
    cov: Array  # in the solver's units
    z: Array  # their whitened columns
    offset: Array
    trials: Array

    def _parameters(self, change: Array) -> tuple[Array, Array]:
        """Return η and φ after a change in each predictor, one a row."""
        glm = self.glm
        pairs = zip(glm.places, glm.designs(self.z), strict=True)
        eta, *others = np.array([self.theta[at, 0] @ design for at, design in pairs]) + change
        eta = glm.to_own(eta + glm.anchor @ self.z[: glm.width] + self.offset)[0]
        return eta, np.reshape(
            [glm.to_phi(k, own) for k, own in enumerate(others)], (len(others), len(eta))
        )

    def _with_limits(self, function: Callable[[Array, Array], Array], critical: float) -> Array:
        """Return a function of η and φ, and its limits."""
        glm, units = self.glm, self.glm.units(self.theta)
        cov, size = self.cov * (units * units.T), len(glm.places)
        value, gradient = function(*self._parameters(np.zeros((size, 1)))), []
        for way, at, design in zip(np.eye(size), glm.places, glm.designs(self.z), strict=True):
            step = _STEP * np.sqrt(Design(design).quadratic_forms(cov[at, at]).clip(0))
            up, down = (function(*self._parameters(np.outer(way, k * step))) for k in (1, -1))
            gradient.append(
                design * np.where((step > 0) & (up != down), (up - down) / (2 * step), 0.0)
            )
        slopes = np.vstack(gradient)
        reach = critical * np.sqrt(Design(slopes).quadratic_forms(cov).clip(0))
        return np.array([value, value - reach, value + reach])

    def _family_theta(self, eta: Array, phi: Array) -> Array:
        return self.glm.response.theta(eta, phi, self.trials)

    def quantiles(self, p: Array, critical: float) -> Array:
        family = self.glm.response.family

        def quantile(eta: Array, phi: Array) -> Array:
            return family.ppf(p, self._family_theta(np.nan_to_num(eta), np.nan_to_num(phi)))

        eta, phi = self._parameters(np.zeros((len(self.glm.places), 1)))
        if family.support.discrete:
            # A count's quantile moves in steps, so it has no slope. Its limits are those of η.
            found = np.array([quantile(own, phi) for own in self._with_limits(_first, critical)])
        else:
            found = family.support.from_working(self._with_limits(quantile, critical))
        return np.where(np.isfinite(eta + p + phi.sum(axis=0)), found, np.nan)

    def survival(self, x: Array, critical: float) -> Array:
        family, special = self.glm.response.family, scipy_special()
        y = family.support.threshold(x)

        def score(eta: Array, phi: Array) -> Array:
            theta = self._family_theta(eta, phi)
            below, above = family.cdf(y, theta), family.sf(y, theta)
            found = np.copysign(special.ndtri(np.minimum(below, above)), above - below)
            return np.where(x < family.support.from_working(np.full(1, -np.inf)), np.inf, found)

        return special.ndtr(self._with_limits(score, critical))

    def inflated_means(self, critical: float) -> Array:
        def log_mean(eta: Array, phi: Array) -> Array:
            return eta + np.log(PROBABILITY.inverse(-phi[-1]))

        return np.exp(self._with_limits(log_mean, critical))


def _first(eta: Array, phi: Array) -> Array:
    return eta
