"""Linear algebra on stacks of small matrices.

The stack runs along the last axis: vectors are (p, entries) and matrices (p, p, entries). For
one or two parameters, closed forms on whole rows are many times faster than LAPACK per matrix.
"""

import numpy as np

from steadyfit.numerics import Array

_LARGE = 100
_COFACTOR_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])[:, :, None]


def invert(matrix: Array) -> tuple[Array, Array]:
    """Return the inverses of symmetric matrices, and which of them are positive definite."""
    size = len(matrix)
    if size == 1:
        return 1.0 / matrix, matrix[0, 0] > 0
    if size == 2:
        first, cross = matrix[0, 0], matrix[0, 1]
        determinant = first * matrix[1, 1] - cross * cross
        inverse = matrix[::-1, ::-1] * (_COFACTOR_SIGNS / determinant)
        return inverse, np.minimum(first, determinant) > 0
    # A unit diagonal makes the eigenvalues independent of the parameters' units.
    scale = 1.0 / np.sqrt(np.abs(diagonal(matrix)))
    scales = outer(scale)
    balanced = (matrix * scales).transpose(2, 0, 1)
    finite = np.isfinite(np.add.reduce(balanced, axis=(1, 2)))
    if broken := np.count_nonzero(finite) < len(finite):
        balanced[~finite] = np.eye(size)
    inverse, definite = (_invert_large if size >= _LARGE else _invert_small)(balanced)
    if broken:
        inverse[~finite] = np.nan
    return inverse.transpose(1, 2, 0) * scales, finite & definite


def _invert_small(balanced: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(balanced)
    return (vectors / values[:, None, :]) @ vectors.mT, values[:, 0] > 1e-14


def _invert_large(balanced: Array) -> tuple[Array, Array]:
    """Cholesky's factors are many times quicker than eigenvalues. NaN unless definite."""
    from scipy.linalg import lapack

    inverse, definite = np.full(balanced.shape, np.nan), np.zeros(len(balanced), dtype=bool)
    for entry, matrix in enumerate(balanced):
        if (root := _large_root(matrix)) is not None:
            upper = lapack.dpotri(root)[0]
            inverse[entry], definite[entry] = upper + np.triu(upper, 1).T, True
    return inverse, definite


def _large_root(matrix: Array) -> Array | None:
    """Return the upper Cholesky factor of a matrix, if that is positive definite."""
    from scipy.linalg import lapack

    root, failed = lapack.dpotrf(matrix.T)
    return None if failed or not (root.diagonal() ** 2 > 1e-14 * matrix.diagonal()).all() else root


def solve(matrix: Array, vector: Array) -> tuple[Array, Array]:
    """Return each symmetric matrix's inverse times its vector, and which are positive definite."""
    if len(matrix) < _LARGE:
        inverse, definite = invert(matrix)
        return apply(inverse, vector), definite
    from scipy.linalg import lapack

    solution, definite = np.full(vector.shape, np.nan), np.zeros(vector.shape[1], dtype=bool)
    for entry in range(len(definite)):
        if (root := _large_root(matrix[:, :, entry])) is not None:
            solution[:, entry], definite[entry] = lapack.dpotrs(root, vector[:, entry])[0], True
    return solution, definite


def square_root(matrix: Array) -> Array:
    """Return a matrix that, times its transpose, is this one covariance matrix."""
    try:
        return np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrix)
        return vectors * np.sqrt(values.clip(0))


def apply(matrix: Array, vector: Array) -> Array:
    """Return each matrix times its vector."""
    if len(matrix) >= _LARGE:
        return np.einsum("ij...,j...->i...", matrix, vector)
    return np.add.reduce(matrix * vector, axis=1)


def quadratic(matrix: Array, vector: Array) -> Array:
    """Return vᵀMv for each matrix and vector."""
    return np.add.reduce(apply(matrix, vector) * vector)


def outer(vector: Array) -> Array:
    """Return vvᵀ for each vector."""
    return vector[:, None] * vector


def diagonal(matrix: Array) -> Array:
    """Return the diagonal of each matrix."""
    return np.moveaxis(matrix.diagonal(), -1, 0) if matrix.ndim > 3 else matrix.diagonal().T


def trace_of_product(left: Array, right: Array) -> Array:
    """Return tr(LR) for symmetric matrices."""
    return np.add.reduce(left * right, axis=(0, 1))


def sandwich(bread: Array, filling: Array) -> Array:
    """Return B F Bᵀ for each pair of matrices."""
    if len(bread) >= _LARGE:
        left, middle = (np.moveaxis(part, -1, 0) for part in (bread, filling))
        return np.moveaxis(left @ middle @ left.mT, 0, -1)
    return np.einsum("ik...,lk...->il...", np.einsum("ij...,jk...->ik...", bread, filling), bread)
