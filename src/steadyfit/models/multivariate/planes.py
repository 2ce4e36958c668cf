"""What a fit can collapse onto: a hyperplane, or one repeated row."""

import functools
from typing import Protocol

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.source import Source
from steadyfit.errors import DataError
from steadyfit.models.multivariate.normal import FLAT, MultivariateNormal
from steadyfit.numerics import Array
from steadyfit.voice import at_q

_ON_PLANE = 10 * FLAT
_NEGLIGIBLE = 1e-4


class NamedRows(Protocol):
    source: Source[Block]
    subsample: Block

    def label(self, column: int) -> str: ...


def refuse_plane(table: NamedRows, flat: MultivariateNormal) -> None:
    """Raise a ``DataError`` if most rows lie on the hyperplane of a flat normal."""
    column = int(np.argmin(flat.root.diagonal() > FLAT))
    slopes = np.zeros(len(flat.mean))
    slopes[:column] = np.linalg.solve(flat.root[:column, :column].T, flat.root[column, :column])
    others = np.flatnonzero(np.abs(slopes) > _NEGLIGIBLE).tolist()
    slopes[column] = -1.0
    count = functools.partial(_count_on_plane, flat, slopes)
    # Any d rows lie on some hyperplane.
    some = table.subsample
    if 2 * count(some)[0] <= some.mass.sum() + len(slopes):
        return
    name, (on_plane, finite) = table.label(column), table.source.total(count)
    if others:
        relation = f"is a linear combination of {', '.join(map(table.label, others))}"
    elif on_plane < finite and _is_rounding(some.x[column], flat.centre[column]):
        return
    else:
        shift = flat.mean[column] if abs(flat.mean[column]) > _ON_PLANE else 0.0
        relation = f"is constant (at {flat.centre[column] + flat.scale[column] * shift:.8g})"
    if on_plane == finite:
        raise DataError(
            f"The covariance is singular, because {name} {relation}. Leave that column out."
        )
    raise DataError(
        f"{round(on_plane):,} of {round(finite):,} rows lie on one hyperplane: in them, {name} "
        f"{relation}. The bulk therefore has a singular covariance. Leave that column out, fit "
        f"the other rows alone, or use {at_q(1)}, which is maximum likelihood."
    )


def repeated_row(preview: Array, columns: MultivariateNormal) -> Array | None:
    """Return the copies of a row that makes up a sizeable minority, unless by rounding."""
    z = (preview - columns.centre) / columns.scale
    keys = (z * np.sin(1.0 + np.arange(z.shape[1]))).sum(axis=1)
    _, first, counts = np.unique(keys, return_index=True, return_counts=True, equal_nan=False)
    copies = (preview == preview[first[counts.argmax()]]).all(axis=1)
    # On a grid, other rows are repeated too.
    usual = max(len(preview) / 20, policy.PLANE_STANDS_OUT * np.sort(counts)[:-1].max(initial=1))
    return copies if usual < np.count_nonzero(copies) <= len(preview) / 2 else None


def _count_on_plane(flat: MultivariateNormal, slopes: Array, block: Block) -> Array:
    gaps = ((block.x.T - flat.centre) / flat.scale - flat.mean) @ slopes
    return np.array([block.mass @ (np.abs(gaps) < _ON_PLANE), block.mass.sum()])


def _is_rounding(column: Array, mode: float) -> bool:
    """Return whether most values that differ from the mode are its neighbours on a grid."""
    gaps = column[column != mode] - mode
    steps = gaps / np.abs(gaps).min(initial=np.inf)
    below, above = (np.count_nonzero(np.abs(steps - side) < 1e-3) for side in (-1, 1))
    return bool(min(below, above) > 0 and below + above > max(len(gaps) / 2, len(column) / 5))
