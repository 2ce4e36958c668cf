"""Deterministic starts that survive nearly half the rows being junk.

Distances alone cannot expose a cluster: it inflates the covariance along its own direction and
then looks central. So the rows are also projected on directions of extreme skewness and kurtosis
(as Peña and Prieto 2001 do with kurtosis), along which a cluster stands apart.
"""

import numpy as np

from steadyfit import policy
from steadyfit.models.multivariate.errors import distance_quantile
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.numerics import Array
from steadyfit.numerics.products import cross, transform

_SEED_ROWS, _MORE_SEEDS, _SEED_AXES, _PURSUIT_STEPS = 8, 1500, 3, 8
# Capping squared projections keeps single remote rows from attracting the search for skewness.
_CAP = 5.0
_MOST_SPLITS = 4


def starts(rows: Array, columns: MultivariateNormal) -> list[MultivariateNormal]:
    """Return fits to several guesses at the bulk. Some may be flat."""
    z, squares = columns.whiten(rows)
    half = min((len(rows) + len(z) + 1) // 2, int(np.isfinite(squares).sum()))
    guesses = [_least(squares, half)]
    kept = squares <= policy.GROSS_DISTANCE**2 * squares[guesses[0]].max()
    for _ in range(_MOST_SPLITS):
        whole = columns.fitted_to(z, kept)
        if whole.is_flat:
            return [whole, columns.fitted_to(z, squares < np.inf)]
        points, distances = whole.whiten(rows)
        projections = transform(_directions(points[:, kept]), points)
        ordered = np.sort(projections[:, kept], axis=1)
        if len(guesses) == 1:
            outlyingness = _outlyingness(projections, ordered, half)
            guesses.append(_least(np.where(distances < np.inf, outlyingness, np.inf), half))
        side = _larger_side(projections, ordered, half)
        if side is None:
            break
        kept = kept & side
        guesses[2:] = [kept]
    return [_widened(rows, columns.fitted_to(z, guess), guess, half) for guess in guesses]


def _least(scores: Array, count: int) -> Array:
    # The slack keeps rounding error from parting tied rows.
    return scores <= np.partition(scores, count - 1)[count - 1] * (1 + 1e-9)


def _directions(points: Array) -> Array:
    """Return unit vectors, one a row, along which whitened points look least normal."""
    d, n = points.shape
    squares = np.einsum("ij,ij->j", points, points)
    axes = np.linalg.eigh(cross(points * squares, points))[1].T
    if d > 2 * _SEED_AXES:
        axes = np.vstack([axes[:_SEED_AXES], axes[-_SEED_AXES:]])
    # With few rows for each column, chance makes many false peaks, so more seeds are needed.
    count = max(_SEED_ROWS, min(_MORE_SEEDS * d // n, 4 * d))
    ranks = np.linspace(0, n - 1, count).astype(int)
    skew = (points * squares).sum(axis=1)
    seeds = _unit(np.vstack([skew, axes, points[:, np.argsort(squares)[ranks]].T]))
    skewed = peaked = seeds
    for _ in range(_PURSUIT_STEPS):
        along = transform(skewed, points)
        skewed = _unit(cross(np.minimum(along * along, _CAP), points))
        along = transform(peaked, points)
        peaked = _unit(cross(along * along * along, points) - 3 * n * peaked)
    return np.vstack([seeds, skewed, peaked])


def _unit(vectors: Array) -> Array:
    return vectors / (np.sqrt(np.vecdot(vectors, vectors))[:, None] + 1e-300)


def _outlyingness(projections: Array, ordered: Array, half: int) -> Array:
    """Return each row's greatest distance from a projection's shortest half, in its lengths."""
    lengths = ordered[:, half - 1 :] - ordered[:, : ordered.shape[1] - half + 1]
    first = lengths.argmin(axis=1)[:, None]
    low, length = (np.take_along_axis(part, first, axis=1) for part in (ordered, lengths))
    return (np.abs(projections - (low + length / 2)) / (length + 1e-12)).max(axis=0)


def _larger_side(projections: Array, ordered: Array, half: int) -> Array | None:
    """Return the larger side of the clearest cut that leaves half the rows, if one is clear."""
    n = ordered.shape[1]
    below = np.arange(1, n)
    # Each projection has mean 0 and variance 1, so this is the share that a cut explains.
    explained = np.cumsum(ordered[:, :-1], axis=1) ** 2 / (below * (n - below))
    explained[:, np.maximum(below, n - below) < half] = 0.0
    best, cut = np.unravel_index(explained.argmax(), explained.shape)
    if not explained[best, cut] > policy.CLEAR_SPLIT:
        return None
    lower = projections[best] <= ordered[best, cut]
    return lower if 2 * (cut + 1) > n else ~lower


def _widened(rows: Array, normal: MultivariateNormal, kept: Array, half: int) -> MultivariateNormal:
    """Concentrate a guess on its nearest rows, then take back all that it could have produced."""
    d = rows.shape[1]
    for step in range(3):
        if normal.is_flat:
            break
        z, squares = normal.whiten(rows)
        size, kept = max(int(kept.sum()), d + 2), _least(squares, half)
        if step:
            median, far = (distance_quantile(tail, d, size) for tail in (0.5, 0.025))
            kept |= squares <= squares[kept].max() * far / median
        normal = normal.fitted_to(z, kept)
    return normal
