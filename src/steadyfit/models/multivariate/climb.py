"""The nearest maximum of the corrected Lq-likelihood, by accelerated reweighting.

With weights w = exp(−γD²/2), a maximum has the weighted mean, and 1 + γ times the weighted
covariance. The raw estimate is q times that covariance, so it needs no search of its own.

Newton's method would need fourth moments, whose sums alone measure 4, 20 and 350 times a whole
reweighting step at 10, 20 and 50 columns. At the model the Hessian is the Fisher metric over
1 + γ, so a reweighting step stretched by 1 + γ is nearly Newton's already; Anderson's mixing of
recent steps supplies the rest.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.source import Source
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.numerics import Array
from steadyfit.numerics.products import cross

TOLERANCE = 1e-10
MAX_STEPS = 2000
# Longer steps are plain reweighting, which keeps a robust start within its own basin.
_SHORT = 0.25
_MEMORY, _LONGEST_LEAP = 8, 0.1


class Point(NamedTuple):
    """The objective at one normal. ``mean`` and ``cov`` are the reweighted fit, whitened."""

    normal: MultivariateNormal
    value: float
    mean: Array
    cov: Array
    inlier_fraction: float  # of the rows that the weights account for
    inside: float  # the share of rows at distances that the normal could produce
    kurtosis: float  # the weighted mean of D⁴ / d(d + 2)
    converged: bool = False

    @property
    def is_sound(self) -> bool:
        """Whether this is a maximum that describes most rows, and not a cluster."""
        return self.converged and self.inside > 0.5


def evaluate(table: Source[Block], n: float, gamma: float, normal: MultivariateNormal) -> Point:
    d = len(normal.mean)
    sums = table.total(functools.partial(_sums, normal, gamma))
    mass, inside, fourth = sums[:3]
    mean, second = sums[3 : 3 + d] / mass, sums[3 + d :].reshape(d, d) / mass
    fit = np.log(mass / n) / gamma if gamma else -0.5 * second.trace()
    value = fit - np.log(normal.root.diagonal()).sum() / (1 + gamma)
    cov = (1 + gamma) * (second - mean[:, None] * mean)
    if not math.isfinite(value + cov.trace()):
        value = -math.inf
    share = mass / n * np.power(1 + gamma, d / 2)
    return Point(normal, value, mean, cov, share, inside / n, fourth / (mass * d * (d + 2)))


def _sums(normal: MultivariateNormal, gamma: float, block: Block) -> Array:
    z, squares, weights, counts = normal.weigh(gamma, block)
    weights *= counts
    # About the 99.95% point of χ², for any number of columns.
    usual = len(z) + 4 * math.sqrt(2 * len(z)) + 5
    totals = weights.sum(), counts.sum(where=squares < usual), (weights * squares * squares).sum()
    weighted = z * weights
    return np.concatenate([totals, weighted.sum(axis=1), cross(weighted, z).ravel()])


def climb(
    table: Source[Block],
    n: float,
    gamma: float,
    start: MultivariateNormal,
    tolerance: float = TOLERANCE,
    max_steps: int = MAX_STEPS,
) -> Point:
    """Return the last point reached. If the fit collapsed, its normal is flat."""
    identity = np.eye(len(start.mean))
    here, mixer = evaluate(table, n, gamma, start), _Mixer(start)
    for _ in range(max_steps):
        if here.value == -math.inf:
            break
        change = here.cov - identity
        length = math.sqrt((here.mean @ here.mean + 0.5 * np.vdot(change, change)) / len(identity))
        # Rounding error grows as the fit flattens, or as the MLE stretches to a remote row.
        root = here.normal.root
        noise = 1e-15 * (1.0 if gamma else max(np.abs(root).max(), 1.0)) / root.diagonal().min()
        if length < tolerance + noise:
            return here._replace(converged=True)
        # The last steps to a maximum gain less than the rounding error of the value.
        least = here.value - 1e-9 * (1 + abs(here.value))
        there = None
        if length < _SHORT and gamma:
            mixed = mixer.propose(here.normal, (1 + gamma) * here.mean, (1 + gamma) * change)
            if mixed is not None and not mixed.is_flat:
                there = evaluate(table, n, gamma, mixed)
        # Reweighting always climbs for q ≤ 1. Above, it overshoots and must be shortened.
        stride = 1.0
        while there is None or not there.value >= least:
            try:
                moved = here.normal.moved(stride * here.mean, identity + stride * change)
            except np.linalg.LinAlgError:
                moved = None
            if stride < 1e-9:
                return here
            if moved is not None and moved.is_flat and gamma >= 0:
                return here._replace(normal=moved)
            if moved is not None:
                there = evaluate(table, n, gamma, moved)
                if gamma >= 0 or length >= _SHORT:
                    mixer = _Mixer(moved)
            stride /= 2
        here = there
    return here


class _Mixer:
    """Anderson's acceleration, on means and covariances whitened by one anchor."""

    def __init__(self, anchor: MultivariateNormal) -> None:
        self._anchor = anchor
        self._steps: list[Array] = []
        self._targets: list[Array] = []

    def propose(
        self, normal: MultivariateNormal, mean_step: Array, cov_step: Array
    ) -> MultivariateNormal | None:
        anchor, d = self._anchor, len(mean_step)
        mean, cov = normal.seen_from(anchor)
        root = anchor.inverse_root @ normal.root
        step = np.concatenate([root @ mean_step, (root @ cov_step @ root.T).ravel()])
        target = np.concatenate([mean, cov.ravel()]) + step
        steps, targets = self._steps[-_MEMORY:], self._targets[-_MEMORY:]
        self._steps, self._targets = [*steps, step], [*targets, target]
        try:
            if steps:
                mix = np.linalg.lstsq((step - np.array(steps)).T, step)[0]
                leap = mix @ (target - np.array(targets))
                # A long leap could cross into the basin of another maximum.
                target = target - leap * min(1.0, _LONGEST_LEAP / (np.linalg.norm(leap) + 1e-300))
            return anchor.moved(target[:d], target[d:].reshape(d, d))
        except np.linalg.LinAlgError:
            return None
