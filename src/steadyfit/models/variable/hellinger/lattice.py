"""Equal cells over the part of each sample that is near its bulk, and the rows in each cell."""

import functools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

_MAD_OF_NORMAL = 0.6744897501960817
_BLOCK = 2**15


class Bulk(NamedTuple):
    """Where each sample lies, by measures that one wild value does not move."""

    median: Array
    scale: Array  # the MAD, scaled to estimate a normal sd
    gap: Array  # from the middle value to the nearest other one: the rounding step, if any

    @classmethod
    def of(cls, batch: Batch) -> "Bulk":
        half = np.array([0.5])
        median = batch.quantiles_at(half)
        distance = np.abs(batch.values - median)
        mad = Batch.of(distance, batch.counts).quantiles_at(half)[:, 0]
        middle = batch.values[np.arange(len(batch)), distance.argmin(axis=1)]
        gaps = np.abs(batch.values - middle[:, None])
        gap = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
        return cls(median[:, 0], np.maximum(mad / _MAD_OF_NORMAL, gap / 2), gap)

    def take(self, samples: Array) -> "Bulk":
        return Bulk(*[field[samples] for field in self])


class Lattice(NamedTuple):
    """``size`` cells for each sample. Rows outside ``low`` to ``high`` are left out."""

    first: Array  # the first cell's left edge
    step: Array
    size: int
    low: Array
    high: Array

    def centres(self) -> Array:
        return self.first[:, None] + self.step[:, None] * np.arange(0.5, self.size)

    def split(self, parts: int) -> "Lattice":
        return self._replace(step=self.step / parts, size=self.size * parts)

    def tally(self, data: Prepared, *, linear: bool) -> Array:
        """Return each cell's share of the rows; ``linear`` shares a row between two centres."""
        if data.exact is None:
            counts = self._count(data.batch.values, data.batch.counts, linear)
        else:
            # Counting tests the lattice's range anyway, so that range leaves the junk out too.
            low, high = data.exact.limits or (-np.inf, np.inf)
            narrowed = self._replace(
                low=np.maximum(self.low, low), high=np.minimum(self.high, high)
            )
            rows = replace(data.exact, limits=None)
            counts = rows.total(functools.partial(narrowed._count_piece, linear))
        return counts / data.batch.n[:, None]

    def _count_piece(self, linear: bool, y: Array) -> Array:
        blocks = slices(len(y), max(_BLOCK, self.size))
        counts = (self._count(y[None, block], None, linear) for block in blocks)
        return sum(counts, np.zeros((1, self.size)))

    def _count(self, y: Array, counts: Array | None, linear: bool) -> Array:
        inside = (y >= self.low[:, None]) & (y <= self.high[:, None])
        # The nudge keeps a value on an edge in the cell to its right, whatever the rounding.
        position = (y - self.first[:, None]) / self.step[:, None] + (-0.5 if linear else 1e-9)
        cell = np.floor(position)
        beyond = (position - cell)[inside]
        index = (cell + np.arange(len(y))[:, None] * self.size)[inside].astype(np.intp)
        weights, length = None if counts is None else counts[inside], len(y) * self.size
        table = np.bincount(index, weights, length).astype(float)
        if linear:
            moved = np.bincount(index, beyond if weights is None else beyond * weights, length)
            table -= moved
            table[1:] += moved[:-1]
        return table.reshape(len(y), self.size)

    def read(self, table: Array, y: Array, *, linear: bool = True) -> Array:
        """Return a table's values at y, one sample a row; NaN off the lattice."""
        position = (y - self.first[:, None]) / self.step[:, None]
        on = (position >= 0.5) & (position < self.size - 0.5)
        position = np.where(on, position + (-0.5 if linear else 1e-9), 0.0)
        rows, cell = np.arange(len(y))[:, None], position.astype(np.intp)
        found = table[..., rows, cell]
        if linear:
            found = found + (position - cell) * (table[..., rows, cell + 1] - found)
        return np.where(on, found, np.nan)


def fast_size(cells: Array) -> Array:
    """Round up to 4, 5 or 6 times a power of 2, on which the FFT is quick."""
    unit = 2.0 ** (np.floor(np.log2(cells)) - 2)
    multiple = np.ceil(cells / unit)
    return (unit * np.where(multiple == 7, 8, multiple)).astype(int)
