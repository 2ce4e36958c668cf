"""Starts for a plain fit, which must also describe the rows that a pilot ignored."""

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.frame import quantile
from steadyfit.data.source import InMemory, Source
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.objective import GlmObjective
from steadyfit.models.linear.products import Design
from steadyfit.models.linear.starts import weighted_fits
from steadyfit.numerics import Array

_WIDENINGS = 12


def mean_log_likelihoods(glm: Glm, rows: Source[Block], theta: Array) -> Array:
    count = theta.shape[1]
    return GlmObjective(glm, rows, np.zeros(count)).evaluate(theta, np.arange(count)).value


def holding_all(glm: Glm, rows: Source[Block], start: Array) -> Array:
    """Return the start, with no end to its support if some row lies beyond that."""
    family, others = glm.response.family, glm.response.others
    if not family.moving_end or np.isfinite(mean_log_likelihoods(glm, rows, start[:, :1])[0]):
        return start
    start = start.copy()
    for name, value in family.endless.items():
        at = glm.places[1 + others.index(name)]
        start[at], start[at.start] = 0.0, family.parameters[name].forward(np.array(value))
    # Rows that were beyond the end are now in a thin tail, which a wider scale may spare them.
    rivals = np.repeat(start[:, :1], _WIDENINGS, axis=1)
    rivals[glm.width] += np.arange(_WIDENINGS) / 2
    return _likeliest(glm, rows, rivals)


def within_reach(glm: Glm, some: Block, start: Array) -> Array:
    """Return the start, or a level one if it puts a far row that counts out of reach."""
    z, mass = some.x[: glm.width], some.mass
    far = (some.marks[0] < policy.UNHEARD_SAY) & (mass > 0)
    if not far.any():
        return start
    eta, t = (glm.anchor + start[: glm.width, 0]) @ z, glm.linearised(some) - some.offset
    typical = quantile(eta, None, 0.5)
    if np.abs(t - eta)[far].max() <= np.abs(t - typical)[mass > 0].max():
        return start
    level = start.copy()
    level[: glm.width, 0] = weighted_fits(Design(z), typical, mass[None]) - glm.anchor
    return _likeliest(glm, InMemory([some]), np.hstack((start, level)))


def _likeliest(glm: Glm, rows: Source[Block], rivals: Array) -> Array:
    return rivals[:, [np.fmax(mean_log_likelihoods(glm, rows, rivals), -np.inf).argmax()]]
