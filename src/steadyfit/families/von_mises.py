"""The von Mises distribution of angles, in radians."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.bulk import shortest_half
from steadyfit.families.support import ABOVE_ZERO, UNBOUNDED, Bound, Support
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms
from steadyfit.numerics.special import NORMAL_QUARTILE, scipy_special

_TURN = 2 * np.pi
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(48)
_BISECTIONS = 56


def _wrapped(centre: float, x: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(x), x, x - _TURN * np.floor((x - centre) / _TURN + 0.5))


class VonMises(Family):
    """The circle is cut opposite ``centre``. The density is the same wherever that is."""

    name = "von_mises"
    parameters = {"direction": UNBOUNDED, "concentration": ABOVE_ZERO}
    compilable, circular = False, True
    bounds = (
        Bound(
            "concentration",
            -1,
            np.log(1e-3),
            "tends to a uniform: the angles favour no direction.",
            is_family=True,
        ),
    )

    def __init__(self, centre: float = 0.0) -> None:
        self.centre = centre
        self.support = Support("angles in radians", functools.partial(_wrapped, centre))

    def placed(self, preview: Callable[[], Array], *, modes: int = 1) -> Family:
        values = preview()
        angles = np.sort(values[np.isfinite(values)] % _TURN)
        if not len(angles):
            return self
        some = len(angles) // 2 if modes == 1 else 1 + len(angles) // 50
        arcs = ((np.roll(angles, -some) - angles) % _TURN).round(12)
        # The densest direction, which junk cannot drag; with several, opposite the thinnest.
        centre = angles[(arcs.argmin() + some // 2) % len(angles)]
        if modes > 1:
            centre = (angles[arcs.argmax()] + arcs.max() / 2 + np.pi) % _TURN
        from_zero = values[np.isfinite(values)].min() >= 0
        return VonMises(float(centre if from_zero else _wrapped(0.0, centre)))

    @staticmethod
    @formula
    def terms(y: Real, constants: Any) -> Terms:
        kappa, gap, unit = constants[1], constants[2], constants[4]
        across, drop = (
            unit * kappa * np.sin(y - constants[0]),
            2 * np.sin((y - constants[0]) / 2) ** 2,
        )
        by_kappa = kappa * (gap - drop)
        in_direction = unit * unit * kappa * (1 - drop)
        return -kappa * drop, (across, by_kappa), (in_direction, -across, constants[3] - by_kappa)

    def constants(self, theta: Array) -> Array:
        special, kappa = scipy_special(), np.exp(theta[1])
        length = special.i1e(kappa) / special.i0e(kappa)
        large = kappa > 1e4
        gap = np.where(large, (0.5 + 0.125 / kappa) / kappa, 1 - length)
        information = np.where(
            large, 0.5 + 0.25 / kappa, kappa**2 * (1 - length**2) - kappa * length
        )
        return np.array([theta[0], kappa, gap, information, self.units(theta)[0]])

    def units(self, theta: Array) -> Array:
        return np.array([(1 + np.exp(theta[1])) ** -0.5, np.ones_like(theta[1])])

    def log_norm(self, theta: Array) -> Array:
        return -np.log(_TURN * scipy_special().i0e(np.exp(theta[1])))

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        theta = theta[:, :, None]
        reach = np.minimum(9 * np.exp(-theta[1] / 2), np.pi)
        values = theta[0] + reach * _NODES
        return values, reach * _WEIGHTS * np.exp(self.log_density(values, theta))

    def _beyond(self, angle: Array, theta: Array) -> Array:
        """Return the probability from an angle off the direction to π; plus one a turn back."""
        near = _wrapped(0.0, angle)
        start, kappa = np.abs(near)[..., None], np.exp(theta[1])[..., None]
        # The density has fallen by e^40 at the end of this stretch.
        end = 2 * np.arcsin(np.sqrt(np.minimum(np.sin(start / 2) ** 2 + 20 / kappa, 1.0)))
        half = (end - start) / 2
        kernel = np.exp(-2 * kappa * np.sin((start + half * (1 + _NODES)) / 2) ** 2)
        tail = (half * kernel) @ _WEIGHTS * np.exp(self.log_norm(theta))
        return np.where(near >= 0, tail, 1 - tail) - np.round((angle - near) / _TURN)

    def cdf(self, y: Array, theta: Array) -> Array:
        cut = self.centre - np.pi
        y = np.clip(y, cut, cut + _TURN)
        return (self._beyond(theta[0] - y, theta) - self._beyond(theta[0] - cut, theta)).clip(0, 1)

    def sf(self, y: Array, theta: Array) -> Array:
        cut = self.centre + np.pi
        y = np.clip(y, cut - _TURN, cut)
        return (self._beyond(y - theta[0], theta) - self._beyond(cut - theta[0], theta)).clip(0, 1)

    def normal_scores(self, y: Array, theta: Array) -> Array:
        # The circle ends, so a tail probability would make rows near the cut seem far out.
        return 2 * np.exp(theta[1] / 2) * np.sin(np.clip(y - theta[0], -np.pi, np.pi) / 2)

    def ppf(self, p: Array, theta: Array) -> Array:
        return self._bisect(lambda y: self.cdf(y, theta) >= p)

    def isf(self, p: Array, theta: Array) -> Array:
        return self._bisect(lambda y: self.sf(y, theta) <= p)

    def _bisect(self, reached: Any) -> Array:
        y = np.array(self.centre)
        for halving in range(1, _BISECTIONS):
            y = y + np.where(reached(y), -np.pi, np.pi) / 2**halving
        return y

    def starts(self, quantiles: Array) -> list[Array]:
        centre, spread = shortest_half(quantiles)
        return [np.array([centre, -2 * np.log(spread / NORMAL_QUARTILE)])]

    def plain_starts(self, mean: Array, sd: Array, reach: Array) -> list[Array]:
        return [np.array([mean, -2 * np.log(sd)])]

    def frozen(self, stats: Any, /, **params: float) -> Any:
        return stats.vonmises(params["concentration"], params["direction"])
