"""A family as the response of a regression: from its predictors to its parameters."""

import functools
import re
from dataclasses import dataclass

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.families import FAMILIES, find_family
from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES
from steadyfit.families.composite import Inflated, Mixture
from steadyfit.families.extremes import SHAPE
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import PROBABILITY
from steadyfit.families.zero_inflated import ZeroInflated
from steadyfit.models.linear.directions import Directions, combine, directions_of
from steadyfit.models.linear.links import CHOICES, LINKS, Relink
from steadyfit.numerics import Array, Real
from steadyfit.numerics.special import scipy_special

# Counts are moved this far from 0 for their logs; for a logit that puts a 0 or a 1 at ∓2, where
# the first step of reweighting would.
_LOG_MARGIN, _LOGIT_MARGIN = 0.4, 0.16


@dataclass(frozen=True)
class Response:
    """η is the predictor of the mean, and φ has one entry for each of the other parameters."""

    family: Family
    declared: Predictors

    @classmethod
    def named(cls, family: object) -> "Response":
        if isinstance(family, Inflated):
            if family.points != (0,) or isinstance(family.family, Mixture):
                raise ValueError("In a regression, Inflated takes one family and at=0.")
            return _inflated(cls.named(family.family))
        if isinstance(family, str) and (found := re.fullmatch("inflated[ _-](.+)", family.lower())):
            return _inflated(cls.named(found[1]))
        try:
            name = find_family(str(family)).name
        except ValueError:
            name = str(family)
        if name not in FAMILIES or not FAMILIES[name].predictors:
            known = [name for name, own in FAMILIES.items() if own.predictors]
            hint = " For logistic regression, use 'binomial'." * (name == "logistic")
            raise ValueError(unknown_name("regression family", family, known) + hint)
        return _response(FAMILIES[name])

    def relinked(self, link: object) -> Relink | None:
        """Return the way from this link to the family's own; None if they are the same."""
        if link is None or link == self.link:
            return None
        if link not in CHOICES[self.link]:
            raise ValueError(unknown_name(f"{self.family.name} link", link, CHOICES[self.link]))
        return Relink(self.link, str(link))

    @property
    def link(self) -> str:
        return self.declared.link

    @property
    def others(self) -> tuple[str, ...]:
        return self.declared.others

    @property
    def has_trials(self) -> bool:
        return self.declared.has_trials

    @functools.cached_property
    def shifts(self) -> bool:
        """Whether η only shifts the working value."""
        return self.continuous and self.declared.keeps_shape

    @functools.cached_property
    def canonical(self) -> bool:
        """Whether η is the one natural parameter of a family of counts."""
        return not (self.continuous or self.others)

    @property
    def inflated(self) -> bool:
        return isinstance(self.family, ZeroInflated)

    def extra_zeros(self, y: Array) -> Array:
        """Return which rows may belong to a point mass at zero."""
        family = self.family
        return family.is_zero(y) if isinstance(family, ZeroInflated) else np.zeros(len(y), bool)

    @property
    def body(self) -> Family:
        """The family of the other rows. Its ``theta`` begins the whole one."""
        return self.family.inner if isinstance(self.family, ZeroInflated) else self.family

    def scale_of(self, name: str) -> str:
        """Return in words what the predictor of one of the other parameters gives."""
        link = self.family.parameters[name]
        return f"logit({name})" if link is PROBABILITY else f"log({'1 + ' * (link is SHAPE)}{name})"

    @functools.cached_property
    def continuous(self) -> bool:
        return not self.family.support.discrete

    def theta(self, eta: Real, phi: Real, trials: Real = 1.0) -> Array:
        """Return the family's ``theta``."""
        parts = eta, *phi
        theta = np.empty((len(self.directions.rows), *np.broadcast(trials, *parts).shape))
        for row, factors in enumerate(self.directions.rows):
            theta[row] = combine(factors, parts)
        if self.has_trials:
            theta[0] = trials
        return theta

    @functools.cached_property
    def directions(self) -> Directions:
        return directions_of(self.declared.directions)

    def predictors_of(self, theta: Array) -> Array:
        """Undo `theta`: return η and φ."""
        return self.directions.inverse @ theta

    def mean(self, eta: Array, trials: Real, link: str | None = None) -> Array:
        return LINKS[link or self.link].curve(eta).mean * (trials if self.has_trials else 1.0)

    def linearised(self, y: Array, trials: Real) -> Array:
        """Return working values on the scale of η."""
        if self.has_trials:
            return np.log((y + _LOGIT_MARGIN) / (trials - y + _LOGIT_MARGIN))
        return y if self.continuous else np.log(y + _LOG_MARGIN)

    def phi_for(self, spread: Array, eta: Array) -> Array:
        """Return guesses at φ from the spreads of linearised residuals about a typical η."""
        if not self.others:
            return np.zeros((0, len(spread)))
        if self.link == "log":
            # On a log scale, any less is rounding error.
            spread = np.maximum(spread, 1e-6)
        quantiles = spread[:, None] * scipy_special().ndtri(PROBABILITIES.clip(0.01, 0.99))
        if not self.shifts:
            quantiles += eta[:, None]
            quantiles = quantiles if self.continuous else np.exp(quantiles)
        return self.predictors_of(self.family.starts(quantiles)[0])[1:]

    def eta_unit(self, phi: Array) -> Array:
        """Return the change in η that one solver step stands for."""
        if not (self.shifts and self.others):
            return np.ones(phi.shape[1:])
        row = self.directions.columns[0][0][0]
        return self.family.units(self.theta(0.0, phi))[row]

    def parameter(self, place: int, phi: Array) -> Array:
        """Return one of the other parameters from its entry of φ."""
        return self.family.parameters[self.others[place]].inverse(phi)


@functools.cache
def _inflated(response: Response) -> Response:
    if response.link != "log" or response.inflated:
        raise ValueError(
            f"Extra zeros go with counts or positive amounts, and not with {response.family.name}. "
            "Use poisson, negative_binomial, gamma or lognormal."
        )
    family = ZeroInflated(response.family)
    assert family.predictors is not None
    return Response(family, family.predictors)


@functools.cache
def _response(family: Family) -> Response:
    declared = family.predictors
    assert declared is not None
    return Response(declared.form() if declared.form else family, declared)
