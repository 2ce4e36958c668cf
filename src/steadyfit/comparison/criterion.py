"""The criterion: BIC for a mixture of the family and a vague junk density common to all.

A row costs a family its log density, or the price of junk if that is less. The price is high, so
calling a real tail junk loses to describing it; and it is the same for all, so a stray value far
out favours no one.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from steadyfit.comparison.evidence import Evidence
from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals, middle
from steadyfit.data.sample import Prepared
from steadyfit.estimation.solver import maximise
from steadyfit.families.base import Family
from steadyfit.families.segments import working_span
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.summing import IntervalSamples
from steadyfit.models.variable.threshold import place_threshold
from steadyfit.numerics import Array

# The scale of the junk's Cauchy density, in e-folds of distance from the bulk.
_JUNK_WIDTH = 10.0
_ROUNDS = 8
_SETTLED = 0.02
# A density that rises by this many e-folds is shrinking onto tied values.
_COLLAPSE_RISE = 4.0
# A narrower cell's probability is its density times its width, and a difference would lose digits.
_NARROW_CELL = 1e-7


def log_likelihoods(family: Family, theta: Array, evidence: Evidence) -> Array:
    """Return each row's log density on the data's own scale; if rounded, its cell's mean.

    A row that is an interval has its log probability instead.
    """
    support, x, step = family.support, evidence.x, evidence.step
    y = evidence.working(support)
    possible = np.isfinite(y)
    y = np.where(possible, y, y[possible.argmax()])
    logs = family.log_density(y, theta)
    if support.log_slope is not None:
        logs = logs + support.log_slope(y)
    if step and not support.discrete:
        low, high = (family.cdf(support.threshold(x + s * step), theta) for s in (-0.5, 0.5))
        logs = np.where(high - low > _NARROW_CELL, np.log((high - low) / step), logs)
    logs = np.where(possible & (logs < np.inf), logs, -np.inf)
    if evidence.ends is None:
        return logs
    low, high = working_span(support, *evidence.ends)
    mass = _below(family, theta, high) - _below(family, theta, low)
    return np.where(evidence.ends[0] < evidence.ends[1], np.log(np.fmax(mass, 0.0)), logs)


def _below(family: Family, theta: Array, y: Array) -> Array:
    finite = np.where(np.isinf(y), 0.0, np.floor(y) if family.support.discrete else y)
    return np.where(np.isinf(y), y > 0, family.cdf(finite, theta))


def junk_log_likelihoods(evidence: Evidence) -> Array:
    """Return what ``log_likelihoods`` would for junk."""
    logs = _junk_log_density(evidence)
    if evidence.ends is None:
        return logs
    # The density is too flat for its place in an interval to matter; half its mass is each side.
    widths = evidence.ends[1] - evidence.ends[0]
    return np.where(widths > 0, np.fmin(logs + np.log(widths), np.log(0.5)), logs)


def _junk_log_density(evidence: Evidence) -> Array:
    """Return a log density that spreads over all orders of magnitude, large and small."""
    x, step = evidence.x, evidence.step
    low, centre, high = evidence.quantiles(0.25, 0.5, 0.75)
    scale = max(high - low, step) or np.ptp(x) or 1.0
    distance = np.hypot(x - centre, scale)
    wide = _log_cauchy(np.log(distance + np.abs(x - centre)) - np.log(scale)) - np.log(distance)
    if low <= 0:
        return wide
    size = np.where(x > 0, np.maximum(x, step), centre)
    by_ratio = _log_cauchy(np.log(size) - np.log(centre)) - np.log(size)
    return np.logaddexp(wide, np.where(x > 0, by_ratio, -np.inf)) - np.log(2)


def _log_cauchy(t: Array) -> Array:
    return -np.log(np.pi * _JUNK_WIDTH) - np.log1p(np.fmin(t / _JUNK_WIDTH, 1e3) ** 2)


def penalty(model: Spec, n: float) -> float:
    """Return BIC's price of the parameters. An edge overfits by twice as much as the others."""
    return float(model.size * np.log(n) + 2 * (model.threshold_row is not None))


def polish(
    model: Spec, theta: Array, evidence: Evidence, junk: Array
) -> Iterator[tuple[float, Array]]:
    """Yield the criterion at the robust fit ``theta``, then ever lower ones, with where each lies.

    Robust fits differ in efficiency, so each is polished by EM.
    """
    model, counts, n = replace(model, own_scale=False), evidence.counts, evidence.counts.sum()
    only = np.zeros(1, dtype=np.intp)
    rows = _weighted(model.family, evidence, counts)
    if isinstance(rows, Batch):
        theta = place_threshold(model, theta, Prepared(rows, only, only), robust=True)
    best, peak = -np.inf, model.family.log_norm(theta)[0]
    commonest, ceiling = counts.argmax(), np.nan
    for _ in range(_ROUNDS):
        logs = log_likelihoods(model.family, theta, evidence)
        # On a log scale a spike at 0 needs no rise in the peak, so the ties are watched too.
        if counts[commonest] > 1 and logs[commonest] > ceiling:
            break
        ceiling = np.fmin(ceiling, logs.max() + _COLLAPSE_RISE)
        value, bulk = _mix(logs, junk, counts)
        gain = value - best
        if gain > 0:
            best = value
            yield penalty(model, n) - 2 * best, theta
        if not gain > _SETTLED:
            break
        rows = _weighted(model.family, evidence, np.where(bulk > 1e-6, bulk * counts, 0.0))
        objective = LqObjective(model, rows, np.zeros(1), only)
        fit = maximise(objective, theta, tolerance=0.3 / np.sqrt(n), max_steps=8)
        theta = fit.theta
        if not fit.converged[0] and model.family.log_norm(theta)[0] > peak + _COLLAPSE_RISE:
            break


def _weighted(family: Family, evidence: Evidence, weights: Array) -> Batch | IntervalSamples:
    if evidence.ends is None:
        return Batch.of(evidence.working(family.support)[None], weights[None])
    low, high = working_span(family.support, *evidence.ends[:, None])
    return IntervalSamples(
        family, CensoringIntervals.of(low, high, weights * np.isfinite(middle(low, high)))
    )


def _mix(logs: Array, junk: Array, counts: Array) -> tuple[float, Array]:
    """Return the log likelihood at the best share of junk, and each row's chance to be bulk."""
    n, odds = counts.sum(), np.exp(np.minimum(logs - junk, 600.0))
    share = 0.01
    for _ in range(6):
        share = min(max(counts @ (share / (share + (1 - share) * odds)), 0.1) / n, 0.5)
    mixed = np.logaddexp(logs + np.log1p(-share), junk + np.log(share))
    return float(counts @ mixed), np.exp(logs + np.log1p(-share) - mixed)
