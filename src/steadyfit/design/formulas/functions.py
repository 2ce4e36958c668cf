"""The functions that every formula may call."""

import functools
import numbers
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

from steadyfit.data.record import Intervals
from steadyfit.design.censoring import surv
from steadyfit.design.formulas.variables import as_variable
from steadyfit.design.width import check_width


@dataclass(frozen=True, eq=False)
class Labels:
    """A factor's values, and how the formula asks for them to be coded."""

    codes: Any
    levels: list[Any]
    contrasts: Any = None
    declared: list[Any] | None = None
    spans_intercept: bool = True


def as_labels(
    data: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True
) -> Labels:
    if isinstance(levels, Sized):
        check_width(len(levels) - 1, " for the levels of a factor")
    factor = pd.Categorical(as_variable(data))
    found = factor.categories.tolist()
    if isinstance(factor.categories, pd.DatetimeIndex):
        found = list(map(_day_or_time, found))
    declared = None if levels is None else list(levels)
    return Labels(factor.codes, found, contrasts, declared, spans_intercept)


def _day_or_time(moment: Any) -> Any:
    return moment.date() if moment.tz is None and moment == moment.normalize() else moment


def _hashed(data: Any, levels: int, contrasts: Any = None, spans_intercept: bool = False) -> Labels:
    buckets = np.asarray(TRANSFORMS["hashed"](data, levels))
    return as_labels(buckets, contrasts, levels=range(levels), spans_intercept=spans_intercept)


def _learning(name: str, *sizes: str) -> Callable[..., Any]:
    """Guard a transform that keeps constants. ``sizes`` name its leading arguments."""
    transform = TRANSFORMS[name]

    def apply(data: Any, *arguments: Any, _state: dict[str, Any], **options: Any) -> Any:
        given = dict(zip(sizes, arguments, strict=False)) | options
        for size in map(given.get, sizes):
            if isinstance(size, Sized | numbers.Real):
                check_width(len(size) if isinstance(size, Sized) else int(size), f" for {name}()")  # type: ignore[call-overload]
        values = np.asarray(as_variable(data) if np.ndim(data) == 1 else data)
        if values.dtype.kind not in "biuf":
            raise TypeError(f"{name}() needs numbers, and not text or dates")
        values = values.astype(float, copy=False)
        finite = np.isfinite(values).all(axis=tuple(range(1, values.ndim)))
        if not _state and not finite.all():
            if not finite.any():
                raise ValueError("no value is a finite number")
            # One NaN would otherwise make the mean, and so every row, NaN.
            transform(values[finite], *arguments, _state=_state, **options)
        return transform(values, *arguments, _state=_state, **options)

    apply.__is_stateful_transform__ = True  # type: ignore[attr-defined]
    return apply


def _natural_spline(
    data: Any, df: int | None = None, knots: Any = None, *, _state: dict[str, Any]
) -> dict[int, Any]:
    """R's ``ns``, with the same knots and basis: cubic between the knots, and straight beyond."""
    from scipy.interpolate import BSpline

    x = np.asarray(as_variable(data))
    if x.dtype.kind not in "biuf":
        raise TypeError("ns() needs numbers, and not text or dates")
    if not _state:
        size = np.size(knots) + 1 if knots is not None else 1 if df is None else df
        if not (isinstance(size, numbers.Integral) and int(size) >= 1):
            raise ValueError("df must be a whole number of 1 or more")
        check_width(int(size), " for ns()")
        if not (seen := x[np.isfinite(x)].astype(float)).size:
            raise ValueError("no value is a finite number")
        inner = (
            np.quantile(seen, np.linspace(0, 1, int(size) + 1)[1:-1]) if knots is None else knots
        )
        places = np.r_[seen.min(), np.sort(np.ravel(inner)), seen.max()]
        if not (np.diff(places) > 0).all():
            raise ValueError("the knots must differ, and lie within the values. Use fewer")
        _state["knots"] = np.pad(places, 3, mode="edge")
    places = _state["knots"]
    splines = BSpline(places, np.eye(len(places) - 4)[:, 1:], 3)
    straight = np.linalg.qr(splines(places[[0, -1]], 2).T, mode="complete")[0][:, 2:]
    inside = x.clip(places[0], places[-1])
    basis = (splines(inside) + (x - inside)[:, None] * splines(inside, 1)) @ straight
    return dict(enumerate(basis.T, 1))


_natural_spline.__is_stateful_transform__ = True  # type: ignore[attr-defined]

FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: _learning(name) for name in ("center", "scale", "standardize")},
    "bs": _learning("bs", "df", "knots", "degree"),
    **{name: _learning(name, "df", "knots") for name in ("cc", "cr", "cs")},
    "poly": _learning("poly", "degree"),
    "C": as_labels,
    "Intervals": Intervals,
    "Surv": surv,
    "ns": _natural_spline,
    "hashed": _hashed,
    "offset": np.asarray,
    "abs": np.abs,
    # Formulaic's own is x**10.
    "exp10": functools.partial(np.power, 10.0),
    "log1p": np.log1p,
    "sqrt": np.sqrt,
}
# Q("name") is resolved when a formula is read.
del FUNCTIONS["Q"]
