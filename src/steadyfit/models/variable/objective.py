"""The Lq-likelihood, raw and corrected, as an objective for the solver.

With weights w = f^gamma, the raw objective is log(mean w) / power at power = 1 − q. The corrected
one has power γ = (1 − q)/q and subtracts log(∫f^(1+γ)) / (1 + γ). At power 0 both are the mean
log-likelihood.
"""

import functools
from typing import Protocol

import numpy as np

from steadyfit.estimation.solver import Local
from steadyfit.estimation.walls import Walls
from steadyfit.families.base import Family
from steadyfit.families.density import DERIVATIVES, Density, Escort
from steadyfit.models.variable.outermost import find_walls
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

    def moments(self, density: Density, theta: Array, gamma: Array, samples: Array) -> Moments: ...


def gamma_of(q: Array, *, corrected: bool) -> Array:
    """Return the power of the density by which rows are weighted."""
    return (1 - q) / q if corrected else 1 - q


class LqObjective:
    """Entry e fits sample ``samples[e]`` with weights density^``gamma[e]``."""

    def __init__(
        self, model: Spec, data: Samples, gamma: Array, samples: Array, *, corrected: bool = True
    ) -> None:
        self.model, self.data, self.gamma, self.samples = model, data, gamma, samples
        self.corrected = corrected
        self.space, self.has_value = model, data.has_value
        self._n, self._unweighted = data.n[samples], np.count_nonzero(gamma <= 0)
        self._plain = not np.count_nonzero(gamma)

    def evaluate(self, theta: Array, entries: Array) -> Local:
        local = self._local(theta, entries)
        return local if self.has_value else _symmetrised(local)

    def walls(self, ends: Array, entries: Array, leaps: Array) -> Walls | None:
        return find_walls(self.data, self.samples[entries], self.gamma[entries] <= 0, ends, leaps)

    def _local(self, theta: Array, entries: Array) -> Local:
        model, gamma, samples = self.model, self.gamma[entries], self.samples[entries]
        moments = self.data.moments(model.density, theta, gamma, samples)
        log_inliers = np.log(moments.mass / self._n[entries])
        if not self._unweighted:
            value = log_inliers / gamma
        else:
            # Unless the power is positive, a row that was skipped as impossible rules theta out.
            value = np.where(log_inliers > -1e-11, moments.log_kernel, -np.inf)
            value = value if self._plain else np.where(gamma == 0, value, log_inliers / gamma)
        gradient = model.vector(moments.score)
        score_cov = model.matrix(moments.score_cov)
        negative_hessian = model.matrix(moments.negative_hessian) - gamma * score_cov
        log_norm, sampling_cov = model.density.log_norm(theta), model.matrix(moments.sampling_cov)
        if not self.corrected:
            fisher = model.information(theta, compiled=self.data.compiled)
            # Exact for the normal family, and near enough for the others.
            share = np.exp(log_inliers) / np.sqrt(1 - gamma)
            return Local(value + log_norm, gradient, negative_hessian, fisher, sampling_cov, share)
        if not (DERIVATIVES.get() or gamma.any()):
            # Only the value is wanted, and a density's own mass is 1.
            rest = gradient, negative_hessian, score_cov, sampling_cov, np.exp(log_inliers)
            return Local(value + log_norm, *rest)
        if len(gamma) == 1 and model.density.standardised and not model.fixed:
            escort, tilted, bend = _standard_correction(model.family, gamma.item())
        else:
            escort, tilted, bend = _correction(model, theta, gamma, self.data.compiled)
        return Local(
            value + (log_norm - escort.log_mass) / tilted,
            gradient - escort.score,
            negative_hessian + bend,
            escort.score_cov,
            sampling_cov,
            np.exp(log_inliers - escort.log_mass),
        )


def _correction(
    model: Spec, theta: Array, gamma: Array, compiled: bool
) -> tuple[Escort, Array, Array]:
    """Return the escort, 1 + γ, and the curvature of what the corrected objective subtracts."""
    escort, tilted = model.escort(theta, gamma, compiled=compiled), 1 + gamma
    return escort, tilted, tilted * escort.score_cov - escort.negative_hessian


@functools.lru_cache(maxsize=512)
def _standard_correction(family: Family, gamma: float) -> tuple[Escort, Array, Array]:
    theta = np.zeros((len(family.parameters), 1))
    return _correction(Spec(family, {}), theta, np.array([gamma]), False)


def _symmetrised(local: Local) -> Local:
    """Mix the equations so that their derivative is symmetric; steps and errors stay the same."""
    derivative = local.negative_hessian
    negative_hessian = (derivative + derivative.swapaxes(0, 1)) / 2
    identity, concave = np.eye(len(derivative))[:, :, None], linalg.invert(negative_hessian)[1]
    left, right = (np.where(concave, matrix, identity) for matrix in (derivative, negative_hessian))
    if len(left) == 2:
        # LAPACK's cost is per matrix.
        adjugate = np.array([[left[1, 1], -left[0, 1]], [-left[1, 0], left[0, 0]]])
        mixing = np.add.reduce(right[:, :, None] * adjugate, axis=1)
        mixing /= left[0, 0] * left[1, 1] - left[0, 1] * left[1, 0]
    else:
        mixing = np.linalg.solve(left.T, right.T).T
    gradient, sampling_cov = (
        linalg.apply(mixing, local.gradient),
        linalg.sandwich(mixing, local.sampling_cov),
    )
    return local._replace(
        gradient=gradient, negative_hessian=negative_hessian, sampling_cov=sampling_cov
    )
