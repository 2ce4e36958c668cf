"""Where values and parameters may lie, and how each such set is laid on the real line."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.special import exp, log1p

# Stands for log 0 where zero is a possible value: finite, yet far below any data.
_LOG_ZERO = -700.0


def _same(x: Array) -> Array:
    return x


@dataclass(frozen=True)
class Link:
    """A map from a parameter's range onto the real line, where the solver moves."""

    range: str
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of ``inverse``


UNBOUNDED = Link("a finite number", _same, _same, np.ones_like)
ABOVE_ZERO = Link("a positive number", np.log, np.exp, np.exp)


def _logit(x: Array) -> Array:
    inside = np.clip(x, 0.0, 1.0)
    with np.errstate(divide="ignore"):
        return np.log(inside / (1 - inside))


def _expit(y: Array) -> Array:
    return np.exp(np.minimum(y, 0.0)) / (1 + np.exp(-np.abs(y)))


def _expit_slope(y: Array) -> Array:
    odds = np.exp(-np.abs(y))
    return odds / np.square(1 + odds)


def _log1p_reciprocal(x: Array) -> Array:
    return np.log1p(1 / np.where((x > 0) & (x < np.inf), x, np.nan))


def _reciprocal_expm1(theta: Array) -> Array:
    with np.errstate(divide="ignore"):
        return 1 / np.expm1(np.maximum(theta, 0.0))


def _reciprocal_expm1_slope(theta: Array) -> Array:
    return -np.exp(theta) * _reciprocal_expm1(theta) ** 2


PROBABILITY = Link("a number between 0 and 1", _logit, _expit, _expit_slope)
# log(1 + 1/x), for a parameter whose infinite value is a family in its own right.
UP_TO_INFINITY = Link(
    "a positive number", _log1p_reciprocal, _reciprocal_expm1, _reciprocal_expm1_slope
)


@dataclass(frozen=True)
class Bound:
    """Where a search stops because the family has turned into something else.

    ``meaning`` completes "The ... fit ", and says what to do instead.
    """

    parameter: str
    side: int  # 1 for an upper bound, −1 for a lower
    theta: float  # after the link
    meaning: str
    # True if what it has turned into is a proper family, whose fit is then the answer.
    is_family: bool = False

    def reached(self, theta: Array) -> Array:
        return self.side * (theta - self.theta) >= 0

    def clip(self, theta: Array) -> Array:
        return (np.minimum if self.side > 0 else np.maximum)(theta, self.theta)


@dataclass(frozen=True)
class Support:
    """The values that a family allows, and the working scale on which it is fitted.

    ``to_working`` keeps NaN for missing values and sends impossible ones to infinity.
    ``log_slope`` is log dy/dx as a formula in the working value y; None if y is x itself.
    """

    description: str
    to_working: Callable[[Array], Array] = _same
    from_working: Callable[[Array], Array] = _same
    log_slope: Callable[[Real], Real] | None = None
    scale: str = ""  # the working scale in words
    discrete: bool = False

    def threshold(self, x: Array) -> Array:
        """Return working values that have the same probability below them as any real x."""
        return np.maximum(np.floor(x), -1.0) if self.discrete else self.to_working(x)


def _log(x: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(np.maximum(x, 0.0))


def _log_with_zero(x: Array) -> Array:
    return np.where(x == 0, _LOG_ZERO, _log(x))


def _exp_with_zero(y: Array) -> Array:
    return np.where(y <= _LOG_ZERO, 0.0, np.exp(y))


@formula
def _log_slope_of_log(y: Real) -> Real:
    return -y


@formula
def _log_slope_of_logit(y: Real) -> Real:
    return np.abs(y) + 2.0 * log1p(exp(-np.abs(y)))


def _whole_numbers(x: Array) -> Array:
    return np.where((x < 0) | (x > np.floor(x)), np.inf, x)


REAL = Support("finite values")
POSITIVE = Support("values above 0", _log, np.exp, _log_slope_of_log, "log x")
NONNEGATIVE = Support(
    "values of 0 or more", _log_with_zero, _exp_with_zero, _log_slope_of_log, "log x"
)
UNIT_INTERVAL = Support("values between 0 and 1", _logit, _expit, _log_slope_of_logit, "logit x")
COUNTS = Support("whole numbers of 0 or more", _whole_numbers, discrete=True)
