"""A long search in legs, so that a fit which is stuck or collapsing can be let go."""

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.estimation.solver import MAX_STEPS, Solution, maximise
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.overshoot import without_overshoot
from steadyfit.numerics import Array

# The steps of one leg. Those on values are cheap, and wild ones can take hundreds.
_LEG_ON_VALUES, _LEG_ON_INTERVALS = 60, 20
# A search ends when a leg adds less than this to the log likelihood.
_LEAST_GAIN = 1e-3
# A fit this much narrower, in logs, than the least gap between values has collapsed onto one.
_LOG_NARROWER = 5.0


def climb_while_gaining(
    objective: LqObjective, start: Array, tolerance: float, steps: int = MAX_STEPS
) -> Solution:
    """Return what `maximise` does, but give up on a ridge that has all but ceased to rise.

    Censored rows often leave one with no summit.
    """
    model, data = objective.model, objective.data
    leg = _LEG_ON_VALUES if isinstance(data, Batch) else _LEG_ON_INTERVALS
    leg *= 1 if model.smooth else 2
    if steps <= leg or not objective.has_value or model.own_search:
        fits = maximise(objective, start, tolerance=tolerance, max_steps=steps)
        return without_overshoot(objective, start, fits)
    fits = maximise(objective, start, tolerance=tolerance, max_steps=leg)
    going = np.flatnonzero(~fits.converged & np.isfinite(fits.local.value))
    for _ in range((steps - 1) // leg):
        if going.size and isinstance(data, Batch):
            gaps = np.diff(data.values[objective.samples[going]], axis=1)
            least = gaps.min(axis=1, where=gaps > 0, initial=np.inf)
            going = going[
                model.family.log_norm(fits.theta[:, going]) + np.log(least) <= _LOG_NARROWER
            ]
        if not going.size:
            break
        samples, gamma = objective.samples[going], objective.gamma[going]
        rest = LqObjective(model, data, gamma, samples, corrected=objective.corrected)
        more = maximise(rest, fits.theta[:, going], tolerance=tolerance, max_steps=leg)
        gain = (more.local.value - fits.local.value[going]) * data.n[samples]
        fits.put(going, more)
        going = going[~more.converged & (gain > _LEAST_GAIN)]
    return fits
