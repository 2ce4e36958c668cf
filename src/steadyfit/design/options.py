"""The options that give a number for each row of a table."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.block import Table
from steadyfit.data.columns import as_column, frame_columns
from steadyfit.data.weights import checked_counts, checked_weights
from steadyfit.design.arrays import column_of
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.voice import option


class RowOptions(NamedTuple):
    """Each is None, a number, an array or the name of a column."""

    offset: Any = None
    trials: Any = None
    counts: Any = None
    weights: Any = None

    @property
    def names(self) -> list[str]:
        """The columns that the options name."""
        return [value for value in self if isinstance(value, str)]

    def added_to(self, table: Table, data: Any) -> Table:
        """Return the table with these options; ``data`` has the columns that they name."""
        if self.trials is not None and table.trials is not None:
            raise ValueError(
                f"The response already gives successes + failures; leave out {option('trials')}."
            )
        shape = table.y.shape
        offset, trials, counts, weights = (
            per_row(name, value, data, len(table.y)) for name, value in self._asdict().items()
        )
        if table.offset is not None:
            offset = table.offset if offset is None else offset + table.offset
        return table._replace(
            offset=offset,
            trials=table.trials if trials is None else trials,
            counts=None if counts is None else checked_counts(counts, shape),
            weights=None if weights is None else checked_weights(weights, shape),
        )


def per_row(name: str, value: Any, data: Any, count: int) -> Array | None:
    """Read an option that is a number, an array or the name of a column of ``data``."""
    if value is None:
        return None
    if isinstance(value, str):
        value = column_of((data if isinstance(data, Mapping) else frame_columns(data)) or {}, value)
    values = np.full(count, float(value)) if np.ndim(value) == 0 else as_column(value).astype(float)
    if len(values) != count:
        raise DataError(f"{name} has {len(values):,} entries for {count:,} rows.")
    return values
