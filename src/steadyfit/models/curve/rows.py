"""The columns that a curve is fitted to, in any of the forms that SciPy takes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.block import Block, Table
from steadyfit.data.columns import as_column, as_numbers, frame_columns, refuse_shuffled
from steadyfit.errors import DataError
from steadyfit.families.support import COUNTS, REAL
from steadyfit.numerics import Array


@dataclass(frozen=True)
class Labelled:
    """A column with a name for plots to show, as a series has."""

    name: str
    values: Array


class Rows(NamedTuple):
    given: Any  # x as it came
    x: Array | None  # one predictor a row; None if only the user's function can read it
    flat: bool
    y: Array
    sigma: Array | None
    correlations: Array | None = None
    predictor: str = "x"

    @classmethod
    def of(cls, x: Any, y: Any, sigma: Any = None) -> "Rows":
        refuse_shuffled(*(x if isinstance(x, tuple) else [x]), y, sigma)
        values = as_column(y).astype(float, copy=False)
        given = as_predictors(x.values if isinstance(x, Labelled) else x)
        table = None
        if isinstance(given, np.ndarray) and given.ndim in (1, 2):
            table = np.atleast_2d(given) if given.shape[-1] == len(values) else None
        flat = table is not None and given.ndim == 1
        name = getattr(x, "name", None)
        return cls(
            given,
            table,
            flat,
            values,
            *_errors(sigma, len(values)),
            name if isinstance(name, str) and name else "x",
        )

    @property
    def argument(self) -> Any:
        """What the user's function takes as x."""
        return self.given if self.x is None else self.x[0] if self.flat else self.x

    def block(self, counts: bool) -> Block:
        """Return the rows with sigma as their trials and, if correlated, places as offsets."""
        x = np.zeros((1, len(self.y))) if self.x is None else self.x.copy()
        places = None if self.correlations is None else np.arange(float(len(self.y)))
        return Block.of(Table(x, self.y, places, self.sigma), COUNTS if counts else REAL)

    def take(self, rows: Array) -> "Rows":
        if self.x is None:
            raise DataError("With by=, x must have a value for each y, or a row of them.")
        sigma = None if self.sigma is None else self.sigma[rows]
        correlations = None if self.correlations is None else self.correlations[np.ix_(rows, rows)]
        return Rows(
            None, self.x[:, rows], self.flat, self.y[rows], sigma, correlations, self.predictor
        )


def rows_by_group(codes: Array) -> list[Array]:
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])


def as_predictors(x: Any) -> Any:
    """Return arrays and columns as floats; as in SciPy, any other object stays as it is."""
    if isinstance(x, np.ndarray) and x.dtype.names is None:
        return as_numbers(x).astype(float, copy=False)
    if isinstance(x, Mapping | np.ndarray) or frame_columns(x) is not None:
        return x
    if isinstance(x, list | tuple) and len(x) and np.ndim(x[0]):
        parts = [as_numbers(part) for part in x]
        return np.array(parts, dtype=float) if len({p.shape for p in parts}) == 1 else x
    is_column = isinstance(x, list | tuple | range) or hasattr(x, "__array__")
    return as_numbers(x).astype(float) if is_column else x


def _errors(sigma: Any, n: int) -> tuple[Array | None, Array | None]:
    """Return each row's standard deviation, and their correlations if there are any."""
    if sigma is None:
        return None, None
    sizes, correlations = as_numbers([sigma] if np.ndim(sigma) == 0 else sigma).astype(float), None
    if sizes.shape == (n, n):
        matrix, sizes = sizes, np.sqrt(sizes.diagonal().clip(0))
        if np.count_nonzero(matrix) > n:
            correlations = matrix / sizes / sizes[:, None]
            if not (np.isfinite(correlations).all() and np.linalg.eigvalsh(correlations)[0] > 0):
                raise DataError("As a matrix, sigma must be a positive definite covariance.")
    elif sizes.shape not in ((1,), (n,)):
        raise DataError(
            f"sigma has shape {sizes.shape} for {n:,} values of y. Give one number, one for each "
            "value, or their covariance matrix."
        )
    for row in np.flatnonzero(sizes <= 0)[:1]:
        raise DataError(
            f"sigma must be above 0, but is {sizes[row]:g} at index {row}. For counts, leave it "
            "out and use the poisson family."
        )
    # An infinite sigma is SciPy's way to leave a row out.
    return np.broadcast_to(np.where(np.isinf(sizes), np.nan, sizes), n), correlations
