"""How much a row counts: how often it occurs, and its sampling weight."""

import numpy as np

from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.voice import say


def checked_counts(counts: Array, shape: tuple[int, ...]) -> Array:
    """Return a user's counts as floats."""
    name, counts = say("counts", "--counts"), counts.astype(float)
    _check_shape(name, "count", counts, shape)
    wrong = np.flatnonzero(~((counts >= 0) & (counts <= 2**53) & (counts == np.floor(counts))))
    if wrong.size:
        raise DataError(
            f"{name} says how often each value occurs, but index {wrong[0]} holds "
            f"{counts.flat[wrong[0]]:g}. Give whole numbers of 0 or more, or for sampling weights "
            f"use {say('weights=', '--weights')}."
        )
    return counts


def checked_weights(weights: Array, shape: tuple[int, ...]) -> Array:
    """Return a user's sampling weights as floats; NaN marks a missing row."""
    name, weights = say("weights", "--weights"), weights.astype(float)
    _check_shape(name, "weight", weights, shape)
    if (wrong := np.flatnonzero((weights < 0) | np.isinf(weights))).size:
        raise DataError(
            f"{name} must be finite and not negative, but index {wrong[0]} holds "
            f"{weights.flat[wrong[0]]:g}. Mend it, or make it missing to skip the row."
        )
    return weights


def refuse_no_weight(positive: Array) -> None:
    """Raise a ``DataError`` unless some weight is positive."""
    if positive.size and not positive.any():
        raise DataError(
            f"All the {say('weights', '--weights')} are 0 or missing, so no row counts. Give at "
            "least some rows a positive weight."
        )


def to_effective_rows(weights: Array, counts: Array) -> Array:
    """Scale each sample's weights so that they add up to Kish's effective number of rows."""
    weights = np.where(counts > 0, weights, 0.0)
    weights = weights / np.maximum(weights.max(axis=-1, keepdims=True, initial=0.0), 1e-300)
    first, second = ((counts * weights**k).sum(axis=-1, keepdims=True) for k in (1, 2))
    return weights * (first / np.maximum(second, 1e-300))


def _check_shape(name: str, noun: str, given: Array, shape: tuple[int, ...]) -> None:
    if given.shape != shape:
        raise DataError(
            f"{name} has {given.size:,} entries for {int(np.prod(shape)):,} values. Give one "
            f"{noun} for each value."
        )
