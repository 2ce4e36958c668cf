"""Columns of any library as a formula sees them: numbers, labels or dates, in pandas."""

import contextlib
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from steadyfit.data.columns import as_exact, as_numbers, has_long_integers, holds_durations
from steadyfit.errors import DataError, unknown_name


def as_pandas(columns: Mapping[Any, Any], names: list[Any]) -> Any:
    converted = {}
    for name in names:
        if name not in columns:
            raise DataError(unknown_name("column", name, map(str, columns)))
        try:
            converted[name] = as_variable(columns[name])
        except DataError as error:
            raise DataError(f"Column {name!r}: {error}") from None
    lengths = {len(column) for column in (converted or columns).values() if column is not None}
    if len(lengths) != 1:
        raise DataError("The columns must all have the same length.")
    return pd.DataFrame(converted, index=pd.RangeIndex(lengths.pop()), copy=False)


def as_variable(column: Any) -> Any:
    """Return a categorical, dates, or an array of numbers in which no whole number is rounded."""
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, pd.CategoricalDtype):
        return _without_unused(pd.Categorical(column))
    if isinstance(dtype, pd.StringDtype):
        return pd.Categorical(column)
    array = as_exact(column)
    if array.ndim != 1:
        raise DataError(f"Expected one value for each row, but got the shape {array.shape}.")
    if type(dtype).__name__ == "Enum":
        return _without_unused(pd.Categorical(array, list(column.dtype.categories)))
    if holds_durations(array):
        return as_numbers(array)
    if array.dtype.kind == "M" or pd.api.types.infer_dtype(array) in ("date", "datetime"):
        return _as_dates(array, column)
    if array.dtype.kind in "iu":
        # Narrower ones would wrap round, and only these need more than an int64.
        return array if array.dtype == np.uint64 else array.astype(np.int64, copy=False)
    with contextlib.suppress(DataError):
        numbers = as_numbers(array)
        if array.dtype == object and has_long_integers(array, numbers):
            return _as_integers(array, numbers)
        return numbers if numbers.dtype == bool else numbers.astype(float, copy=False)
    if array.dtype.kind in "OUS":
        with contextlib.suppress(TypeError):
            return pd.Categorical(array)
    raise DataError("The values are neither real numbers nor labels.")


def _as_integers(array: Any, numbers: Any) -> Any:
    """Return Python's integers, the only kind that can stand beside NaN with every digit."""
    whole = np.isfinite(numbers) & (numbers == np.floor(numbers))
    exact = numbers.astype(object)
    exact[whole] = np.fromiter(map(int, array[whole]), dtype=object)
    return exact


def _as_dates(array: Any, column: Any) -> Any:
    series = nw.from_native(column, series_only=True, pass_through=True)
    # NumPy's dates are in UTC, and t.dt.hour must be the hour in the column's own zone.
    zone = getattr(series.dtype, "time_zone", None) if isinstance(series, nw.Series) else None
    if isinstance(getattr(column, "dtype", None), pd.DatetimeTZDtype):
        return pd.array(column)
    try:
        dates = pd.to_datetime(array, utc=zone is not None)
    except ValueError as error:
        raise DataError(f"The dates cannot be read: {error}") from None
    return (dates if zone is None else dates.tz_convert(zone)).array


def _without_unused(factor: Any) -> Any:
    # Counting is far quicker than the sort in pandas' remove_unused_categories.
    counts = np.bincount(factor.codes.astype(np.intp) + 1, minlength=len(factor.categories) + 1)
    return factor if counts[1:].all() else factor.set_categories(factor.categories[counts[1:] > 0])
