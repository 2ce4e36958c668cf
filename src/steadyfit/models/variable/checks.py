"""Signs that a fit of one variable does not exist, or does not describe its sample."""

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.base import Family
from steadyfit.inference.dispersion import is_overdispersed
from steadyfit.inference.status import Status
from steadyfit.models.variable import threshold
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.summing import summable
from steadyfit.numerics import Array, linalg

# A fit this many times as wide as all its rows has run away from them.
_RUNAWAY = 1e6
# An end this near a tie, as a share of the way to the next value, lies on it.
_ON_A_TIE = 1e-2


def finished(
    estimator: Estimator, data: Prepared, q: Array | None, start: Array | None
) -> Estimates:
    """Return the estimator's fits, with no estimates where a search only seemed to end."""
    spec, batch, fits = estimator.model, data.batch, estimator.finish(data, q, start)
    if spec.threshold_row is not None:
        threshold.set_edge_variance(spec, fits.cov, batch.n * fits.inlier_fraction)
        if data.censoring is not None:
            threshold.widen_for_hidden_edge(spec, fits, data.censoring)
        threshold.judge_truncated_edge(spec, fits)
    if spec.family.numeric:
        receded = threshold.has_receded(spec, fits.theta)
        fits.status[receded & (fits.status == Status.OK)] = Status.AT_A_LIMIT
        if estimator.method.sets_aside or not estimator.method.resists:
            threshold.set_steep_threshold_variance(spec, fits, data)
    status, continuous = fits.status, not spec.family.support.discrete
    status[fits.found & (fits.inlier_fraction < policy.LEAST_INLIERS)] = Status.FITS_A_MINORITY
    # Without its junk, a sample may have no spread left.
    status[batch.values[:, 0] == batch.values[:, -1]] = int(Status.COLLAPSED)
    if not continuous and spec.size > 1 and estimator.method.resists and data.censoring is None:
        # A free tail would stretch to hold the only rows that differ, whatever they are.
        ties = batch.largest_tie()[1]
        status[(batch.n - ties <= spec.size) & (ties >= policy.ONE_VALUE * batch.n)] = (
            Status.COLLAPSED
        )
    if continuous and data.censoring is None and data.unweighted.batch.has_ties:
        _check_collapse(estimator, data.unweighted.batch, fits)
    found, finite = fits.found, np.isfinite(fits.theta.sum(axis=0) + fits.cov.trace())
    if data.censoring is not None and continuous:
        # Equations with no objective behind them can come to rest far off, where all is flat.
        quartiles = spec.family.ppf(np.array([[0.25], [0.75]]), fits.theta)
        finite &= ~(np.diff(quartiles, axis=0)[0] > _RUNAWAY * np.ptp(batch.values, axis=1))
    if np.count_nonzero(found & finite) < len(found):
        status[found & ~finite] = Status.NOT_CONVERGED
        for field in (fits.theta, fits.cov, fits.tuning, fits.inlier_fraction):
            field[..., ~fits.found] = np.nan
    return fits


def _check_collapse(estimator: Estimator, batch: Batch, fits: Estimates) -> None:
    tied, ties = batch.largest_tie()
    if (heavy := np.flatnonzero(ties > policy.SPIKE_SHARE * batch.n)).size == 0:
        return
    family, values, theta = estimator.model.family, batch.values[heavy], fits.theta[:, heavy]
    # Rounding error can stop a collapse and make it look like a maximum.
    near = np.minimum(*family.tails(values, theta[:, :, None])) > 1e-12
    ends = values.min(1, where=near, initial=np.inf), values.max(1, where=near, initial=-np.inf)
    collapsed = (ends[0] >= ends[1]) & (fits.found | (2 * ties > batch.n))[heavy]
    collapsed |= ~fits.found[heavy] & (2 * ties > batch.n)[heavy]
    if family.chart is not None:
        # A spike at an end can hold the tie while a long tail still reaches the other rows.
        distances = np.abs(values - tied[heavy, None])
        spacing = distances.min(axis=1, where=distances > 0, initial=np.inf)
        gaps = np.abs(family.chart.ends(theta) - tied[heavy])
        # Where the density only jumps, its end belongs on the outermost value.
        spiked = ((gaps < _ON_A_TIE * spacing) & ~(np.abs(family.chart.powers(theta)) < 1e-4)).any(
            axis=0
        )
        collapsed |= spiked & (2 * ties > batch.n)[heavy]
    if estimator.method.resists:
        # A few values beside one that fills the sample say nothing of its spread.
        collapsed |= (ties >= policy.ONE_VALUE * batch.n)[heavy]
    fits.status[heavy[collapsed]] = Status.COLLAPSED


