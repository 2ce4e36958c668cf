"""How a search for one variable's fit ended."""

import numpy as np

from steadyfit import policy
from steadyfit.estimation.solver import Solution
from steadyfit.inference.status import Status
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array


def outcome(model: Spec, fits: Solution, start: Array) -> Array:
    """Return a status for each search: it converged, collapsed, met a bound or ran off."""
    status = np.zeros(len(fits.converged), dtype=np.int8)
    # A likelihood of zero has no maximum, even where the possible rows alone have one.
    converged = fits.converged & (fits.local.value > -np.inf)
    if np.count_nonzero(converged) < len(converged):
        rise = model.family.log_norm(fits.theta) - model.family.log_norm(start)
        failure = np.where(rise > policy.COLLAPSE_RISE, Status.COLLAPSED, Status.NOT_CONVERGED)
        status[:] = np.where(converged, Status.OK, failure)
    reached = model.bound_reached(fits.theta) if model.family.bounds else ()
    for place, bound in enumerate(model.family.bounds):
        status[reached == place] = Status.AT_A_BOUNDARY + place
        if bound.is_family:
            status[(reached == place) & converged] = Status.AT_A_LIMIT
    return status
