"""The one path from a file to the columns that a command works on."""

import dataclasses
import importlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.cli import output
from steadyfit.cli.censoring import EXACT, LEFT, RIGHT, read_status
from steadyfit.cli.options import AMOUNTS, CENSORING, Reading, Recording
from steadyfit.data.labels import object_array
from steadyfit.data.record import Intervals
from steadyfit.display import plural
from steadyfit.errors import DataError
from steadyfit.io import Table, read_table
from steadyfit.io.choice import candidates, only_numeric
from steadyfit.io.spelling import fold
from steadyfit.numerics import Array
from steadyfit.progress import stage

# A command fits once, so loading Numba repays only on this many rows.
_COMPILE_ONCE_FROM = 4 * 10**7


@dataclass(frozen=True)
class Selection:
    """``values`` is what the fit takes; ``shown`` holds the columns that describe an outlier.

    A plain column may be larger than memory: ``values`` is then `Rows`, and ``shown`` is empty.
    ``per_row`` holds the fit's arguments ``counts`` and ``weights``, if they were given.
    ``source`` names the columns that were used, so that ``check`` can find them in another file.
    """

    table: Table
    variable: str | None
    values: Any
    shown: Mapping[str, Array]
    labels: Array | None = None
    per_row: Mapping[str, Array] = dataclasses.field(default_factory=dict)
    digits: int = 12
    source: Mapping[str, Any] = dataclasses.field(default_factory=dict)


def open_table(file: str, reading: Reading, threads: int | None = None) -> Table:
    options: dict[str, Any] = dataclasses.asdict(reading) | {"missing": reading.missing or ()}
    with stage("Opening"):
        return read_table(file, n_jobs=threads, **options)


def select(
    table: Table,
    columns: Sequence[str],
    recording: Recording,
    *,
    by: Sequence[str] = (),
    jointly: bool = False,
) -> Selection:
    """Read the named columns, and say on standard error how the file was read."""
    groups = list(dict.fromkeys(map(table.find, by)))
    amounts = find_amounts(table, recording.counts, recording.weights)
    status = _status(table, recording)
    others = [*groups, *amounts.values(), *([status[0]] if status else [])]
    ends = [end for end in (recording.low, recording.high) if end is not None]
    names = list(map(table.find, ends or columns)) or (
        candidates(table, besides=others) if jointly else [only_numeric(table, besides=others)]
    )
    if twice := [name for name in names + others if (names + others).count(name) > 1]:
        raise ValueError(f"Two options name the column {twice[0]!r}; they must differ.")
    source = source_of([] if ends else names, groups, recording)
    if not (jointly or others or recording.has_intervals):
        with stage("Reading"), ThreadPoolExecutor(1) as pool:
            # Arrow reads without Python, which can meanwhile load what the fit needs.
            pool.map(importlib.import_module, ("steadyfit.api.fit", "scipy.special"))
            rows = table.rows(names[0])
        rows.compile_from = _COMPILE_ONCE_FROM
        output.tell(f"{table.description} Using column {names[0]!r}.")
        return Selection(table, names[0], rows, {}, source=source)
    with stage("Reading"):
        if recording.inequalities:
            shown = dict(zip(("at least", "at most"), table.bounds(names[0]), strict=True))
        else:
            shown = {name: table.numbers(name) for name in names}
        if status:
            x = shown[names[0]]
            sides = read_status(table, *status, ~np.isnan(x))
            shown = {
                "at least": np.where(sides == LEFT, -np.inf, x),
                "at most": np.where(sides == RIGHT, np.inf, x),
            }
        values: Any = dict(shown) if jointly else next(iter(shown.values()))
        censored = ""
        if recording.has_intervals:
            low, high = shown.values()
            for row in np.flatnonzero(low > high)[:1]:
                raise DataError(
                    f"{table.place(row, names[0])}: the interval runs backwards, from {low[row]:g} "
                    f"to {high[row]:g}. Put the low end in the column of --low."
                )
            values = Intervals(low, high)
            censored = f": {_describe(values.low, values.high)}"
        per_row = read_amounts(table, amounts)
        shown |= {column: per_row[kind] for kind, column in amounts.items()}
        labels = joined_labels([table.labels(group) for group in groups])
    using = f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"
    output.tell(f"{table.description} Using {using}{censored}.")
    variable = None if jointly else " to ".join(names)
    return Selection(table, variable, values, shown, labels, per_row, source=source)


def source_of(columns: list[str], by: list[str], recording: Recording) -> dict[str, Any]:
    given = {key: value for key in (*CENSORING, *AMOUNTS) if (value := getattr(recording, key))}
    return {"columns": columns, "by": by} | given


def find_amounts(table: Table, counts: str | None, weights: str | None) -> dict[str, str]:
    """Return the columns of counts and of weights, under the names of the fit's arguments."""
    given = {"counts": counts, "weights": weights}
    return {kind: table.find(name) for kind, name in given.items() if name is not None}


def read_amounts(table: Table, columns: Mapping[str, str]) -> dict[str, Array]:
    """Read counts and weights. They are checked here, where a row's line is known."""
    found = {kind: table.numbers(name) for kind, name in columns.items()}
    for kind, x in found.items():
        is_valid = np.isfinite(x) & (x >= 0) & ((x == np.floor(x)) | (kind == "weights"))
        # A row with no weight is a missing row.
        is_valid |= np.isnan(x) & (kind == "weights")
        for row in np.flatnonzero(~is_valid)[:1]:
            raise DataError(
                f"{table.place(row, columns[kind])}: --{kind} needs a "
                f"{'whole ' * (kind == 'counts')}number of 0 or more, not "
                f"{'a missing value' if np.isnan(x[row]) else f'{x[row]:g}'}. Correct it."
            )
    return found


def _status(table: Table, recording: Recording) -> tuple[str, str | None, tuple[int, int]] | None:
    """Return the status column, the text that means yes if given, and what yes and no mean."""
    for given, sides in (
        (recording.censored, (RIGHT, EXACT)),
        (recording.left_censored, (LEFT, EXACT)),
        (recording.event, (EXACT, RIGHT)),
    ):
        if given is not None:
            if "=" not in given or fold(given) in map(fold, table.columns):
                return table.find(given), None, sides
            name, _, mark = given.rpartition("=")
            return table.find(name), mark.strip(), sides
    return None


def _describe(low: Array, high: Array) -> str:
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    kinds = {
        "exact row": has_low & (low == high),
        "right-censored row": has_low & ~has_high,
        "left-censored row": ~has_low & has_high,
        "interval": has_low & has_high & (low != high),
    }
    found = [plural(int(rows.sum()), kind) for kind, rows in kinds.items() if rows.any()]
    return ", ".join(found) or "no values"


def joined_labels(parts: list[Array]) -> Array | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    return object_array(list(zip(*(part.tolist() for part in parts), strict=True)))
