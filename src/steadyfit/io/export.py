"""A table's rows with more columns, as CSV that a spreadsheet opens rightly and safely."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from steadyfit.io.arrow import as_strings
from steadyfit.io.spelling import COMMA, CURRENCY, POINT, fold
from steadyfit.io.table import Table
from steadyfit.io.writing import FLAGS, check_not_input, write_atomically
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.results.display import printable

_FLAGS = pa.schema({"index": "int64", "value": "float64", "weight": "float64", "outlier": "bool"})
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
    with write_atomically(path) as file:
        # Without a byte-order mark, Excel reads UTF-8 as the system's own encoding.
        file.buffer.write("\ufeff".encode())
        _write_csv(file.buffer, [pa.array([n]) for n in (*table.columns, *new)], separator, mark)
        for source, piece, order in table.pieces():
            size, arrays = len(piece.lines), piece.arrays(mark)
            columns = [arrays[place] for place in order]
            if table.origin:
                columns.append(pa.repeat(printable(table.short_name(source)), size))
                columns.append(pa.array(np.asarray(piece.lines)))
            while len(pending) < size:
                pending = pa.concat_tables([pending, next(more)])
            for column in pending[:size].columns:
                is_flag = column.type == pa.bool_()
                columns.append((column.cast(pa.uint8()) if is_flag else column).combine_chunks())
            _write_csv(file.buffer, columns, separator, mark)
            pending = pending[size:]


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
        for table in filter(len, tables()):
            *numbers, flags = (column.combine_chunks() for column in table.columns)
            _write_csv(file.buffer, [*numbers, flags.cast(pa.string())], ",", POINT)


def _as_table(columns: Mapping[str, Array]) -> Any:
    return pa.table({name: pa.array(x, from_pandas=True) for name, x in columns.items()})


def _write_csv(file: BinaryIO, columns: list[Any], separator: str, mark: str) -> None:
    """Arrow's own writer would put every text cell in quotation marks, numbers among them."""
    cells = [_cells(column, separator, mark) for column in columns]
    rows = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    file.write(_content(pc.binary_join_element_wise(rows, "", "\n")))


def _content(strings: Any) -> Any:
    """Return the bytes of all the strings, end to end."""
    _, offsets, data = strings.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[strings.offset, strings.offset + len(strings)]]
    return data[start:end] if data else b""


def _cells(column: Any, separator: str, mark: str) -> Any:
    text = as_strings(column)
    if pa.types.is_floating(column.type):
        # Readers take a column that begins 1, 1, 1 for integers.
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(text, "-"))
        text = pc.if_else(whole, pc.binary_join_element_wise(text, "0", POINT), text)
        return text if mark == POINT else pc.replace_substring(text, POINT, mark)
    if pa.types.is_integer(column.type):
        return text
    content = bytes(_content(text))
    if not content.isascii() or any(sign in content for sign in b"-+=@\t\r"):
        # After an apostrophe a spreadsheet shows a cell, and does not run it.
        runs = pc.match_substring_regex(text, _FORMULA)
        if pc.any(runs).as_py():
            runs = pc.and_not(runs, pc.match_substring_regex(text, _HARMLESS))
            text = pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
    if any(sign in content for sign in f'{separator}"\r\n'.encode()):
        quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
        text = pc.if_else(pc.match_substring_regex(text, f'[{separator}"\r\n]'), quoted, text)
    return text


def _unused(name: str, taken: Sequence[str]) -> str:
    folded = set(map(fold, taken))
    numbered = (f"steadyfit_{name}_{count}" for count in itertools.count(2))
    choices = itertools.chain([name, f"steadyfit_{name}"], numbered)
    return next(choice for choice in choices if fold(choice) not in folded)
