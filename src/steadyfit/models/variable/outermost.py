"""The rows that hold back the ends of a family's support."""

import functools
from typing import Any

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import AllRows
from steadyfit.estimation.walls import Walls
from steadyfit.models.variable.summing import IntervalSamples, WeightedBatch
from steadyfit.numerics import Array

_INWARD = np.array([[1.0], [-1.0]])


def find_walls(data: Any, samples: Array, plain: Array, ends: Array, leaps: Array) -> Walls | None:
    """Return each sample's outermost rows; unless it is ``plain``, those within the ends."""
    # With the upper side mirrored, each wall is the least value above a floor.
    floors = np.where(plain, -np.inf, _INWARD * ends)
    if isinstance(data, AllRows):
        at = data.total(functools.partial(_least_of_piece, floors), np.minimum)
        after = data.total(functools.partial(_least_of_piece, at), np.minimum)
        ties = data.total(functools.partial(_ties_of_piece, _INWARD * at))
        return _walls(at, after, ties, data.n[samples])
    if isinstance(data, IntervalSamples):
        rows = data.censoring.take(samples)
        inner = np.where(rows.counts > 0, np.array([rows.high, -rows.low]), np.inf)
        counts = rows.counts * (rows.low == rows.high)
    elif isinstance(batch := data.batch if isinstance(data, WeightedBatch) else data, Batch):
        inner = _INWARD[:, :, None] * batch.values[samples]
        counts = np.ones(1) if batch.counts is None else batch.counts[samples]
    else:
        return None
    at = _least_above(floors, inner)
    after, ties = _least_above(at, inner), ((inner == at[:, :, None]) * counts).sum(axis=2)
    walls = _walls(at, after, ties, data.n[samples])
    if plain.all():
        return walls
    ranks = (inner < at[:, :, None]).sum(axis=2, keepdims=True) + leaps * ~plain[:, None]
    others = np.take_along_axis(np.sort(inner), ranks.clip(0, inner.shape[2] - 1), axis=2)
    return walls._replace(others=(_INWARD[:, :, None] * others).mT)


def _walls(at: Array, after: Array, ties: Array, n: Array) -> Walls:
    # Nothing keeps a fit off a value that fills most of a sample, so that its collapse is named.
    return Walls(_INWARD * at, np.where((after < np.inf) & (2 * ties <= n), after - at, 0.0), ties)


def _least_above(floors: Array, values: Array) -> Array:
    return np.where(values > floors[:, :, None], values, np.inf).min(axis=2)


def _ties_of_piece(at: Array, y: Array) -> Array:
    return (y == at[:, :, None]).sum(axis=2)


def _least_of_piece(floors: Array, y: Array) -> Array:
    return _least_above(floors, _INWARD[:, :, None] * np.append(y, np.nan))
