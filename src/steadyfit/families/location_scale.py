"""Families that shift and stretch one standard distribution on their working scale."""

import functools
import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms, TermsFormula

# Maps z to the standard log kernel, minus its first derivative, and minus its second.
StandardFormula = Callable[[Real], tuple[Real, Real, Real]]


def location_scale_terms(standard: StandardFormula) -> TermsFormula:
    """Return the ``terms`` of a family whose theta is (location, log scale)."""

    @formula
    def terms(y: Real, constants: Any) -> Terms:
        z = (y - constants[0]) * constants[1]
        log_kernel, slope, bend = standard(z)
        cross = z * bend + slope
        return log_kernel, (slope, z * slope - 1.0), (bend, cross, z * cross)

    return terms


def shape_scale_terms(standard: StandardFormula) -> TermsFormula:
    """Return the ``terms`` of a family whose theta is (−log scale, location)."""

    @formula
    def terms(y: Real, constants: Any) -> Terms:
        z = (y - constants[0]) * constants[1]
        log_kernel, slope, bend = standard(z)
        cross = z * bend + slope
        return log_kernel, (1.0 - z * slope, slope), (z * cross, -cross, bend)

    return terms


class LocationScale(Family):
    """A family with theta = (location, log scale)."""

    standardised = True
    # The standard log density less the standard log kernel.
    standard_log_norm: float
    location_row = 0

    @abstractmethod
    def standard_cdf(self, z: Array) -> Array: ...

    @abstractmethod
    def standard_ppf(self, p: Array) -> Array: ...

    def standard_sf(self, z: Array) -> Array:
        """Return the upper tail; this default is for symmetric families."""
        return self.standard_cdf(-z)

    def standard_isf(self, p: Array) -> Array:
        """Invert the upper tail; this default is for symmetric families."""
        return -self.standard_ppf(p)

    def split(self, theta: Array) -> tuple[Array, Array]:
        """Return the location and the log scale."""
        return theta[0], theta[1]

    def join(self, location: Array, log_scale: Array) -> Array:
        """Undo ``split``."""
        return np.array([location, log_scale])

    def constants(self, theta: Array) -> Array:
        location, log_scale = self.split(theta)
        return np.array([location, np.exp(-log_scale)])

    def log_norm(self, theta: Array) -> Array:
        return self.standard_log_norm - self.split(theta)[1]

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        np.exp(self.split(theta)[1], out=units[self.location_row])
        return units

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [self._matching(centre, spread / self._standard_bulk[1])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [self._matching(mean, sd), self._matching(mean, reach / 8)]

    def _matching(self, centre: Array, scale: Array) -> Array:
        return self.join(centre - scale * self._standard_bulk[0], np.log(scale))

    @functools.cached_property
    def _standard_bulk(self) -> tuple[Array, Array]:
        return shortest_half(self.standard_ppf(np.clip(PROBABILITIES, 1e-3, 1 - 1e-3))[None])

    def cdf(self, y: Array, theta: Array) -> Array:
        location, inverse_scale = self.constants(theta)
        return self.standard_cdf((y - location) * inverse_scale)

    def sf(self, y: Array, theta: Array) -> Array:
        location, inverse_scale = self.constants(theta)
        return self.standard_sf((y - location) * inverse_scale)

    def tail_derivatives(self, y: Array, theta: Array) -> Array:
        constants, ways = self.constants(theta), self.join(*np.eye(2))
        log_kernel, score, _ = self.terms(y, constants)
        z, density = (y - constants[0]) * constants[1], np.exp(log_kernel + self.standard_log_norm)
        slope = score[self.location_row] * ways[self.location_row, 0]
        cross = 1 - z * slope
        # By the location and the log scale; each row of theta is one of those, or minus it.
        first, second = (-1.0, -z), (-slope, cross, z * cross)
        kinds, signs = np.abs(ways).argmax(axis=1), ways.sum(axis=1)
        pairs = itertools.combinations_with_replacement(range(len(ways)), 2)
        parts = [sign * first[kind] * density for kind, sign in zip(kinds, signs, strict=True)]
        parts += [signs[a] * signs[b] * second[kinds[a] + kinds[b]] * density for a, b in pairs]
        return np.where(density > 0, parts, 0.0)

    def tails(self, y: Array, theta: Array) -> tuple[Array, Array]:
        return self.cdf_and_sf(y, theta)

    def ppf(self, p: Array, theta: Array) -> Array:
        location, inverse_scale = self.constants(theta)
        return location + self.standard_ppf(p) / inverse_scale

    def isf(self, p: Array, theta: Array) -> Array:
        location, inverse_scale = self.constants(theta)
        return location + self.standard_isf(p) / inverse_scale


class ShapeScale(LocationScale):
    """A positive family whose log has location log(scale) and scale 1/shape."""

    location_row = 1

    def split(self, theta: Array) -> tuple[Array, Array]:
        return theta[1], -theta[0]

    def join(self, location: Array, log_scale: Array) -> Array:
        return np.array([-log_scale, location])
