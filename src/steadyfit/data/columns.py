"""Users' lists, arrays and data-frame columns as NumPy arrays."""

import datetime
import numbers
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any

import numpy as np

from steadyfit.errors import DataError
from steadyfit.numerics import Array

_ITEMS_CHECKED = 32
_DURATIONS = datetime.timedelta, np.timedelta64
# Each of NumPy's units in seconds, as a fraction.
_SECONDS_IN = {
    "W": (604800, 1.0),
    "D": (86400, 1.0),
    "h": (3600, 1.0),
    "m": (60, 1.0),
    **{unit: (1, 1e3**k) for k, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])},
}
# From here on, floats skip whole numbers.
_EXACT_BELOW = 2**53


def is_dask(data: Any) -> bool:
    """Return whether ``data`` is a Dask collection, without importing Dask."""
    return hasattr(type(data), "__dask_graph__")


def holds_dask(*inputs: Any) -> bool:
    """Return whether an input is a Dask collection, or a dict or short list with one."""
    return any(map(is_dask, inputs)) or any(
        any(map(is_dask, data.values() if isinstance(data, Mapping) else data[:_ITEMS_CHECKED]))
        for data in inputs
        if isinstance(data, Mapping | list | tuple)
    )


def refuse_dask(*inputs: Any) -> None:
    """Raise a ``DataError`` where reading an input would compute a Dask collection whole."""
    if holds_dask(*inputs):
        raise DataError(
            "This input must be in memory, but it is a Dask collection. Call .compute() on it if "
            "it fits. Dask arrays and frames can be the plain values of fit, compare, fit_many "
            "and regress."
        )


def refuse_shuffled(*inputs: Any) -> None:
    """Raise a ``DataError`` if pandas inputs, to be paired by position, differ in row order."""
    parts = (
        part for data in inputs for part in (data.values() if isinstance(data, Mapping) else [data])
    )
    indexes = [part.index for part in parts if hasattr(part, "iat")]
    for other in indexes[1:]:
        first = indexes[0]
        if len(other) == len(first) and not other.equals(first) and other.isin(first).mean() > 0.5:
            raise DataError(
                "The inputs share row labels, but in different orders or places, so it is unclear "
                "which rows belong together. Match them with a.align(b, join='inner', axis=0), or "
                "pair them by position with .to_numpy()."
            )


def lazy_columns(data: Any) -> dict[Any, Any] | None:
    """Return the columns of a Dask data frame, not computed; None for anything else."""
    framed = is_dask(data) and hasattr(type(data), "columns") and data.ndim == 2
    return {name: data[name] for name in data.columns} if framed else None


def _is_pandas(data: Any) -> bool:
    """Wrapping each of its columns in narwhals would take as long as a small fit."""
    return type(data).__module__.partition(".")[0] == "pandas"


def frame_columns(data: Any) -> dict[Any, Any] | None:
    """Return the columns of a data frame by name, or None if ``data`` is not a frame."""
    refuse_dask(data)
    if not hasattr(type(data), "columns"):
        return None
    if _is_pandas(data) and data.columns.is_unique:
        return dict(data.items())
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    return {column.name: column.to_native() for column in frame.iter_columns()}


