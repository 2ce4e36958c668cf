"""Values that were rounded to a step: noticing it, and the cell that each value stands for."""

import dataclasses
import enum
import functools
from typing import NamedTuple

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.spans import Spans
from steadyfit.families.support import Support
from steadyfit.numerics import Array

_LEAST_ON_LATTICE = 0.6
_SLACK = 1e-3
# Rounding biases a log scale by r²/24, for cells r scales wide. From this value of r²√n on, that
# is half a standard error.
_COARSE_FROM = 8.0
_QUARTILES = np.array([0.25, 0.75])


class Notice(enum.IntEnum):
    """How much a method makes of rounding that the user did not declare."""

    NOTHING = 0
    ENDS = enum.auto()  # values rounded onto an end of the support, such as 0, are not impossible
    CELLS = enum.auto()  # and coarsely rounded values are fitted as intervals


class Rounding(NamedTuple):
    step: Array  # of each sample; 0 where rounding does not matter
    coarse: Array  # whether the sample is fitted as intervals
    declared: bool

    def take(self, samples: Array) -> "Rounding":
        return Rounding(self.step[samples], self.coarse[samples], self.declared)


def find_step(values: Array, counts: Array | None, support: Support) -> Array:
    """Return the step to which each row of raw values was rounded, or 0."""
    batch = Batch.of(values, counts).merged()
    x, weights, samples = batch.values, batch.weights, np.arange(len(batch))
    gaps = np.diff(x, axis=1)
    # Junk need not be rounded, so only a gap beside a repeated value can set the step.
    beside_tie = (np.maximum(weights[:, 1:], weights[:, :-1]) > 1) & (gaps > 0)
    step = gaps.min(axis=1, where=beside_tie, initial=np.inf)[:, None]
    position = (x - x[samples, weights.argmax(axis=1), None]) / step
    on_lattice = np.vecdot(weights, np.abs(position - position.round()) < _SLACK)
    neighbours = (np.abs(gaps / step - 1) < _SLACK).sum(axis=1)
    found = (on_lattice >= _LEAST_ON_LATTICE * batch.n) & (neighbours >= 2) & (step[:, 0] < np.inf)
    for end, inward in _ends(support):
        # More values on an end than its neighbour makes plausible are of another kind.
        at_end = np.vecdot(weights, x == end)
        beside = np.vecdot(weights, np.abs(inward * (x - end) / step - 1) < _SLACK)
        found &= (at_end <= 3 * beside + 4) & (2 * at_end < batch.n)
    # Twelve digits turn 0.30000000000000004 − 0.2 back into 0.1.
    unit = 10.0 ** (np.floor(np.log10(step[:, 0])) - 7)
    return np.where(found, (step[:, 0] / unit).round() * unit, 0.0)


@functools.lru_cache(maxsize=32)
def _ends(support: Support) -> list[tuple[float, int]]:
    ends = support.from_working(np.array([-np.inf, np.inf])).tolist()
    return [(end, inward) for end, inward in zip(ends, (1, -1), strict=True) if np.isfinite(end)]


def has_ends(values: Array, support: Support) -> Array:
    """Return which values lie on an end of the support."""
    return np.isin(values, [end for end, _ in _ends(support)])


def with_ends_inside(support: Support, step: Array) -> Support:
    """Return the support with a value on an end moved to the middle of its half cell."""
    return dataclasses.replace(support, to_working=functools.partial(_move_ends, support, step))


def _move_ends(support: Support, step: Array, x: Array) -> Array:
    for end, inward in _ends(support):
        x = np.where(x == end, end + inward * step / 4, x)
    return support.to_working(x)


def cell_of(x: Array, step: Array, support: Support) -> tuple[Array, Array]:
    """Return the working interval that each raw value stands for; one sample a row."""
    return support.to_working(x - step[:, None] / 2), support.to_working(x + step[:, None] / 2)


def cells(batch: Batch, step: Array, support: Support) -> Spans:
    """Return the intervals of a batch that was prepared ``with_ends_inside``."""
    batch = batch.merged()
    x = support.from_working(batch.values)
    for end, inward in _ends(support):
        x = np.where(
            np.abs(inward * (x - end) - step[:, None] / 4) < _SLACK * step[:, None], end, x
        )
    low, high = cell_of(x, step, support)
    return Spans(np.minimum(low, batch.values), np.maximum(high, batch.values), batch.weights)


def is_coarse(batch: Batch, step: Array, support: Support) -> Array:
    """Return which samples' rounding would bias a fit to the values as they stand."""
    spans = cells(batch, step, support)
    lower, upper = batch.quantiles_at(_QUARTILES).T
    widths = np.fmin((spans.high - spans.low) * (1.349 / (upper - lower))[:, None], 2.0)
    return (np.vecdot(spans.counts, widths**2) > _COARSE_FROM * np.sqrt(batch.n)) & (step > 0)
