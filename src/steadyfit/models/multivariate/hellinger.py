"""Minimum Hellinger distance from a kernel estimate (Tamura and Boos 1986), on a lattice.

The affinity Σ√ĝ·√f over the nodes is the raw Lq-likelihood at q = ½ of nodes that occur √ĝ times
each, so the same search serves.
"""

import functools
import itertools
import math
from dataclasses import dataclass, fields

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, Table
from steadyfit.data.source import InMemory, Source
from steadyfit.errors import FitError
from steadyfit.families.support import REAL
from steadyfit.methods import Hellinger
from steadyfit.models.multivariate.climb import climb
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.numerics import Array

MAX_COLUMNS = 3
_MAX_NODES = 4_000_000
_NODES_PER_BANDWIDTH = 1.5
# The lattice reaches this many standard deviations of the smoothed pilot.
_REACH = 7.0


def check_options(method: Hellinger, d: int) -> None:
    if d > MAX_COLUMNS:
        raise ValueError(
            f"The Hellinger method takes up to {MAX_COLUMNS} columns, not {d}: in more, its "
            "density estimate is too sparse and the covariance comes out too small. Use the "
            "default method."
        )
    for option in fields(method):
        chosen = getattr(method, option.name)
        given_width = option.name == "bandwidth" and not isinstance(chosen, str)
        if option.name != "smooth_model" and not given_width and chosen != option.default:
            raise ValueError(
                f"{option.name}={chosen!r} does not apply to the multivariate normal, which is "
                "fitted to a Gaussian kernel estimate. Leave it out."
            )


@dataclass(frozen=True, eq=False)
class KernelFit:
    """A fit to a kernel estimate made in the whitened coordinates of a pilot."""

    normal: MultivariateNormal
    bandwidth: float
    affinity: float
    _pilot: MultivariateNormal
    _log_ratio: Array  # of the model's density to the estimate, at each node

    @property
    def tuning(self) -> tuple[float, float]:
        return self.bandwidth, self.affinity

    def log_weights(self, block: Block) -> Array:
        """Return half the log of the model's density over the estimate, or 0 if that is less."""
        from scipy.ndimage import map_coordinates

        z, squares = self._pilot.whiten(block.x.T)
        places = z * (_NODES_PER_BANDWIDTH / self.bandwidth) + len(self._log_ratio) // 2
        logs = map_coordinates(self._log_ratio, places, order=1, cval=-np.inf)
        return np.where(squares < np.inf, 0.5 * np.fmax(np.minimum(logs, 0.0), -np.inf), -np.inf)


def fit_kernel(
    table: Source[Block], n: float, method: Hellinger, pilot: MultivariateNormal
) -> KernelFit:
    from scipy.ndimage import gaussian_filter

    d = len(pilot.mean)
    bandwidth = _bandwidth(method, n, d)
    step = bandwidth / _NODES_PER_BANDWIDTH
    side = math.ceil(_REACH * math.hypot(1, bandwidth) / step)
    if (2 * side + 1) ** d > _MAX_NODES:
        raise ValueError(
            f"A bandwidth of {bandwidth:.3g} standard deviations needs more than {_MAX_NODES:,} "
            "lattice nodes. Give a larger one."
        )
    binned = table.total(functools.partial(_bin, pilot, step, side)).reshape((2 * side + 1,) * d)
    # Binning has already added a variance of a quarter of a squared step.
    width = math.sqrt(_NODES_PER_BANDWIDTH**2 - 0.25)
    density = gaussian_filter(binned / (n * step**d), width, mode="constant", truncate=8.0)
    nodes = (np.indices(density.shape).reshape(d, -1).T - side) * step
    used = density.ravel() > 1e-20
    lattice = Table(
        nodes[used].T.copy(), np.zeros(used.sum()), counts=np.sqrt(density.ravel()[used])
    )

    origin = MultivariateNormal(np.zeros(d), np.ones(d), np.zeros(d), np.eye(d))
    start = origin.moved(np.zeros(d), 2 * (1 + bandwidth**2) * np.eye(d))
    found = climb(InMemory([Block.of(lattice, REAL)]), 1.0, 1.0, start, 1e-9, 200)
    mean, cov = found.normal.seen_from(origin)
    unsmoothed = cov / 2 - method.smooth_model * bandwidth**2 * np.eye(d)
    if not (found.converged and np.linalg.eigvalsh(unsmoothed)[0] > 1e-3):
        raise FitError(
            "The Hellinger fit collapses onto a few rows. Give a larger bandwidth, or use the "
            "default method."
        )
    model = origin.moved(mean, cov / 2)
    log_model = -0.5 * (model.whiten(nodes)[1] + d * math.log(2 * math.pi))
    log_model -= np.log(model.root.diagonal()).sum()
    affinity = float(np.sqrt(density.ravel() * np.exp(log_model)).sum() * step**d)
    log_ratio = log_model.reshape(density.shape) - np.log(density + 1e-300)
    return KernelFit(pilot.moved(mean, unsmoothed), bandwidth, affinity, pilot, log_ratio)


def _bandwidth(method: Hellinger, n: float, d: int) -> float:
    if not isinstance(method.bandwidth, str):
        return float(method.bandwidth)
    rule = float((4 / ((d + 2) * n)) ** (1 / (d + 4)))
    return (
        max(policy.BANDWIDTH_WIDENING * rule, policy.LEAST_SMOOTHED_WIDTH)
        if method.smooth_model
        else rule
    )


def _bin(pilot: MultivariateNormal, step: float, side: int, block: Block) -> Array:
    """Spread each row over its nearest nodes, keeping its mean and adding a fixed variance."""
    z, _, _, counts = pilot.weigh(0.0, block)
    inside = (np.abs(z) < (side - 1) * step).all(axis=0)
    places, counts, shape = z[:, inside] / step + side, counts[inside], (2 * side + 1,) * len(z)
    nearest = np.rint(places).astype(np.intp)
    gap = places - nearest
    parts = np.array([0.5 * (0.5 - gap) ** 2, 0.75 - gap**2, 0.5 * (0.5 + gap) ** 2])
    corners = np.array(list(itertools.product(range(3), repeat=len(z))))
    cells = [np.ravel_multi_index(tuple(nearest + c[:, None] - 1), shape) for c in corners]
    shares = [counts * parts[corner, np.arange(len(z))].prod(axis=0) for corner in corners]
    return np.bincount(np.concatenate(cells), np.concatenate(shares), math.prod(shape))
