"""The start of a regression and its q, both found on the probe."""

from dataclasses import replace

import numpy as np

from steadyfit.engine import path
from steadyfit.engine.screening import LEAST_SHARE
from steadyfit.engine.solver import maximise
from steadyfit.numerics import Array, linalg
from steadyfit.regression import leverage, problems, scores, starts
from steadyfit.regression.basis import Frame
from steadyfit.regression.design import Block, Design, InMemory
from steadyfit.regression.objective import Glm, GlmObjective

_ONLY = np.zeros(1, dtype=np.intp)
_ROUGH, _PATH_STEPS = 0.02, 5


def linear_starts(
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


def robust_start(glm: Glm, frame: Frame, probe: Block, rivals: Array, power: float) -> Array:
    """Return the best maximum, unless rows far out in the predictors have outvoted the others."""
    start, far = best_climb(glm, probe, rivals, power), frame.is_far_out(probe.x)
    if not (power and far.any()):
        return start
    inner = leverage.without_far_rows(frame, probe)
    rival = best_climb(glm, inner, np.hstack((rivals, start)), power)
    objective = GlmObjective(glm, InMemory(inner), np.full(2, power))
    theirs, ours = objective.evaluate(np.hstack((rival, start)), np.arange(2)).value
    loss = 2 * inner.weights.sum() * (theirs - ours)
    return rival if loss > glm.size + 4 * np.sqrt(2 * glm.size) else start


def best_climb(glm: Glm, probe: Block, rivals: Array, power: float, steps: int = 25) -> Array:
    """Return the highest sound maximum near any rival; failing that, the first rival."""
    objective = GlmObjective(glm, InMemory(probe), np.full(rivals.shape[1], power))
    fits = maximise(objective, rivals, tolerance=_ROUGH, max_steps=steps if power else 300)
    values = np.where(fits.converged & (fits.local.share > LEAST_SHARE), fits.local.value, -np.inf)
    return fits.theta[:, [values.argmax()]] if values.max() > -np.inf else rivals[:, :1]


def choose_q(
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
