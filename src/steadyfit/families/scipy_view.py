"""One distribution of our own as a frozen ``scipy.stats`` distribution."""

from abc import ABC, abstractmethod
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import stats

from steadyfit.families.base import Family
from steadyfit.numerics import Array

Function: TypeAlias = Literal["log_density", "cdf", "sf", "ppf", "isf"]


class Member(ABC):
    """A distribution that SciPy lacks, on the data's own scale."""

    name: str
    ends: tuple[float, float]
    discrete = False

    @abstractmethod
    def at(self, function: Function, x: Array) -> Array:
        """Return a function's values at a flat array of values, or of probabilities."""

    @abstractmethod
    def moment(self, order: int) -> float: ...

    def mean_and_variance(self) -> tuple[float | None, float | None]:
        """Return None for each that should come from the moments."""
        return None, None

    def draw(self, size: Any, rng: Any) -> Array:
        levels = np.asarray(rng.uniform(size=size))
        return self.at("ppf", levels.ravel()).reshape(levels.shape)

    def frozen(self, **place: float) -> Any:
        kind = _Discrete if self.discrete else _Continuous
        return kind(self, a=self.ends[0], b=self.ends[1], name=self.name)(**place)


class FamilyMember(Member):
    """One member of a continuous family."""

    def __init__(self, family: Family, params: dict[str, float]) -> None:
        self.family, self.name = family, family.name
        self.theta = family.to_theta(np.array(list(params.values())))[:, None]
        low, high = family.support.from_working(np.array([-np.inf, np.inf]))
        self.ends = low, high

    def at(self, function: Function, x: Array) -> Array:
        support, own = self.family.support, getattr(self.family, function)
        if function in ("ppf", "isf"):
            return support.from_working(own(x, self.theta))
        values: Array = own(y := support.to_working(x), self.theta)
        if function != "log_density" or support.log_slope is None:
            return values
        return np.fmax(values + support.log_slope(y), -np.inf)

    def moment(self, order: int) -> float:
        y, weights = self.family.nodes(self.theta, np.zeros(1))
        terms = weights[0] * self.family.support.from_working(y[0]) ** order
        # A moment that the outermost nodes still feed does not exist.
        exists = np.abs(terms[[0, -1]]).sum() <= 1e-6 * np.abs(terms).sum()
        return float(terms.sum()) if exists else np.inf


class _View:
    """The methods that SciPy tells its subclasses to define."""

    def __init__(self, member: Member, **options: Any) -> None:
        self._member = member
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        # Freezing rebuilds a distribution from these.
        return {**super()._updated_ctor_param(), "member": self._member}  # type: ignore[misc]

    @np.errstate(all="ignore")
    def _at(self, function: Function, x: Array) -> Array:
        return self._member.at(function, np.ravel(x).astype(float)).reshape(np.shape(x))

    def _logpdf(self, x: Array) -> Array:
        return self._at("log_density", x)

    def _pdf(self, x: Array) -> Array:
        return np.exp(self._logpdf(x))

    def _cdf(self, x: Array) -> Array:
        return self._at("cdf", x)

    def _sf(self, x: Array) -> Array:
        return self._at("sf", x)

    def _ppf(self, p: Array) -> Array:
        return self._at("ppf", p)

    def _isf(self, p: Array) -> Array:
        return self._at("isf", p)

    @np.errstate(all="ignore")
    def _munp(self, order: int) -> float:
        return self._member.moment(int(order))

    def _stats(self) -> tuple[float | None, ...]:
        return *self._member.mean_and_variance(), None, None

    @np.errstate(all="ignore")
    def _rvs(self, size: Any = None, random_state: Any = None) -> Array:
        return self._member.draw(size, random_state)


class _Continuous(_View, stats.rv_continuous):  # type: ignore[misc]
    pass


class _Discrete(_View, stats.rv_discrete):  # type: ignore[misc]
    _logpmf, _pmf = _View._logpdf, _View._pdf

    def __new__(cls, *arguments: Any, **options: Any) -> "_Discrete":
        return object.__new__(cls)
