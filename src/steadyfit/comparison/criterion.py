"""The criterion: BIC, on rows that are the same for every family."""

from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.comparison.evidence import Evidence
from steadyfit.data.sample import Prepared
from steadyfit.estimation.solver import Solution, maximise
from steadyfit.families.base import Family
from steadyfit.models.mixture.cells import Cells, working_cdf
from steadyfit.models.variable.censored_start import plain_interval_fit
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import plain_fit
from steadyfit.models.variable.summing import summable
from steadyfit.models.variable.threshold import place_threshold
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit
from steadyfit.results.mixture import MixtureFit

# What a formula from outside the package raises on parameters that it cannot handle.
NUMERICAL_FAILURES = (ArithmeticError, ValueError, RuntimeError)
_STEPS = 15
# A narrower cell's probability is its density times its width, and a difference would lose digits.
_NARROW_CELL = 1e-7


def log_likelihoods(family: Family, theta: Array, evidence: Evidence) -> Array:
    """Return each row's log density on the data's own scale; if rounded, its cell's mean.

    A row that is an interval has its log probability instead. One that the family all but rules
    out is a stray, so no single row rules out a family.
    """
    return np.fmax(_under_family(family, theta, evidence), evidence.stray)


def _under_family(family: Family, theta: Array, evidence: Evidence) -> Array:
    if evidence.ends is None:
        return _of_values(family, theta, evidence)
    spans, (low, high) = evidence.ends[0] < evidence.ends[1], evidence.spans(family.support)
    logs = np.empty(len(spans)) if spans.all() else _of_values(family, theta, evidence)
    mass = working_cdf(family, theta, high[spans]) - working_cdf(family, theta, low[spans])
    logs[spans] = np.log(np.fmax(mass, 0.0))
    return logs


def _of_values(family: Family, theta: Array, evidence: Evidence) -> Array:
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
    return np.where(possible & (logs < np.inf), logs, -np.inf)


def penalty(model: Spec, n: float) -> float:
    """Return BIC's price of the parameters. An edge overfits by twice as much as the others."""
    return float(model.size * np.log(n) + 2 * (model.threshold_row is not None))


def score(model: Spec, theta: Array, evidence: Evidence) -> float:
    """Return the criterion at ``theta``."""
    logs = log_likelihoods(model.family, theta, evidence)
    return penalty(model, evidence.counts.sum()) - 2 * float(evidence.counts @ logs)


def best_score(model: Spec, evidence: Evidence, start: Array | None = None) -> float:
    """Return the criterion at the maximum-likelihood fit, or at ``start`` if that is better."""
    model = replace(model, own_scale=False)
    theta = _maximum(model, evidence.prepared(model.family.support), start)
    if start is None:
        return score(model, theta, evidence)
    # A density that has shrunk onto tied values is no fit.
    rivals = [start] if _has_collapsed(model.family, start, theta) else [start, theta]
    return min(score(model, rival, evidence) for rival in rivals)


def fitted_logs(fit: Fit, evidence: Evidence) -> Array:
    """Return `log_likelihoods` under a fit of any kind."""
    if not isinstance(fit, MixtureFit):
        return log_likelihoods(fit.core.spec.family, fit.core.estimates.theta, evidence)
    counts = evidence.counts
    cells = Cells(evidence.x, counts, counts, counts, evidence.step, evidence.ends)
    return np.fmax(fit.core.estimator.draft.real.logs(cells), evidence.stray)


def mixture_score(fit: MixtureFit, evidence: Evidence) -> float:
    """Return the criterion of a mixture at its own estimates."""
    price = fit.core.estimator.draft.real.size * np.log(evidence.counts.sum())
    return float(price - 2 * evidence.counts @ fitted_logs(fit, evidence))


def plain_theta(model: Spec, evidence: Evidence) -> Array:
    """Return the maximum-likelihood fit, closely enough for the criterion."""
    return _maximum(model, evidence.prepared(model.family.support), None)


def _maximum(model: Spec, rows: Prepared, start: Array | None) -> Array:
    # So short a step changes the criterion by about 0.01.
    tolerance, only = 0.1 / np.sqrt(rows.batch.n[0]), np.zeros(1, dtype=np.intp)
    objective = LqObjective(model, summable(model.family, rows, plain=True), np.zeros(1), only)

    def climb(theta: Array) -> Solution:
        placed = place_threshold(model, theta, rows, robust=False)
        return maximise(objective, placed, tolerance=tolerance, max_steps=_STEPS)

    # A start that ends short of some rows leads nowhere.
    if start is not None and (fit := climb(start)).local.value[0] > -np.inf:
        return fit.theta
    if rows.censoring is None:
        theta = plain_fit(model, rows.batch, tolerance, _STEPS).theta
    else:
        theta = plain_interval_fit(model, rows.censoring)
    return theta if model.threshold_row is None else climb(theta).theta


def _has_collapsed(family: Family, start: Array, theta: Array) -> bool:
    return bool(family.log_norm(theta)[0] > family.log_norm(start)[0] + policy.COLLAPSE_RISE)
