"""What a saved fit makes of a file: its outliers, and whether its bulk has moved."""

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.cli import selection
from steadyfit.cli.findings import ROWS_SHOWN, cell
from steadyfit.cli.options import AMOUNTS, CENSORING, Recording, Texts
from steadyfit.data.labels import factorise
from steadyfit.data.record import Intervals
from steadyfit.data.weights import to_effective_rows
from steadyfit.display import Summary, finite_or_none, group_name, number, p_value, plural
from steadyfit.errors import DataError
from steadyfit.inference.drift import SLICES, Drift, drift, tally_positions
from steadyfit.io import Table
from steadyfit.io.spelling import fold
from steadyfit.models.variable.judging import Judge
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.saving.document import Fields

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


def check(saved: Any, source: Fields, table: Table, columns: Texts, by: Texts) -> Checked:
    """Judge a table. ``source`` names the columns that were fitted, unless the user does."""
    if saved.kind not in _CHECKS:
        raise DataError(f"A saved result of the kind {saved.kind!r} cannot be checked in a file.")
    if by and saved.kind != "groups":
        raise ValueError("--by is for the fits of groups, and this is one fit. Leave it out.")
    if columns and saved.kind == "regression":
        raise ValueError("A regression finds its columns by its formula. Leave out --column.")
    named = [source.texts(key) if source.has(key) else [] for key in ("columns", "by")]
    censoring = {key: source.get(key, str | bool) for key in CENSORING if source.has(key)}
    # A file without the fit's counts or weights has one row for each case.
    amounts = {key: source.get(key, str) for key in AMOUNTS if source.has(key)}
    censoring |= {
        key: name for key, name in amounts.items() if fold(name) in map(fold, table.columns)
    }
    how = columns or named[0], by or named[1], Recording(**censoring)
    found = _CHECKS[saved.kind](saved, table, *how)
    if not found.n:
        raise DataError(f"{table.name} has no complete row, so there is nothing to check.")
    return found


def _variable(
    saved: Any, table: Table, columns: list[str], by: list[str], how: Recording
) -> Checked:
    if len(columns) > 1 or (saved.is_grouped and not by):
        raise ValueError("Name one column with --column, and for groups their column with --by.")
    chosen, judge = selection.select(table, columns, how, by=by), saved.judge
    name = str(chosen.variable)
    if not chosen.shown:
        pieces = chosen.values.map(functools.partial(_tally, judge, name))
        judged = functools.partial(chosen.values.map, functools.partial(_judged, judge))
        return Checked(saved, table, functools.reduce(Tally.followed_by, pieces), [name], judged)
    places, subjects, shown = np.zeros(table.size, dtype=np.intp), [name], dict(chosen.shown)
    unknown: tuple[str, ...] = ()
    if chosen.labels is not None:
        # One file may hold only those labels that look like numbers, so they are matched as text.
        subjects, (keys, codes) = list(map(group_name, saved)), factorise(chosen.labels)
        known = {own: place for place, own in enumerate(subjects) if saved.laws.found[place]}
        labels = list(map(group_name, keys.tolist()))
        places = np.array([known.get(label, -1) for label in labels], dtype=np.intp)[codes]
        unknown, shown["group"] = tuple(own for own in labels if own not in known), chosen.labels
    x = saved.points_of(chosen.values, places)
    missing, x = np.isnan(x), np.where(places < 0, np.nan, x)
    censored, places = isinstance(chosen.values, Intervals), places.clip(0)
    # One variable's saved bulk is tallied without its weights.
    mass = chosen.per_row.get("counts", 1.0) * (not censored)
    positions = tally_positions(judge.positions(x, places), mass, places, len(subjects))
    tally = Tally.of(judge.flags(x, places), missing, shown, positions)
    unjudged = int(np.isnan(x).sum() - missing.sum())
    return Checked(
        saved, table, tally, subjects, lambda: [_judged(judge, x, places)], unjudged, unknown
    )


def _mass(table: Table, how: Recording) -> Array:
    """Return each row's part in the test of drift."""
    found = selection.read_amounts(table, selection.find_amounts(table, how.counts, how.weights))
    counts = found.get("counts", np.ones(table.size))
    if "weights" not in found:
        return counts
    return counts * to_effective_rows(np.nan_to_num(found["weights"]), counts)


def _tally(judge: Judge, name: str, x: Array) -> Tally:
    return Tally.of(judge.flags(x), np.isnan(x), {name: x}, tally_positions(judge.positions(x)))


def _judged(judge: Judge, x: Array, *places: Array) -> dict[str, Array]:
    return _columns(judge.tail_probabilities(x, *places), judge.flags(x, *places))


def _columns(chances: Array, flags: Array) -> dict[str, Array]:
    return {"tail_probability": chances.astype(np.float32), "outlier": flags}


def _jointly(saved: Any, table: Table, columns: list[str], _: Any, how: Recording) -> Checked:
    names = columns or list(map(str, saved.columns))
    if len(names) != len(saved.columns):
        raise ValueError(f"The fit has {len(saved.columns)} columns. Give --column for each.")
    shown = selection.select(table, names, Recording(), jointly=True).shown
    rows = np.column_stack(list(shown.values()))
    distances, subjects = saved.mahalanobis(rows), [*shown, "distance from the centre"]
    # Positions are tallied a row at a time, so rows that count unequally have no test of drift.
    positions = saved.positions(rows) * (how.counts is None and how.weights is None)
    return _of_scores(
        saved, table, distances, {**shown, "distance": distances}, positions, subjects
    )


def _regression(saved: Any, table: Table, _: Any, __: Any, how: Recording) -> Checked:
    from steadyfit.cli.variables import read_events

    if not saved.recipe.description:
        raise DataError("A regression on arrays names no columns. Fit it with a formula.")
    data = {}
    for name in saved.columns:
        if (events := read_events(table, str(name), saved.recipe.description)) is not None:
            data[name] = events
        elif name in saved.text_columns or not table.holds_numbers(table.find(str(name))):
            texts, codes = table.categories(str(name))
            data[name] = np.array([text or None for text in texts], dtype=object)[codes]
        else:
            data[name] = table.numbers(str(name))
    scores = saved.standardize(data)
    positions = np.where(saved.flags_of(scores), np.nan, scipy_special().ndtr(scores))
    shown = {str(name): own for name, own in data.items()} | {"std. residual": scores}
    return _of_scores(
        saved, table, scores, shown, tally_positions(positions, _mass(table, how)), ["residuals"]
    )


def _of_scores(
    saved: Any, table: Table, scores: Array, shown: Any, positions: Array, subjects: list[str]
) -> Checked:
    flags = saved.flags_of(scores)
    tally = Tally.of(flags, np.isnan(scores), shown, positions.reshape(SLICES, -1))
    return Checked(
        saved, table, tally, subjects, lambda: [_columns(saved.chances_of(scores), flags)]
    )


def _plain(value: Any) -> Any:
    return finite_or_none(value) if isinstance(value, float) else value


_CHECKS: dict[str, Callable[..., Checked]] = {
    "fit": _variable,
    "mixture": _variable,
    "groups": _variable,
    "multivariate": _jointly,
    "multivariate mixture": _jointly,
    "regression": _regression,
}
