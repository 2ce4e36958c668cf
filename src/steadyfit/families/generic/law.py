"""A density before it is shifted and stretched."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from steadyfit.numerics import Array


class Law(ABC):
    """A density of standard values z. ``shapes`` has one parameter a row, in natural units."""

    discrete = False
    # False if the density may lack a factor that depends on the shapes.
    normalised = True
    # True if the log density has a corner inside its support.
    kinked = False

    @abstractmethod
    def formula(self, z: Array, shapes: Array) -> Array:
        """Return the log density, for valid shapes and z within the ends."""

    @abstractmethod
    def ends(self, shapes: Array) -> tuple[Array, Array]:
        """Return the ends of the support; NaN where the shapes are not valid."""

    @abstractmethod
    def frozen(self, stats: Any, shapes: Array, loc: float, scale: float) -> Any:
        """Return the matching frozen ``scipy.stats`` distribution."""

    def log_density(
        self, z: Array, shapes: Array, ends: tuple[Array, Array] | None = None
    ) -> Array:
        """Return the log density anywhere; minus infinity where there is none.

        Given ``ends``, which must lie within the law's own, spare it working those out again.
        """
        low, high = ends or self.ends(shapes)
        inside = (z >= low) & (z <= high) & (np.abs(z) < np.inf)
        if not inside.any():
            return np.full(inside.shape, -np.inf)
        if not inside.all():
            # Formulas may raise, or never return, on arguments outside their domain.
            valid = low <= high
            if not valid.all():
                sound = shapes.reshape(len(shapes), valid.size)[:, valid.argmax()]
                shapes = np.where(valid, shapes, sound.reshape(-1, *[1] * valid.ndim))
                low, high = self.ends(shapes)
            z = np.where(inside, z, _within(low, high, self.discrete))
        logs = self.formula(z, shapes)
        return np.where(inside & ~np.isnan(logs), logs, -np.inf)


def _within(low: Array, high: Array, discrete: bool) -> Array:
    margin = 0.0 if discrete else np.minimum(0.5 * (high - low), 1.0)
    return np.clip(0.0, low + margin, high - margin)
