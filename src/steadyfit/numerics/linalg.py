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
    balanced = np.moveaxis(matrix * outer(scale), -1, 0)
    finite = np.isfinite(balanced).all(axis=(1, 2))
    if size >= _LARGE:
        return _invert_large(balanced, finite, scale)
    values, vectors = np.linalg.eigh(np.where(finite[:, None, None], balanced, np.eye(size)))
    inverse = np.moveaxis((vectors / values[:, None, :]) @ vectors.mT, 0, -1) * outer(scale)
    return np.where(finite, inverse, np.nan), finite & (values[:, 0] > 1e-14)


def _invert_large(balanced: Array, finite: Array, scale: Array) -> tuple[Array, Array]:
    """Cholesky's factors are many times quicker than eigenvalues. NaN unless definite."""
    from scipy.linalg import lapack

    inverse, definite = np.full(balanced.shape, np.nan), finite.copy()
    for entry in np.flatnonzero(finite):
        root, failed = lapack.dpotrf(balanced[entry])
        definite[entry] = not failed and root.diagonal().min() > 1e-7
        if definite[entry]:
            upper = lapack.dpotri(root)[0]
            inverse[entry] = upper + np.triu(upper, 1).T
    return np.moveaxis(inverse, 0, -1) * outer(scale), definite


def apply(matrix: Array, vector: Array) -> Array:
    """Return each matrix times its vector."""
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
    return np.einsum("ik...,lk...->il...", np.einsum("ij...,jk...->ik...", bread, filling), bread)
