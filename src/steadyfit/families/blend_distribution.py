"""A fitted mixture as a frozen ``scipy.stats`` distribution."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from steadyfit.families.base import Family
from steadyfit.families.truncated import Truncated
from steadyfit.numerics import Array


class _Blended:
    def __init__(self, parts: tuple[Any, Array, list[Any]], **options: Any) -> None:
        self._parts = parts
        self._blend, self._theta, self._members = parts
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        # Freezing rebuilds a distribution from these.
        return {**super()._updated_ctor_param(), "parts": self._parts}  # type: ignore[misc]

    @np.errstate(all="ignore")
    def _at(self, method: str, x: Array) -> Array:
        values = getattr(self._blend, method)(np.ravel(x).astype(float), self._theta[:, None])
        return values.reshape(np.shape(x))

    def _cdf(self, x: Array) -> Array:
        return self._at("cdf", x)

    def _sf(self, x: Array) -> Array:
        return self._at("sf", x)

    def _ppf(self, p: Array) -> Array:
        return self._at("ppf", p)

    def _isf(self, p: Array) -> Array:
        return self._at("isf", p)

    def _munp(self, order: int) -> float:
        own = [member.moment(int(order)) for member in self._members]
        return float(self._blend.shares(self._theta) @ [*own, *np.power(self._blend.at, order)])

    def _stats(self) -> tuple[float, float, None, None]:
        shares, at = self._blend.shares(self._theta), self._blend.at
        if math.inf in at:
            return math.inf, math.inf, None, None
        means = np.array([*(member.mean() for member in self._members), *at])
        variances = np.array([*(member.var() for member in self._members), *(0.0 for _ in at)])
        mean = float(shares @ means)
        spread = shares @ (variances + (means - mean) ** 2) if math.isfinite(mean) else mean
        return mean, float(spread), None, None

    def _rvs(self, size: Any = None, random_state: Any = None) -> Array:
        shares = self._blend.shares(self._theta)
        drawn = np.asarray(random_state.choice(len(shares), size=size, p=shares))
        values = np.array(np.r_[np.zeros(len(self._members)), self._blend.at][drawn])
        for place, member in enumerate(self._members):
            own = drawn == place
            values[own] = member.rvs(size=np.count_nonzero(own), random_state=random_state)
        return values


class _Continuous(_Blended, stats.rv_continuous):  # type: ignore[misc]
    def _logpdf(self, x: Array) -> Array:
        return self._at("log_density", x)

    def _pdf(self, x: Array) -> Array:
        return np.exp(self._logpdf(x))


class _Discrete(_Blended, stats.rv_discrete):  # type: ignore[misc]
    def __new__(cls, *arguments: Any, **options: Any) -> "_Discrete":
        return object.__new__(cls)

    def _logpmf(self, x: Array) -> Array:
        return self._at("log_density", x)

    def _pmf(self, x: Array) -> Array:
        return np.exp(self._logpmf(x))


class _Cut(NamedTuple):
    """A component that is cut off at a cap, with what a mixture asks of SciPy's members."""

    family: Family
    theta: Array

    @np.errstate(all="ignore")
    def _quantile(self, p: Array) -> Array:
        values = self.family.ppf(np.ravel(p), self.theta)
        return self.family.support.from_working(values).reshape(np.shape(p))

    def support(self) -> Array:
        return self._quantile(np.array([0.0, 1.0]))

    def rvs(self, size: int, random_state: Any) -> Array:
        return self._quantile(random_state.uniform(size=size))

    @np.errstate(all="ignore")
    def moment(self, order: int, about: float = 0.0) -> float:
        values, weights = self.family.nodes(self.theta, np.zeros(1))
        return float(np.sum((self.family.support.from_working(values) - about) ** order * weights))

    def mean(self) -> float:
        return self.moment(1)

    def var(self) -> float:
        return self.moment(2, self.mean())


def distribution(blend: Family, theta: Array, members: list[Any]) -> Any:
    """Return the mixture of these frozen members and the blend's point masses."""
    own = list(zip(members, blend.parts(theta[:, None]), strict=True))  # type: ignore[attr-defined]
    members = [_Cut(f, part) if isinstance(f, Truncated) else m for m, (f, _, part) in own]
    ends = [end for member in members for end in member.support()]
    for at in getattr(blend, "at", ()):
        # SciPy takes the distribution function to be 0 at the lower end of a continuous support.
        ends += [at] if blend.support.discrete else [np.nextafter(at, -np.inf), at]
    kind = _Discrete if blend.support.discrete else _Continuous
    return kind((blend, theta, members), a=min(ends), b=max(ends), name="mixture")()
