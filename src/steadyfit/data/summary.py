"""A large sample as about a thousand weighted values, from one pass.

Bins are narrow near the centre and widen with distance, as floating-point numbers do, so they
cover any value and the tables of separate pieces simply add. Two nodes per bin keep its count,
mean and variance; sums of smooth functions over the nodes match the rows' to about 1e-7.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyfit.data.rows import Rows
from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.families.support import Support
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import compile_kernel, formula
from steadyfit.numerics.power_sums import frozen
from steadyfit.numerics.special import to_bits
from steadyfit.numerics.threads import slices

_BINS_PER_OCTAVE = 64
# Beyond this many octaves from the centre, an octave is one bin.
_FINE_OCTAVES = 32
_COARSE_OFFSET = _FINE_OCTAVES * (_BINS_PER_OCTAVE - 1)
_INFINITY_BITS = int(to_bits(np.array(np.inf)))
_ALL_BUT_SIGN = 2**63 - 1
# Shorter NumPy calls make threads spend their time passing the GIL round.
_BLOCK = 2**17
_KERNEL_BLOCK = 512
# The frame may be this many interquartile ranges off the bulk.
_LEAST_RESOLVED, _MOST_PASSES = 3.0, 4


class Bins(NamedTuple):
    """Where a summary's bins lie."""

    centre: float
    scale: float

    def around(self, y: float) -> tuple[float, float]:
        """Return the ends of the bin that holds a finite value, the one nearer the centre first."""
        slot = _locate(np.array([y]), *self, int(to_bits(np.array(self.scale))))[0][0]
        distances = _distance(max(slot - 1, 0) // 2 + np.arange(2), self.scale)
        inner, outer = self.centre + np.copysign(distances, y - self.centre)
        return inner, outer


class Summary(NamedTuple):
    values: Array
    counts: Array
    n_outside: int
    n_missing: int
    bins: Bins


def summarise(rows: Rows, support: Support, *, compiled: bool) -> Summary:
    """Return weighted working values that stand for all the rows."""
    centre, scale = _frame(support.to_working(rows.preview()))
    for _ in range(_MOST_PASSES):
        summary = _summarise(rows, support, centre, scale, compiled)
        # A probe can miss the bulk, and the bins are then too wide where it lies.
        order = summary.values.argsort()
        running = np.cumsum(summary.counts[order])
        middle = running.searchsorted(running[-1] * np.array([0.25, 0.5, 0.75]))
        low, median, high = summary.values[order[middle]]
        if abs(median - centre) + scale <= _LEAST_RESOLVED * (high - low) or median == centre:
            break
        centre, scale = median, (high - low) / 2 or min(scale, abs(median - centre) / 1e3)
    return summary


def _summarise(
    rows: Rows, support: Support, centre: float, scale: float, compiled: bool
) -> Summary:
    # Bins begin on whole octaves only if the scale is a power of 2.
    scale = 2.0 ** min(max(math.floor(math.log2(scale) + 0.5), -1000), 950)
    table = rows.total(functools.partial(_tabulate, support, centre, scale, compiled))
    slots = np.flatnonzero(table[1:-3, 0])
    counts, sums, squares = table[1 + slots, :3].T
    mean = sums / counts
    sd = np.sqrt(np.maximum(squares / counts - mean * mean, 0.0))
    split = sd > 1e-5
    offsets = np.concatenate((mean - sd * split, (mean + sd)[split]))
    counts = np.concatenate((counts / (1 + split), counts[split] / 2, table[0, :1]))
    slots = np.concatenate((slots, slots[split]))
    low, high = _distance(slots // 2, scale), _distance(slots // 2 + 1, scale)
    values = np.append(centre + (1 - 2 * (slots % 2)) * (low + offsets * (high - low)), centre)
    if support.discrete:
        values = np.where(np.abs(values - values.round()) < 1e-6, values.round(), values)
    not_finite, missing = table[-3:-1, 0].sum(), table[-1, 0]
    return Summary(values, counts, int(not_finite - missing), int(missing), Bins(centre, scale))


def _frame(preview: Array) -> tuple[float, float]:
    preview = np.sort(preview[np.isfinite(preview)])
    if preview.size == 0:
        return 0.0, 1.0
    quantiles = preview[(PROBABILITIES * (preview.size - 1)).astype(int)]
    centre, scale = float(preview[preview.size // 2]), float(shortest_half(quantiles[None])[1][0])
    return centre, scale if 0 < scale < np.inf else abs(centre) * 1e-6 or 1.0


def _distance(bins: Array, scale: float) -> Array:
    octaves = np.maximum(bins / _BINS_PER_OCTAVE, bins - _COARSE_OFFSET)
    whole = np.floor(octaves)
    far = np.ldexp((1 + octaves - whole) * scale, whole.astype(int))
    return np.minimum(far, np.finfo(float).max) - scale


@formula
def _locate(y: Real, centre: float, scale: float, scale_bits: int) -> tuple[Real, Real]:
    """Return the slot of a value and how far through its bin it lies, from 0 to 1.

    Slot 0 is the centre itself, and bins on its two sides take turns after that.
    """
    # A float's bits, read as a number, are a piecewise linear logarithm.
    octaves = ((to_bits(np.abs(y - centre) + scale) & _ALL_BUT_SIGN) - scale_bits) * 2.0**-52
    position = np.fmin(octaves * _BINS_PER_OCTAVE, octaves + _COARSE_OFFSET)
    whole = np.floor(position)
    return np.int64(whole + whole) + (y < centre) + (y != centre), position - whole


def _tabulate(
    support: Support, centre: float, scale: float, compiled: bool, values: Array
) -> Array:
    """Return the count and two moments of each slot; the last three are for what is not finite."""
    frame = centre, scale, int(to_bits(np.array(scale)))
    last_bin = ((_INFINITY_BITS - frame[2]) >> 52) + _COARSE_OFFSET
    # The fourth column pads each slot to the width of a vector register.
    table, working = np.zeros((2 * last_bin + 6, 4)), support.to_working(values)
    if compiled:
        _kernel()(frozen(working), *frame, table)
    else:
        for block in slices(len(working), _BLOCK):
            slots, offsets = _locate(working[block], *frame)
            for column, weights in enumerate((None, offsets, offsets * offsets)):
                sums = np.bincount(slots, weights)
                table[: len(sums), column] += sums
    # Rounding can carry a NaN one bin further.
    table[-5] += table[-3:].sum(axis=0)
    table[-3] = np.count_nonzero(np.isnan(working)) if table[-5, 0] else 0
    return table[:-2]


@functools.cache
def _kernel() -> Callable[..., None]:
    from steadyfit.numerics import vectorised

    def tabulate(values: Array, centre: float, scale: float, scale_bits: int, table: Array) -> None:
        # Locating vectorises and scattering does not, so they are separate loops.
        slots, offsets = np.empty(_KERNEL_BLOCK, np.int64), np.empty(_KERNEL_BLOCK)
        for start in range(0, values.size, _KERNEL_BLOCK):
            block = values[start : start + _KERNEL_BLOCK]
            for row in range(block.size):
                slots[row], offsets[row] = _locate(block[row], centre, scale, scale_bits)
            if slots[0] == slots[block.size - 1]:
                # In sorted data, each addition to the one slot would wait for the last.
                same, first, second = 0, 0.0, 0.0
                for row in range(block.size):
                    same += slots[row] == slots[0]
                    first, second = first + offsets[row], second + offsets[row] ** 2
                if same == block.size:
                    vectorised.add_to_row(table, slots[0], (float(same), first, second, 0.0))
                    continue
            for row in range(block.size):
                offset = offsets[row]
                vectorised.add_to_row(table, slots[row], (1.0, offset, offset * offset, 0.0))

    return compile_kernel(tabulate)
