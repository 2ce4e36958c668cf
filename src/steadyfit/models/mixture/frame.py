"""How a table's rows are standardised for a mixture, and which of them are looked at."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.rounding import find_step
from steadyfit.errors import DataError
from steadyfit.families.support import REAL
from steadyfit.models.mixture.apart import far_limits, spikes
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.em import Normals, Points, Shape
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

CELLS_AT_ONCE = 2**17
# Of a column's variance: keeps a matrix invertible, and changes no estimate.
_LEAST_GRAIN = 1e-9
# The shortest range that holds this share of a column is about one component's own spread.
_LOCAL_SHARE = 0.2
_WIDEST, _LARGEST_SD = 1e7, 1e140


class Frame(NamedTuple):
    """How rows are standardised, and which lie too far out in a column to be looked at."""

    shape: Shape
    centre: Array
    scale: Array
    grain: Array
    limits: Array
    level: float  # the density of scattered junk

    def standard(self, x: Array) -> Array:
        return (x - self.centre) / self.scale

    def is_near(self, x: Array) -> Array:
        return ((x >= self.limits[0]) & (x <= self.limits[1])).all(axis=0)

    def near_rows(self, x: Array, mass: Array) -> tuple[Array, Array]:
        """Return the standardised rows and their masses; both are 0 for those too far out."""
        near = self.is_near(x)
        return self.standard(x if near.all() else np.where(near, x, self.centre)), mass * near

    def points(self, x: Array, mass: Array) -> Points:
        z, mass = self.near_rows(x, mass)
        return Points(self.shape, self.shape.powers(z, self.grain), mass, self.level)

    def natural(self, normals: Normals) -> Normals:
        """Return standardised normals in the data's units, without their scatter."""
        shares, means = normals.shares / normals.shares.sum(), normals.means * self.scale.T
        covariances = normals.covariances * (self.scale * self.scale.T)
        return Normals(shares, means + self.centre.T, covariances, np.zeros(()))

    @np.errstate(all="ignore")
    def chance_real(self, normals: Normals, x: Array) -> Array:
        """Return the chance that each column of x is no junk."""
        near, chance = self.is_near(x), np.zeros(x.shape[1])
        if not normals.scatter:
            return near * 1.0
        for piece in slices(len(near), CELLS_AT_ONCE // len(x) // len(normals.shares) + 1):
            logs = normals.log_parts(self.standard(x[:, piece]))
            odds = np.exp(logs - np.log(normals.scatter * self.level)).sum(axis=0)
            chance[piece] = 1 - 1 / (1 + odds)
        return np.where(near, chance, 0.0)


def frame_of(shape: Shape, rows: Block, names: Sequence[Any] | None) -> tuple[Frame, Array]:
    """Return the frame, and which rows hold a value far commoner than its neighbours."""
    columns, coded, mass = [], np.zeros(rows.size, dtype=bool), rows.mass
    for place, column in enumerate(rows.x):
        values, where = np.unique(column, return_inverse=True)
        ties = np.bincount(where, rows.counts)
        label = place if names is None else repr(names[place])
        if len(values) == 1:
            raise DataError(f"Column {label} is constant, so it has no spread. Leave it out.")
        counts = np.bincount(where, mass)
        step = float(find_step(values[None], ties[None], REAL)[0]) if ties.max() > 1 else 0.0
        cells = Cells(values, counts, counts, ties, step)
        discrete = len(values) < policy.CLUSTER_VALUES
        low, high = (-np.inf, np.inf) if discrete else far_limits(cells, any_cluster=True)
        places, usual = spikes(cells)
        places = places[(usual == 0) & (ties[places] < policy.MOST_SCATTER * ties.sum())]
        coded |= np.isin(where, places)
        near = cells.take((values >= low) & (values <= high) & ~np.isin(values, values[places]))
        near = near if len(near.x) > 1 else cells
        # Where few values hold all the rows, they are as good as rounded.
        grain = (step or np.diff(values).min() * discrete) ** 2 / 12
        starts = np.linspace(0, 1 - _LOCAL_SHARE, 17)
        lengths = near.quantiles(starts + _LOCAL_SHARE) - near.quantiles(starts)
        scale = max(np.quantile(lengths, 0.25), np.sqrt(12 * grain)) or np.ptp(near.x)
        width = max(np.ptp(near.x), scale) / scale
        if not (width < _WIDEST and abs(np.log(scale)) < np.log(_LARGEST_SD)):
            raise DataError(
                f"The values of column {label} are too far apart, or their spread too large or "
                "small, for a float to hold their squares. Change its units, or take logs."
            )
        columns.append((near.quantiles([0.5])[0], scale, grain / scale**2, low, high, width))
    centre, scale, grain, low, high, width = np.array(columns).T[:, :, None]
    level = float(np.exp(-np.log(width).sum()))
    coded &= mass @ coded < policy.MOST_SCATTER * mass.sum()
    return Frame(shape, centre, scale, grain + _LEAST_GRAIN, np.array([low, high]), level), coded
