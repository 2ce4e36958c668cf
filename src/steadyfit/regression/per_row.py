"""What a fit makes of each row. Each function maps a block to one value a row."""

import numpy as np

from steadyfit.engine.flags import cut_score
from steadyfit.numerics import Array
from steadyfit.numerics.products import transform
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.design import IMPOSSIBLE, USED, Block
from steadyfit.regression.estimator import Fitted
from steadyfit.regression.leverage import inner_weights
from steadyfit.regression.scores import normal_scores

_BINS_PER_SCORE, _BINS = 100, 1000


def _if_used(block: Block, values: Array) -> Array:
    return np.where(block.kind == USED, values, np.nan)


def fitted_means(fit: Fitted, block: Block) -> Array:
    return _if_used(
        block, fit.glm.weighting.response.mean(fit.glm.eta(fit.theta, block), block.trials)
    )


def residuals(fit: Fitted, block: Block) -> Array:
    return block.observed - fitted_means(fit, block)


def log_weights(fit: Fitted, block: Block) -> Array:
    glm = fit.glm
    terms = glm.row_terms(fit.theta, fit.power, block, glm.basis.whitened(block))
    logs = terms.log_share[0] if glm.weighting.corrected else fit.power * terms.value[0]
    logs = np.fmax(logs, -np.inf) if fit.q != 1 else np.zeros(block.size)
    if fit.frame is not None:
        logs = logs + np.log(inner_weights(fit.frame, block))
    return np.where(block.kind == USED, logs, -np.inf)


def greatest_log_weight(fit: Fitted, block: Block) -> float:
    return float(log_weights(fit, block).max(initial=-np.inf))


def greatest_of(logs: list[float]) -> float:
    return max(logs)


def weights(fit: Fitted, greatest: float, block: Block) -> Array:
    return np.exp(log_weights(fit, block) - greatest)


def eta_variance(cov: Array, x: Array) -> Array:
    width = len(x)
    return (x * transform(cov[:width, :width], x)).sum(axis=0).clip(0)


def noise_variance(fit: Fitted, eta: Array, trials: Array) -> Array:
    """Return the variance of one row on the scale of η: the inverse of its information."""
    glm, phi = fit.glm, fit.glm.phi(fit.theta)
    weighting, zeros = glm.weighting, np.zeros_like(eta)
    information = weighting.terms(zeros, eta, zeros[None], phi, trials, np.zeros(1)).metric[0][0]
    return fit.inflation * weighting.response.eta_unit(phi) ** 2 / information + zeros


def leverages(fit: Fitted, block: Block) -> Array:
    noise = noise_variance(fit, fit.glm.eta(fit.theta, block), block.trials)
    # A flag tests a row against the model. The sandwich is noisy where rows are few, and the very
    # rows under suspicion inflate it.
    return _if_used(block, fit.inflation * eta_variance(fit.model_cov, block.x) / noise)


def standardised(fit: Fitted, block: Block) -> Array:
    """Return normal scores that allow for overdispersion and for the error of the fit itself."""
    # A far row is judged by the fit's error there, unless the fit says that it is a poor guide.
    leverage = np.fmin(leverages(fit, block), 10.0)
    scores = normal_scores(fit.glm, fit.theta, block, middle=True)
    return _if_used(block, scores / np.sqrt(fit.inflation * (1 + leverage)))


def score_histogram(fit: Fitted, block: Block) -> Array:
    scores = np.abs(standardised(fit, block)[block.kind == USED])
    return np.bincount(
        np.fmin(scores * _BINS_PER_SCORE, _BINS - 1).astype(np.intp), minlength=_BINS
    )


def cutoff(histogram: Array, df: float) -> float:
    """Return the score beyond which rows are outliers."""
    tails = scipy_special().ndtr(-np.arange(0.5, _BINS) / _BINS_PER_SCORE)[histogram > 0]
    counts = histogram[histogram > 0].astype(float)
    return float(cut_score(tails[None], counts[None], counts.sum(keepdims=True), np.array([df]))[0])


def flags(fit: Fitted, cut: float, block: Block) -> Array:
    return (np.abs(standardised(fit, block)) > cut) | (block.kind == IMPOSSIBLE)


def flagged_rows(fit: Fitted, cut: float, limit: int, block: Block) -> tuple[int, int, Array]:
    """Return the block's length, its number of outliers, and the places of the first few."""
    places = np.flatnonzero(flags(fit, cut, block))
    return block.size, len(places), places[:limit].copy()


def merge_flagged(limit: int, parts: list[tuple[int, int, Array]]) -> tuple[int, int, Array]:
    """Return the ``flagged_rows`` of consecutive blocks as those of one."""
    before, count, places = 0, 0, []
    for size, found, first in parts:
        places.append(before + first)
        before, count = before + size, count + found
    return before, count, np.concatenate(places)[:limit]
