"""Every private name of SciPy's that the families read, each behind one function.

The underscored methods of the classic distributions are those that SciPy tells subclasses to
define. They skip checks that cost more than the density itself.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from scipy import stats

from steadyfit.numerics import Array


class Domain(NamedTuple):
    """An end is a number; in the newer classes it may be a parameter's name, or a function."""

    low: Any
    high: Any
    whole: bool = False


def log_density(dist: Any) -> Callable[..., Any]:
    """Return the unchecked log density of a classic distribution, with no location or scale."""
    return dist._logpmf if isinstance(dist, stats.rv_discrete) else dist._logpdf


def allows(dist: Any, shapes: Array) -> Any:
    return dist._argcheck(*shapes)


def support(dist: Any, shapes: Array) -> tuple[Any, Any]:
    return dist._get_support(*shapes)


def shape_domains(dist: Any) -> dict[str, Domain] | None:
    """Return the range of each shape; None for a user's subclass, which declares none."""
    if not hasattr(dist, "_shape_info"):
        return None
    return {
        info.name: Domain(_tidy(info.domain[0]), _tidy(info.domain[1]), info.integrality)
        for info in dist._shape_info()
    }


def _tidy(end: float) -> float:
    # SciPy moves an open end inward by the least amount.
    return round(end, 12) if abs(end) < 1e300 else end * math.inf


def is_new_class(kind: type) -> bool:
    """Return whether a class is one like ``stats.Normal``, whose base SciPy does not export."""
    return any(base.__name__ == "_ProbabilityDistribution" for base in kind.__mro__)


def made_from(kind: type) -> Any:
    """Return the object from which ``make_distribution`` made a class, or None."""
    methods = (method for name, method in vars(kind).items() if name.endswith("_formula"))
    return next((method.__self__ for method in methods if inspect.ismethod(method)), None)


def parameter_domains(kind: Any) -> dict[str, Domain]:
    """Return the range of each parameter of a new class, in its first parameterisation."""
    parameters = kind._parameterizations[0].parameters if any(kind._parameterizations) else {}
    return {name: Domain(*parameter.domain.endpoints) for name, parameter in parameters.items()}


def value_domain(kind: Any) -> Domain:
    return Domain(*kind._variable.domain.endpoints)


def transformed(instance: Any) -> tuple[Any, bool]:
    """Return the distribution that this one transforms, or None, and whether linearly."""
    return getattr(instance, "_dist", None), type(instance).__name__ == "ShiftedScaledDistribution"
