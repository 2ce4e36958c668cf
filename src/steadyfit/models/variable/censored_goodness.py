"""A smooth test of fit for censored rows, from the failures seen and expected in cells.

A row is expected to fail by as much as the hazard that it has lived through, whatever ended its
watch, so nothing is assumed of the censoring. A row that is known only to an interval is spread
over it by the fit, which makes the test cautious.
"""

import numpy as np

from steadyfit import policy
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.fitted import tails_at
from steadyfit.models.variable.goodness import DIRECTIONS, NUDGE, SmoothTest
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_MOST_CELLS = 16


def censored_test(model: Spec, data: Prepared, fit: Estimates) -> SmoothTest:
    """Test whether the rows of one sample that are no outliers come from the model's family."""
    family, rows = model.family, data.between(model.family.support, *fit.limits).censoring
    assert rows is not None
    low, high, counts = rows.low[0], rows.high[0], rows.counts[0]
    # Non-detects are survivors when the axis is turned round.
    turned = bool(counts @ (low == -np.inf) > counts @ (high == np.inf))

    def hazard(y: Array, theta: Array) -> Array:
        return -np.log(
            tails_at(family, y[None] + 0 * theta[0, :, None], theta[:, :, None])[1 - turned]
        )

    start, end = (hazard(y, fit.theta)[0] for y in ((high, low) if turned else (low, high)))
    start, survives = start.clip(max=700), np.isinf(low if turned else high)
    events, window = counts @ ~survives, family.support.from_working(fit.limits[:, 0]).tolist()
    untested = SmoothTest(np.nan, 0, np.nan, np.nan, round(counts.sum()), tuple(window))
    cells = int(min(events / policy.LEAST_EXPECTED, _MOST_CELLS))
    if cells <= model.size:
        return untested
    lived = np.where(survives, start, np.fmin((start + end) / 2, start + 1))
    tails = np.exp(-_equal_exposures(lived, counts, cells))
    y = (family.ppf if turned else family.isf)(tails, fit.theta)
    y = np.unique(y)[:: -1 if turned else 1]
    edges = np.r_[0.0, hazard(y, fit.theta)[0]]
    totals = [_up_to(edge, start, end, survives) @ counts for edge in (*edges[1:-1], np.inf)]
    seen, expected = np.diff(totals, axis=0, prepend=0.0).T
    nudges = NUDGE * np.hstack([np.eye(model.size), -np.eye(model.size)])
    nudged = model.shift(np.repeat(fit.theta, nudges.shape[1], axis=1), nudges)
    up, down = np.split(np.log(np.diff(hazard(y, nudged), axis=1, prepend=0.0)), 2)
    root = np.sqrt(expected)
    slopes = np.nan_to_num(((up - down) * root).T, posinf=0.0, neginf=0.0)
    if (df := min(len(root) - model.size, DIRECTIONS)) <= 0 or not (expected > 0).all():
        return untested
    known = np.linalg.qr(slopes)[0]
    ranks = 2 * (np.cumsum(expected) - expected / 2) / expected.sum() - 1
    smooth = np.polynomial.legendre.legvander(ranks, model.size + df - 1) * root[:, None]
    smooth = np.linalg.qr(smooth)[0]
    directions = np.linalg.svd(smooth - known @ (known.T @ smooth), full_matrices=False)[0][:, :df]
    statistic = float(np.sum(((seen - expected) / root @ directions) ** 2))
    pvalue = max(float(scipy_special().chdtrc(df, statistic)), np.finfo(float).tiny)
    gaps = np.exp(-np.cumsum(seen / expected * np.diff(edges))) - np.exp(-edges[1:])
    distance = float(np.abs(gaps[:-1]).max())
    return untested._replace(statistic=statistic, df=df, pvalue=pvalue, distance=distance)


def _equal_exposures(lived: Array, counts: Array, cells: int) -> Array:
    """Return the hazards at which cells end, so that each expects as many failures."""
    order = lived.argsort()
    ends, at_risk = np.r_[0.0, lived[order]], counts[order][::-1].cumsum()[::-1]
    exposure = np.r_[0.0, np.cumsum(at_risk * np.diff(ends))]
    return np.interp(np.arange(1, cells + 1) / cells * exposure[-1], exposure, ends)


def _up_to(edge: float, start: Array, end: Array, survives: Array) -> Array:
    """Return each row's chance of having failed by a hazard, and the hazard lived through."""
    width = np.minimum(end - start, 700)
    spread = ~survives & (width > 1e-9)
    inside, mass = np.clip(edge - start, 0, width), -np.expm1(-width)
    failed = np.where(spread, -np.expm1(-inside) / mass, ~survives & (start <= edge))
    further = np.where(spread, failed - inside * np.exp(-width) / mass, 0.0)
    return np.array([failed, np.minimum(start, edge) + further])
