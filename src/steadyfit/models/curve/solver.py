"""Local fits of a curve: MINPACK for the long way from a start, then reweighted Gauss-Newton."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.noise import LEAST_MEAN, Noise, deviance_residuals
from steadyfit.numerics import Array

_FAR = 1e150
_ROUNDING = 45.0  # times the precision of the curve
# Differences cannot tell an eigenvalue of the derivatives' correlations below this from 0.
_SINGULAR = 1e-13
_DAMPINGS = (0.0, *10.0 ** np.arange(-10, 5))
# Rounding may stop a descent this many standard errors from the bottom.
_NEAR_ENOUGH = 0.05


@functools.cache
def _scipy() -> Any:
    """These imports are slow, and every command loads this module."""
    import scipy.linalg
    import scipy.optimize

    return scipy


@dataclass(frozen=True, eq=False)
class Problem:
    """A curve and the rows that it is to be fitted to."""

    curve: Curve
    x: Array
    y: Array
    sigma: Array
    mass: Array
    counts: bool
    correlation: Array | None = None  # the lower root of the rows' correlations

    @classmethod
    def of(cls, curve: Curve, block: Block, counts: bool, order: Array | None = None) -> "Problem":
        """A curve's block holds each row's sigma in the place of its trials."""
        mass = block.mass
        whole = cls(curve, block.x, block.y, block.trials, mass, counts)
        if order is not None:
            return whole.take(order[mass[order] > 0])
        return whole if mass.all() else whole.take(np.flatnonzero(mass))

    def take(self, rows: Array) -> "Problem":
        parts = self.x.take(rows, axis=1), self.y[rows], self.sigma[rows], self.mass[rows]
        return Problem(self.curve, *parts, self.counts)

    def weighted(self, weights: Array) -> "Problem":
        return replace(self, mass=self.mass * weights)

    @functools.cached_property
    def least_scale(self) -> float:
        """Any less scatter is rounding error."""
        sizes = np.abs(self.y / self.sigma)[:: 1 + len(self.y) // 1000]
        place = 3 * len(sizes) // 4
        return (
            _ROUNDING
            * self.curve.epsilon
            * float(np.partition(sizes, place)[place] or sizes.max() or 1.0)
        )

    @functools.cached_property
    def untied(self) -> Array | slice:
        """The rows that show the scatter; those clipped or rounded onto one value do not."""
        ordered, n = np.sort(self.y), len(self.y)
        run = max(int(policy.TIED_SHARE * n), 2)
        tied = ordered[run:][ordered[run:] == ordered[:-run]]
        if self.counts or not len(tied):
            return slice(None)
        rows = np.flatnonzero(~np.isin(self.y, tied))
        return rows if len(rows) > len(self.curve.free) + 1 else slice(None)

    @property
    def is_plain(self) -> bool:
        return not self.counts and self.correlation is None

    def residuals(self, heights: Array) -> Array:
        if self.counts:
            return deviance_residuals(self.y, heights)
        return self.whitened((self.y - heights) / self.sigma)

    def whitened(self, values: Array) -> Array:
        if self.correlation is None:
            return values
        solve = _scipy().linalg.solve_triangular
        return solve(self.correlation, values.T, lower=True, check_finite=False).T

    def spread(self, heights: Array) -> Array:
        """Return each row's standard deviation, up to the noise's scale and shape."""
        return np.sqrt(np.maximum(heights, LEAST_MEAN)) if self.counts else self.sigma


def least_squares(problem: Problem, start: Array, tolerance: float, calls: int) -> Array:
    """Return where SciPy's solvers get to from a start, in about ``calls`` for each parameter."""
    curve, x, roots, optimize = problem.curve, problem.x, np.sqrt(problem.mass), _scipy().optimize
    bounded, refused = curve.is_bounded, []
    if len(roots) < len(start):
        return start

    is_plain, y, weights = problem.is_plain, problem.y, roots / problem.sigma

    def residuals(theta: Array) -> Array:
        if bounded and ((theta < curve.low) | (theta > curve.high)).any():
            refused.append(True)
            return _FAR + 0 * roots
        heights = curve(x, theta)
        gaps = (y - heights) * weights if is_plain else problem.residuals(heights) * roots
        return gaps if gaps.dot(gaps) < _FAR else np.fmin(np.fmax(gaps, -_FAR), _FAR)

    budget = calls * (len(start) + 1)
    # full_output turns MINPACK's warnings into a code. Convergence is judged later, by `settle`.
    found = optimize.leastsq(
        residuals,
        start,
        full_output=True,
        ftol=tolerance,
        xtol=1e-12,
        maxfev=budget,
        factor=1.0,
        epsfcn=curve.epsilon,
    )[0]
    if not np.isfinite(found).all():
        return start
    if refused and np.abs(residuals(found)).max() < _FAR:
        ends = curve.low, curve.high
        found = optimize.least_squares(
            residuals, found, bounds=ends, x_scale="jac", ftol=tolerance, gtol=None, max_nfev=calls
        ).x
    return found


