"""A Parquet file, of which only the wanted columns are read."""

import contextlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from steadyfit.data.rows import PIECE, PROBE_SIZE, spread_over
from steadyfit.errors import DataError
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.numbers import Style, without_sentinels
from steadyfit.io.source import Source, damaged
from steadyfit.io.spelling import POINT, Cell, quoted
from steadyfit.io.table import Table
from steadyfit.numerics import Array
from steadyfit.results.display import plural

# A probe reads this many stretches of a file, since each costs a page or more.
_STRETCHES = 24
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"


class _File:
    def __init__(self, source: Source) -> None:
        self.name, self._path = source.name, source.path
        self.scan = pl.scan_parquet(source.path or source.content[:], glob=False)
        self._stamp = self._current_stamp()
        self.size: int = self.collect(self.scan.select(pl.len())).item()
        stored = self.scan.collect_schema()
        self.partition = {k: v for k, v in _partition(source.name).items() if k not in stored}
        self.scan = self.scan.with_columns(
            pl.lit(value, pl.String).alias(name) for name, value in self.partition.items()
        )

    def collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        with self._named():
            return query.collect()

    def batches(self, query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
        with self._named():
            yield from query.collect_batches(chunk_size=PIECE)

    @contextlib.contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged(self.name, "Parquet", error) from None

    def _current_stamp(self) -> tuple[int, int] | None:
        if self._path is None or not os.path.exists(self._path):
            return None
        found = os.stat(self._path)
        return found.st_size, found.st_mtime_ns

    def check_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise DataError(f"{self.name} has changed since it was opened. Fit it again.")


class _Column:
    def __init__(self, file: _File, index: int, style: Style) -> None:
        self._file, self._style = file, style
        self._values = file.scan.select(pl.nth(index).cast(pl.Float64))

    def __len__(self) -> int:
        return self._file.size

    def _floats(self, frame: pl.DataFrame) -> Array:
        return without_sentinels(frame.to_series().to_numpy(), self._style, POINT)

    def chunks(self) -> Iterator[Array]:
        return map(self._floats, self._file.batches(self._values))

    def peek(self, count: int) -> Array:
        starts = spread_over(len(self), -(-count * _STRETCHES // PROBE_SIZE)).tolist()
        parts = (self._values.slice(start, -(-count // len(starts))) for start in starts)
        return np.concatenate([self._floats(self._file.collect(part)) for part in parts])

    def check_unchanged(self) -> None:
        self._file.check_unchanged()


class Parquet(Table):
    unit, has_header_line = "row", False

    def __init__(self, source: Source, style: Style) -> None:
        self._file = _File(source)
        self._scan, self._collect = self._file.scan, self._file.collect
        self._head = self._collect(self._scan.head(HEAD_ROWS))
        super().__init__(source.name, self._head.columns, style)

    @property
    def size(self) -> int:
        return self._file.size

    @property
    def form(self) -> list[str]:
        return ["Parquet"]

    def stream(self, name: str) -> "_Column | None":
        index = self.columns.index(self.find(name))
        numeric = self._head.dtypes[index].is_numeric()
        return _Column(self._file, index, self._style) if numeric else None

    def _series(self, index: int) -> pl.Series:
        return self._collect(self._scan.select(pl.nth(index))).to_series()

    def lines(self, rows: Array | None = None) -> Array:
        return (np.arange(self.size) if rows is None else rows) + 1

    def cells(self) -> Iterator[Sequence[Any]]:
        return self._collect(self._scan).iter_rows()

    def frames(self) -> Iterator[pl.DataFrame]:
        for batch in self._file.batches(self._scan):
            yield pl.DataFrame([_for_text(part).alias(str(i)) for i, part in enumerate(batch)])

    def numeric_columns(self) -> list[str]:
        numeric = super().numeric_columns()
        # pandas stores its row labels under this name.
        stored = [name for name in numeric if name not in self._file.partition]
        return [name for name in stored if not name.startswith("__index_level_")] or stored

    def holds_numbers(self, name: str) -> bool:
        dtype = self._head.dtypes[self.columns.index(name)]
        return dtype.is_numeric() or (dtype == pl.String and super().holds_numbers(name))

    def _distinct_cells(self, indices: list[int]) -> Iterable[Iterable[Cell]]:
        for index in indices:
            cells, dtype = pl.nth(index).drop_nulls(), self._head.dtypes[index]
            if dtype == pl.String:
                cells = cells.unique(maintain_order=True)
            elif dtype.is_float():
                cells = cells.drop_nans()
            yield _as_cells(self._collect(self._scan.select(cells.head(HEAD_ROWS))).to_series())

    def _numbers(self, index: int) -> Array:
        dtype = self._head.dtypes[index]
        if dtype.is_numeric():
            values = self._series(index).cast(pl.Float64).to_numpy()
            return without_sentinels(values, self._style, POINT)
        if dtype.is_temporal() or dtype.is_nested():
            raise DataError(
                f"{self.name}: column {quoted(self.columns[index])} holds {dtype.base_type()} "
                "values. Convert them to numbers in the unit you want."
            )
        return super()._numbers(index)

    def _column(self, index: int) -> list[Cell]:
        return _as_cells(self._series(index))

    def _sample(self, index: int) -> list[Cell]:
        return _as_cells(self._head.to_series(index))

    def _facts(self) -> list[str]:
        return [plural(self.size, "row"), *self.form]


def _partition(path: str) -> dict[str, str | None]:
    """Return the columns that a partitioned data set keeps in its folders' names."""
    folders = itertools.takewhile(lambda name: "=" in name, reversed(Path(path).parent.parts))
    pairs = (map(unquote, name.split("=", 1)) for name in reversed(list(folders)))
    return {key: None if value == _NULL_FOLDER else value for key, value in pairs}


def _for_text(series: pl.Series) -> pl.Series:
    """Return a column in a type that CSV can hold."""
    if series.dtype.is_numeric() or series.dtype in (pl.String, pl.Boolean, pl.Date):
        return series
    if series.dtype in (pl.Categorical, pl.Enum, pl.Datetime, pl.Time):
        return series.cast(pl.String)
    return pl.Series(_as_cells(series), dtype=pl.String)


def _as_cells(series: pl.Series) -> list[Cell]:
    if series.dtype.is_float():
        series = series.fill_nan(None)
    values = series.to_list()
    return ["" if v is None else v if isinstance(v, float) else str(v) for v in values]
