"""Links other than a family's own, as a change of variable in η."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit.families.support import PROBABILITY
from steadyfit.numerics import Array
from steadyfit.numerics.special import HALF_LOG_2PI, scipy_special

# Stands for a mean, or its distance from 1, that is 0 or less.
_LEAST = 1e-100


class Curve(NamedTuple):
    """A mean as a function of η."""

    mean: Array
    rest: Array  # 1 − mean, with all its digits
    slope: Array
    bend: Array


def _identity(eta: Array) -> Curve:
    return Curve(eta, 1 - eta, np.ones_like(eta), np.zeros_like(eta))


def _log(eta: Array) -> Curve:
    mean = np.exp(eta)
    return Curve(mean, -np.expm1(eta), mean, mean)


def _inverse(eta: Array) -> Curve:
    mean = 1 / eta
    return Curve(mean, 1 - mean, -mean * mean, 2 * mean**3)


def _logit(eta: Array) -> Curve:
    mean, rest = PROBABILITY.inverse(eta), PROBABILITY.inverse(-eta)
    return Curve(mean, rest, mean * rest, mean * rest * (rest - mean))


def _probit(eta: Array) -> Curve:
    special, slope = scipy_special(), np.exp(-0.5 * eta * eta - HALF_LOG_2PI)
    return Curve(special.ndtr(eta), special.ndtr(-eta), slope, -eta * slope)


def _cloglog(eta: Array) -> Curve:
    hazard = np.exp(np.minimum(eta, 100.0))
    rest = np.exp(-hazard)
    return Curve(-np.expm1(-hazard), rest, hazard * rest, hazard * rest * (1 - hazard))


class Link(NamedTuple):
    forward: Callable[[Array], Array]
    curve: Callable[[Array], Curve]


LINKS = {
    "identity": Link(np.positive, _identity),
    "log": Link(np.log, _log),
    "inverse": Link(np.reciprocal, _inverse),
    "logit": Link(PROBABILITY.forward, _logit),
    "probit": Link(lambda mean: scipy_special().ndtri(mean), _probit),
    "cloglog": Link(lambda mean: np.log(-np.log1p(-mean)), _cloglog),
}
# The links that may replace each of the families' own.
CHOICES = {
    "identity": ("identity", "log", "inverse"),
    "log": ("log", "identity", "inverse"),
    "logit": ("logit", "probit", "cloglog", "log", "identity"),
}


@dataclass(frozen=True)
class Relink:
    """Maps η under the link that was ``chosen`` to η under the family's ``own``."""

    own: str
    chosen: str
    unit: float = 1.0  # the change in the first that is typically 1 in the second

    def to_own(self, eta: Array) -> tuple[Array, Array, Array]:
        """Return the family's η and its two derivatives, which are 0 at an impossible mean."""
        mean, rest, slope, bend = LINKS[self.chosen].curve(eta)
        if self.own == "identity":
            return mean, slope, bend
        if self.own == "log":
            rest = np.ones_like(mean)
        possible = (mean > _LEAST) & (rest > _LEAST)
        mean, rest = np.maximum(mean, _LEAST), np.maximum(rest, _LEAST)
        slope = slope / (mean * rest)
        bend = bend / (mean * rest) - slope * slope * (rest - mean * (self.own == "logit"))
        return np.log(mean / rest), np.where(possible, slope, 0.0), np.where(possible, bend, 0.0)

    def from_own(self, eta: Array) -> Array:
        """Undo `to_own`; NaN or infinite where the chosen link has no such mean."""
        return LINKS[self.chosen].forward(LINKS[self.own].curve(eta).mean)
