"""A table's rows with more columns, as CSV that a spreadsheet opens rightly and safely."""

import itertools
import os
from collections.abc import Mapping, Sequence

import polars as pl

from steadyfit.io.spelling import COMMA, CURRENCY, POINT
from steadyfit.io.table import Table, fold
from steadyfit.io.writing import write_atomically
from steadyfit.numerics import Array

_BLOCK_ROWS = 2**20
_FORMULA = r"^(?:\s*[-+=@－＋＝＠]|[\t\r])"
_HARMLESS = rf"^ *(?:-+|[-+](?:{CURRENCY})?[.,]?\d[\d.,'’\s]*(?:[eE][-+]?\d+)?\s?[%€$£]?) *$"


def write_rows(path: str | os.PathLike[str], table: Table, added: Mapping[str, Array]) -> None:
    """Write each row of ``table`` as its file spells it, followed by its entries of ``added``."""
    comma = table.decimal_mark == COMMA
    separator = ";" if comma or table.separator == ";" else ","
    if os.fspath(path).lower().endswith(".tsv"):
        separator = "\t"
    names = [*table.columns, *(_unused(name, table.columns) for name in added)]
    extra = [pl.Series(name, values, nan_to_null=True) for name, values in added.items()]
    rows = table.frame().hstack([s.cast(pl.UInt8) if s.dtype == pl.Boolean else s for s in extra])
    header = pl.DataFrame([names], orient="row")
    blocks = (block for frame in (header, rows) for block in frame.iter_slices(_BLOCK_ROWS))
    with write_atomically(path) as file:
        # Without a byte-order mark, Excel reads UTF-8 as the system's own encoding.
        file.buffer.write("\ufeff".encode())
        for block in blocks:
            cells = [_cell(name, dtype, comma) for name, dtype in block.schema.items()]
            safe = block.lazy().select(cells).collect()
            file.flush()
            safe.write_csv(file.buffer, include_header=False, separator=separator)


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
