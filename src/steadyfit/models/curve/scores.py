"""What a fitted curve says of any row. It holds no rows of its own."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.families.poisson import Poisson
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.noise import LEAST_MEAN, Noise
from steadyfit.numerics import Array

# Among more rows than this, the fit's error is worked out only for those that it could acquit.
_MANY_ROWS = 5000


class Band(NamedTuple):
    """A curve with its own error and the noise about it."""

    curve: Curve
    theta: Array
    cov: Array
    steps: Array  # for the derivatives
    noise: Noise
    counts: bool
    # The least and the greatest of each predictor among the rows that the curve rests on.
    reach: Array | None = None
    least: float = 0.0  # standard deviation, in sigmas

    def heights(self, block: Block) -> Array:
        return self.curve(block.x, self.theta)

    def sd(self, heights: Array, sigma: Array | float) -> Array:
        """Return the standard deviation of a row about the true curve."""
        if self.counts:
            return self.noise.scale * np.sqrt(np.maximum(heights, LEAST_MEAN))
        sd = np.maximum(self.noise.scale * self.noise.shape(heights), self.least)
        return np.multiply(sd, sigma, out=np.empty(heights.shape))

    def standardised(self, block: Block) -> Array:
        heights = self.heights(block)
        return (block.y - heights) / self.sd(heights, block.trials)

    def variance(self, x: Array, heights: Array) -> Array:
        """Return the variance of the fitted curve, by the delta method."""
        slopes = self.curve.slopes(x, self.theta, heights, self.steps)
        return np.maximum((slopes * (self.cov @ slopes)).sum(axis=0), 0.0)

    def __call__(self, block: Block) -> Array:
        """Return each row's normal score, shrunk by how unsure the fit is of that row."""
        heights = self.heights(block)
        sd = self.sd(heights, block.trials)
        if self.counts:
            means = np.log(np.maximum(heights, LEAST_MEAN))[None]
            scores = np.array(Poisson().count_scores(block.y, means)) / self.noise.scale
        else:
            scores = ((block.y - heights) / sd)[None]
        rows: Array | slice = slice(None)
        if block.size > _MANY_ROWS:
            rows = np.flatnonzero(np.abs(scores).max(axis=0) > policy.TAIL_BEGINS)
        if len(some := heights[rows]):
            leverage = self.variance(block.x[:, rows], some) / np.square(sd[rows])
            if self.reach is not None:
                # Beyond its rows, nothing vouches for the curve's shape either.
                x, (low, high) = block.x[:, rows], self.reach[:, :, None]
                leverage *= 1 + leverage * ((x < low) | (x > high)).any(axis=0)
            scores[:, rows] /= np.sqrt(1 + np.where(np.isfinite(leverage), leverage, 0.0))
        # A row at which the curve has no value cannot belong to it.
        return np.fmin(scores, np.inf)
