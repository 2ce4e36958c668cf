"""The files that a command writes."""

import contextlib
import dataclasses
import glob
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from steadyfit.cli import output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import Outputs
from steadyfit.cli.selection import Selection
from steadyfit.io.source import files_in, is_pattern
from steadyfit.io.writing import REPORT, ROWS, check_not_input, check_writable, write_atomically
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.saving.document import BEGINNING, write

_NOT_TEXT = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".gz", ".zip", ".pdf", ".docx", ".png")


def check(outputs: Outputs, file: str) -> None:
    """Refuse, before any long work, outputs that cannot be written or would destroy a file."""
    taken = {"the input": _identity(sys.stdin if file == "-" else file)}
    taken["standard output"] = _identity(sys.stdout)
    for option, path, example, earlier in (
        (
            "--rows",
            outputs.rows,
            "rows.csv",
            ROWS + b"|" + ROWS.replace(b"weight", b"tail_probability"),
        ),
        ("--report", outputs.report, "report.html", REPORT),
        ("--save", outputs.save, "fit.json", BEGINNING),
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
        if is_pattern(file) and _matches(path, file):
            raise ValueError(f"{option} {path} matches the input {file}. Write it elsewhere.")
        inputs = files_in(file) if is_pattern(file) or os.path.isdir(file) else ()
        check_not_input(path, inputs, None if outputs.force else earlier)
        check_writable(path)
        taken[f"the file of {option}"] = identity


def _matches(path: str, pattern: str) -> bool:
    """Whether the next run would read this output as data."""
    whole = os.path.normpath(os.path.join(glob.escape(os.getcwd()), pattern))
    target = Path(os.path.abspath(path))
    return any(place.match(whole) for place in (target, *target.parents))


def shortened(values: Array, spread: float = np.inf) -> Array:
    """Round to six significant digits of each value, or of ``spread`` if that is less."""
    with np.errstate(all="ignore"):
        size = np.clip(spread, 1e-9 * np.abs(values), np.abs(values))
        scale = 10 ** np.maximum(5 - np.floor(np.log10(size)), 0)
        return np.where(np.isfinite(scale), np.round(values * scale) / scale, values) + 0.0


def fitted_columns(
    result: Any, inputs: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Array]]:
    """Return each row's fitted value and residual: alone, and after the ``inputs``."""
    spread = float(np.nanmedian(np.abs(result.residuals)))
    added = {
        "fitted": shortened(result.fitted, spread),
        "residual": shortened(result.residuals, spread),
    }
    return added, {**inputs, **{name + " " * (name in inputs): own for name, own in added.items()}}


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
    remark: str = "",
    inputs: Mapping[str, Array] | None = None,
    **columns: Any,
) -> None:
    """Write the report on ``result``; and ``fit``, and the rows with its flags and ``columns``.

    The report adds ``remark`` to its finding, and ``inputs`` to a regression's flagged rows.
    """
    table, fit = chosen.table, result if fit is None else fit
    if outputs.save is not None:
        with stage("Saving"), checking_options():
            fields = fit.snapshot().fields
        write(outputs.save, fields | {"source": chosen.source})
        output.tell(f"Wrote {outputs.save}.")
    if outputs.rows is not None:
        from steadyfit.io.export import write_rows

        with stage("Writing the rows"):
            pieces = (
                [{"weight": fit.weights, "outlier": fit.outliers}]
                if chosen.shown
                else fit.core.judged()
            )
            added = (
                columns | {"weight": abs(p["weight"]).round(6), "outlier": p["outlier"]}
                for p in pieces
            )
            write_rows(outputs.rows, table, added)
        output.tell(f"Wrote {outputs.rows}.")
    if outputs.report is not None:
        with stage("Drawing the report"):
            from steadyfit.report import page_of
            from steadyfit.report.page import Setting

            unit = ":".join(table.origin) or table.unit
            setting = Setting(chosen.variable, table.addresses, unit, quantiles, inputs or {})
            page = page_of(result, setting)
            page = dataclasses.replace(page, finding=[*page.finding, remark])
            with write_atomically(outputs.report) as file:
                # A report is sent on, so it keeps the folder's name to itself.
                file.write(page.html(None, Path(table.name).name))
        output.tell(f"Wrote {outputs.report}.")
