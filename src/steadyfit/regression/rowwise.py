"""Each row's part in the objective, as a function of η and φ.

A row is weighted by a power of its density over that density's own norm, so junk that depends on
the predictors is no harder than junk that does not.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit.engine.model import Model
from steadyfit.numerics import Array, Real
from steadyfit.numerics.power_sums import triangle
from steadyfit.regression.responses import Response

# Counts have a norm for each η. It is tabulated at this many points to a unit, over this range;
# below it, and above it for a logit, an outcome is certain.
_PER_UNIT, _LOWEST, _HIGHEST = 8, -25, 40
_MOST_TABLES = 3
_LARGEST_ETA = 500.0


class RowTerms(NamedTuple):
    """By entry and row. Pairs run over the upper triangle of (η, φ)."""

    value: Array  # the row's weight is exp(power · value)
    log_share: Array  # of its weight over the weight to expect
    score: list[Real]
    curvature: list[Real]
    metric: list[Real]
    constant: Real  # by entry; the part of the value that all rows share


@dataclass(frozen=True)
class Weighting:
    """A response and the form of the estimator."""

    response: Response
    corrected: bool = True
    own_scale: bool = False

    @functools.cached_property
    def model(self) -> Model:
        return Model(self.response.family, {}, self.own_scale)

    def terms(
        self, y: Array, known: Array, moved: Array, phi: Array, trials: Array, power: Array
    ) -> RowTerms:
        """Return the terms at η = known + moved."""
        if self.response.shifts:
            return self._shifted(y - known - moved, known + moved, phi, power)
        eta = np.clip(known + moved, -_LARGEST_ETA, _LARGEST_ETA)
        family, theta = self.response.family, self.response.theta(eta, phi[:, None], trials)
        log_kernel, score, curvature = family.terms(y, family.constants(theta))
        log_f, units = log_kernel + family.log_norm(theta), self._units(theta)
        g, h = _along(self.response, score, units), _pairs(self.response, curvature, units)
        log_mass, *tilt = _count_tilts(self, eta, phi, trials, power * self.corrected)
        size, power = len(g), power[:, None]
        if self.corrected:
            g = [a - b for a, b in zip(g, tilt, strict=False)]
            h = [a + b for a, b in zip(h, tilt[size:], strict=False)]
        value = log_f - log_mass / (1 + power)
        log_share = power * log_f - log_mass if self.corrected else 0.0 * log_f
        return RowTerms(value, log_share, g, h, tilt[size + len(h) :], 0.0)

    def _units(self, theta: Array) -> Array | None:
        return self.response.family.units(theta) if self.response.dispersion else None

    def _shifted(self, residual: Array, eta: Array, phi: Array, power: Array) -> RowTerms:
        response, density = self.response, self.model.density
        theta = response.theta(np.zeros_like(phi), phi, 1.0)
        log_kernel, score, curvature = density.terms(residual, density.constants(theta)[:, :, None])
        g, h = _along(response, score), _pairs(response, curvature)
        tilt, upper = self.model.tilt(theta, power * self.corrected), np.triu_indices(len(theta))
        tilted = 1 + power * self.corrected
        if self.corrected:
            excess = (tilted * tilt.score_cov - tilt.curvature)[upper]
            g = [a - b[:, None] for a, b in zip(g, _along(response, tilt.score), strict=True)]
            h = [a + b[:, None] for a, b in zip(h, _pairs(response, excess), strict=True)]
        metric = [part[:, None] for part in _pairs(response, tilt.score_cov[upper])]
        value = log_kernel
        if density is not response.family:
            # On its own scale, a response with a larger mean has a lower density.
            value = log_kernel - eta / tilted[:, None]
        log_mass = tilt.log_mass if self.corrected else 0.5 * np.log(np.abs(1 - power))
        log_share = power[:, None] * log_kernel - log_mass[:, None]
        constant = (density.log_norm(theta) - tilt.log_mass) / tilted
        return RowTerms(value, log_share, g, h, metric, constant)


def _along(response: Response, score: Real, units: Array | None = None) -> list[Real]:
    """Turn derivatives by the family's steps into derivatives by η and φ."""
    parts = score if units is None else [a / b for a, b in zip(score, units, strict=True)]
    columns = zip(*response.directions, strict=True)
    return [_combine(list(zip(column, parts, strict=True))) for column in columns]


