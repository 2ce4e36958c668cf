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


def is_thin(rows: int, columns: int) -> bool:
    """Return whether a matrix of this shape is small enough to be applied piece by piece."""
    return rows * columns * _LEAST_PIECE <= _SERIAL


def transform(matrix: Array, points: Array) -> Array:
    """Return ``matrix @ points``, for many points."""
    if matrix.size * points.shape[1] <= _SERIAL or not is_thin(*matrix.shape):
        return matrix @ points
    result = np.empty((len(matrix), points.shape[1]))
    for piece in slices(points.shape[1], _SERIAL // matrix.size):
        np.matmul(matrix, points[:, piece], out=result[:, piece])
    return result


def cross(left: Array, right: Array) -> Array:
    """Return ``left @ right.T``, for long rows."""
    if len(left) * right.size <= _SERIAL or not is_thin(len(left), len(right)):
        return left @ right.T
    result = np.zeros((len(left), len(right)))
    for piece in slices(left.shape[1], _SERIAL // result.size):
        result += left[:, piece] @ right[:, piece].T
    return result
