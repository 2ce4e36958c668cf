"""A family of distributions: its density, parameters, starts and quantiles."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np

from steadyfit.families.chart import Chart
from steadyfit.families.density import Density
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import Bound, Link, Support
from steadyfit.numerics import Array
from steadyfit.numerics.roots import first_true
from steadyfit.numerics.special import HALF_LOG_2PI, scipy_special

# A trapezoid rule over normal scores, spaced more widely in the tails and ending where tail
# probabilities underflow.
_STEPS, _STEP = np.linspace(-3.2, 3.2, 129, retstep=True)
_NODE_SCORES = 3.0 * np.sinh(_STEPS)
_NODE_WEIGHTS = 3.0 * np.cosh(_STEPS) * _STEP * np.exp(-0.5 * _NODE_SCORES**2 - HALF_LOG_2PI)
_UNDERFLOWS_AT = 37.0


class Family(Density):
    """A family of distributions, described on its working scale."""

    parameters: Mapping[str, Link]
    support: Support
    bounds: tuple[Bound, ...] = ()
    # False if the log density has a kink or a jump that moves with a parameter.
    smooth = True
    # The parameter, if any, at which the density jumps from 0 to its peak.
    threshold_parameter: str | None = None
    # True if an end of the support moves with the parameters, so that single rows matter.
    moving_end = False
    # Values of the parameters at which that end is at infinity.
    endless: Mapping[str, float] = {}
    # How a search may move that end directly; None if it may not.
    chart: Chart | None = None
    # For a family that begins at 0: the change in theta that moves a narrow bulk e times as far out
    # and keeps its spread. None unless its members are smooth in log x.
    ridge: tuple[int, ...] | None = None
    # True if only the density is known, so that nothing is promised of the objective's shape.
    numeric = False
    # False if it has no `terms`, and so no likelihood for the solver to profile.
    profiled = True
    # True if the values are angles.
    circular = False
    # The highest power of the density that a pilot may weight rows by.
    most_gamma = np.inf
    # Parameters that keep these values unless ``fixed`` gives others.
    held: Mapping[str, float] = MappingProxyType({})
    # How the parameters follow linear predictors; None if the family has no regression.
    predictors: Predictors | None = None

    @abstractmethod
    def starts(self, quantiles: Array) -> list[Array]:
        """Return guesses at ``theta`` that survive junk, from evenly spaced sample quantiles."""

    @abstractmethod
    def cdf(self, y: Array, theta: Array) -> Array:
        """Return P(Y ≤ y)."""

    @abstractmethod
    def sf(self, y: Array, theta: Array) -> Array:
        """Return P(Y > y)."""

    @abstractmethod
    def frozen(self, stats: Any, /, **params: float) -> Any:
        """Return the matching distribution from the module ``scipy.stats``."""

    def __repr__(self) -> str:
        return f"<{self.name} family>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        # A built-in family travels by name, so that a worker finds all it has cached for it.
        from steadyfit.families import FAMILIES, find_family

        if FAMILIES.get(self.name) is self:
            return find_family, (self.name,)
        return super().__reduce_ex__(protocol)

    def given(self, fixed: Mapping[str, float]) -> "Family":
        """Return the family to fit with these parameters known; they may narrow its support."""
        return self

    def placed(self, preview: Callable[[], Array], *, modes: int = 1) -> "Family":
        """Return the family to fit to some values; one on a circle is cut where they are few."""
        return self

    def units(self, theta: Array) -> Array:
        """Return the change in ``theta`` that one unit of a solver step stands for."""
        return np.ones_like(theta)

    def jagged(self, theta: Array) -> Array:
        """Return where a numeric family's derivatives do not lead to the optimum."""
        return np.zeros(theta.shape[1:], dtype=bool)

    def run_out(self, theta: Array) -> Array:
        """Return ``theta``, put on a bound wherever a numeric family is as good as there."""
        return theta

    def remarks(self, theta: Array, errors: Array, quantiles: Array | None, n: float) -> list[str]:
        """Return doubts about one fit, given theta's standard errors and the sample's quantiles.

        Censored or truncated rows have no quantiles to set beside the family's.
        """
        return []

    def fences(self, tail: Array, theta: Array) -> tuple[Array, Array]:
        """Return the values that cut off this much of each tail; none at a fitted edge."""
        return self.ppf(tail * (self.threshold_parameter is None), theta), self.isf(tail, theta)

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        """Return guesses at the plain MLE; ``reach`` is the greatest distance from the mean."""
        return []

    def ppf(self, p: Array, theta: Array) -> Array:
        """Return the least y with P(Y ≤ y) ≥ p."""
        ones = np.ones(np.broadcast_shapes(np.shape(p), theta.shape[1:]))
        return first_true(
            lambda y: self.cdf(y, theta) >= p, ones, ones, integer=self.support.discrete
        )

    def isf(self, p: Array, theta: Array) -> Array:
        """Return the least y with P(Y > y) ≤ p."""
        ones = np.ones(np.broadcast_shapes(np.shape(p), theta.shape[1:]))
        return first_true(
            lambda y: self.sf(y, theta) <= p, ones, ones, integer=self.support.discrete
        )

    def at_normal_scores(self, z: Array, theta: Array) -> Array:
        """Return the quantiles at Φ(z) for increasing z, one entry a row, exact in both tails."""
        tail, theta = scipy_special().ndtr(-np.abs(z)), theta[:, :, None]
        return np.hstack((self.ppf(tail[z < 0], theta), self.isf(tail[z >= 0], theta)))

    def cdf_and_sf(self, y: Array, theta: Array) -> tuple[Array, Array]:
        return self.cdf(y, theta), self.sf(y, theta)

    def tails(self, y: Array, theta: Array) -> tuple[Array, Array]:
        """Return P(Y ≤ y) and P(Y ≥ y)."""
        lower = self.cdf(y, theta)
        if self.support.discrete:
            return lower, self.sf(y - 1, theta)
        return lower, self._upper_tail(y, theta, lower)

    def _upper_tail(self, y: Array, theta: Array, lower: Array) -> Array:
        # It needs its own formula only where 1 − cdf has lost its digits.
        upper = 1 - lower
        far = np.nonzero(upper < 1e-6)
        if far[0].size:
            y, *rows = (np.broadcast_to(part, lower.shape)[far] for part in (y, *theta))
            upper[far] = self.sf(y, np.array(rows))
        return upper

    def tail_derivatives(self, y: Array, theta: Array) -> Array | None:
        """Return the cdf's gradient and its Hessian's upper triangle, if they have a formula."""
        return None

    def normal_scores(self, y: Array, theta: Array) -> Array:
        """Return the standard normal values with the same tail probabilities as continuous y."""
        scores = _to_scores(*self.tails(y, theta))
        if not np.isfinite(scores).all():
            # Where a tail underflows, the log density still tells how far out a row is.
            depth = np.fmax(np.sqrt(-2 * self.log_kernel(y, theta)), _UNDERFLOWS_AT)
            scores = np.where(np.isinf(scores), np.copysign(depth, scores), scores)
        return scores

    def count_scores(self, y: Array, theta: Array) -> tuple[Array, Array]:
        """Return the two ends of the range of normal scores that each count covers."""
        log_mass, lower = self.log_density(y, theta), self.cdf(y, theta)
        mass, upper = np.exp(log_mass), self._upper_tail(y, theta, lower)
        below = np.where(lower - mass > 1e-7 * lower, lower - mass, 0.0)
        low, high = _to_scores(below, upper + mass), _to_scores(lower, upper)
        if np.count_nonzero(lost := mass < 1e-290):
            depth = np.copysign(np.sqrt(-2 * log_mass), lower - 0.5)
            low, high = np.where(lost, depth, low), np.where(lost, depth, high)
        return low, high

    def draw(self, theta: Array, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        """Return random working values."""
        return self.ppf(rng.random(shape), theta)

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        values = self.at_normal_scores(_NODE_SCORES, theta)
        return values, np.broadcast_to(_NODE_WEIGHTS, values.shape)

    def nodes_within(self, theta: Array, window: Array) -> tuple[Array, Array] | None:
        """Return nodes for the part between two working values, if quantiles are the slower way."""
        return None

    def to_params(self, theta: Array) -> Array:
        """Undo the links."""
        links = self.parameters.values()
        return np.array([link.inverse(row) for link, row in zip(links, theta, strict=True)])

    def to_theta(self, params: Array) -> Array:
        """Apply the links."""
        links = self.parameters.values()
        return np.array([link.forward(row) for link, row in zip(links, params, strict=True)])

    def slopes(self, theta: Array) -> Array:
        """Return the derivative of each parameter by its row of ``theta``."""
        links = self.parameters.values()
        return np.array([link.slope(row) for link, row in zip(links, theta, strict=True)])


def _to_scores(lower: Array, upper: Array) -> Array:
    score = scipy_special().ndtri(np.maximum(np.minimum(lower, upper), 0.0))
    return np.copysign(score, lower - upper)