def check_description(estimator: Estimator, data: Prepared, fits: Estimates) -> None:
    """Mark the fits that these rows, which hold no junk, overflow or bend."""
    spec, family = estimator.model, estimator.model.family
    if not spec.has_scale and estimator.method.resists and (spec.fixed or family.support.discrete):
        narrow = is_overdispersed(dispersion(spec, data, fits.theta), data.batch.n)
        fits.status[narrow & fits.found] = Status.TOO_NARROW
    values = data.censoring is None or data.rounding is not None
    if values and not family.support.discrete and data.unweighted.batch.has_ties:
        _check_spikes(family, data.unweighted, fits)


def dispersion(spec: Spec, data: Prepared, theta: Array) -> Array:
    """Return Pearson's ratio: how many times as much the rows vary as each fit allows."""
    samples = np.arange(theta.shape[1])
    rows = summable(spec.family, data).moments(spec.family, theta, 0.0 * samples, samples)
    seen = spec.matrix(rows.score_cov + linalg.outer(rows.score))
    return linalg.trace_of_product(linalg.invert(spec.information(theta))[0], seen) / spec.size


def _check_spikes(family: Family, data: Prepared, fits: Estimates) -> None:
    """Mark fits that are bent by many equal values, which neither rounding nor heaping explains."""
    batch, (value, ties) = data.batch, data.batch.largest_tie()
    # A summary can split the last value in two.
    at_end = (value <= batch.values[:, :2].max(1)) | (value >= batch.values[:, -2:].min(1))
    heavy = ties > np.where(at_end, policy.END_SPIKE_SHARE, policy.SPIKE_SHARE) * batch.n
    # A spike narrows a fit, and so explains a tail that seems long.
    samples = np.flatnonzero(
        heavy & (ties > policy.SPIKE_HEIGHT) & (fits.status <= int(Status.AT_A_LIMIT))
    )
    if samples.size == 0:
        return
    data, theta, ties = data.take(samples), fits.theta[:, samples], ties[samples]
    batch, support = data.batch.merged(), family.support
    centre = support.from_working(value[samples])
    distances = np.abs(support.from_working(batch.values) - centre[:, None])
    step = distances.min(axis=1, where=distances > 0, initial=np.inf)
    if data.rounding is not None:
        step = np.maximum(step, data.rounding.step)
    # Two values show no rounding, unless they are neighbouring whole numbers.
    step = np.where(np.count_nonzero(batch.weights, axis=1) > 2, step, np.minimum(step, 1.0))
    low, high = (family.cdf(support.threshold(centre + s * step / 2), theta) for s in (-1, 1))
    expected, most = batch.n * (high - low), 2 * ties > batch.n
    # Heaping makes many tall values; a limit at each end makes two.
    third = np.sort(batch.weights, axis=1)[:, -3:][:, 0]
    excess = np.where(most | at_end[samples], policy.SPREAD_SLACK, policy.SPIKE_HEIGHT)
    tall = (most | (ties > policy.SPIKE_HEIGHT * third)) & (ties > excess * expected)
    fits.status[samples[tall]] = np.where(most, Status.MOSTLY_TIES, Status.SPIKE)[tall]
