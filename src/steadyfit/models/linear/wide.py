"""Products with a design that is mostly zeros, as that of a factor with many levels is."""

from typing import Any

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.products import transform, weighted_crosses

# From this many columns, and below this share of cells that are not 0, sparse products win.
WIDE, _SPARSE = 48, 0.15


def grams(factors: Array, z: Array) -> Array:
    """Return ``(row * z) @ z.T`` for each row of factors."""
    if (cells := _sparse(z)) is None:
        return weighted_crosses(factors, z)
    other = cells.T.tocsr()
    return np.array([(cells.multiply(row).tocsr() @ other).toarray() for row in factors])


def quadratic_forms(matrix: Array, z: Array) -> Array:
    """Return zᵀ·matrix·z for each column of z."""
    cells = _sparse(z)
    return np.einsum("ij,ij->j", z, transform(matrix, z) if cells is None else (cells.T @ matrix).T)


def _sparse(z: Array) -> Any:
    if len(z) < WIDE or np.count_nonzero(filled := z != 0) >= _SPARSE * z.size:
        return None
    from scipy import sparse

    places = np.divmod(np.flatnonzero(filled), z.shape[1])
    return sparse.csr_array((z[places], places), z.shape)
