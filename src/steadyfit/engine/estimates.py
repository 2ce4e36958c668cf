"""What an estimator returns for a batch, and what an estimator must offer."""

import enum
from typing import Any, NamedTuple, Protocol

import numpy as np

from steadyfit.data.rounding import Notice
from steadyfit.data.sample import Prepared
from steadyfit.engine.model import Model
from steadyfit.numerics import Array


class Status(enum.IntEnum):
    """How a fit ended. From ``TOO_FEW_VALUES`` on there are no estimates."""

    OK = 0
    MOSTLY_TIES = enum.auto()
    FITS_A_MINORITY = enum.auto()
    TAIL_SET_ASIDE = enum.auto()
    TOO_NARROW = enum.auto()
    NO_ROBUST_FIT = enum.auto()
    SPIKE = enum.auto()
    EDGE_HIDDEN = enum.auto()
    TOO_FEW_VALUES = enum.auto()
    CONSTANT = enum.auto()
    OUTSIDE_SUPPORT = enum.auto()
    COLLAPSED = enum.auto()
    NOT_CONVERGED = enum.auto()
    # Codes from here on also say which of the family's bounds was reached.
    AT_A_BOUNDARY = enum.auto()

    @classmethod
    def _missing_(cls, value: object) -> "Status":
        return cls.AT_A_BOUNDARY

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class Estimates(NamedTuple):
    """The fits of a batch, one sample along the last axis."""

    theta: Array
    cov: Array  # of the free parameters, in solver steps
    tuning: Array  # a row for each of the estimator's ``tuning_names``
    share: Array  # of the batch's rows that the model accounts for
    status: Array

    @classmethod
    def blank(cls, estimator: "Estimator", status: Array) -> "Estimates":
        model, tuned = estimator.model, len(estimator.tuning_names)
        shapes = (len(model.family.parameters),), (model.size, model.size), (tuned,), ()
        theta, cov, tuning, share = (np.full((*shape, len(status)), np.nan) for shape in shapes)
        return cls(theta, cov, tuning, share, status.copy())

    @property
    def found(self) -> Array:
        return self.status < int(Status.TOO_FEW_VALUES)

    def take(self, samples: Array) -> "Estimates":
        return Estimates(*[field[..., samples] for field in self])

    def put(self, samples: Array, other: "Estimates") -> None:
        for field, source in zip(self, other, strict=True):
            field[..., samples] = source


class Estimator(Protocol):
    """A method bound to a model."""

    @property
    def model(self) -> Model: ...

    @property
    def method(self) -> Any: ...

    @property
    def tuning_names(self) -> tuple[str, ...]: ...

    @property
    def tolerates_outside(self) -> bool:
        """Whether impossible values can be given weight 0."""

    @property
    def notices(self) -> Notice: ...

    def estimate(self, data: Prepared) -> Estimates:
        """Fit samples that have enough distinct values."""

    def refit(self, data: Prepared, original: Estimates) -> Estimates:
        """Fit resamples of one sample, with the tuning of its own fit."""

    def log_weights(self, y: Array, data: Prepared, fits: Estimates) -> Array:
        """Return the log of each working value's say, up to a constant; one sample a row."""

    def influence(self, y: Array, data: Prepared, fit: Estimates) -> Array:
        """Return the influence function of one fit at working values y, in solver steps."""

    def describe(self, fit: Estimates) -> str:
        """Return the method and its tuning in a few words."""
