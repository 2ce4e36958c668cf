"""One set of values, on the data's own scale, on which every family is judged."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.data.censoring import CensoringIntervals, middle
from steadyfit.data.recorded import Sample
from steadyfit.data.rounding import find_step, with_ends_inside
from steadyfit.data.sample import Prepared
from steadyfit.families.segments import working_span
from steadyfit.families.support import REAL, Support
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit


@dataclass(frozen=True)
class Evidence:
    """Increasing values on the data's own scale, with their counts."""

    x: Array
    counts: Array
    step: float  # to which the values are rounded, or 0
    summarised: bool
    # Each value's log likelihood under a density that spreads over all orders of magnitude.
    anywhere: Array
    # Whether a value on an end of a support, such as 0, was rounded onto it.
    rounded_to_ends: bool = False
    # If rows are intervals, their low and high ends; ``x`` then has a point to stand for each.
    ends: Array | None = None
    _spans: dict[Support, tuple[Array, Array]] = field(default_factory=dict, init=False)
    _prepared: dict[Support, Prepared] = field(default_factory=dict, init=False)

    def working(self, support: Support) -> Array:
        """Return the working values. Among counts, a stray fraction stands for its unit cell."""
        if not support.discrete:
            if self.rounded_to_ends:
                support = with_ends_inside(support, np.array(self.step))
            return support.to_working(self.x)
        whole = support.to_working(self.x.round())
        # A summary's nodes lie between the counts that they replace, and must stay there.
        between = self.summarised & np.isfinite(whole) & (np.abs(self.x - whole) > 1e-6)
        return np.where(between, self.x, whole)

    def spans(self, support: Support) -> tuple[Array, Array]:
        """Return the two working ends of each row, which are equal unless it is an interval."""
        if self.ends is not None:
            if support not in self._spans:
                self._spans[support] = working_span(support, *self.ends)
            return self._spans[support]
        y = self.working(support)
        return y, y

    def prepared(self, support: Support) -> Prepared:
        """Return the rows that a family allows, in few enough to climb its likelihood on."""
        if support not in self._prepared:
            (low, high), none = self.spans(support), np.zeros(1, dtype=np.intp)
            if self.ends is None:
                rows = Prepared(Batch.of(low[None], self.counts[None]), none, none)
            else:
                counts = self.counts * np.isfinite(middle(low, high))
                censoring = CensoringIntervals.of(low[None], high[None], counts[None])
                batch = Batch.of(censoring.points(support), censoring.counts)
                rows = Prepared(batch, none, none, censoring=censoring)
            self._prepared[support] = rows.condensed(support)
        return self._prepared[support]

    @functools.cached_property
    def stray(self) -> Array:
        """Each row's log likelihood as a stray, whose share of 1/n is one more parameter."""
        return self.anywhere - 1.5 * np.log(self.counts.sum())

    @functools.cached_property
    def median(self) -> float:
        return float(_quartiles(self.x, self.counts)[1])

    def take(self, which: Array) -> "Evidence":
        if which.all():
            return self
        x, counts, anywhere = self.x[which], self.counts[which], self.anywhere[which]
        ends = None if self.ends is None else self.ends[:, which]
        return replace(self, x=x, counts=counts, anywhere=anywhere, ends=ends)


def _quartiles(x: Array, counts: Array) -> Array:
    batch = Batch(x[None], counts[None], counts.sum(keepdims=True))
    return batch.quantiles_at(np.array([0.25, 0.5, 0.75]))[0]


def anywhere(x: Array, counts: Array, step: float) -> Array:
    """Return a log density that spreads over all orders of magnitude, large and small."""
    low, centre, high = _quartiles(x, counts)
    scale = max(high - low, step) or np.ptp(x) or 1.0
    distance = np.hypot(x - centre, scale)
    wide = _log_cauchy(np.log(distance + np.abs(x - centre)) - np.log(scale)) - np.log(distance)
    if low <= 0:
        return wide
    size = np.where(x > 0, np.maximum(x, step), centre)
    by_ratio = _log_cauchy(np.log(size) - np.log(centre)) - np.log(size)
    return np.logaddexp(wide, np.where(x > 0, by_ratio, -np.inf)) - np.log(2)


def _log_cauchy(t: Array) -> Array:
    width = policy.ANYWHERE_WIDTH
    return -np.log(np.pi * width) - np.log1p(np.fmin(t / width, 1e3) ** 2)


def gather(sample: Sample, fits: Sequence[Fit]) -> Evidence:
    """Return the sample's finite values, in enough detail for each of these fits."""
    real, supports = sample.prepare(REAL), [fit.core.spec.family.support for fit in fits]
    # A count's probability is that of a unit cell, so its rivals get no narrower ones.
    step = float(any(support.discrete for support in supports))
    if real.censoring is not None:
        return _from_intervals(real.censoring, step)
    x, counts = _all_rows(sample, supports)
    noticed = [fit.core.data.rounding.step[0] for fit in fits if fit.core.data.rounding is not None]
    values, weights = _recorded_values(sample)
    step = max(step, *noticed or find_step(values[None], weights[None], REAL))
    # A summary places a zero only to within rounding error.
    x = np.where(np.abs(x) < 1e-9 * step, 0.0, x)
    logs = anywhere(x, counts, step)
    return Evidence(x, counts, step, real.exact is not None, logs, any(noticed))


def _from_intervals(censoring: CensoringIntervals, step: float) -> Evidence:
    order = np.argsort(middle(censoring.low[0], censoring.high[0]))
    ends, counts = np.vstack([censoring.low, censoring.high])[:, order], censoring.counts[0, order]
    x, widths = middle(*ends), ends[1] - ends[0]
    # The density is too flat for its place in an interval to matter; half its mass is each side.
    logs = anywhere(x, counts, step)
    logs = np.where(widths > 0, np.fmin(logs + np.log(widths), np.log(0.5)), logs)
    return Evidence(x, counts, step, False, logs, ends=ends)


def rows_among(sample: Sample, evidence: Evidence, which: Array) -> float:
    """Return how many rows some of the values stand for, whatever their sampling weights."""
    real = sample.prepare(REAL)
    if real.twins is None:
        return float(evidence.counts[which].sum())
    if (censoring := real.unweighted.censoring) is not None:
        return float(_from_intervals(censoring, 0.0).counts[which].sum())
    return float(real.unweighted.batch.merged().weights[0, which].sum())


def whole_share(sample: Sample) -> float:
    """Return the share of rows that are whole numbers, or intervals that end on them."""
    censoring = sample.prepare(REAL).censoring
    x, counts = _recorded_values(sample)
    if censoring is not None:
        low, high, counts = censoring.low[0], censoring.high[0], censoring.counts[0]
        # Bins that share their edges hold measurements: a count on an edge would be in both.
        bins = (low < high) & ~censoring.is_open[0]
        touching = np.isin(high, low[bins]) | np.isin(low, high[bins])
        if counts @ (bins & touching) > counts.sum() / 2:
            return 0.0
        x, counts = np.r_[low, high], np.tile(counts, 2)
    counts = counts * np.isfinite(x)
    return float(np.average(x == x.round(), weights=counts)) if counts.any() else 1.0


def _recorded_values(sample: Sample) -> tuple[Array, Array]:
    """Return finite values just as they were recorded, with counts; of a large sample, some."""
    real = sample.prepare(REAL).unweighted
    if real.exact is None:
        return real.batch.values[0], real.batch.weights[0]
    preview = sample.rows.preview()
    preview = preview[np.isfinite(preview)]
    return preview, np.ones(len(preview))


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
