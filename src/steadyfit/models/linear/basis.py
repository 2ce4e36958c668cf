"""Coordinates in which a predictor's columns are centred, scaled and uncorrelated."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.frame import Frame
from steadyfit.data.source import Source
from steadyfit.errors import DataError
from steadyfit.models.linear.products import WIDE, Design
from steadyfit.numerics import Array
from steadyfit.numerics.products import transform

_DEPENDENT_BELOW = 1e-12
_DUST = 1e-14
_QR_CELLS = 4096
# Standardised values are held within this, so that their squares stay finite.
_LARGEST = 1e100


class Columns(NamedTuple):
    """The columns of one predictor, as the user named them."""

    names: Sequence[str]
    terms: dict[str, list[int]]
    at: slice  # their rows in a block's ``x``

    @property
    def term_widths(self) -> Array:
        """How many columns the term of each one has."""
        widths = np.ones(len(self.names), dtype=np.intp)
        for term in self.terms.values():
            widths[term] = len(term)
        return widths


class Basis(NamedTuple):
    """Maps columns x to ``matrix.T @ ((x − centre · level) / spread)``.

    The level is the sum of the columns that make up the intercept, and so is 1. Centring by it
    changes the coordinates and never the model, even where it is not.
    """

    frame: Frame
    constant: Array  # which columns make up the intercept
    matrix: Array  # has a row of zeros for a column that others stand for
    at: slice

    def standardised(self, x: Array) -> Array:
        x, (centre, spread, _) = x[self.at], self.frame
        shifted = centre[:, None] * -np.add.reduce(x[self.constant])
        shifted += x
        shifted /= spread[:, None]
        return shifted.clip(-_LARGEST, _LARGEST, out=shifted)

    def whitened(self, x: Array) -> Array:
        return Design(self.standardised(x)).at(self.matrix.T)

    def unwhitened(self, z: Array, columns: Array) -> Array:
        """Undo `whitened` as far as `standardised`, for the columns that are marked."""
        kept = ~self.aliased
        wanted = np.eye(len(z))[:, columns[kept]]
        return transform(np.linalg.solve(self.matrix[kept], wanted).T, z)

    @property
    def aliased(self) -> Array:
        return ~np.logical_or.reduce(self.matrix != 0, axis=1)

    @property
    def to_coefficients(self) -> Array:
        """The matrix that turns coefficients of the whitened columns into the user's."""
        matrix = self.matrix / self.frame.spread[:, None]
        matrix[self.constant] -= self.frame.centre @ matrix
        return matrix


def find_basis(
    source: Source[Block], some: Block, frame: Frame, columns: Columns, robust: bool
) -> Basis:
    """Return the basis, given ``some`` rows that stand for all, and their ``frame``."""
    x = some.x[columns.at]
    frame, constant = frame.take(columns.at), _intercept(x, columns.terms)
    # Indicators need no centring, and keep their zeros without it.
    centre = frame.centre * (frame.varied | (x.min(axis=1) != 0)) * ~constant * constant.any()
    frame = Frame(centre, np.where(constant, 1.0, frame.spread), frame.varied)
    basis = Basis(frame, constant, np.eye(len(x)), columns.at)
    seen = Frame.of(basis.standardised(some.x), some.counts) if not constant.any() else None
    triangle = source.fold(functools.partial(_block_triangle, basis, seen, robust), _merged)
    kept, root = _independent(triangle[:-1, :-1], frame, columns, x)
    if len(kept) >= WIDE and columns.at.start == 0:
        kept, root = _widest_first(kept, root, columns)
    # The signs of a decomposition depend on how the rows were cut, and the start must not.
    root = root * np.copysign(1.0, root.diagonal())[:, None]
    matrix = np.zeros((len(x), len(kept)))
    matrix[kept] = np.linalg.inv(root) * abs(triangle[-1, -1])
    return basis._replace(matrix=matrix)


def _widest_first(kept: list[int], root: Array, columns: Columns) -> tuple[list[int], Array]:
    """A factor's indicators and slopes keep their zeros if they are whitened first."""
    order = np.argsort(-columns.term_widths[kept], kind="stable")
    root = _triangle(root[:, order])
    dust = np.abs(root) < _DUST * np.hypot.reduce(root, axis=0)
    return [kept[place] for place in order], np.where(np.triu(dust, 1), 0.0, root)


def shrinkage(standardised: Array) -> Array:
    """Return the factor that brings each row within reach, so that none sets the coordinates."""
    return policy.FAR_OUT / np.abs(standardised).max(axis=0, initial=policy.FAR_OUT)


