"""Each row's part in the objective, as a function of its predictors.

A row is weighted by a power of its density over that density's own norm, so junk that depends on
the predictors is no harder than junk that does not.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit.families.density import Escort
from steadyfit.models.linear.canonical import from_peak
from steadyfit.models.linear.directions import combine
from steadyfit.models.linear.intervals import Kernel, observed_terms
from steadyfit.models.linear.response import Response
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, Real, linalg

# Counts have a norm for each η. It is tabulated at this many points to a unit, over this range;
# below it, and above it for a logit, an outcome is certain.
_PER_UNIT, _LOWEST, _HIGHEST = 8, -25, 40
_MOST_TABLES = 3
LARGEST_ETA = 500.0
# Below this, the square of a mean's reciprocal would overflow.
_LEAST_ETA_OF_COUNTS = -340.0
_EXACT = np.empty((0, 0))


class RowTerms(NamedTuple):
    """By entry and row. Pairs run over the upper triangle of the predictors."""

    value: Array  # the row's weight is exp(gamma · value)
    log_inliers: Array  # of its weight over the weight to expect
    score: list[Real]
    negative_hessian: list[Real]
    fisher: list[Real]
    constant: Real  # by entry; the part of the value that all rows share


@dataclass(frozen=True)
class Weighting:
    """A response and the form of the estimator."""

    response: Response
    corrected: bool = True
    own_scale: bool = False

    @functools.cached_property
    def spec(self) -> Spec:
        return Spec(self.response.family, {}, self.own_scale)

    def terms(
        self,
        y: Array,
        known: Array,
        moved: Array,
        phi: Array,
        trials: Array,
        gamma: Array,
        limits: Array = _EXACT,
        log_peak: Real = 0.0,
    ) -> RowTerms:
        """Return the terms at η = known + moved.

        ``phi`` runs by parameter, entry and row; it has one row if all rows share it. Derivatives
        by η are in its units at each row's φ.
        """
        if self.response.shifts:
            limits = limits[:, None] - known - moved if len(limits) else limits
            return self._shifted(known, moved, y - known - moved, phi, gamma, limits)
        response, family = self.response, self.response.family
        least = -LARGEST_ETA if response.continuous else _LEAST_ETA_OF_COUNTS
        eta = np.minimum(np.maximum(known + moved, least), LARGEST_ETA)
        if response.canonical:
            log_f, g, h = from_peak(response, y, trials, eta)
            log_f += log_peak
            if not np.count_nonzero(gamma):
                # The curvature is the information, which then needs no table.
                return RowTerms(log_f, np.zeros(1), g, h, h, 0.0)
        else:
            theta = response.theta(eta, phi, trials)
            kernel = observed_terms(family, family, y, limits, theta, gamma)
            log_f = kernel.log + family.log_norm(theta)
            g, h = _by_predictors(response, kernel, self._units(theta))
        log_mass, *escort = _count_escorts(self, eta, phi, trials, gamma * self.corrected)
        g, h, fisher = self._centred(g, h, escort, gamma)
        gamma = gamma[:, None]
        log_inliers = gamma * log_f - log_mass if self.corrected else 0.0 * log_f
        return RowTerms(log_f - log_mass / (1 + gamma), log_inliers, g, h, fisher, 0.0)

    def _units(self, theta: Array) -> Array | None:
        return self.response.family.units(theta) if self.response.others else None

    def _centred(
        self, g: list[Real], h: list[Real], escort: list[Array], gamma: Array
    ) -> tuple[list[Real], list[Real], list[Real]]:
        """Return the derivatives less those of the norm, and the information."""
        size, pairs = len(g), len(h)
        if self.corrected and np.count_nonzero(gamma):
            g = [a - b for a, b in zip(g, escort, strict=False)]
            h = [a + b for a, b in zip(h, escort[size:], strict=False)]
        return g, h, [*escort[size + pairs :]]

    def _shifted(
        self, known: Array, moved: Array, residual: Array, phi: Array, gamma: Array, limits: Array
    ) -> RowTerms:
        response, density, shape = self.response, self.spec.density, (len(gamma), phi.shape[2])
        theta = response.theta(np.zeros(shape), phi)
        kernel = observed_terms(response.family, density, residual, limits, theta, gamma)
        levels = (gamma * self.corrected).repeat(shape[1])
        found = self.spec.escort(theta.reshape(len(theta), -1), levels)
        table = _escort_terms(response, found, levels)
        log_mass, *escort = table.reshape(len(table), *shape)
        g, h, fisher = self._centred(*_by_predictors(response, kernel), escort, gamma)
        tilted, gamma, value = 1 + levels.reshape(shape), gamma[:, None], kernel.log
        if density is not response.family:
            # On its own scale, a response with a larger mean has a lower density.
            value = value - (known + moved) / tilted
        norm = (density.log_norm(theta) - log_mass) / tilted
        value, constant = (value, norm[:, 0]) if shape[1] == 1 else (value + norm, 0.0)
        log_mass = log_mass if self.corrected else 0.5 * np.log(np.abs(1 - gamma))
        return RowTerms(value, gamma * kernel.log - log_mass, g, h, fisher, constant)


def _by_predictors(
    response: Response, kernel: Kernel, units: Array | None = None
) -> tuple[list[Real], list[Real]]:
    """Turn derivatives by the family's steps into derivatives by the predictors."""
    (_, score, bends), ways = kernel, response.directions
    if units is not None:
        score = [part / unit for part, unit in zip(score, units, strict=True)]
        bends = [b / (units[i] * units[j]) for b, (i, j) in zip(bends, ways.upper, strict=True)]
    return [combine(f, score) for f in ways.columns], [combine(f, bends) for f in ways.pairs]


