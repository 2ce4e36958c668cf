"""Samples that are not yet in memory: files, folders, lazy frames and Dask collections."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from steadyfit.data.columns import as_column, frame_columns, is_dask
from steadyfit.data.rows import Rows
from steadyfit.errors import DataError, unknown_name, warn_of
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count
from steadyfit.progress import stage

# The process in which a lazy frame first ran.
_polars_process: dict[str, int] = {}


@stage("Reading")
def scan(
    path: str | os.PathLike[str],
    column: str | None = None,
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | None = None,
    missing: Iterable[str] = (),
    encoding: str | None = None,
    n_jobs: int | None = None,
) -> Rows:
    """Open one column of a file, or of a folder of files, for `fit` or `compare`.

    Those also take a path themselves; use this to say how the file is written. It may be larger
    than memory. A `FitWarning` says so if summary rows were skipped, hidden rows read or durations
    converted.

    Parameters
    ----------
    path : path
        CSV or other text, Excel, Parquet or JSON.
    column : str, optional
        Needed if more than one column holds numbers.
    sheet, separator, decimal, header, missing, encoding
        As the command line's options of these names.
    """
    from steadyfit.io import read_table
    from steadyfit.io.choice import only_numeric

    how: dict[str, Any] = {"separator": separator, "decimal": decimal, "header": header}
    table = read_table(path, sheet=sheet, missing=missing, encoding=encoding, n_jobs=n_jobs, **how)
    rows = table.rows(only_numeric(table) if column is None else column)
    if table.is_interpreted:
        warn_of([table.description])
    return rows


def open_source(x: Any, column: str | None, n_jobs: int | None) -> Any:
    """Return the sample that ``x`` and ``column`` stand for; ``x`` itself if it is one."""
    if isinstance(x, str | os.PathLike):
        return scan(x, column, n_jobs=n_jobs)
    if is_dask(x):
        from steadyfit.data.dask_rows import dask_rows

        return dask_rows(x, column)
    if "polars" in sys.modules and isinstance(x, sys.modules["polars"].LazyFrame):
        from steadyfit.data.streams import keep

        return keep(_lazy_chunks(x, column), thread_count(n_jobs))
    if column is None:
        return x
    columns = x if isinstance(x, dict) else frame_columns(x)
    if columns is None:
        raise ValueError("column names a column of a file or a data frame; leave it out here.")
    return columns[_chosen(list(columns), column)]


def _chosen(names: list[Any], column: str | None) -> Any:
    if column is None and len(names) != 1:
        listed = ", ".join(map(repr, names))
        raise DataError(f"The table has {len(names)} columns ({listed}). Choose one with column=.")
    if column is not None and column not in names:
        raise DataError(unknown_name("column", column, map(str, names)))
    return names[0] if column is None else column


def _lazy_chunks(frame: Any, column: str | None) -> Iterator[Array]:
    import polars as pl

    if _polars_process.setdefault("first", os.getpid()) != os.getpid():
        raise RuntimeError(
            "Polars hangs in a process that was forked after it had run. Pass the file's path in "
            "place of the lazy frame, or start workers with multiprocessing.get_context('spawn')."
        )
    try:
        schema = frame.collect_schema()
        name = _chosen(schema.names(), column)
        values = pl.nth(schema.names().index(name))
        values = values.cast(pl.Float64) if schema[name].is_numeric() else values
        # Polars marks this method as unstable.
        for batch in frame.select(values).collect_batches():
            yield as_column(batch.to_series()).astype(float, copy=False)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"The lazy frame cannot be read: {error}") from None
