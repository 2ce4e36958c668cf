"""One column on its own scale, each distinct row once: what a mixture is fitted to."""

import functools
from dataclasses import dataclass, field, replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.censoring import middle
from steadyfit.data.condensing import HEAVY, condense
from steadyfit.data.recorded import Sample
from steadyfit.data.rounding import find_step, with_ends_inside
from steadyfit.data.sample import SUMMARISE_ABOVE, Prepared
from steadyfit.families.base import Family
from steadyfit.families.segments import working_span
from steadyfit.families.support import POSITIVE, REAL, UNIT_INTERVAL, Support
from steadyfit.numerics import Array

# A narrower cell's probability is its density times its width, and a difference would lose digits.
_NARROW_CELL = 1e-6
_SAME_EDGE = 1e-9  # of a step
# A value that occurs this often in the probe of a large sample is counted exactly.
_TIE_IN_PROBE, _MOST_TIES = 4, 200
# A sample is summarised on the working scale of a range that holds this many times the other rows.
_MOSTLY = 5
_LARGEST = np.finfo(float).max


@dataclass(frozen=True)
class Cells:
    """Increasing values. With sampling weights, the counts add up to the effective rows."""

    x: Array
    counts: Array
    squares: Array  # the sum of the squared weights
    ties: Array  # how many rows have just this value, whatever their weights
    step: float = 0.0  # to which the values are rounded
    # If rows are intervals, their low and high ends; ``x`` then has a point to stand for each.
    ends: Array | None = None
    _working: dict[Support, tuple[Array, ...]] = field(default_factory=dict, init=False)
    _shared: dict[Support, tuple[Array, Array]] = field(default_factory=dict, init=False)
    _condensed: dict[tuple[float, ...], "Cells"] = field(default_factory=dict, init=False)

    @classmethod
    def at(cls, x: Array, step: float = 0.0) -> "Cells":
        """Return any values, once each, in the order given."""
        ones = np.ones(len(x))
        return cls(x, ones, ones, ones, step)

    @property
    def n(self) -> float:
        return float(self.counts.sum())

    @property
    def exact(self) -> Array:
        """Which rows are no intervals."""
        return np.ones(len(self.x), bool) if self.ends is None else self.ends[0] == self.ends[1]

    def take(self, which: Array) -> "Cells":
        ends = None if self.ends is None else self.ends[:, which]
        parts = (part[which] for part in (self.x, self.counts, self.squares, self.ties))
        return Cells(*parts, self.step, ends)  # type: ignore[call-arg, arg-type]

    def scaled(self, say: Array) -> "Cells":
        """Return the cells with only this share of each one's rows."""
        counts, squares, ties = (say * part for part in (self.counts, self.squares, self.ties))
        return replace(self, counts=counts, squares=squares, ties=ties).take(say > 0)

    def condensed(self, at: tuple[float, ...]) -> "Cells":
        """Return few enough cells for a search, over which smooth functions have the same sums.

        Rows at the point masses ``at`` stay as they are.
        """
        if len(self.x) <= SUMMARISE_ABOVE:
            return self
        if at not in self._condensed:
            self._condensed[at] = self._condense(at)
        return self._condensed[at]

    def _condense(self, at: tuple[float, ...]) -> "Cells":
        # Sums on the logs hold for components on either scale.
        support = POSITIVE if self.possible(POSITIVE).all() and self.x[0] >= 0 else REAL
        ends = working_span(support, *((self.x, self.x) if self.ends is None else self.ends))
        whole = (self.counts > HEAVY * self.n) | np.isinf(self.x) | np.isin(self.x, (0.0, *at))
        table = np.array([self.counts, self.squares, self.ties])
        nodes = condense(*ends, table * ~whole)
        own = np.array([self.x, self.x]) if self.ends is None else self.ends
        found = np.where(np.isinf(nodes[:2]), nodes[:2], support.from_working(nodes[:2]))
        low, high, *rest = np.hstack(
            (np.vstack((found, nodes[2:])), np.vstack((own, table))[:, whole])
        )
        x = middle(low, high) if self.ends is not None else low
        cells = Cells(x, *rest, self.step, None if self.ends is None else np.array([low, high]))  # type: ignore[call-arg]
        return cells.take(x.argsort(kind="stable"))

    def quantiles(self, probabilities: list[float] | Array) -> Array:
        running = self.counts.cumsum()
        # The slack keeps a tie between two rows from falling to rounding error.
        return self.x[running.searchsorted(np.multiply(probabilities, running[-1] * (1 - 1e-12)))]

    def working(self, support: Support) -> tuple[Array, ...]:
        """Return each row's working value, and the working ends of its cell or interval."""
        if support not in self._working:
            inside = support
            if self.step and not support.discrete:
                inside = with_ends_inside(support, np.array(self.step))
            half = self.step / 2 * (not support.discrete)
            ends = (self.x - half, self.x + half) if self.ends is None else self.ends
            self._working[support] = inside.to_working(self.x), *working_span(support, *ends)
        return self._working[support]

    def possible(self, support: Support) -> Array:
        y, low, high = self.working(support)
        return np.where(self.exact, np.isfinite(y), low < high)

    def logs(self, family: Family, theta: Array) -> Array:
        """Return each row's log density, or its cell's mean, or its interval's log probability.

        The result has a row for each column of ``theta``.
        """
        support, theta = family.support, theta[:, :, None]
        y, low, high = self.working(support)
        possible = np.isfinite(y)
        y = np.where(possible, y, y[possible.argmax()])
        logs = family.log_density(y, theta)
        if support.log_slope is not None:
            logs = logs + support.log_slope(y)
        logs = np.where(possible & (logs < np.inf), logs, -np.inf)
        if self.ends is not None:
            return np.where(self.exact, logs, np.log(_between(family, theta, low, high)))
        if self.step and not support.discrete:
            edges, (first, last) = self._edges(support)
            below = working_cdf(family, theta, edges)
            mass = below[:, last] - below[:, first]
            logs = np.where(possible & (mass > _NARROW_CELL), np.log(mass / self.step), logs)
        return logs

    def _edges(self, support: Support) -> tuple[Array, Array]:
        """Return the cells' working ends, once where two meet, and each cell's places in them."""
        if support not in self._shared:
            _, low, high = self.working(support)
            meets = np.append(False, np.abs(np.diff(self.x) / self.step - 1) < _SAME_EDGE)
            last = (2 - meets).cumsum() - 1
            edges = np.empty(last[-1] + 1)
            edges[last - 1], edges[last] = low, high
            self._shared[support] = edges, np.array([last - 1, last])
        return self._shared[support]


