"""A family for which only the density is known, with its tails and quantiles by sums."""

import copy
import functools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.families.base import Family
from steadyfit.families.density import DERIVATIVES, LEAST_INFORMATION, Escort
from steadyfit.families.generic import differences, guesses, limits
from steadyfit.families.generic.discrete_table import DiscreteTable
from steadyfit.families.generic.ends import chart_of
from steadyfit.families.generic.grid import Grid
from steadyfit.families.generic.law import Law
from steadyfit.families.generic.placement import Placement
from steadyfit.families.remembered import remembered
from steadyfit.families.support import Link
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Terms


class Located(NamedTuple):
    """Members of a family: the law's nodes, the row of each member, and where it is placed."""

    table: Grid | DiscreteTable
    rows: Array
    loc: Array
    scale: Array


class NumericFamily(Family):
    """A law, shifted by ``placement.loc`` and stretched by ``placement.scale``.

    ``held`` has the values of parameters that are fitted only on request, or never.
    """

    compilable = False
    numeric = True

    def __init__(
        self,
        name: str,
        law: Law,
        parameters: Mapping[str, Link],
        placement: Placement,
        *,
        held: Mapping[str, float],
        start: Mapping[str, float],
    ) -> None:
        self.name, self.law, self.parameters, self.placement = name, law, parameters, placement
        self.held, self.start = held, start
        self.shape_names = [key for key in parameters if key not in placement.names]
        self.smooth = not law.kinked
        self._settle(dict(held))

    def _settle(self, known: dict[str, float]) -> None:
        self.known = known
        self.free = [row for row, key in enumerate(self.parameters) if key not in known]
        self.layout = self.placement.layout(self.law, self.shape_names, known)
        self.support, self.moving_end = self.layout.support, bool(self.layout.moving.any())
        delicate = self.law.kinked or (self.moving_end and self.placement.has_ends)
        self.most_gamma = policy.MOST_GAMMA_WITH_AN_END if delicate else math.inf
        self.chart = chart_of(self)

    def given(self, fixed: Mapping[str, float]) -> Family:
        return _given(self, tuple(sorted(fixed.items())))

    def split(self, theta: Array) -> tuple[Array, Array, Array]:
        """Return the shapes, the location and the scale, in natural units."""
        values: dict[str, Any] = dict(zip(self.parameters, self.to_params(theta), strict=True))
        values = {self.placement.loc: 0.0, self.placement.scale: 1.0, **values, **self.known}
        table = np.empty((len(self.shape_names) + 2, *theta.shape[1:]))
        for row, key in enumerate([*self.shape_names, *self.placement.names]):
            table[row] = values[key]
        return table[:-2], table[-2], table[-1]

    @np.errstate(all="ignore")
    def locate(self, theta: Array) -> Located:
        shapes, loc, scale = self.split(theta)
        # One spare row lets a law without shapes be treated like any other.
        flat = np.vstack([shapes.reshape(len(shapes), loc.size), np.zeros(loc.size)])
        table, rows = _table(self.law, flat)
        return Located(table, rows.reshape(loc.shape), loc, scale)

    def quartiles(self, theta: Array) -> Array:
        table, rows, loc, scale = self.locate(theta)
        return self.layout.working(table.quartiles[:, rows], loc, scale)

    def point(self, theta: Array) -> Array:
        """Return all that the log density needs: the shapes, location, scale and log total."""
        shapes, loc, scale = self.split(theta)
        log_total = np.zeros_like(loc)
        if not self.law.normalised:
            located = self.locate(theta)
            log_total = located.table.log_total[located.rows]
        return np.array([*shapes, loc, scale, log_total])

    def log_at(self, y: Array, point: Array) -> Array:
        z, log_slope = self.layout.standard(y, point[-3], point[-2])
        return self.law.log_density(z, point[:-3]) + (log_slope - point[-1])

    @remembered
    def log_norm(self, theta: Array) -> Array:
        first, _, third = self.quartiles(theta)
        return -np.log(2 * (third - first))

    @np.errstate(all="ignore")
    def log_kernel(self, y: Array, theta: Array) -> Array:
        kernel = self.log_at(y, self.point(theta)) - self.log_norm(theta)
        return np.fmax(np.minimum(kernel, self.layout.ceiling), -np.inf)

    @remembered
    @np.errstate(all="ignore")
    def units(self, theta: Array) -> Array:
        return differences.units(self, theta.reshape(len(theta), -1)).reshape(theta.shape)

    def jagged(self, theta: Array) -> Array:
        return np.asarray(self.open_ends(theta).any(axis=0) | self.law.kinked)

    @remembered
    @np.errstate(all="ignore")
    def open_ends(self, theta: Array) -> Array:
        """Return whether the density is far from 0 at each end, if that end moves."""
        if not self.moving_end:
            return np.zeros((2, *theta.shape[1:]), dtype=bool)
        shapes, low, high, spread, log_total = self.standard_ends(theta.reshape(len(theta), -1))
        inset = 0.02 * spread
        gaps = np.array([[1.0], [0.1]]) * inset
        logs = self.law.log_density(np.array([low + gaps, high - gaps]), shapes) - log_total
        mass = np.exp(logs[:, 0]) * inset
        # A cut through a thin tail holds little mass, but the density does not fade toward it.
        cut = (mass > 2e-6) & (logs[:, 1] > logs[:, 0] - 0.5)
        return (((mass > 3e-4) | cut) & self.layout.moving[:, None]).reshape(2, *theta.shape[1:])

    def standard_ends(self, theta: Array) -> tuple[Array, Array, Array, Array, Array]:
        """Return the law's shapes, ends, interquartile range and log total."""
        table, rows, _, _ = self.locate(theta)
        spread = table.quartiles[2] - table.quartiles[0]
        low, high, spread, log_total = np.array([table.low, table.high, spread, table.log_total])[
            :, rows
        ]
        return table.shapes[:, rows], low, high, spread, log_total

    def constants(self, theta: Array) -> Array:
        if DERIVATIVES.get():
            return differences.with_stencil(self, theta)
        return np.concatenate((self.log_norm(theta)[None], self.point(theta)))

    def terms(self, y: Any, constants: Any) -> Terms:
        return differences.terms(self, y, constants)

    @np.errstate(all="ignore")
    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        return self._nodes_of(self.locate(theta))

    @np.errstate(all="ignore")
    def nodes_within(self, theta: Array, window: Array) -> tuple[Array, Array] | None:
        shapes, loc, scale = self.split(theta)
        table = Grid(self.law, shapes, self.layout.standard(window[:, None], loc, scale)[0])
        return self._nodes_of(Located(table, np.arange(len(loc)), loc, scale))

    def _nodes_of(self, located: Located) -> tuple[Array, Array]:
        table, rows, loc, scale = located
        present = table.weights > 1e-30
        used = present.any(axis=0) if present.any() else slice(1)
        z = np.where(present, table.z, table.quartiles[1, :, None])[:, used][rows]
        weights = (table.weights * present)[:, used][rows]
        return self.layout.working(z, loc[:, None], scale[:, None]), weights

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        return self._floored(theta, gamma) if DERIVATIVES.get() else super().escort(theta, gamma)

    @remembered
    def _floored(self, theta: Array, gamma: Array) -> Escort:
        escort, floor = (
            super().escort(theta, gamma),
            LEAST_INFORMATION * np.eye(len(theta))[..., None],
        )
        return escort._replace(
            score_cov=escort.score_cov + floor, negative_hessian=escort.negative_hessian + floor
        )

    @np.errstate(all="ignore")
    def cdf_and_sf(self, y: Array, theta: Array) -> tuple[Array, Array]:
        table, rows, loc, scale = self.locate(theta)
        return table.tails(self.layout.standard(y, loc, scale)[0], rows)

    def cdf(self, y: Array, theta: Array) -> Array:
        return self.cdf_and_sf(y, theta)[0]

    def sf(self, y: Array, theta: Array) -> Array:
        return self.cdf_and_sf(y, theta)[1]

    def tails(self, y: Array, theta: Array) -> tuple[Array, Array]:
        if self.law.discrete:
            return super().tails(y, theta)
        tails, open_ends = self.cdf_and_sf(y, theta), self.open_ends(theta)
        if not open_ends.any():
            return tails
        # An end is fitted onto the outermost value, which is therefore no surprise.
        floor = 0.02 * np.isfinite(self.log_kernel(y, theta))
        lower, upper = (np.maximum(tails[side], floor * open_ends[side]) for side in (0, 1))
        return lower, upper

    @np.errstate(all="ignore")
    def _quantile(self, p: Array, theta: Array, upper: bool) -> Array:
        table, rows, loc, scale = self.locate(theta)
        return self.layout.working(table.quantile(np.asarray(p), rows, upper=upper), loc, scale)

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._quantile(p, theta, False)

    def isf(self, p: Array, theta: Array) -> Array:
        return self._quantile(p, theta, True)

    def fences(self, tail: Array, theta: Array) -> tuple[Array, Array]:
        open_ends, (first, _, third) = self.open_ends(theta), self.quartiles(theta)
        # A fitted end falls a little short of the true one, so a row just past it is no outlier.
        below, above = open_ends * differences.END_WIDTH * (third - first)
        lower, upper = tail * ~open_ends
        return self.ppf(lower, theta) - below, self.isf(upper, theta) + above

    @np.errstate(all="ignore")
    def starts(self, quantiles: Array) -> list[Array]:
        return list(np.stack([guesses.best(self, row) for row in quantiles], axis=-1))

    def candidates(self, quantiles: Array) -> Array:
        return guesses.candidates(self, quantiles)

    def run_out(self, theta: Array) -> Array:
        return limits.run_out(self, theta)

    @np.errstate(all="ignore")
    def remarks(self, theta: Array, errors: Array, quantiles: Array | None, n: float) -> list[str]:
        return limits.remarks(self, theta, errors, quantiles, n)

    def frozen(self, stats: Any, /, **params: float) -> Any:
        values = {self.placement.loc: 0.0, self.placement.scale: 1.0, **self.known, **params}
        shapes = np.array([values[key] for key in self.shape_names])
        return self.law.frozen(stats, shapes, *(values[key] for key in self.placement.names))


@functools.lru_cache(maxsize=64)
def _given(family: NumericFamily, pairs: tuple[tuple[str, float], ...]) -> NumericFamily:
    fixed, settled = dict(pairs), copy.copy(family)
    settled.parameters = {
        key: link
        for key, link in family.parameters.items()
        if key in fixed or key not in family.held
    }
    settled._settle({**family.known, **fixed})
    limits.check_fittable(settled)
    settled.bounds = limits.bounds_of(settled)
    return settled


@remembered
def _table(law: Law, flat: Array) -> tuple[Grid | DiscreteTable, Array]:
    keys = np.ascontiguousarray(flat.T).view(f"V{8 * len(flat)}")[:, 0]
    _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
    return (DiscreteTable if law.discrete else Grid)(law, flat[:-1, first]), rows
