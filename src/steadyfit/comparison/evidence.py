"""The rows on which every family is judged: all but the junk that stands apart from the bulk."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.recorded import Sample
from steadyfit.engine.goodness import find_grid
from steadyfit.engine.misfit import roughness, rows_set_aside
from steadyfit.families.support import REAL, Support
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit

# About the 99.9% point of the deviance on a real tail.
_DETACHED = 20.0
# Fewer rows are left to the junk component of the criterion.
_LEAST_ROWS = 3
_MOST_SHARE = 0.45


@dataclass(frozen=True)
class Evidence:
    """Increasing values on the data's own scale, with their counts."""

    x: Array
    counts: Array
    step: float  # to which the values are rounded, or 0
    summarised: bool

    def working(self, support: Support) -> Array:
        """Return the working values. A summary's nodes lie between the counts they stand for."""
        return support.to_working(
            self.x.round() if self.summarised and support.discrete else self.x
        )


def gather(sample: Sample, fits: Sequence[Fit]) -> Evidence:
    """Return the rows that no family may ignore for free."""
    x, counts = _all_rows(sample, [fit._model.family.support for fit in fits])
    probe = sample.rows.probe()
    exact = sample.prepare(REAL).exact is None
    step = (find_grid(x, counts) if exact else find_grid(probe[np.isfinite(probe)])).step
    low, high = (_detached(x, counts, fits, side) for side in (-1, 1))
    total = counts.sum()
    if low + high < _MOST_SHARE * total:
        counts = np.diff(np.clip(np.r_[0.0, np.cumsum(counts)], low, total - high))
    return Evidence(x[counts > 1e-6], counts[counts > 1e-6], step, not exact)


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


def _detached(x: Array, counts: Array, fits: Sequence[Fit], side: int) -> float:
    """Return how many rows at one end some fit sets aside and no smooth tail accounts for."""
    total, proposals = counts.sum(), dict[tuple[Support, float, float], None]()
    for fit in fits:
        family = fit._model.family
        y = family.support.to_working(x)
        possible = np.flatnonzero(np.isfinite(y))
        if possible.size == 0:
            continue
        beyond = (counts[: possible[0]] if side < 0 else counts[possible[-1] + 1 :]).sum()
        batch = Batch.of(y[None], counts[None])
        aside = rows_set_aside(family, batch, fit._fit.theta)[side > 0][0]
        # Rows that are impossible on a working scale can only be judged on the data's own.
        proposals[REAL, 0.0, beyond] = proposals[family.support, beyond, aside] = None
    # Each working scale sees its own kind of junk: tiny values stand apart only as logs.
    detached = 0.0
    for support, beyond, count in proposals:
        if count >= _LEAST_ROWS and beyond + count < _MOST_SHARE * total:
            batch = Batch.of(support.to_working(x)[None], counts[None])
            if roughness(batch, support, side, np.array([count]))[0][0] > _DETACHED:
                detached = max(detached, beyond + _before_bulk(batch, side, count))
    return detached


def _before_bulk(batch: Batch, side: int, count: float) -> float:
    """Return how many of the last ``count`` rows lie past the bulk's own tail.

    A family with too light a tail proposes real rows along with the junk. Each cut is judged by
    the likelihood of the spacings, as one exponential tail inside it and another outside.
    """
    y, counts = -side * batch.values[0, ::-side], batch.weights[0, ::-side]
    ranks = np.cumsum(counts)
    depth = min(int(np.searchsorted(ranks, min(3 * count + 10, 0.6 * ranks[-1]))), len(y) - 1)
    cuts = np.flatnonzero(ranks[:depth] <= count + 1e-6)
    if cuts.size == 0:
        return 0.0
    # Outliers among the junk must not decide where it ends, so distances are taken as logs.
    excess = np.log1p((y[depth] - y[:depth]) / (y[depth] - y[cuts[-1]]))
    inside = np.r_[np.cumsum((counts[:depth] * excess)[::-1])[::-1], 0.0][cuts + 1]
    outer, inner = ranks[cuts], np.maximum(ranks[depth - 1] - ranks[cuts], 1e-9)
    # The junk is taken as uniform, from the start of the tail to the farthest value.
    likelihood = outer * np.log(outer / excess[0]) + inner * (np.log(inner**2 / inside) - 1)
    return float(outer[np.nan_to_num(likelihood, nan=-np.inf).argmax()])