def _escort_terms(
    response: Response, escort: Escort, gamma: Array, units: Array | None = None
) -> Array:
    """Return the log mass, the tilted score, what it adds to the curvature, and its variance."""
    (log_mass, score, variance, bend), ways = escort, response.directions
    if units is not None:
        squares = linalg.outer(units)
        score, variance, bend = score / units, variance / squares, bend / squares
    shape = len(score) ** 2, len(gamma)
    variance, bend = ways.second @ variance.reshape(shape), ways.second @ bend.reshape(shape)
    return np.concatenate(
        (log_mass[None], ways.first @ score, (1 + gamma) * variance - bend, variance)
    )


def _count_escorts(
    weighting: Weighting, eta: Array, phi: Array, trials: Array, gamma: Array
) -> Array:
    """Return the `_escort_terms` of each row, where the mass is E f^gamma."""
    kinds = [1.0] if not (trials != 1).any() else np.unique(trials).tolist()
    highest = -_LOWEST if weighting.response.has_trials else _HIGHEST
    # A continuous response has units, so no mean is too large or too small to matter.
    inside = eta if weighting.response.continuous else eta.clip(_LOWEST, highest)
    if len(kinds) > _MOST_TABLES or phi.shape[2] != 1 or not eta.size:
        escorts = _escorts(weighting, inside, phi, trials, gamma[:, None])
    else:
        escorts = _interpolate(weighting, inside, phi, kinds[0], gamma)
        for kind in kinds[1:]:
            rows = trials == kind
            escorts[:, :, rows] = _interpolate(weighting, inside[:, rows], phi, kind, gamma)
    if np.count_nonzero(beyond := inside != eta):
        escorts[:, beyond] = 0.0
    return escorts


def _interpolate(
    weighting: Weighting, eta: Array, phi: Array, trials: float, gamma: Array
) -> Array:
    position = np.where(np.isnan(eta), 0.0, eta) * _PER_UNIT
    cell = np.floor(position)
    first = int(cell.min())
    cubics = _cubics(weighting, first, int(cell.max()), phi, trials, gamma)
    index = (cell - first).astype(np.intp) + cubics.shape[3] * np.arange(len(eta))[:, None]
    fraction, (found, *lower) = position - cell, cubics.reshape(*cubics.shape[:2], -1)
    found = found.take(index, axis=1)
    for coefficient in lower:
        found *= fraction
        found += coefficient.take(index, axis=1)
    return found


def _cubics(
    weighting: Weighting, first: int, last: int, phi: Array, trials: float, gamma: Array
) -> Array:
    """Return cubics through four points, highest power first, by moment, entry and cell."""
    if weighting.response.others:
        return _table(weighting, first, last, phi, trials, gamma)
    cells = slice(first - _LOWEST * _PER_UNIT, last + 1 - _LOWEST * _PER_UNIT)
    return np.stack([_whole_table(weighting, trials, p)[:, :, cells] for p in gamma.tolist()], 2)


@functools.lru_cache(maxsize=256)
def _whole_table(weighting: Weighting, trials: float, gamma: float) -> Array:
    ends = _LOWEST * _PER_UNIT, _HIGHEST * _PER_UNIT
    return _table(weighting, *ends, np.zeros((0, 1, 1)), trials, np.array([gamma]))[:, :, 0]


def _table(
    weighting: Weighting, first: int, last: int, phi: Array, trials: float, gamma: Array
) -> Array:
    grid = np.arange(first - 1, last + 3) / _PER_UNIT
    values = _escorts(weighting, grid + 0 * gamma[:, None], phi, trials, gamma[:, None])
    a, b, c, d = (values[:, :, k : len(grid) - 3 + k] for k in range(4))
    return np.array([(d - a) / 6 + (b - c) / 2, (a + c) / 2 - b, c - a / 3 - b / 2 - d / 6, b])


def _escorts(weighting: Weighting, eta: Array, phi: Array, trials: Real, gamma: Array) -> Array:
    response, family = weighting.response, weighting.response.family
    theta = response.theta(eta, phi, trials).reshape(len(family.parameters), -1)
    size, gamma = len(response.others) + 1, np.broadcast_to(gamma, eta.shape).ravel()
    if not eta.size:
        return np.zeros((1 + size * (size + 2), *eta.shape))
    escorts = _escort_terms(response, family.escort(theta, gamma), gamma, weighting._units(theta))
    escorts[0] += gamma * family.log_norm(theta)
    # At power 0 all but the variance are 0 exactly, where the sums leave rounding error.
    escorts[: -len(response.directions.pairs)] *= gamma != 0
    return escorts.reshape(-1, *eta.shape)
