"""How surprising each row is under a fit: its normal score, and what follows from those."""

import functools

import numpy as np

from steadyfit.engine.junk import bulk_weights, is_no_surprise
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.design import Block
from steadyfit.regression.objective import Glm

_FARTHEST = 37.0
# The shares of a standard normal beyond 1, and the scores within which overdispersion is sought.
_BEYOND_ONE, _NEAR = 0.3173105, 3.5


def row_theta(glm: Glm, theta: Array, block: Block) -> tuple[Array, Array]:
    """Return the working values and the family's ``theta`` at which to judge them."""
    response, eta, phi = glm.weighting.response, glm.eta(theta, block), glm.phi(theta)
    if response.shifts:
        return block.y - eta, response.theta(np.zeros(1), phi, 1.0)
    return block.y, response.theta(eta.clip(-500, 500), phi, block.trials)


def normal_scores(glm: Glm, theta: Array, block: Block) -> Array:
    """Return each row's normal score; for a count, the one nearest 0 that it allows."""
    family, (y, at) = glm.weighting.response.family, row_theta(glm, theta, block)
    if not family.support.discrete:
        return family.normal_scores(y, at)
    lower = family.cdf(y, at)
    upper = 1 - lower + np.exp(family.log_density(y, at))
    if (far := np.flatnonzero(upper < 1e-9)).size:
        upper[far] = family.sf(y[far] - 1, at[:, far])
    tail = np.minimum(np.minimum(lower, upper), 0.5)
    scores = np.copysign(scipy_special().ndtri(tail), lower - upper)
    if (lost := np.flatnonzero(tail < 1e-300)).size:
        # Where the tail underflows, the log probability still tells how far out a row is.
        depth = np.sqrt(-2 * family.log_density(y[lost], at[:, lost]))
        scores[lost] = np.copysign(np.fmax(depth, _FARTHEST), scores[lost])
    return scores


def bulk_keeper(glm: Glm, theta: Array, probe: Block, n: int) -> functools.partial[Array]:
    """Return a function that gives each row of a block its chance to belong to the bulk."""
    if not glm.weighting.response.shifts:
        return functools.partial(_unsurprising, glm, theta, n)
    scores = np.sort(normal_scores(glm, theta, probe).clip(-_FARTHEST, _FARTHEST))
    grid = np.linspace(-12.5, 12.5, 501)
    # Points of count 0 read off the mixture's weights between the rows.
    counts = np.r_[np.ones(len(scores)), np.full(len(grid), 1e-12)]
    chances = bulk_weights(np.r_[scores, grid][None], counts[None])[0, len(scores) :] * 1e12
    return functools.partial(_interpolated, glm, theta, chances)


def _unsurprising(glm: Glm, theta: Array, n: int, block: Block) -> Array:
    return is_no_surprise(scipy_special().ndtr(-np.abs(normal_scores(glm, theta, block))), n)


def _interpolated(glm: Glm, theta: Array, chances: Array, block: Block) -> Array:
    place = np.nan_to_num(normal_scores(glm, theta, block), nan=99).clip(-12.5, 12.5) * 20 + 250.5
    return chances[place.astype(np.intp)]


def overdispersion(glm: Glm, theta: Array, probe: Block) -> float:
    """Return how many times more than the family allows the counts vary; 1 unless it is clear.

    Junk adds far rows. Overdispersion also widens the rows near the fit, so only those are tested.
    """
    response = glm.weighting.response
    if response.shifts or response.dispersion or (response.has_trials and probe.trials.max() == 1):
        return 1.0
    family, (y, at) = response.family, row_theta(glm, theta, probe)
    low, high = family.cdf(y - 1, at), family.cdf(y, at)
    scores = np.abs(normal_scores(glm, theta, probe))
    near, edge = scores < _NEAR, _BEYOND_ONE / 2
    # A count covers a range of probabilities; this is the part of it beyond one sd.
    inner = (np.minimum(high, 1 - edge) - np.maximum(low, edge)).clip(0) / (high - low)
    beyond = 1 - inner[near].mean() if near.any() else 1.0
    error = np.sqrt(_BEYOND_ONE * (1 - _BEYOND_ONE) / max(near.sum(), 1))
    if 2 * near.sum() > len(near) and beyond < _BEYOND_ONE + max(2.6 * error, 0.05):
        return 1.0
    by_share = scipy_special().ndtri(1 - min(beyond, 0.7) / 2) ** -2
    return float(max(by_share, np.quantile(scores, _BEYOND_ONE * 2) ** 2 / 0.905**2))
