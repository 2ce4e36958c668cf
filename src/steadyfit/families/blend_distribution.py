"""A fitted mixture as a member for ``scipy.stats`` to view."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.scipy_view import Function, Member
from steadyfit.families.truncated import Truncated
from steadyfit.numerics import Array

if TYPE_CHECKING:
    from steadyfit.families.blend import Blend


class BlendMember(Member):
    """The mixture of some frozen components and the blend's point masses."""

    name = "mixture"

    def __init__(self, blend: "Blend", theta: Array, components: list[Any]) -> None:
        self.blend, self.theta = blend, theta[:, None]
        self.components = components = [
            _Cut(family, own) if isinstance(family, Truncated) else component
            for component, (family, _, own) in zip(components, blend.parts(self.theta), strict=True)
        ]
        self.shares, self.discrete = blend.shares(theta), blend.support.discrete
        ends = [end for component in components for end in component.support()]
        for at in blend.at:
            # SciPy takes the distribution function to be 0 at the start of a continuous support.
            ends += [at] if self.discrete else [np.nextafter(at, -np.inf), at]
        self.ends = min(ends), max(ends)

    def at(self, function: Function, x: Array) -> Array:
        return np.asarray(getattr(self.blend, function)(x, self.theta))

    def moment(self, order: int) -> float:
        own = [component.moment(order) for component in self.components]
        return float(self.shares @ [*own, *np.power(self.blend.at, order)])

    def mean_and_variance(self) -> tuple[float, float]:
        if math.inf in (at := self.blend.at):
            return math.inf, math.inf
        means = np.array([*(component.mean() for component in self.components), *at])
        variances = np.r_[[component.var() for component in self.components], np.zeros(len(at))]
        mean = float(self.shares @ means)
        spread = self.shares @ (variances + (means - mean) ** 2) if math.isfinite(mean) else mean
        return mean, float(spread)

    def draw(self, size: Any, rng: Any) -> Array:
        drawn = np.asarray(rng.choice(len(self.shares), size=size, p=self.shares))
        values = np.array(np.r_[np.zeros(len(self.components)), self.blend.at][drawn])
        for place, component in enumerate(self.components):
            own = drawn == place
            values[own] = component.rvs(size=np.count_nonzero(own), random_state=rng)
        return values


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
