"""What the driver returns for a batch of samples."""

from typing import NamedTuple

import numpy as np

from steadyfit.inference.status import Status
from steadyfit.numerics import Array


class Estimates(NamedTuple):
    """The fits of a batch, one sample along the last axis."""

    theta: Array
    cov: Array  # of the free parameters, in solver steps
    tuning: Array  # q, or what else the method chose
    inlier_fraction: Array  # of the rows that the model accounts for
    df: Array  # the events behind the fit, less its parameters
    status: Array
    # Rows below and above these are outliers: working values, or scores, as the model has it.
    limits: Array

    @classmethod
    def of(
        cls, theta: Array, cov: Array, tuning: Array, share: Array, df: Array, status: Array
    ) -> "Estimates":
        """Return fits that have no outliers yet."""
        limits = np.empty((2, len(status)))
        limits[0], limits[1] = -np.inf, np.inf
        return cls(theta, cov, tuning, share, np.maximum(df, 1.0), status, limits)

    @classmethod
    def blank(cls, rows: int, free: int, tuned: int, status: Array) -> "Estimates":
        """Return room for fits with so many rows of ``theta``, free ones, and tuned values."""
        shapes = (rows,), (free, free), (tuned,), (), ()
        theta, cov, tuning, share, df = (np.full((*s, len(status)), np.nan) for s in shapes)
        return cls.of(theta, cov, tuning, share, df, status.copy())

    @property
    def found(self) -> Array:
        return self.status < int(Status.TOO_FEW_VALUES)

    def take(self, samples: Array) -> "Estimates":
        return Estimates(*[field[..., samples] for field in self])

    def put(self, samples: Array, other: "Estimates") -> None:
        for field, source in zip(self, other, strict=True):
            field[..., samples] = source
