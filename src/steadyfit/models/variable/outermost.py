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
        at = _least_of_all(data, floors)
        return Walls(_INWARD * at, _least_of_all(data, at) - at)
    if isinstance(data, IntervalSamples):
        rows = data.censoring.take(samples)
        inner = np.where(rows.counts > 0, np.array([rows.high, -rows.low]), np.inf)
    elif isinstance(batch := data.batch if isinstance(data, WeightedBatch) else data, Batch):
        inner = _INWARD[:, :, None] * batch.values[samples]
    else:
        return None
    at = _least_above(floors, inner)
    spacing = np.nan_to_num(_least_above(at, inner) - at, posinf=0.0)
    if plain.all():
        return Walls(_INWARD * at, spacing)
    ranks = (inner < at[:, :, None]).sum(axis=2, keepdims=True) + leaps * ~plain[:, None]
    others = np.take_along_axis(np.sort(inner), ranks.clip(0, inner.shape[2] - 1), axis=2)
    return Walls(_INWARD * at, spacing, (_INWARD[:, :, None] * others).mT)


def _least_above(floors: Array, values: Array) -> Array:
    return np.where(values > floors[:, :, None], values, np.inf).min(axis=2)


def _least_of_all(data: AllRows, floors: Array) -> Array:
    return data.total(functools.partial(_least_of_piece, floors), np.minimum)


def _least_of_piece(floors: Array, y: Array) -> Array:
    return _least_above(floors, _INWARD[:, :, None] * np.append(y, np.nan))
