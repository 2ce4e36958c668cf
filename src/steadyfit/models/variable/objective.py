"""The Lq-likelihood, raw and corrected, as an objective for the solver.

With weights w = f^power, the raw objective is log(mean w) / power at power = 1 − q. The corrected
one has power γ = (1 − q)/q and subtracts log(∫f^(1+γ)) / (1 + γ). At power 0 both are the mean
log-likelihood.
"""

from typing import Protocol

import numpy as np

from steadyfit.estimation.solver import Local
from steadyfit.families.density import Density
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.power_sums import Moments


class Samples(Protocol):
    """Samples that can be summed over, however they are stored."""

    @property
    def n(self) -> Array: ...

    @property
    def compiled(self) -> bool: ...

    @property
    def has_value(self) -> bool:
        """False if the sums are only estimating equations, with an unsymmetric derivative."""

    def moments(self, density: Density, theta: Array, power: Array, samples: Array) -> Moments: ...


def power_of(q: Array, *, corrected: bool) -> Array:
    """Return the power of the density by which rows are weighted."""
    return (1 - q) / q if corrected else 1 - q


class LqObjective:
    """Entry e fits sample ``samples[e]`` with weights density^``power[e]``."""

    def __init__(
        self, model: Spec, data: Samples, power: Array, samples: Array, *, corrected: bool = True
    ) -> None:
        self.model, self.data, self.power, self.samples = model, data, power, samples
        self.corrected = corrected
        self.space, self.has_value = model, data.has_value

    def evaluate(self, theta: Array, entries: Array) -> Local:
        local = self._local(theta, entries)
        return local if self.has_value else _symmetrised(local)

    def _local(self, theta: Array, entries: Array) -> Local:
        model, power, samples = self.model, self.power[entries], self.samples[entries]
        moments = self.data.moments(model.density, theta, power, samples)
        log_share = np.log(moments.mass / self.data.n[samples])
        value = log_share / power
        if power.min() <= 0:
            # Unless the power is positive, a row that was skipped as impossible rules theta out.
            plain = np.where(log_share > -1e-11, moments.log_kernel, -np.inf)
            value = np.where(power == 0, plain, value)
        gradient = model.vector(moments.score)
        score_cov = model.matrix(moments.score_cov)
        curvature = model.matrix(moments.curvature) - power * score_cov
        log_norm, scatter = model.density.log_norm(theta), model.matrix(moments.scatter)
        if not self.corrected:
            metric = model.information(theta, compiled=self.data.compiled)
            # Exact for the normal family, and near enough for the others.
            share = np.exp(log_share) / np.sqrt(1 - power)
            return Local(value + log_norm, gradient, curvature, metric, scatter, share)
        tilt = model.tilt(theta, power, compiled=self.data.compiled)
        tilted = 1 + power
        return Local(
            value + (log_norm - tilt.log_mass) / tilted,
            gradient - tilt.score,
            curvature + (tilted * tilt.score_cov - tilt.curvature),
            tilt.score_cov,
            scatter,
            np.exp(log_share - tilt.log_mass),
        )


def _symmetrised(local: Local) -> Local:
    """Mix the equations so that their derivative is symmetric; steps and errors stay the same."""
    derivative = local.curvature
    curvature = (derivative + derivative.swapaxes(0, 1)) / 2
    concave, identity = linalg.invert(curvature)[1], np.eye(len(curvature))[:, :, None]
    left, right = (np.where(concave, matrix, identity).T for matrix in (derivative, curvature))
    mixing = np.linalg.solve(left, right).T
    gradient, scatter = linalg.apply(mixing, local.gradient), linalg.sandwich(mixing, local.scatter)
    return local._replace(gradient=gradient, curvature=curvature, scatter=scatter)
