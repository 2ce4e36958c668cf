"""Rows that stand apart under any description: groups past a wide gap, and spikes."""

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.models.mixture.cells import Cells
from steadyfit.numerics import Array
from steadyfit.numerics.special import NORMAL_QUARTILE, scipy_special


def bulk_frame(cells: Cells) -> tuple[float, float]:
    """Return a centre and a spread that neither junk nor one common value can spoil."""
    counts, common = cells.counts.copy(), cells.ties.argmax()
    centre = float(cells.quantiles([0.5])[0])
    if len(counts) > 1 and cells.x[common] == centre:
        counts[common] = min(counts[common], (cells.n - counts[common]) / 2)
    gaps = Batch.of(np.abs(cells.x - centre)[None], counts[None] * (cells.n / counts.sum()))
    spread = max(float(gaps.quantiles_at(np.array([0.5]))[0, 0]) / NORMAL_QUARTILE, cells.step)
    return centre, spread or float(np.ptp(cells.x)) or 1.0


def far_limits(cells: Cells, *, any_cluster: bool) -> Array:
    """Return the values beyond which rows are codes or far scatter.

    A group past a gap is real if it is a cluster that is large or not far off; with
    ``any_cluster``, wherever it lies.
    """
    centre, spread = bulk_frame(cells)
    limits = np.array([-np.inf, np.inf])
    for side, sign in enumerate((-1, 1)):
        outward = np.flatnonzero(sign * (cells.x - centre) >= 0)[::sign]
        depth = np.minimum(sign * (cells.x[outward] - centre) / spread, 1e300)
        inner = np.maximum(depth[:-1], policy.TAIL_BEGINS)
        for gap in np.flatnonzero(depth[1:] >= policy.GAP_RATIO * inner):
            beyond = outward[gap + 1 :]
            ratios = depth[gap + 1 :] / inner[gap]
            if sign > 0 and _is_long_tail(cells, beyond[0], limits[0]):
                continue
            if _is_junk(cells.take(beyond), ratios, cells.ties.sum(), any_cluster):
                limits[side] = centre + sign * spread * inner[gap] * np.sqrt(ratios[0])
                break
    return limits


def _is_long_tail(cells: Cells, first: int, least: float) -> bool:
    """Return whether the rows from ``first`` on are no surprise on the scale of log x."""
    x, counts = cells.x[:first], cells.counts[:first] * (cells.x[:first] > 0)
    if x[x >= least][0] < 0 or np.count_nonzero(counts) < policy.CLUSTER_VALUES:
        return False
    logs = np.log(np.where(x > 0, x, 1.0))
    if np.log(cells.x[first] / x[-1]) < policy.LEAST_LOG_GAP * np.ptp(logs[counts > 0]):
        return True
    # The lower half says nothing of the upper tail.
    median = logs[counts.cumsum().searchsorted(counts.sum() / 2)]
    sd = np.sqrt(2 * np.average(np.maximum(logs - median, 0) ** 2, weights=counts))
    expected = counts.sum() * scipy_special().ndtr((median - np.log(cells.x[first])) / sd)
    return bool(expected > policy.FALSE_DISCOVERY_RATE * cells.counts[first:].sum())


def _is_junk(beyond: Cells, ratios: Array, n: float, any_cluster: bool) -> bool:
    """``ratios`` say how many times as far out each cell lies as the last one before the gap."""
    rows, near = beyond.ties.sum(), ratios < policy.GAP_RATIO * ratios[0]
    if 2 * beyond.counts.sum() >= n or rows * np.log(ratios[0]) < policy.GAP_EVIDENCE:
        return False
    group = beyond.ties[near]
    repeated = group.max() > max(group.sum() / 2, 2)
    if repeated and len(group) < policy.CLUSTER_VALUES:
        # Zero is the one value that is real however far the others lie from it.
        is_zero = beyond.x[near][group.argmax()] == 0 and group.max() >= policy.SPIKE_ROWS
        return not is_zero and bool(beyond.exact[near].all() or ratios[0] > policy.FAR_RATIO)
    if ratios[0] < policy.FAR_RATIO:
        return False
    is_cluster = group.sum() >= max(policy.POPULATION_ROWS, policy.CLUSTER_TOGETHER * rows)
    is_cluster &= len(group) >= policy.CLUSTER_VALUES
    welcome = any_cluster or ratios[0] < policy.CLUSTER_RATIO or rows >= policy.POPULATION_SHARE * n
    return not (is_cluster and welcome)


def spikes(cells: Cells) -> tuple[Array, Array]:
    """Return the places of values far commoner than their neighbours, and their usual shares.

    The share is how much of the value's rows a smooth density would give it.
    """
    ties, n = cells.ties * cells.exact, cells.ties.sum()
    least = max(policy.SPIKE_ROWS, policy.LEAST_SPIKE_SHARE * n)
    places = np.flatnonzero(ties >= least)
    if not places.size or len(ties) < policy.CLUSTER_VALUES:
        return places[:0], np.empty(0)
    padded = np.pad(ties, 2, constant_values=np.nan)
    sides = np.array([np.fmax(padded[places + 2 + s], padded[places + 2 + 2 * s]) for s in (-1, 1)])
    usual = np.where(np.isnan(sides), sides[::-1], sides).mean(axis=0)
    if cells.step:
        # A value with no neighbour on the lattice has nothing smooth around it.
        gaps = np.pad(np.diff(cells.x), 1, constant_values=np.inf)
        usual *= np.minimum(gaps[places], gaps[places + 1]) < 3.5 * cells.step
    excess = np.sqrt(ties[places]) - np.sqrt(usual)
    found = (ties[places] > policy.SPIKE_RATIO * usual) & (excess > policy.SPIKE_EXCESS)
    best = np.sort(
        np.argsort(-excess * found, kind="stable")[: min(found.sum(), policy.MOST_MASSES)]
    )
    return places[best], usual[best] / ties[places[best]] * (cells.step > 0)
