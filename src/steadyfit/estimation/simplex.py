"""Nelder and Mead's search on a batch, for objectives with corners and cliffs."""

import numpy as np

from steadyfit.estimation.solver import Objective
from steadyfit.families.density import DERIVATIVES
from steadyfit.numerics import Array

_STEPS_A_PARAMETER = 200
_MOST_RESTARTS = 4


def simplex_search(
    objective: Objective, start: Array, entries: Array, axes: Array, tolerance: Array
) -> tuple[Array, Array]:
    """Return the best theta near each start, and whether the search came to rest there."""
    theta, settled = start.copy(), np.zeros(len(entries), dtype=bool)
    enough = np.maximum(0.2 * tolerance**2, 1e-8)
    edges = axes * np.clip(10 * tolerance, 0.02, 0.15)[:, None, None]
    going, token = np.arange(len(entries)), DERIVATIVES.set(False)
    try:
        # A simplex can flatten against a cliff, so it starts afresh until that gains nothing.
        for attempt in range(_MOST_RESTARTS):
            search = _Simplex(objective, theta[:, going], entries[going])
            sides = (-0.5) ** attempt * edges[going]
            theta[:, going], gain, settled[going] = search.run(sides, enough[going])
            going = going[gain > np.maximum(20 * enough[going], 1e-5)]
            if going.size == 0:
                break
    finally:
        DERIVATIVES.reset(token)
    return theta, settled


class _Simplex:
    """Corners are steps from ``origin``, indexed by entry, corner and coordinate."""

    def __init__(self, objective: Objective, origin: Array, entries: Array) -> None:
        self.objective, self.origin, self.entries = objective, origin, entries

    def _theta(self, steps: Array, rows: Array) -> Array:
        whole = np.zeros((steps.shape[1], self.origin.shape[1]))
        whole[:, rows] = steps.T
        # Moving every entry keeps the origin, and so its cached units, the same throughout.
        return self.objective.space.move(self.origin, whole)[:, rows]

    def _values(self, steps: Array, rows: Array) -> Array:
        value = self.objective.evaluate(self._theta(steps, rows), self.entries[rows]).value
        return np.where(np.isfinite(value), value, -np.inf)

    def run(self, sides: Array, enough: Array) -> tuple[Array, Array, Array]:
        """Return the best corner, its gain over the origin, and whether the corners agree."""
        count, size = sides.shape[:2]
        everything = rows = np.arange(count)
        corners = np.concatenate([np.zeros((count, 1, size)), sides.mT], axis=1)
        values = np.transpose([self._values(corners[:, k], rows) for k in range(size + 1)])
        first = values[:, 0].copy()
        for _ in range(_STEPS_A_PARAMETER * size):
            order = everything[:, None], np.argsort(-values, axis=1, kind="stable")
            corners, values = corners[order], values[order]
            apart = np.abs(corners - corners[:, :1]).max(axis=(1, 2)) > 1e-10
            rows = np.flatnonzero(apart & (values[:, 0] - values[:, -1] > enough))
            if rows.size == 0:
                break
            self._step(corners, values, rows)
        best = values.argmax(axis=1)
        theta = self._theta(corners[everything, best], everything)
        return theta, values[everything, best] - first, ~np.isin(everything, rows)

    def _step(self, corners: Array, values: Array, rows: Array) -> None:
        centre = corners[rows, :-1].mean(axis=1)
        away = centre - corners[rows, -1]
        point = centre + away
        value = self._values(point, rows)
        expand, contract = value > values[rows, 0], value <= values[rows, -2]
        reach = np.where(expand, 2.0, np.where(value > values[rows, -1], 0.5, -0.5))
        again, shrink = np.flatnonzero(expand | contract), rows[:0]
        if again.size:
            other = centre[again] + reach[again, None] * away[again]
            other_value = self._values(other, rows[again])
            wins = other_value > np.maximum(value[again], values[rows[again], -1])
            point[again[wins]], value[again[wins]] = other[wins], other_value[wins]
            shrink = rows[again[contract[again] & ~wins]]
        moves = value > values[rows, -1]
        corners[rows[moves], -1], values[rows[moves], -1] = point[moves], value[moves]
        for corner in range(1, corners.shape[1] if shrink.size else 0):
            corners[shrink, corner] = 0.5 * (corners[shrink, corner] + corners[shrink, 0])
            values[shrink, corner] = self._values(corners[shrink, corner], shrink)
