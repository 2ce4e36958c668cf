"""Curves that find their own start."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.numerics import Array

_MOST_ROWS, _GUESSES = 300, 3


def exponential_decay(x: Array, amplitude: float, rate: float, baseline: float) -> Array:
    return amplitude * np.exp(-rate * x) + baseline


def exponential_growth(x: Array, amplitude: float, rate: float) -> Array:
    return amplitude * np.exp(rate * x)


def power_law(x: Array, amplitude: float, exponent: float) -> Array:
    return amplitude * x**exponent


def michaelis_menten(x: Array, vmax: float, km: float) -> Array:
    return vmax * x / (km + x)


def logistic(x: Array, bottom: float, top: float, midpoint: float, slope: float) -> Array:
    return bottom + (top - bottom) / (1 + np.exp(slope * (midpoint - x)))


def dose_response(x: Array, bottom: float, top: float, ec50: float, hill: float) -> Array:
    return bottom + (top - bottom) / (1 + (ec50 / x) ** hill)


def gaussian(x: Array, height: float, center: float, sd: float, baseline: float) -> Array:
    return height * np.exp(-0.5 * ((x - center) / sd) ** 2) + baseline


def lorentzian(x: Array, height: float, center: float, hwhm: float, baseline: float) -> Array:
    return height / (1 + ((x - center) / hwhm) ** 2) + baseline


def _span(x: Array) -> float:
    return float(x[-1] - x[0]) or 1.0


def _both_signs(values: Array) -> Array:
    return np.r_[values, -values]


def _places(x: Array, count: int) -> Array:
    return np.unique(np.quantile(x, np.linspace(0, 1, count)))


def _doses(x: Array) -> Array:
    sizes = np.abs(x[x != 0]) if x.any() else np.ones(1)
    return np.geomspace(sizes.min() / 2, 4 * sizes.max(), 16)


def _rates(x: Array) -> dict[str, Array]:
    return {"rate": _both_signs(np.geomspace(0.1, 100, 16)) / _span(x)}


def _peaks(width: str) -> Callable[[Array], dict[str, Array]]:
    return lambda x: {"center": _places(x, 60), width: np.geomspace(0.002, 0.5, 9) * _span(x)}


class Named(NamedTuple):
    """The curve is linear in every parameter that its ``grid`` leaves out."""

    f: Callable[..., Array]
    formula: str
    grid: Callable[[Array], dict[str, Array]]
    positive: tuple[str, ...] = ()
    least_x: float = -np.inf

    def guesses(
        self, x: Array, y: Array, names: tuple[str, ...], fixed: Mapping[str, float]
    ) -> Array:
        """Return the best points of the grid, one a row, with all the parameters."""
        order = np.lexsort((y, x)) if len(x) < _MOST_ROWS**2 else x.argsort()
        x, y = x[order], y[order]
        if (width := len(x) // _MOST_ROWS) > 1:
            x, y = (np.median(v[: len(v) // width * width].reshape(-1, width), 1) for v in (x, y))
        elif len(x) > 3 * len(names):
            y = np.pad(np.median([y[:-2], y[1:-1], y[2:]], axis=0), 1, "edge")
        grid: dict[str, Any] = self.grid(x) | {name: [value] for name, value in fixed.items()}
        if "center" in grid and "center" not in fixed:
            # A narrow peak falls between the points of any grid.
            grid["center"] = np.r_[grid["center"], x[y.argmin()], x[y.argmax()]]
        points = dict(zip(grid, np.array([*itertools.product(*grid.values())]).T, strict=True))
        held, linear = (
            {k: v[:, None] for k, v in points.items()},
            [n for n in names if n not in grid],
        )
        rest = self.f(x, **held, **dict.fromkeys(linear, 0.0))
        errors = y - rest
        if linear:
            units = [self.f(x, **held, **{n: float(n == k) for n in linear}) - rest for k in linear]
            columns, target = (
                np.nan_to_num(np.stack(units, 1), False, 0, 0, 0),
                np.nan_to_num(errors),
            )
            sizes = np.abs(columns).max(axis=2, keepdims=True).clip(1e-300)
            columns, weights = columns / sizes, np.ones_like(target)
            # A few steps toward least absolute deviations.
            for _ in range(4):
                weighted = columns * weights[:, None]
                products = weighted @ columns.mT + 1e-9 * np.eye(len(linear))
                values = np.linalg.solve(products, weighted @ target[..., None])
                errors = target - (values * columns).sum(axis=1)
                weights = 1 / (
                    0.3 + np.nan_to_num(np.abs(errors) / np.abs(errors).mean(1)[:, None])
                )
            points |= dict(zip(linear, (values / sizes)[..., 0].T, strict=True))
        errors = y - self.f(x, **{name: values[:, None] for name, values in points.items()})
        costs = np.fmin(np.abs(errors).sum(axis=1), np.inf)
        if "top" in points and (points["top"] >= points["bottom"]).any():
            # Swapping the ends and the sign of the slope gives the same curve.
            costs[points["top"] < points["bottom"]] = np.inf
        return np.array([points[name] for name in names]).T[costs.argsort()[:_GUESSES]]


_SLOPES = _both_signs(np.array([0.5, 1.0, 2.0, 4.0]))
CURVES = {
    named.f.__name__: named
    for named in (
        Named(exponential_decay, "amplitude·exp(−rate·x) + baseline", _rates),
        Named(exponential_growth, "amplitude·exp(rate·x)", _rates),
        Named(
            power_law,
            "amplitude·x^exponent",
            lambda _: {"exponent": _both_signs(np.geomspace(0.1, 6, 14))},
            least_x=0.0,
        ),
        Named(michaelis_menten, "vmax·x / (km + x)", lambda x: {"km": _doses(x)}, ("km",), 0.0),
        Named(
            logistic,
            "bottom + (top − bottom) / (1 + exp(−slope·(x − midpoint)))",
            lambda x: {"midpoint": _places(x, 13), "slope": 8 * _SLOPES / _span(x)},
        ),
        Named(
            dose_response,
            "bottom + (top − bottom) / (1 + (ec50 / x)^hill)",
            lambda x: {"ec50": _doses(x), "hill": _SLOPES},
            ("ec50",),
            0.0,
        ),
        Named(gaussian, "height·exp(−((x − center) / sd)² / 2) + baseline", _peaks("sd"), ("sd",)),
        Named(
            lorentzian,
            "height / (1 + ((x − center) / hwhm)²) + baseline",
            _peaks("hwhm"),
            ("hwhm",),
        ),
    )
}


def named_curve(name: str) -> Named:
    """Return the curve of this name, in any case and with any separator."""
    key = name.strip().lower().replace("-", "_").replace("–", "_").replace(" ", "_")
    if key not in CURVES:
        raise ValueError(unknown_name("curve", name, CURVES))
    return CURVES[key]
