"""Ferrari's three strategies for q (2008, section 5.1). Each judges the raw estimator."""

from collections.abc import Sequence

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.estimation.solver import maximise
from steadyfit.models.variable.asymptotics import raw_error
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.reweighting import contraction
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.search import minimise
from steadyfit.numerics.threads import slices

WINDHAM_GRID = tuple(np.arange(50, 111) / 100)
BOOTSTRAP_DRAWS = 250
# Above this size the simulated and the asymptotic optimum differ by less than 0.001.
_BOOTSTRAP_UP_TO = 2000
_COARSE_GRID = np.arange(12, 31) / 20
_REFINEMENTS = (0.04, 0.01, 0.002)
_ENTRIES_AT_ONCE = 20_000


def by_efficiency(model: Spec, theta: Array, n: Array) -> Array:
    """Return the q of greatest bias-adjusted efficiency at ``theta``."""

    def error(q: Array, samples: Array) -> Array:
        parts = slices(len(q), _ENTRIES_AT_ONCE // 10)
        return np.concatenate(
            [raw_error(model, theta[:, samples[part]], q[part], n[samples[part]]) for part in parts]
        )

    return minimise(error, _COARSE_GRID, len(n), _REFINEMENTS)


def by_bootstrap(model: Spec, theta: Array, n: Array, seed: int) -> Array:
    """Return the q of least squared error in samples simulated from ``theta``."""
    q = by_efficiency(model, theta, n)
    for sample in np.flatnonzero((n <= _BOOTSTRAP_UP_TO) & np.isfinite(theta).all(axis=0)):
        q[sample] = _simulated_optimum(model, theta[:, [sample]], int(n[sample]), seed)
    return q


def _simulated_optimum(model: Spec, truth: Array, n: int, seed: int) -> float:
    family = model.family
    draws = Batch.of(family.draw(truth, (BOOTSTRAP_DRAWS, n), np.random.default_rng(seed)))

    def error(q: Array, _: Array) -> Array:
        gamma, samples = np.repeat(1 - q, len(draws)), np.tile(np.arange(len(draws)), len(q))
        objective = LqObjective(model, draws, gamma, samples, corrected=False)
        fits = maximise(objective, np.repeat(truth, len(gamma), axis=1), max_steps=30)
        squares = ((family.to_params(fits.theta) - family.to_params(truth)) ** 2).sum(axis=0)
        squares, converged = squares.reshape(len(q), -1), fits.converged.reshape(len(q), -1)
        # A few draws may have no fit at all, such as counts that are all zero.
        mean = squares.sum(axis=1, where=converged) / converged.sum(axis=1)
        return np.where(converged.mean(axis=1) > 0.95, mean, np.inf)

    return float(minimise(error, _COARSE_GRID, 1, _REFINEMENTS)[0])


def by_windham(model: Spec, batch: Batch, start: Array, grid: Sequence[float] | None) -> Array:
    """Return the q at which the reweighting algorithm's rate promises the most efficiency."""
    levels = np.array(grid or WINDHAM_GRID)
    chosen = []
    for part in slices(len(batch), max(1, _ENTRIES_AT_ONCE // len(levels))):
        members = np.arange(len(batch))[part]
        gamma, samples = np.repeat(1 - levels, len(members)), np.tile(members, len(levels))
        objective = LqObjective(model, batch, gamma, samples, corrected=False)
        fits = maximise(objective, start[:, samples])
        factor = contraction(model, batch.moments(model.density, fits.theta, gamma, samples))
        # Equation (5.13) without its 0/0. Where reweighting would diverge there is no rate.
        criterion = (1 / factor - np.abs(gamma)) ** 2
        usable = fits.converged & (np.abs(gamma) * factor < 1)
        chosen.append(np.where(usable, criterion, -1.0).reshape(len(levels), -1).argmax(axis=0))
    return levels[np.concatenate(chosen)]
