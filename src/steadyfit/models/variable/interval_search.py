"""Two ways to spare steps on intervals, where each step is dear."""

import numpy as np

from steadyfit.data.censoring import CensoringIntervals
from steadyfit.estimation.solver import MAX_STEPS, Solution, maximise
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.overshoot import without_overshoot
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array

_MANY = 1500
# A search ends when a round of this many steps adds less than this to the log likelihood.
_ROUND, _LEAST_GAIN = 20, 1e-3


def coarsened(model: Spec, censoring: CensoringIntervals) -> CensoringIntervals | None:
    """Return fewer intervals on which to make most of the way; None if that is no gain."""
    (count, width), family = censoring.low.shape, model.family
    if count > 1 or width <= _MANY or family.threshold_parameter or family.support.discrete:
        return None
    return censoring.condensed(coarse=True)


def climb_while_gaining(
    objective: LqObjective, start: Array, tolerance: float, steps: int = MAX_STEPS
) -> Solution:
    """Return what `maximise` does, but give up on a ridge that has all but ceased to rise.

    Censored rows often leave one with no summit, and each step along it is dear.
    """
    model = objective.model
    length = _ROUND if model.smooth else 2 * _ROUND
    if steps <= length or not objective.has_value or model.own_search:
        fits = maximise(objective, start, tolerance=tolerance, max_steps=steps)
        return without_overshoot(objective, start, fits)
    fits = maximise(objective, start, tolerance=tolerance, max_steps=length)
    going = np.flatnonzero(~fits.converged & np.isfinite(fits.local.value))
    for _ in range((steps - 1) // length):
        if not going.size:
            break
        samples = objective.samples[going]
        rest = LqObjective(
            model, objective.data, objective.gamma[going], samples, corrected=objective.corrected
        )
        more = maximise(rest, fits.theta[:, going], tolerance=tolerance, max_steps=length)
        gain = (more.local.value - fits.local.value[going]) * objective.data.n[samples]
        fits.put(going, more)
        going = going[~more.converged & (gain > _LEAST_GAIN)]
    return fits
