"""How each kind of saved fit judges the rows of a file."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from steadyfit.cli import output, selection
from steadyfit.cli.checked import Checked, Tally
from steadyfit.cli.options import AMOUNTS, CENSORING, Recording, Texts
from steadyfit.data.labels import factorise
from steadyfit.data.record import Intervals
from steadyfit.display import group_name
from steadyfit.errors import DataError
from steadyfit.inference.drift import SLICES, tally_positions
from steadyfit.io import Table
from steadyfit.io.spelling import fold
from steadyfit.models.variable.judging import Judge
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.saving.document import Fields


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
    amounts = {key: source.get(key, str) for key in AMOUNTS if source.has(key)}
    for key, name in amounts.items():
        if fold(name) in map(fold, table.columns):
            censoring[key] = name
        else:
            output.tell(f"{table.name} lacks the fit's {key}, {name!r}, so each row counts once.")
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
    positions = _tallied(judge.positions(x, places), chosen.per_row, places, len(subjects))
    positions *= not censored
    tally = Tally.of(judge.flags(x, places), missing, shown, positions)
    unjudged = int(np.isnan(x).sum() - missing.sum())
    return Checked(
        saved, table, tally, subjects, lambda: [_judged(judge, x, places)], unjudged, unknown
    )


def _amounts(table: Table, how: Recording) -> dict[str, Array]:
    return selection.read_amounts(table, selection.find_amounts(table, how.counts, how.weights))


def _tallied(
    positions: Array, amounts: Mapping[str, Array], places: Array | int = 0, fits: int = 1
) -> Array:
    """Tally rows as a fit does: each group's sampling weights add up to its effective rows."""
    counts = amounts.get("counts", 1.0)
    if "weights" not in amounts:
        return tally_positions(positions, counts, places, fits)
    weights = np.nan_to_num(amounts["weights"])
    weights = weights / (weights.max() or 1.0)
    once, twice = (tally_positions(positions, counts * weights**k, places, fits) for k in (1, 2))
    return once * (once.sum(axis=0) / np.maximum(twice.sum(axis=0), 1e-300))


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
    positions = saved.positions(rows, **_amounts(table, how))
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
        saved, table, scores, shown, _tallied(positions, _amounts(table, how)), ["residuals"]
    )


def _of_scores(
    saved: Any, table: Table, scores: Array, shown: Any, positions: Array, subjects: list[str]
) -> Checked:
    flags = saved.flags_of(scores)
    tally = Tally.of(flags, np.isnan(scores), shown, positions.reshape(SLICES, -1))
    return Checked(
        saved, table, tally, subjects, lambda: [_columns(saved.chances_of(scores), flags)]
    )


_CHECKS: dict[str, Callable[..., Checked]] = {
    "fit": _variable,
    "mixture": _variable,
    "groups": _variable,
    "multivariate": _jointly,
    "multivariate mixture": _jointly,
    "regression": _regression,
}
