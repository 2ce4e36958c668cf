"""Integrals, tail probabilities and quantiles of a law, from its density alone.

The support is laid on the real line t, and nodes are evenly spaced in u, where
t = centre + width · sinh(3 sinh(u/3)). They are dense in the bulk and reach far enough for a
Cauchy's tails, and the trapezoid rule on them is exact to about 1e-10 for a smooth density.
"""

import functools

import numpy as np

from steadyfit.families.generic.law import Law
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_REACH = 8.6
_MOST_ZOOMS = 60
# Beyond this share on the outermost nodes, the integral is taken to diverge.
_MOST_AT_RIM = 1e-3
_REMOTE = 1e-10
_GAUSS_POINTS, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(6)
_QUARTILES = np.array([0.25, 0.5, 0.75])


class Grid:
    """Nodes for each column of ``shapes``. Columns with no finite integral hold NaN.

    With a ``window`` of a low and a high z for each column, they cover only that part of the law.
    """

    def __init__(self, law: Law, shapes: Array, window: Array | None = None) -> None:
        self.law, self.shapes = law, shapes
        count = shapes.shape[1]
        self.low, self.high = law.ends(shapes)
        if window is not None:
            self.low, self.high = np.maximum(self.low, window[0]), np.minimum(self.high, window[1])
        self.centre, self.width = np.zeros(count), np.ones(count)
        self._u, self._step = np.linspace(-_REACH, _REACH, 689 if law.kinked else 173, retstep=True)
        self.z, self.weights, self.logs = np.full((3, count, len(self._u)), np.nan)
        self.log_total = np.full(count, np.nan)
        rows = np.flatnonzero(self.low < self.high)
        for _ in range(_MOST_ZOOMS):
            if rows.size:
                rows = self._zoom(rows)
        lost = ~(self._at_rim() < _MOST_AT_RIM)
        lost[rows] = True
        lost |= (self.weights.max(axis=1) > 0.5) | (np.abs(self.log_total) > 1e100)
        if law.normalised and window is None:
            lost |= ~(np.abs(self.log_total) < 0.05)
        self.log_total[lost] = self.weights[lost] = np.nan

    def _at_rim(self) -> Array:
        """Return the weight of the last nodes before the numbers overflow, underflow or end."""
        live, rows = np.isfinite(self.z) & (self.z != self.low[:, None]), np.arange(len(self.z))
        first, last = live.argmax(axis=1), -1 - live[:, ::-1].argmax(axis=1)
        # At an end other than 0, rounding stops the nodes long before the integral has settled.
        bottom = np.isinf(self.low) | (self.low == 0)
        return self.weights[rows, first] * bottom + self.weights[rows, last] * np.isinf(self.high)

    def _zoom(self, rows: Array) -> Array:
        """Place the nodes, then aim them at the bulk; return the rows that were far off."""
        t, z, log_slope = self._place(self._u, rows[:, None])
        logs = self._log_density(z, rows[:, None])
        terms = logs + log_slope
        peak = terms.max(axis=1, keepdims=True)
        weights = np.exp(terms - peak)
        total = weights.sum(axis=1)
        weights /= total[:, None]
        self.z[rows], self.weights[rows], self.logs[rows] = z, weights, logs
        self.log_total[rows] = peak[:, 0] + np.log(total * self._step)
        first, middle, third = _interpolate(t, weights, _QUARTILES)
        width, before = (third - first) / 1.35, self.width[rows]
        off = np.abs(np.log(width / before)) > 0.4
        off |= np.abs(middle - self.centre[rows]) > 0.6 * width
        off &= np.isfinite(width) & (width > 0)
        self.centre[rows[off]], self.width[rows[off]] = middle[off], width[off]
        return rows[off]

    def _place(self, u: Array, rows: Array) -> tuple[Array, Array, Array]:
        """Return t, z and log dz/du."""
        inner, width = 3 * np.sinh(u / 3), self.width[rows]
        t = self.centre[rows] + width * np.sinh(inner)
        z, log_slope = _from_line(t, self.low[rows], self.high[rows])
        return t, z, log_slope + np.log(np.cosh(inner) * np.cosh(u / 3)) + np.log(width)

    def _log_density(self, z: Array, rows: Array) -> Array:
        # A node that has been rounded onto an end stands for nothing.
        ends = self.low[rows], self.high[rows]
        strictly = np.where((z > ends[0]) & (z < ends[1]), z, np.nan)
        logs = self.law.log_density(strictly, self.shapes[:, rows], ends)
        return np.where(logs < np.inf, logs, -np.inf)

    def rough_quantiles(self, p: Array) -> Array:
        """Return quantiles to within about 1% of the spread, one probability a row."""
        u = _interpolate(np.broadcast_to(self._u, self.z.shape), self.weights, p)
        return self._place(u, np.arange(len(self.z)))[1]

    @functools.cached_property
    def quartiles(self) -> Array:
        return self.rough_quantiles(_QUARTILES)

    def _mass(self, start: Array, end: Array, rows: Array) -> Array:
        """Return the unnormalised probability between two values of u in one cell."""
        half = 0.5 * (end - start)
        u = (start + half)[..., None] + half[..., None] * _GAUSS_POINTS
        return np.abs(half) * (self._by_u(u, rows[..., None]) @ _GAUSS_WEIGHTS)

    def _by_u(self, u: Array, rows: Array) -> Array:
        _, z, log_slope = self._place(u, rows)
        return np.exp(self._log_density(z, rows) + log_slope - self.log_total[rows])

    @functools.cached_property
    def _running(self) -> Array:
        """The probability below each node, then that above each node from the top down."""
        cells = self._mass(self._u[:-1], self._u[1:], np.arange(len(self.z))[:, None])
        running = np.zeros((2, *self.z.shape))
        running[:, :, 1:] = np.cumsum([cells, cells[:, ::-1]], axis=2)
        return running

    def _tail(self, side: Array, v: Array, rows: Array) -> Array:
        """Return the lower tail at u = v for side 0, and the upper at u = −v for side 1."""
        cell = np.nan_to_num((v + _REACH) / self._step).astype(np.intp).clip(0, len(self._u) - 1)
        sign, running = 1 - 2 * side, self._running
        part = self._mass(sign * self._u[cell], sign * v, rows)
        return (running[side, rows, cell] + part) / running[0, rows, -1]

    def tails(self, z: Array, rows: Array) -> tuple[Array, Array]:
        """Return P(Z ≤ z) and P(Z > z)."""
        t = _to_line(z, self.low[rows], self.high[rows])
        u = 3 * np.arcsinh(np.arcsinh((t - self.centre[rows]) / self.width[rows]) / 3)
        tail = self._tail((u > 0).astype(np.intp), np.maximum(-np.abs(u), -_REACH), rows)
        tail = np.where(np.isnan(u), np.nan, tail)
        return np.where(u > 0, 1 - tail, tail), np.where(u > 0, tail, 1 - tail)

    def quantile(self, p: Array, rows: Array, *, upper: bool) -> Array:
        """Return the z with probability p below it, or above it."""
        p, rows = np.broadcast_arrays(p, rows)
        side, p = ((p > 0.5) != upper).astype(np.intp), np.minimum(p, 1 - p)
        sign, total = 1 - 2 * side, self._running[0, rows, -1]
        cell = last_below(self._running, (side, rows), p * total)
        least, most = self._u[cell], self._u[cell] + self._step
        v = 0.5 * (least + most)
        going, before = p > 0, np.inf
        for _ in range(40):
            tail = self._tail(side, v, rows)
            error = np.log(tail / p)
            least, most = np.where(error < 0, v, least), np.where(error < 0, most, v)
            # Beside an end, or where the tail underflows, rounding keeps the error from shrinking.
            stuck = (p < _REMOTE) & ~(np.abs(error) < 0.5 * before)
            going, before = going & (np.abs(error) > 1e-11) & ~stuck, np.abs(error)
            if not going.any():
                break
            newton = v - error * tail * total / self._by_u(sign * v, rows)
            newton = np.where((newton > least) & (newton < most), newton, 0.5 * (least + most))
            v = np.where(going, newton, v)
        z = self._place(sign * v, rows)[1] + 0 * p * total
        return np.where(p == 0, np.where(side, self.high[rows], self.low[rows]), z)


