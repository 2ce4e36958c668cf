"""Intervals for one variable: Wald's where they hold, and from the likelihood where they do not."""

import functools
from collections.abc import Callable

import numpy as np

from steadyfit import policy
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.profile import gradient_of, profile_maximum
from steadyfit.estimation.solver import maximise
from steadyfit.inference.covariance import critical_value
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.variable import errors
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.objective import LqObjective, gamma_of
from steadyfit.models.variable.screening import fitted_rows
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.summing import summable
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special

# Maps ``theta``, and each column's number of a function and of a sample, to a value.
Function = Callable[[Array, Array, Array], Array]


def has_skewed_parameters(spec: Spec, censored: bool) -> bool:
    """Return whether Wald's intervals for the parameters themselves may not cover."""
    return not spec.family.numeric and (censored or spec.family.moving_end)


def parameter_limits(
    estimator: Estimator, data: Prepared | None, fits: Estimates, level: float
) -> Array:
    """Return the lower and the upper limit of each parameter; Wald's without ``data``."""
    spec = estimator.model
    limits = np.array(errors.intervals(spec, fits.theta, fits.cov, critical_value(level, fits.df)))
    if data is None or not has_skewed_parameters(spec, data.censoring is not None):
        return limits
    function = functools.partial(_row_of, spec.free)
    found = likelihood_limits(estimator, data, fits, function, spec.size, level)
    theta = np.array([fits.theta, fits.theta])
    theta[:, spec.free] = found
    ends = np.sort([spec.params(end) for end in theta], axis=0)
    return np.where(np.isnan(ends), limits, ends)


def _row_of(rows: Array, theta: Array, which: Array, _: Array) -> Array:
    return theta[rows[which], np.arange(len(which))]


def likelihood_limits(
    estimator: Estimator,
    data: Prepared,
    fits: Estimates,
    function: Function,
    count: int,
    level: float,
) -> Array:
    """Return the limits of ``count`` functions, by side, function and sample.

    They are NaN where there is no likelihood to profile, or so many events that Wald's are as good.
    """
    spec, method = estimator.model, estimator.method
    limits = np.full((2, count, len(fits.status)), np.nan)
    if not spec.family.profiled:
        return limits
    if not isinstance(method, MLq) or not method.corrected or spec.threshold_row is not None:
        return limits
    suited = fits.found & (fits.df < policy.MOST_EVENTS_PROFILED)
    suited &= fits.status != Status.AT_A_LIMIT
    coarse = np.zeros_like(suited) if data.rounding is None else data.rounding.coarse
    for kind in (suited & coarse, suited & ~coarse):
        if (some := np.flatnonzero(kind)).size:
            part = fits.take(some)
            rows = fitted_rows(estimator, data.take(some).as_cells(spec.family.support), part)
            rows = rows.condensed(spec.family.support)
            if rows.censoring is None or method.sets_aside or method.q == 1:
                limits[:, :, some] = _profiled(spec, rows, part, function, some, count, level)
    return limits


def _profiled(
    spec: Spec,
    data: Prepared,
    fits: Estimates,
    function: Function,
    places: Array,
    count: int,
    level: float,
) -> Array:
    shape = (2, count, len(fits.status))
    side, which, sample = np.indices(shape).reshape(3, -1)
    # Intervals have a likelihood only at q = 1, and the default's q is always near that.
    gamma = gamma_of(fits.tuning[0], corrected=True) * (data.censoring is None)
    rows, everything = summable(spec.family, data, plain=True), np.arange(shape[2])
    top = maximise(LqObjective(spec, rows, gamma, everything), fits.theta)
    objective, theta = LqObjective(spec, rows, gamma[sample], sample), top.theta[:, sample]

    def signed(theta: Array, entries: Array) -> Array:
        return (2 * side[entries] - 1) * function(theta, which[entries], places[sample[entries]])

    # The sandwich's variance over the objective's own scales the fall to allow for q and misfit.
    slope = gradient_of(signed, objective, theta, np.arange(len(sample)))
    slope /= np.abs(slope).max(axis=0)
    n, events = data.batch.n[sample], data.events[sample]
    own = linalg.quadratic(linalg.invert(top.local.negative_hessian)[0][:, :, sample], slope) / n
    ratio = linalg.quadratic(fits.cov[:, :, sample], slope) / own
    trust = np.where(gamma[sample] == 0, events / (events + policy.EVENTS_FOR_SANDWICH), 1.0)
    ratio = 1 + trust * (np.maximum(ratio, gamma[sample] == 0) - 1)
    bartlett = 1 + policy.BARTLETT_PER_PARAMETER * spec.size / events
    drop = 0.5 * scipy_special().ndtri(0.5 + level / 2) ** 2 * bartlett * ratio / n
    found = profile_maximum(signed, objective, theta, drop)
    stuck = ~(found > signed(theta, np.arange(len(sample)))) | ~top.converged[sample]
    return np.where(stuck, np.nan, (2 * side - 1) * found).reshape(shape)
