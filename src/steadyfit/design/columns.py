"""A table of numbers with no response, for a multivariate fit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Table
from steadyfit.data.columns import (
    as_array,
    as_column,
    as_numbers,
    frame_columns,
    is_dask,
    lazy_columns,
)
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.numerics.threads import copy_columns

MAX_COLUMNS = 200


def named_columns(data: Any) -> Mapping[Any, Any] | None:
    """Return the columns of a data frame or a dict; None for anything else."""
    if isinstance(data, Mapping):
        return data
    return lazy_columns(data) if is_dask(data) else frame_columns(data)


def formula_columns(data: Any) -> Mapping[Any, Any]:
    if (columns := named_columns(data)) is None:
        raise DataError(
            f"A formula needs a data frame or a dict of columns, not {type(data).__name__}."
        )
    return columns


def read_columns(data: Any, names: Sequence[Any] | None, threads: int = 1) -> Table:
    """Copy an array or a nested list, or the named columns of a data frame or a dict."""
    columns = named_columns(data)
    if columns is None or names is None:
        x = _from_array(data, threads)
    else:
        _check_width(len(names))
        x = _stack([columns[name] for name in names], names)
    return Table(x, np.zeros(x.shape[1]))


def _from_array(data: Any, threads: int) -> Array:
    array = as_array(data)
    if array.ndim != 2:
        raise DataError(
            "The multivariate normal needs a table with one row for each observation, but got an "
            f"array of shape {array.shape}. For one column of values, use the 'normal' family."
        )
    _check_width(array.shape[1])
    if array.dtype.kind not in "biuf":
        return _stack(array.T, range(1, array.shape[1] + 1))
    x = np.empty(array.shape[::-1])
    copy_columns(x, array.T, threads)
    return x


def _stack(columns: Any, labels: Sequence[Any]) -> Array:
    numbers: list[Array] = []
    for label, column in zip(labels, columns, strict=True):
        try:
            numbers.append(as_column(as_numbers(column)))
        except DataError as error:
            raise DataError(f"Leave out column {label!r}, or mend it. {error}") from None
        if len(numbers[-1]) != len(numbers[0]):
            raise DataError(
                f"Column {label!r} has {len(numbers[-1]):,} values but column {labels[0]!r} has "
                f"{len(numbers[0]):,}. Give columns of one length."
            )
    return np.stack(numbers, dtype=float)


def _check_width(width: int) -> None:
    if not 1 <= width <= MAX_COLUMNS:
        raise DataError(
            f"The table has {width:,} columns, and the multivariate normal takes from 1 to "
            f"{MAX_COLUMNS}. Check that each row is one observation, or choose fewer columns."
        )
