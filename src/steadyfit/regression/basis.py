"""Coordinates in which the predictors are uncorrelated, and the check that they can be."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.numerics.products import transform
from steadyfit.regression.design import Block, Design, constant_chance

# Rows further out than this many spreads are shrunk, so that they do not set the coordinates.
_FAR = 6.0
_FAR_OUT = 3.5
_DEPENDENT_BELOW = 1e-12
_QR_CELLS = 4096
# The start and the path use about this many rows, and more for each column.
_PROBE_ROWS, _PROBE_PER_COLUMN = 2000, 20


class Frame(NamedTuple):
    """Each predictor's centre and spread, unmoved by wild values."""

    centre: Array
    spread: Array  # infinite for a column with one or two values, where no row is far out

    @classmethod
    def of(cls, x: Array) -> "Frame":
        ordered = np.sort(x, axis=1)
        centre = ordered[:, x.shape[1] // 2]
        distances = np.sort(np.abs(x - centre[:, None]), axis=1)
        # The median of the distances that are not 0, since half of a column may be.
        zeros = (distances == 0).sum(axis=1)
        spread = distances[np.arange(len(x)), (zeros + x.shape[1] - 1) // 2] / 0.6745
        # In a very skewed column, most distances are tiny.
        spread = np.maximum(spread, distances[:, 3 * (x.shape[1] - 1) // 4] / 1.6)
        varied = (np.diff(ordered, axis=1) > 0).sum(axis=1) > 1
        return cls(centre, np.where(varied, spread, np.inf))

    def standardised(self, x: Array) -> Array:
        return (x - self.centre[:, None]) * (1 / self.spread[:, None])

    def is_far_out(self, x: Array) -> Array:
        return np.abs(self.standardised(x)).max(axis=0) > _FAR_OUT

    def shrinkage(self, x: Array) -> Array:
        return _FAR / np.abs(self.standardised(x)).max(axis=0, initial=_FAR)


class Basis(NamedTuple):
    """Coefficients are ``anchor + matrix @ delta``, and the solver moves delta.

    Taking a first fit off as the anchor keeps large offsets from swamping small steps.
    """

    matrix: Array
    anchor: Array

    def whitened(self, block: Block) -> Array:
        return transform(self.matrix.T, block.x)

    def known(self, block: Block) -> Array:
        """Return the part of η that delta does not move."""
        return transform(self.anchor[None], block.x)[0] + block.offset

    def coefficients(self, delta: Array) -> Array:
        return self.anchor + self.matrix @ delta


def survey(
    design: Design, n: int, names: Sequence[str], robust: bool
) -> tuple[Basis, Frame, Block]:
    """Return the basis, and rows that stand for all: every rare level of a factor is among them."""
    rate = (_PROBE_ROWS + _PROBE_PER_COLUMN * len(names)) / n
    probe = design.sample(functools.partial(constant_chance, 1.0 if rate > 0.5 else rate))
    frame = Frame.of(probe.x)
    judge = frame if robust else frame._replace(spread=np.full(len(names), np.inf))
    triangle = design.fold(functools.partial(_block_triangle, judge), _merged)
    # The signs of a decomposition depend on how the rows were cut, and the start must not.
    triangle = triangle * np.copysign(1.0, triangle.diagonal())[:, None]
    _check_rank(triangle, names)
    basis = Basis(np.linalg.inv(triangle) * np.sqrt(n), np.zeros(len(names)))
    if probe.size < n:
        probe = design.sample(functools.partial(_by_leverage, basis, judge, n, rate))
    return basis, frame, probe


def _by_leverage(basis: Basis, frame: Frame, n: int, rate: float, block: Block) -> Array:
    z = basis.whitened(block)
    leverage = np.einsum("ij,ij->j", z, z) / n
    high = np.flatnonzero(_PROBE_PER_COLUMN * leverage > rate)
    leverage[high] *= frame.shrinkage(block.x[:, high]) ** 2
    return np.maximum(_PROBE_PER_COLUMN * leverage, rate)


def _block_triangle(frame: Frame, block: Block) -> Array:
    return _triangle((block.x * frame.shrinkage(block.x)).T)


def _merged(triangles: list[Array]) -> Array:
    return _triangle(np.vstack(triangles))


def _triangle(rows: Array) -> Array:
    # Many short decompositions stay in cache, and leave BLAS's own threads asleep.
    width = rows.shape[1]
    step = max(_QR_CELLS // width, 8 * width)
    while len(rows) > step:
        whole = len(rows) // step * step
        triangles = np.asarray(np.linalg.qr(rows[:whole].reshape(-1, step, width), mode="r"))
        rows = np.vstack((triangles.reshape(-1, width), rows[whole:]))
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) else rows


def _check_rank(triangle: Array, names: Sequence[str]) -> None:
    norms = np.hypot.reduce(triangle, axis=0, initial=0.0)
    dependent = np.flatnonzero(np.abs(triangle.diagonal()) <= _DEPENDENT_BELOW * norms)
    if dependent.size == 0:
        return
    j = dependent[0]
    column = f"Column {j + 1 - ('Intercept' in names[:j])} ({names[j]})"
    parts = np.abs(np.linalg.solve(triangle[:j, :j], triangle[:j, j])) * norms[:j]
    others = [name for name, part in zip(names, parts, strict=False) if part > 1e-7 * norms[j]]
    cause = f"is a linear combination of {', '.join(others[:8])}{', ...' * (len(others) > 8)}"
    if others in ([], ["Intercept"]):
        cause = "is constant" if others else "is 0 in every usable row"
    raise DataError(
        f"{column} {cause}, so the design is rank deficient and its coefficient is not "
        "determined. Leave it out."
    )
