"""The ends of a numeric family, placed by its location and its scale, or by its shapes."""

import itertools
from typing import TYPE_CHECKING

import numpy as np

from steadyfit.families.generic import guesses
from steadyfit.numerics import Array

if TYPE_CHECKING:
    from steadyfit.families.generic.numeric import NumericFamily

# In interquartile ranges: so near an end, only the leading power of the density is left.
_INSETS = np.array([[1e-7], [1e-9]])
_NUDGE, _NEWTON_STEPS = 1e-6, 8


class Ends:
    """See `steadyfit.families.chart.Chart`."""

    follows_ridge = False

    def __init__(self, family: "NumericFamily") -> None:
        self.family, self.free, names = family, family.free, list(family.parameters)
        self.rows = [names.index(key) for key in family.placement.names if key not in family.known]
        self._shifts = family.placement.loc not in family.known

    def ends(self, theta: Array) -> Array:
        shapes, loc, scale = self.family.split(theta)
        low, high = (
            self.family.layout.working(z, loc, scale) for z in self.family.law.ends(shapes)
        )
        moving = self.family.layout.moving
        return np.array([np.where(moving[0], low, -np.inf), np.where(moving[1], high, np.inf)])

    def moved(self, theta: Array, sides: list[int], ends: Array) -> Array:
        shapes, loc, scale = self.family.split(theta)
        z, moved = [self.family.law.ends(shapes)[side] for side in sides], theta.copy()
        if len(sides) == 2:
            scale = (ends[1] - ends[0]) / (z[1] - z[0])
            moved[self.rows[1]] = np.log(scale)
        if self._shifts:
            moved[self.rows[0]] = ends[0] - scale * z[0]
        elif self.family.layout.kind == "line":
            moved[self.rows[0]] = np.log((ends[0] - loc) / z[0])
        else:
            moved[self.rows[0]] = ends[0] - np.log(z[0])
        return moved

    def spread(self, theta: Array) -> Array:
        return np.exp(-self.family.log_norm(theta)) / 2

    def powers(self, theta: Array) -> Array:
        shapes, low, high, spread, _ = self.family.standard_ends(theta)
        insets = _INSETS * spread
        logs = self.family.law.log_density(np.array([low + insets, high - insets]), shapes)
        return (logs[:, 0] - logs[:, 1]) / np.log(_INSETS[0] / _INSETS[1])


class ShapedEnds(Ends):
    """Ends that are more than the free location and scale can place."""

    @np.errstate(all="ignore")
    def __init__(self, family: "NumericFamily") -> None:
        super().__init__(family)
        sides, seeds = (
            np.flatnonzero(family.placement.shaped_ends),
            guesses.seeds(family, np.ones(0)),
        )
        for rows in itertools.permutations(self.free, len(sides)):
            self.rows = list(rows)
            if (np.abs(np.linalg.det(self._slopes(seeds, list(sides))[1])) > 1e-6).any():
                return
        self.rows = []

    def _slopes(self, theta: Array, sides: list[int]) -> tuple[Array, Array]:
        """Return the ends, and their derivatives by the rows that give way, one matrix an entry."""
        ends, slopes = self.ends(theta)[sides], []
        for row in self.rows[: len(sides)]:
            nudged, step = theta.copy(), _NUDGE * (1 + np.abs(theta[row]))
            nudged[row] += step
            slopes.append((self.ends(nudged)[sides] - ends) / step)
        return ends, np.array(slopes).T

    def moved(self, theta: Array, sides: list[int], ends: Array) -> Array:
        moved = theta.copy()
        for _ in range(_NEWTON_STEPS):
            found, slopes = self._slopes(moved, sides)
            if not (np.abs(ends - found) > 8 * np.spacing(np.abs(ends))).any():
                break
            sound = np.abs(np.linalg.det(slopes))[:, None, None] > 0
            steps = np.linalg.solve(
                np.where(sound, slopes, np.eye(len(sides))), (ends - found).T[..., None]
            )
            moved[self.rows[: len(sides)]] += np.where(sound, steps, np.nan)[..., 0].T
        return moved


def chart_of(family: "NumericFamily") -> Ends | None:
    if not (family.moving_end and family.placement.has_ends) or family.law.kinked:
        return None
    ends = Ends(family)
    return ShapedEnds(family) if sum(family.placement.shaped_ends) > len(ends.rows) else ends
