"""Newton's method for a family whose support has an end that moves.

A row is a wall to such an end: beside it the objective follows the log of the gap between the two.
In that log it is smooth, so the log takes the place of the parameter that moves the end. The values
at a stencil of points, all entries of one batch, give the derivatives.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from steadyfit.estimation.simplex import ROUGH
from steadyfit.estimation.solver import Local
from steadyfit.families.base import Family
from steadyfit.families.density import values_only
from steadyfit.families.differenced import stencil
from steadyfit.numerics import Array

# In units: long enough to outweigh rounding in a second difference.
_NUDGE = 4e-4
# One unit changes the log of a gap by this much.
_GAP_UNIT = 2.0
# The least gap, as a share of that between the two outermost values. Where the density is infinite
# at the end, the likelihood has no maximum, and a smaller gap only lets one row bend the shape.
_LEAST_GAP, _LEAST_GAP_AT_A_JUMP = 1e-2, 1e-5
# Tied rows bend it together, so each adds to the gap, up to where a rounded row is likely to lie.
_MOST_TIES = 25
# In interquartile ranges: from this far off, an end has all but stopped mattering.
_WIDEST_GAP = 500.0
_FIRST_RADIUS, _LARGEST_RADIUS, _SMALLEST_RADIUS = 0.5, 2.0, 1e-4
# After so many steps on level ground, a search has arrived.
LEVEL_STEPS = 3
# By how many rows a robust search may move a wall inward at once, and how often it does.
_LEAPS = np.r_[-(2 ** np.arange(8)), 2 ** np.arange(8)]
_MOST_LEAPS = 8
_INWARD = np.array([[1.0], [-1.0]])


class Walls(NamedTuple):
    """The outermost rows that the support must hold, by side and entry."""

    at: Array
    spacing: Array  # to the next value inward
    ties: Array  # how many rows have that very value
    # Rows that could take their place, by side, leap and entry; None if all rows must be held.
    others: Array | None = None


@runtime_checkable
class Walled(Protocol):
    """An objective that is a sum over rows."""

    def evaluate(self, theta: Array, entries: Array) -> Local: ...

    def walls(self, ends: Array, entries: Array, leaps: Array) -> Walls | None:
        """Return the rows that hold these ends back, or None if they cannot be had."""


class Ascent(NamedTuple):
    theta: Array
    value: Array
    inlier_fraction: Array
    converged: Array
    on_ridge: Array  # whether it came to rest on level ground, short of any summit

    def put(self, entries: Array, other: "Ascent") -> None:
        for field, source in zip(self, other, strict=True):
            field[..., entries] = source


class WallSearch(NamedTuple):
    family: Family
    objective: Walled
    bound_reached: Callable[[Array], Array]
    max_steps: int

    @values_only()
    def climb(self, start: Array, entries: Array, tolerance: Array, level: Array) -> Ascent:
        """Return the nearest maxima. Entries that this search cannot take on stay at the start.

        ``level`` is the gain in one step that counts as none.
        """
        chart, blank = self.family.chart, np.full(len(entries), np.nan)
        assert chart is not None
        found = Ascent(start.copy(), blank, blank.copy(), blank > 0, blank > 0)
        kinds = np.array([1, 2]) @ np.isfinite(chart.ends(start))
        for kind, sides in enumerate(([0], [1], [0, 1]), 1):
            if len(sides) <= len(chart.rows) and (some := (kinds == kind).nonzero()[0]).size:
                self._over_walls(found, some, entries, sides, np.array([tolerance, level]))
        return found

    def _over_walls(
        self, found: Ascent, going: Array, entries: Array, sides: list[int], aims: Array
    ) -> None:
        """Climb between the walls, then try other rows as walls: weights can let go of a row."""
        chart, theta = self.family.chart, found.theta[:, going]
        assert chart is not None
        for _ in range(_MOST_LEAPS):
            if (walls := self.objective.walls(chart.ends(theta), entries[going], _LEAPS)) is None:
                break
            cell = _Cell(self, theta, entries[going], sides, walls, aims[0, going] >= ROUGH)
            found.put(going, ascent := cell.climb(*aims[:, going]))
            if cell.others is None:
                break
            if not (sharp := ascent.converged & self.family.jagged(ascent.theta)).any():
                break
            theta, value = cell.best_leap(ascent.theta, cell.others)
            gains = sharp & (value - ascent.value > aims[0, going] ** 2 / 20)
            going, theta = going[gains], theta[:, gains]
            if going.size == 0:
                break


class _Cell:
    """The search with the walls as they stand. A step has a coordinate for each free parameter."""

    def __init__(
        self,
        search: WallSearch,
        start: Array,
        entries: Array,
        sides: list[int],
        walls: Walls,
        rough: Array,
    ) -> None:
        assert search.family.chart is not None
        self.search, self.chart, self.entries = search, search.family.chart, entries
        self.sides, self.inward, self.at = sides, _INWARD[sides], walls.at[sides]
        self.places = [self.chart.free.index(row) for row in self.chart.rows[: len(sides)]]
        spacing, jumps = walls.spacing[sides], np.abs(self.chart.powers(start)[sides]) < 1e-4
        # A pilot that came close would cling to the spike on one row.
        ties = np.where(rough, _MOST_TIES, np.minimum(np.maximum(walls.ties[sides], 1), _MOST_TIES))
        least = np.where(jumps, _LEAST_GAP_AT_A_JUMP, _LEAST_GAP * ties) * spacing
        self.others = None
        if walls.others is not None:
            # Only a jump may pass rows that the start held: a spike would settle on any clump.
            others, at = walls.others[sides], self.at[:, None]
            others = np.where(jumps[:, None] | (_LEAPS < 0)[:, None], others, at)
            self.others = others if (others != at).any() else None
        self.least = np.maximum(least, 64 * np.spacing(np.abs(self.at)))
        gaps = self.inward * (self.at - self.chart.ends(start)[sides])
        # Beside a jump, the objective most often rises all the way to the wall.
        gaps = np.where(gaps > 0, gaps, np.where(jumps, 0.0, spacing))
        self.gaps = np.maximum(gaps, self.least)
        self.start = self.chart.moved(start, sides, self.at - self.inward * self.gaps)

    def _units(self, theta: Array, gaps: Array) -> Array:
        family, chart = self.search.family, self.chart
        units = family.units(theta)[chart.free]
        reach = _GAP_UNIT if chart.follows_ridge else chart.spread(theta) / gaps
        units[self.places] = np.minimum(reach, _GAP_UNIT)
        return units

    def _after(self, theta: Array, gaps: Array, moves: Array, some: Array) -> Array:
        """Return theta after several moves each; ``moves`` is by coordinate, entry and move."""
        moved = theta.repeat(moves.shape[2], axis=1)
        ends = self.at[:, some, None] - (self.inward * gaps)[:, :, None] * np.exp(
            moves[self.places]
        )
        moves[self.places] = 0.0
        moved[self.chart.free] += moves.reshape(len(moves), -1)
        return self.chart.moved(moved, self.sides, ends.reshape(len(ends), -1))

    def _survey(self, theta: Array, gaps: Array, units: Array, some: Array) -> Array:
        """Return the value, the inliers' share, the gradient and the Hessian, one entry a row."""
        nudges, first, second = stencil(len(units))
        points = self._after(theta, gaps, _NUDGE * units[:, :, None] * nudges[:, None], some)
        count = nudges.shape[1]
        local = self.search.objective.evaluate(points, self.entries[some].repeat(count))
        values = local.value.reshape(-1, 1, count)
        weights = np.concatenate((first / _NUDGE, second.reshape(-1, count) / _NUDGE**2))
        derivatives = np.vecdot(values - values[:, :, :1], weights)
        return np.hstack((values[:, :, 0], local.inlier_fraction[::count, None], derivatives))

    def climb(self, tolerance: Array, level: Array) -> Ascent:
        search, count = self.search, len(self.entries)
        theta, gaps, going = self.start, self.gaps, np.arange(count)
        units = self._units(theta, gaps)
        survey = self._survey(theta, gaps, units, going)
        radius, idle, converged = np.full(count, _FIRST_RADIUS), np.zeros(count), going < 0
        slight, widest = tolerance**2 / 20, _WIDEST_GAP * self.chart.spread(theta)
        going = going[np.isfinite(survey.sum(axis=1))]
        for steps in range(search.max_steps):
            if going.size == 0:
                break
            here, gap, unit, reach = survey[going], gaps[:, going], units[:, going], radius[going]
            room = np.log(self.least[:, going] / gap)
            most = np.maximum(np.log(widest[going] / gap), 0.0)
            limits = (most < 1e-9) * 1.0 - (room > -1e-9)
            step, gain, newtons = _step(here[:, 2:], self.places, limits, reach)
            done = (gain < slight[going]) & (newtons | (reach >= _FIRST_RADIUS))
            done |= newtons & (2 * gain < tolerance[going] ** 2)
            move = step * unit * (newtons | ~done)
            move[self.places] = widening = np.minimum(np.maximum(move[self.places], room), most)
            trial = self._after(theta[:, going], gap, move[:, :, None], going)
            gap = gap * np.exp(widening)
            if done.any():
                ended = going[done]
                theta[:, ended], gaps[:, ended], converged[ended] = trial[:, done], gap[:, done], 1
                if done.all():
                    break
                going, trial, gap = going[~done], trial[:, ~done], gap[:, ~done]
                step, widening = step[:, ~done], widening[:, ~done]
            unit = self._units(trial, gap) if steps % 3 == 2 else units[:, going]
            there = self._survey(trial, gap, unit, going)
            rise = np.where(np.isfinite(there.sum(axis=1)), there[:, 0] - survey[going, 0], -np.inf)
            better, length = rise > -1e-13, np.abs(step).max(axis=0)
            wider = np.minimum(np.maximum(2 * length, radius[going]), _LARGEST_RADIUS)
            radius[going] = np.where(better, wider, length / 4)
            moved = going[better]
            theta[:, moved], gaps[:, moved] = trial[:, better], gap[:, better]
            units[:, moved], survey[moved] = unit[:, better], there[better]
            if steps >= 2:
                # On its way to a wall an end gains little a row, however many rows there are.
                flat = np.abs(rise) < np.maximum(slight, level)[going]
                flat &= widening.min(axis=0) > -0.1
                idle[going] = np.where(better & ~flat, 0, idle[going] + flat)
                theta[:, going] = search.family.run_out(theta[:, going])
                inside = search.bound_reached(theta[:, going]) < 0
                converged[going] = inside & (idle[going] >= LEVEL_STEPS)
                going = going[inside & ~converged[going] & (radius[going] > _SMALLEST_RADIUS)]
        self.gaps = gaps
        on_ridge = (idle >= LEVEL_STEPS) | (gaps > 0.99 * widest).any(axis=0)
        return Ascent(theta, survey[:, 0], survey[:, 1], converged, on_ridge)

    def best_leap(self, theta: Array, others: Array) -> tuple[Array, Array]:
        """Return the best theta with one end beside another row, and the value there."""
        sides, leaps, count = others.shape
        walls = np.tile(self.at[:, None, None], (1, sides, leaps, 1))
        walls[range(sides), range(sides)] = others
        ends = walls - (self.inward * self.gaps)[:, None, None]
        tried = self.chart.moved(np.tile(theta, sides * leaps), self.sides, ends.reshape(sides, -1))
        values = self.search.objective.evaluate(tried, np.tile(self.entries, sides * leaps)).value
        best = np.fmax(values, -np.inf).reshape(-1, count).argmax(axis=0) * count + np.arange(count)
        return tried[:, best], values[best]


def _step(
    derivatives: Array, places: list[int], limits: Array, radius: Array
) -> tuple[Array, Array, Array]:
    """Return the best step within the radius, its expected gain, and whether it is Newton's own.

    ``limits`` is 1 for a gap that may not widen, and −1 for one that may not narrow.
    """
    size = int(derivatives.shape[1] ** 0.5)
    gradient, hessian = derivatives[:, :size], derivatives[:, size:].reshape(-1, size, size)
    if limits.any():
        free = np.ones(gradient.shape, dtype=bool)
        free[:, places] = limits.T * gradient[:, places] <= 0
        hessian = np.where(free[:, None] & free[:, :, None], hessian, -np.eye(size))
        gradient = gradient * free
    bends, axes = np.linalg.eigh(-hessian)
    slopes = np.vecdot(axes.mT, gradient[:, None])
    least = np.abs(slopes) / radius[:, None] + 1e-300
    along = slopes / np.maximum(bends, least)
    gain = np.vecdot(along, slopes - 0.5 * bends * along)
    return np.vecdot(axes, along[:, None]).T, gain, (bends >= least).all(axis=1)
