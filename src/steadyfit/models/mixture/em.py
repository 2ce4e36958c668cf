"""EM for many mixtures of normals at once, in any number of dimensions.

A normal's log density is linear in a row's powers (1, x, xx'), and so are the sums that EM needs.
Each step is therefore two matrix products, however many starts run side by side.
"""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI

_TINY = 1e-300


class Normals(NamedTuple):
    """One mixture; or several, along a first axis. The shares and ``scatter`` add up to 1."""

    shares: Array
    means: Array
    covariances: Array
    scatter: Array  # the share of junk, which is uniform over the rows' range

    def take(self, runs: Array | int) -> "Normals":
        return Normals(*(field[runs] for field in self))

    def distances(self, x: Array) -> Array:
        """Return the squared Mahalanobis distance of each column of x from each component."""
        roots = np.linalg.inv(np.linalg.cholesky(self.covariances))
        z = roots @ x
        z -= roots @ self.means[..., None]
        return np.einsum("...im,...im->...m", z, z)

    def log_parts(self, x: Array) -> Array:
        """Return the log of each component's share times its density."""
        peaks = np.log(self.shares) - 0.5 * np.linalg.slogdet(self.covariances)[1]
        return peaks[..., None] - len(x) * HALF_LOG_2PI - 0.5 * self.distances(x)


@dataclass(frozen=True)
class Shape:
    """The number of columns, and the kind of covariance."""

    width: int
    covariance: str = "full"

    @functools.cached_property
    def diagonal(self) -> bool:
        return self.width == 1 or self.covariance == "diagonal"

    @functools.cached_property
    def pairs(self) -> tuple[Array, Array]:
        if self.diagonal:
            return np.arange(self.width), np.arange(self.width)
        rows, columns = np.triu_indices(self.width)
        return rows, columns

    @property
    def least_rows(self) -> int:
        """How many rows one component needs."""
        own_matrix = self.covariance == "full"
        return max(policy.COMPONENT_ROWS, (self.width + 2) * own_matrix)

    def size(self, count: int) -> int:
        """Return the number of parameters of so many components."""
        matrices = 1 if self.covariance == "tied" else count
        return count * (self.width + 1) - 1 + matrices * len(self.pairs[0])

    def powers(self, x: Array, grain: Array) -> Array:
        """Return 1, x, the products, and ``grain``: the variance that a row's precision hides."""
        d, place = self.width, 1 + self.width
        powers = np.empty((1 + 2 * d + len(self.pairs[0]), x.shape[1]))
        powers[0], powers[1:place], powers[-d:] = 1.0, x, grain
        for row in range(d):
            others = x[row : row + 1 if self.diagonal else d]
            np.multiply(x[row], others, out=powers[place : place + len(others)])
            place += len(others)
        return powers

    def sums_of(self, x: Array, members: Array, grain: Array) -> Array:
        """Return each component's sums of `powers`, without holding those."""
        rows = members.sum(axis=1, keepdims=True)
        if self.diagonal:
            products = members @ (x * x).T
        else:
            # A matrix times its own transpose takes half the work of any other product.
            scaled = (x * root for root in np.sqrt(members))
            products = np.array([(own @ own.T)[self.pairs] for own in scaled])
        return np.hstack((rows, members @ x.T, products, rows * grain.T))

    def from_sums(self, sums: Array, scatter: Array) -> Normals:
        """Return the likeliest mixtures, given each component's sums of powers."""
        d, rows = self.width, sums[..., 0] + 1e-12
        moments, total = sums / rows[..., None], rows.sum(axis=-1) + scatter
        means, grain = moments[..., 1 : d + 1], moments[..., -d:] + 1e-14
        first, second = self.pairs
        spread = moments[..., d + 1 : -d] - (
            means * means if self.diagonal else means[..., first] * means[..., second]
        )
        if self.covariance == "tied":
            pooled = (rows[..., None] * spread).sum(axis=-2) / rows.sum(axis=-1)[..., None]
            spread = pooled[..., None, :] + 0 * spread
        if self.diagonal:
            # No component is narrower than half a step, so none can shrink onto a tie.
            spread = np.maximum(spread, 3 * grain)[..., None]
            covariances = spread if d == 1 else spread * np.eye(d)
        else:
            covariances = np.empty((*means.shape, d))
            covariances[..., first, second] = covariances[..., second, first] = spread
            covariances += grain[..., None] * np.eye(d)
        return Normals(rows / total[..., None], means, covariances, scatter / total)

    def coefficients(self, normals: Normals) -> Array:
        """Return what multiplies the powers in ``log_parts``, without the grain."""
        means = normals.means
        if self.diagonal:
            precision = 1 / normals.covariances.diagonal(0, -2, -1)
            linear, square = precision * means, -0.5 * precision
            rest = (np.log(precision) - linear * means).sum(axis=-1)
        else:
            first, second = self.pairs
            precision = np.linalg.inv(normals.covariances)
            linear = (precision @ means[..., None])[..., 0]
            square = precision[..., first, second] * np.where(first == second, -0.5, -1.0)
            rest = np.linalg.slogdet(precision)[1] - np.vecdot(linear, means)
        constant = np.log(normals.shares) + 0.5 * rest - self.width * HALF_LOG_2PI
        return np.concatenate((constant[..., None], linear, square), axis=-1)


@dataclass(frozen=True)
class Points:
    """Standardised rows, one a column. A point may stand for several rows close together."""

    shape: Shape
    powers: Array
    counts: Array
    level: float  # the density of scattered junk

    @property
    def x(self) -> Array:
        return self.powers[1 : self.shape.width + 1]

    @functools.cached_property
    def n(self) -> float:
        return float(self.counts.sum())

    @functools.cached_property
    def weighted(self) -> Array:
        return np.ascontiguousarray((self.powers * self.counts).T)

    def parts(self, normals: Normals, coefficients: Array | None = None) -> tuple[Array, Array]:
        """Return each component's part of the density at each point, and the whole density."""
        coefficients = self.shape.coefficients(normals) if coefficients is None else coefficients
        flat = coefficients.reshape(-1, coefficients.shape[-1])
        logs = flat @ self.powers[: flat.shape[1]]
        np.maximum(logs, -700.0, out=logs)
        parts = np.exp(logs, out=logs).reshape(*normals.shares.shape, -1)
        return parts, parts.sum(axis=-2) + (normals.scatter * self.level + _TINY)[..., None]

    def sums(
        self, normals: Normals, coefficients: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Return the components' sums of powers, the rows of junk, and the log likelihood."""
        parts, density = self.parts(normals, coefficients)
        inverse = self.counts / density
        parts *= inverse[..., None, :]
        sums = parts.reshape(-1, parts.shape[-1]) @ self.powers.T
        junk = normals.scatter * self.level * inverse.sum(axis=-1)
        return sums.reshape(*parts.shape[:-1], -1), junk, np.log(density) @ self.counts

    def climb(self, normals: Normals, steps: int, tolerance: float) -> tuple[Normals, Array]:
        """Return the mixtures after EM, with their log likelihoods one step earlier."""
        value = np.array(-np.inf)
        for _ in range(steps):
            before, (sums, junk, value) = value, self.sums(normals)
            normals = self.shape.from_sums(sums, junk)
            if not (value - before).max() > tolerance:
                break
        return normals, value