def as_array(data: Any) -> Array:
    """Return any column or nested list as an array of whatever it holds, with nulls as None."""
    refuse_dask(data)
    if isinstance(data, np.ma.MaskedArray):
        if data.dtype.kind in "mM":
            return np.where(np.ma.getmaskarray(data), np.array("NaT", data.dtype), data.data)
        kind = float if data.dtype.kind in "biuf" else object
        return np.where(np.ma.getmaskarray(data), np.nan, data.data.astype(kind))
    if isinstance(data, np.ndarray):
        return np.asarray(data)
    dtype = getattr(data, "dtype", None) if _is_pandas(data) else None
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return np.asarray(data.to_numpy())
    if hasattr(data, "to_numpy"):
        import narwhals as nw

        series = nw.from_native(data, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            array = series.to_numpy()
            if array.dtype == object and series.null_count():
                return np.where(series.is_null().to_numpy(), np.array(None), array)
            return array
    if isinstance(data, str | bytes | Mapping) or not isinstance(data, Iterable):
        raise DataError(
            f"Expected a list, an array or a data-frame column, but got {type(data).__name__} "
            f"{_shorten(data)}."
        )
    items: Any = data if hasattr(data, "__len__") and not isinstance(data, set) else list(data)
    try:
        as_given = isinstance(items, list) and items and isinstance(items[0], (str, *_DURATIONS))
        array = np.asarray(items, dtype=object if as_given else None)
    except ValueError:
        raise DataError(
            "The rows differ in length. To fit each as its own sample, use fit_many."
        ) from None
    # NumPy turns the numbers of a list that also holds text into text. It does likewise for
    # durations, and brings those to their finest unit even if that wraps round.
    mixed = array.dtype.kind in "US" or (
        array.dtype.kind == "m"
        and isinstance(items, list | tuple)
        and not all(hasattr(item, "dtype") and np.ndim(item) for item in items)
    )
    return np.asarray(items, dtype=object) if mixed else array


def as_exact(data: Any) -> Array:
    """Like ``as_array``, but long integers beside a missing value are not rounded to floats."""
    data = list(data) if isinstance(data, Iterator) else data
    array = as_array(data)
    if array.dtype.kind != "f" or array.ndim != 1:
        return array
    if getattr(getattr(data, "dtype", None), "kind", "") == "f" or not _are_long(array).any():
        return array
    listers = (getattr(data, name, None) for name in ("to_pylist", "to_list", "tolist"))
    items = next(filter(None, listers), lambda: list(data))()
    exact = np.where(np.isnan(array), np.array(None), np.fromiter(items, dtype=object))
    return exact if has_long_integers(exact, array) else array


def has_long_integers(items: Array, rounded: Array) -> bool:
    """Return whether some whole numbers among ``items`` may differ from their floats."""
    return any(isinstance(item, numbers.Integral | Decimal) for item in items[_are_long(rounded)])


def _are_long(values: Array) -> Array:
    return np.abs(values) >= np.float64(_EXACT_BELOW)


def holds_durations(x: Any) -> bool:
    """Return whether a column, or any column of a table, holds durations. Nothing is computed.

    >>> holds_durations([None, datetime.timedelta(minutes=2)]), holds_durations([120.0])
    (True, False)
    """
    if isinstance(x, np.ndarray) and x.dtype.kind != "O":
        return x.dtype.kind == "m"
    if isinstance(x, Mapping):
        return any(map(holds_durations, x.values()))
    if isinstance(x, _DURATIONS):
        return True
    if hasattr(x, "collect_schema"):  # Polars' frames
        return any(map(_is_duration_type, x.collect_schema().dtypes()))
    if hasattr(type(x), "columns") and getattr(x, "ndim", 2) == 2:  # pandas, Dask or Arrow
        types = x.dtypes if hasattr(x, "dtypes") else getattr(x.schema, "types", [])
        return any(map(_is_duration_type, types))
    dtype = x.dtype if hasattr(x, "dtype") else getattr(x, "type", None)
    if is_dask(x) or not (isinstance(x, list | tuple) or str(dtype) == "object"):
        return _is_duration_type(dtype)
    items = x.flat if isinstance(x, np.ndarray) else x
    # Durations among numbers are refused, so the first value speaks for all.
    return holds_durations(next((item for item in items if not _is_missing(item)), None))


def _is_duration_type(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind == "m"
    return getattr(dtype, "kind", "") == "m" or str(dtype).lower().startswith("duration")


def _is_missing(item: Any) -> bool:
    is_nan = isinstance(item, float) and item != item
    return item is None or is_nan or type(item).__name__ in ("NAType", "NaTType")


def as_numbers(data: Any) -> Array:
    """Return a real array, with NaN for missing values and durations in seconds.

    It may share memory with ``data``.
    """
    array = as_array(data)
    if array.dtype.kind in "biuf":
        return array
    if array.dtype.kind == "m":
        return _seconds(array)
    if array.dtype.kind == "M":
        raise DataError(
            "The values are dates. Subtract a start from them: durations are read as seconds."
        )
    timed = holds_durations(array)
    converted = np.full(array.size, np.nan)
    for index, item in enumerate(array.ravel().tolist()):
        # NumPy counts its timedelta64 among the integers.
        if isinstance(item, _DURATIONS) != timed and not _is_missing(item):
            raise DataError(
                f"Some values are durations and some are not (index {index} holds "
                f"{_shorten(item)}). Make them all durations, or all numbers in one unit."
            )
        if timed:
            converted[index] = np.nan if _is_missing(item) else _seconds(item)
        elif isinstance(item, numbers.Real | Decimal):
            huge = isinstance(item, int) and item.bit_length() > 1023
            converted[index] = (np.inf if item > 0 else -np.inf) if huge else item  # type: ignore[operator]
        elif not _is_missing(item):
            kind = "text" if isinstance(item, str | bytes) else type(item).__name__
            raise DataError(
                f"The values must be real numbers, but index {index} holds {kind}: "
                f"{_shorten(item)}. Convert it, or replace it by NaN or None to skip it."
            )
    return converted.reshape(array.shape)


def _seconds(durations: Any) -> Any:
    if isinstance(durations, datetime.timedelta):
        return durations / datetime.timedelta(seconds=1)
    unit, count = np.datetime_data(durations.dtype)
    if unit not in _SECONDS_IN and not np.isnat(durations).all():
        raise DataError(
            "These durations are in months or years, which vary in length, or have no unit. "
            "Convert them to days, or to plain numbers."
        )
    # Dividing by a timedelta64 would first convert to the finer unit, which can wrap round.
    times, over = _SECONDS_IN.get(unit, (1, 1))
    ticks = np.asarray(durations).astype(np.int64).astype(float)
    return np.where(np.isnat(durations), np.nan, ticks * (count * times) / over)


def as_column(data: Any) -> Array:
    """Return one sample as a 1-D real array; a table with a single column counts as one."""
    if type(data) is np.ndarray and data.ndim == 1 and data.dtype.kind == "f":
        return data
    columns = frame_columns(data)
    if columns is not None:
        if len(columns) != 1:
            raise DataError(
                f"The table has {len(columns)} columns ({', '.join(map(repr, columns))}). "
                "Pass one of them, or fit each with fit_many."
            )
        (data,) = columns.values()
    array = as_numbers(data)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise DataError(
            f"Expected one column of values, but got an array of shape {array.shape}. "
            "To fit each row as its own sample, use fit_many."
        )
    return array


def as_points(argument: Any) -> Array:
    """Return a number, or an array of any shape, as a flat float array."""
    refuse_dask(argument)
    return as_numbers([argument] if np.ndim(argument) == 0 else argument).astype(float).ravel()


def _shorten(item: object) -> str:
    text = repr(item)
    return text if len(text) <= 40 else f"{text[:37]}..."
