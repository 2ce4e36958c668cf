"""From the rows of a regression to its estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from steadyfit.engine import lattice_pull, path
from steadyfit.engine.inference import at_least, sandwich_cov
from steadyfit.engine.objective import power_of
from steadyfit.engine.solver import Solution, maximise
from steadyfit.methods import MLq
from steadyfit.numerics import Array, linalg
from steadyfit.regression import leverage, long_tails, problems, search, spread
from steadyfit.regression.basis import Frame, survey
from steadyfit.regression.design import Block, Design, InMemory
from steadyfit.regression.objective import Glm, GlmObjective
from steadyfit.regression.overdispersion import find_overdispersion, tempered_power
from steadyfit.regression.responses import Response
from steadyfit.regression.rowwise import Weighting

_CONTEST_POWER = 0.5
# With so few rows to spare, firm weights find a pattern in any few that happen to line up.
_FEW_DEGREES, _MILD_POWER = 10, 0.1
# With q fixed, errors are the sandwich's alone, unless a level has too few rows to show any.
_LEAST_OF_MODEL_VARIANCE = 0.2
_NEAR_ENOUGH = 3e-5
_FALLBACK_QS = (0.65, 0.8, 0.92, 0.96, 1.0)


class Fitted(NamedTuple):
    response: Response  # as asked for; that of ``glm`` may be its long-tailed form
    glm: Glm
    theta: Array  # one column
    cov: Array  # of the coefficients and φ
    model_cov: Array  # the same, if the model holds
    q: float
    share: float
    overdispersion: float
    notes: tuple[str, ...]
    exact: bool = False
    # If given, the rows that lie far out in it were left out.
    frame: Frame | None = None

    @property
    def inflation(self) -> float:
        """The part of the overdispersion that ``glm`` does not itself allow for."""
        return self.overdispersion if self.glm.weighting.response is self.response else 1.0

    @property
    def power(self) -> Array:
        return power_of(np.array([self.q]), corrected=self.glm.weighting.corrected)

    @property
    def coefficients(self) -> Array:
        return self.glm.basis.coefficients(self.theta[: self.glm.width, 0])


@dataclass(frozen=True)
class _Plan:
    """What is known of a fit before it visits all the rows. Each step returns a better one."""

    glm: Glm
    design: Design
    n: int
    frame: Frame
    probe: Block
    start: Array  # a robust fit
    most_power: float  # that these rows can bear
    overdispersion: float = 1.0
    notes: tuple[str, ...] = ()
    n_far: int = 0  # rows given up

    @property
    def contest_power(self) -> float:
        """The power at which rival starts are compared."""
        return min(_CONTEST_POWER, float(path.POWERS[path.level_of(self.most_power)]))


class _Choice(NamedTuple):
    plan: _Plan
    q: float
    theta: Array  # a rough fit at q


def estimate(
    design: Design, n: int, names: Sequence[str], response: Response, method: MLq
) -> Fitted:
    """Fit the n usable rows, or raise the error that says why there is no fit."""
    auto = method.q == "auto"
    robust = auto or float(method.q) < 1
    basis, frame, probe = survey(design, n, names, robust)
    problems.check_response(response, probe)
    glm, resistant = Glm(Weighting(response), basis), robust and method.start == "robust"
    glm, rivals, exact = search.linear_starts(glm, frame, probe, resistant)
    if exact is not None:
        q, cov = path.Q_LEVELS[0] if auto else float(method.q), np.zeros((glm.size,) * 2)
        notes = (problems.exact_fit_note(exact),)
        return Fitted(response, glm, rivals, cov, cov, q, exact, 1.0, notes, exact=True)
    plan = _Plan(glm, design, n, frame, probe, rivals[:, :1], _power_for_size(glm, probe))
    plan = _started(_mind_rounding(plan, rivals) if robust else plan, rivals)
    choice = _choose(plan) if auto else _Choice(plan, float(method.q), plan.start)
    return _conclude(choice, names, response, method)


def _power_for_size(glm: Glm, probe: Block) -> float:
    power = float(path.POWERS[path.first_level(np.array(2 * probe.size / max(glm.size, 2)))])
    return min(power, _MILD_POWER) if probe.size - glm.width < _FEW_DEGREES else power


def _mind_rounding(plan: _Plan, rivals: Array) -> _Plan:
    """Limit the power if the response is rounded to a step that is coarse for its scatter."""
    glm, probe, response = plan.glm, plan.probe, plan.glm.weighting.response
    if not (
        response.shifts
        and response.dispersion
        and (step := lattice_pull.steps_of(probe.observed[:, None])[0])
    ):
        return plan
    typical = np.median(probe.observed) + np.array([0.0, step])
    step = float(np.ptp(response.family.support.to_working(typical)))
    if response.working_sd(glm.phi(rivals)).min() > lattice_pull.FINE_FROM * step:
        return plan
    mild = search.best_climb(glm, probe, rivals, lattice_pull.SAFE_POWER)
    most = lattice_pull.most_power(float(response.working_sd(glm.phi(mild))[0]) / step, plan.n)
    return replace(plan, most_power=min(plan.most_power, most))


def _started(plan: _Plan, rivals: Array) -> _Plan:
    power = plan.contest_power * (rivals.shape[1] > 1)
    start = search.robust_start(plan.glm, plan.frame, plan.probe, rivals, power)
    overdispersion, start = find_overdispersion(plan.glm, start, plan.probe)
    return replace(plan, start=start, overdispersion=overdispersion)


def _mind_long_tail(plan: _Plan) -> _Plan:
    """Give counts a long tail if they have one, and limit the power to suit it."""
    glm, start, probe = plan.glm, plan.start, plan.probe
    if glm.weighting.response.long_tailed is None:
        return plan
    doubtful = plan.overdispersion > 1 or long_tails.is_in_question(glm, start, probe)
    if doubtful and (better := long_tails.better_fit(glm, plan.frame, start, probe)) is not None:
        ratio = long_tails.variance_ratio(*better, probe) if better[0].size > glm.size else 1.0
        plan = replace(plan, glm=better[0], start=better[1], overdispersion=ratio)
    if not plan.glm.weighting.response.dispersion:
        return plan
    most = long_tails.most_power(plan.glm, plan.start)
    return replace(plan, most_power=min(plan.most_power, most))


def _choose(plan: _Plan) -> _Choice:
    plan = _mind_long_tail(plan)
    glm, probe = plan.glm, plan.probe
    if plan.overdispersion > 1 and not glm.weighting.response.dispersion:
        return _at_power(plan, tempered_power(plan.overdispersion))
    # Where the family only stands in for the counts' true shape, the path would follow its flaws.
    stands_in = plan.overdispersion > 1 or long_tails.is_mostly_tail(glm, plan.start)
    if stands_in and long_tails.explains_all(glm, plan.start, plan.design, plan.n):
        return _undragged(_Choice(plan, 1.0, search.best_climb(glm, probe, plan.start, 0.0)))
    if (unequal := spread.find_unequal(glm, plan.frame, probe, plan.start)) is not None:
        return _for_unequal_spread(plan, unequal)
    if (plain := problems.separated_by_weights(glm, probe, plan.start)) is not None:
        return _Choice(replace(plan, notes=(problems.SEPARATED_BY_WEIGHTS,)), 1.0, plain)
    return _undragged(_along_path(plan))


def _at_power(plan: _Plan, power: float) -> _Choice:
    # Rounding must not turn very mild weights into none.
    return _Choice(plan, min(round(1 / (1 + power), 4), 0.9999), plan.start)


def _along_path(plan: _Plan) -> _Choice:
    top = path.level_of(np.array([plan.most_power]))
    found = search.choose_q(plan.glm, plan.design, plan.n, plan.probe, plan.frame, plan.start, top)
    return _Choice(plan, *found)


def _for_unequal_spread(plan: _Plan, unequal: spread.Unequal) -> _Choice:
    """Use weights so mild that they do not take the rows that vary most for junk."""
    glm, mildest = plan.glm, float(path.POWERS[-2])
    first, sd = min(unequal.power, mildest), glm.weighting.response.working_sd
    widest = unequal.most_widening * sd(glm.phi(plan.start))[0]
    firmer = [p for p in path.POWERS[::-1].tolist() if first < p <= plan.contest_power]
    for power in (first, *firmer):
        start = search.best_climb(glm, plan.probe, plan.start, power, steps=100)
        # A fit wider than the noisy rows explain has taken in junk.
        if sd(glm.phi(start))[0] <= widest:
            break
    plan = replace(plan, start=start, most_power=power, notes=(problems.UNEQUAL_SPREAD,))
    return _along_path(plan) if power >= mildest else _at_power(plan, power)


def _undragged(choice: _Choice) -> _Choice:
    """Choose again without the far rows, if they pull the fit off the others."""
    plan, power = choice.plan, power_of(np.array([choice.q]), corrected=True)
    inner = leverage.undragged(plan.glm, plan.frame, plan.probe, choice.theta, power)
    if inner is None:
        return choice
    design = leverage.InnerRows(plan.design, plan.frame)
    probe, n_far = leverage.without_far_rows(plan.frame, plan.probe), plan.n - design.count()
    start = search.best_climb(plan.glm, probe, np.hstack((inner, plan.start)), plan.contest_power)
    plan = replace(plan, design=design, probe=probe, start=start, n_far=n_far)
    return _along_path(replace(plan, notes=(problems.far_rows_note(n_far),)))


def _conclude(choice: _Choice, names: Sequence[str], response: Response, method: MLq) -> Fitted:
    """Finish on all rows, and add errors and doubts."""
    plan, auto = choice.plan, method.q == "auto"
    own_scale = method.q != 1 and (method.transform is None or not method.corrected)
    glm = replace(
        plan.glm, weighting=Weighting(plan.glm.weighting.response, method.corrected, own_scale)
    )
    q, fit = _finish(glm, choice, _FALLBACK_QS if auto else ())
    widened, used = glm.weighting.response is not response, plan.n - plan.n_far
    if widened and glm.on_bound(fit.theta)[0] and problems.has_maximum(fit):
        # The tail has shrunk to that of the family that was asked for.
        plan = replace(plan, overdispersion=1.0)
    else:
        problems.raise_if_failed(glm, fit, plan.probe, plan.start, names, q)
    # Counts that vary more than the fitted family allows all look unexplained.
    has_share = method.corrected and q < 1 and (widened or plan.overdispersion == 1)
    share = float(fit.local.share[0]) if has_share else 1.0
    notes = plan.notes + (problems.NO_ROBUST_FIT,) * (choice.q < q == 1)
    notes += problems.doubts(response, plan.probe, plan.overdispersion, share, widened=widened)
    if auto and not plan.n_far:
        notes += _last_doubts(plan, glm, fit.theta, seek_tail=share < 1 and not notes)
    power = power_of(np.array([q]), corrected=method.corrected)
    floor = 1.0 if auto else _LEAST_OF_MODEL_VARIANCE
    covs = _covariances(glm, fit, used * min(share, 1.0), power, floor)
    share, frame = share * used / plan.n, plan.frame if plan.n_far else None
    return Fitted(
        response, glm, fit.theta, *covs, q, share, plan.overdispersion, notes, frame=frame
    )


def _last_doubts(plan: _Plan, glm: Glm, theta: Array, *, seek_tail: bool) -> tuple[str, ...]:
    if any(some.is_heeded(glm, theta) for some in leverage.remote_rows(plan.frame, plan.probe)):
        return (problems.REMOTE_ROWS,)
    has_tail = seek_tail and problems.sets_tail_aside(glm, theta, plan.probe, plan.design, plan.n)
    return (problems.TAIL_SET_ASIDE,) * has_tail


def _finish(glm: Glm, choice: _Choice, fallbacks: Sequence[float]) -> tuple[float, Solution]:
    """Return the fit at the chosen q, or else at the first milder fallback that has one."""
    plan, theta = choice.plan, choice.theta
    for q in (choice.q, *(milder for milder in fallbacks if milder > choice.q)):
        power = power_of(np.array([q]), corrected=glm.weighting.corrected)
        if plan.probe.size < plan.n:
            fit = maximise(GlmObjective(glm, plan.design, power), theta, tolerance=1e-5)
        else:
            fit = maximise(GlmObjective(glm, InMemory(plan.probe), power), theta, max_steps=300)
        # The error of a tabulated norm can stall a climb a hair from the top.
        fit.converged[:] |= fit.last_step < _NEAR_ENOUGH
        # A fit on a bound is an answer of its own, which a milder one would hide with junk.
        if problems.has_maximum(fit) or glm.on_bound(fit.theta)[0]:
            break
        theta = plan.start
    return q, fit


def _covariances(
    glm: Glm, fit: Solution, kept: float, power: Array, floor: float
) -> tuple[Array, Array]:
    """Return the sandwich, no less than ``floor`` times the model's variance, and the model's."""
    to_coefficients = np.eye(glm.size)
    to_coefficients[: glm.width, : glm.width] = glm.basis.matrix
    change = (to_coefficients * glm.units(fit.theta)[:, 0])[:, :, None]
    df, tilt = max(kept - glm.width, 1.0), np.abs(power)
    # Exact for a normal response, and near enough for the others.
    loss = (1 + tilt) ** 2 / (1 + 2 * tilt) ** 1.5
    by_model = linalg.sandwich(change, linalg.invert(fit.local.metric)[0] * loss / df)
    robust = linalg.sandwich(change, sandwich_cov(fit.local) * (kept / df))
    return at_least(robust, floor * by_model)[:, :, 0], by_model[:, :, 0]
