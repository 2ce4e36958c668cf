"""Matrix products with one long side, in pieces that BLAS computes on the calling thread.

Thin products gain nothing from BLAS's own threads, and on a busy machine waiting for those threads
made a fit fifty times slower.
"""

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# OpenBLAS shares out any product of more multiplications than this.
_SERIAL = 2**18
_LEAST_PIECE = 64
_IN_CACHE = 2**16
# NumPy holds the GIL through a product with fewer results than this, however long it takes.
_FREES_THE_GIL = 512


def is_thin(rows: int, columns: int) -> bool:
    """Return whether a matrix of this shape is small enough to be applied piece by piece."""
    return rows * columns * _LEAST_PIECE <= _SERIAL


def transform(matrix: Array, points: Array) -> Array:
    """Return ``matrix @ points``, for many points."""
    if matrix.size * points.shape[1] <= _SERIAL or not is_thin(*matrix.shape):
        return matrix @ points
    result, step = np.empty((len(matrix), points.shape[1])), _SERIAL // matrix.size
    (pieces, rest), (targets, last) = _stacked(points, step), _stacked(result, step)
    np.matmul(matrix, pieces, out=targets)
    np.matmul(matrix, rest, out=last)
    return result


def cross(left: Array, right: Array) -> Array:
    """Return ``left @ right.T``, for long rows."""
    if len(left) * right.size <= _SERIAL or not is_thin(len(left), len(right)):
        return left @ right.T
    cells = len(left) * len(right)
    pieces = -(-_FREES_THE_GIL // cells)
    step = max(min(_SERIAL // cells, left.shape[1] // pieces), _LEAST_PIECE)
    (lefts, left), (rights, right) = _stacked(left, step), _stacked(right, step)
    return (lefts @ rights.mT).sum(axis=0) + left @ right.T


def weighted_crosses(weights: Array, points: Array) -> Array:
    """Return ``(row * points) @ points.T`` for each row of ``weights``."""
    width, count = points.shape
    # BLAS is quicker on a few at once, while they stay thin and in cache.
    step = min(_IN_CACHE // max(points.size, 1), _SERIAL // (_LEAST_PIECE * width**2)) or 1
    parts = (weights[rows, None] for rows in slices(len(weights), step))
    products = [cross((part * points).reshape(len(part) * width, count), points) for part in parts]
    return np.concatenate(products).reshape(-1, width, width)


def _stacked(rows: Array, step: int) -> tuple[Array, Array]:
    """Return views of the whole pieces, which one call without the GIL can take, and the rest."""
    whole = rows.shape[1] // step * step
    return rows[:, :whole].reshape(len(rows), -1, step).swapaxes(0, 1), rows[:, whole:]
