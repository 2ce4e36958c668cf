"""A clean CSV file as named columns."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array


class Table:
    unit = "line"

    def __init__(self, path: str) -> None:
        self._frame = pl.read_csv(path, infer_schema_length=None, glob=False)
        self.description = f"Read {path} as CSV."

    def find(self, name: str) -> str:
        if name not in self._frame.columns:
            raise DataError(unknown_name("column", name, self._frame.columns))
        return name

    def only_numeric(self, *, besides: Sequence[str] = ()) -> str:
        names = [c.name for c in self._frame if c.dtype.is_numeric() and c.name not in besides]
        if len(names) != 1:
            raise DataError(f"Choose with --column from: {', '.join(self._frame.columns)}.")
        return names[0]

    def numbers(self, name: str) -> Array:
        return self._frame[name].to_numpy()

    labels = numbers

    def lines(self, rows: Array) -> Array:
        return rows + 2


def read_table(path: str, **options: Any) -> Table:
    if any(options.values()):
        raise ValueError("Only clean CSV files can be read.")
    return Table(path)
