"""A robust and a plain start, for exact rows and for intervals alike."""

from steadyfit.data.sample import Prepared
from steadyfit.estimation.solver import TOLERANCE
from steadyfit.models.variable.censored_start import (
    fit_beyond_edge,
    plain_interval_fit,
    robust_interval_start,
)
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import plain_fit, robust_start
from steadyfit.models.variable.threshold import place_edge
from steadyfit.numerics import Array


def robust_guess(spec: Spec, data: Prepared) -> Array:
    """Return a deterministic start that survives up to 45% junk."""
    if data.spans is None:
        return place_edge(spec, robust_start(spec, data.batch), data, robust=True)
    start = place_edge(spec, robust_interval_start(spec, data.batch, data.spans), data, robust=True)
    if spec.edge is None:
        return start
    return place_edge(spec, fit_beyond_edge(spec, start, data.spans), data, robust=True)


def plain_guess(spec: Spec, data: Prepared, *, robust_edge: bool) -> Array:
    """Return the maximum-likelihood fit; roughly, if rows are intervals."""
    spec = spec.on_working_scale
    if data.spans is None:
        theta = plain_fit(spec, data.batch, TOLERANCE).theta
    else:
        theta = plain_interval_fit(spec, data.spans)
    return place_edge(spec, theta, data, robust=robust_edge)
