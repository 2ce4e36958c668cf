"""Deterministic starts that survive wild responses and bad leverage points.

Each is a linear fit to the linearised response. Least absolute deviations resist wild responses
and need no robust covariance of dummy columns; rows that are far out in the other columns get next
to no weight, yet enough to settle a level that has no others.
"""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.frame import Frame, quantile
from steadyfit.numerics import Array
from steadyfit.numerics.products import transform, weighted_crosses
from steadyfit.numerics.special import scipy_special

_NEXT_TO_NONE = 1e-6
_L1_ROUNDS, _TRIMMING_ROUNDS = 8, 3


class LinearFits(NamedTuple):
    """One fit a row."""

    delta: Array
    residuals: Array
    spread: Array  # of the residuals of the better half, scaled as a normal sd


def least_squares(z: Array, t: Array, mass: Array) -> LinearFits:
    delta = _weighted(z, t, mass[None])
    delta += _weighted(z, t - delta[0] @ z, mass[None])
    residuals = t - delta @ z
    spread = np.hypot.reduce(residuals * np.sqrt(mass / mass.sum()), axis=1)
    return LinearFits(delta, residuals, spread)


def resistant_fits(
    z: Array, t: Array, columns: Array, mass: Array, say: Array, *, trim: bool
) -> LinearFits:
    """Return rival fits of t on z, the whitened form of the standardised ``columns``.

    With ``trim`` each ends as a trimmed fit.
    """
    response, n = Frame.of(t[None], mass), mass.sum()
    centre, spread = response.centre[0], response.spread[0]
    joint = np.vstack((columns, (t - centre) / spread))
    priors = np.array([np.ones_like(t), _central(columns, mass), _central(joint, mass)])
    priors *= mass * say
    delta = _weighted(z, t.clip(centre - 5 * spread, centre + 5 * spread), priors)
    plain = delta[1]
    for _ in range(_L1_ROUNDS):
        distance = np.abs(t - delta @ z)
        floor = np.maximum(0.05 * quantile(distance, mass, 0.5)[:, None], 1e-13 * spread)
        delta = _weighted(z, t, priors * floor / np.maximum(distance, floor))
    half = min((n + len(z) + 1) // 2, n) - 0.5
    for _ in range(_TRIMMING_ROUNDS * trim):
        distance = np.abs(t - delta @ z)
        limit = np.maximum(quantile(distance, mass, half / n)[:, None], 1e-13 * spread)
        rest = _NEXT_TO_NONE * limit / np.maximum(distance, limit)
        weights = np.where(distance <= limit * (1 + 1e-9), 1.0, rest) * priors[0]
        delta += _weighted(z, t - delta @ z, weights)
    delta = np.vstack((delta, plain))
    residuals = t - delta @ z
    limit = quantile(np.abs(residuals), mass, half / n)
    score = scipy_special().ndtri(0.5 + 0.5 * (half + 0.5) / (n + 1))
    return LinearFits(delta, residuals, limit / score * (1 + 2 * len(z) / max(n - len(z), 1)))


def _weighted(z: Array, t: Array, weights: Array) -> Array:
    """Return the weighted least-squares coefficients for each row of ``weights``."""
    gram = weighted_crosses(weights, z)
    gram += 1e-15 * gram.trace(axis1=1, axis2=2)[:, None, None] * np.eye(len(z))
    return np.linalg.solve(gram, ((weights * t) @ z.T)[:, :, None])[:, :, 0]


def _central(columns: Array, mass: Array) -> Array:
    """Return a weight of 1 for the rows nearest the centre, by a robust distance."""
    if len(columns) == 0:
        return np.ones(len(mass))

    def nearest(distance: Array) -> Array:
        return distance <= quantile(distance[None], mass, policy.TRIMMED_SHARE)[0] * (1 + 1e-9)

    columns = columns.clip(-1e6, 1e6)
    # Directions alone have a covariance that no row can move far (Visuri and others 2000).
    signs = columns / np.maximum(np.hypot.reduce(columns, axis=0, initial=0.0), 1e-300)
    turned = np.linalg.eigh((signs * mass) @ signs.T)[1].T @ columns
    distance = np.square(Frame.of(turned, mass).standardised(turned)).sum(axis=0)
    for _ in range(2):
        shares = nearest(distance) * mass
        shares /= shares.sum()
        centred = columns - (columns @ shares)[:, None]
        cov = (centred * shares) @ centred.T + 1e-4 * np.eye(len(columns))
        distance = (centred * transform(np.linalg.inv(cov), centred)).sum(axis=0)
    return np.where(nearest(distance), 1.0, _NEXT_TO_NONE)
