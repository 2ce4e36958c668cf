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
from steadyfit.models.variable.threshold import place_threshold
from steadyfit.numerics import Array


def robust_guess(spec: Spec, data: Prepared) -> Array:
    """Return a deterministic start that survives up to 45% junk."""
    if data.censoring is None:
        return place_threshold(spec, robust_start(spec, data.batch), data, robust=True)
    start = place_threshold(
        spec, robust_interval_start(spec, data.batch, data.censoring), data, robust=True
    )
    if spec.threshold_row is None:
        return start
    return place_threshold(spec, fit_beyond_edge(spec, start, data.censoring), data, robust=True)


def plain_guess(spec: Spec, data: Prepared, *, robust_edge: bool) -> Array:
    """Return the maximum-likelihood fit; roughly, if rows are intervals."""
    spec = spec.on_working_scale
    if data.censoring is None:
        theta = plain_fit(spec, data.batch, TOLERANCE).theta
    else:
        theta = plain_interval_fit(spec, data.censoring)
    return place_threshold(spec, theta, data, robust=robust_edge)
