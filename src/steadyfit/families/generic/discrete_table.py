"""Sums, tail probabilities and quantiles of a law on the whole numbers, from its probabilities.

Every number near the middle and near the lower end is a node. Further out the nodes thin, and
each stands for its neighbours, so the work is bounded however wide or heavy the law.
"""

import functools

import numpy as np

from steadyfit.families.generic.grid import last_below
from steadyfit.families.generic.law import Law
from steadyfit.numerics import Array
from steadyfit.numerics.roots import first_true

_COUNT = np.arange(330.0)
# In strides: every one of the first hundred, then ever fewer, out to 1e12.
_OFFSETS = _COUNT + np.expm1((np.maximum(_COUNT - 100, 0) / 44) ** 2)
_MOST_ZOOMS = 30


class DiscreteTable:
    """Nodes for each column of ``shapes``. Columns with no finite sum hold NaN."""

    def __init__(self, law: Law, shapes: Array) -> None:
        self.law, self.shapes = law, shapes
        self.low, self.high = law.ends(shapes)
        low, high = self.low[:, None], self.high[:, None]
        centre, stride = np.clip(0.0, low, high), np.ones_like(low)
        for _ in range(_MOST_ZOOMS):
            offsets = np.round(stride * _OFFSETS)
            anchor = np.where(np.isfinite(low), low, centre)
            z = np.hstack([centre - offsets, centre + offsets, anchor + np.round(_OFFSETS)])
            self._place(np.sort(np.clip(z, low, high), axis=1))
            first, middle, third = self.rough_quantiles(np.array([0.25, 0.5, 0.75]))[:, :, None]
            wanted = np.maximum((third - first) / 16, 1.0)
            off = (np.abs(middle - centre) > 15 * wanted) | (np.abs(np.log(wanted / stride)) > 0.5)
            if not off.any():
                break
            centre = np.where(off, np.round(middle), centre)
            stride = np.where(off, np.round(wanted), stride)
        rim = self.weights[:, 0] * np.isinf(self.low) + self.weights[:, -1] * np.isinf(self.high)
        lost = ~(rim < 1e-3) | off[:, 0] | (law.normalised & ~(np.abs(self.log_total) < 0.05))
        self.log_total[lost] = self.weights[lost] = np.nan

    def _place(self, z: Array) -> None:
        self.z, self.logs = z, self.law.log_density(z, self.shapes[:, :, None])
        padded = np.hstack([z[:, :1] - 1, z, z[:, -1:] + 1])
        peak = self.logs.max(axis=1, keepdims=True)
        weights = 0.5 * (padded[:, 2:] - padded[:, :-2]) * np.exp(self.logs - peak)
        total = weights.sum(axis=1, keepdims=True)
        self.weights, self.log_total = weights / total, (peak + np.log(total))[:, 0]

    def rough_quantiles(self, p: Array) -> Array:
        """Return the nodes nearest the quantiles, one probability a row."""
        places = (np.cumsum(self.weights, axis=1)[:, :-1] < p[:, None, None]).sum(axis=2)
        return self.z[np.arange(len(self.z)), places] + 0 * self.log_total

    @functools.cached_property
    def quartiles(self) -> Array:
        return self.rough_quantiles(np.array([0.25, 0.5, 0.75])) + np.array([[-0.5], [0], [0.5]])

    @functools.cached_property
    def _running(self) -> tuple[Array, Array, Array]:
        """Each node's probability, that of all up to it, and that of all above it."""
        p, gaps = np.exp(self.logs - self.log_total[:, None]), np.diff(self.z, axis=1)
        cells = _run(p[:, :-1], p[:, 1:], gaps)
        above = np.cumsum(np.hstack([cells, 0 * p[:, :1]])[:, ::-1], axis=1)[:, ::-1]
        return p, np.cumsum(np.hstack([p[:, :1], cells]), axis=1), above

    def tails(self, z: Array, rows: Array) -> tuple[Array, Array]:
        """Return P(Z ≤ z) and P(Z > z)."""
        z, rows = np.broadcast_arrays(np.floor(z), rows)
        p, below, above = self._running
        within = np.clip(z, self.z[rows, 0], self.z[rows, -1])
        node = last_below(self.z, (rows,), within + 0.5)
        here = np.exp(self.law.log_density(within, self.shapes[:, rows]) - self.log_total[rows])
        lower = below[rows, node] + _run(p[rows, node], here, within - self.z[rows, node])
        upper = above[rows, node + 1] + _run(
            here, p[rows, node + 1], self.z[rows, node + 1] - within
        )
        before, total = z < within, lower + upper
        return np.where(before, 0.0, lower / total), np.where(before, 1.0, upper / total)

    def quantile(self, p: Array, rows: Array, *, upper: bool) -> Array:
        """Return the least z with at least p at or below it, or at most p above it."""
        p, rows = np.broadcast_arrays(p, rows)

        def reached(z: Array) -> Array:
            lower, above = self.tails(z, rows)
            # Written so that NaN, and a probability of 0 or 1, end the search at once.
            return ~((above > p) if upper else (lower < p)) & ~(z < self.z[rows, 0])

        middle = np.nan_to_num(self.quartiles[1, rows])
        usable = np.isfinite(self.log_total[rows] + p)
        found = first_true(
            lambda z: np.where(usable, reached(z), z >= 0), middle, np.ones(p.shape), integer=True
        )
        return np.where(usable, found, np.nan)


def _run(first: Array, last: Array, length: Array) -> Array:
    """Return the sum of ``length`` terms that lead in a line from after ``first`` to ``last``."""
    return np.where(length > 0, 0.5 * ((length - 1) * first + (length + 1) * last), 0.0)
