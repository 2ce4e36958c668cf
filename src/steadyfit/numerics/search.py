"""Minimisation of smooth functions of one variable, many at once."""

from collections.abc import Callable, Sequence

import numpy as np

from steadyfit.numerics import Array


def minimise(
    error: Callable[[Array, Array], Array], grid: Array, count: int, widths: Sequence[float]
) -> Array:
    """Minimise ``error(x, samples)`` for each sample: on a grid, then by narrowing parabolas."""

    def on_grid(x: Array) -> Array:
        errors = error(x.ravel(), np.tile(np.arange(count), len(x)))
        return np.fmin(errors, np.inf).reshape(x.shape)

    best = grid[on_grid(np.repeat(grid[:, None], count, axis=1)).argmin(axis=0)]
    for width in widths:
        centre = best.clip(grid[0] + width, grid[-1] - width)
        low, middle, high = on_grid(centre + width * np.array([[-1.0], [0.0], [1.0]]))
        bend = low - 2 * middle + high
        vertex = centre + width * np.clip(0.5 * (low - high) / bend, -2, 2)
        best = np.where(np.isfinite(bend) & (bend > 0), vertex.clip(grid[0], grid[-1]), best)
    return best
