"""Fits that do not exist, or that need a word of warning."""

import functools
from collections.abc import Sequence

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.engine.misfit import has_tail
from steadyfit.engine.solver import Solution, maximise
from steadyfit.errors import DataError, FitError
from steadyfit.families import FAMILIES
from steadyfit.numerics import Array
from steadyfit.regression.design import Block, Design, InMemory, constant_chance
from steadyfit.regression.objective import Glm, GlmObjective
from steadyfit.regression.responses import Response
from steadyfit.regression.scores import normal_scores, row_theta
from steadyfit.results.display import plural
from steadyfit.results.problems import too_many_set_aside

# Relative to the most that the rows say of any direction, this little is nothing.
_NO_INFORMATION = 1e-10
# Robust weights that stretch the predictor this much have all but separated the classes.
_STRETCHED, _TELLING_POWER, _WELL_DETERMINED = 3.0, 0.35, 6.0
# A tail is sought among more rows if so many of the probe's lie between these scores.
_ROWS_FOR_A_TAIL, _LEAST_ON_SHOULDER, _SHOULDER = 10_000, 4, (3.5, 6.0)
UNEQUAL_SPREAD = (
    "The scatter of the response changes with the predictors, so only gross outliers were set "
    "aside, and flags and prediction intervals are rough. Try log(y), or family='gamma'."
)
NO_ROBUST_FIT = (
    "Every robust fit collapses onto a part of the rows. This is the plain maximum-likelihood fit, "
    "which outliers can spoil."
)
REMOTE_ROWS = (
    "A few rows lie far beyond all the others in a predictor, and its coefficient rests on them. "
    "If they are codes or slips, leave them out; see the largest leverage."
)
TAIL_SET_ASIDE = (
    "Rows that were set aside continue smoothly from the rest, so they look like a real tail that "
    "the family lacks. The fit describes the bulk, and its mean may be too low or too high. Try "
    "another family or log(y), or method=MLq(1) if all rows should count."
)
SEPARATED_BY_WEIGHTS = (
    "The classes are separated, or nearly, once a few rows lose their weight, so there is no "
    "stable robust estimate. This is the plain one, and its size rests on those rows; see the "
    "largest standardized residuals."
)


def check_response(response: Response, probe: Block) -> None:
    observed = probe.observed / probe.trials if response.has_trials else probe.observed
    if observed.min() == observed.max() and not probe.offset.any() and probe.size < 2000:
        raise DataError(
            f"All values of the response are equal (to {probe.observed[0]:.12g}), so there is "
            "nothing to explain. Check that this is the right column."
        )


def least_spread(probe: Block, t: Array) -> float:
    """Return a floor for a start's spread: a part of the step, if the response has few values."""
    distinct = np.unique(probe.y)
    coarse = 1 < len(distinct) <= probe.size / 4
    return float(max(0.4 * np.median(np.diff(distinct)) if coarse else 0.0, _dust(t)))


def _dust(t: Array) -> float:
    middle = np.median(t)
    return float(max(1e-9 * np.median(np.abs(t - middle)), 1e-13 * abs(middle), 1e-150))


def exact_share(
    residuals: Array, t: Array, probe: Block, robust: bool
) -> tuple[float, float | None]:
    """Return the rounding error of a residual, and the share of rows within it if they are most."""
    tolerance, distance = _dust(t), np.abs(residuals)
    exact = distance <= tolerance
    needed = (len(t) + len(probe.x) + 1) / 2 if robust else len(t)
    if exact.sum() < needed:
        return tolerance, None
    # A coarse response can match a plane in most rows; the others then lie a step or two off.
    if not exact.all() and np.median(distance[~exact]) <= 5 * least_spread(probe, t):
        return tolerance, None
    return tolerance, float(exact.mean())


def exact_fit_note(share: float) -> str:
    rows = "All rows" if share == 1 else f"{share:.0%} of the rows"
    return (
        f"{rows} lie on the fitted surface: an exact fit, with no scatter from which to estimate "
        "errors. Check that the response was not computed from the predictors."
    )


def far_rows_note(count: int) -> str:
    return (
        f"The fit gives no weight to {plural(count, 'row')} far out in the predictors, which would "
        "pull it clearly off the others. If such rows are real, look for a curve, or take logs."
    )


