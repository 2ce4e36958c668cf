"""Links for parameters with any range, and working scales for supports with any ends."""

import functools
import math
from dataclasses import dataclass

import numpy as np

from steadyfit.families.support import ABOVE_ZERO, NONNEGATIVE, POSITIVE, REAL, Link, Support
from steadyfit.numerics import Array, Real
from steadyfit.numerics.special import scipy_special

partial = functools.partial


def _whole(x: Array) -> Array:
    return np.where(x == np.floor(x), x, np.nan)


WHOLE = Link("a whole number", _whole, np.asarray, np.ones_like)
# For a shape that may have either sign: far from 0, steps are in proportion.
SIGNED = Link("a finite number", np.arcsinh, np.sinh, np.cosh)


def _log_gap(end: float, sign: float, x: Array) -> Array:
    return np.log(np.maximum(sign * (x - end), 0.0))


def _from_gap(end: float, sign: float, y: Array) -> Array:
    return end + sign * np.exp(y)


def _logit(low: float, high: float, x: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return _log_gap(low, 1, x) - _log_gap(high, -1, x)


def _from_logit(low: float, high: float, y: Array) -> Array:
    return low + (high - low) * scipy_special().expit(y)


def log_logistic(y: Real) -> Real:
    """Return the log of the derivative of the inverse logit."""
    return -np.abs(y) - 2 * np.log1p(np.exp(-np.abs(y)))


def _logit_slope(width: float, y: Array) -> Array:
    return width * np.exp(log_logistic(y))


def _log_slope_of_logit(width: float, y: Real) -> Real:
    return -log_logistic(y) - math.log(width)


def link_between(low: float, high: float) -> Link:
    """Return the link for a parameter that lies strictly between two numbers."""
    if math.isfinite(low) and math.isfinite(high):
        maps = partial(_logit, low, high), partial(_from_logit, low, high)
        return Link(f"between {low:g} and {high:g}", *maps, partial(_logit_slope, high - low))
    if math.isinf(low) and math.isinf(high):
        return SIGNED
    if low == 0:
        return ABOVE_ZERO
    end, sign, word = (low, 1, "above") if math.isfinite(low) else (high, -1, "below")
    maps = partial(_log_gap, end, sign), partial(_from_gap, end, sign)
    return Link(f"a number {word} {end:g}", *maps, partial(_from_gap, 0.0, sign))


def _working_above(base: Support, low: float, x: Array) -> Array:
    return base.to_working(x - low)


def _natural_above(base: Support, low: float, y: Array) -> Array:
    return base.from_working(y) + low


def values_above(low: float, *, closed: bool, hint: str) -> Support:
    base = NONNEGATIVE if closed else POSITIVE
    return Support(
        (f"values of {low:g} or more" if closed else f"values above {low:g}") + hint,
        partial(_working_above, base, low),
        partial(_natural_above, base, low),
        base.log_slope,
        f"log(x − {low:g})" if low else base.scale,
    )


def values_between(low: float, high: float, *, hint: str) -> Support:
    return Support(
        f"values between {low:g} and {high:g}{hint}",
        partial(_logit, low, high),
        partial(_from_logit, low, high),
        partial(_log_slope_of_logit, high - low),
        "logit x",
    )


@dataclass(frozen=True)
class _WholeNumbers(Support):
    def threshold(self, x: Array) -> Array:
        return np.floor(x)


def _whole_between(low: float, high: float, x: Array) -> Array:
    return np.where((x < low) | (x > high) | (x > np.floor(x)), np.inf, x)


def whole_numbers(low: float, high: float) -> Support:
    limits = f" of {low:g} or more" if math.isfinite(low) else ""
    limits = f" from {low:g} to {high:g}" if math.isfinite(high) else limits
    to_working = partial(_whole_between, low, high)
    return _WholeNumbers(f"whole numbers{limits}", to_working, REAL.from_working, discrete=True)
