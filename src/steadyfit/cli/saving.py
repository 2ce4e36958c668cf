"""The files that a command writes."""

import contextlib
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from steadyfit.cli import output
from steadyfit.cli.options import Outputs
from steadyfit.cli.selection import Selection
from steadyfit.io.writing import check_writable, write_atomically
from steadyfit.progress import stage

_NOT_TEXT = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".gz", ".zip", ".pdf", ".docx", ".png")


def check(outputs: Outputs, file: str) -> None:
    """Refuse, before any long work, outputs that cannot be written or would destroy a file."""
    taken = {"the input": _identity(sys.stdin if file == "-" else file)}
    taken["standard output"] = _identity(sys.stdout)
    for option, path, example in (
        ("--rows", outputs.rows, "rows.csv"),
        ("--report", outputs.report, "report.html"),
    ):
        if path is None:
            continue
        identity = _identity(path)
        for what, other in taken.items():
            if identity == other:
                raise ValueError(f"{option} {path} would overwrite {what}. Give another name.")
        if not path or path.startswith("-") or path.lower().endswith(_NOT_TEXT):
            raise ValueError(f"{option} needs the name of a file such as {example}, not {path!r}.")
        if os.path.isdir(file) and Path(path).resolve().is_relative_to(Path(file).resolve()):
            raise ValueError(f"{option} {path} lies in the input folder. Write it elsewhere.")
        check_writable(path)
        taken[f"the file of {option}"] = identity


def _identity(file: Any) -> object:
    """Return what is equal for all the names of a file, and for a stream that is open on it."""
    with contextlib.suppress(OSError, AttributeError):
        found = os.stat(file if isinstance(file, str) else file.fileno())
        return found.st_dev, found.st_ino
    # Many file systems ignore letter case.
    return os.path.realpath(file).casefold() if isinstance(file, str) else None


def save(
    outputs: Outputs,
    result: Any,
    chosen: Selection,
    *,
    fit: Any = None,
    quantiles: Sequence[float] = (),
    **columns: Any,
) -> None:
    """Write the report on ``result``, and the rows with ``columns`` and the flags of ``fit``."""
    table, fit = chosen.table, result if fit is None else fit
    if outputs.rows is not None:
        from steadyfit.io.export import write_rows

        with stage("Writing the rows"):
            pieces = (
                [{"weight": fit.weights, "outlier": fit.outliers}]
                if chosen.shown
                else fit._judged()
            )
            added = (
                columns | {"weight": p["weight"].round(6), "outlier": p["outlier"]} for p in pieces
            )
            write_rows(outputs.rows, table, added)
        output.tell(f"Wrote {outputs.rows}.")
    if outputs.report is not None:
        with stage("Drawing the report"):
            from steadyfit.report import render

            page = render(
                result,
                # A report is sent on, so it keeps the folder's name to itself.
                source=Path(table.name).name,
                variable=chosen.variable,
                lines=table.lines,
                unit=table.unit,
                quantiles=quantiles,
            )
            with write_atomically(outputs.report) as file:
                file.write(page)
        output.tell(f"Wrote {outputs.report}.")
