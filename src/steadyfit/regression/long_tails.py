"""Counts with a long tail, which a firm fit takes for a heap of zeros and much junk.

Such a fit and negative binomial ones are compared by likelihood, each mixed with junk.
"""

import functools
from dataclasses import replace

import numpy as np

from steadyfit.engine.junk import is_no_surprise
from steadyfit.engine.solver import maximise
from steadyfit.families.base import LONG_TAIL_BELOW
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.basis import Frame
from steadyfit.regression.design import Block, Design, InMemory
from steadyfit.regression.leverage import without_far_rows
from steadyfit.regression.objective import Glm, GlmObjective
from steadyfit.regression.rowwise import Weighting
from steadyfit.regression.scores import normal_scores, row_theta

# The rivals: mild from the firm fit, mild from a flat one, and firm, which junk cannot draw away.
_POWERS, _SIZES = np.array([0.1, 0.1, 0.5]), np.array([3.0, 0.5, 2.0])
_JUNK_SHARES = np.array([0.001, 0.01, 0.03, 0.1, 0.2, 0.3, 0.45])
# Junk is half-Cauchy in log(1 + y), with this scale.
_JUNK_SCALE = 3.0
# Of the log likelihood: a one-sided test at about 0.5%.
_LEAST_GAIN = 3.3
# A tail is in question if this share of the rows lies between these scores, or that share of the
# counts above 0 beyond the first.
_SHOULDER, _SHOULDER_SHARE, _OFF_SHARE = (3.0, 7.0), 0.02, 0.1


def is_in_question(glm: Glm, theta: Array, probe: Block) -> bool:
    """Return whether so many counts lie off a fit, or just off it, that they may be its tail."""
    scores = normal_scores(glm, theta, probe)
    off = ~(scores < _SHOULDER[0])
    many = off.sum() > _OFF_SHARE * np.count_nonzero(probe.y)
    return bool(many or np.mean(off & (scores < _SHOULDER[1])) > _SHOULDER_SHARE)


def better_fit(glm: Glm, frame: Frame, theta: Array, probe: Block) -> tuple[Glm, Array] | None:
    """Return a fit of the long-tailed family, if it explains the counts clearly better."""
    response = glm.weighting.response.long_tailed
    assert response is not None
    wide, z = replace(glm, weighting=Weighting(response)), glm.basis.whitened(probe)
    # The firm fit may have run off toward a mean of 0, so one start is flat.
    rates = probe.y * np.exp(-probe.offset)
    typical = np.minimum(rates, np.quantile(rates[rates > 0], 0.75)).mean() if rates.any() else 1.0
    target = np.log(typical) + probe.offset - glm.basis.known(probe)
    flat = np.linalg.lstsq(z.T, target)[0]
    starts = np.vstack((np.c_[theta[: glm.width], flat, theta[: glm.width]], np.log1p(1 / _SIZES)))
    # Mild weights are no defence against rows far out in the predictors.
    probe = without_far_rows(frame, probe)
    objective = GlmObjective(wide, InMemory(probe), _POWERS)
    fits = maximise(objective, starts, tolerance=0.02, max_steps=40)
    values = np.array([_likelihood(wide, fits.theta[:, [k]], probe) for k in range(len(_POWERS))])
    values[~fits.converged | wide.on_bound(fits.theta)] = -np.inf
    best = fits.theta[:, [values.argmax()]]
    # The gain must come from the tail, and not from the greater efficiency of mild weights.
    rivals = theta, np.vstack((best[: glm.width], theta[glm.width :]))
    gain = values.max() - max(_likelihood(glm, rival, probe) for rival in rivals)
    # A fit that gives up a third of the counts above 0, which its rival keeps, gets no benefit of
    # the doubt.
    lost = _rows_off(glm, theta, probe).sum() - _rows_off(wide, best, probe).sum()
    needed = _LEAST_GAIN * (wide.size - glm.size) * (3 * lost < np.count_nonzero(probe.y))
    return (wide, best) if gain > needed else None


def most_power(glm: Glm, theta: Array) -> float:
    """Return the firmest power that leaves a say to the tail, where a small size puts the mean."""
    response = glm.weighting.response
    return float(
        response.family.bearable_power(response.theta(np.zeros(1), glm.phi(theta), 1.0))[0]
    )


def is_mostly_tail(glm: Glm, theta: Array) -> bool:
    """Return whether the size is so small that the mean rests on the shape of the far tail."""
    response = glm.weighting.response
    return response.long_tailed is response and most_power(glm, theta) < LONG_TAIL_BELOW


def variance_ratio(glm: Glm, theta: Array, probe: Block) -> float:
    """Return a typical row's variance over its mean."""
    size = glm.weighting.response.named_dispersion(glm.phi(theta))[0]
    return float(1 + np.exp(np.median(glm.eta(theta, probe))) / size)


def explains_all(glm: Glm, theta: Array, design: Design, n: int) -> bool:
    """Return whether every one of the n rows could well have come from the fit."""
    return not design.total(functools.partial(_count_surprises, glm, theta, n))[0]


def _count_surprises(glm: Glm, theta: Array, n: int, block: Block) -> Array:
    tails = scipy_special().ndtr(-np.abs(normal_scores(glm, theta, block)))
    return np.count_nonzero(~is_no_surprise(tails, n) & (block.weights > 0), keepdims=True)


def _rows_off(glm: Glm, theta: Array, probe: Block) -> Array:
    return ~(np.abs(normal_scores(glm, theta, probe)) < _SHOULDER[0]) & (probe.weights == 1)


def _likelihood(glm: Glm, theta: Array, probe: Block) -> float:
    """Return the log likelihood with the share of junk, vague or in a heap, that suits it best."""
    y, at = row_theta(glm, theta, probe)
    bulk = np.nan_to_num(np.exp(glm.weighting.response.family.log_density(y, at)))
    logs, widths, shares = np.log(y + 1.5), np.log1p(1 / (y + 1)), _JUNK_SHARES[:, None]

    def mixed(junk: Array) -> float:
        return float((np.log((1 - shares) * bulk + shares * junk + 1e-300) @ probe.weights).max())

    vague = 2 / (np.pi * _JUNK_SCALE) * widths / (1 + (logs / _JUNK_SCALE) ** 2)
    off = _rows_off(glm, theta, probe)
    # Beside a bulk of little but zeros, a heap of counts is the data themselves.
    if not 0 < off.sum() <= 2 * np.count_nonzero(y[~off]):
        return mixed(vague)
    centre, sd = np.median(logs[off]), np.hypot(logs[off].std(), 0.4 * np.median(widths[off]))
    heap = widths / (sd * np.sqrt(2 * np.pi)) * np.exp(-0.5 * ((logs - centre) / sd) ** 2)
    return max(mixed(vague), mixed(0.9 * heap + 0.1 * vague) - np.log(probe.size))