def doubts(
    response: Response, probe: Block, overdispersion: float, share: float, *, widened: bool
) -> tuple[str, ...]:
    if response.link == "identity" and np.isin(probe.y, (0, 1)).all():
        return (
            "The response is all 0s and 1s, which a normal model does not suit. Use "
            "family='binomial'.",
        )
    if overdispersion > 1:
        way_out = "" if response.has_trials else " The negative_binomial family allows for that."
        if widened:
            way_out = " The fit is that of the negative_binomial family, which has the same mean."
        return (
            f"The counts are overdispersed: they vary about {overdispersion:.2g} times as much as "
            f"the {response.family.name} family allows. Errors and flags take that into account."
            f"{way_out}",
        )
    return too_many_set_aside(share)


def sets_tail_aside(glm: Glm, theta: Array, probe: Block, design: Design, n: int) -> bool:
    """Return whether the outliers' residuals continue the bulk's as a smooth tail would."""
    response = glm.weighting.response
    if response.has_trials:
        return False
    scores = np.abs(normal_scores(glm, theta, probe))
    shoulder = np.count_nonzero((scores > _SHOULDER[0]) & (scores < _SHOULDER[1]))
    if shoulder < _LEAST_ON_SHOULDER:
        return False
    chance = functools.partial(constant_chance, _ROWS_FOR_A_TAIL / n)
    rows = design.sample(chance) if probe.size < n else probe
    if response.shifts:
        family, (values, at) = response.family, row_theta(glm, theta, rows)
    else:
        values = normal_scores(glm, theta, rows, middle=True)
        family, at = FAMILIES["normal"], np.zeros((2, 1))
    return bool(has_tail(family, Batch.of(values[None], 1.0 * (rows.weights[None] == 1)), at)[0])


def separated_by_weights(glm: Glm, probe: Block, start: Array) -> Array | None:
    """Return the likelihood fit if a few rows are all that keep two classes from separating."""
    if not glm.weighting.response.has_trials:
        return None
    objective = GlmObjective(glm, InMemory(probe), np.array([0.0, _TELLING_POWER]))
    fits = maximise(objective, np.repeat(start, 2, axis=1), tolerance=1e-3, max_steps=60)
    plain, robust = (np.median(np.abs(glm.eta(fits.theta[:, [k]], probe))) for k in (0, 1))
    if not (fits.converged[0] and robust > _STRETCHED * max(plain, 1.0)):
        return None
    # Junk can flatten the likelihood fit just as much, but then the robust one is well determined.
    stretch = fits.theta[:, 1] - fits.theta[:, 0]
    evidence = probe.size * stretch @ fits.local.curvature[:, :, 1] @ stretch
    return None if fits.converged[1] and evidence > _WELL_DETERMINED else fits.theta[:, :1]


def has_maximum(fit: Solution) -> bool:
    if not (fit.converged[0] and np.isfinite(fit.local.value[0] + fit.local.metric.sum())):
        return False
    return bool(np.linalg.eigvalsh(fit.local.metric[:, :, 0])[0] > _NO_INFORMATION)


def raise_if_failed(
    glm: Glm, fit: Solution, probe: Block, start: Array, names: Sequence[str], q: float
) -> None:
    response = glm.weighting.response
    if glm.on_bound(fit.theta)[0]:
        meaning = response.family.bounds[0].meaning.replace(", or fix the size", "")
        raise FitError(f"The {response.family.name} fit {meaning}")
    if has_maximum(fit):
        return
    if response.shifts:
        collapsed = response.dispersion and abs(fit.theta[-1, 0] - start[-1, 0]) > 4
        cause = "collapses onto a few rows" if collapsed else "did not converge"
        if q == 1:
            raise FitError(f"Even the plain fit {cause}. Use fewer predictors, or another family.")
        raise FitError(f"At q = {q:g} the fit {cause}. Use a q nearer 1, or fewer predictors.")
    likelihood = GlmObjective(glm, InMemory(probe), np.zeros(1))
    if q < 1 and has_maximum(maximise(likelihood, start)):
        raise FitError(
            f"At q = {q:g} there is no finite estimate: the data are separated once a few rows "
            "lose their weight. Use a q nearer 1, or the default."
        )
    early, late = (maximise(likelihood, 0 * start, max_steps=steps).theta for steps in (10, 14))
    growth = np.abs(glm.basis.matrix @ (late - early)[: glm.width, 0]) * np.ptp(probe.x, axis=1)
    running = [name for name, size in zip(names, growth, strict=True) if size > 0.2 * growth.max()]
    outcome = "classes" if response.has_trials else "zeros and the other counts"
    raise FitError(
        f"The {outcome} are separated by {', '.join(running[:6]) or 'the predictors'}, so there is "
        "no finite estimate. Leave out or merge what separates them."
    )
