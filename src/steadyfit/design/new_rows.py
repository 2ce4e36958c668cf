"""New rows with their responses, read as a fit's own were."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Table
from steadyfit.data.columns import as_column
from steadyfit.design.arrays import Columns
from steadyfit.design.columns import formula_columns
from steadyfit.errors import DataError


def frame_of(data: Any, names: list[Any]) -> Any:
    """Return these columns of a frame or a dict as a formula sees them. Numbers make one row."""
    from steadyfit.design.formulas.variables import as_pandas

    columns = formula_columns(data)
    if columns and not any(map(np.ndim, columns.values())):
        columns = {name: [value] for name, value in columns.items()}
    return as_pandas(columns, names)


def new_table(recipes: Sequence[Any], data: Any, y: Any, binary: bool) -> Table:
    """``y`` is the response of a fit to arrays; a formula finds its own in ``data``."""
    first, *others = recipes
    if isinstance(first, Columns) == (y is None):
        raise TypeError(
            "A fit to arrays takes the new predictors and then their responses; a fit to a "
            "formula takes one table that has both."
        )
    if y is None:
        table = first.table(frame_of(data, first.all_columns), binary)
    else:
        table = Table(first.predictors(data)[0], as_column(np.atleast_1d(y)).astype(float))
        if table.x.shape[1] != len(table.y):
            raise DataError(
                f"The response has {len(table.y):,} rows and the predictors {table.x.shape[1]:,}."
            )
    return table._replace(x=np.vstack([table.x, *(own.predictors(data)[0] for own in others)]))