def _intercept(x: Array, terms: dict[str, list[int]]) -> Array:
    constant = np.zeros(len(x), dtype=bool)
    indicators = np.flatnonzero(((x == 0) | (x == 1)).all(axis=1)).tolist()
    for columns in (*terms.values(), indicators):
        if columns and np.abs(x[columns].sum(axis=0) - 1).max() < 1e-12:
            constant[columns] = True
            break
    return constant


def _block_triangle(basis: Basis, seen: Frame | None, robust: bool, block: Block) -> Array:
    """Return the block's triangle, bordered by the root of its mass."""
    z, mass = basis.standardised(block.x), block.mass
    factor = np.sqrt(mass)
    if robust:
        factor *= shrinkage((z if seen is None else seen.standardised(z))[basis.frame.varied])
    z *= factor
    found, bordered = _triangle(_fewer_rows(z)), np.zeros((len(z) + 1,) * 2)
    bordered[: len(found), :-1], bordered[-1, -1] = found, np.sqrt(mass.sum())
    return bordered


def _fewer_rows(z: Array) -> Array:
    """Return rows with the same products as the table's: one a level, if a factor has many."""
    if len(z) < WIDE:
        return z.T
    filled, taken = z != 0, np.zeros(z.shape[1], dtype=bool)
    apart = np.zeros(len(z), dtype=bool)
    for column in np.argsort(filled.sum(axis=1), kind="stable"):
        # Columns with no row in common are orthogonal as they stand.
        if filled[column].any() and not (filled[column] & taken).any():
            apart[column], taken = True, taken | filled[column]
    if 2 * apart.sum() < WIDE:
        return z.T
    levels, others = Design(z[apart]), z[~apart]
    norms = np.sqrt(np.einsum("ij,ij->i", levels.z, levels.z))
    shares = levels.sums(others) / norms
    others -= levels.at(shares / norms)
    rest = _triangle(_fewer_rows(others)) if len(others) else np.empty((0, 0))
    rows = np.zeros((len(norms) + len(rest), len(z)))
    rows[np.arange(len(norms)), np.flatnonzero(apart)] = norms
    rows[:, ~apart] = np.vstack((shares.T, rest))
    return rows


def _merged(triangles: Iterable[Array]) -> Array:
    first, *others = triangles
    return _triangle(np.vstack([first, *others])) if others else first


def _triangle(rows: Array) -> Array:
    # Many short decompositions stay in cache, and leave BLAS's own threads asleep.
    width = rows.shape[1]
    step = max(_QR_CELLS // width, 8 * width)
    while len(rows) > step:
        whole = len(rows) // step * step
        triangles = np.asarray(np.linalg.qr(rows[:whole].reshape(-1, step, width), mode="r"))
        rows = np.vstack((triangles.reshape(-1, width), rows[whole:]))
    return np.asarray(np.linalg.qr(rows, mode="r")) if len(rows) else rows


def _independent(
    triangle: Array, frame: Frame, columns: Columns, x: Array
) -> tuple[list[int], Array]:
    """Return the columns that no earlier ones determine, and their triangle.

    A redundant column that a term or an encoder generated is left out. Any other is a mistake.
    """
    norms = np.hypot.reduce(triangle, axis=0, initial=0.0)
    # The rounding error of a column grows with its distance from 0.
    noise = np.abs(frame.centre) / frame.spread
    floor, kept = (_DEPENDENT_BELOW + 1e-16 * np.minimum(noise, 1e10)) * norms, list(range(len(x)))
    while (dependent := np.flatnonzero(np.abs(triangle.diagonal()) <= floor[kept])).size:
        place, name = dependent[0], columns.names[kept[dependent[0]]]
        if name in columns.terms and set(np.unique(x[kept[place]])) != {0, 1}:
            names = [columns.names[column] for column in kept]
            raise _redundant(triangle, names, place, kept[place])
        kept.pop(place)
        triangle = _triangle(np.delete(triangle, place, axis=1))
    return kept, triangle


def _redundant(triangle: Array, names: list[str], j: int, position: int) -> DataError:
    column = f"Column {position + 1 - ('Intercept' in names[:j])} ({names[j]})"
    norms = np.hypot.reduce(triangle, axis=0, initial=0.0)
    parts = np.abs(np.linalg.solve(triangle[:j, :j], triangle[:j, j])) * norms[:j]
    others = [name for name, part in zip(names, parts, strict=False) if part > 1e-7 * norms[j]]
    cause = f"is a linear combination of {', '.join(others[:8])}{', ...' * (len(others) > 8)}"
    if others in ([], ["Intercept"]):
        cause = "is constant" if "Intercept" in names else "is 0 in every usable row"
    return DataError(
        f"{column} {cause}, so the design is rank deficient and its coefficient is not "
        "determined. Leave it out."
    )
