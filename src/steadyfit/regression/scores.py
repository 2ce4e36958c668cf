"""How surprising each row is under a fit: its normal score, and what follows from those."""

import functools

import numpy as np

from steadyfit.engine.junk import bulk_weights, is_no_surprise
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.basis import Frame
from steadyfit.regression.design import Block
from steadyfit.regression.objective import Glm

_FARTHEST = 37.0
_GRID, _STEP = np.linspace(-12.5, 12.5, 501, retstep=True)
_UNLIKELY = 1.96


def row_theta(glm: Glm, theta: Array, block: Block) -> tuple[Array, Array]:
    """Return the working values and the family's ``theta`` at which to judge them."""
    response, eta, phi = glm.weighting.response, glm.eta(theta, block), glm.phi(theta)
    if response.shifts:
        return block.y - eta, response.theta(np.zeros(1), phi, 1.0)
    return block.y, response.theta(eta.clip(-500, 500), phi, block.trials)


def normal_scores(glm: Glm, theta: Array, block: Block, *, middle: bool = False) -> Array:
    """Return each row's normal score; for a count, the ``middle`` one or that nearest 0."""
    family, (y, at) = glm.weighting.response.family, row_theta(glm, theta, block)
    if not family.support.discrete:
        return family.normal_scores(y, at)
    lower, mass = family.cdf(y, at), np.exp(family.log_density(y, at))
    upper = 1 - lower + mass
    if (far := np.flatnonzero(upper < 1e-9)).size:
        upper[far] = family.sf(y[far] - 1, at[:, far])
    tail = np.clip(np.minimum(lower, upper) - middle * mass / 2, 0.0, 0.5)
    scores = np.copysign(scipy_special().ndtri(tail), lower - upper)
    if (lost := np.flatnonzero(tail < 1e-300)).size:
        # Where the tail underflows, the log probability still tells how far out a row is.
        depth = np.sqrt(-2 * family.log_density(y[lost], at[:, lost]))
        scores[lost] = np.copysign(np.fmax(depth, _FARTHEST), scores[lost])
    return scores


def bulk_keeper(
    glm: Glm, theta: Array, probe: Block, frame: Frame, n: int
) -> functools.partial[Array]:
    """Return a function that gives each row of a block its chance to belong to the bulk."""
    if glm.weighting.response.shifts:
        scores = normal_scores(glm, theta, probe).clip(-_FARTHEST, _FARTHEST)
        # Points of next to no count read off the mixture's weights between the rows.
        counts = np.r_[np.ones(len(scores)), np.full(len(_GRID), 1e-12)]
        chances = bulk_weights(np.r_[scores, _GRID][None], counts[None])[0, len(scores) :] * 1e12
    else:
        chances = 1.0 * is_no_surprise(scipy_special().ndtr(-np.abs(_GRID)), n)
    return functools.partial(_chances, glm, theta, frame, chances)


def _chances(glm: Glm, theta: Array, frame: Frame, chances: Array, block: Block) -> Array:
    scores = np.nan_to_num(normal_scores(glm, theta, block), nan=_FARTHEST)
    found = chances[((scores.clip(_GRID[0], _GRID[-1]) - _GRID[0]) / _STEP + 0.5).astype(np.intp)]
    # A row far out in the predictors can do much harm with a mildly unlikely response.
    doubtful = np.flatnonzero(np.abs(scores) > _UNLIKELY)
    found[doubtful[frame.is_far_out(block.x[:, doubtful])]] = 0.0
    return found
