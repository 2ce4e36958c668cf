"""What a method must offer to fit one variable."""

from typing import Protocol

from steadyfit.data.rounding import Notice
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.methods import Method
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array


class Estimator(Protocol):
    """A method bound to a family."""

    @property
    def model(self) -> Spec: ...

    @property
    def method(self) -> Method: ...

    @property
    def tuning_names(self) -> tuple[str, ...]: ...

    @property
    def notices(self) -> Notice: ...

    def finish(self, data: Prepared, q: Array | None, start: Array | None) -> Estimates:
        """Fit samples that have enough distinct values; by default at its own q and start."""

    def log_weights(self, y: Array, data: Prepared, fits: Estimates) -> Array:
        """Return the log of each working value's say, up to a constant; one sample a row."""

    def influence(self, y: Array, data: Prepared, fit: Estimates) -> Array:
        """Return the influence function of one fit at working values y, in solver steps."""

    def describe(self, fit: Estimates) -> str:
        """Return the method and its tuning in a few words."""


def blank(estimator: Estimator, status: Array) -> Estimates:
    """Return room for this estimator's fits."""
    spec = estimator.model
    return Estimates.blank(
        len(spec.family.parameters), spec.size, len(estimator.tuning_names), status
    )
