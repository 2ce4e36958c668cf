"""Values that were rounded to a step: noticing it, and the cell that each value stands for."""

import dataclasses
import enum
import functools
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch, first_reaching
from steadyfit.data.censoring import CensoringIntervals
from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.families.support import Support
from steadyfit.numerics import Array
from steadyfit.numerics.special import NORMAL_QUARTILE

_SLACK = 1e-3


class Notice(enum.IntEnum):
    """How much a method makes of rounding that the user did not declare."""

    NOTHING = 0
    ENDS = enum.auto()  # values rounded onto an end of the support, such as 0, are not impossible
    CELLS = enum.auto()  # and coarsely rounded values are fitted as intervals
    FINE_CELLS = enum.auto()  # and finely rounded ones too: the density has a kink or a jump


def default_notice(family: Family) -> Notice:
    sharp = (family.threshold_parameter or not family.smooth) and not family.numeric
    return Notice.FINE_CELLS if sharp else Notice.CELLS


class Rounding(NamedTuple):
    step: Array  # of each sample; 0 where rounding does not matter
    coarse: Array  # whether the sample is fitted as intervals
    declared: bool

    def take(self, samples: Array) -> "Rounding":
        return Rounding(self.step[samples], self.coarse[samples], self.declared)


def find_step(values: Array, counts: Array | None, support: Support) -> Array:
    """Return the step to which each row of raw values was rounded, or 0."""
    return step_of(Batch.of(values, counts), support)


def step_of(batch: Batch, support: Support) -> Array:
    """Return the same for raw values that are already sorted."""
    batch = batch.merged()
    x, weights, samples = batch.values, batch.weights, np.arange(len(batch))
    gaps = np.diff(x, axis=1)
    # Junk need not be rounded, so only a gap beside a repeated value can set the step.
    beside_tie = (np.maximum(weights[:, 1:], weights[:, :-1]) > 1) & (gaps > 0)
    step = gaps.min(axis=1, where=beside_tie, initial=np.inf)[:, None]
    # The commonest value of all may be a sentinel, so the anchor must have a neighbour.
    adjacent = np.pad(np.abs(gaps / step - 1) < _SLACK, ((0, 0), (0, 1)))
    position = (x - x[samples, (weights * adjacent).argmax(axis=1), None]) / step
    near = np.abs(position - position.round()) < _SLACK
    # Seen from a far sentinel, a whole bulk of distinct values is near one point.
    near[:, 1:] &= gaps > 2 * _SLACK * step
    on_lattice = np.vecdot(weights, near)
    neighbours = adjacent.sum(axis=1)
    found = (
        (on_lattice >= policy.LEAST_ON_LATTICE * batch.n)
        & (neighbours >= 2)
        & (step[:, 0] < np.inf)
    )
    for end, inward in _ends(support):
        # More values on an end than its neighbours make plausible are of another kind.
        found &= np.vecdot(weights, x == end) <= _room_at_end(inward * (x - end) / step, weights)
    # Twelve digits turn 0.30000000000000004 − 0.2 back into 0.1.
    unit = 10.0 ** (np.floor(np.log10(step[:, 0])) - 7)
    return np.where(found, (step[:, 0] / unit).round() * unit, 0.0)


def _room_at_end(steps: Array, weights: Array) -> Array:
    """Return the most values that could have been rounded onto an end, from those beside it.

    Near an end, probability grows as a power of the distance: by one factor from ½ step to 1½,
    and by the same again to 4½.
    """
    first = np.vecdot(weights, np.abs(steps - 1) < _SLACK)
    further = np.vecdot(weights, (steps > 1.5) & (steps < 4.5))
    error = np.sqrt(1 / (first + 1) + 1 / (further + 1))
    growth = np.maximum((further + 1) / (first + 1) * np.exp(-2 * error), policy.LEAST_GROWTH)
    # A handful of rows is no evidence of a steep rise.
    noisy = 3 + 8 / np.sqrt(first + 1)
    return first * np.where(first < 10, 3, np.maximum(1 / (growth - 1), noisy)) + 4


@functools.lru_cache(maxsize=32)
def _ends(support: Support) -> list[tuple[float, int]]:
    ends = support.from_working(np.array([-np.inf, np.inf])).tolist()
    return [(end, inward) for end, inward in zip(ends, (1, -1), strict=True) if np.isfinite(end)]


def has_ends(values: Array, support: Support) -> Array:
    """Return which values lie on an end of the support."""
    found = np.zeros(values.shape, dtype=bool)
    for end, _ in _ends(support):
        found |= values == end
    return found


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


def cells(batch: Batch, step: Array, support: Support) -> CensoringIntervals:
    """Return the intervals of a batch that was prepared ``with_ends_inside``."""
    batch = batch.merged()
    x = support.from_working(batch.values)
    for end, inward in _ends(support):
        x = np.where(
            np.abs(inward * (x - end) - step[:, None] / 4) < _SLACK * step[:, None], end, x
        )
    low, high = cell_of(x, step, support)
    return CensoringIntervals(
        np.minimum(low, batch.values), np.maximum(high, batch.values), batch.weights
    )


def histogram(rows: CensoringIntervals, support: Support) -> Batch:
    """Return evenly spaced quantiles of rows that are spread evenly over their cells."""
    running = rows.counts.cumsum(axis=1)
    ranks = running[:, -1:] * PROBABILITIES.clip(1e-3, 1 - 1e-3)
    places = first_reaching(running, ranks)
    low, high = (support.from_working(end).take(places) for end in (rows.low, rows.high))
    x = high - (high - low) * ((running.take(places) - ranks) / rows.counts.take(places))
    return Batch(support.to_working(x), None, np.full(len(x), float(x.shape[1])))


def is_coarse(batch: Batch, step: Array, support: Support, *, sharp: bool = False) -> Array:
    """Return which samples' rounding would bias a fit to the values as they stand."""
    censoring = cells(batch := batch.merged(), step, support)
    scale = shortest_half(batch.quantiles)[1] / NORMAL_QUARTILE
    widths = np.fmin((censoring.high - censoring.low) / scale[:, None], 2.0)
    order, limit = (1, policy.SHARP_ROUNDING) if sharp else (2, policy.COARSE_ROUNDING)
    return (np.vecdot(censoring.counts, widths**order) > limit * np.sqrt(batch.n)) & (step > 0)
