"""A family from a user's log density."""

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.families.base import Family
from steadyfit.families.generic.law import Law
from steadyfit.families.generic.numeric import NumericFamily
from steadyfit.families.generic.placement import Kind, Placement
from steadyfit.families.generic.ranges import link_between
from steadyfit.families.support import UNBOUNDED
from steadyfit.numerics import Array

Range: TypeAlias = str | tuple[Any, Any]
_RANGES = {"real": (-math.inf, math.inf), "positive": (0.0, math.inf), "unit": (0.0, 1.0)}
_MOST_PARAMETERS = 8
# No parameter of a Python function can have these names.
_LOC, _SCALE = "(loc)", "(scale)"


class _CustomLaw(Law):
    normalised = False

    def __init__(
        self, function: Callable[..., Any], names: list[str], ends: tuple[Any, Any]
    ) -> None:
        self.function, self.names, self._ends = function, names, ends
        self.loc, self.scale = 0.0, 1.0

    def formula(self, z: Array, shapes: Array) -> Array:
        x = self.loc + self.scale * z
        x = np.broadcast_to(x, np.broadcast_shapes(x.shape, shapes.shape[1:]))
        logs = np.asarray(self.function(x, **dict(zip(self.names, shapes, strict=True))), float)
        if logs.shape != x.shape:
            raise ValueError(
                "log_density must return one value for each x, and must not sum them: given x "
                f"of shape {x.shape}, it returned shape {logs.shape}."
            )
        return logs

    def ends(self, shapes: Array) -> tuple[Array, Array]:
        blank = 0 * shapes.sum(axis=0)
        low, high = (shapes[self.names.index(e)] if isinstance(e, str) else e for e in self._ends)
        return (low - self.loc) / self.scale + blank, (high - self.loc) / self.scale + blank

    def frozen(self, stats: Any, shapes: Array, loc: float, scale: float) -> Any:
        from steadyfit.families.generic.to_scipy import LawMember

        place = {} if self.discrete else {"loc": self.loc, "scale": self.scale}
        return LawMember(self, shapes).frozen(**place)


def custom_family(
    name: str,
    log_density: Callable[..., Any],
    parameters: Mapping[str, Range],
    support: Range = "real",
    *,
    discrete: bool = False,
    smooth: bool = True,
    start: Mapping[str, float] | None = None,
) -> Family:
    """Return a family that `fit` accepts, from its log density.

    Parameters
    ----------
    name : str
        What results and messages call the family.
    log_density : callable
        ``log_density(x, **parameters)``, written with NumPy so that all its arguments may be
        arrays. Terms without ``x`` may be left out, since the density is normalised numerically.
    parameters : dict
        Each parameter's range: ``"real"``, ``"positive"``, ``"unit"`` or ``(low, high)``.
    support : str or tuple, optional
        The range of x, in the same terms. An end may also be the name of a parameter.
    discrete : bool, optional
        Whether x is a whole number; the ends of ``support`` are then possible values.
    smooth : bool, optional
        Pass False if the log density has a corner, as ``abs(x - centre)`` does.
    start : dict, optional
        Parameter values to try beside the automatic starts.

    Examples
    --------
    >>> import steadyfit as sf
    >>> rayleigh = custom_family(
    ...     "rayleigh", lambda x, s: np.log(x) - x**2 / (2 * s**2), {"s": "positive"}, "positive"
    ... )
    >>> round(sf.fit([1, 2, 2, 3, 4, 4], rayleigh, method=sf.MLq(1)).params["s"], 4)
    2.0412
    """
    if not callable(log_density):
        raise TypeError(f"log_density must be a function of x and the parameters: {log_density!r}.")
    if not isinstance(parameters, Mapping):
        raise TypeError('parameters must map names to ranges, such as {"rate": "positive"}.')
    if not 0 < len(parameters) <= _MOST_PARAMETERS:
        raise ValueError(f"A family takes 1 to {_MOST_PARAMETERS} parameters.")
    names, links = list(parameters), {}
    for key, allowed in parameters.items():
        limits = _ends(f"range of {key}", allowed, [])
        links[key] = UNBOUNDED if limits == _RANGES["real"] else link_between(*limits)
    for key, value in (start or {}).items():
        if key not in links:
            raise ValueError(unknown_name(f"{name} parameter", key, names))
        with np.errstate(all="ignore"):
            if not np.isfinite(links[key].forward(np.array(float(value)))):
                raise ValueError(f"The start of {key} must be {links[key].range}, not {value!r}.")
    low, high = _ends("support", support, names)
    moving = isinstance(low, str), isinstance(high, str)
    if discrete and (any(moving) or any(math.isfinite(end) and end % 1 for end in (low, high))):
        raise ValueError(f"The ends of a discrete support must be whole numbers, not {support!r}.")
    law = _CustomLaw(log_density, names, (low, high))
    law.discrete, law.kinked = discrete, not (smooth or discrete)
    kind: Kind = "line"
    if not (discrete or moving[0]) and math.isfinite(low):
        kind, law.loc = "half-line", low
        if not moving[1] and math.isfinite(high):
            kind, law.scale = "interval", high - low
    placement, held = Placement(kind, _LOC, _SCALE, moving), {_LOC: law.loc, _SCALE: law.scale}
    return NumericFamily(str(name), law, links, placement, held=held, start=dict(start or {}))


def _ends(what: str, allowed: Any, names: list[str]) -> tuple[Any, Any]:
    if isinstance(allowed, str):
        if allowed not in _RANGES:
            raise ValueError(unknown_name(what, allowed, [*_RANGES, "(low, high)"]))
        return _RANGES[allowed]
    if isinstance(allowed, tuple | list) and len(allowed) == 2:
        pairs = zip(allowed, _RANGES["real"], strict=True)
        low, high = (default if end is None else end for end, default in pairs)
        named = [end in names for end in (low, high)]
        known = all(end in names or isinstance(end, numbers.Real) for end in (low, high))
        if known and (any(named) or low < high):
            return low, high
    raise ValueError(
        f"The {what} must be one of {', '.join(_RANGES)}, or (low, high) with low below high, "
        f"not {allowed!r}."
    )
