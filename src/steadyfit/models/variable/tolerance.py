"""Limits that hold a share of the population with a stated confidence."""

import numpy as np

from steadyfit.models.variable.laws import Laws
from steadyfit.models.variable.quantities import slopes
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(64)
_NODES, _WEIGHTS = _NODES[32:, None], _WEIGHTS[32:] / _WEIGHTS[32:].sum()
_HALVINGS = 52


def two_sided_factor(n: Array, df: Array, content: float, confidence: float) -> Array:
    """Return the exact k for which mean ± k·s holds ``content`` of a normal distribution.

    The mean rests on n rows and s on ``df``. At each error of the mean, s must reach the radius
    that holds the content; the chance of that is averaged over the errors.
    """
    special = scipy_special()
    squares = special.chndtrix(content, 1, _NODES**2 / n)
    # No error of the mean needs less than the least radius, or more than the greatest.
    low, high = np.sqrt(df * squares[[0, -1]] / special.chdtri(df, confidence))
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        enough = _WEIGHTS @ special.chdtrc(df, df * squares / middle**2) >= confidence
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high


def exact_rows(laws: Laws) -> Array:
    """Return the rows behind each plain fit that is normal on its working scale; otherwise NaN."""
    scores = np.array([-3.0, -1.0, 0.0, 1.0, 3.0])
    y = laws.spec.family.at_normal_scores(scores, laws.theta)
    straight = np.abs((y - y[:, [2]]) / (y[:, [3]] - y[:, [2]]) - scores).max(axis=1) < 1e-4
    whole = laws.spec.size == len(laws.params) == 2 and not laws.spec.family.support.discrete
    return np.where(straight & whole, laws.plain_rows, np.nan)


def one_sided_score(n: Array, content: float, confidence: float) -> Array:
    """Return the exact bound of a plain normal fit to n rows, as a score of that fit."""
    special = scipy_special()
    return special.nctdtrit(n - 1, special.ndtri(content) * np.sqrt(n), confidence) / np.sqrt(n - 1)


def two_sided_score(laws: Laws, content: float, confidence: float) -> Array:
    """Return the normal score, under each fit, of the limits that hold ``content``.

    Any fit is treated as the normal sample whose two limits would be as unsure as its own.
    """
    special, family = scipy_special(), laws.spec.population.family
    z = special.ndtri(0.5 + content / 2)
    ends = family.at_normal_scores(np.array([-z, z]), laws.theta).T

    def scores(theta: Array, fits: Array) -> Array:
        low, high = ends[:, fits]
        return special.ndtri(np.array([family.cdf(low, theta), family.sf(high, theta)]))

    low, high = slopes(scores, laws)
    shift, stretch = (np.square(part).sum(axis=0) for part in ((low - high) / 2, (low + high) / 2))
    exact = exact_rows(laws)
    n = np.where(np.isnan(exact), 1 / shift, exact).clip(1, 1e12)
    rows = np.where(np.isnan(exact), z * z / 2 / stretch, exact).clip(2, 1e12)
    # A maximum-likelihood spread divides by the rows, and s by one less.
    return two_sided_factor(n, rows - 1, content, confidence) * np.sqrt(rows / (rows - 1))
