"""A curve's parameters: their names, starts, bounds and fixed values."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from steadyfit.display import plural
from steadyfit.errors import unknown_name
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.named import Named, named_curve
from steadyfit.numerics import Array
from steadyfit.voice import option


class Request(NamedTuple):
    """A curve as it was asked for, before it meets any rows."""

    curve: Curve
    named: Named | None
    guessed: Array  # which parameters the user gave a start or a fixed value

    @classmethod
    def of(
        cls, f: Any, p0: Any, bounds: Any, fixed: Mapping[str, float] | None, jac: Any
    ) -> "Request":
        named = named_curve(f) if isinstance(f, str) else None
        f = named.f if named else f
        if not callable(f):
            raise TypeError(f"f must be a function f(x, a, b, ...) or a curve's name, not {f!r}.")
        by_name = isinstance(p0, Mapping)
        values = None if p0 is None or by_name else _numbers("p0", p0).ravel()
        names = _names(f, None if values is None else len(values))
        starts = {} if values is None else dict(zip(names, values, strict=True))
        fixed = dict(fixed or {})
        starts |= (dict(p0) if by_name else {}) | fixed
        low, high = _bounds(bounds, names, named.positive if named else ())
        # As in SciPy: 1, or a point inside the bounds.
        inside = np.where(np.isfinite(low), low + 1, np.where(np.isfinite(high), high - 1, 1.0))
        given = np.where(np.isfinite(high - low), (low + high) / 2, inside)
        for name, value in starts.items():
            place = _place(name, names)
            given[place] = _numbers(name, value)
            if not (math.isfinite(given[place]) and low[place] <= given[place] <= high[place]):
                raise ValueError(
                    f"The {'fixed value' if name in fixed else 'start'} {name} = {given[place]:g} "
                    f"must be finite and within its bounds, {low[place]:g} to {high[place]:g}. "
                    "Change it or the bounds."
                )
        free = np.array([place for place, name in enumerate(names) if name not in fixed], np.intp)
        if not len(free):
            raise ValueError(f"Every parameter is fixed. Leave one out of {option('fixed')}.")
        label = getattr(f, "__name__", "f").replace("<lambda>", "f")
        jac = jac if callable(jac) else None
        curve = Curve(
            f, label, names, given, free, low[free], high[free], jac, named.formula if named else ""
        )
        return cls(curve, named, np.array([name in starts for name in names]))


def _numbers(name: str, values: Any) -> Array:
    try:
        return np.asarray(values, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be numeric, not {values!r}.") from None


def _place(name: str, names: tuple[str, ...]) -> int:
    if name not in names:
        raise ValueError(unknown_name("parameter", name, names))
    return names.index(name)


def _names(f: Callable[..., Any], count: int | None) -> tuple[str, ...]:
    """Return the names of f's arguments after x; those of ``*args`` are numbered."""
    names, needed, rest = _arguments(f)
    if count is None:
        if not names:
            raise ValueError("f names no parameters after x. Write f(x, a, b), or give p0.")
        return tuple(names)
    if count < needed or (count > len(names) and not rest):
        raise ValueError(
            f"p0 has {plural(count, 'value')}, but f takes {len(names)} after x "
            f"({', '.join(names)}). Give one for each."
        )
    return (*names[:count], *(f"{rest}{place}" for place in range(count - len(names))))


def _arguments(f: Callable[..., Any]) -> tuple[list[str], int, str | None]:
    """Return the names after x, how many of them have no default, and the name of ``*args``."""
    if inspect.isfunction(f) and not vars(f) and not f.__code__.co_flags & inspect.CO_VARARGS:
        # A signature takes as long as a step of the fit.
        names = list(f.__code__.co_varnames[1 : f.__code__.co_argcount])
        return names, len(names) - len(f.__defaults__ or ()), None
    try:
        arguments = list(inspect.signature(f).parameters.values())
    except (TypeError, ValueError):
        return [], 0, "p"
    listed = [a for a in arguments if a.kind <= a.POSITIONAL_OR_KEYWORD][1:]
    rest = next((a.name for a in arguments if a.kind == a.VAR_POSITIONAL), None)
    return [a.name for a in listed], sum(a.default is a.empty for a in listed), rest


def _bounds(bounds: Any, names: tuple[str, ...], positive: tuple[str, ...]) -> Array:
    ends = np.empty((2, len(names)))
    ends[0], ends[1] = -np.inf, np.inf
    try:
        if isinstance(bounds, Mapping):
            pairs = dict(bounds)
        else:
            pairs = {}
            ends[0], ends[1] = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
        given = {name: np.array(pair, dtype=float).reshape(2) for name, pair in pairs.items()}
    except (TypeError, ValueError):
        raise ValueError(
            f"bounds must be (low, high), each a number or one for each of {', '.join(names)}; or "
            f"a dict of such pairs by name. It is {bounds!r}."
        ) from None
    for name, pair in given.items():
        ends[:, _place(name, names)] = np.where(np.isnan(pair), [-np.inf, np.inf], pair)
    for name in positive:
        ends[0, names.index(name)] = max(ends[0, names.index(name)], 0.0)
    for place in np.flatnonzero(~(ends[0] < ends[1])):
        raise ValueError(
            f"The bounds of {names[place]} must have low < high, not {ends[0, place]:g} and "
            f"{ends[1, place]:g}. To hold it at one value, use {option('fixed')}."
        )
    return ends
