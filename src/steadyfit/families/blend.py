"""A fitted mixture as one family, so that it has quantiles, tests and plots as any other does."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.support import COUNTS, PROBABILITY, REAL, Link
from steadyfit.numerics import Array

_BISECTIONS = 64
# The logits of shares of 0 and 1, to a float's precision.
LOGIT_RANGE = (-700.0, 40.0)


class Blend(Family):
    """Components of these families, and point masses ``at`` these values, on the data's scale.

    ``theta`` has each component's share and parameters, and then the point masses' shares. Shares
    are used in proportion, so every ``theta`` is a distribution.
    """

    compilable = profiled = False

    def __init__(self, families: Sequence[Family], at: Sequence[float] = ()) -> None:
        self.families, self.at = tuple(families), tuple(at)
        self.support = COUNTS if families[0].support.discrete else REAL
        self.suffixes = [f"_{j + 1}" * (len(families) > 1) for j in range(len(families))]
        parameters: dict[str, Link] = {}
        for family, suffix in zip(families, self.suffixes, strict=True):
            own = {"share": PROBABILITY, **family.parameters}
            parameters |= {name + suffix: link for name, link in own.items()}
        self.parameters = parameters | {f"share_at_{value:.12g}": PROBABILITY for value in at}
        starts = np.cumsum([0, *(1 + len(family.parameters) for family in families)]).tolist()
        self.rows = [slice(a + 1, b) for a, b in itertools.pairwise(starts)]
        self.share_rows = np.r_[starts[:-1], starts[-1] + np.arange(len(at))].astype(int)
        self.name = blend_name([family.name for family in families], at)

    def shares(self, theta: Array) -> Array:
        weights = PROBABILITY.inverse(theta[self.share_rows])
        return weights / weights.sum(axis=0)

    def parts(self, theta: Array) -> Iterator[tuple[Family, Array, Array]]:
        """Yield each component's family, share and ``theta``."""
        for family, share, rows in zip(self.families, self.shares(theta), self.rows, strict=False):
            yield family, share, theta[rows]

    def masses(self, theta: Array) -> Iterator[tuple[float, Array]]:
        """Yield each point mass's place and share."""
        return zip(self.at, self.shares(theta)[len(self.families) :], strict=True)

    def to_theta(self, params: Array) -> Array:
        theta = super().to_theta(params)
        theta[self.share_rows] = theta[self.share_rows].clip(*LOGIT_RANGE)
        return theta

    def units(self, theta: Array) -> Array:
        units = np.ones(theta.shape)
        for family, rows in zip(self.families, self.rows, strict=True):
            units[rows] = family.units(theta[rows])
        return units

    def component_cdfs(self, y: Array, theta: Array) -> list[Array]:
        """Return each component's part of the distribution function."""
        return [share * _tail(family, y, own, 0) for family, share, own in self.parts(theta)]

    def cdf(self, y: Array, theta: Array) -> Array:
        total = sum(self.component_cdfs(y, theta))
        return np.minimum(total + sum(share * (y >= at) for at, share in self.masses(theta)), 1.0)

    def sf(self, y: Array, theta: Array) -> Array:
        total = sum(share * _tail(family, y, own, 1) for family, share, own in self.parts(theta))
        return np.minimum(total + sum(share * (y < at) for at, share in self.masses(theta)), 1.0)

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._quantile(p, theta, upper=False)

    def isf(self, p: Array, theta: Array) -> Array:
        return self._quantile(p, theta, upper=True)

    @np.errstate(all="ignore")
    def _quantile(self, p: Array, theta: Array, *, upper: bool) -> Array:
        """Bisect between the components' own quantiles, which enclose the mixture's."""
        never = sum(share for at, share in self.masses(theta) if at == np.inf)
        level = np.clip((p - never * upper) / (1 - never), 0.0, 1.0)
        ends = [
            family.support.from_working((family.isf if upper else family.ppf)(level, own))
            for family, _, own in self.parts(theta)
        ]
        finite = [at for at in self.at if at < np.inf]
        bounds = np.array(np.broadcast_arrays(*ends, *finite))
        low, high = least, most = bounds.min(axis=0), bounds.max(axis=0)

        def reached(y: Array) -> Array:
            return self.sf(y, theta) <= p if upper else self.cdf(y, theta) >= p

        for _ in range(_BISECTIONS):
            # Positive ends may lie many decades apart.
            centre = np.where(high > 4 * low, np.sqrt(low) * np.sqrt(high), 0.0)
            centre = np.where(centre > 0, centre, low / 2 + high / 2)
            passed = reached(centre)
            low, high = np.where(passed, low, centre), np.where(passed, centre, high)
        found = np.where(reached(least), least, np.round(high) if self.support.discrete else high)
        for at in finite:
            found = np.where((low <= at) & (np.abs(found - at) <= 2 * (high - low)), at, found)
        found = np.where(level == (not upper), most, np.where(level == upper, least, found))
        return np.where((p < never if upper else p > 1 - never) & (never > 0), np.inf, found)

    @np.errstate(all="ignore")
    def log_kernel(self, y: Array, theta: Array) -> Array:
        """Return the log density; at a point mass, the log probability."""
        logs = [np.log(share) + _log_density(f, y, own) for f, share, own in self.parts(theta)]
        total = np.logaddexp.reduce(logs)
        for at, share in self.masses(theta):
            held = np.logaddexp(total, np.log(share)) if self.support.discrete else np.log(share)
            total = np.where(y == at, held, total)
        return total

    def log_norm(self, theta: Array) -> Array:
        return np.zeros(theta.shape[1:])

    def constants(self, theta: Array) -> Array:
        return theta

    def starts(self, quantiles: Array) -> list[Array]:
        raise TypeError("A mixture is grown from its rows. Fit it as steadyfit.Mixture.")

    def frozen(self, stats: Any, /, **params: float) -> Any:
        from steadyfit.families.blend_distribution import BlendMember

        values = np.array([params[name] for name in self.parameters])
        members = [
            family.frozen(stats, **dict(zip(family.parameters, values[rows], strict=True)))
            for family, rows in zip(self.families, self.rows, strict=True)
        ]
        return BlendMember(self, self.to_theta(values.clip(max=1e300)), members).frozen()


def blend_name(families: Sequence[str], at: Sequence[float]) -> str:
    """Return a name such as ``"2 normal + mass at 0"``."""
    names = [f"{count} " * (count > 1) + name for name, count in Counter(families).items()]
    if len(at) > 2:
        names.append(f"{len(at)} point masses")
    elif len(at):
        names.append(f"mass at {' and '.join(f'{value:.6g}' for value in at)}")
    return " + ".join(names)


@np.errstate(all="ignore")
def _tail(family: Family, x: Array, theta: Array, upper: int) -> Array:
    y = family.support.threshold(np.asarray(x, dtype=float))
    outside = np.isinf(y)
    found = (family.sf if upper else family.cdf)(np.where(outside, 0.0, y), theta)
    return np.where(outside, (y > 0) != upper, found)


def _log_density(family: Family, x: Array, theta: Array) -> Array:
    support = family.support
    y = support.to_working(np.asarray(x, dtype=float))
    outside, y = np.isinf(y), np.where(np.isinf(y), 0.0, y)
    slope = 0.0 if support.log_slope is None else support.log_slope(y)
    return np.where(outside, -np.inf, family.log_density(y, theta) + slope)
