"""A Parquet file, of which only the wanted columns are read."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from steadyfit.errors import DataError
from steadyfit.io.heading import HEAD_ROWS
from steadyfit.io.numbers import Style, without_sentinels
from steadyfit.io.source import Source, damaged
from steadyfit.io.spelling import POINT, Cell, quoted
from steadyfit.io.table import Table
from steadyfit.numerics import Array
from steadyfit.results.display import plural


class Parquet(Table):
    unit = "row"

    def __init__(self, source: Source, style: Style) -> None:
        self.name = source.name
        self._scan = pl.scan_parquet(source.path or source.content[:], glob=False)
        self._head = self._collect(self._scan.head(HEAD_ROWS))
        self._size: int = self._collect(self._scan.select(pl.len())).item()
        super().__init__(source.name, self._head.columns, style)

    def _collect(self, query: pl.LazyFrame) -> pl.DataFrame:
        try:
            return query.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged(self.name, "Parquet", error) from None

    def _series(self, index: int) -> pl.Series:
        return self._collect(self._scan.select(pl.nth(index))).to_series()

    def lines(self, rows: Array | None = None) -> Array:
        return (np.arange(self._size) if rows is None else rows) + 1

    def cells(self) -> Iterator[Sequence[Any]]:
        return self._collect(self._scan).iter_rows()

    def frame(self) -> pl.DataFrame:
        columns = enumerate(self._collect(self._scan))
        return pl.DataFrame([_for_text(series).alias(str(place)) for place, series in columns])

    def numeric_columns(self) -> list[str]:
        typed = zip(self.columns, self._head.dtypes, strict=True)
        numeric = [name for name, dtype in typed if dtype.is_numeric()]
        # pandas stores its row labels under this name.
        numeric = [name for name in numeric if not name.startswith("__index_level_")]
        return numeric or super().numeric_columns()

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
        return [plural(self._size, "row"), "Parquet"]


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
