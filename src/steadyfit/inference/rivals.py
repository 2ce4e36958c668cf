"""Rival descriptions of a sample's normal scores, and how far the scores support each.

Each rival is a fixed list of densities on a fixed grid. A sample's log likelihood under all of
them is then one product of its histogram with a table, and there is no search to go astray.
"""

import enum
import functools
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.inference.scores import Scores
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# The grid is even near 0 and geometric far out, where it ends at a score of about 290.
_KNEE, _PER_FOLD, _SIDE = 3.0, 8, 42
NODES = _KNEE * np.sinh(np.arange(-_SIDE, _SIDE + 1) / _PER_FOLD)
_WIDTHS = np.hypot(NODES, _KNEE) / _PER_FOLD
_SAMPLES_AT_ONCE = 64
# A candidate this much less likely than the best is lost in the rounding of their sum.
_NEGLIGIBLE = 1e-9


class Rival(enum.IntEnum):
    FAMILY = 0
    SCATTER = 1
    CLUSTER = 2
    LONG_TAIL = 3
    SHOULDER = 4


class Support(NamedTuple):
    """What each sample's scores say of the rivals."""

    chances: Array  # of each rival
    real: Array  # the chance that a row at each node is no junk


class _Table(NamedTuple):
    """One candidate a row, in the order of the rivals."""

    density: Array
    real: Array
    log_prior: Array
    firsts: Array  # each rival's first row


def position(scores: Array) -> Array:
    """Return where scores lie among the nodes, as fractional indices."""
    place = np.arcsinh(scores / _KNEE) * _PER_FOLD + _SIDE
    return np.fmin(np.fmax(place, 0.0), 2 * _SIDE - 1e-9)


def weigh_rivals(scores: Scores, counts: Array, *, long_tail: bool) -> Support:
    """Compare the rivals on the rows that ``counts`` leaves in.

    Without ``long_tail``, that rival gets its chance but has no say in which rows are real.
    """
    table, histogram = _table(), _histogram(scores, counts)
    logs, heard = _log_likelihoods(scores.ranges is not None), table.firsts[Rival.LONG_TAIL]
    chances, real = np.empty((len(counts), len(Rival))), np.empty((len(counts), len(NODES)))
    # A handful of rows cannot show the shape of a tail.
    shown = -np.log1p((policy.ROWS_TO_SHOW_A_TAIL / scores.n[:, None]) ** 2).astype(np.float32)
    plain = -np.log1p((policy.ROWS_TO_SHOW_A_SHOULDER / scores.n[:, None]) ** 4).astype(np.float32)
    for part in slices(len(counts), _SAMPLES_AT_ONCE):
        # Reading the tables is most of the work, and few samples need only a part of them.
        filled = np.flatnonzero(histogram[part].any(axis=0))
        nodes = slice(filled[0], filled[-1] + 1) if filled.size else slice(0)
        log_posterior = histogram[part, nodes] @ logs[nodes] + table.log_prior
        log_posterior[:, heard:] += shown[part]
        log_posterior[:, table.firsts[Rival.SHOULDER] :] += plain[part]
        posterior = _from_logs(log_posterior)
        totals = np.add.reduceat(posterior, table.firsts, axis=1)
        chances[part] = totals / totals.sum(axis=1, keepdims=True)
        posterior = posterior if long_tail else _from_logs(log_posterior[:, :heard])
        likely = np.flatnonzero(posterior.max(axis=0) > _NEGLIGIBLE)
        rows = likely if 4 * likely.size < posterior.shape[1] else slice(posterior.shape[1])
        real[part] = posterior[:, rows] @ table.real[rows]
        real[part] /= posterior.sum(axis=1, keepdims=True)
    return Support(chances, real)


def _from_logs(logs: Array) -> Array:
    # The floor keeps products clear of subnormal numbers, which are very slow.
    return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), np.float32(-40.0)))


def _histogram(scores: Scores, counts: Array) -> Array:
    """Share each row between its two nearest nodes. Open ranges have histograms of their own."""
    total = counts.sum(axis=1, keepdims=True)
    counts = counts * np.minimum(policy.MOST_EVIDENCE / total, 1.0)
    values, width = scores.values, len(NODES) * (1 if scores.ranges is None else 3)
    first = width * np.arange(len(counts))[:, None]
    if scores.ranges is not None:
        low, high = scores.ranges
        below, above = low == -np.inf, high == np.inf
        values = np.where(below, high, np.where(above, low, (low + high) / 2))
        first = first + len(NODES) * np.where(below, 1, 2 * above)
    place = position(values)
    node = place.astype(np.intp)
    upper, cells, size = counts * (place - node), (first + node).ravel(), width * len(counts)
    histogram = np.bincount(cells, (counts - upper).ravel(), size)
    histogram += np.bincount(cells + 1, upper.ravel(), size)
    return histogram.reshape(-1, width).astype(np.float32)


