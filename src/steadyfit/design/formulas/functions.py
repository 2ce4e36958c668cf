"""The functions that every formula may call."""

import functools
import numbers
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS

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


FUNCTIONS: dict[str, Any] = {
    **TRANSFORMS,
    **{name: _learning(name) for name in ("center", "scale", "standardize")},
    "bs": _learning("bs", "df", "knots", "degree"),
    **{name: _learning(name, "df", "knots") for name in ("cc", "cr", "cs")},
    "poly": _learning("poly", "degree"),
    "C": as_labels,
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
