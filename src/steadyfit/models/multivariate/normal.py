"""A normal distribution in standardised coordinates, and distances from it."""

import functools
from dataclasses import dataclass

import numpy as np

from steadyfit.data.block import Block
from steadyfit.numerics import Array
from steadyfit.numerics.products import cross, transform

# A column that the earlier ones determine to this share of its spread depends on them.
FLAT = 1e-6
# Squared distances beyond this count as infinite, so that their powers cannot overflow.
_REMOTE = 1e100


@dataclass(frozen=True, eq=False)
class MultivariateNormal:
    """``(x − centre) / scale`` has this ``mean``, and covariance ``root @ root.T``.

    Keeping the units apart preserves precision under huge offsets, and keeping the triangular
    root preserves it where columns are nearly dependent.
    """

    centre: Array
    scale: Array
    mean: Array
    root: Array

    @functools.cached_property
    def inverse_root(self) -> Array:
        return np.linalg.inv(self.root)

    @property
    def is_flat(self) -> bool:
        return not self.root.diagonal().min() > FLAT

    @property
    def location(self) -> Array:
        """The mean in the data's units."""
        return self.centre + self.scale * self.mean

    @property
    def sd(self) -> Array:
        """The standard deviations in the data's units."""
        return self.scale * np.linalg.norm(self.root, axis=1)

    @property
    def unit_root(self) -> Array:
        """The root of the correlation matrix."""
        return self.root / np.linalg.norm(self.root, axis=1, keepdims=True)

    @property
    def correlation(self) -> Array:
        root = self.unit_root
        matrix = np.clip(root @ root.T, -1.0, 1.0)
        np.fill_diagonal(matrix, 1.0)
        return matrix

    def moved(self, mean: Array, cov: Array) -> "MultivariateNormal":
        """Return the normal with these moments in this one's whitened coordinates."""
        # The ridge is rounding error; with it a singular matrix yields a flat normal.
        ridged = cov.copy()
        ridged.flat[:: len(cov) + 1] = cov.diagonal() * (1 + 1e-14) + 1e-30
        root = self.root @ np.linalg.cholesky(ridged)
        return MultivariateNormal(self.centre, self.scale, self.mean + self.root @ mean, root)

    def fitted_to(self, z: Array, weights: Array) -> "MultivariateNormal":
        """Return the weighted likelihood fit to points that this normal has whitened."""
        shares = weights / weights.sum()
        mean = (z * shares).sum(axis=1)
        gaps = z - mean[:, None]
        return self.moved(mean, cross(gaps * shares, gaps))

    def seen_from(self, other: "MultivariateNormal") -> tuple[Array, Array]:
        """Return the mean and covariance in the whitened coordinates of ``other``."""
        root = other.inverse_root @ self.root
        return other.inverse_root @ (self.mean - other.mean), root @ root.T

    def whiten(self, values: Array) -> tuple[Array, Array]:
        """Return rows as standard normal points, one a column, and their squared distances.

        Missing and remote rows get the point 0 and an infinite distance.
        """
        z = transform(self.inverse_root / self.scale, values.T - self.centre[:, None])
        z -= (self.inverse_root @ self.mean)[:, None]
        squares = np.einsum("ij,ij->j", z, z)
        if not squares.max(initial=0.0) < _REMOTE:
            lost = ~(squares < _REMOTE)
            z[:, lost], squares[lost] = 0.0, np.inf
        return z, squares

    def distances(self, block: Block) -> Array:
        """Return Mahalanobis distances; NaN for missing rows."""
        with np.errstate(all="ignore"):
            distances = np.sqrt(self.whiten(block.x.T)[1])
        return np.where(block.usable, distances, np.where(block.flagged, np.inf, np.nan))

    def weigh(self, gamma: float, block: Block) -> tuple[Array, ...]:
        """Return whitened rows, finite squared distances, Lq weights and counts.

        Missing and remote rows get a count of 0.
        """
        z, squares = self.whiten(block.x.T)
        counts = (squares < np.inf) * block.mass
        squares[counts == 0] = 0.0
        return z, squares, np.exp(-0.5 * gamma * squares), counts
