"""From the Dask collections given to ``regress`` to its design."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column, is_dask, lazy_columns
from steadyfit.data.dask_parts import Parts, empty_part
from steadyfit.data.dask_rows import one_column
from steadyfit.errors import DataError, unknown_name
from steadyfit.numerics import Array
from steadyfit.regression.arrays import Columns, Recipe, with_options
from steadyfit.regression.dask_design import DaskDesign
from steadyfit.regression.design import Block, Design, Table
from steadyfit.regression.responses import Response

# Stands for an option whose values are among the partitions, after the data's own.
_BY_ROW = "by row"


def read_collections(
    formula: Any,
    data: Any,
    scope: Mapping[str, Any],
    response: Response,
    intercept: bool,
    options: tuple[Any, Any],
) -> tuple[Recipe, Design]:
    """``options`` are the offset and the trials."""
    if not isinstance(formula, str) and _is_table(formula) and not _is_table(data):
        formula, data = data, formula
    options = _column(options[0], data), _column(options[1], data)
    by_row = [one_column(option) for option in options if np.ndim(option)]
    recipe: Recipe
    if isinstance(formula, str):
        recipe, parts, read = _from_formula(formula, data, scope, response, by_row)
    else:
        recipe, parts, read = _from_columns(formula, data, intercept, by_row)
    plain = [_BY_ROW if np.ndim(option) else option for option in options]
    block = functools.partial(_block, read, plain, response)
    return recipe, DaskDesign(parts, block, len(recipe.names))


def _named(data: Any) -> Mapping[Any, Any] | None:
    return data if isinstance(data, Mapping) else lazy_columns(data)


def _is_table(data: Any) -> bool:
    return isinstance(data, Mapping) or (is_dask(data) and getattr(data, "ndim", 0) == 2)


def _column(option: Any, data: Any) -> Any:
    if not isinstance(option, str):
        return option
    if option not in (columns := _named(data) or {}):
        raise DataError(unknown_name("column", option, map(str, columns)))
    return columns[option]


def _sources(data: Any) -> tuple[list[Any], Callable[..., Any]]:
    """Return the data's collections, and what turns their partitions into data in memory."""
    if isinstance(data, Mapping):
        return list(data.values()), functools.partial(_as_dict, list(data))
    return [data], _first


def _as_dict(names: list[Any], *parts: Any) -> dict[Any, Any]:
    return dict(zip(names, parts, strict=False))


def _first(*parts: Any) -> Any:
    return parts[0]


def _from_formula(
    text: str, data: Any, scope: Mapping[str, Any], response: Response, by_row: list[Any]
) -> tuple[Recipe, Parts, Callable[..., Table]]:
    from steadyfit.regression.dask_formula import bind
    from steadyfit.regression.evaluation import mentioned

    if (columns := _named(data)) is None:
        raise DataError("A formula needs a Dask data frame or a dict of Dask columns.")
    used = mentioned(text, columns) or list(columns)[:1]
    chosen = {name: data[name] for name in used} if isinstance(data, Mapping) else data[used]
    sources, as_data = _sources(chosen)
    parts = Parts(*sources, *by_row)
    recipe, table = bind(text, list(columns), scope, parts, as_data, response.has_trials)
    return recipe, parts, functools.partial(_formula_table, table, as_data)


def _formula_table(table: Callable[[Any], Table], as_data: Any, *parts: Any) -> Table:
    return table(as_data(*parts))


def _from_columns(
    y: Any, data: Any, intercept: bool, by_row: list[Any]
) -> tuple[Recipe, Parts, Callable[..., Table]]:
    sources, as_data = _sources(data)
    parts = Parts(*sources, one_column(y), *by_row)
    recipe = Columns.of(as_data(*map(empty_part, parts.collections)), intercept=False)[0]
    if intercept:
        found = parts.map(functools.partial(_survey, recipe, as_data))
        parts.lengths = [length for length, _ in found]
        # A column of ones is the user's own intercept.
        if not np.logical_and.reduce([ones for _, ones in found]).any():
            recipe = replace(recipe, intercept=True, names=["Intercept", *recipe.names])
    return recipe, parts, functools.partial(_columns_table, recipe, as_data, len(sources))


def _survey(recipe: Columns, as_data: Any, *parts: Any) -> tuple[int, Array]:
    return len(parts[0]), (recipe.predictors(as_data(*parts))[0] == 1).all(axis=1)


def _columns_table(recipe: Columns, as_data: Any, place: int, *parts: Any) -> Table:
    return Table(recipe.predictors(as_data(*parts))[0], as_column(parts[place]).astype(float))


def _block(
    read: Callable[..., Table], options: list[Any], response: Response, *parts: Any
) -> Block:
    by_row = iter(parts[len(parts) - options.count(_BY_ROW) :])
    offset, trials = (next(by_row) if option == _BY_ROW else option for option in options)
    table = with_options(read(*parts), None, offset, trials, response)
    return Block.of(table, response.family.support)
