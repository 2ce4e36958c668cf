"""A user's function as the fit sees it: of the free parameters alone, and of any rows."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.numerics import Array

_EPSILON = float(np.finfo(float).eps)
# A difference that moves the curve this many times less than is best is mostly rounding error, and
# one that moves it this many times more is a chord.
_TOO_SHORT, _TOO_LONG = 150.0, 700.0
_STEP_TRIES = 4


@dataclass(frozen=True, eq=False)
class Curve:
    """``x`` has one predictor a row, and ``theta`` the parameters that are not fixed."""

    f: Callable[..., Any]
    label: str
    names: tuple[str, ...]
    given: Array  # every parameter's start, or its fixed value
    free: Array  # the places of those that are fitted
    low: Array
    high: Array
    jac: Callable[..., Any] | None = None
    formula: str = ""  # of a named curve
    predictor: str = "x"  # its name, for plots
    epsilon: float = _EPSILON  # the precision of what f returns
    width: int = 1  # how many predictors there are
    flat: bool = True  # whether f takes its one predictor as a vector
    # If f ties its rows together, as a convolution does, this holds what it must always be called
    # on, and ``x`` has the rows' places in that.
    whole: tuple[Any] | None = None

    @property
    def free_names(self) -> list[str]:
        return [self.names[place] for place in self.free]

    @functools.cached_property
    def is_bounded(self) -> bool:
        return bool((self.low > -np.inf).any() or (self.high < np.inf).any())

    def within_bounds(self, theta: Array) -> Array:
        return theta.clip(self.low, self.high) if self.is_bounded else theta

    def full(self, theta: Array) -> Array:
        """Return all the parameters."""
        if len(theta) == len(self.given):
            return theta
        values = self.given.copy()
        values[self.free] = theta
        return values

    def describe(self, theta: Array) -> str:
        pairs = zip(self.names, self.full(theta), strict=True)
        return ", ".join(f"{name} = {value:.6g}" for name, value in pairs)

    def _call(self, function: Callable[..., Any], x: Array, theta: Array) -> Array:
        values = self.full(theta).flat
        if self.whole is None:
            return np.asarray(function(x[0] if self.flat else x, *values), float)
        found = np.asarray(function(self.whole[0], *values), dtype=float)
        return found[x[0].astype(np.intp)] if found.ndim else found

    def __call__(self, x: Array, theta: Array) -> Array:
        """Return the curve's height at each row; NaN where a search has left its domain."""
        try:
            if self.flat and self.whole is None and len(theta) == len(self.given):
                # Most of a small fit is spent here.
                heights = np.asarray(self.f(x[0], *theta.flat), float)
            else:
                heights = self._call(self.f, x, theta)
        except (ArithmeticError, ValueError):
            return np.full(x.shape[1], np.nan)
        return heights if heights.ndim else np.full(x.shape[1], heights)

    def slopes(self, x: Array, theta: Array, heights: Array, steps: Array) -> Array:
        """Return the derivatives, one parameter a row, by these ``steps`` if there is no jac."""
        if self.jac is not None:
            return self._call(self.jac, x, theta).T[self.free]
        moved, found = theta + steps, np.empty((len(theta), len(heights)))
        for place in range(len(theta)):
            point = theta.copy()
            point[place] = moved[place]
            np.subtract(self(x, point), heights, out=found[place])
        found /= (moved - theta)[:, None]
        return found

    def linearised(
        self, x: Array, theta: Array, heights: Array, steps: Array | None = None
    ) -> tuple[Array, Array]:
        """Return the derivatives and steps that suit them, whatever the parameters' units.

        ``steps`` are those that suited a point nearby.
        """
        top, bottom, root = float(heights.max()), float(heights.min()), self.epsilon**0.5
        level = max(top, -bottom) or 1.0
        span = max(top - bottom, root * level) if top > bottom else level
        best = root * level * (span / level) ** 0.5
        least = min(max(best / _TOO_SHORT, 1e4 * self.epsilon * level), best / 3)
        most = min(best * _TOO_LONG, max(1e-3 * span, 3 * best))
        sizes = root * np.where(theta == 0, 1.0, np.abs(theta)) if steps is None else np.abs(steps)
        for _ in range(_STEP_TRIES):
            steps = np.where(theta + sizes > self.high, -sizes, sizes) if self.is_bounded else sizes
            slopes = self.slopes(x, theta, heights, steps)
            moves = np.abs(slopes).max(axis=1) * sizes
            if all(least < move < most for move in moves.tolist()):
                return slopes, steps
            if self.jac is not None:
                break
            wanted = sizes * np.fmin(best / moves, np.where(np.isnan(moves), 1e-2, 1e6))
            wanted = wanted.clip(
                1e-14 * np.abs(theta), root**0.5 * np.maximum(np.abs(theta), level)
            )
            suits = ((moves > least) & (moves < most)) | ~(wanted > 0)
            sizes = np.where(suits, sizes, wanted)
        assert steps is not None
        return np.nan_to_num(slopes, False, 0.0, 0.0, 0.0), steps
