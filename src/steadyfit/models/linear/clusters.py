"""The variance of a regression's gradient when rows in one cluster may be alike."""

import functools
from collections.abc import Iterable

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.source import Source
from steadyfit.errors import DataError
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.objective import row_pulls
from steadyfit.numerics import Array


def count_clusters(source: Source[Block]) -> int:
    """Return how many clusters have a row that is kept."""
    count = len(source.fold(_labels, _distinct))
    if count < 2:
        raise DataError(
            "All the rows are in a single cluster, and errors need two or more. Leave out "
            "cluster, or check that this is the right column."
        )
    return count


def clustered_cov(glm: Glm, source: Source[Block], theta: Array, gamma: Array) -> Array:
    """Return Liang and Zeger's variance of the mean gradient, times G/(G − 1)."""
    sums = source.fold(functools.partial(_sums, glm, theta, gamma), _merged)
    pulls, count = sums[2:] / sums[1].sum(), sums.shape[1]
    return (pulls @ pulls.T * (count / (count - 1)))[:, :, None]


def _labels(block: Block) -> Array:
    return np.unique(block.clusters[0, block.mass > 0])


def _distinct(parts: Iterable[Array]) -> Array:
    return np.unique(np.concatenate(list(parts)))


def _sums(glm: Glm, theta: Array, gamma: Array, block: Block) -> Array:
    rows = np.vstack((block.clusters, *row_pulls(glm, theta, gamma, block)))
    return _merged([rows[:, block.mass > 0]])


def _merged(parts: Iterable[Array]) -> Array:
    """Add up the columns that have the same label in their first row."""
    labels, *rows = np.hstack(list(parts))
    distinct, places = np.unique(labels, return_inverse=True)
    return np.array([distinct, *(np.bincount(places, row, len(distinct)) for row in rows)])
