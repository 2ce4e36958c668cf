"""One set of values, on the data's own scale, on which every family is judged."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.recorded import Sample
from steadyfit.engine.goodness import find_grid
from steadyfit.families.support import REAL, Support
from steadyfit.numerics import Array


@dataclass(frozen=True)
class Evidence:
    """Increasing values on the data's own scale, with their counts."""

    x: Array
    counts: Array
    step: float  # to which the values are rounded, or 0
    summarised: bool

    def working(self, support: Support) -> Array:
        """Return the working values. A summary's nodes may lie between the counts they replace."""
        if not (self.summarised and support.discrete):
            return support.to_working(self.x)
        whole = support.to_working(self.x.round())
        return np.where(np.isfinite(whole) & (np.abs(self.x - whole) > 1e-6), self.x, whole)

    def quantiles(self, *probabilities: float) -> Array:
        batch = Batch(self.x[None], self.counts[None], self.counts.sum(keepdims=True))
        return batch.quantiles_at(np.array(probabilities))[0]

    def take(self, part: slice) -> "Evidence":
        return replace(self, x=self.x[part], counts=self.counts[part])


def gather(sample: Sample, supports: Sequence[Support]) -> Evidence:
    """Return the sample's finite values, in enough detail for families with these supports."""
    x, counts = _all_rows(sample, supports)
    if sample.prepare(REAL).exact is None:
        return Evidence(x, counts, find_grid(x, counts).step, summarised=False)
    probe = sample.rows.probe()
    return Evidence(x, counts, find_grid(probe[np.isfinite(probe)]).step, summarised=True)


def _all_rows(sample: Sample, supports: Sequence[Support]) -> tuple[Array, Array]:
    real = sample.prepare(REAL)
    x, counts = real.batch.values[0], real.batch.weights[0]
    if real.exact is not None:
        # A summary blurs the ends of a range, unless it was made on that range's working scale.
        narrowest = min(supports, key=_extent)
        inner, outside = sample.prepare(narrowest).batch, np.isinf(narrowest.to_working(x))
        if not narrowest.discrete:
            lacking, found = real.batch.n[0] - inner.n[0], counts[outside].sum()
            end = max(narrowest.from_working(np.array(-np.inf)), x[0])
            x = np.r_[narrowest.from_working(inner.values[0]), x[outside], end]
            rest = counts[outside] * (lacking / found if found > lacking else 1.0)
            counts = np.r_[inner.weights[0], rest, lacking - found]
    merged = Batch.of(x[None], counts[None]).merged()
    return merged.values[0], merged.weights[0]


def _extent(support: Support) -> tuple[bool, float, float, bool]:
    low, high = support.from_working(np.array([-np.inf, np.inf]))
    return support.discrete, high, -low, bool(np.isfinite(support.to_working(np.array(low))))
