"""Inversion of increasing functions, for quantiles that have no closed form."""

from collections.abc import Callable

import numpy as np

from steadyfit.numerics import Array


def first_true(
    reached: Callable[[Array], Array], guess: Array, step: Array, *, integer: bool
) -> Array:
    """Return the least x at which ``reached(x)`` holds; it must hold from there on."""
    guess, step = np.broadcast_arrays(guess, step)
    if integer:
        guess, step = np.floor(guess), np.ceil(step)
    low, high = guess - step, guess + step
    for _ in range(300):
        too_high, too_low = reached(low), ~reached(high) & np.isfinite(high)
        if not (too_high | too_low).any():
            break
        step = step * 16
        low, high = np.where(too_high, low - step, low), np.where(too_low, high + step, high)
    for _ in range(120):
        middle = 0.5 * low + 0.5 * high
        middle = np.floor(middle) if integer else middle
        if not ((low < middle) & (middle < high)).any():
            break
        there = reached(middle)
        low, high = np.where(there, low, middle), np.where(there, middle, high)
    return high
