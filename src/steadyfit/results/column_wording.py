"""The remarks under one sample's table: on its rows, its method and its outliers."""

from steadyfit.data.rows import RecordedRows, Rows
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.laws import Peaks
from steadyfit.results.wording import IN_SECONDS

_OUTLIERS_SHOWN = 6


def rows(given: Rows, peaks: Peaks | None) -> str:
    said = [IN_SECONDS] * given.durations
    if peaks is not None:
        said.append(
            f"These are the excesses over {peaks.threshold:g}, "
            f"which {peaks.share[0]:.2%} of the rows exceed."
        )
    if isinstance(given, RecordedRows) and (kinds := given.record.kinds()):
        _, left, right, between = kinds
        seen = "failed" if right and not (left or between) else "exact"
        ways = zip(kinds, (seen, "left-censored", "right-censored", "in intervals"), strict=True)
        parts = [f"{count:,} {way}" for count, way in ways if count or way == seen]
        said.append(f"Rows: {', '.join(parts)}.")
    return " ".join(said)


def method(core: FittedColumn, resolution: float | None) -> str:
    parts = [core.estimator.describe(core.estimates)]
    if resolution is not None:
        parts.append(f"values taken as rounded to {resolution:g}")
    if (truncated := core.spec.truncated) is not None:
        parts.append("sample truncated to the range {:g} to {:g}".format(*truncated.limits))
    return "; ".join(parts)


def outliers(core: FittedColumn, origin: float) -> str:
    """List the first outliers. ``origin`` was taken from every value."""
    # Large offsets need more digits to show how a value differs from the bulk.
    low, high = core.spec.family.support.from_working(core.data.batch.quantiles[0, [10, 30]])
    digits = 12 if abs(high) > 1000 * (high - low) else 7
    first = core.flagged.values[:_OUTLIERS_SHOWN] + origin
    shown = ", ".join(f"{value:.{digits}g}" for value in first)
    return f": {shown}" + ", ..." * (core.flagged.total > _OUTLIERS_SHOWN)
