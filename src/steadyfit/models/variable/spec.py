"""A family with some parameters held fixed."""

import functools
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.errors import unknown_name
from steadyfit.estimation.exploration import explore
from steadyfit.estimation.solver import Objective, Solution
from steadyfit.families.base import Family
from steadyfit.families.density import Density, Escort
from steadyfit.families.own_scale import on_own_scale
from steadyfit.families.support import Bound
from steadyfit.families.truncated import Truncated
from steadyfit.numerics import Array, Real, linalg


@dataclass(frozen=True)
class Spec:
    """What is fitted. ``theta`` always has every parameter; steps have only the free ones."""

    family: Family
    fixed: Mapping[str, float]
    # Whether rows are weighted by the density of x itself, not that of its working value.
    own_scale: bool = False
    truncated: Truncated | None = None  # ``family`` again, if it is one

    @classmethod
    def checked(
        cls,
        family: Family,
        fixed: Mapping[str, float] | None,
        window: tuple[float, float] | None = None,
    ) -> "Spec":
        """Build a model from a user's ``fixed=`` and ``truncated=``."""
        if fixed is not None and not isinstance(fixed, Mapping):
            example = {next(iter(family.parameters)): 1.0}
            raise TypeError(f"fixed must map parameter names to values, such as {example}.")
        for name, value in (fixed or {}).items():
            if name not in family.parameters:
                raise ValueError(unknown_name(f"{family.name} parameter", name, family.parameters))
            link = family.parameters[name]
            with np.errstate(all="ignore"):
                number = isinstance(value, numbers.Real)
                if not number or not np.isfinite(link.forward(np.array(float(value)))):
                    raise ValueError(f"The fixed {name} must be {link.range}, not {value!r}.")
        if len(fixed or {}) == len(family.parameters):
            raise ValueError(
                f"Every parameter of the {family.name} family is fixed, so nothing is left to "
                "fit. Leave at least one out of fixed."
            )
        known = {name: value for name, value in family.held.items() if name in family.parameters}
        known |= {name: float(value) for name, value in (fixed or {}).items()}
        family = family.given(known)
        truncated = window and Truncated(family, *window)
        return cls(truncated or family, known, truncated=truncated)

    @property
    def population(self) -> "Spec":
        """The model of all values, also those that truncation kept out of the sample."""
        return self if self.truncated is None else Spec(self.truncated.inner, self.fixed)

    @property
    def on_working_scale(self) -> "Spec":
        return replace(self, own_scale=False) if self.own_scale else self

    @functools.cached_property
    def flexible(self) -> bool:
        """Whether a free shape or end lets the tails differ much between fits to one sample."""
        family = self.family
        return self.size > 2 or (self.size > 1 and (family.moving_end or bool(family.bounds)))

    @functools.cached_property
    def is_regular(self) -> bool:
        """Whether Newton's method may be trusted to reach the one optimum from anywhere near."""
        family = self.family
        return family.smooth and not (self.flexible or family.numeric or family.threshold_parameter)

    @functools.cached_property
    def has_scale(self) -> bool:
        """Whether the fit is sure to follow both the centre and the spread of the rows."""
        return self.size > 1 and not (self.size == 2 and self.fixed)

    def limits(self, theta: Array) -> tuple[Real, Real] | None:
        """Return the working values at which the density jumps from and to 0, if it does."""
        low, high = (-np.inf, np.inf) if self.truncated is None else self.truncated.window
        if self.family.threshold_parameter is not None:
            row = list(self.family.parameters).index(self.family.threshold_parameter)
            return np.maximum(theta[row, :, None], low), high
        return None if self.truncated is None else (low, high)

    @functools.cached_property
    def free(self) -> Array:
        """The rows of ``theta`` that are fitted."""
        return np.flatnonzero([name not in self.fixed for name in self.family.parameters])

    @functools.cached_property
    def size(self) -> int:
        return len(self.family.parameters) - len(self.fixed)

    @functools.cached_property
    def threshold_row(self) -> int | None:
        """The row of ``theta`` that is the family's edge, if it has one and it is not fixed."""
        name = self.family.threshold_parameter
        return list(self.family.parameters).index(name) if name and name not in self.fixed else None

    @property
    def density(self) -> Density:
        return on_own_scale(self.family) if self.own_scale else self.family

    def pin(self, theta: Array) -> Array:
        """Return ``theta`` with the fixed parameters at their values."""
        pinned = theta.copy()
        for row, (name, link) in enumerate(self.family.parameters.items()):
            if name in self.fixed:
                pinned[row] = link.forward(np.array(self.fixed[name]))
        return pinned

    def params(self, theta: Array) -> Array:
        """Undo the links. Fixed values come back exactly as they were given."""
        params = self.family.to_params(theta)
        for row, name in enumerate(self.family.parameters):
            if name in self.fixed:
                params[row] = np.where(np.isnan(theta[row]), np.nan, self.fixed[name])
        return params

    def vector(self, full: Array) -> Array:
        """Keep the free rows."""
        return full[self.free] if self.fixed else full

    def matrix(self, full: Array) -> Array:
        """Keep the free rows and columns."""
        return full[self.free[:, None], self.free] if self.fixed else full

    def units(self, theta: Array) -> Array:
        return self.vector(self.family.units(theta))

    @property
    def own_search(self) -> Callable[[Objective, Array, Array, int], Solution] | None:
        return (
            functools.partial(explore, self.family, self.bound_reached)
            if self.family.numeric
            else None
        )

    @property
    def smooth(self) -> bool:
        return self.family.smooth

    def shift(self, theta: Array, step: Array) -> Array:
        """Return ``theta`` after a step, whatever the bounds."""
        if not self.fixed:
            return theta + step * self.family.units(theta)
        moved = theta.copy()
        moved[self.free] += step * self.units(theta)
        return moved

    def move(self, theta: Array, step: Array) -> Array:
        """Return ``theta`` after a step, which ends at the first bound that it meets."""
        moved = self.shift(theta, step)
        for row, bound in self._bounds:
            # To stop one parameter alone would take the others off their ridge, and downhill.
            if (meets := bound.reached(moved[row]) & ~bound.reached(theta[row])).any():
                here, change = theta[:, meets], (moved - theta)[:, meets]
                moved[:, meets] = here + change * ((bound.theta - here[row]) / change[row])
                moved[row, meets] = bound.theta
            moved[row] = bound.clip(moved[row])
        return moved

    @functools.cached_property
    def _bounds(self) -> list[tuple[int, Bound]]:
        names = list(self.family.parameters)
        bounds = [bound for bound in self.family.bounds if bound.parameter not in self.fixed]
        return [(names.index(bound.parameter), bound) for bound in bounds]

    def blocked(self, theta: Array, step: Array) -> Array | None:
        if not self._bounds and self.threshold_row is None:
            return None
        held = (self.free == self.threshold_row)[:, None] & np.ones(step.shape, dtype=bool)
        for row, bound in self._bounds:
            place = self.free.searchsorted(row)
            held[place] |= bound.reached(theta[row]) & (bound.side * step[place] > 0)
        return held if held.any() else None

    def bound_reached(self, theta: Array) -> Array:
        """Return the place in ``family.bounds`` of the bound on which each fit lies, or −1."""
        place = np.full(theta.shape[1], -1)
        for row, bound in self._bounds:
            place[bound.reached(theta[row])] = self.family.bounds.index(bound)
        return place

    def resolution(self, theta: Array) -> Array:
        return 2 * np.abs(np.spacing(self.vector(theta))) / self.units(theta)

    def steps_between(self, start: Array, end: Array) -> Array:
        return self.vector(end - start) / self.units(start)

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        """Return the density's escort moments in the free parameters."""
        return self._escort(self.density, theta, gamma, compiled)

    def _escort(self, density: Density, theta: Array, gamma: Array, compiled: bool) -> Escort:
        if not density.standardised:
            escort = density.escort(theta, gamma, compiled=compiled)
        elif len(gamma) <= 32:
            escort = _standard_escort(self.family, gamma.tobytes())
        else:
            levels = np.unique(gamma)
            table, level = (
                _standard_escort(self.family, levels.tobytes()),
                levels.searchsorted(gamma),
            )
            escort = Escort(*[field.take(level, axis=-1) for field in table])
        if not self.fixed:
            return escort
        matrices = self.matrix(escort.score_cov), self.matrix(escort.negative_hessian)
        return Escort(escort.log_mass, self.vector(escort.score), *matrices)

    def information(self, theta: Array, *, compiled: bool = False) -> Array:
        """Return the Fisher information of one row."""
        return self._escort(self.family, theta, np.zeros(theta.shape[1]), compiled).score_cov

    def variance(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Array:
        """Return n times the covariance of the corrected estimate when the model is true."""
        if len(gamma) == 1 and self.density.standardised and not self.fixed:
            return _standard_variance(self.family, float(gamma[0]))
        return self._variance(theta, gamma, compiled)

    def _variance(self, theta: Array, gamma: Array, compiled: bool) -> Array:
        once, twice = (self.escort(theta, k * gamma, compiled=compiled) for k in (1, 2))
        spread = twice.score_cov + linalg.outer(twice.score - once.score)
        sampling_cov = np.exp(twice.log_mass - 2 * once.log_mass) * spread
        return linalg.sandwich(linalg.invert(once.score_cov)[0], sampling_cov)


@functools.lru_cache(maxsize=512)
def _standard_variance(family: Family, gamma: float) -> Array:
    theta = np.zeros((len(family.parameters), 1))
    return Spec(family, {})._variance(theta, np.array([gamma]), False)


@functools.lru_cache(maxsize=512)
def _standard_escort(family: Family, powers: bytes) -> Escort:
    gamma = np.frombuffer(powers)
    return family.escort(np.zeros((len(family.parameters), len(gamma))), gamma)