def working_cdf(family: Family, theta: Array, y: Array) -> Array:
    """Return P(Y ≤ y) at working ends, which may be infinite or lie between two counts."""
    infinite, y = np.isinf(y), np.floor(y) if family.support.discrete else y
    if not infinite.any():
        return family.cdf(y, theta)
    return np.where(infinite, y > 0, family.cdf(np.where(infinite, 0.0, y), theta))


def _between(family: Family, theta: Array, low: Array, high: Array) -> Array:
    mass = working_cdf(family, theta, high) - working_cdf(family, theta, low)
    start = np.where(np.isinf(low), 0.0, np.floor(low) if family.support.discrete else low)
    # A survivor far out has a probability that 1 − cdf would lose.
    return np.fmax(np.where(np.isfinite(low) & (high == np.inf), family.sf(start, theta), mass), 0)


def cells_of(sample: Sample) -> Cells:
    """Return a sample's finite rows; those of a large sample from its summary."""
    data = sample.prepare(REAL)
    if data.exact is not None:
        return _of_summary(sample, data)
    plain, twice = data.twins or (data, data)
    if data.censoring is not None:
        ends = np.vstack((data.censoring.low, data.censoring.high))
        counts = [part.censoring.counts[0] for part in (data, twice, plain) if part.censoring]
        cells = Cells(middle(*ends), counts[0], counts[1], counts[2], 0.0, ends)
        return cells.take(cells.x.argsort(kind="stable"))
    merged = data.batch.merged()
    x, weights = merged.values[0], merged.weights[0]
    squares, ties = (
        weights if part is data else part.batch.merged().weights[0] for part in (twice, plain)
    )
    return Cells(x, weights, squares, ties, _step(sample, x, ties))


def _step(sample: Sample, x: Array, ties: Array) -> float:
    if sample.resolution is not None or not ties.max(initial=0) > 1:
        return sample.resolution or 0.0
    return float(find_step(x[None], ties[None], REAL)[0])


def _of_summary(sample: Sample, data: Prepared) -> Cells:
    """A summary blurs ties and the ends of a range, so those are put back."""
    probe = sample.rows.preview()
    values, seen = np.unique(probe[np.isfinite(probe)], return_counts=True)
    step, x, counts = _step(sample, values, seen * 1.0), data.batch.values[0], data.batch.weights[0]
    if not step and seen @ (values > 0) > seen @ (values < 0) * _MOSTLY:
        support = UNIT_INTERVAL if seen @ (values < 1) > seen @ (values > 1) * _MOSTLY else POSITIVE
        inner = sample.prepare(support).batch
        rest, lacking = np.isinf(support.to_working(x)), data.batch.n[0] - inner.n[0]
        others = counts[rest] * min(lacking / max(counts[rest].sum(), 1.0), 1.0)
        x = np.r_[support.from_working(inner.values[0]), x[rest], 0.0]
        counts = np.r_[inner.weights[0], others, lacking - others.sum()]
    if step:
        origin = values[seen.argmax()] % step
        x = origin + step * np.round((x - origin) / step)
    merged = Batch.of(x[None], counts[None]).merged()
    x, counts = merged.values[0], merged.weights[0].copy()
    common = np.argsort(-seen, kind="stable")[:_MOST_TIES]
    tied = np.sort(values[common[seen[common] >= _TIE_IN_PROBE]])
    exact = sample.rows.total(functools.partial(_count_equal, tied)) if len(tied) else tied
    for value, count in zip(tied, exact, strict=True):
        near = np.abs(x - value).argsort()[:4]
        counts[near] -= np.diff(np.minimum(counts[near].cumsum(), count), prepend=0.0)
    x, counts = np.r_[x, tied], np.r_[counts, exact]
    merged = Batch.of(x[None], (counts * (counts > 1e-6))[None]).merged()
    x, counts = merged.values[0], merged.weights[0]
    ties = counts if step else np.where(np.isin(x, tied), counts, np.minimum(counts, 1.0))
    return Cells(x, counts, counts, ties, step)


def _count_equal(values: Array, x: Array) -> Array:
    ordered = np.sort(x)
    return 1.0 * (ordered.searchsorted(values, "right") - ordered.searchsorted(values))


def with_infinite(cells: Cells, sample: Sample) -> Cells:
    """Return the cells, and one more for any rows that are recorded as infinite."""
    if cells.ends is not None or not sample.prepare(REAL).n_outside[0]:
        return cells
    count = sample.rows.count_above(np.array([_LARGEST]))[0] * cells.n / cells.ties.sum()
    counts, squares, ties = (np.append(a, count) for a in (cells.counts, cells.squares, cells.ties))
    return Cells(np.append(cells.x, np.inf), counts, squares, ties, cells.step).take(counts > 0)
