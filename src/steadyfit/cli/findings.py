"""A result as the command line prints it: with what else was asked, and its outliers by line."""

import dataclasses
import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadyfit.cli import output
from steadyfit.cli.progress import stage
from steadyfit.cli.selection import Selection
from steadyfit.results.display import Summary
from steadyfit.results.fits import Fits

_ROWS_SHOWN = 20


@dataclass(frozen=True)
class Findings:
    """What follows a result: as tables, and as more keys of its JSON."""

    tables: list[Summary | str] = field(default_factory=list)
    entries: dict[str, Any] = field(default_factory=dict)


def show(result: Any, more: Findings, chosen: Selection, *, json: bool, fit: Any = None) -> None:
    """Print ``result``, and the outliers of ``fit`` if that is another."""
    with stage("Summarising"):
        flagged = np.flatnonzero((result if fit is None else fit).outliers)
        main: Any = result.to_dict() if json else _summary(result)
    if not json:
        outliers = [_outlier_table(flagged, chosen)] if flagged.size else []
        output.show(main, *more.tables, *outliers)
        return
    output.show_json(main | more.entries)
    if flagged.size:
        lines = ", ".join(map(str, chosen.table.lines(flagged[:_ROWS_SHOWN])))
        rest = f" and {len(flagged) - _ROWS_SHOWN:,} more" if len(flagged) > _ROWS_SHOWN else ""
        output.tell(f"Outliers by {chosen.table.unit}: {lines}{rest}.")


def _summary(result: Any) -> Summary:
    if isinstance(result, Fits):
        table = result.summary(len(result))
        rows = [[label(key), *row[1:]] for key, row in zip(result, table.rows, strict=True)]
        return dataclasses.replace(table, rows=rows)
    table = result.summary()
    # The outliers follow by their lines.
    remarks = [re.sub(r", at index [\d, .]+$", ".", remark) for remark in table.remarks]
    return dataclasses.replace(table, remarks=remarks)


def _outlier_table(flagged: np.ndarray, chosen: Selection) -> Summary:
    shown, table = flagged[:_ROWS_SHOWN], chosen.table
    header = [table.unit, *chosen.shown]
    rows = [
        [str(line), *(_value(column[row], chosen.digits) for column in chosen.shown.values())]
        for line, row in zip(table.lines(shown), shown, strict=True)
    ]
    if chosen.labels is not None:
        header.append("group")
        for cells, key in zip(rows, chosen.labels[shown], strict=True):
            cells.append(label(key))
    rest = len(flagged) - len(shown)
    remarks = [f"... and {rest:,} more; --rows FILE writes them all."] if rest else []
    return Summary("Outliers", header, rows, remarks)


def _value(value: float, digits: int) -> str:
    return "-" if math.isnan(value) else f"{value:.{digits}g}"


def label(key: Any) -> str:
    if isinstance(key, tuple):
        return ", ".join(map(label, key))
    return "(no label)" if key is None else str(key)
