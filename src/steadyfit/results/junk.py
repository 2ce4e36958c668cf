"""The rows that a fit set aside, by kind, and in a sentence that says what to mend."""

import math
from dataclasses import dataclass

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.rounding import find_step
from steadyfit.data.rows import RecordedRows
from steadyfit.display import plural
from steadyfit.families.support import REAL
from steadyfit.inference.junk import classify
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.numerics import Array

_GROUPS_SAID = 5


@dataclass(frozen=True, repr=False, eq=False)
class Junk:
    """Outliers of one kind.

    Attributes
    ----------
    kind : str
        ``"code"`` (a repeated value, or a customary one such as 9999), ``"units"`` (the bulk times
        a factor), ``"impossible"`` (for the family), ``"cluster"`` or ``"scatter"``.
    rows : ndarray of int
        Their places in the input.
    count : int
        How many they are, allowing for ``counts``.
    low, high : float
        The least and the greatest of their values.
    value, factor : float
        A code's value, and the factor of a slip of unit; otherwise NaN.
    """

    kind: str
    rows: Array
    count: int
    low: float
    high: float
    value: float = math.nan
    factor: float = math.nan

    def __repr__(self) -> str:
        return f"<{self.kind}: {self.describe()}>"

    def describe(self) -> str:
        """Return the group in a few words."""
        rows, s = plural(self.count, "row"), "s" * (self.count == 1)
        span = (
            f"at {self.low:.6g}"
            if self.low == self.high
            else f"from {self.low:.6g} to {self.high:.6g}"
        )
        if self.kind == "code":
            return f"{rows} hold{s} {self.value:.12g}, which looks like a code or a limit"
        if self.kind == "units":
            way, size = (
                ("times", self.factor) if self.factor > 1 else ("divided by", 1 / self.factor)
            )
            return f"{rows} look{s} like the bulk {way} {size:.10g}, as if in another unit"
        if self.kind == "impossible":
            return f"{rows} hold{s} {'a value' if s else 'values'} that the family does not allow"
        return (
            f"{rows} {'form a cluster' if self.kind == 'cluster' else f'lie{s} scattered'} {span}"
        )


@np.errstate(all="ignore")
def junk_of(core: FittedColumn, origin: float = 0.0) -> tuple[Junk, ...]:
    """Return the groups of outliers, largest first. ``origin`` was taken from every value."""
    total, places, values = core.flagged
    if not total:
        return ()
    rows, support = core.points, core.spec.family.support
    if len(places) < total and not isinstance(rows, RecordedRows):
        total, places, values = rows.find(core.is_outlier, total)
    counts = np.ones(len(places))
    if isinstance(rows, RecordedRows) and rows.record.counts is not None:
        counts = rows.record.counts[places]
        some, mass = rows.record.values, rows.record.counts
    else:
        mass = np.ones(len(some := rows.preview()))
    kept = np.isfinite(some) & ~core.is_outlier(some)
    bulk = Batch.of(some[None, kept] + origin, mass[None, kept])
    step = 1.0 if support.discrete else float(find_step(bulk.values, bulk.weights, REAL)[0])
    impossible, values = np.isinf(support.to_working(values)), values + origin
    groups = []
    for kind, members, size in classify(values, counts, impossible, bulk, step):
        own, count = values[members], int(counts[members].sum())
        value, factor = (size if kind == named else math.nan for named in ("code", "units"))
        ends = float(own.min()), float(own.max())
        groups.append(Junk(kind, places[members], count, *ends, value, factor))
    return tuple(groups)


def describe_junk(groups: tuple[Junk, ...]) -> str:
    """Return a sentence on the groups; none if all is scatter, which says nothing of its cause."""
    if all(group.kind == "scatter" for group in groups):
        return ""
    said = [group.describe() for group in groups[:_GROUPS_SAID]]
    if rest := sum(group.count for group in groups[_GROUPS_SAID:]):
        said.append(f"and there are {rest:,} more")
    return f"Of the outliers, {'; '.join(said)}."
