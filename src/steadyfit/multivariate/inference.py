"""Standard errors, and the distance beyond which rows are outliers."""

import functools
import math

import numpy as np

from steadyfit.engine.flags import FALSE_DISCOVERY_RATE, cut_score
from steadyfit.multivariate.climb import Point
from steadyfit.multivariate.normal import Normal
from steadyfit.multivariate.table import Table, occurrences
from steadyfit.numerics import Array, Real
from steadyfit.numerics.products import cross, transform
from steadyfit.numerics.special import scipy_special

# Squared distances are tallied in bins of equal ratio, from 1 to e⁴⁰.
_BINS_PER_FOLD, _BINS = 512, 512 * 40
# A real tail holds this share of the rows, and this much of it lies in the first ring of squared
# distances beyond the bulk.
_NOTABLE_TAIL, _ON_THE_EDGE, _RING = 0.08, 0.16, 1.5


def model_variances(power: Real, d: int) -> tuple[Real, Real, Real]:
    """Return n times the variances of a fit to a standard normal.

    They are that of a mean, that of a covariance, and the covariance of two variances.
    """
    loss = (1 + power) ** 2 / (1 + 2 * power)
    of_cov = loss ** (d / 2 + 2)
    return loss ** (d / 2 + 1), of_cov, of_cov * (power / (1 + power)) ** 2


def standard_errors(table: Table, n: float, power: float, fit: Point) -> tuple[Array, Array]:
    """Return the errors of the mean and covariance, in units of the standard deviations.

    The sandwich takes its filling from the rows, entry by entry. Its bread is that of an
    elliptical bulk with the fit's kurtosis, which spares a matrix of d⁴/4 entries.
    """
    d, tilted, correlation = table.width, 1 + power, fit.normal.correlation
    shape = max(1 - power * tilted * fit.kurtosis, 0.1 / tilted)
    size = max(shape - power * d / 2 * (tilted * fit.kurtosis - 1 / tilted), 0.1 / tilted)
    slopes = tilted / d * (1 / size - 1 / shape), -1 / size
    sums = table.total(functools.partial(_influence_sums, fit.normal, power, slopes))
    (mass, radial), of_mean = sums[:2], sums[2 : 2 + d]
    fourth, mixed = sums[2 + d :].reshape(2, d, d)
    gain = tilted / shape
    of_cov = gain**2 * fourth + 2 * gain * correlation * mixed + radial * correlation**2
    of_mean, of_cov = tilted**2 * of_mean / mass**2, (of_cov + of_cov.T) / (2 * mass**2)
    if power > -0.5:
        # In small samples the sandwich is noisy and runs low, and intervals would undercover.
        rows, (mean, cov, shared) = max(n * min(fit.share, 1.0) - 1, 1), model_variances(power, d)
        of_mean = np.maximum(of_mean, mean / rows)
        of_cov = np.maximum(of_cov, (cov + (cov + shared) * correlation**2) / rows)
    return np.sqrt(of_mean), np.sqrt(of_cov)


def _influence_sums(
    normal: Normal, power: float, slopes: tuple[float, float], values: Array, counts: Array | None
) -> Array:
    z, squares, weights, counts = normal.weigh(power, values, counts)
    # Each factor takes a root of the weight first, so that remote rows give 0 and not 0 × ∞.
    r = transform(normal.unit_root, z) * np.sqrt(weights)
    radial, r2 = weights * (slopes[0] * squares + slopes[1]), r * r
    totals = (counts * weights).sum(), (counts * radial**2).sum()
    fourth, mixed = cross(r2 * counts, r2), cross(r * (counts * radial), r)
    return np.concatenate(
        [totals, (r2 * (counts * weights)).sum(axis=1), fourth.ravel(), mixed.ravel()]
    )


def distance_quantile(tail: float, d: int, rows: float) -> float:
    """Return the squared distance from a fit to ``rows`` rows that a new one exceeds so often."""
    rest = scipy_special().betaincinv((rows - d) / 2, d / 2, tail)
    return float((rows + 1) * (1 - rest) / rest)


def sets_tail_aside(probe: Array, normal: Normal) -> bool:
    """Return whether many rows lie beyond the bulk, and thin out from its edge without a gap."""
    edge = distance_quantile(1e-3, probe.shape[1], len(probe))
    beyond = (normal.whiten(probe)[1] > edge * _RING ** np.arange(-1, 3)[:, None]).sum(axis=1)
    inner, first, second = -np.diff(beyond)
    many = beyond[1] > max(_NOTABLE_TAIL * len(probe), 8)
    # A third of the rows, with no gap before them, are a second population or skew, but not junk.
    if 3 * beyond[1] > len(probe) and first > _ON_THE_EDGE / 3 * beyond[1]:
        return True
    return bool(many and first > _ON_THE_EDGE * beyond[1] and inner > 0.8 * first > 0.6 * second)


def cutoff(table: Table, n: float, power: float, fit: Point) -> tuple[float, int]:
    """Return the distance beyond which rows are outliers, and how many are.

    A row that the fit ignores lies at the distance of a new row, which follows Hotelling's law
    and, with few rows for each column, runs far beyond χ².
    """
    d, special = table.width, scipy_special()
    efficiency = 1 / model_variances(max(power, 0.0), d)[1]
    rows = d + max((n * min(fit.share, fit.inside) - d) * efficiency**2, 1.0)
    tally = table.total(functools.partial(_tally, fit.normal))
    bins = np.flatnonzero(tally)
    rest = (rows + 1) / (rows + 1 + np.exp(bins / _BINS_PER_FOLD))
    tails = special.betainc((rows - d) / 2, d / 2, rest)
    # These tails are two-sided already, and allow for the error of the fit.
    score = cut_score(tails[None] / 2, tally[None, bins], np.array([n]), np.array([1e12]))[0]
    tail = min(2 * special.ndtr(-score), FALSE_DISCOVERY_RATE)
    distance = math.sqrt(distance_quantile(tail, d, rows))
    return distance, round(table.total(functools.partial(_count_beyond, fit.normal, distance))[0])


def _tally(normal: Normal, values: Array, counts: Array | None) -> Array:
    bins = np.clip(_BINS_PER_FOLD * np.log(normal.whiten(values)[1]), 0, _BINS).astype(np.intp)
    return np.bincount(bins, occurrences(values, counts), _BINS + 1)


def _count_beyond(normal: Normal, distance: float, values: Array, counts: Array | None) -> Array:
    beyond = normal.distances(values) > distance
    return np.array([(beyond * (1.0 if counts is None else counts)).sum()])
