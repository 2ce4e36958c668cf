"""The one path from a file to the columns that a command works on."""

import contextlib
import dataclasses
import importlib
import re
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.cli import output
from steadyfit.cli.censoring import EXACT, LEFT, RIGHT, read_status
from steadyfit.cli.options import Reading, Recording
from steadyfit.data.labels import object_array
from steadyfit.data.record import Intervals
from steadyfit.errors import DataError
from steadyfit.io import Table, read_table
from steadyfit.io.table import fold
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count
from steadyfit.progress import stage
from steadyfit.results.display import plural

# A command fits once, so loading Numba repays only on this many rows.
_COMPILE_ONCE_FROM = 4 * 10**7


@dataclass(frozen=True)
class Selection:
    """``values`` is what the fit takes; ``shown`` holds the columns that describe an outlier.

    A plain column may be larger than memory: ``values`` is then `Rows`, and ``shown`` is empty.
    """

    table: Table
    variable: str | None
    values: Any
    shown: Mapping[str, Array]
    labels: Array | None = None
    counts: Array | None = None
    digits: int = 12


def open_table(file: str, reading: Reading) -> Table:
    options: dict[str, Any] = dataclasses.asdict(reading) | {"missing": reading.missing or ()}
    with stage("Opening"):
        return read_table(file, **options)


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
    counts = None if recording.counts is None else table.find(recording.counts)
    status = _status(table, recording)
    others = [*groups, *filter(None, [counts, status and status[0]])]
    ends = [end for end in (recording.low, recording.high) if end is not None]
    names = list(map(table.find, ends or columns)) or (
        table.candidates(besides=others) if jointly else [table.only_numeric(besides=others)]
    )
    if twice := [name for name in names + others if (names + others).count(name) > 1]:
        raise ValueError(f"Two options name the column {twice[0]!r}; they must differ.")
    if not (jointly or others or recording.has_intervals):
        with stage("Reading"), ThreadPoolExecutor(1) as pool:
            # Polars reads without Python, which can meanwhile load what the fit needs.
            pool.map(importlib.import_module, ("steadyfit.api.fit", "scipy.special"))
            rows = table.rows(names[0], thread_count(None))
        rows.compile_from = _COMPILE_ONCE_FROM
        output.tell(f"{table.description} Using column {names[0]!r}.")
        return Selection(table, names[0], rows, {})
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
            values = Intervals(*shown.values())
            censored = f": {_describe(values.low, values.high)}"
        if counts:
            shown[counts] = table.numbers(counts)
        labels = _labels([table.labels(group) for group in groups])
    using = f"column{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"
    output.tell(f"{table.description} Using {using}{censored}.")
    variable = None if jointly else " to ".join(names)
    return Selection(table, variable, values, shown, labels, shown[counts] if counts else None)


@contextlib.contextmanager
def naming_lines(table: Table) -> Iterator[None]:
    """Where an error gives a row's index, give its line in the file."""
    try:
        yield
    except DataError as error:

        def line(found: re.Match[str]) -> str:
            return table.row_name(int(found[1]))

        raise DataError(re.sub(r"(?:(?<= at )|(?<= but ))index (\d+)", line, str(error))) from None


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


def _labels(parts: list[Array]) -> Array | None:
    if len(parts) < 2:
        return parts[0] if parts else None
    return object_array(list(zip(*(part.tolist() for part in parts), strict=True)))