@functools.cache
def _log_likelihoods(ranges: bool) -> Array:
    """Return the log density at each node, then the log probability below and above it."""
    density = _table().density
    parts = [density]
    if ranges:
        mass = density * _WIDTHS
        parts += [np.cumsum(mass[:, ::way], axis=1)[:, ::way] - mass / 2 for way in (1, -1)]
    return np.ascontiguousarray(np.log(np.hstack(parts)).T, dtype=np.float32)


@functools.cache
def _table() -> _Table:
    shift, stretch = np.array(policy.BULK_FRAMES).T[:, :, None]
    z = (NODES - shift) / stretch
    normal, sides = _unit(np.exp(-0.5 * z * z)), (-1, 1)
    scatters = [
        (share, _student(z / scale, 4.0) * (side * z >= 0))
        for share, scale, side in itertools.product(
            policy.SCATTER_SHARES, policy.SCATTER_SCALES, (*sides, 0)
        )
        if not side or share <= policy.MOST_ONE_SIDED_SCATTER
    ]
    clusters = [
        (share, np.exp(-0.5 * ((z - side * place) / max(1.0, policy.CLUSTER_WIDTH * place)) ** 2))
        for share, place, side in itertools.product(
            policy.CLUSTER_SHARES, policy.CLUSTER_PLACES, sides
        )
    ]
    clusters += [
        (share, np.exp(-0.5 * ((side * z / place - 1) / policy.WIDE_CLUSTER_WIDTH) ** 2))
        for share, place, side in itertools.product(
            policy.WIDE_CLUSTER_SHARES, policy.WIDE_CLUSTER_PLACES, sides
        )
    ]
    share, scale = policy.JUNK_BEYOND_TAIL
    far = share * _unit(_student(NODES / scale, 4.0))
    rivals = [
        [(normal, 0 * normal)],
        *(
            [((1 - s) * normal, s * _unit(junk)) for s, junk in kind]
            for kind in (scatters, clusters)
        ),
        *(
            [((1 - share * both) * bulk, far * both + 0 * bulk) for bulk in kind for both in (0, 1)]
            for kind in (_long_tails(z), _shoulders(z))
        ),
    ]
    bulk, junk = (np.vstack(part) for part in zip(*itertools.chain(*rivals), strict=True))
    density = bulk + junk + policy.STRAY_SHARE * _unit(1 / _WIDTHS)
    sizes = np.array([len(rival) * len(z) for rival in rivals])
    log_prior = np.repeat(np.log(policy.RIVAL_PRIORS / sizes), sizes)
    real = np.maximum(bulk / density, 1e-12)
    firsts = np.cumsum(sizes) - sizes
    return _Table(density, real.astype(np.float32), log_prior.astype(np.float32), firsts)


def _long_tails(z: Array) -> Array:
    """Return two-piece Student densities."""
    shapes = {
        (ratio, *dfs)
        for ratio, df in itertools.product(policy.TAIL_SKEWS, policy.TAIL_DEGREES)
        for dfs in ((df, df), (max(policy.TAIL_DEGREES), df))
    }
    ratio, short, long = np.array(sorted(shapes)).T[:, :, None, None]

    def density(u: Array) -> Array:
        return _student(u * np.sqrt(ratio) ** -np.sign(u), np.asarray(np.where(u < 0, short, long)))

    return _as_a_pilot_sees(density, z)


def _shoulders(z: Array) -> Array:
    """Return normal densities that run on to one side with no valley, and then stop."""
    shapes = list(itertools.product(policy.SHOULDER_SHARES, policy.SHOULDER_REACHES))
    share, reach = np.array(shapes).T[:, :, None, None]

    def density(u: Array) -> Array:
        shoulder = np.exp(-((2 * u / reach - 1) ** 10)) / reach
        return (1 - share) * np.exp(-0.5 * u * u) / np.sqrt(2 * np.pi) + share * shoulder

    return _as_a_pilot_sees(density, z)


def _as_a_pilot_sees(density: Callable[[Array], Array], z: Array) -> Array:
    """Place densities, and their mirror images, so that a normal fit at gamma = 1 is standard."""
    grid = np.linspace(-10.0, 10.0, 161)
    heights = density(grid)
    mean, variance = np.zeros_like(heights[..., :1]), np.ones_like(heights[..., :1])
    for _ in range(12):
        weights = heights * np.exp(-0.5 * (grid - mean) ** 2 / variance)
        weights /= weights.sum(axis=2, keepdims=True)
        mean = np.vecdot(weights, grid)[..., None]
        variance = 2 * np.vecdot(weights, (grid - mean) ** 2)[..., None]
    return _unit(np.vstack([density(mean + np.sqrt(variance) * side * z) for side in (-1, 1)]))


def _student(z: Array, df: Array | float) -> Array:
    return np.exp(-0.5 * (df + 1) * np.log1p(z * z / df))


def _unit(heights: Array) -> Array:
    return heights / np.vecdot(heights, _WIDTHS)[..., None]
