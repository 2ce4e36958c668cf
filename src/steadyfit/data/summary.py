"""A large sample as about a thousand weighted values, from one pass.

Bins are narrow near the centre and widen with distance, as floating-point numbers do, so they
cover any value and the tables of separate pieces simply add. Two nodes per bin keep its count,
mean and variance; sums of smooth functions over the nodes match the rows' to about 1e-7.
"""

import functools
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
_FARTHEST = 1e308
_ONE_BITS, _FARTHEST_BITS = to_bits(np.array([1.0, _FARTHEST])).tolist()
_ALL_BUT_SIGN = 2**63 - 1
# The table has a slot for each bin on each side, then these three.
_AT_CENTRE = 2 * (_COARSE_OFFSET + 1024)
_OUTSIDE, _MISSING = _AT_CENTRE + 1, _AT_CENTRE + 2
_BLOCK = 2**14
_KERNEL_BLOCK = 512
# The frame may be this many interquartile ranges off the bulk.
_LEAST_RESOLVED, _MOST_PASSES = 3.0, 4


class Summary(NamedTuple):
    values: Array
    counts: Array
    n_outside: int
    n_missing: int


def summarise(rows: Rows, support: Support, *, compiled: bool) -> Summary:
    """Return weighted working values that stand for all the rows."""
    centre, scale = _frame(support.to_working(rows.probe()))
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
    table = rows.total(functools.partial(_tabulate, support, centre, 1 / scale, compiled))
    slots = np.flatnonzero(table[:_AT_CENTRE, 0])
    counts, sums, squares = table[slots, :3].T
    mean = sums / counts
    sd = np.sqrt(np.maximum(squares / counts - mean * mean, 0.0))
    split = sd > 1e-5
    offsets = np.r_[np.where(split, mean - sd, mean), (mean + sd)[split]]
    counts = np.r_[np.where(split, counts / 2, counts), counts[split] / 2]
    slots = np.r_[slots, slots[split]]
    low, high = _distance(slots // 2), _distance(slots // 2 + 1)
    values = centre + (1 - 2 * (slots % 2)) * scale * (low + offsets * (high - low))
    if support.discrete:
        values = np.where(np.abs(values - values.round()) < 1e-6, values.round(), values)
    at_centre, outside, missing = table[_AT_CENTRE:, 0]
    return Summary(np.r_[values, centre], np.r_[counts, at_centre], int(outside), int(missing))


def _frame(probe: Array) -> tuple[float, float]:
    probe = np.sort(probe[np.isfinite(probe)])
    if probe.size == 0:
        return 0.0, 1.0
    quantiles = probe[(PROBABILITIES * (probe.size - 1)).astype(int)]
    centre, scale = float(probe[probe.size // 2]), float(shortest_half(quantiles[None])[1][0])
    return centre, scale if 1e-300 < scale < np.inf else abs(centre) * 1e-6 or 1.0


def _distance(bins: Array) -> Array:
    octaves = np.maximum(bins / _BINS_PER_OCTAVE, bins - _COARSE_OFFSET)
    return np.minimum((1 + octaves % 1) * 2.0 ** np.floor(octaves) - 1, _FARTHEST)


@formula
def _locate(y: Real, centre: float, inverse_scale: float) -> tuple[Real, Real]:
    """Return the slot of a value and how far through its bin it lies, from 0 to 1."""
    # A float's bits, read as a number, are a piecewise linear logarithm.
    bits = to_bits(np.abs(y - centre) * inverse_scale + 1.0) & _ALL_BUT_SIGN
    octaves = (np.minimum(bits, _FARTHEST_BITS) - _ONE_BITS) * 2.0**-52
    position = np.fmin(octaves * _BINS_PER_OCTAVE, octaves + _COARSE_OFFSET)
    whole = np.floor(position)
    special = (y == centre) * _AT_CENTRE + (np.abs(y) == np.inf) * _OUTSIDE + (y != y) * _MISSING
    return np.maximum(2 * np.int64(whole) + (y < centre), special), position - whole


def _tabulate(
    support: Support, centre: float, inverse_scale: float, compiled: bool, values: Array
) -> Array:
    # The fourth column pads each slot to the width of a vector register.
    table = np.zeros((_MISSING + 1, 4))
    working = support.to_working(values)
    if compiled:
        _kernel()(frozen(working), centre, inverse_scale, table)
        return table
    for block in slices(len(working), _BLOCK):
        slots, offsets = _locate(working[block], centre, inverse_scale)
        for column, weights in enumerate((None, offsets, offsets * offsets)):
            sums = np.bincount(slots, weights)
            table[: len(sums), column] += sums
    return table


@functools.cache
def _kernel() -> Callable[..., None]:
    from steadyfit.numerics import vectorised

    def tabulate(values: Array, centre: float, inverse_scale: float, table: Array) -> None:
        # Locating vectorises and scattering does not, so they are separate loops.
        slots, offsets = np.empty(_KERNEL_BLOCK, np.int64), np.empty(_KERNEL_BLOCK)
        for start in range(0, values.size, _KERNEL_BLOCK):
            block = values[start : start + _KERNEL_BLOCK]
            for row in range(block.size):
                slots[row], offsets[row] = _locate(block[row], centre, inverse_scale)
            for row in range(block.size):
                offset = offsets[row]
                vectorised.add_to_row(table, slots[row], (1.0, offset, offset * offset, 0.0))

    return compile_kernel(tabulate)
