"""Signs that a fit which converged does not describe its sample. None is sought in a plain one."""

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine import flags
from steadyfit.engine.estimates import Estimates, Status
from steadyfit.engine.model import Model
from steadyfit.families.base import Family
from steadyfit.numerics import Array

# A robust fit that accounts for less of the rows than this is worth a second look.
_STRAINED = 0.85
# Tail probabilities at normal scores of 2 and 4. Between them lie 5% of the rows; twice the
# family's spread puts 28% there, and far junk none.
_SHOULDER, _BEYOND = 0.023, 3e-5
_USUAL, _CROWDED = 0.05, 0.2
# A spike holds this share and number of the rows, and this many times what rounding would give it.
_SPIKE_SHARE, _SPIKE_ROWS, _SPIKE_HEIGHT = 0.1, 10, 4.0
# At an end of the data, where it is likely to be a limit of the scale, this share is enough.
_END_SHARE = 0.02
# In rounding steps.
_NEARBY = 3.0
# A bulk with this share on one value says nothing of how far its rows may stray.
_ONE_VALUE = 0.9


def judge_spread(model: Model, data: Prepared, fits: Estimates, robust_share: Array) -> None:
    """Mark fits that the rows overflow, and those that have nothing robust behind them.

    ``robust_share`` is the least share of the rows that a robust fit to each sample accounted
    for, and 0 if none of them was sound.
    """
    if model.size > 1 and model.family.support.discrete and data.spans is None:
        # A free tail would stretch to hold the only rows that differ, whatever they are.
        others = data.batch.n - data.batch.largest_tie()[1]
        lone = (others <= model.size) & (data.batch.n > _SPIKE_ROWS) & (robust_share < 1)
        fits.status[lone & fits.found] = Status.COLLAPSED
    if robust_share.min() > _STRAINED:
        return
    samples = np.flatnonzero((robust_share <= _STRAINED) & (fits.status == int(Status.OK)))
    if samples.size == 0:
        return
    data, fit = data.take(samples), fits.take(samples)
    status, plain = fit.status, robust_share[samples] == 0
    # Two neighbouring whole numbers leave no room for junk.
    span = np.ptp(model.family.support.from_working(data.batch.values), axis=1)
    status[plain & ~np.isclose(span, 1)] = Status.NO_ROBUST_FIT
    status[_overflows(model, data, fit)] = Status.TOO_NARROW
    if model.family.support.discrete and data.spans is None:
        # A count family can shrink onto one value, and does if all the others are junk.
        status[plain & (2 * data.batch.largest_tie()[1] > data.batch.n)] = Status.COLLAPSED
    fits.status[samples] = status


def _overflows(model: Model, data: Prepared, fits: Estimates) -> Array:
    values, counts = data.points(model.family, fits.theta)
    counts = np.ones_like(values) if counts is None else counts
    low, high = flags.cutoffs(model, data, fits)
    flagged = np.vecdot(counts, flags.beyond(values, low[:, None], high[:, None]))
    most = 2 * flagged > data.batch.n
    if not (model.fixed or model.family.support.discrete):
        return most  # A free scale follows the spread.
    tails = np.minimum(*model.family.tails(values, fits.theta[:, :, None]))
    near = np.vecdot(counts, tails > _BEYOND)
    if model.family.support.discrete and data.spans is None:
        value, ties = data.batch.largest_tie()
        beside = (values > high[:, None]) & (values <= np.maximum(value, high)[:, None] + _NEARBY)
        crowded = np.vecdot(counts, beside) > _END_SHARE * data.batch.n + _SPIKE_ROWS / 2
        most |= crowded & (ties > _ONE_VALUE * (data.batch.n - flagged))
    shoulder, usual = near - np.vecdot(counts, tails > _SHOULDER), _USUAL * near
    return most | (shoulder > np.maximum(_CROWDED * near, usual + 4 * np.sqrt(usual) + 2))


def judge_spikes(family: Family, data: Prepared, fits: Estimates) -> None:
    """Mark fits that are bent by many equal values, which neither rounding nor heaping explains."""
    value, ties = data.batch.largest_tie()
    # A summary can split the last value in two.
    at_end = (value <= data.batch.values[:, :2].max(1)) | (
        value >= data.batch.values[:, -2:].min(1)
    )
    heavy = ties > np.where(at_end, _END_SHARE, _SPIKE_SHARE) * data.batch.n
    heavy &= ties >= _SPIKE_ROWS
    # A spike narrows a fit, and so explains a tail that it set aside.
    samples = np.flatnonzero(heavy & np.isin(fits.status, (Status.OK, Status.TAIL_SET_ASIDE)))
    if samples.size == 0:
        return
    data, theta, ties = data.take(samples), fits.theta[:, samples], ties[samples]
    batch, support = data.batch.merged(), family.support
    centre = support.from_working(value[samples])
    distances = np.abs(support.from_working(batch.values) - centre[:, None])
    step = distances.min(axis=1, where=distances > 0, initial=np.inf)
    if data.rounding is not None:
        step = np.maximum(step, data.rounding.step)
    low, high = (family.cdf(support.threshold(centre + s * step / 2), theta) for s in (-1, 1))
    # Heaping makes many tall values; a limit at each end makes two.
    third = np.sort(batch.weights, axis=1)[:, -3:][:, 0]
    tall = ties > _SPIKE_HEIGHT * np.maximum(third, batch.n * (high - low))
    least_tail = flags.FALSE_DISCOVERY_RATE / 2 * ties / batch.n
    bent = tall & (np.minimum(*family.tails(value[samples], theta)) > least_tail)
    if data.spans is not None:
        # On a short scale, a fit can match the fullest cell by giving up those next to it.
        points, counts = data.spans.nearest(family, theta), data.spans.counts
        given_up = np.minimum(*family.tails(points, theta[:, :, None])) < least_tail[:, None] / 4
        nearby = np.abs(support.from_working(points) - centre[:, None]) < _NEARBY * step[:, None]
        bent |= (3 * ties > batch.n) & ((counts * given_up * nearby).sum(axis=1) > 0.05 * batch.n)
    share = fits.share[samples]
    bent |= (2 * ties > batch.n) & (ties > _ONE_VALUE * share * batch.n) & (share < _ONE_VALUE)
    fits.status[samples[bent]] = np.where(2 * ties > batch.n, Status.MOSTLY_TIES, Status.SPIKE)[
        bent
    ]
