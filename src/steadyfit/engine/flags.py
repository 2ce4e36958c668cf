"""Which rows are outliers: Benjamini and Hochberg's rule on two-sided tail probabilities."""

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.estimates import Estimates
from steadyfit.engine.inference import degrees_of_freedom
from steadyfit.engine.model import Model
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# The expected share of flags that are false; also the chance that a clean sample has any.
FALSE_DISCOVERY_RATE = 0.02


def cut_score(tails: Array, counts: Array | None, n: Array, df: Array) -> Array:
    """Return the normal score beyond which rows are outliers; one sample a row of ``tails``.

    ``tails`` are one-sided probabilities under a fit with ``df`` degrees of freedom. Reading
    their scores on Student's t allows for the error of the fit itself.
    """
    special, df, n = scipy_special(), df[:, None], n[:, None]
    p_values = np.ones_like(tails)
    suspect = tails < FALSE_DISCOVERY_RATE
    dfs = np.broadcast_to(df, tails.shape)[suspect]
    p_values[suspect] = 2 * special.stdtr(dfs, special.ndtri(tails[suspect]) * _shrinkage(dfs))
    order = np.argsort(p_values, axis=1)
    ordered = np.ones_like(tails) if counts is None else np.take_along_axis(counts, order, axis=1)
    ranks = np.cumsum(ordered, axis=1)
    passed = np.take_along_axis(p_values, order, axis=1) <= FALSE_DISCOVERY_RATE * ranks / n
    discoveries = ranks.max(axis=1, where=passed, initial=1.0, keepdims=True)
    return (-special.stdtrit(df, FALSE_DISCOVERY_RATE * discoveries / (2 * n)) / _shrinkage(df))[
        :, 0
    ]


def _shrinkage(df: Array) -> Array:
    return np.sqrt((df + 1) / (df + 2))


def cutoffs(model: Model, data: Prepared, fits: Estimates) -> tuple[Array, Array]:
    """Return the working values below and above which each sample's rows are outliers."""
    family, batch = model.family, data.batch
    values, counts = data.points(family, fits.theta)
    tails = np.minimum(*family.tails(values, fits.theta[:, :, None]))
    df = degrees_of_freedom(batch.n, fits.share, model.size)
    tail = np.maximum(scipy_special().ndtr(-cut_score(tails, counts, batch.n, df)), 1e-300)
    return family.fences(tail, fits.theta)


def beyond(y: Array, low: Array, high: Array) -> Array:
    """Return which working values are outliers. Missing ones are not; impossible ones are."""
    return (y < low) | (y > high) | np.isinf(y)


def contamination(model: Model, data: Prepared, fits: Estimates, low: Array, high: Array) -> Array:
    """Return the share of junk: the rows that the fit leaves unexplained, or flags if more."""
    batch = data.batch
    values, counts = data.points(model.family, fits.theta)
    flagged = (beyond(values, low[:, None], high[:, None]) * (1 if counts is None else counts)).sum(
        1
    )
    return (np.maximum(batch.n * (1 - fits.share), flagged) + data.n_outside) / data.n
