"""Nelder and Mead's search on a batch, for objectives with corners and cliffs."""

import itertools

import numpy as np

from steadyfit.estimation.solver import Objective
from steadyfit.families.density import values_only
from steadyfit.numerics import Array

# A search with so loose a tolerance is for a start or a pilot: it needs no standard errors, and the
# best point that a sixth of the steps find will do.
ROUGH = 1e-3
# In steps a parameter: a search that creeps along a ridge is judged over stretches of the first
# length, once it has taken the second. It is given up at the third.
_STRETCH, _PATIENCE, _MOST_STEPS = 8, 32, 200
_MOST_RESTARTS = 4
# Reflection, expansion, and contraction outside and inside. A call costs more than a point does,
# so all four are evaluated at once.
_REACHES = np.array([1.0, 2.0, 0.5, -0.5])[:, None]


@values_only()
def simplex_search(
    objective: Objective, start: Array, entries: Array, axes: Array, tolerance: Array, level: Array
) -> tuple[Array, Array]:
    """Return the best theta near each start, and whether the search came to rest there.

    ``level`` is the gain in one step for which a long search is not worth keeping on.
    """
    theta, settled = start.copy(), np.zeros(len(entries), dtype=bool)
    enough = np.maximum(0.2 * tolerance**2, 1e-8)
    edges = axes * np.clip(10 * tolerance, 0.02, 0.15)[:, None, None]
    going, taken = np.arange(len(entries)), np.zeros(len(entries), dtype=np.intp)
    pace = np.where(tolerance >= ROUGH, 6, 1)
    # A simplex can flatten against a cliff, so it starts afresh until that gains nothing.
    for attempt in range(_MOST_RESTARTS):
        search = _Simplex(objective, theta[:, going], entries[going], taken[going], pace[going])
        sides = (-0.5) ** attempt * edges[going]
        theta[:, going], gain, rested = search.run(sides, enough[going], level[going])
        taken[going], settled[going] = search.taken, settled[going] | rested
        gains = gain > np.maximum(20 * enough[going], 3 * level[going])
        going = going[gains & (search.taken < 2 * _PATIENCE * axes.shape[1])]
        if going.size == 0:
            break
    return theta, settled | (tolerance >= ROUGH)


class _Simplex:
    """Corners are steps from ``origin``, indexed by entry, corner and coordinate."""

    def __init__(
        self, objective: Objective, origin: Array, entries: Array, taken: Array, pace: Array
    ) -> None:
        self.pace = pace
        self.objective, self.origin, self.entries, self.taken = objective, origin, entries, taken

    def _theta(self, steps: Array, rows: Array) -> Array:
        """``steps`` is indexed by entry, point and coordinate; the result by entry, then point."""
        count, points = self.origin.shape[1], steps.shape[1]
        whole = np.zeros((count, *steps.shape[1:]))
        whole[rows] = steps
        # Moving every entry keeps the origin, and so its cached units, the same throughout.
        origin = np.repeat(self.origin, points, axis=1)
        moved = self.objective.space.move(origin, whole.reshape(count * points, -1).T)
        return moved.reshape(-1, count, points)[:, rows].reshape(len(moved), -1)

    def _values(self, steps: Array, rows: Array) -> Array:
        entries = np.repeat(self.entries[rows], steps.shape[1])
        value = self.objective.evaluate(self._theta(steps, rows), entries).value
        return np.where(np.isfinite(value), value, -np.inf).reshape(steps.shape[:2])

    def run(self, sides: Array, enough: Array, level: Array) -> tuple[Array, Array, Array]:
        """Return the best corner, its gain over the origin, and whether the corners agree."""
        count, size = sides.shape[:2]
        everything = rows = np.arange(count)
        corners = np.concatenate([np.zeros((count, 1, size)), sides.mT], axis=1)
        values = self._values(corners, rows)
        first, before = values[:, 0].copy(), values.max(axis=1)
        settled, stretch = np.zeros(count, dtype=bool), _STRETCH * size
        for steps in itertools.count(1):
            order = everything[:, None], np.argsort(-values, axis=1, kind="stable")
            corners, values = corners[order], values[order]
            apart = np.abs(corners - corners[:, :1]).max(axis=(1, 2)) > 1e-10
            settled |= ~(apart & (values[:, 0] - values[:, -1] > enough))
            if steps % stretch == 0:
                creeps = values[:, 0] - before < stretch * np.maximum(level, enough)
                settled |= creeps & (self.taken >= _PATIENCE * size)
                before = values[:, 0].copy()
            if (rows := np.flatnonzero(~settled & (self.taken < _MOST_STEPS * size))).size == 0:
                break
            self._step(corners, values, rows)
            self.taken[rows] += self.pace[rows]
        return self._theta(corners[:, :1], everything), values[:, 0] - first, settled

    def _step(self, corners: Array, values: Array, rows: Array) -> None:
        centre, each = corners[rows, :-1].mean(axis=1, keepdims=True), np.arange(len(rows))
        points = centre + _REACHES * (centre - corners[rows, -1:])
        found, worst = self._values(points, rows), values[rows, -1]
        reflected = found[:, 0]
        expand, contract = reflected > values[rows, 0], reflected <= values[rows, -2]
        other = np.where(expand, 1, np.where(reflected > worst, 2, 3))
        wins = (expand | contract) & (found[each, other] > np.maximum(reflected, worst))
        point, value = points[each, other * wins], found[each, other * wins]
        moves, shrink = value > worst, rows[contract & ~wins]
        corners[rows[moves], -1], values[rows[moves], -1] = point[moves], value[moves]
        if shrink.size:
            corners[shrink, 1:] = 0.5 * (corners[shrink, 1:] + corners[shrink, :1])
            values[shrink, 1:] = self._values(corners[shrink, 1:], shrink)
