"""Products with a predictor's columns, which are mostly zeros if a factor has many levels."""

import functools
from typing import Any

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.products import cross, transform, weighted_crosses

# From this many columns, sparse products may win.
WIDE = 48
# So many products of two columns stay in cache, and are worth keeping.
_FEW_PAIRS = 2**16


class Design:
    """Some columns ``z``, one a row. Each method takes several vectors, one a row."""

    def __init__(self, z: Array) -> None:
        self.z, self._cells = z, _sparse(z) if len(z) >= WIDE else None

    def at(self, coefficients: Array) -> Array:
        """Return the linear predictors."""
        if self._cells is None:
            return transform(coefficients, self.z)
        # A dense product would come out transposed, and a large one is slow to turn.
        if len(coefficients) >= WIDE:
            return (type(self._cells)(coefficients).tocsr() @ self._cells).toarray()
        return np.ascontiguousarray(coefficients @ self._cells)

    def sums(self, weights: Array) -> Array:
        """Return the weighted sum of each column."""
        return cross(weights, self.z) if self._cells is None else weights @ self._cells.T

    def grams(self, weights: Array) -> Array:
        """Return the weighted sums of the products of two columns."""
        if self._pairs is None:
            return weighted_crosses(weights, self.z)
        return (weights @ self._pairs.T).reshape(len(weights), len(self.z), len(self.z))

    def quadratic_forms(self, matrix: Array) -> Array:
        """Return zᵀ·matrix·z at each row of the table."""
        if self._cells is None:
            return np.einsum("ij,ij->j", self.z, transform(matrix, self.z))
        return matrix.ravel() @ self._pairs

    @functools.cached_property
    def _pairs(self) -> Any:
        width, count = self.z.shape
        if self._cells is not None:
            return _sparse_pairs(self._cells)
        if width * self.z.size > _FEW_PAIRS:
            return None
        return (self.z[:, None] * self.z).reshape(width * width, count)


def _sparse(z: Array) -> Any:
    """Return z by its cells that are not 0, if their pairs take no more room than z does."""
    filled = z != 0
    if np.count_nonzero(filled) ** 2 > z.size * z.shape[1] or not z.size:
        return None
    from scipy import sparse

    places = np.divmod(np.flatnonzero(filled), z.shape[1])
    cells = sparse.csc_array((z[places], places), z.shape)
    return cells if np.square(np.diff(cells.indptr), dtype=float).sum() <= z.size else None


def _sparse_pairs(cells: Any) -> Any:
    from scipy import sparse

    (width, count), lengths = cells.shape, np.diff(cells.indptr).astype(np.intp)
    ends = np.append(0, np.cumsum(lengths**2))
    row = np.repeat(np.arange(count), lengths**2)
    a, b = cells.indptr[row] + np.divmod(np.arange(ends[-1]) - ends[row], lengths[row])
    places = cells.indices[a].astype(np.intp) * width + cells.indices[b]
    return sparse.csc_array((cells.data[a] * cells.data[b], places, ends), (width * width, count))
