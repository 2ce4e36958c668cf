"""A family as the response of a regression: from its predictors to its parameters."""

import functools
from dataclasses import dataclass

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.families import FAMILIES, find_family
from steadyfit.families.base import Family
from steadyfit.families.bulk import PROBABILITIES
from steadyfit.families.predictors import Predictors
from steadyfit.families.support import ABOVE_ZERO, PROBABILITY, UNBOUNDED
from steadyfit.numerics import Array, Real
from steadyfit.numerics.special import scipy_special

_LINKS = {"identity": UNBOUNDED, "log": ABOVE_ZERO, "logit": PROBABILITY}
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
        known = {name: found for name, found in FAMILIES.items() if found.predictors}
        try:
            name = find_family(str(family)).name
        except ValueError:
            name = str(family)
        if name not in known or (declared := known[name].predictors) is None:
            hint = {
                "logistic": " For logistic regression, use 'binomial'.",
                "lognormal": " For a lognormal response, use 'normal' with log(y).",
            }.get(name, "")
            raise ValueError(unknown_name("regression family", family, known) + hint)
        return cls(known[name], declared)

    @property
    def link(self) -> str:
        return self.declared.link

    @property
    def others(self) -> tuple[str, ...]:
        return self.declared.others

    @property
    def has_trials(self) -> bool:
        return self.declared.has_trials

    @property
    def shifts(self) -> bool:
        """Whether η only shifts the working value."""
        return not self.family.support.discrete

    def theta(self, eta: Real, phi: Real, trials: Real = 1.0) -> Array:
        """Return the family's ``theta``."""
        parts = eta, *phi
        rows = [combine(list(zip(row, parts, strict=True))) for row in self.declared.directions]
        if self.has_trials:
            rows[0] = trials
        return np.array(np.broadcast_arrays(*rows, eta)[:-1], dtype=float)

    def predictors_of(self, theta: Array) -> Array:
        """Undo `theta`: return η and φ."""
        return self._inverse @ theta

    @functools.cached_property
    def _inverse(self) -> Array:
        return np.linalg.pinv(np.array(self.declared.directions, dtype=float)).round(12)

    def mean(self, eta: Array, trials: Real) -> Array:
        return _LINKS[self.link].inverse(eta) * (trials if self.has_trials else 1.0)

    def linearised(self, y: Array, trials: Real) -> Array:
        """Return working values on the scale of η."""
        if self.has_trials:
            return np.log((y + _LOGIT_MARGIN) / (trials - y + _LOGIT_MARGIN))
        return y if self.shifts else np.log(y + _LOG_MARGIN)

    def phi_for(self, spread: Array, eta: Array) -> Array:
        """Return guesses at φ from the spreads of linearised residuals about a typical η."""
        if not self.others:
            return np.zeros((0, len(spread)))
        if self.link == "log":
            # On a log scale, any less is rounding error.
            spread = np.maximum(spread, 1e-6)
        quantiles = spread[:, None] * scipy_special().ndtri(PROBABILITIES.clip(0.01, 0.99))
        if not self.shifts:
            quantiles = np.exp(quantiles + eta[:, None])
        return self.predictors_of(self.family.starts(quantiles)[0])[1:]

    def eta_unit(self, phi: Array) -> Array:
        """Return the change in η that one solver step stands for."""
        if self.link != "identity":
            return np.ones(phi.shape[1:])
        return self.family.units(self.theta(0.0 * phi[0], phi))[0]

    def parameter(self, place: int, phi: Array) -> Array:
        """Return one of the other parameters from its entry of φ."""
        return self.family.parameters[self.others[place]].inverse(phi)


def combine(pairs: list[tuple[float, Real]]) -> Real:
    """Return the sum of some factors times their parts, sparing those that are 0 or 1."""
    parts = [part if factor == 1 else factor * part for factor, part in pairs if factor]
    return sum(parts[1:], parts[0]) if parts else 0.0