def _pairs(response: Response, upper: Real, units: Array | None = None) -> list[Real]:
    """Do the same for the upper triangle of second derivatives."""
    rows, places = response.directions, triangle(len(response.directions))
    cells = [(i, j) for i in range(len(rows)) for j in range(len(rows))]
    if units is not None:
        upper = [upper[places[i, j]] / (units[i] * units[j]) for i, j in cells if i <= j]
    return [
        _combine([(rows[i][a] * rows[j][b], upper[places[i, j]]) for i, j in cells])
        for a in range(len(rows[0]))
        for b in range(a, len(rows[0]))
    ]


def _combine(pairs: list[tuple[float, Real]]) -> Real:
    parts = [part if factor == 1 else factor * part for factor, part in pairs if factor]
    return sum(parts[1:], parts[0])


def _count_tilts(
    weighting: Weighting, eta: Array, phi: Array, trials: Array, power: Array
) -> Array:
    """Return log E f^power, the tilted score, what it adds to the curvature, and its variance."""
    kinds = np.unique(trials).tolist() if weighting.response.has_trials else [1.0]
    highest = -_LOWEST if weighting.response.has_trials else _HIGHEST
    inside = eta.clip(_LOWEST, highest)
    if len(kinds) > _MOST_TABLES:
        flat = np.broadcast_arrays(inside, phi[:, None], trials, power[:, None])
        tilts = _tilts(weighting, *(part.ravel() for part in flat)).reshape(-1, *eta.shape)
    else:
        tilts = _interpolate(weighting, inside, phi, kinds[0], power)
        for kind in kinds[1:]:
            rows = trials == kind
            tilts[:, :, rows] = _interpolate(weighting, inside[:, rows], phi, kind, power)
    if np.count_nonzero(beyond := inside != eta):
        tilts[:, beyond] = 0.0
    return tilts


def _interpolate(
    weighting: Weighting, eta: Array, phi: Array, trials: float, power: Array
) -> Array:
    position = np.nan_to_num(eta) * _PER_UNIT
    cell = np.floor(position)
    if weighting.response.dispersion is None:
        first = _LOWEST * _PER_UNIT
        cubics = np.stack([_whole_table(weighting, trials, level) for level in power.tolist()], 2)
    else:
        first = int(cell.min())
        cubics = _cubics(weighting, first, int(cell.max()), phi, trials, power)
    index = (cell - first).astype(np.intp) + cubics.shape[3] * np.arange(len(eta))[:, None]
    fraction, (found, *lower) = position - cell, cubics.reshape(*cubics.shape[:2], -1)
    found = found.take(index, axis=1)
    for coefficient in lower:
        found *= fraction
        found += coefficient.take(index, axis=1)
    return found


@functools.lru_cache(maxsize=256)
def _whole_table(weighting: Weighting, trials: float, power: float) -> Array:
    ends = _LOWEST * _PER_UNIT, _HIGHEST * _PER_UNIT
    return _cubics(weighting, *ends, np.zeros(1), trials, np.array([power]))[:, :, 0]


def _cubics(
    weighting: Weighting, first: int, last: int, phi: Array, trials: float, power: Array
) -> Array:
    """Return cubics through four points, highest power first, by tilt, entry and cell."""
    grid = np.arange(first - 1, last + 3) / _PER_UNIT
    flat = np.broadcast_arrays(grid, phi[:, None], trials, power[:, None])
    values = _tilts(weighting, *(part.ravel() for part in flat)).reshape(-1, *flat[0].shape)
    a, b, c, d = (values[:, :, k : len(grid) - 3 + k] for k in range(4))
    return np.array([(d - a) / 6 + (b - c) / 2, (a + c) / 2 - b, c - a / 3 - b / 2 - d / 6, b])


def _tilts(weighting: Weighting, eta: Array, phi: Array, trials: Array, power: Array) -> Array:
    response, family = weighting.response, weighting.response.family
    theta = response.theta(eta, phi, trials)
    tilt, upper = family.tilt(theta, power), np.triu_indices(len(theta))
    units = weighting._units(theta)
    excess = ((1 + power) * tilt.score_cov - tilt.curvature)[upper]
    log_mass = tilt.log_mass + power * family.log_norm(theta)
    shifts = [log_mass, *_along(response, tilt.score, units), *_pairs(response, excess, units)]
    # At power 0 these are 0 exactly, where the sums leave rounding error.
    return np.array(
        [*(np.array(shifts) * (power != 0)), *_pairs(response, tilt.score_cov[upper], units)]
    )
