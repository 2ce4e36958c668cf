"""The options that give a number for each row of a table."""

from typing import Any, NamedTuple

import numpy as np

from steadyfit.data.block import Table
from steadyfit.data.columns import as_column
from steadyfit.data.weights import checked_counts, checked_weights
from steadyfit.design.arrays import column_of
from steadyfit.design.censoring import check_entry
from steadyfit.design.columns import named_columns
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.voice import option


class RowOptions(NamedTuple):
    """Each is None, a number, an array or the name of a column."""

    offset: Any = None
    trials: Any = None
    counts: Any = None
    weights: Any = None
    entry: Any = None
    cluster: Any = None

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
        options = self._replace(cluster=_labels(self.cluster, data))._asdict().items()
        offset, trials, counts, weights, entry, clusters = (
            per_row(name, value, data, len(table.y)) for name, value in options
        )
        limits = table.limits
        if entry is not None:
            if limits is not None and (limits[2] > -np.inf).any():
                raise ValueError("Surv already gives the entry times; leave out entry.")
            limits = np.array([*((table.y, table.y) if limits is None else limits[:2]), entry])
        if limits is not None:
            check_entry(limits)
        if table.offset is not None:
            offset = table.offset if offset is None else offset + table.offset
        return table._replace(
            offset=offset,
            limits=limits,
            clusters=clusters,
            trials=table.trials if trials is None else trials,
            counts=None if counts is None else checked_counts(counts, shape),
            weights=None if weights is None else checked_weights(weights, shape),
        )


def _labels(cluster: Any, data: Any) -> Array | None:
    """Return a number for each row's label, the same in every partition; NaN if it has none."""
    if cluster is None:
        return None
    import pandas as pd

    from steadyfit.design.formulas.variables import as_variable

    if isinstance(cluster, str):
        columns = named_columns(data) or {}
        if cluster not in columns:
            raise DataError(unknown_name("column", cluster, map(str, columns)))
        cluster = columns[cluster]
    if np.ndim(cluster) != 1:
        raise DataError("cluster must be one label for each row, or the name of such a column.")
    factor = pd.Categorical(as_variable(cluster))
    levels = factor.categories.tolist()
    texts = [str(int(v) if isinstance(v, float) and v.is_integer() else v) for v in levels]
    hashes = pd.util.hash_array(np.array(texts, dtype=object)) >> np.uint64(11)
    return np.append(hashes.astype(float), np.nan)[factor.codes]


def per_row(name: str, value: Any, data: Any, count: int) -> Array | None:
    """Read an option that is a number, an array or the name of a column of ``data``."""
    if value is None:
        return None
    if isinstance(value, str):
        value = column_of(named_columns(data) or {}, value)
    values = np.full(count, float(value)) if np.ndim(value) == 0 else as_column(value).astype(float)
    if len(values) != count:
        raise DataError(f"{name} has {len(values):,} entries for {count:,} rows.")
    return values
