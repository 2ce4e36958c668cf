"""Deterministic starts that survive wild responses and bad leverage points.

Each is a linear fit to the linearised response. Least absolute deviations resist wild responses
and need no robust covariance of dummy columns; rows that are far out in the other columns get next
to no weight, yet enough to settle a level that has no others.
"""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.frame import Frame, Quantiles
from steadyfit.models.linear.products import Design
from steadyfit.numerics import Array
from steadyfit.numerics.products import transform
from steadyfit.numerics.special import scipy_special

_NEXT_TO_NONE = 1e-6
_L1_ROUNDS, _TRIMMING_ROUNDS = 8, 3


class LinearFits(NamedTuple):
    """One fit a row."""

    delta: Array
    residuals: Array
    spread: Array  # of the residuals of the better half, scaled as a normal sd


def least_squares(z: Array, t: Array, mass: Array) -> LinearFits:
    design = Design(z)
    delta = weighted_fits(design, t, mass[None])
    delta += weighted_fits(design, t - design.at(delta), mass[None])
    residuals = t - design.at(delta)
    spread = np.hypot.reduce(residuals * np.sqrt(mass / mass.sum()), axis=1)
    return LinearFits(delta, residuals, spread)


def resistant_fits(
    z: Array, t: Array, frame: Frame, columns: Array, mass: Array, say: Array, *, trim: bool
) -> LinearFits:
    """Return rival fits of t, whose ``frame`` is given, on z.

    That is the whitened form of the standardised ``columns``. With ``trim`` each ends as a trimmed
    fit.
    """
    design, quantiles, n = Design(z), Quantiles(mass, len(t)), float(mass.sum())
    centre, spread = frame.centre[0], frame.spread[0]
    priors, least = np.ones((3, len(t))), 1e-13 * spread
    if len(columns):
        priors[1] = _central(columns, mass, quantiles)
    priors[2] = _central(np.concatenate((columns, frame.standardised(t))), mass, quantiles)
    priors *= mass * say
    delta = weighted_fits(design, t.clip(centre - 5 * spread, centre + 5 * spread), priors)
    plain = delta[1:2]
    for _ in range(_L1_ROUNDS):
        distance = np.abs(t - design.at(delta))
        floor = np.maximum(0.05 * quantiles(distance, 0.5)[0][:, None], least)
        delta = weighted_fits(design, t, priors * floor / np.maximum(distance, floor))
    half = min((n + len(z) + 1) // 2, n) - 0.5
    for _ in range(_TRIMMING_ROUNDS * trim):
        distance = np.abs(residuals := t - design.at(delta))
        limit = np.maximum(quantiles(distance, half / n)[0][:, None], least)
        rest = _NEXT_TO_NONE * limit / np.maximum(distance, limit)
        weights = np.where(distance <= limit * (1 + 1e-9), 1.0, rest) * priors[0]
        delta += weighted_fits(design, residuals, weights)
    delta = np.concatenate((delta, plain))
    residuals = t - design.at(delta)
    (limit,) = quantiles(np.abs(residuals), half / n)
    score = scipy_special().ndtri(0.5 + 0.5 * (half + 0.5) / (n + 1))
    return LinearFits(delta, residuals, limit / score * (1 + 2 * len(z) / max(n - len(z), 1)))


def weighted_fits(design: Design, t: Array, weights: Array) -> Array:
    """Return the weighted least-squares coefficients for each row of ``weights``."""
    gram = design.grams(weights)
    diagonal = np.einsum("kii->ki", gram)
    diagonal += 1e-15 * np.add.reduce(diagonal, axis=1, keepdims=True)
    return np.linalg.solve(gram, design.sums(weights * t)[:, :, None])[:, :, 0]


def _central(columns: Array, mass: Array, quantiles: Quantiles) -> Array:
    """Return a weight of 1 for the rows nearest the centre, by a robust distance."""

    def nearest(distance: Array) -> Array:
        return distance <= quantiles(distance, policy.TRIMMED_SHARE)[0] * (1 + 1e-9)

    columns, ridge = columns.clip(-1e6, 1e6), 1e-4 * np.eye(len(columns))
    # Directions alone have a covariance that no row can move far (Visuri and others 2000).
    signs = columns / np.maximum(np.sqrt(np.add.reduce(columns * columns)), 1e-300)
    turned = np.linalg.eigh((signs * mass) @ signs.T)[1].T @ columns
    distance = np.add.reduce(np.square(Frame.of(turned, mass).standardised(turned)))
    for _ in range(2):
        shares = nearest(distance) * mass
        shares /= np.add.reduce(shares)
        centred = columns - (columns @ shares)[:, None]
        cov = (centred * shares) @ centred.T + ridge
        distance = np.add.reduce(centred * transform(np.linalg.inv(cov), centred))
    return np.where(nearest(distance), 1.0, _NEXT_TO_NONE)
