"""A design from arrays or data frames, without a formula."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from steadyfit.data.columns import as_column, as_numbers
from steadyfit.design.columns import named_columns
from steadyfit.design.width import check_width
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.numerics.threads import copy_columns


class Recipe(Protocol):
    """Turns a user's rows into predictors, as it did for the fit."""

    @property
    def names(self) -> list[str]: ...

    @property
    def terms(self) -> dict[str, list[int]]:
        """The columns that belong to each term."""

    @property
    def description(self) -> str: ...

    @property
    def success(self) -> str: ...

    @property
    def look_alikes(self) -> Sequence[Sequence[str]]:
        """Levels of one factor that differ only in case or spaces."""

    def predictors(self, data: Any) -> tuple[Array, Array | None]:
        """Return the predictors, one a row, and any offset. Unusable rows hold NaN."""


@dataclass(frozen=True)
class Columns:
    given: list[Any]  # the frame's column names, or positions
    named: bool
    intercept: bool
    names: list[str]
    description = success = ""
    look_alikes = ()

    @classmethod
    def of(cls, data: Any, intercept: bool, threads: int = 1) -> tuple["Columns", Array]:
        frame = named_columns(data)
        x = _matrix(data, None if frame is None else list(frame), True, threads)
        check_width(len(x) - 1)
        given = list(range(len(x) - 1)) if frame is None else list(frame)
        names = [
            f"x{place + 1}" if frame is None else str(name) for place, name in enumerate(given)
        ]
        # A column of ones is the user's own intercept.
        if intercept and not any(row.size and row[0] == 1 and (row == 1).all() for row in x[1:]):
            return cls(given, frame is not None, True, ["Intercept", *names]), x
        return cls(given, frame is not None, False, names), x[1:]

    @property
    def terms(self) -> dict[str, list[int]]:
        return {name: [place] for place, name in enumerate(self.names)}

    def predictors(self, data: Any) -> tuple[Array, None]:
        if named_columns(data) is None and np.ndim(data) == 1 and len(self.given) > 1:
            data = [data]
        x = _matrix(data, self.given if self.named else None, pad=self.intercept)
        if len(x) != len(self.names):
            found = len(x) - self.intercept
            raise DataError(
                f"The fit has {len(self.given)} predictors, but the new rows have {found}."
            )
        return x, None


def _matrix(data: Any, names: list[Any] | None, pad: bool, threads: int = 1) -> Array:
    """Return a new array with one predictor a row, after a row of ones if ``pad``."""
    if (frame := named_columns(data)) is None:
        values = as_numbers(data)
        if values.ndim not in (1, 2):
            raise DataError(f"The predictors must be a 2-D array, not one of shape {values.shape}.")
        columns: Any = values[None] if values.ndim == 1 else values.T
    else:
        columns = [column_of(frame, name) for name in (frame if names is None else names)]
        if len({len(column) for column in columns}) != 1:
            raise DataError("The predictors must be one or more columns of the same length.")
    x = np.empty((len(columns) + pad, len(columns[0]) if len(columns) else len(data)))
    x[: int(pad)] = 1.0
    if frame is None:
        copy_columns(x[int(pad) :], columns, threads)
    else:
        np.stack(columns, out=x[int(pad) :])
    return x


def column_of(frame: Mapping[Any, Any], name: Any) -> Array:
    if name not in frame:
        raise DataError(unknown_name("column", name, map(str, frame)))
    try:
        return as_column(frame[name])
    except DataError as error:
        raise DataError(f"Column {name!r}: {error} For a factor, use a formula.") from None
