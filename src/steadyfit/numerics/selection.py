"""Exact quantiles of more values than memory holds, by four passes that only count."""

import functools
from collections.abc import Callable

import numpy as np

from steadyfit.numerics import Array

_DIGIT_BITS = 16
_SIGN = np.uint64(1 << 63)


def interpolate(at_ranks: Callable[[Array], Array], n: int, probabilities: Array) -> Array:
    """Return quantiles as ``numpy.quantile`` does, but infinite ones stay infinite."""
    position = (n - 1) * probabilities
    ranks = np.r_[np.floor(position), np.ceil(position)].astype(np.intp)
    low, high = np.split(at_ranks(ranks), 2)
    between = low + (position - np.floor(position)) * (high - low)
    return np.where(np.isinf(low) | (low == high), low, between)


def exact_quantiles(
    total: Callable[[Callable[[Array], Array]], Array], probabilities: Array
) -> Array:
    """``total`` adds a function up over all the pieces of the values. NaN is left out."""
    first = total(functools.partial(_digit_counts, np.zeros(1, dtype=np.uint64), 0))

    def at_ranks(ranks: Array) -> Array:
        # Each pass settles the next 16 bits of the value at each rank.
        prefixes = np.zeros(len(ranks), dtype=np.uint64)
        for known in range(0, 64, _DIGIT_BITS):
            distinct, which = np.unique(prefixes, return_inverse=True)
            counts = total(functools.partial(_digit_counts, distinct, known)) if known else first
            running = np.cumsum(counts, axis=1)
            digits = np.array(
                [running[k].searchsorted(r, "right") for k, r in zip(which, ranks, strict=True)]
            )
            ranks = ranks - running[which, digits] + counts[which, digits]
            prefixes = prefixes << _DIGIT_BITS | digits.astype(np.uint64)
        return np.where(prefixes & _SIGN, prefixes ^ _SIGN, ~prefixes).view(float)

    return interpolate(at_ranks, int(first.sum()), probabilities)


def _digit_counts(prefixes: Array, known: int, values: Array) -> Array:
    """Count the next digit of the values whose first ``known`` bits are each of ``prefixes``."""
    bits = np.ascontiguousarray(values[~np.isnan(values)]).view(np.int64)
    # These keys sort as the floats do.
    keys = (bits ^ (bits >> 63)).view(np.uint64) | _SIGN
    keys ^= bits.view(np.uint64) & _SIGN
    leading = keys >> (64 - known) if known else None
    counts = np.empty((len(prefixes), 1 << _DIGIT_BITS), dtype=np.int64)
    for row, prefix in zip(counts, prefixes, strict=True):
        matching = keys if leading is None else keys[leading == prefix]
        digits = (matching >> (64 - known - _DIGIT_BITS)).astype(np.uint16)
        row[:] = np.bincount(digits, minlength=len(row))
    return counts
