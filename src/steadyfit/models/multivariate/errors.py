"""Standard errors, and the law of a new row's distance."""

import functools

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.source import Source
from steadyfit.models.multivariate.climb import Point
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.numerics import Array, Real
from steadyfit.numerics.products import cross, transform
from steadyfit.numerics.special import scipy_special


def model_variances(gamma: Real, d: int) -> tuple[Real, Real, Real]:
    """Return n times the variances of a fit to a standard normal.

    They are that of a mean, that of a covariance, and the covariance of two variances.
    """
    loss = (1 + gamma) ** 2 / (1 + 2 * gamma)
    of_cov = loss ** (d / 2 + 2)
    return loss ** (d / 2 + 1), of_cov, of_cov * (gamma / (1 + gamma)) ** 2


def standard_errors(
    table: Source[Block], n: float, gamma: float, fit: Point
) -> tuple[Array, Array]:
    """Return the errors of the mean and covariance, in units of the standard deviations.

    The sandwich takes its filling from the rows, entry by entry. Its bread is that of an
    elliptical bulk with the fit's kurtosis, which spares a matrix of d⁴/4 entries.
    """
    d, tilted, correlation = len(fit.mean), 1 + gamma, fit.normal.correlation
    shape = max(1 - gamma * tilted * fit.kurtosis, 0.1 / tilted)
    size = max(shape - gamma * d / 2 * (tilted * fit.kurtosis - 1 / tilted), 0.1 / tilted)
    slopes = tilted / d * (1 / size - 1 / shape), -1 / size
    sums = table.total(functools.partial(_influence_sums, fit.normal, gamma, slopes))
    (mass, radial), of_mean = sums[:2], sums[2 : 2 + d]
    fourth, mixed = sums[2 + d :].reshape(2, d, d)
    gain = tilted / shape
    of_cov = gain**2 * fourth + 2 * gain * correlation * mixed + radial * correlation**2
    of_mean, of_cov = tilted**2 * of_mean / mass**2, (of_cov + of_cov.T) / (2 * mass**2)
    if gamma > -0.5:
        # In small samples the sandwich is noisy and runs low, and intervals would undercover.
        rows, (mean, cov, shared) = (
            max(n * min(fit.inlier_fraction, 1.0) - 1, 1),
            model_variances(gamma, d),
        )
        of_mean = np.maximum(of_mean, mean / rows)
        of_cov = np.maximum(of_cov, (cov + (cov + shared) * correlation**2) / rows)
    return np.sqrt(of_mean), np.sqrt(of_cov)


def _influence_sums(
    normal: MultivariateNormal, gamma: float, slopes: tuple[float, float], block: Block
) -> Array:
    z, squares, weights, counts = normal.weigh(gamma, block)
    mass, counts = (counts * weights).sum(), counts * block.weights
    # Each factor takes a root of the weight first, so that remote rows give 0 and not 0 × ∞.
    r = transform(normal.unit_root, z) * np.sqrt(weights)
    radial, r2 = weights * (slopes[0] * squares + slopes[1]), r * r
    totals = mass, (counts * radial**2).sum()
    fourth, mixed = cross(r2 * counts, r2), cross(r * (counts * radial), r)
    return np.concatenate(
        [totals, (r2 * (counts * weights)).sum(axis=1), fourth.ravel(), mixed.ravel()]
    )


def distance_quantile(tail: float, d: int, rows: float) -> float:
    """Return the squared distance from a fit to ``rows`` rows that a new one exceeds so often."""
    rest = scipy_special().betaincinv((rows - d) / 2, d / 2, tail)
    return float((rows + 1) * (1 - rest) / rest)
