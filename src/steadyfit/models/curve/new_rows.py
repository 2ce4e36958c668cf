"""A fitted curve at points that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.errors import DataError
from steadyfit.inference.scores import nearest
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.rows import Rows, as_predictors
from steadyfit.models.curve.scores import Band
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special


def place(band: Band, x: Any) -> tuple[Curve, Array, Array]:
    """Return the curve bound to new points, the ``x`` that stands for them, and its heights."""
    curve, given = band.curve, as_predictors([x] if np.isscalar(x) else x)
    if curve.whole is None and isinstance(given, np.ndarray):
        if given.ndim > 2 - curve.flat or (not curve.flat and len(given) != curve.width):
            layout = "be one column" if curve.flat else f"have {curve.width} rows, one a predictor"
            raise DataError(f"As in the fit, x must {layout}, but its shape is {given.shape}.")
        given = given.reshape(-1 if curve.flat else (curve.width, -1))
    heights = np.asarray(curve.f(given, *curve.full(band.theta)), dtype=float)
    heights = heights if heights.ndim else np.full(np.shape(given)[-1], heights)
    if curve.whole is None and isinstance(given, np.ndarray):
        return curve, np.atleast_2d(given), heights
    return replace(curve, whole=(given,)), np.arange(float(len(heights)))[None], heights


def limits(
    band: Band, x: Array, heights: Array, critical: float, sigma: Any
) -> tuple[Array, Array]:
    """Return the ends of a band for the curve or, given a ``sigma``, for a new row."""
    variance = band.variance(x, heights)
    if sigma is not None:
        variance += np.square(band.sd(heights, np.asarray(sigma, dtype=float)))
    if sigma is None or not band.counts:
        reach = critical * np.sqrt(variance)
        return np.maximum(heights - reach, 0 if band.counts else -np.inf), heights + reach
    # A negative binomial of this mean and variance allows for the error of the curve.
    special, chance = scipy_special(), np.minimum(heights / variance, 1 - 1e-6)
    size, tail = heights * chance / (1 - chance), special.ndtr(-critical)
    low, high = (np.ceil(special.nbdtrik(p, size, chance)) for p in (tail, 1 - tail))
    return np.where(heights <= 0, 0.0, low), np.where(heights <= 0, 0.0, high)


def flag(judge: Band, cuts: Sequence[float], x: Any, y: Any, sigma: Any) -> Array:
    """Return which rows are impossible, or have scores beyond the ``cuts``."""
    x, y = ([part] if np.isscalar(part) else part for part in (x, y))
    rows = Rows.of(x, y, sigma)
    curve, points, heights = place(judge, rows.given)
    if len(heights) != len(rows.y):
        raise DataError(f"x has {len(heights):,} points and y has {len(rows.y):,}. Pair them up.")
    block = rows.block(judge.counts)._replace(x=points)
    judge = judge._replace(curve=curve, reach=None if curve.whole else judge.reach)
    scores = nearest(*np.broadcast_to(judge(block), (2, block.size)))
    return block.flagged | (block.usable & ((scores < cuts[0]) | (scores > cuts[1])))
