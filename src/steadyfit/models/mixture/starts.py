"""Starts for a column's mixtures: normals grown on a working scale, turned into any family."""

from collections.abc import Sequence

import numpy as np

from steadyfit.families import FAMILIES
from steadyfit.families.bulk import PROBABILITIES
from steadyfit.families.support import POSITIVE, REAL, Support
from steadyfit.models.mixture.apart import bulk_frame
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.draft import Draft, Scatter
from steadyfit.models.mixture.em import Points, Shape
from steadyfit.models.mixture.growth import Grown, Growth
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

# Rows are pooled into this many bins by rank, and cut by as many more of equal width.
_BINS = 50
NORMALS = {REAL: Spec(FAMILIES["normal"], {}), POSITIVE: Spec(FAMILIES["lognormal"], {})}


class ColumnGrowth(Growth):
    """Mixtures of normals on one working scale of a column; for counts, on their roots."""

    def __init__(self, cells: Cells, support: Support, *, scatter: bool) -> None:
        y = cells.working(support)[0]
        y = np.sqrt(cells.x + 0.375) if support.discrete else y
        # Angles change their order on the working scale.
        order = y.argsort(kind="stable")[np.isfinite(np.sort(y))]
        cells, y = cells.take(order), y[order]
        self.normal = NORMALS.get(support)
        self.support, self.width = support, float(np.ptp(y))
        self.centre, self.spread = bulk_frame(Cells(y, cells.counts, cells.squares, cells.ties))
        z, self._rounded = (y - self.centre) / self.spread, cells.step and not support.discrete
        widths = _widths(cells, support, y) / self.spread
        powers = Shape(1).powers(z[None], widths[None] ** 2 / 12)
        ranks = (cells.counts.cumsum() - cells.counts / 2) / cells.n
        bins = np.floor(_BINS * ranks - 1e-7) + np.floor(_BINS * (z - z[0]) / np.ptp(z) - 1e-7)
        first = np.flatnonzero(np.diff(bins, prepend=-9) + (len(z) <= 2 * _BINS))
        sums = np.add.reduceat(powers * cells.counts, first, axis=1)
        points = Points(Shape(1), sums / sums[0], sums[0], self.spread / self.width)
        super().__init__(points, scatter=scatter and cells.ends is None)

    def as_normals(self, grown: Grown) -> Draft:
        """Return the grown mixture itself: normals, or lognormals."""
        normals, variances = grown.normals, grown.normals.covariances[:, 0, 0]
        if self._rounded:
            # Sheppard's correction.
            sums = self.points.sums(normals)[0]
            variances = np.maximum(variances - sums[:, -1] / sums[:, 0], variances / 2)
        means = self.centre + self.spread * normals.means[:, 0]
        thetas = np.array([means, np.log(self.spread) + np.log(variances) / 2]).T[:, :, None]
        draft = Draft.of([NORMALS[self.support]] * grown.count, list(thetas), normals.shares)
        if not normals.scatter:
            return draft
        return draft.with_scatter(Scatter(self.support, self.width), float(normals.scatter))

    def as_families(self, grown: Grown, specs: Sequence[Spec], cells: Cells) -> Draft:
        """Return a start whose components have the quantiles of the grown ones, left to right."""
        normals, thetas = grown.normals, []
        order = normals.means[:, 0].argsort()
        scores = scipy_special().ndtri(PROBABILITIES.clip(1e-3, 1 - 1e-3))
        for spec, j in zip(specs, order, strict=True):
            z = normals.means[j, 0] + np.sqrt(normals.covariances[j, 0, 0]) * scores
            y, support = self.centre + self.spread * z, spec.family.support
            if support.discrete:
                own = np.maximum(y.clip(0) ** 2 - 0.375, 0.0)
            else:
                own = y if support is self.support else support.to_working(y)
                finite = np.isfinite(own)
                own = np.interp(scores, scores[finite], own[finite]) if finite.any() else scores
            guesses = np.hstack([spec.pin(guess) for guess in spec.family.starts(own[None])])
            fits = np.fmax(spec.family.log_density(own, guesses[:, :, None]), -50).sum(axis=1)
            thetas.append(guesses[:, [fits.argmax()]])
        draft = Draft.of(specs, thetas, normals.shares[order])
        if not normals.scatter:
            return draft
        scatter = Scatter(self.support, self.width)
        if self.support.discrete:
            scatter = Scatter(REAL, float(np.ptp(cells.x)) + 1)
        return draft.with_scatter(scatter, float(normals.scatter))


def _widths(cells: Cells, support: Support, y: Array) -> Array:
    """Return how finely each row is known: by its step, or by the room between its neighbours."""
    if support.discrete:
        return 0.5 / y
    if cells.step:
        if support.log_slope is None:
            return np.full(len(y), cells.step)
        return np.minimum(cells.step * np.exp(support.log_slope(y)), 2.0)
    gaps = np.pad(np.diff(y), 1, constant_values=np.inf)
    return np.minimum(gaps[1:], gaps[:-1])
