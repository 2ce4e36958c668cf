"""The signed root of the Lq-likelihood ratio, as a function of the hypothesised location.

Each sample's scale stays at its estimate: one that was refitted under a false hypothesis would
swell, take in the junk and lose power. The ratio is scaled by the sandwich variance, so that its
root is Student's t at q = 1 and is near it elsewhere.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.numerics import Array

# In standard errors from the estimate. The root is nearly straight, so lines may join its nodes.
_NODES = 3 * np.sinh(np.linspace(0, 5, 49)[1:])
_FAR = 1e100


class Arm(NamedTuple):
    """The size of the root at growing distances to one side of an estimate."""

    distance: Array
    root: Array


def arms(batch: Batch, mean: float, sd: float, se: float, gamma: float) -> tuple[Arm, Arm]:
    """Return the arms below and above one sample's estimate."""
    roots = np.array([_NODES, _NODES])
    if gamma > 0:
        shifts = np.array([-_NODES, _NODES]) * (se / sd)
        z = np.clip((batch.values[0] - mean) / sd, -_FAR, _FAR)
        # Moving on toward a cluster of junk never makes a hypothesis more credible.
        shares = np.maximum(_share_of_quadratic(z, batch.weights[0], shifts, gamma), 0.0)
        roots = np.maximum.accumulate(roots * np.sqrt(shares), axis=1)
    distance = np.concatenate(([0.0], _NODES, [_FAR])) * se
    below, above = (np.concatenate(([0.0], r, [r[-1] * _FAR / _NODES[-1]])) for r in roots)
    return Arm(distance, below), Arm(distance, above)


def _share_of_quadratic(z: Array, counts: Array, shifts: Array, gamma: float) -> Array:
    """Return the fall of log(Σf^gamma) at each shift, over its quadratic approximation."""
    log_weights = np.log(counts) - 0.5 * gamma * z * z
    weights = np.exp(log_weights - log_weights.max())
    mass = weights.sum()
    # Not quite 0 if the fit allowed for rounding, or if the batch summarises a large sample.
    centre = weights @ z / mass
    negative_hessian = 1 - gamma * (weights @ (z - centre) ** 2) / mass
    tilted = (gamma * shifts)[..., None] * (z - centre)
    tilted += log_weights - log_weights.max()
    peak = tilted.max(axis=-1, keepdims=True)
    tilted -= peak
    # Exponentials that underflow are slow.
    np.exp(np.maximum(tilted, -60.0, out=tilted), out=tilted)
    cumulant = peak[..., 0] + np.log(tilted.sum(axis=-1) / mass)
    return (1 - 2 * cumulant / (gamma * shifts**2)) / negative_hessian


def root_at(gap: float, parts: Sequence[Arm]) -> float:
    """Return the least root with which one estimate, or two together, can move by ``gap``."""
    if len(parts) == 1 or not gap:
        return float(np.interp(gap, *parts[0]))
    first, second = parts
    knots = np.sort(np.concatenate((first.distance, gap - second.distance))).clip(0, gap)
    points = np.array([np.interp(knots, *first), np.interp(gap - knots, *second)])
    # Between knots both roots are straight, so this is the distance to a broken line.
    starts, steps = points[:, :-1], np.diff(points)
    along = -(starts * steps).sum(axis=0) / np.maximum((steps * steps).sum(axis=0), 1e-300)
    return float(np.hypot(*(starts + along.clip(0, 1) * steps)).min())


def gap_at(root: float, parts: Sequence[Arm]) -> float:
    """Invert `root_at`."""
    alone = [float(np.interp(root, part.root, part.distance)) for part in parts]
    if len(parts) == 1 or not root:
        return alone[0]
    from scipy.optimize import brentq

    unit = sum(alone)
    return unit * brentq(lambda share: root_at(share * unit, parts) - root, 0, 2, xtol=1e-12)
