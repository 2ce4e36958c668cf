"""A formula that means the same in every partition.

One pass gathers a few rows that show every level of each factor; the formula is bound to those.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from formulaic.parser.types import Factor
from formulaic.utils.stateful_transforms import stateful_eval

from steadyfit.data.dask_parts import Parts
from steadyfit.data.rows import spread_over
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.regression.design import MAX_COLUMNS, Table, check_width
from steadyfit.regression.evaluation import as_pandas, factors_of, materializer
from steadyfit.regression.formula import Formula, parse
from steadyfit.regression.reductions import reads_other_rows

# Besides those that show levels, this many rows show whether a term depends on other rows.
_ORDINARY_ROWS = 32


def bind(
    text: str,
    known: list[Any],
    scope: Mapping[str, Any],
    parts: Parts,
    columns_of: Callable[..., Mapping[Any, Any]],
    binary: bool,
) -> tuple[Formula, Callable[[Mapping[Any, Any]], Table]]:
    """Return the formula, and the function that makes a table from any partition's columns."""
    parsed, _, context = parse(text, known, scope)
    factors = factors_of(parsed.lhs, parsed.rhs)
    for factor in factors:
        if reads_other_rows(factor.expr, known):
            raise _depends_on_other_rows(factor.expr)
    evaluate = functools.partial(_evaluate, factors, context, list(map(str, known)))
    witnesses, lengths = parts.fold(
        functools.partial(_survey, evaluate, columns_of), functools.partial(_merge, evaluate)
    )
    parts.lengths = lengths
    if not len(witnesses):
        raise DataError("The input is empty, so there is nothing to fit.")
    _check_by_row(evaluate, witnesses)
    formula = Formula.of(text, witnesses, context, binary)[0]
    dtypes = as_pandas(witnesses, list(witnesses)).dtypes
    kinds = {name: "category" for name, dtype in dtypes.items() if dtype == "category"}
    return formula, functools.partial(_table, formula, binary, list(witnesses), kinds)


def _table(
    formula: Formula, binary: bool, names: list[Any], kinds: Any, columns: Mapping[Any, Any]
) -> Table:
    # A partition in which a factor is always missing would otherwise take it for numbers.
    return formula.table(as_pandas(columns, names).astype(kinds), binary)


def _evaluate(
    factors: list[Factor], context: dict[str, Any], known: list[str], frame: Any
) -> dict[str, Any]:
    """Return each factor's values, and whether they are levels."""
    scope, found = materializer(factors, frame, context).layered_context, {}
    for factor in factors:
        state: dict[str, Any] = {}
        if factor.eval_method == Factor.EvalMethod.LITERAL:
            continue
        try:
            if factor.eval_method == Factor.EvalMethod.LOOKUP:
                values = scope[factor.expr]
            else:
                values = stateful_eval(factor.expr, scope, {}, state, None)
        except (KeyError, NameError) as error:
            name = getattr(error, "name", None) or factor.expr
            raise DataError(unknown_name("column", name, known)) from None
        except (TypeError, ValueError, AttributeError) as error:
            if not state:
                raise ValueError(f"The formula cannot be used: {factor.expr}: {error}") from None
            raise _depends_on_other_rows(factor.expr) from None
        if any(state.values()):
            raise _depends_on_other_rows(factor.expr)
        declared = getattr(getattr(values, "__formulaic_metadata__", None), "kind", None)
        table = pd.DataFrame(getattr(values, "__wrapped__", values)).reset_index(drop=True)
        is_text = not all(map(pd.api.types.is_numeric_dtype, table.dtypes))
        found[factor.expr] = table, declared == Factor.Kind.CATEGORICAL or is_text
    return found


def _survey(evaluate: Any, columns_of: Any, *parts: Any) -> tuple[Any, list[int]]:
    columns = columns_of(*parts)
    frame = as_pandas(columns, list(columns))
    for name, column in columns.items():
        if column.dtype == "category":
            # Unused levels still say in what order the others stand.
            frame[name] = column.array
    return _witnesses(evaluate, frame), [len(frame)]


def _merge(evaluate: Any, surveys: list[tuple[Any, list[int]]]) -> tuple[Any, list[int]]:
    frames = [frame for frame, _ in surveys if len(frame)] or [surveys[0][0]]
    frame = pd.DataFrame({name: _stacked([part[name] for part in frames]) for name in frames[0]})
    return _witnesses(evaluate, frame), [length for _, some in surveys for length in some]


def _stacked(columns: list[Any]) -> Any:
    """Join the parts of a column; a factor's levels keep their declared order, or are sorted."""
    if len({column.dtype for column in columns}) == 1:
        return pd.concat(columns, ignore_index=True)
    known = [column for column in columns if column.notna().any()]
    joined = pd.concat([column.astype(object) for column in columns], ignore_index=True)
    if not any(column.dtype == "category" for column in known):
        return as_pandas({0: joined}, [0])[0]
    return joined.astype("category")


def _witnesses(evaluate: Any, frame: Any) -> Any:
    """Return the first row with each level, the first complete one, and a few more."""
    if not len(frame):
        return frame
    values = evaluate(frame)
    complete = ~np.logical_or.reduce([table.isna().any(axis=1) for table, _ in values.values()])
    usable = np.flatnonzero(complete)
    chosen = [usable[spread_over(len(usable), _ORDINARY_ROWS)], np.zeros(1, dtype=np.intp)]
    for expression, (table, has_levels) in values.items():
        if has_levels:
            codes, levels = pd.factorize(table.iloc[:, 0])
            if len(levels) > MAX_COLUMNS + 1:
                check_width(len(levels) - 1, f" or more for the levels of {expression}")
            chosen.append(np.flatnonzero(~pd.Index(2 * codes + complete).duplicated()))
    return frame.take(np.unique(np.concatenate(chosen))).reset_index(drop=True)


def _check_by_row(evaluate: Any, witnesses: Any) -> None:
    """Refuse a term, such as x − x.mean(), whose value for a row changes with the other rows."""
    together = evaluate(witnesses)
    for row in spread_over(len(witnesses), 8).tolist():
        alone = evaluate(witnesses.iloc[[row]].reset_index(drop=True))
        for expression, (table, _) in alone.items():
            if not _same(table.to_numpy(), together[expression][0].iloc[[row]].to_numpy()):
                raise _depends_on_other_rows(expression)


def _same(one: Array, other: Array) -> bool:
    if one.shape != other.shape:
        return False
    if one.dtype.kind == other.dtype.kind == "f":
        return np.allclose(one, other, rtol=1e-6, atol=0.0, equal_nan=True)
    return pd.DataFrame(one, dtype=object).equals(pd.DataFrame(other, dtype=object))


def _depends_on_other_rows(expression: str) -> DataError:
    return DataError(
        f"The term {expression} depends on the other rows, so it would mean something else in each "
        "partition. Make it a column of the Dask frame, or write its constants out, as in "
        "I((x - 50) / 10) or x + I(x**2)."
    )
