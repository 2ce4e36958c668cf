"""Families for the distributions of ``scipy.stats``, through the methods that subclasses define."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import stats

from steadyfit.families.base import Family
from steadyfit.families.generic import scipy_internals
from steadyfit.families.generic.formulas import FORMULAS
from steadyfit.families.generic.law import Law
from steadyfit.families.generic.numeric import NumericFamily
from steadyfit.families.generic.placement import Kind, Placement
from steadyfit.families.generic.ranges import SIGNED, WHOLE, link_between
from steadyfit.families.remembered import remembered
from steadyfit.families.support import ABOVE_ZERO, UNBOUNDED, Link
from steadyfit.numerics import Array
from steadyfit.voice import option, say

_SLOW = "SciPy computes its density one value at a time, and a fit would take minutes or hours."
_REFUSED = {
    "levy_stable": f"{_SLOW} Try t, nct or norminvgauss for heavy tails.",
    "studentized_range": f"{_SLOW} Try gengamma.",
    "kstwo": f"{_SLOW} Try kstwobign, its large-sample form.",
    "ksone": f"{_SLOW} Try rayleigh, its large-sample form.",
    "irwinhall": f"{_SLOW} Try the normal, or triang for n = 2.",
    "nchypergeom_wallenius": f"{_SLOW} Try nchypergeom_fisher.",
    "vonmises": "its density repeats for ever, so the integral diverges. Try vonmises_line.",
    "poisson_binom": "its parameter is a list of any length. Try binom or betabinom.",
}
_KINKED = {
    *("dgamma", "dweibull", "gennorm", "laplace", "laplace_asymmetric", "loglaplace"),
    *("trapezoid", "triang"),
}
# The shapes of these already stretch them, so a scale would be one parameter too many.
_SELF_SCALED = {"dpareto_lognorm", "genexpon", "loguniform", "reciprocal"}
# SciPy marks this shape as whole, yet defines the distribution for any positive value.
_REAL_SHAPES = {("nbinom", "n")}
_NEED_FLAT_ARGUMENTS = {"nchypergeom_fisher", "zipfian"}
# An end further out than this is of no account, and would cost the nodes their digits.
_REMOTE = 1e7


class SciPyLaw(Law):
    def __init__(self, dist: Any) -> None:
        self._dist = dist
        self.name = dist.name if _is_scipys_own(dist) else ""
        self.discrete = isinstance(dist, stats.rv_discrete)
        self.kinked = self.name in _KINKED

    @np.errstate(all="ignore")
    def formula(self, z: Array, shapes: Array) -> Array:
        if self.name in FORMULAS:
            return FORMULAS[self.name](z, *shapes)
        method = scipy_internals.log_density(self._dist)
        if self.name and self.name not in _NEED_FLAT_ARGUMENTS:
            return _guarded(method, z, *shapes)
        arguments = np.broadcast_arrays(z, *shapes)
        return _guarded(method, *map(np.ravel, arguments)).reshape(arguments[0].shape)

    @remembered
    def ends(self, shapes: Array) -> tuple[Array, Array]:
        # The Erlang's check warns of shapes that a trial step or a missing fit leaves fractional.
        is_erlang = self.name == "erlang"
        allowed = shapes[0] > 0 if is_erlang else scipy_internals.allows(self._dist, shapes)
        valid = np.logical_and(np.isfinite(shapes).all(axis=0), allowed)
        low, high = scipy_internals.support(self._dist, shapes)
        if self.name == "pearson3":
            # SciPy declares the whole line, though the density ends at −2/skew.
            end = -2 / shapes[0]
            low, high = np.where(end < 0, end, -np.inf), np.where(end > 0, end, np.inf)
        if not self.discrete and self.name not in _SELF_SCALED:
            low = np.where(low < -_REMOTE, -np.inf, low)
            high = np.where(high > _REMOTE, np.inf, high)
        return np.where(valid, low, np.nan), np.where(valid, high, np.nan)

    def frozen(self, stats: Any, shapes: Array, loc: float, scale: float) -> Any:
        if self.discrete:
            return self._dist(*shapes.tolist(), loc=int(loc))
        return self._dist(*shapes.tolist(), loc=loc, scale=scale)


def _guarded(method: Callable[..., Any], *arguments: Array) -> Array:
    try:
        return np.asarray(method(*arguments), dtype=float)
    except OverflowError:
        # Some densities raise for a whole array when one far value overflows.
        z, *shapes = np.broadcast_arrays(*arguments)
        tame = (np.abs(z) < 1e15) & (np.abs(z) > 1e-15)
        logs = np.full(z.shape, -np.inf)
        with contextlib.suppress(OverflowError):
            logs[tame] = method(z[tame], *(shape[tame] for shape in shapes))
        return logs


def _is_scipys_own(dist: Any) -> bool:
    return type(getattr(stats, str(dist.name), None)) is type(dist)


def scipy_family(source: Any, *, shift: bool) -> Family:
    """Return the family of a distribution. A frozen one's values are tried as a start."""
    dist = getattr(source, "dist", source)
    if not isinstance(dist, stats.rv_continuous | stats.rv_discrete):
        raise TypeError(
            "The family must be a name such as 'weibull', a univariate scipy.stats distribution "
            f"such as scipy.stats.burr12, or a custom_family(...), not {source!r:.80}."
        )
    start = {}
    if source is not dist:
        start = dict(zip([*_shape_names(dist), "loc", "scale"], source.args, strict=False))
        start.update(source.kwds)
    # Freezing copies a distribution, and the copy would miss the cache.
    dist = getattr(stats, dist.name) if _is_scipys_own(dist) and source is not dist else dist
    return classic_family(dist, shift, tuple(single_values(start).items()), ("loc", "scale"))


