"""Which samples can be fitted, and which fits to trust."""

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.engine.doubts import judge_spikes
from steadyfit.engine.edges import judge_truncated_edge, set_edge_variance, widen_for_hidden_edge
from steadyfit.engine.estimates import Estimates, Estimator, Status
from steadyfit.engine.misfit import sets_tail_aside
from steadyfit.engine.model import Model
from steadyfit.engine.solver import Solution
from steadyfit.families.base import Family
from steadyfit.numerics import Array

# A fit that accounts for less of the rows than this has settled on a cluster, not on the bulk.
LEAST_SHARE = 0.45
# A search that ends with the density this many e-folds above its start was shrinking onto a value.
_COLLAPSE_RISE = 4.0
# A fit this many times as wide as all its rows has run away from them.
_RUNAWAY = 1e6


def estimate_all(
    estimator: Estimator, data: Prepared, original: Estimates | None = None
) -> Estimates:
    """Fit each sample that can be fitted, and give each a status.

    With ``original``, the samples are resamples of the one that gave that fit.
    """
    status = screen(estimator, data)
    usable = status == int(Status.OK)
    if data.rounding is None and np.count_nonzero(usable) == len(usable):
        return _estimate(estimator, data, original)
    everything = Estimates.blank(estimator, status)
    coarse = np.zeros_like(usable) if data.rounding is None else data.rounding.coarse
    for kind in (usable & coarse, usable & ~coarse):
        if kind.any():
            part = data.take(np.flatnonzero(kind)).as_cells(estimator.model.family.support)
            everything.put(kind, _estimate(estimator, part, original))
    return everything


def _estimate(estimator: Estimator, data: Prepared, original: Estimates | None) -> Estimates:
    fits = estimator.estimate(data) if original is None else estimator.refit(data, original)
    set_edge_variance(estimator.model, fits.cov, data.batch.n * fits.share)
    if estimator.model.edge is not None and data.spans is not None:
        widen_for_hidden_edge(estimator.model, fits, data.spans)
    judge_truncated_edge(estimator.model, fits)
    _judge(estimator, data, fits)
    if original is None and data.spans is None and estimator.tolerates_outside:
        sound = fits.status == int(Status.OK)
        fits.status[sound & sets_tail_aside(estimator.model, data, fits)] = Status.TAIL_SET_ASIDE
    family, values = estimator.model.family, data.spans is None or data.rounding is not None
    if original is None and values and not family.support.discrete and data.batch.has_ties:
        judge_spikes(family, data, fits)
    return fits


def screen(estimator: Estimator, data: Prepared) -> Array:
    """Return a status for each sample that says whether it can be fitted."""
    batch = data.batch
    status = np.zeros(len(batch), dtype=np.int8)
    status[batch.values[:, 0] == batch.values[:, -1]] = int(Status.CONSTANT)
    status[batch.n <= estimator.model.size] = int(Status.TOO_FEW_VALUES)
    if np.count_nonzero(data.n_outside):
        limit = np.maximum(batch.n, 1) if estimator.tolerates_outside else 1
        status[data.n_outside >= limit] = Status.OUTSIDE_SUPPORT
    return status


def outcome(model: Model, fits: Solution, start: Array) -> Array:
    """Return a status for each search: it converged, collapsed, met a bound or ran off."""
    status = np.zeros(len(fits.converged), dtype=np.int8)
    # A likelihood of zero has no maximum, even where the possible rows alone have one.
    converged = fits.converged & (fits.local.value > -np.inf)
    if not converged.all():
        rise = model.family.log_norm(fits.theta) - model.family.log_norm(start)
        failure = np.where(rise > _COLLAPSE_RISE, Status.COLLAPSED, Status.NOT_CONVERGED)
        status[:] = np.where(converged, Status.OK, failure)
    if model.family.bounds:
        bound = model.bound_reached(fits.theta)
        status[bound >= 0] = Status.AT_A_BOUNDARY + bound[bound >= 0]
    return status


def _judge(estimator: Estimator, data: Prepared, fits: Estimates) -> None:
    status, found = fits.status, fits.found
    status[found & (fits.share < LEAST_SHARE)] = Status.FITS_A_MINORITY
    if not estimator.model.family.support.discrete and data.spans is None and data.batch.has_ties:
        _judge_ties(estimator.model.family, data.batch, fits)
    found, finite = fits.found, np.isfinite(fits.theta.sum(axis=0) + fits.cov.trace())
    if data.spans is not None and not estimator.model.family.support.discrete:
        # Equations with no objective behind them can come to rest far off, where all is flat.
        quartiles = estimator.model.family.ppf(np.array([[0.25], [0.75]]), fits.theta)
        finite &= ~(np.diff(quartiles, axis=0)[0] > _RUNAWAY * np.ptp(data.batch.values, axis=1))
    if not (found & finite).all():
        status[found & ~finite] = Status.NOT_CONVERGED
        for field in (fits.theta, fits.cov, fits.tuning, fits.share):
            field[..., ~fits.found] = np.nan


def _judge_ties(family: Family, batch: Batch, fits: Estimates) -> None:
    """Mark the samples that are mostly one value, unless rounding explains that."""
    value, ties = batch.largest_tie()
    heavy = np.flatnonzero(ties > 0.1 * batch.n)
    if heavy.size:
        # Rounding error can stop a collapse and make it look like a maximum.
        values = batch.values[heavy]
        near = np.minimum(*family.tails(values, fits.theta[:, heavy, None])) > 1e-12
        ends = values.min(1, where=near, initial=np.inf), values.max(1, where=near, initial=-np.inf)
        fits.status[heavy[(ends[0] >= ends[1]) & fits.found[heavy]]] = Status.COLLAPSED
    # Among a handful of values, a tie is no news.
    tied = np.flatnonzero(ties > np.maximum(batch.n / 2, 4))
    if tied.size == 0:
        return
    support, theta = family.support, fits.theta[:, tied]
    gaps = np.diff(support.from_working(batch.values[tied]), axis=1)
    half_step = gaps.min(axis=1, where=gaps > 0, initial=np.inf) / 2
    centre = support.from_working(value[tied])
    low, high = (family.cdf(support.threshold(centre + s * half_step), theta) for s in (-1, 1))
    rounding = ties[tied] < 1.5 * batch.n[tied] * (high - low)
    doubt = np.where(rounding, fits.status[tied], Status.MOSTLY_TIES)
    fits.status[tied] = np.where(fits.found[tied], doubt, Status.COLLAPSED)
