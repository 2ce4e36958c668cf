"""The outcome of a check: the outliers of a file, and whether its bulk has moved."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.cli.findings import ROWS_SHOWN, cell
from steadyfit.display import Summary, finite_or_none, number, p_value, plural
from steadyfit.inference.drift import Drift, drift
from steadyfit.io import Table
from steadyfit.numerics import Array

_LISTED = 1000
_DRIFTS_SHOWN = 10


class Tally(NamedTuple):
    """What some rows came to. The tallies of a file's pieces join up."""

    size: int
    missing: int
    outliers: int
    first: Array  # the places of the first outliers
    shown: dict[str, Array]  # what describes those
    positions: Array

    @classmethod
    def of(
        cls, flags: Array, missing: Array, shown: Mapping[str, Array], positions: Array
    ) -> "Tally":
        first = np.flatnonzero(flags)[:_LISTED].copy()
        own = {name: column[first] for name, column in shown.items()}
        return cls(len(flags), int(missing.sum()), int(flags.sum()), first, own, positions)

    def followed_by(self, other: "Tally") -> "Tally":
        first = np.r_[self.first, self.size + other.first][:_LISTED]
        shown = {name: np.r_[own, other.shown[name]][:_LISTED] for name, own in self.shown.items()}
        counts = self.missing + other.missing, self.outliers + other.outliers
        return Tally(
            self.size + other.size, *counts, first, shown, self.positions + other.positions
        )


@dataclass(frozen=True)
class Checked:
    saved: Any
    table: Table
    tally: Tally
    subjects: list[str]  # what each entry of the drift is about
    judged: Callable[[], Iterable[dict[str, Array]]]
    unjudged: int = 0
    unknown: tuple[str, ...] = ()

    @property
    def n(self) -> int:
        return self.tally.size - self.tally.missing

    @functools.cached_property
    def drift(self) -> Drift:
        return drift(self.saved.bulk, self.tally.positions)

    def _drifts(self) -> list[tuple[str, float, float]]:
        gap, pvalue, found = self.drift
        order = np.argsort(-np.abs(gap), kind="stable")
        return [(self.subjects[i], float(gap[i]), float(pvalue[i])) for i in order if found[i]]

    def to_dict(self) -> dict[str, Any]:
        tally, tested = self.tally, not np.isnan(self.drift.gap).all()
        columns: dict[str, list[Any]] = {
            self.table.unit: list(self.table.lines(tally.first).tolist())
        }
        if self.table.origin:
            columns["file"] = self.table.where(tally.first)["file"]
        values = {name: list(map(_plain, own.tolist())) for name, own in tally.shown.items()}
        listed = [
            {k: own[i] for k, own in columns.items()}
            | {"values": {k: v[i] for k, v in values.items()}}
            for i in range(len(tally.first))
        ]
        return {
            "n": self.n,
            "n_missing": tally.missing,
            "n_outliers": tally.outliers,
            "n_unjudged": self.unjudged,
            "unknown_groups": list(self.unknown),
            "drifted": bool(self.drift.found.any()) if tested else None,
            "drift": [{"of": of, "gap": gap, "pvalue": p} for of, gap, p in self._drifts()],
            "outliers": listed,
        }

    def blocks(self) -> Iterator[Summary | str]:
        tally, saved = self.tally, self.saved
        missing = f" ({tally.missing:,} missing skipped)" if tally.missing else ""
        found = f"{plural(tally.outliers, 'outlier')} ({tally.outliers / self.n:.2%})"
        limits = ""
        if saved.kind in ("fit", "mixture"):
            limits = " The fit's limits are {} and {}.".format(*map(number, saved.limits))
        found = found if tally.outliers else "no outliers"
        yield f"Checked {plural(self.n, 'row')}{missing}: {found}.{limits}"
        if self.unjudged:
            labels = ", ".join(self.unknown[:5]) + ", ..." * (len(self.unknown) > 5)
            yield f"Not judged: {plural(self.unjudged, 'row')} of groups with no fit ({labels})."
        yield self._drift_block()
        if tally.outliers:
            where = self.table.where(tally.first[:ROWS_SHOWN])
            cells = [[cell(x, 7) for x in own[:ROWS_SHOWN]] for own in tally.shown.values()]
            rest = max(tally.outliers - ROWS_SHOWN, 0)
            remarks = [f"... and {rest:,} more; --rows FILE writes them all."] * bool(rest)
            rows = list(zip(*where.values(), *cells, strict=True))
            yield Summary("Outliers", [*where, *tally.shown], rows, remarks)

    def _drift_block(self) -> Summary | str:
        if np.isnan(self.drift.gap).all():
            return "Drift was not tested: that needs uncensored rows within the limits."
        if not (drifts := self._drifts()):
            return "No drift: the bulk lies as it did in the fit."
        rows = [
            [of, "higher" if gap > 0 else "lower", f"{abs(gap):.1%}", p_value(p)]
            for of, gap, p in drifts[:_DRIFTS_SHOWN]
        ]
        remarks = [f"... and {len(drifts) - len(rows):,} more."] * (len(drifts) > len(rows))
        remarks += ["The gap is the largest between the old and the new distribution function."]
        return Summary("The bulk has drifted", ["", "now", "gap", "p-value"], rows, remarks)


def _plain(value: Any) -> Any:
    return finite_or_none(value) if isinstance(value, float) else value
