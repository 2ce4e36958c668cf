"""How far rows scatter about a curve, and which description of that the residuals support."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array
from steadyfit.numerics.special import NORMAL_QUARTILE, scipy_special

LEAST_MEAN = 1e-100
_REWEIGHTINGS = 3
_POWERS, _KNEES = np.array(policy.NOISE_SHAPES).T[:, :, None]


class Noise(NamedTuple):
    """A row's standard deviation is ``scale·(1 + (height / knee)²)^(power / 2)`` of its sigma."""

    scale: float = 1.0
    power: float = 0.0
    knee: float = 1.0

    def shape(self, heights: Array) -> Array | float:
        return (1 + np.square(heights / self.knee)) ** (self.power / 2) if self.power else 1.0


def deviance_residuals(counts: Array, means: Array) -> Array:
    """Return the signed roots of Poisson's deviances; NaN for a negative mean."""
    means = np.where(means < 0, np.nan, np.maximum(means, LEAST_MEAN))
    return np.copysign(np.sqrt(2 * np.abs(scipy_special().kl_div(counts, means))), counts - means)


def typical_size(sizes: Array, fitted: int) -> Array:
    """Return a robust scale of each row of absolute residuals, some of which a fit has made 0."""
    n = sizes.shape[-1]
    middle = min((n + fitted) // 2, n - 1)
    ordered = sizes.copy()
    ordered.partition(middle)
    return ordered[..., middle] / NORMAL_QUARTILE


def support(sizes: Array, fitted: int, least: float) -> tuple[Array, Array]:
    """Return the log likelihood of each row of absolute residuals, and its scale.

    They are taken for normal noise with some junk, whose distance is even on a log scale.
    """
    scale = np.maximum(typical_size(sizes, fitted), least)[..., None]
    sizes = np.fmin(sizes, 1e100 * scale)
    for _ in range(_REWEIGHTINGS):
        z = sizes / scale
        squares = z * z
        # An exponential that underflows is slow.
        real = np.exp(np.maximum(-0.5 * squares, -700.0))
        density = real + policy.CURVE_JUNK_DENSITY / (1 + z)
        real /= density
        used, spare = scale[..., 0], np.maximum(np.add.reduce(real, axis=-1) - fitted, 1.0)
        scale = np.maximum(used * np.sqrt(np.vecdot(real, squares) / spare), least)[..., None]
    return np.log(density).sum(axis=-1) - (sizes.shape[-1] - fitted) * np.log(used), scale[..., 0]


class Claim(NamedTuple):
    """A description of the noise, and its log likelihood."""

    value: float
    noise: Noise
    # Whether it leaves a row far out; constant noise, only if that is where the curve is highest.
    needs_junk: bool
    move: Array | None = None  # of the curve's parameters, toward the fit under this noise
    # Of each row, averaged over the shapes of noise by their likelihoods.
    variances: Array | None = None


def claims(
    residuals: Array, heights: Array, fitted: int, least: float, slopes: Array | None = None
) -> tuple[Claim, Claim]:
    """Return the best constant noise for these residuals, and the best that grows.

    Given the curve's ``slopes``, each shape of noise is judged by a fit of its own.
    """
    top = np.abs(heights).max() or 1.0
    logs = _POWERS / 2 * np.log1p(np.square(heights / (top * _KNEES)))
    middle = logs.sum(axis=1) / len(heights)
    weights, charges = np.exp(middle[:, None] - logs), np.zeros(())
    if slopes is not None:
        moves, charges = _tangent_fits(residuals * weights, slopes * weights[:, None])
        residuals = residuals - moves @ slopes
    sizes = np.abs(residuals) * weights
    values, scales = support(sizes, fitted, least)
    far = sizes.max(axis=1) > policy.NEAR_A_CURVE * scales
    n, worst = len(heights), abs(heights[sizes[0].argmax()])
    far[0] &= 4 * np.count_nonzero(np.abs(heights) > worst) < n
    values = np.fmax(values - charges, -np.inf)
    best = 1 + values[1:].argmax()
    growing = Noise(scales[best] * np.exp(-middle[best]), _POWERS[best, 0], top * _KNEES[best, 0])
    constant = Claim(values[0], Noise(scales[0]), far[0])
    if slopes is None:
        return constant, Claim(values[best], growing, far[best])
    chances = np.exp(values - values.max())
    variances = chances @ np.square(scales[:, None] / weights) / chances.sum()
    return constant, Claim(values[best], growing, far[best], moves[best], variances)


def _tangent_fits(residuals: Array, slopes: Array) -> tuple[Array, Array]:
    """Return the resistant step under each noise that grows, and what its likelihood must pay.

    Weights can heap up on a few rows, which the curve then meets. The restricted likelihood
    charges for that (Patterson and Thompson 1971).
    """
    fitted, units = slopes.shape[1], np.linalg.norm(slopes, axis=2, keepdims=True)
    slopes, ridge, left = slopes / units, 1e-10 * np.eye(fitted), residuals
    volumes = np.linalg.slogdet(slopes @ slopes.mT + ridge)[1] / 2 + np.log(units).sum(axis=(1, 2))
    for _ in range(_REWEIGHTINGS):
        reach = policy.NEAR_A_CURVE * typical_size(np.abs(left), fitted)[:, None]
        counted = slopes / (1 + np.square(left / (reach + 1e-300)))[:, None]
        moves = np.linalg.solve(counted @ slopes.mT + ridge, counted @ residuals[..., None])
        left = residuals - (moves * slopes).sum(axis=1)
    moves[0] = 0.0
    return (moves / units)[..., 0], volumes - volumes[0]
