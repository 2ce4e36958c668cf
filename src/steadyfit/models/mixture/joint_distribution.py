"""A mixture of multivariate normals, with the methods of SciPy's ``multivariate_normal``."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.models.mixture.em import Normals
from steadyfit.numerics import Array


@dataclass(frozen=True, eq=False)
class JointMixture:
    """Its methods take points along the last axis."""

    normals: Normals

    @property
    def mean(self) -> Array:
        return self.normals.shares @ self.normals.means

    @property
    def cov(self) -> Array:
        shares, means, covariances, _ = self.normals
        gaps = means - self.mean
        return np.tensordot(shares, covariances, 1) + (gaps.T * shares) @ gaps

    def _log_parts(self, x: Any) -> Array:
        points, width = np.asarray(x, dtype=float), self.normals.means.shape[1]
        if points.shape[-1:] != (width,):
            raise ValueError(f"Each point needs {width} values, but x has shape {points.shape}.")
        logs = self.normals.log_parts(points.reshape(-1, width).T)
        return logs.T.reshape(*points.shape[:-1], len(logs))

    def logpdf(self, x: Any) -> Array:
        return np.logaddexp.reduce(self._log_parts(x), axis=-1)

    def pdf(self, x: Any) -> Array:
        return np.exp(self.logpdf(x))

    def membership(self, x: Any) -> Array:
        """Return each point's chance of belonging to each component."""
        logs = self._log_parts(x)
        chances = np.exp(logs - logs.max(axis=-1, keepdims=True))
        return chances / chances.sum(axis=-1, keepdims=True)

    def cdf(self, x: Any) -> Array:
        from scipy.stats import multivariate_normal

        own = zip(*self.normals[:3], strict=True)
        return np.sum([share * multivariate_normal(m, cov).cdf(x) for share, m, cov in own], axis=0)

    def rvs(self, size: int = 1, random_state: Any = None) -> Array:
        return self.labelled(size, random_state)[0]

    def labelled(self, size: int, random_state: Any = None) -> tuple[Array, Array]:
        """Return random points, and the component that each came from."""
        rng, (shares, means, covariances, _) = np.random.default_rng(random_state), self.normals
        labels = rng.choice(len(shares), size, p=shares)
        points = rng.standard_normal((size, means.shape[1]))
        for place, root in enumerate(np.linalg.cholesky(covariances)):
            points[labels == place] = means[place] + points[labels == place] @ root.T
        return points, labels
