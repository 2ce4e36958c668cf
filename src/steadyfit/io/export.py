"""A table's rows with more columns, as CSV that a spreadsheet opens rightly and safely."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl
from polars.io.plugins import register_io_source

from steadyfit.io.spelling import COMMA, CURRENCY, POINT
from steadyfit.io.table import Table, fold
from steadyfit.io.writing import check_not_input, write_atomically
from steadyfit.numerics import Array
from steadyfit.progress import stage

_BLOCK_ROWS = 2**20
_FLAGS = pl.Schema(
    {"index": pl.Int64, "value": pl.Float64, "weight": pl.Float64, "outlier": pl.Boolean}
)
_FORMULA = r"^(?:\s*[-+=@－＋＝＠]|[\t\r])"
_HARMLESS = rf"^ *(?:-+|[-+](?:{CURRENCY})?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s?[%€$£]?) *$"


def write_rows(
    path: str | os.PathLike[str], table: Table, added: Iterable[Mapping[str, Array]]
) -> None:
    """Write each row of ``table`` as its file spells it, followed by its entries of ``added``.

    ``added`` comes in pieces of any lengths.
    """
    comma = table.decimal_mark == COMMA
    separator = ";" if comma or table.separator == ";" else ","
    if os.fspath(path).lower().endswith(".tsv"):
        separator = "\t"
    pieces = (
        pl.DataFrame(dict(piece), nan_to_null=True).cast({pl.Boolean: pl.UInt8}) for piece in added
    )
    pending = next(pieces)
    new = (_unused(name, table.columns) for name in (*table.origin, *pending.columns))
    names = [*table.columns, *new]

    def blocks(pending: pl.DataFrame) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([names], orient="row")
        frames = table.traced_frames()
        for block in (part for frame in frames for part in frame.iter_slices(_BLOCK_ROWS)):
            while len(pending) < len(block):
                pending = pending.vstack(next(pieces))
            yield block.hstack(pending[: len(block)])
            pending = pending[len(block) :]

    with write_atomically(path) as file:
        # Without a byte-order mark, Excel reads UTF-8 as the system's own encoding.
        file.buffer.write("\ufeff".encode())
        for block in blocks(pending):
            cells = [_cell(name, dtype, comma) for name, dtype in block.schema.items()]
            safe = block.lazy().select(cells).collect()
            file.flush()
            safe.write_csv(file.buffer, include_header=False, separator=separator)


def write_flags(
    path: str | os.PathLike[str],
    pieces: Iterable[Mapping[str, Array]],
    inputs: Sequence[str],
    *,
    outliers_only: bool,
) -> None:
    """Write judged values with their indices, as Parquet if the name says so and else as CSV."""
    check_not_input(path, inputs)
    # A lazy frame or a Dask collection does not say which files it reads.
    if not inputs and os.path.isfile(path) and os.path.getsize(path) and not _holds_flags(path):
        raise ValueError(
            f"{os.fspath(path)} holds other data, which may be the input. Give another name."
        )

    def frames(*_: object) -> Iterator[pl.DataFrame]:
        before = 0
        for piece in pieces:
            index = np.arange(before, before := before + len(piece["value"]))
            frame = pl.DataFrame({"index": index, **piece}, nan_to_null=True)
            frame = frame.with_columns(pl.col("weight").abs())
            yield frame.filter("outlier") if outliers_only else frame

    with write_atomically(path) as file, stage("Writing"):
        if os.fspath(path).lower().endswith(".parquet"):
            register_io_source(frames, schema=_FLAGS).sink_parquet(file.buffer)
        else:
            for place, frame in enumerate(frames()):
                frame.write_csv(file.buffer, include_header=place == 0)


def _holds_flags(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        head = file.read(64)
    if head.startswith(b"PAR1"):
        with contextlib.suppress(pl.exceptions.PolarsError):
            return pl.scan_parquet(os.fspath(path), glob=False).collect_schema() == _FLAGS
    return head.partition(b"\n")[0] == ",".join(_FLAGS).encode()


def _cell(name: str, dtype: pl.DataType, comma: bool) -> pl.Expr:
    cell = pl.col(name)
    if dtype.is_float() and comma:
        return cell.cast(pl.String).str.replace(POINT, COMMA, literal=True)
    if dtype != pl.String:
        return cell
    # After an apostrophe a spreadsheet shows a cell, and does not run it.
    runs = cell.str.contains(_FORMULA) & ~cell.str.contains(_HARMLESS)
    return pl.when(runs).then("'" + cell).when(cell != "").then(cell).alias(name)


def _unused(name: str, taken: Sequence[str]) -> str:
    folded = set(map(fold, taken))
    numbered = (f"steadyfit_{name}_{count}" for count in itertools.count(2))
    choices = itertools.chain([name, f"steadyfit_{name}"], numbered)
    return next(choice for choice in choices if fold(choice) not in folded)
