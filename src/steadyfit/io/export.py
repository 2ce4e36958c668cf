"""A table's rows with more columns, as CSV that a spreadsheet opens rightly and safely."""

import functools
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from steadyfit.display import printable
from steadyfit.io.arrow import as_strings
from steadyfit.io.part import as_array
from steadyfit.io.spelling import COMMA, CURRENCY, POINT, fold
from steadyfit.io.table import Table
from steadyfit.io.writing import FLAGS, check_not_input, write_atomically
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order, thread_count
from steadyfit.progress import stage

_FLAGS = pa.schema({"index": "int64", "value": "float64", "weight": "float64", "outlier": "bool"})
_PROBED = 2**12
# The text of this many rows stays in cache.
_SPELT_AT_ONCE = 2**16
_FORMULA = r"^(?:[\s\pZ]*[-+=@－＋＝＠]|[\t\r])"
_HARMLESS = (
    rf"^ *(?:-+|[-+](?:{CURRENCY})?[.,]?\d[\d.,'’\s\pZ]*(?:[eE][-+]?\d+)?[\s\pZ]?[%€$£]?) *$"
)


def write_rows(
    path: str | os.PathLike[str], table: Table, added: Iterable[Mapping[str, Array]]
) -> None:
    """Write each row of ``table`` as its file spells it, followed by its entries of ``added``.

    ``added`` comes in pieces of any lengths.
    """
    mark = table.decimal_mark
    separator = ";" if mark == COMMA or table.first.style.separator == ";" else ","
    if os.fspath(path).lower().endswith(".tsv"):
        separator = "\t"
    more = map(_as_table, added)
    pending = next(more)
    new = (_unused(name, table.columns) for name in (*table.origin, *pending.column_names))

    def blocks(pending: Any) -> Iterator[list[Any]]:
        yield [pa.array([name]) for name in (*table.columns, *new)]
        for source, piece, order in table.pieces():
            size, arrays = len(piece.lines), piece.arrays(mark)
            columns = [
                as_strings(c) if c.type == "bool" else c for c in map(arrays.__getitem__, order)
            ]
            if table.origin:
                columns.append(pa.repeat(printable(table.short_name(source)), size))
                columns.append(pa.array(as_array(piece.lines)))
            while len(pending) < size:
                pending = pa.concat_tables([pending, next(more)])
            yield columns + [c.cast(pa.uint8()) if c.type == "bool" else c for c in pending[:size]]
            pending = pending[size:]

    with write_atomically(path) as file:
        # Without a byte-order mark, Excel reads UTF-8 as the system's own encoding.
        file.buffer.write("\ufeff".encode())
        as_csv = functools.partial(_as_csv, separator=separator, mark=mark)
        file.buffer.writelines(in_order(as_csv, blocks(pending), table.threads))


def write_flags(
    path: str | os.PathLike[str],
    pieces: Iterable[Mapping[str, Array]],
    inputs: Sequence[str],
    *,
    outliers_only: bool,
) -> None:
    """Write judged values with their indices, as Parquet if the name says so and else as CSV."""
    check_not_input(path, inputs, FLAGS)

    def tables() -> Iterable[Any]:
        before = 0
        for piece in pieces:
            index = np.arange(before, before := before + len(piece["value"]))
            table = _as_table({"index": index, **piece, "weight": abs(piece["weight"])})
            yield (table.filter(table["outlier"]) if outliers_only else table).cast(_FLAGS)

    with write_atomically(path) as file, stage("Writing"):
        if os.fspath(path).lower().endswith(".parquet"):
            from pyarrow.parquet import ParquetWriter

            with ParquetWriter(
                file.buffer, _FLAGS, use_dictionary=False, compression="zstd"
            ) as writer:
                for table in tables():
                    writer.write_table(table)
            return
        file.buffer.write(",".join(_FLAGS.names).encode() + b"\n")
        blocks = (part.columns for table in tables() for part in table.to_batches(_SPELT_AT_ONCE))
        file.buffer.writelines(in_order(_as_csv, blocks, thread_count(None)))


def _as_table(columns: Mapping[str, Array]) -> Any:
    return pa.table({name: pa.array(x, from_pandas=True) for name, x in columns.items()})


def _as_csv(columns: list[Any], separator: str = ",", mark: str = POINT) -> Any:
    """Arrow quotes every text cell or none, so it is asked to only if some cell needs it."""
    table = pa.table({str(place): _cells(column, mark) for place, column in enumerate(columns)})
    options, text = (
        csv.WriteOptions(include_header=False, delimiter=separator),
        pa.BufferOutputStream(),
    )
    try:
        options.quoting_style = "none"
        csv.write_csv(table, text, options)
    except pa.ArrowInvalid:
        options.quoting_style = "needed"
        csv.write_csv(table, text := pa.BufferOutputStream(), options)
    return text.getvalue()


def _cells(column: Any, mark: str) -> Any:
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column
    if pa.types.is_floating(column.type):
        return _decimals(column, mark)
    text = as_strings(column)
    # After an apostrophe a spreadsheet shows a cell, and does not run it.
    if pc.any(runs := pc.match_substring_regex(text, _FORMULA)).as_py():
        runs = pc.and_not(runs, pc.match_substring_regex(text, _HARMLESS))
        return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    return text


def _decimals(column: Any, mark: str) -> Any:
    """Spelling a float is the slowest step, so values that recur are spelt once."""
    head = column[:_PROBED]
    if 2 * len(head.unique()) < len(head):
        distinct = column.unique()
        return _decimals(distinct, mark).take(pc.index_in(column, distinct))
    text = column.cast(pa.string())
    if pc.any(pc.equal(column, pc.trunc(column))).as_py():
        # Readers take a column that begins 1, 1, 1 for integers.
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        text = pc.binary_join_element_wise(text, pc.if_else(whole, ".0", ""), "")
    return text if mark == POINT else pc.replace_substring(text, POINT, mark)


def _unused(name: str, taken: Sequence[str]) -> str:
    folded = set(map(fold, taken))
    numbered = (f"steadyfit_{name}_{count}" for count in itertools.count(2))
    choices = itertools.chain([name, f"steadyfit_{name}"], numbered)
    return next(choice for choice in choices if fold(choice) not in folded)
