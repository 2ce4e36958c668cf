"""How a law's standard values relate to the working values on which it is fitted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from steadyfit import policy
from steadyfit.families.generic import ranges
from steadyfit.families.generic.law import Law
from steadyfit.families.support import REAL, Support
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

Kind: TypeAlias = Literal["line", "half-line", "interval"]


@dataclass(frozen=True)
class Layout:
    """The working scale: x itself, log(x − loc), or logit((x − loc) / scale)."""

    kind: Kind
    support: Support
    moving: Array  # whether the lower and the upper end move with the fitted parameters
    ceiling: float = math.inf

    def standard(self, y: Array, loc: Array, scale: Array) -> tuple[Array, Array]:
        """Return z and log dz/dy."""
        if self.kind == "line":
            return (y - loc) / scale, -np.log(scale)
        if self.kind == "half-line":
            log_z = y - np.log(scale)
            return np.exp(log_z), log_z
        return scipy_special().expit(y) + 0 * loc, np.asarray(ranges.log_logistic(y))

    def working(self, z: Array, loc: Array, scale: Array) -> Array:
        if self.kind == "line":
            return loc + scale * z
        return np.log(z) + np.log(scale) if self.kind == "half-line" else scipy_special().logit(z)


@dataclass(frozen=True)
class Placement:
    """Where a law lives, and the names of the parameters that shift and stretch it."""

    kind: Kind
    loc: str
    scale: str
    # Whether the lower and the upper end of the law depend on its shapes.
    shaped_ends: tuple[bool, bool] = (False, False)
    # Whether the density is positive at 0, which is then a possible value.
    closed: bool = False
    hint: str = ""
    # Shapes that carry the units of the data, so that a large value is nothing extreme.
    sizes: tuple[str, ...] = ()

    @property
    def has_ends(self) -> bool:
        return self.kind != "line" or any(self.shaped_ends)

    @property
    def names(self) -> tuple[str, str]:
        return self.loc, self.scale

    @np.errstate(all="ignore")
    def layout(self, law: Law, shape_names: list[str], known: Mapping[str, float]) -> Layout:
        """Return the layout when these parameters are known."""
        loc, scale, moving = known.get(self.loc), known.get(self.scale), np.array(self.shaped_ends)
        if law.discrete:
            shapes = np.array([known.get(key, 0.5) for key in shape_names])
            # The ends depend only on whole-number shapes, so any valid value does for the rest.
            tries = np.where([key in known for key in shape_names], shapes, [[0.5], [2.5]]).T
            low, high = law.ends(tries)
            low, high = np.fmin.reduce(low) + (loc or 0), np.fmax.reduce(high) + (loc or 0)
            return Layout("line", ranges.whole_numbers(low, high), np.zeros(2, dtype=bool))
        if loc is not None and self.kind == "half-line":
            support = ranges.values_above(loc, closed=self.closed, hint=self.hint)
            return Layout("half-line", support, moving)
        if loc is not None and self.kind == "interval":
            if scale is not None:
                support = ranges.values_between(loc, loc + scale, hint=self.hint)
                return Layout("interval", support, moving)
            return Layout("line", REAL, np.array([False, True]), policy.DENSITY_CEILING)
        moving |= loc is None or scale is None
        return Layout("line", REAL, moving, policy.DENSITY_CEILING if loc is None else math.inf)
