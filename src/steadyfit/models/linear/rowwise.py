"""Each row's part in the objective, as a function of its predictors.

A row is weighted by a power of its density over that density's own norm, so junk that depends on
the predictors is no harder than junk that does not.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit.models.linear.intervals import observed_terms
from steadyfit.models.linear.response import Response, combine
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, Real
from steadyfit.numerics.power_sums import triangle

# Counts have a norm for each η. It is tabulated at this many points to a unit, over this range;
# below it, and above it for a logit, an outcome is certain.
_PER_UNIT, _LOWEST, _HIGHEST = 8, -25, 40
_MOST_TABLES = 3
LARGEST_ETA = 500.0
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
    ) -> RowTerms:
        """Return the terms at η = known + moved.

        ``phi`` runs by parameter, entry and row; it has one row if all rows share it. Derivatives
        by η are in its units at each row's φ.
        """
        if self.response.shifts:
            limits = limits[:, None] - known - moved if len(limits) else limits
            return self._shifted(y - known - moved, known + moved, phi, gamma, limits)
        eta, response = np.clip(known + moved, -LARGEST_ETA, LARGEST_ETA), self.response
        family, theta = response.family, response.theta(eta, phi, trials)
        log_kernel, score, negative_hessian = observed_terms(
            family, family, y, limits, theta, gamma
        )
        log_f, units = log_kernel + family.log_norm(theta), self._units(theta)
        g, h = _along(response, score, units), _pairs(response, negative_hessian, units)
        if not gamma.any() and not response.others:
            # Under a canonical link the curvature is the information, and needs no table.
            return RowTerms(log_f, 0.0 * log_f, g, h, h, 0.0)
        log_mass, *escort = _count_escorts(self, eta, phi, trials, gamma * self.corrected)
        size, gamma = len(g), gamma[:, None]
        if self.corrected:
            g = [a - b for a, b in zip(g, escort, strict=False)]
            h = [a + b for a, b in zip(h, escort[size:], strict=False)]
        value = log_f - log_mass / (1 + gamma)
        log_inliers = gamma * log_f - log_mass if self.corrected else 0.0 * log_f
        return RowTerms(value, log_inliers, g, h, escort[size + len(h) :], 0.0)

    def _units(self, theta: Array) -> Array | None:
        return self.response.family.units(theta) if self.response.others else None

    def _shifted(
        self, residual: Array, eta: Array, phi: Array, gamma: Array, limits: Array
    ) -> RowTerms:
        response, density, shape = self.response, self.spec.density, (len(gamma), phi.shape[2])
        theta = response.theta(np.zeros(shape), phi)
        log_kernel, score, negative_hessian = observed_terms(
            response.family, density, residual, limits, theta, gamma
        )
        g, h = _along(response, score), _pairs(response, negative_hessian)
        levels = np.repeat(gamma * self.corrected, shape[1])
        found = self.spec.escort(theta.reshape(len(theta), -1), levels)
        escort = type(found)(*(part.reshape(*part.shape[:-1], *shape) for part in found))
        tilted, upper = 1 + levels.reshape(shape), np.triu_indices(len(theta))
        if self.corrected:
            excess = (tilted * escort.score_cov - escort.negative_hessian)[upper]
            g = [a - b for a, b in zip(g, _along(response, escort.score), strict=True)]
            h = [a + b for a, b in zip(h, _pairs(response, excess), strict=True)]
        # On its own scale, a response with a larger mean has a lower density.
        value = log_kernel if density is response.family else log_kernel - eta / tilted
        gamma = gamma[:, None]
        log_mass = escort.log_mass if self.corrected else 0.5 * np.log(np.abs(1 - gamma))
        norm = (density.log_norm(theta) - escort.log_mass) / tilted
        constant = norm.mean(axis=1) if shape[1] == 1 else np.zeros(len(gamma))
        value = value if shape[1] == 1 else value + norm
        fisher = _pairs(response, escort.score_cov[upper])
        return RowTerms(value, gamma * log_kernel - log_mass, g, h, fisher, constant)


def _along(response: Response, score: Real, units: Array | None = None) -> list[Real]:
    """Turn derivatives by the family's steps into derivatives by the predictors."""
    parts = score if units is None else [a / b for a, b in zip(score, units, strict=True)]
    columns = zip(*response.declared.directions, strict=True)
    return [combine(list(zip(column, parts, strict=True))) for column in columns]


def _pairs(response: Response, upper: Real, units: Array | None = None) -> list[Real]:
    """Do the same for the upper triangle of second derivatives."""
    rows = response.declared.directions
    places, cells = triangle(len(rows)), list(np.ndindex(len(rows), len(rows)))
    if units is not None:
        upper = [upper[places[i, j]] / (units[i] * units[j]) for i, j in cells if i <= j]
    return [
        combine([(rows[i][a] * rows[j][b], upper[places[i, j]]) for i, j in cells])
        for a in range(len(rows[0]))
        for b in range(a, len(rows[0]))
    ]


def _count_escorts(
    weighting: Weighting, eta: Array, phi: Array, trials: Array, gamma: Array
) -> Array:
    """Return log E f^gamma, the tilted score, what it adds to the curvature, and its variance."""
    kinds = np.unique(trials).tolist() if weighting.response.has_trials else [1.0]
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
    position = np.nan_to_num(eta) * _PER_UNIT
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
    escort, upper = family.escort(theta, gamma), np.triu_indices(len(theta))
    units = weighting._units(theta)
    excess = ((1 + gamma) * escort.score_cov - escort.negative_hessian)[upper]
    log_mass = escort.log_mass + gamma * family.log_norm(theta)
    shifts = [log_mass, *_along(response, escort.score, units), *_pairs(response, excess, units)]
    # At power 0 these are 0 exactly, where the sums leave rounding error.
    escorts = [
        *(np.array(shifts) * (gamma != 0)),
        *_pairs(response, escort.score_cov[upper], units),
    ]
    return np.reshape(escorts, (-1, *eta.shape))
