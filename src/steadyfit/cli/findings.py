"""A result as the command line prints it: with what else was asked, and its outliers by line."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadyfit.cli import output
from steadyfit.cli.selection import Selection
from steadyfit.display import Summary, group_name
from steadyfit.numerics import Array
from steadyfit.progress import stage

ROWS_SHOWN = 20


@dataclass(frozen=True)
class Findings:
    """What follows a result: as tables, and as more keys of its JSON."""

    tables: list[Summary | str] = field(default_factory=list)
    entries: dict[str, Any] = field(default_factory=dict)


def show(result: Any, more: Findings, chosen: Selection, *, json: bool, fit: Any = None) -> None:
    """Print ``result``, and the outliers of ``fit`` if that is another."""
    with stage("Summarising"):
        count, rows, cells = _first_outliers(result if fit is None else fit, chosen)
        main: Any = result.to_dict() if json else _whole_summary(result)
    rest = count - len(rows)
    if not json:
        where = chosen.table.where(rows)
        table = list(zip(*where.values(), *cells.values(), strict=True))
        remarks = [f"... and {rest:,} more; --rows FILE writes them all."] if rest else []
        outliers = [Summary("Outliers", [*where, *cells], table, remarks)]
        output.show(main, *more.tables, *(outliers if count else []))
        return
    output.show_json(main | more.entries)
    if count:
        others = f" and {rest:,} more" if rest else ""
        places = ", ".join(chosen.table.addresses(rows))
        output.tell(f"Outliers by {chosen.table.unit}: {places}{others}.")


def _first_outliers(fit: Any, chosen: Selection) -> tuple[int, Array, dict[str, list[str]]]:
    """Return how many rows are outliers, the first of them, and what to show of those."""
    if chosen.shown:
        flagged = np.flatnonzero(fit.outliers)
        count, rows = len(flagged), flagged[:ROWS_SHOWN]
        columns = {name: column[rows] for name, column in chosen.shown.items()}
    else:
        count, rows, values = fit.core.flagged
        rows, values = rows[:ROWS_SHOWN], values[:ROWS_SHOWN] + fit.laws.origin
        columns = {str(chosen.variable): values}
    cells = {name: [cell(x, chosen.digits) for x in part] for name, part in columns.items()}
    if chosen.labels is not None:
        cells["group" + " " * ("group" in cells)] = list(map(group_name, chosen.labels[rows]))
    return count, rows, cells


def _whole_summary(result: Any) -> Summary:
    """A terminal shows every group, since it has no ``to_frame``."""
    return result.summary(len(result)) if hasattr(result, "keys") else result.summary()


def cell(value: Any, digits: int) -> str:
    if not isinstance(value, float):
        return group_name(value)
    return "-" if math.isnan(value) else f"{value:.{digits}g}"
