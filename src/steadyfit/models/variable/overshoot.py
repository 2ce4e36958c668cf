"""An abrupt end of the support that a robust search on intervals has carried into the bulk.

An exponential cut anywhere is the same exponential, so the estimating equations hold wherever in
the bulk its end lies. Only the objective's value counts the rows that were left behind.
"""

import numpy as np

from steadyfit.estimation.solver import Solution
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.summing import IntervalSamples
from steadyfit.numerics import Array

# The value is a sawtooth in the end, so the best place is sought on ever finer grids.
_GRID, _ZOOM, _ROUNDS = np.linspace(-0.5, 0.5, 9)[:, None], 4, 5


def without_overshoot(objective: LqObjective, start: Array, fits: Solution) -> Solution:
    """Return the fits, with each end that passed rows at the best place along its way."""
    family, data = objective.model.family, objective.data
    if objective.has_value or family.chart is None or not isinstance(data, IntervalSamples):
        return fits
    rows = data.censoring.take(objective.samples)
    for side, (inward, inner) in enumerate(((1, rows.high), (-1, -rows.low))):
        first, last = (family.chart.ends(theta)[side] for theta in (start, fits.theta))
        passed = (inner >= inward * first[:, None]) & (inner < inward * last[:, None])
        doubtful = (passed & (rows.counts > 0)).any(axis=1) & np.isfinite(last - first)
        if doubtful.any() and (some := np.flatnonzero(doubtful & family.jagged(fits.theta))).size:
            _move_back(objective, fits, some, side, first[some], last[some])
    return fits


def _move_back(
    objective: LqObjective, fits: Solution, entries: Array, side: int, first: Array, last: Array
) -> None:
    chart = objective.model.family.chart
    assert chart is not None

    best, columns = np.full(len(entries), 0.5), np.arange(len(entries))
    tiled = np.tile(entries, len(_GRID))
    for finer in range(_ROUNDS):
        shares = (best + _GRID / _ZOOM**finer).clip(0, 1)
        ends = (first + shares * (last - first)).reshape(1, -1)
        trials = chart.moved(fits.theta[:, tiled], [side], ends)
        local = objective.evaluate(trials, tiled)
        place = np.fmax(local.value, -np.inf).reshape(shares.shape).argmax(axis=0)
        best, chosen = shares[place, columns], place * len(entries) + columns
    # The curvature stays that of the equations' root, where it is known to be sound.
    fits.theta[:, entries], fits.local.value[entries] = trials[:, chosen], local.value[chosen]
    fits.local.inlier_fraction[entries] = local.inlier_fraction[chosen]
