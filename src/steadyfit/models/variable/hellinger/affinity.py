"""The affinity A = ∫√(fĝ) of a model f with a density estimate ĝ, as an objective for the solver.

The value is 4 log A, whose curvature at the model is the Fisher information.
"""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.estimation.solver import Local
from steadyfit.families.density import DERIVATIVES
from steadyfit.models.variable.hellinger.densities import Densities
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.power_sums import triangle

# Cell probabilities below this are the FFT's rounding error.
_DUST = 1e-14
_DIFFERENCE = 1e-4
# For counts, empty cells weigh half as much as in the plain distance (Harris and Basu 1994).
_EMPTY_CELL_REBATE = 0.25


class Noise(NamedTuple):
    """What the roughness of the density estimate does to a fit when the model is true."""

    affinity: Array  # its expected value, which is below 1
    gradient: Array  # its expected value, which is not 0
    sparse: Array  # from 0 for a light tail to 1 for a long one with few rows in each cell
    negative_hessian: Array  # of the gradient less its expected value
    sampling_cov: Array  # the gradient's variance


class Affinity:
    """Entry e fits sample ``samples[e]``, with weight ``alpha[e]`` on the histogram."""

    def __init__(
        self, model: Spec, densities: Densities, alpha: Array, samples: Array, *, smooth: bool
    ) -> None:
        self.model, self.densities, self.alpha, self.samples = model, densities, alpha, samples
        self.smooth = smooth
        self.space, self.has_value = model, True
        discrete, lattice = model.family.support.discrete, densities.lattice
        centres = lattice.centres()[samples]
        self._y = model.family.support.to_working(centres) if discrete else centres
        self._step = lattice.step[samples]
        roots = np.sqrt(densities.parts(alpha, samples))
        self._root, moment = np.moveaxis(roots @ _averages(roots.shape[2]), -1, 0)
        self._rebate = _EMPTY_CELL_REBATE * (discrete and smooth)
        # An edge has no score; a 1 in its place keeps a curvature invertible.
        self._at_edge = np.diag(model.free == model.threshold_row)[:, :, None]
        self._weights = self._root
        if not (discrete or (smooth and densities.bins is not None)):
            # These weights integrate √ĝ against the parabola through three cells' √f.
            self._weights = self._root.copy()
            self._weights[:, 1:-1] += (
                np.diff(self._root, 2) / 24 + (moment[:, :-2] - moment[:, 2:]) / 2
            )

    def _cells(self, theta: Array, entries: Array, order: int) -> Array:
        """Return each cell's probability, then its derivatives up to this order."""
        family, size = self.model.family, self.model.size
        table = np.zeros(
            (1 + size + (order == 2) * size * (size + 1) // 2, *self._y[entries].shape)
        )
        has_end = family.chart is not None if family.numeric else family.moving_end
        cornered = not family.smooth or has_end
        if cornered and not family.support.discrete:
            self._fill_from_tails(table, theta, entries)
        else:
            self._fill_from_density(table, theta, entries)
        if self.smooth or family.support.discrete:
            table = self.densities.smooth(table, self.alpha[entries], self.samples[entries])
        np.maximum(table[0], 0.0, out=table[0])
        return table

    def _fill_from_density(self, table: Array, theta: Array, entries: Array) -> None:
        family, free = self.model.family, self.model.free.tolist()
        y, shared = self._y[entries], family.constants(theta)[:, :, None]
        width = self._step[entries, None]
        if not family.support.discrete and (limits := self.model.limits(theta)):
            # Only a part of a cell may lie where the density does.
            left, right = np.maximum(y - width / 2, limits[0]), np.minimum(y + width / 2, limits[1])
            y, width = (left + right) / 2, np.maximum(right - left, 0.0)
        log_kernel, score, negative_hessian = family.terms(y, shared)
        log_p = log_kernel + (family.log_norm(theta)[:, None] + np.log(width))
        p, places = np.exp(log_p, out=table[0]), triangle(len(theta))
        for row, i in enumerate(free, 1):
            np.multiply(p, score[i], out=table[row])
        pairs = itertools.combinations_with_replacement(range(len(free)), 2)
        for row, (a, b) in zip(range(1 + len(free), len(table)), pairs, strict=False):
            table[row] = (
                table[1 + a] * score[free[b]] - p * negative_hessian[places[free[a], free[b]]]
            )
        np.copyto(table, 0.0, where=~(log_p > -200) | np.isinf(y))

    def _fill_from_tails(self, table: Array, theta: Array, entries: Array) -> None:
        """Densities at the centres would draw a kink, or an end, onto one of them.

        Second derivatives stay at 0, which is their total effect if the model is true.
        """
        model, width = self.model, self._step[entries, None]
        edges = np.hstack((self._y[entries] - width / 2, self._y[entries, -1:] + width / 2))

        def masses(step: Array) -> Array:
            moved = model.shift(theta, step[:, None])[:, :, None]
            lower, upper = model.family.cdf(edges, moved), model.family.sf(edges, moved)
            return np.where(lower[:, 1:] < 0.5, np.diff(lower), -np.diff(upper))

        table[0] = masses(np.zeros(model.size))
        for row, step in enumerate(
            _DIFFERENCE * np.eye(model.size) if DERIVATIVES.get() else [], 1
        ):
            table[row] = (masses(step) - masses(-step)) / (2 * _DIFFERENCE)
        if self.smooth:
            # Averaging over a cell has already smoothed a little.
            table[..., 1:-1] -= np.diff(table, 2) / 24

    def evaluate(self, theta: Array, entries: Array) -> Local:
        table, size = self._cells(theta, entries, 2), self.model.size
        p, slopes = table[0] + _DUST, table[1 : size + 1]
        ratio = self._weights[entries] / np.sqrt(p)
        sums = np.vecdot(table, ratio)
        affinity = total = sums[0]
        if self._rebate:
            occupied = np.vecdot(table, self._root[entries] > 0) * self._rebate
            total, sums = affinity + self._rebate - occupied[0], sums - 2 * occupied
        gradient = 2 * sums[1 : size + 1] / total
        fisher = np.vecdot((slopes * (np.abs(ratio) / p))[:, None], slopes) / total
        second = sums[size + 1 :].take(triangle(size), axis=0)
        negative_hessian = fisher - 2 * second / total + linalg.outer(gradient) / 4
        negative_hessian += self._at_edge
        return Local(4 * np.log(total), gradient, negative_hessian, fisher, 0 * fisher, affinity**2)

    def inspect(self, theta: Array) -> tuple[Array, Noise]:
        """Return the pull on the gradient of a row in each cell, and the effect of noise."""
        densities, entries = self.densities, np.arange(len(self.samples))
        table = self._cells(theta, entries, 1)
        p, slopes = table[0] + _DUST, table[1:]
        noise = densities.noise(self.alpha, self.samples)

        # One more row in an empty region moves √ĝ by far less than its derivative there says.
        root = np.maximum(self._root, 0.5 * np.sqrt(noise))
        affinity = np.vecdot(self._root, np.sqrt(p))[:, None]
        pull = densities.smooth(slopes / (np.sqrt(p) * root * affinity), self.alpha, self.samples)
        pull -= np.vecdot(pull, densities.shares[self.samples])[:, :, None]

        return pull, self._noise(table, noise)

    def _noise(self, table: Array, variance: Array) -> Noise:
        table = table * self.densities.seen[self.samples]
        p, slopes, n = table[0] + _DUST, table[1:], self.densities.n[self.samples]
        # E√N / √m for a Poisson count N of mean m, to within 1%.
        count = p / np.maximum(variance - p / n[:, None], 0.01 * variance)
        fading = 0.75 * np.exp(-0.6 * count)
        shortfall = np.sqrt(count / (count + 0.25 + fading))
        affinity = total = np.vecdot(table[0], shortfall)
        # Per unit of a cell's information: how the gradient follows the truth, and its variance.
        follows = shortfall * (2 - shortfall**2 * (1 - 0.6 * fading))
        varies = 4 * count * (1 - shortfall**2)
        felt = policy.ROUGHNESS_FELT * (1 + self.alpha**2)
        if self._rebate:
            empty, rebate = np.exp(-count), 2 * self._rebate
            total = affinity + self._rebate * (1 - np.vecdot(table[0], 1 - empty))
            follows -= 2 * rebate * count * empty
            varies += 4 * rebate * count * empty * (rebate * (1 - empty) - 2 * shortfall)
            # The rebate on empty cells already makes up for a light tail.
            shortfall, felt = shortfall - rebate * (1 - empty), 0 * felt
        sparse = 1 - 1 / np.maximum(n * (1 - affinity) / policy.LIGHT_TAIL_ROWS, 1.0)
        gradient = 2 * (felt + (1 - felt) * sparse) * np.vecdot(slopes, shortfall) / total
        negative_hessian, sampling_cov = (
            np.vecdot((slopes * (factor / p))[:, None], slopes) for factor in (follows, varies)
        )
        negative_hessian = negative_hessian / total + self._at_edge
        return Noise(affinity, gradient, sparse, negative_hessian, sampling_cov / (n * total**2))

    def log_ratio(self, theta: Array, y: Array) -> Array:
        """Return log √(f/ĝ) at y, one sample a row; minus infinity off the lattice."""
        lattice, discrete = self.densities.lattice, self.model.family.support.discrete
        p = self._cells(theta, np.arange(len(y)), 1)[0]
        model = lattice.read(p, y, linear=not discrete) / lattice.step[:, None]
        # A row in the lattice's margin was never counted, so the estimate there is only noise.
        widths = self.densities.widths
        least = 0.01 / (self.densities.n * np.fmax(widths.bandwidth, widths.bin_width))
        estimate = np.maximum(self.densities.at(self.alpha, y), least[:, None])
        return np.fmax(0.5 * np.log(model / estimate), -np.inf)


@functools.cache
def _averages(parts: int) -> Array:
    """Return the matrix that gives a cell's mean, and its first moment about the centre."""
    return np.c_[np.ones(parts), np.arange(0.5, parts) / parts - 0.5] / parts
