"""Deterministic starts that survive wild responses and bad leverage points.

Each is a linear fit to the linearised response. Least absolute deviations resist wild responses
and need no robust covariance of dummy columns; rows that are far out in the other columns get next
to no weight, yet enough to settle a level that has no others.
"""

from typing import NamedTuple

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.products import transform, weighted_crosses
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.basis import Frame

_NEXT_TO_NONE = 1e-6
_KEPT = 0.6
_L1_ROUNDS, _TRIMMING_ROUNDS = 8, 3


class LinearFits(NamedTuple):
    """One fit a row."""

    delta: Array
    residuals: Array
    spread: Array  # of the residuals of the better half, scaled as a normal sd


def least_squares(z: Array, t: Array) -> LinearFits:
    delta = _weighted(z, t, np.ones((1, len(t))))
    delta += _weighted(z, t - delta[0] @ z, np.ones((1, len(t))))
    residuals = t - delta @ z
    return LinearFits(delta, residuals, np.hypot.reduce(residuals, axis=1) / np.sqrt(len(t)))


def resistant_fits(z: Array, t: Array, x: Array, frame: Frame, *, trim: bool) -> LinearFits:
    """Return rival fits of t on z, the whitened x. With ``trim`` each ends as a trimmed fit."""
    response = Frame.of(t[None])
    spread = response.spread[0] if np.isfinite(response.spread[0]) else np.ptp(t) or 1.0
    columns = frame.standardised(x)[np.isfinite(frame.spread)]
    joint = np.vstack((columns, (t - response.centre[0]) / spread))
    calm = _central(columns)
    priors = np.array([np.ones_like(t), calm, _central(joint)]) * frame.shrinkage(x) ** 2
    clipped = t.clip(response.centre[0] - 5 * spread, response.centre[0] + 5 * spread)
    delta = _weighted(z, clipped, priors)
    plain = delta[1]
    for _ in range(_L1_ROUNDS):
        distance = np.abs(t - delta @ z)
        floor = np.maximum(0.05 * np.median(distance, axis=1, keepdims=True), 1e-13 * spread)
        delta = _weighted(z, t, priors * floor / np.maximum(distance, floor))
    half = (len(t) + len(z) + 1) // 2
    for _ in range(_TRIMMING_ROUNDS * trim):
        distance = np.abs(t - delta @ z)
        limit = np.maximum(np.partition(distance, half - 1)[:, half - 1, None], 1e-13 * spread)
        rest = _NEXT_TO_NONE * limit / np.maximum(distance, limit)
        weights = np.where(distance <= limit, 1.0, rest) * priors[0]
        delta += _weighted(z, t - delta @ z, weights)
    delta = np.vstack((delta, plain))
    residuals = t - delta @ z
    limit = np.partition(np.abs(residuals), half - 1)[:, half - 1]
    score = scipy_special().ndtri(0.5 + 0.5 * half / (len(t) + 1))
    return LinearFits(delta, residuals, limit / score * (1 + 2 * len(z) / (len(t) - len(z))))


def _weighted(z: Array, t: Array, weights: Array) -> Array:
    """Return the weighted least-squares coefficients for each row of ``weights``."""
    gram = weighted_crosses(weights, z)
    gram += 1e-15 * gram.trace(axis1=1, axis2=2)[:, None, None] * np.eye(len(z))
    return np.linalg.solve(gram, ((weights * t) @ z.T)[:, :, None])[:, :, 0]


def _central(columns: Array) -> Array:
    """Return a weight of 1 for the rows nearest the centre, by a robust distance."""
    count = columns.shape[1]
    if len(columns) == 0:
        return np.ones(count)
    columns, kept = columns.clip(-1e6, 1e6), int(_KEPT * count)
    # Directions alone have a covariance that no row can move far (Visuri and others 2000).
    signs = columns / np.maximum(np.hypot.reduce(columns, axis=0, initial=0.0), 1e-300)
    turned = np.linalg.eigh(signs @ signs.T)[1].T @ columns
    distance = np.square(Frame.of(turned).standardised(turned)).sum(axis=0)
    for _ in range(2):
        inner = columns[:, distance <= np.partition(distance, kept)[kept]]
        centred = columns - inner.mean(axis=1, keepdims=True)
        cov = np.atleast_2d(np.cov(inner, bias=True)) + 1e-4 * np.eye(len(columns))
        distance = (centred * transform(np.linalg.inv(cov), centred)).sum(axis=0)
    return np.where(distance <= np.partition(distance, kept)[kept], 1.0, _NEXT_TO_NONE)
