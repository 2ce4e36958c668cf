"""Regressions that have no fit, and fits that do not describe their rows."""

from collections.abc import Callable

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.source import InMemory
from steadyfit.errors import FitError
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.solver import Solution, maximise
from steadyfit.inference.dispersion import is_overdispersed
from steadyfit.inference.status import Status
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.objective import GlmObjective
from steadyfit.models.linear.scores import Scorer, Spread
from steadyfit.numerics import Array

# Relative to the most that the rows say of any direction, this little is nothing.
_NO_INFORMATION = 1e-10
_STANDING = 1e-3


def outcome(
    glm: Glm,
    fit: Solution,
    some: Block,
    start: Array,
    q: float,
    named: Callable[[Array], dict[str, float]],
) -> Status:
    """Return how a search ended, or raise the error that says why it has no fit."""
    response, reached = glm.response, [b for row, b in glm.bounds if b.reached(fit.theta[row, 0])]
    for bound in reached:
        if not bound.is_family:
            raise FitError(f"The {response.family.name} fit {bound.meaning}")
    if _has_maximum(fit, glm.censored):
        return Status.AT_A_LIMIT if reached else Status.OK
    if glm.censored and (running := _running(glm, some, start, named)):
        raise FitError(
            f"There is no finite estimate for {running}: the rows that would set it are all "
            "censored on one side. Merge or leave out a level that has no events."
        )
    if glm.relink and not glm.to_own(glm.known(some) + glm.moved(fit.theta, some)[0])[1].all():
        raise FitError(
            f"Under the {glm.link} link, the fit runs to means that the {response.family.name} "
            f"family does not allow. Use its own link, {response.link}."
        )
    if response.inflated and glm.widths[-1] and not _running(glm, some, start, named):
        raise FitError(
            "The share of extra zeros runs to 0 or 1 for some rows, so there is no finite "
            "estimate. Use fewer predictors for the inflation, or the family without it."
        )
    if response.continuous:
        rise = np.abs(glm.typical_phi(fit.theta) - glm.typical_phi(start))[:1]
        collapsed = (rise > policy.COLLAPSE_RISE).any()
        cause = "collapses onto a few rows" if collapsed else "did not converge"
        if q == 1:
            raise FitError(f"Even the plain fit {cause}. Use fewer predictors, or another family.")
        raise FitError(f"At q = {q:g} the fit {cause}. Use a q nearer 1, or fewer predictors.")
    likelihood = GlmObjective(glm, InMemory([some]), np.zeros(1))
    if q < 1 and _has_maximum(maximise(likelihood, start)):
        raise FitError(
            f"At q = {q:g} there is no finite estimate: the data are separated once a few rows "
            "lose their weight. Use a q nearer 1, or the default."
        )
    running = _running(glm, some, start * (np.arange(glm.size) >= glm.width)[:, None], named)
    if glm.relink and not running:
        raise FitError(f"The fit did not converge under the {glm.link} link. Try {response.link}.")
    what = "classes" if response.has_trials else "zeros and the other counts"
    raise FitError(
        f"The {what} are separated by {running or 'the predictors'}, so there is "
        "no finite estimate. Leave out or merge what separates them."
    )


def _running(
    glm: Glm, some: Block, start: Array, named: Callable[[Array], dict[str, float]]
) -> str:
    """Return the coefficients that the likelihood drives on and on."""
    likelihood = GlmObjective(glm, InMemory([some]), np.zeros(1))
    early, late = (maximise(likelihood, start, max_steps=steps).theta for steps in (10, 14))
    growth = {name: abs(size) for name, size in named((late - early)[: glm.width, 0]).items()}
    least = max(0.2 * max(growth.values()), _STANDING * glm.units(late)[0, 0])
    return ", ".join([name for name, size in growth.items() if size > least][:6])


def _has_maximum(fit: Solution, censored: bool = False) -> bool:
    if not (fit.converged[0] and np.isfinite(fit.local.value[0] + fit.local.fisher.sum())):
        return False
    curvatures = np.array([fit.local.fisher, fit.local.negative_hessian])[..., 0]
    return bool(np.linalg.eigvalsh(curvatures[: 1 + censored]).min() > _NO_INFORMATION)


def description(glm: Glm, fits: Estimates, some: Block) -> Status:
    """Return what is amiss with a fit, given some of the rows that are no junk."""
    if overdispersion(glm, fits.theta, some) > 1:
        return Status.TOO_NARROW
    if glm.response.continuous and glm.width > 1 and not any(glm.widths[1:]):
        scores = Scorer(
            glm, fits.theta, np.zeros((glm.width,) * 2), 1.0, some.mass.sum()
        ).standardised(some)
        spread = Spread.of(some, glm, scores)
        if spread is not None and spread.high - spread.low > np.log(policy.UNEQUAL_SCATTER_RATIO):
            return Status.UNEQUAL_SCATTER
    return Status.OK


def overdispersion(glm: Glm, theta: Array, some: Block) -> float:
    """Return how many times as much counts vary as their family allows; 1 unless that is clear."""
    response, mass = glm.response, some.mass
    if response.continuous or response.others or (response.has_trials and some.trials.max() == 1):
        return 1.0
    terms = glm.row_terms(theta, np.zeros(1), some)
    pearson = np.where(mass > 0, np.nan_to_num(terms.score[0][0] ** 2 / terms.fisher[0][0]), 0.0)
    ratio = float(mass @ pearson / max(mass.sum() - glm.width, 1.0))
    return ratio if is_overdispersed(ratio, mass.sum()) else 1.0
