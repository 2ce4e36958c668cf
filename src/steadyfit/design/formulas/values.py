"""An expression's value on some rows: numbers or labels, and which rows it cannot be had for."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.utils.cast import as_columns

from steadyfit.design.censoring import is_intervals, of_intervals
from steadyfit.design.formulas.expression import WATCH, Expression, Use
from steadyfit.design.formulas.functions import FUNCTIONS, Labels, as_labels
from steadyfit.design.formulas.variables import as_variable
from steadyfit.errors import DataError
from steadyfit.numerics import Array

# What each call of center(), poly() and the like has learnt, in the order of the calls.
State: TypeAlias = dict[int, dict[str, Any]]
_FAILURES = (
    *(ArithmeticError, AttributeError, LookupError, NameError, NotImplementedError),
    *(SyntaxError, TypeError, ValueError),
)


class Numbers(NamedTuple):
    columns: dict[Any, Array]  # a single column has the key None
    metadata: Any = None  # formulaic's, on how to name and reduce several


class Value(NamedTuple):
    data: Numbers | Labels
    missing: Array
    # A part of the expression, such as x.mean(), gave something other than a value for each row.
    summarises: bool


@np.errstate(all="ignore")
def evaluate(
    expression: Expression,
    frame: Any,
    context: Mapping[str, Any],
    state: State,
    is_factor: bool = False,
) -> Value:
    """``frame`` is from ``as_pandas``. An empty ``state`` is filled, and a full one applied."""
    summaries: list[bool] = []
    try:
        if expression.source:
            watch = functools.partial(_watch, len(frame), summaries)
            names = _namespace(expression, frame, context, state) | {WATCH: watch}
            result = eval(_compiled(expression.source), names)
        else:
            result = frame[expression.columns[0]] if expression.uses else context[expression.label]
        data = _as_data(expression.label, result, len(frame), is_factor)
    except DataError:
        raise
    except _FAILURES as error:
        raise ValueError(f"The formula cannot be used: {expression.label}: {error}") from error
    if isinstance(data, Labels):
        missing = data.codes < 0
    else:
        missing = np.zeros(len(frame), dtype=bool)
        for column in data.columns.values():
            missing |= np.isnan(column)
    for name in expression.required if expression.source else []:
        missing |= pd.isna(frame[name].array)
    return Value(data, missing, bool(summaries))


@functools.lru_cache(maxsize=256)
def _compiled(source: str) -> Any:
    return compile(source, "<formula>", "eval")


def _namespace(
    expression: Expression, frame: Any, context: Mapping[str, Any], state: State
) -> dict[str, Any]:
    names, calls = {**context, **FUNCTIONS}, itertools.count()
    for name in set(expression.calls):
        if getattr(names.get(name), "__is_stateful_transform__", False):
            names[name] = functools.partial(_with_state, names[name], state, calls)
    return names | {name: _seen(frame, use) for name, use in expression.uses.items()}


def _with_state(
    transform: Callable[..., Any], state: State, calls: Iterator[int], /, *given: Any, **named: Any
) -> Any:
    return transform(*given, _state=state.setdefault(next(calls), {}), **named)


def _seen(frame: Any, use: Use) -> Any:
    column = frame[use.column]
    is_whole = column.dtype == object or column.dtype.kind in "iu"
    return column.astype(float) if is_whole and not use.exact else column


def _watch(length: int, summaries: list[bool], result: Any) -> Any:
    plain = result.__wrapped__ if isinstance(result, FactorValues) else result
    has_shape = isinstance(plain, np.ndarray | pd.Series) or pd.api.types.is_scalar(plain)
    if has_shape and length not in np.shape(plain):
        summaries.append(True)
    return result


def _as_data(label: str, result: Any, length: int, is_factor: bool) -> Numbers | Labels:
    metadata = getattr(result, "__formulaic_metadata__", None)
    if metadata is not None and metadata.encoder is not None:
        raise DataError(f"{label} codes its own levels. Return labels, and put C() round the call.")
    if isinstance(result, Labels):
        _check_length(label, result.codes, length)
        return result
    parts = of_intervals(result) if is_intervals(result) else as_columns(result)
    parts = parts.__wrapped__ if isinstance(parts, FactorValues) else parts
    if isinstance(parts, dict):
        columns = {key: _variable(label, part, length) for key, part in parts.items()}
        return Numbers({key: _floats(label, part) for key, part in columns.items()}, metadata)
    variable = _variable(label, parts, length)
    if is_factor or isinstance(variable, pd.Categorical):
        return as_labels(variable)
    return Numbers({None: _floats(label, variable)})


def _variable(label: str, column: Any, length: int) -> Any:
    _check_length(label, column, length)
    if isinstance(column, pd.Series) and column.dtype == float:
        return column.to_numpy()
    try:
        return as_variable(column)
    except DataError as error:
        raise DataError(f"{label}: {error}") from None


def _check_length(label: str, column: Any, length: int) -> None:
    if isinstance(column, str) or np.ndim(column) == 0 or len(column) != length:
        raise DataError(
            f"{label} must have one value for each of the {length:,} rows. Make it a column of "
            "the data, or compute it from those columns."
        )


def _floats(label: str, variable: Any) -> Array:
    if variable.dtype.kind == "M":
        raise DataError(
            f"{label} holds dates, which have no natural unit or zero. For a trend, add a column "
            "of numbers, such as days since the first date. For a separate effect of each date, "
            "put C() round it."
        )
    if isinstance(variable, pd.Categorical):
        raise DataError(f"{label} gives several columns, so they must all hold numbers.")
    return np.asarray(variable, dtype=float)
