"""A family weighted by its density on the data's own scale, as in Ferrari's paper."""

import functools
from typing import Any

import numpy as np

from steadyfit.families.base import Family
from steadyfit.families.density import Density, Escort
from steadyfit.numerics import Array, Real
from steadyfit.numerics.jit import formula
from steadyfit.numerics.power_sums import Terms


@functools.lru_cache(maxsize=64)
def on_own_scale(family: Family) -> Density:
    """Return the density of x in place of that of its working value."""
    return family if family.support.log_slope is None else _OwnScale(family)


class _OwnScale(Density):
    # Values stay on the working scale; only the log density changes, by log dy/dx.

    def __init__(self, inner: Family) -> None:
        self.inner = inner
        self.name = f"{inner.name}_own_scale"
        self.compilable = inner.compilable
        inner_terms, log_slope = inner.terms, inner.support.log_slope
        assert log_slope is not None
        self._log_slope = log_slope

        @formula
        def terms(y: Real, constants: Any) -> Terms:
            log_kernel, score, negative_hessian = inner_terms(y, constants)
            return log_kernel + (log_slope(y) - constants[-1]), score, negative_hessian

        self.terms = terms

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy of the closure would be a new function, which a worker would compile anew.
        return on_own_scale, (self.inner,)

    def _typical_log_slope(self, theta: Array) -> Array:
        return self._log_slope(self.inner.ppf(np.array(0.5), theta))

    def constants(self, theta: Array) -> Array:
        return np.array([*self.inner.constants(theta), self._typical_log_slope(theta)])

    def log_norm(self, theta: Array) -> Array:
        return self.inner.log_norm(theta) + self._typical_log_slope(theta)

    def nodes(self, theta: Array, gamma: Array) -> tuple[Array, Array]:
        return self.inner.nodes(theta, gamma)

    def escort(self, theta: Array, gamma: Array, *, compiled: bool = False) -> Escort:
        escort = super().escort(theta, gamma, compiled=compiled)
        # A density that is unbounded at 0 has no integrable power beyond some point; the
        # outermost nodes then still carry weight.
        values, weights = self.nodes(theta, gamma)
        ends = [0, -1]
        log_ends = gamma[:, None] * self.log_kernel(values[:, ends], theta[:, :, None])
        diverges = (log_ends + np.log(weights[:, ends])).max(axis=1) > escort.log_mass - 20
        return escort._replace(log_mass=np.where(diverges, np.inf, escort.log_mass))