def last_below(table: Array, index: tuple[Array, ...], target: Array) -> Array:
    """Return the last place but one at most, in each increasing row, that is below the target."""
    low = np.zeros(target.shape, dtype=np.intp)
    high = low + table.shape[-1] - 1
    for _ in range(table.shape[-1].bit_length()):
        middle = (low + high) // 2
        below = table[(*index, middle)] < target
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return low


def _interpolate(values: Array, weights: Array, p: Array) -> Array:
    running, rows = np.cumsum(weights, axis=1) - 0.5 * weights, np.arange(len(values))
    after = (running < p[:, None, None]).sum(axis=2).clip(1, values.shape[1] - 1)
    before = running[rows, after - 1]
    part = ((p[:, None] - before) / (running[rows, after] - before)).clip(0, 1)
    return values[rows, after - 1] + part * (values[rows, after] - values[rows, after - 1])


def _from_line(t: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Return z and log dz/dt."""
    floor, ceiling = np.isfinite(low), np.isfinite(high)
    z, log_slope = t, np.zeros_like(t)
    if floor.any():
        z, log_slope = np.where(floor, low + np.exp(t), z), np.where(floor, t, log_slope)
    if ceiling.any():
        z, log_slope = np.where(ceiling, high - np.exp(-t), z), np.where(ceiling, -t, log_slope)
    if (both := floor & ceiling).any():
        gap = (high - low) * scipy_special().expit(-np.abs(t))
        z = np.where(both, np.where(t < 0, low + gap, high - gap), z)
        inner = np.log(high - low) - np.abs(t) - 2 * np.log1p(np.exp(-np.abs(t)))
        log_slope = np.where(both, inner, log_slope)
    return z, log_slope


def _to_line(z: Array, low: Array, high: Array) -> Array:
    floor, ceiling, z = np.isfinite(low), np.isfinite(high), np.clip(z, low, high)
    t = np.where(floor, np.log(z - low), 0.0) - np.where(ceiling, np.log(high - z), 0.0)
    return np.where(floor | ceiling, t, z)
