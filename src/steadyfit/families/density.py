"""What the solver needs to know of a density: its derivatives, summed over rows or over itself."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Moments, TermsFormula, power_sums, to_moments, value_sums

# False during a search that reads only values; a density may then return 0 for its derivatives.
DERIVATIVES = ContextVar("derivatives", default=True)
# Keeps the information invertible where a parameter has no effect; its error is then huge.
LEAST_INFORMATION = 1e-9


@contextlib.contextmanager
def values_only() -> Iterator[None]:
    token = DERIVATIVES.set(False)
    try:
        yield
    finally:
        DERIVATIVES.reset(token)


class Escort(NamedTuple):
    """The model's own averages under the weights density^gamma, one entry a column."""

    log_mass: Array  # log E[kernel^gamma]
    score: Array
    score_cov: Array
    negative_hessian: Array


class Density(ABC):
    """A parametric density of working values.

    ``theta`` holds the parameters after their links, one parameter a row; ``y`` holds working
    values and broadcasts against each row of ``theta``. Derivatives are by ``theta``, measured in
    the family's ``units``, so that they do not depend on the units of the data.
    """

    name: str
    # True if the score has the same distribution at every theta, so one escort serves all.
    standardised = False
    # True if ``terms`` is a formula that Numba can compile.
    compilable = True
    # Maps y and ``constants`` to the log kernel, the score, and the upper triangle of minus the
    # score's derivative.
    terms: TermsFormula

    @abstractmethod
    def constants(self, theta: Array) -> Array:
        """Return what ``terms`` needs to know of ``theta``, one constant a row."""

    @abstractmethod
    def log_norm(self, theta: Array) -> Array:
        """Return the log density less the log kernel."""

    @abstractmethod
    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        """Return values and probabilities, one entry a row, that stand for the distribution."""

    def log_kernel(self, y: Array, theta: Array) -> Array:
        """Return the log density less ``log_norm``; minus infinity where y is impossible."""
        with np.errstate(all="ignore"):
            return np.fmax(self.terms(y, self.constants(theta))[0], -np.inf)

    def log_density(self, y: Array, theta: Array) -> Array:
        """Return the log density, or log probability, of working values."""
        return self.log_kernel(y, theta) + self.log_norm(theta)

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        """Return the model's averages under the weights density^gamma."""
        values, weights = self.nodes(theta, gamma)
        moments = self.moments(theta, gamma, values, weights, np.arange(len(gamma)), compiled)
        return Escort(
            np.log(moments.mass), moments.score, moments.score_cov, moments.negative_hessian
        )

    def sums(
        self,
        theta: Array,
        gamma: Array,
        values: Array,
        counts: Array | None,
        samples: Array,
        compiled: bool,
    ) -> Array:
        """Return the sums that one solver step needs; see ``power_sums``."""
        name = self.name if compiled and self.compilable else None
        shared = self.constants(theta)
        if name is None and not DERIVATIVES.get():
            return value_sums(self.terms, len(theta), shared, gamma, values, counts, samples)
        return power_sums(
            self.terms, len(theta), shared, gamma, values, counts, samples, kernel_name=name
        )

    def moments(
        self,
        theta: Array,
        gamma: Array,
        values: Array,
        counts: Array | None,
        samples: Array,
        compiled: bool,
    ) -> Moments:
        """Return ``sums`` as averages."""
        return to_moments(self.sums(theta, gamma, values, counts, samples, compiled), len(theta))
