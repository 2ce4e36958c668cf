"""A robust and a plain start, for exact rows and for intervals alike."""

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.estimation.solver import TOLERANCE
from steadyfit.models.variable.censored_start import (
    fit_beyond_edge,
    plain_interval_fit,
    robust_interval_start,
)
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import clear_of_rows, plain_fit, robust_start
from steadyfit.models.variable.threshold import place_threshold
from steadyfit.numerics import Array

# From a fit under which a row has a larger normal score, Newton's steps only creep.
_WITHIN_REACH = 6.0
# The tolerance of a fit that is only a start.
_NEAR = 2e-3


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


def plain_guess(
    spec: Spec, data: Prepared, *, robust_edge: bool, tolerance: float = TOLERANCE
) -> Array:
    """Return the maximum-likelihood fit; roughly, if rows are intervals."""
    spec = spec.on_working_scale
    if data.censoring is None:
        theta = plain_fit(spec, data.batch, tolerance).theta
    else:
        theta = plain_interval_fit(spec, data.censoring)
    return place_threshold(spec, theta, data, robust=robust_edge)


def guess_near(spec: Spec, data: Prepared, theta: Array) -> Array:
    """Return where to begin a plain fit: at a fit to much the same rows, if it can hold these."""
    family = spec.family
    ridged = family.chart is not None and family.chart.follows_ridge
    if (ridged or not family.numeric) and data.censoring is None:
        theta = clear_of_rows(spec, place_threshold(spec, theta, data, robust=False), data.batch)
        if not spec.flexible:
            return theta
        ends = family.normal_scores(data.batch.values[:, [0, -1]], theta[:, :, None])
        if (near := (np.abs(ends) < _WITHIN_REACH).all(axis=1)).all():
            return theta
    else:
        near = np.zeros(theta.shape[1], dtype=bool)
    far = np.flatnonzero(~near)
    rows, theta = data.take(far) if near.any() else data, theta.copy()
    theta[:, far] = plain_guess(spec, rows, robust_edge=False, tolerance=_NEAR)
    return theta
