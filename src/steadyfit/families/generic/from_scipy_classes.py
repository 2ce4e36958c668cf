"""Families for SciPy's newer classes: ``stats.Normal``, ``make_distribution`` and so on."""

import functools
import math
from typing import Any

import numpy as np
from scipy import stats

from steadyfit.families.base import Family
from steadyfit.families.generic import scipy_internals
from steadyfit.families.generic.custom import custom_family
from steadyfit.families.generic.from_scipy import classic_family, single_values
from steadyfit.numerics import Array

# Classes that SciPy wrote anew: the classic twin, and their names for its location and scale.
_TWINS = {
    "Normal": ("norm", ("mu", "sigma")),
    "Logistic": ("logistic", ("loc", "scale")),
    "Uniform": ("uniform", ("loc", "scale")),
    "Binomial": ("binom", ("loc", "scale")),
}


def is_scipy_class(source: Any) -> bool:
    """Return whether ``source`` is one of the newer classes, or an instance of one."""
    return scipy_internals.is_new_class(source if isinstance(source, type) else type(source))


def class_family(source: Any, *, shift: bool) -> Family:
    """Return the family of a class. An instance's values are tried as a start."""
    given, loc, scale = source, 0.0, 1.0
    inner, is_linear = scipy_internals.transformed(source)
    if is_linear:
        loc, scale = single_values({"loc": source.loc, "scale": source.scale}).values()
        source = inner
    kind = source if isinstance(source, type) else type(source)
    if scale < 0 or kind is stats.Mixture or scipy_internals.transformed(source)[0] is not None:
        raise ValueError(
            f"{given!s:.80} cannot be fitted: of SciPy's transformed distributions, only a shifted "
            "and stretched one can. Fit the distribution itself, to transformed values or with "
            "its limits of truncation, or give the density to custom_family."
        )
    names = [] if source is kind else scipy_internals.parameter_domains(kind)
    start = single_values({name: getattr(source, name) for name in names})
    classic, place = _classic(kind)
    if classic is None:
        if is_linear or shift:
            raise ValueError(
                "A distribution of your own is fitted with its own parameters alone. To fit a "
                "location or a scale, make it one of them."
            )
        return _own_family(kind, tuple(start.items()))
    if classic is stats.uniform and start:
        start = {"loc": start["a"], "scale": start["b"] - start["a"]}
    if is_linear:
        start[place[0]] = loc + scale * start.get(place[0], 0.0)
        start[place[1]] = scale * start.get(place[1], 1.0)
    return classic_family(classic, shift, tuple(start.items()), place)


def _classic(kind: type) -> tuple[Any, tuple[str, str]]:
    for name, (twin, place) in _TWINS.items():
        # A user's subclass may have another density.
        if issubclass(kind, getattr(stats, name, ())) and kind.__module__.startswith("scipy."):
            return getattr(stats, twin), place
    origin = scipy_internals.made_from(kind)
    is_classic = isinstance(origin, stats.rv_continuous | stats.rv_discrete)
    return origin if is_classic else None, ("loc", "scale")


@functools.lru_cache(maxsize=128)
def _own_family(kind: Any, start: tuple[tuple[str, float], ...]) -> Family:
    domains, support = scipy_internals.parameter_domains(kind), scipy_internals.value_domain(kind)
    if not domains or callable(support.low) or callable(support.high):
        raise ValueError(
            "To be fitted, a distribution of your own needs a parameter, and each end of its "
            "support must be a number or a parameter's name."
        )
    # Beyond an end that depends on other parameters, SciPy gives NaN, and the fit turns back.
    ranges = {
        name: (_number(domain.low, -math.inf), _number(domain.high, math.inf))
        for name, domain in domains.items()
    }
    density = functools.partial(_log_density, kind)
    origin = scipy_internals.made_from(kind)
    name = (kind if origin is None else type(origin)).__name__
    return custom_family(name, density, ranges, support[:2], start=dict(start))


def _number(end: Any, otherwise: float) -> float:
    return otherwise if isinstance(end, str) or callable(end) else float(end)


def _log_density(kind: Any, x: Array, /, **parameters: Array) -> Array:
    return np.asarray(kind(**parameters).logpdf(x))
