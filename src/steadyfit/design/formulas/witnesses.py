"""Whether an expression's value for a row depends on the other rows, as x − x.mean() does."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from steadyfit.data.rows import spread_over
from steadyfit.design.formulas.expression import Expression
from steadyfit.design.formulas.functions import Labels
from steadyfit.design.formulas.values import State, Value, evaluate
from steadyfit.design.formulas.variables import as_pandas
from steadyfit.numerics import Array

_ORDINARY_ROWS = 4


class Witnesses(NamedTuple):
    """A few rows, and the values that they had among all the others."""

    expression: Expression
    columns: dict[Any, Any]
    values: Array
    summarises: bool

    @classmethod
    def of(cls, expression: Expression, frame: Any, value: Value) -> "Witnesses":
        columns = {name: frame[name].array for name in expression.columns}
        usable = np.flatnonzero(~value.missing)
        places = spread_over(len(usable), _ORDINARY_ROWS).tolist()
        # Clipping changes only the extremes, and filling only the gaps; argmax finds a gap first.
        for column in columns.values() if len(usable) else []:
            if column.dtype.kind in "iuf":
                numbers = np.asarray(column)[usable]
                filled = np.where(np.isnan(numbers), np.fmin.reduce(numbers), numbers)
                places += [numbers.argmax(), filled.argmax(), filled.argmin()]
            else:
                places.append(pd.isna(column)[usable].argmax())
        rows = usable[np.unique(np.array(places, dtype=np.intp))]
        chosen = {name: column[rows] for name, column in columns.items()}
        return cls(expression, chosen, _table(value, rows), value.summarises)

    def depend_on_others(self, context: Mapping[str, Any], state: State) -> bool:
        if self.summarises or self.expression.reads_neighbours:
            return True
        return not all(self._same_alone(row, context, state) for row in range(len(self.values)))

    def _same_alone(self, row: int, context: Mapping[str, Any], state: State) -> bool:
        # Two copies also show a running sum, on the first row.
        twice = {name: pd.Series(column[[row, row]]) for name, column in self.columns.items()}
        frame = as_pandas(twice, list(twice)) if twice else pd.DataFrame(index=range(2))
        try:
            alone = _table(evaluate(self.expression, frame, context, state), np.arange(2))
        except ValueError:
            return False
        if alone.shape[1] != self.values.shape[1]:
            return False
        if alone.dtype == object or self.values.dtype == object:
            return bool((alone == self.values[row]).all())
        size = np.abs(self.values[np.isfinite(self.values)]).max(initial=0.0)
        return np.allclose(alone, self.values[row], rtol=1e-6, atol=1e-12 * size)


def _table(value: Value, rows: Array) -> Array:
    if isinstance(value.data, Labels):
        levels = np.fromiter([*value.data.levels, None], dtype=object)
        return levels[value.data.codes[rows], None]
    columns = [column[rows] for column in value.data.columns.values()]
    return np.reshape(columns, (len(columns), len(rows))).T