def single_values(parameters: Mapping[str, Any]) -> dict[str, float]:
    if any(map(np.ndim, parameters.values())):
        raise ValueError("A frozen distribution must have one value for each parameter.")
    return {name: float(value) for name, value in parameters.items()}


def classic_family(
    dist: Any, shift: bool, values: tuple[tuple[str, float], ...], place: tuple[str, str]
) -> Family:
    """``values`` are a start, and ``place`` has the names of the location and the scale."""
    if _is_scipys_own(dist) and dist.name in _REFUSED:
        raise ValueError(f"The {dist.name} distribution cannot be fitted: {_REFUSED[dist.name]}")
    return _family(dist, shift, values, place, option("shift", True))


@functools.lru_cache(maxsize=128)
@np.errstate(all="ignore")
def _family(
    dist: Any, shift: bool, values: tuple[tuple[str, float], ...], place: tuple[str, str], flag: str
) -> Family:
    """``flag`` spells the option ``shift``, which the family's own messages name."""
    law, links, start = SciPyLaw(dist), _shape_links(dist), dict(values)
    held = {key: start[key] for key, link in links.items() if link == WHOLE and key in start}
    if law.discrete:
        if shift:
            known = say('fixed={"loc": ...}', "--fixed loc=...")
            raise ValueError(
                f"{flag} does not apply to {dist.name}, whose values are whole "
                f"numbers. Give a known shift as {known}."
            )
        held |= {"loc": start.get("loc", 0.0), "scale": 1.0}
        placement, links = Placement("line", "loc", "scale"), links | {"loc": WHOLE}
        return NumericFamily(dist.name, law, links, placement, held=held, start=start)
    placement = _placement(law, links, place, flag)
    if shift and placement.kind == "line":
        raise ValueError(
            f"{flag} does not apply to {dist.name}, whose location is always fitted. Leave it out."
        )
    if law.name in _SELF_SCALED or (placement.kind == "interval" and not shift):
        held["scale"] = start.get("scale", 1.0)
    if placement.kind != "line" and not shift:
        held["loc"] = start.get("loc", 0.0)
    links |= {placement.loc: UNBOUNDED, placement.scale: ABOVE_ZERO}
    return NumericFamily(dist.name, law, links, placement, held=held, start=start)


def _shape_names(dist: Any) -> list[str]:
    return [name.strip() for name in dist.shapes.split(",")] if dist.shapes else []


def _shape_links(dist: Any) -> dict[str, Link]:
    names = _shape_names(dist)
    if (domains := scipy_internals.shape_domains(dist)) is None:
        # A user's subclass says no more than which shapes are valid.
        tries = 1 - 2 * np.eye(len(names))
        signed = (np.all(scipy_internals.allows(dist, row)) for row in tries)
        return {name: SIGNED if next(signed) else ABOVE_ZERO for name in names}
    links = {}
    for name, domain in domains.items():
        whole = domain.whole and (dist.name, name) not in _REAL_SHAPES
        links[name] = WHOLE if whole else link_between(domain.low, domain.high)
    return links


def _placement(
    law: SciPyLaw, links: dict[str, Link], place: tuple[str, str], flag: str
) -> Placement:
    """Return where the law lives, from its ends at a spread of shapes."""
    tries = np.random.default_rng(0).uniform(-2, 2, (len(links), 64))
    for row, link in zip(tries, links.values(), strict=True):
        row[:] = np.ceil(4 * np.abs(row)) if link == WHOLE else link.inverse(row)
    low, high = law.ends(tries)
    low, high, tries = low[low < high], high[low < high], tries[:, low < high]
    kind: Kind = "half-line" if (low >= 0).all() else "line"
    if (low == 0).all() and (high == 1).all():
        # With no shape to fit, as for the uniform, the ends are all that there is.
        kind = "interval" if links else "line"
    elif np.isfinite(high).all() and np.ptp(high) == 0:
        kind = "line"
    moving = (
        bool((np.isfinite(low) & (low != 0)).any()),
        bool(np.isfinite(high).any()) and kind != "interval",
    )
    closed = bool(np.isfinite(law.log_density(np.zeros(len(low)), tries)).all())
    hint = f" ({flag} fits {'the ends too' if kind == 'interval' else 'a threshold'})"
    return Placement(kind, *place, moving, closed, hint)
