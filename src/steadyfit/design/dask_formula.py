"""A formula that means the same in every partition.

One pass gathers a few rows that show every level of each factor; the formula is bound to those.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from steadyfit.data.block import Table
from steadyfit.data.dask_parts import Parts
from steadyfit.design.formula import Formula
from steadyfit.design.formulas.expression import Expression
from steadyfit.design.formulas.functions import Labels
from steadyfit.design.formulas.syntax import Parsed, parse
from steadyfit.design.formulas.values import State, Value, evaluate
from steadyfit.design.formulas.variables import as_pandas, as_variable
from steadyfit.design.formulas.witnesses import Witnesses
from steadyfit.design.width import check_width
from steadyfit.errors import DataError


def bind(
    text: str,
    known: list[Any],
    scope: Mapping[str, Any],
    parts: Parts,
    columns_of: Callable[..., Mapping[Any, Any]],
    binary: bool,
) -> tuple[Formula, Callable[[Mapping[Any, Any]], Table]]:
    """Return the formula, and the function that makes a table from any partition's columns."""
    parsed = parse(text, known, scope)
    examples, lengths = parts.fold(
        functools.partial(_survey, parsed, columns_of), functools.partial(_merge, parsed)
    )
    parts.lengths = lengths
    if not len(examples):
        raise DataError("The input is empty, so there is nothing to fit.")
    frame = as_pandas(examples, list(examples))
    formula = Formula.bound(text, parsed, frame, binary)[0]
    kinds = {name: "category" for name, dtype in frame.dtypes.items() if dtype == "category"}
    return formula, functools.partial(_table, formula, binary, list(frame), kinds)


def _table(
    formula: Formula, binary: bool, names: list[Any], kinds: Any, columns: Mapping[Any, Any]
) -> Table:
    # A partition in which a factor is always missing would otherwise take it for numbers.
    return formula.table(as_pandas(columns, names).astype(kinds), binary)


def _survey(parsed: Parsed, columns_of: Any, *parts: Any) -> tuple[Any, list[int]]:
    columns = columns_of(*parts)
    frame = as_pandas(columns, list(columns))
    if not len(frame):
        return frame, [0]
    expressions = parsed.sides.expressions
    values = {label: _by_row(expressions[label], frame, parsed.context) for label in expressions}
    for name, column in columns.items():
        if column.dtype == "category":
            # Unused levels still say in what order the others stand.
            frame[name] = column.array
    return _examples(frame, values), [len(frame)]


def _by_row(expression: Expression, frame: Any, context: dict[str, Any]) -> Value:
    """Evaluate an expression, unless its value for a row changes with the other rows."""
    state: State = {}
    try:
        value = evaluate(expression, frame, context, state)
    except ValueError:
        if not any(state.values()):
            raise
    else:
        if expression.is_row_wise or not (
            any(state.values())
            or Witnesses.of(expression, frame, value).depend_on_others(context, state)
        ):
            return value
    raise DataError(
        f"The term {expression.label} depends on the other rows, so it would mean something else "
        "in each partition. Make it a column of the Dask frame, or write its constants out, as in "
        "I((x - 50) / 10) or x + I(x**2)."
    )


def _merge(parsed: Parsed, surveys: list[tuple[Any, list[int]]]) -> tuple[Any, list[int]]:
    lengths = [length for _, some in surveys for length in some]
    if not (frames := [frame for frame, _ in surveys if len(frame)]):
        return surveys[0][0], lengths
    frame = pd.DataFrame({name: _stacked([part[name] for part in frames]) for name in frames[0]})
    expressions = parsed.sides.expressions.items()
    values = {label: evaluate(code, frame, parsed.context, {}) for label, code in expressions}
    return _examples(frame, values), lengths


def _stacked(columns: list[Any]) -> Any:
    """Join the parts of a column; a factor's levels keep their declared order, or are sorted."""
    if len({column.dtype for column in columns}) == 1:
        return pd.concat(columns, ignore_index=True)
    known = [column for column in columns if column.notna().any()]
    joined = pd.concat([column.astype(object) for column in columns], ignore_index=True)
    if not any(column.dtype == "category" for column in known):
        return as_variable(joined)
    return joined.astype("category")


def _examples(frame: Any, values: dict[str, Value]) -> Any:
    """Return the first row with each level, and the first complete one."""
    complete = ~np.logical_or.reduce([value.missing for value in values.values()])
    chosen = [np.array([0, complete.argmax()])]
    for label, value in values.items():
        if isinstance(value.data, Labels):
            codes = value.data.codes.astype(np.intp)
            chosen.append(np.flatnonzero(~pd.Index(2 * codes + complete).duplicated()))
            check_width(len(value.data.levels) - 1, f" or more for the levels of {label}")
    return frame.take(np.unique(np.concatenate(chosen))).reset_index(drop=True)
