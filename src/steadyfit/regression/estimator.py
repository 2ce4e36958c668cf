"""From the rows of a regression to its estimate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyfit.engine import path
from steadyfit.engine.inference import at_least, sandwich_cov
from steadyfit.engine.objective import power_of
from steadyfit.engine.screening import LEAST_SHARE
from steadyfit.engine.solver import Solution, maximise
from steadyfit.methods import MLq
from steadyfit.numerics import Array, linalg
from steadyfit.regression import leverage, problems, scores, starts
from steadyfit.regression.basis import Frame, survey
from steadyfit.regression.design import Block, Design, InMemory
from steadyfit.regression.objective import Glm, GlmObjective
from steadyfit.regression.overdispersion import find_overdispersion, tempered_power
from steadyfit.regression.responses import Response
from steadyfit.regression.rowwise import Weighting

_ONLY = np.zeros(1, dtype=np.intp)
_CONTEST_POWER, _ROUGH = 0.5, 0.02
_PATH_STEPS = 5
# With so few rows to spare, firm weights find a pattern in any few that happen to line up.
_FEW_DEGREES, _MILD_POWER = 10, 0.1
# With q fixed, errors are the sandwich's alone, unless a level has too few rows to show any.
_LEAST_OF_MODEL_VARIANCE = 0.2


class Fitted(NamedTuple):
    glm: Glm
    theta: Array  # one column
    cov: Array  # of the coefficients and φ
    q: float
    share: float
    overdispersion: float
    notes: tuple[str, ...]
    exact: bool = False
    # If given, the rows that lie far out in it were left out.
    frame: Frame | None = None

    @property
    def power(self) -> Array:
        return power_of(np.array([self.q]), corrected=self.glm.weighting.corrected)

    @property
    def coefficients(self) -> Array:
        return self.glm.basis.coefficients(self.theta[: self.glm.width, 0])


def estimate(
    design: Design, n: int, names: Sequence[str], response: Response, method: MLq
) -> Fitted:
    """Fit the n usable rows, or raise the error that says why there is no fit."""
    auto = method.q == "auto"
    robust = auto or float(method.q) < 1
    own_scale = method.q != 1 and (method.transform is None or not method.corrected)
    basis, frame, probe = survey(design, n, names, robust)
    problems.check_response(response, probe)
    glm = Glm(Weighting(response), basis)
    glm, rivals, exact = _linear_starts(glm, frame, probe, robust and method.start == "robust")
    if exact is not None:
        q = path.Q_LEVELS[0] if auto else float(method.q)
        note = problems.exact_fit_note(exact)
        return Fitted(glm, rivals, np.zeros((glm.size,) * 2), q, exact, 1.0, (note,), exact=True)

    top = path.first_level(np.array([2 * probe.size / max(glm.size, 2)]))
    if probe.size - glm.width < _FEW_DEGREES:
        top = np.maximum(top, path.level_of(_MILD_POWER))
    contest = min(_CONTEST_POWER, path.POWERS[top[0]]) * (rivals.shape[1] > 1)
    start = _robust_start(glm, frame, probe, rivals, contest)
    spread, start = find_overdispersion(glm, start, probe)
    notes: tuple[str, ...] = ()
    used = n
    if not auto:
        q, theta = float(method.q), start
    elif spread > 1:
        q, theta = round(1 / (1 + tempered_power(spread)), 4), start
    else:
        if problems.spread_varies(glm, frame, probe, start):
            # Firm weights would take the rows that vary most for junk.
            top, notes = np.array([len(path.Q_LEVELS) - 2]), (problems.UNEQUAL_SPREAD,)
            start = _best_climb(glm, probe, start, path.POWERS[top[0]], steps=100)
        q, theta = _choose_q(glm, design, n, probe, frame, start, top)
        if (plain := problems.separated_by_weights(glm, probe, start)) is not None:
            q, theta, notes = 1.0, plain, (problems.SEPARATED_BY_WEIGHTS,)
        power = power_of(np.array([q]), corrected=True)
        if not notes and (inner := leverage.undragged(glm, frame, probe, theta, power)) is not None:
            design = leverage.InnerRows(design, frame)
            probe, used = leverage.without_far_rows(frame, probe), design.count()
            start = _best_climb(glm, probe, np.hstack((inner, start)), contest)
            q, theta = _choose_q(glm, design, n, probe, frame, start, top)
            notes = (problems.far_rows_note(n - used),)

    glm = replace(glm, weighting=Weighting(response, method.corrected, own_scale))
    power = power_of(np.array([q]), corrected=method.corrected)
    fit = _finish(glm, design, n, probe, theta, power)
    problems.raise_if_failed(glm, fit, probe, start, names, q)
    share = 1.0 if spread > 1 or not method.corrected or q >= 1 else float(fit.local.share[0])
    notes += problems.doubts(response, probe, spread, share)
    cov = _covariance(
        glm, fit, used * min(share, 1.0), n, power, 1.0 if auto else _LEAST_OF_MODEL_VARIANCE
    )
    share, far_in = share * used / n, frame if used < n else None
    return Fitted(glm, fit.theta, cov, q, share, spread, notes, frame=far_in)


def _linear_starts(
    glm: Glm, frame: Frame, probe: Block, robust: bool
) -> tuple[Glm, Array, float | None]:
    """Return the model anchored at a first fit, rival starts, and any share fitted exactly."""
    response, z = glm.weighting.response, glm.basis.whitened(probe)
    t = response.linearised(probe.y, probe.trials)
    if response.shifts:
        # An exponential's zeros stand far below all else on the log scale.
        t = np.maximum(t, np.median(t) - 20) if response.link == "log" else t
    t = t - probe.offset
    if robust:
        fits = starts.resistant_fits(z, t, probe.x, frame, trim=response.shifts)
    else:
        fits = starts.least_squares(z, t)
    best, exact = int(fits.spread.argmin()), None
    spread = np.maximum(fits.spread, problems.least_spread(probe, t))
    if response.shifts and response.dispersion:
        tolerance, exact = problems.exact_share(fits.residuals[best], t, probe, robust)
        spread[best] = spread[best] if exact is None else tolerance
    phi = response.phi_for(spread, fits.delta @ z + probe.offset)
    rivals = np.vstack(((fits.delta - fits.delta[best]).T, phi))[: glm.size]
    glm = replace(glm, basis=glm.basis._replace(anchor=glm.basis.matrix @ fits.delta[best]))
    return glm, rivals if exact is None else rivals[:, [best]], exact


def _robust_start(glm: Glm, frame: Frame, probe: Block, rivals: Array, power: float) -> Array:
    """Return the best maximum, unless rows far out in the predictors have outvoted the others."""
    start, far = _best_climb(glm, probe, rivals, power), frame.is_far_out(probe.x)
    if not (power and far.any()):
        return start
    inner = leverage.without_far_rows(frame, probe)
    rival = _best_climb(glm, inner, np.hstack((rivals, start)), power)
    objective = GlmObjective(glm, InMemory(inner), np.full(2, power))
    theirs, ours = objective.evaluate(np.hstack((rival, start)), np.arange(2)).value
    loss = 2 * inner.weights.sum() * (theirs - ours)
    return rival if loss > glm.size + 4 * np.sqrt(2 * glm.size) else start


def _best_climb(glm: Glm, probe: Block, rivals: Array, power: float, steps: int = 25) -> Array:
    """Return the highest sound maximum near any rival; failing that, the first rival."""
    objective = GlmObjective(glm, InMemory(probe), np.full(rivals.shape[1], power))
    fits = maximise(objective, rivals, tolerance=_ROUGH, max_steps=steps if power else 300)
    values = np.where(fits.converged & (fits.local.share > LEAST_SHARE), fits.local.value, -np.inf)
    return fits.theta[:, [values.argmax()]] if values.max() > -np.inf else rivals[:, :1]


def _choose_q(
    glm: Glm, design: Design, n: int, probe: Block, frame: Frame, start: Array, top: Array
) -> tuple[float, Array]:
    """Follow the path on the probe; one pass then moves it to where all the rows would have it."""
    small, levels = InMemory(probe), path.Q_LEVELS[top[0] :]

    def objective(power: Array, _: Array) -> GlmObjective:
        return GlmObjective(glm, small, power)

    fits = path.fit_levels(objective, start, top, np.array([probe.size]), _PATH_STEPS)
    sound, theta = np.flatnonzero(path.is_sound(fits)), fits.theta
    if sound.size == 0:
        return 1.0, start
    pilot = theta[:, sound[:1]]
    keep = scores.bulk_keeper(glm, pilot, probe, frame, n)
    metric = GlmObjective(glm, small, np.zeros(1), keep).evaluate(pilot, _ONLY).metric
    if probe.size < n:
        # The step changes slowly along the path, so every third level is enough to find it.
        some = np.union1d(sound[::3], sound[-1:])
        gradient = GlmObjective(glm, design, path.POWERS[top[0] + some]).gradient(theta[:, some])
        steps = linalg.apply(linalg.invert(fits.local.curvature[:, :, some])[0], gradient)
        steps = np.array([np.interp(sound, some, row) for row in steps])
        theta[:, sound] = glm.move(theta[:, sound], steps)
    shape, units = (len(levels), 1), glm.units(pilot)
    variance = path.variances(fits, metric, shape) * (probe.size / n)
    position = ((theta - pilot) / units)[:, :, None]
    found = path.Path(position, variance, fits.local.share[:, None], metric, np.array([n]))

    def bulk_position(level: Array) -> Array:
        keep = scores.bulk_keeper(glm, theta[:, level], probe, frame, n)
        local = GlmObjective(glm, design, np.zeros(1), keep).evaluate(theta[:, level], _ONLY)
        step = linalg.apply(linalg.invert(local.metric)[0], local.gradient)
        return (glm.move(theta[:, level], step) - pilot) / units

    level = found.choose(bulk_position)
    return float(levels[level[0]]), theta[:, level]


def _finish(glm: Glm, design: Design, n: int, probe: Block, theta: Array, power: Array) -> Solution:
    if probe.size < n:
        return maximise(GlmObjective(glm, design, power), theta, tolerance=1e-5)
    return maximise(GlmObjective(glm, InMemory(probe), power), theta, max_steps=300)


def _covariance(glm: Glm, fit: Solution, kept: float, n: int, power: Array, floor: float) -> Array:
    """Return the sandwich, but no less than ``floor`` times the variance under the model."""
    to_coefficients = np.eye(glm.size)
    to_coefficients[: glm.width, : glm.width] = glm.basis.matrix
    change = (to_coefficients * glm.units(fit.theta)[:, 0])[:, :, None]
    df, tilt = max(kept - glm.width, 1.0), np.abs(power)
    # Exact for a normal response, and near enough for the others.
    loss = (1 + tilt) ** 2 / (1 + 2 * tilt) ** 1.5
    by_model = linalg.invert(fit.local.metric)[0] * floor * loss / df
    robust = sandwich_cov(fit.local) * (kept / df)
    return at_least(linalg.sandwich(change, robust), linalg.sandwich(change, by_model))[:, :, 0]