class Information(NamedTuple):
    """The weighted products of the derivatives, as the eigenvectors of their correlations."""

    values: Array
    axes: Array  # in the parameters' units
    vectors: Array

    @classmethod
    def of(cls, products: Array) -> "Information":
        units = np.sqrt(products.diagonal())[:, None]
        correlations = products / units / units.T
        if not math.isfinite(correlations.sum()):
            units = np.where((units > 0) & (units < np.inf), units, np.inf)
            correlations = np.where(np.isfinite(correlations), correlations, 0.0)
        values, vectors, _ = _scipy().linalg.lapack.dsyev(correlations)
        values[values <= _SINGULAR] = np.inf
        return cls(values, vectors / units, vectors)

    @property
    def inverse(self) -> Array:
        return (self.axes / self.values) @ self.axes.T

    @property
    def lost(self) -> Array:
        """Which parameters can move, alone or together, and leave the curve as it is."""
        return np.square(self.vectors) @ np.isinf(self.values) > 1e-6


class Settled(NamedTuple):
    theta: Array
    noise: Noise
    converged: bool
    heights: Array
    say: Array  # each row's density over the greatest, to the power gamma
    slopes: Array  # of each row's residual, in units of the noise's scale
    steps: Array
    information: Information


def settle(
    problem: Problem,
    theta: Array,
    noise: Noise,
    gamma: float,
    tolerance: float,
    most: int,
    *,
    weighted: bool = True,
) -> Settled:
    """Solve the corrected Lq equations, to ``tolerance`` standard errors in ``most`` steps.

    Unless ``weighted``, the shape of the noise decides only how unlikely each row is.
    """
    curve, x, mass, scale = problem.curve, problem.x, problem.mass, noise.scale
    heights, converged, say, first = curve(x, theta), False, np.ones(len(mass)), 0
    steps, close, bounded, gaps = None, False, curve.is_bounded, problem.residuals(heights)
    for _ in range(most):
        shape, before = noise.shape(heights), scale
        scale, say = _scale_and_say(problem, gaps / shape, scale, gamma)
        unit = scale
        if noise.power and not weighted:
            unit, shape = scale * float(np.mean(shape)), 1.0
        residuals = gaps / shape
        # After so short a step, only the scale is still on its way.
        if not close:
            tangent, steps = curve.linearised(x, theta, heights, steps)
        spread, weights = problem.spread(heights) * shape, mass * say
        slopes = problem.whitened(tangent / spread)
        counted = slopes * weights
        products = counted @ slopes.T
        pull = counted @ ((problem.y - heights) / spread if problem.counts else residuals)
        local = information = Information.of(products)
        if bounded and (held := np.where(pull < 0, theta <= curve.low, theta >= curve.high)).any():
            local = Information.of(products * np.outer(~held, ~held))
        along = pull @ local.axes
        distance = np.sqrt(along @ (along / local.values)) / unit
        close = bool(distance < tolerance)
        converged = close and (not gamma or abs(scale / before - 1) < tolerance)
        cost = weights @ np.fmin(residuals * residuals, _FAR**2)
        for tried in range(1) if close else range(first, len(_DAMPINGS)):
            step = local.axes @ (along / (local.values + _DAMPINGS[tried]))
            trial = curve.within_bounds(theta + step)
            moved = curve(x, trial)
            if weights @ np.square((left := problem.residuals(moved)) / shape) < cost:
                theta, heights, gaps, first = trial, moved, left, max(tried - 3, 0)
                break
        else:
            if not close:
                rounding = np.sqrt(len(mass)) * problem.least_scale / unit
                converged = bool(distance < _NEAR_ENOUGH + rounding)
                break
        if converged:
            break
    assert steps is not None
    noise = Noise(scale, noise.power, noise.knee)
    return Settled(theta, noise, converged, heights, say, slopes, steps, information)


def _scale_and_say(
    problem: Problem, residuals: Array, scale: float, gamma: float
) -> tuple[float, Array]:
    """Move the scale toward its own equation, less the degrees of freedom that the curve uses."""
    squares, fitted = np.fmin(residuals * residuals, _FAR**2), len(problem.curve.free)
    least = 1.0 if problem.counts else problem.least_scale
    if not gamma:
        variance = problem.mass @ squares / max(problem.mass.sum() - fitted, 1.0)
        return max(float(np.sqrt(variance)), least), np.ones(len(squares))
    some, mass = squares[problem.untied], problem.mass[problem.untied]
    weighted, used = mass * some, fitted / math.sqrt(1 + abs(gamma))
    for _ in range(3):
        say = np.exp(some * (-0.5 * gamma / scale**2))
        spare = max(say.dot(mass) - used, 0.5)
        scale = max(math.sqrt((1 + gamma) * say.dot(weighted) / spare), least)
    return scale, np.exp(squares * (-0.5 * gamma / scale**2))
