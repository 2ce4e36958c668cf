"""From Dask collections to the blocks of a table."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.data.block import Block, Table
from steadyfit.data.columns import as_column
from steadyfit.data.dask_parts import Parts, check_collection, empty_part, stretch
from steadyfit.data.dask_rows import one_column
from steadyfit.data.dask_source import DaskSource
from steadyfit.design.arrays import Columns, Recipe
from steadyfit.design.columns import named_columns, read_columns
from steadyfit.design.options import RowOptions
from steadyfit.errors import DataError, unknown_name
from steadyfit.families.base import Family
from steadyfit.families.support import REAL, Support
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# Stands for an option whose values are among the partitions, after the data's own.
_BY_ROW = "by row"
# A partition is read this many values at a time, since factors make it far wider.
_CELLS = 2**22


def read_collections(
    formulas: Sequence[Any],
    data: Any,
    scope: Mapping[str, Any],
    family: Family,
    options: RowOptions,
    *,
    intercept: bool,
) -> tuple[list[Recipe], DaskSource[Block]]:
    """See `read_regression`."""
    binary = bool(family.predictors and family.predictors.has_trials)
    plain, by_row = _split(options, data)
    first: Recipe
    if isinstance(formulas[0], str):
        first, parts, read = _from_formula(formulas[0], formulas, data, scope, binary, by_row)
    else:
        first, parts, read = _from_columns(formulas[0], data, intercept, by_row)
    others = [_from_formula(text, formulas, data, scope, binary, by_row) for text in formulas[1:]]
    recipes, reads = [first, *(own[0] for own in others)], [read, *(own[2] for own in others)]
    width = sum(len(recipe.names) for recipe in recipes)
    return recipes, _source(parts, reads, plain, family.support, width, binary)


def read_dask_columns(
    data: Any, names: Sequence[Any] | None, options: RowOptions
) -> DaskSource[Block]:
    """Read an array, a frame, or a dict of columns, none of which is a response."""
    if not isinstance(data, Mapping):
        check_collection(data)
    (plain, by_row), (sources, as_data) = _split(options, data), _sources(data)
    parts, read = Parts(*sources, *by_row), functools.partial(_numbers, as_data, names)
    width = len(read(*map(empty_part, parts.collections)).x)
    return _source(parts, [read], plain, REAL, width, False)


def _numbers(as_data: Any, names: Sequence[Any] | None, *parts: Any) -> Table:
    return read_columns(as_data(*parts), names)


def _split(options: RowOptions, data: Any) -> tuple[RowOptions, list[Any]]:
    """Return the options with a mark for each that has a value a row, and those collections."""
    values = [_column(option, data) for option in options]
    plain = RowOptions(*(_BY_ROW if np.ndim(value) else value for value in values))
    *numbers, labels = values
    if np.ndim(labels):
        check_collection(labels)
    return plain, [*(one_column(v) for v in numbers if np.ndim(v)), *[labels] * np.ndim(labels)]


def _source(
    parts: Parts, reads: list[Any], options: RowOptions, support: Support, width: int, binary: bool
) -> DaskSource[Block]:
    blocks = functools.partial(_blocks, reads, options, support, binary, _CELLS // max(width, 1))
    return DaskSource(parts, blocks, Block.of(Table(np.empty((width, 0)), np.empty(0)), support))


def _column(option: Any, data: Any) -> Any:
    if not isinstance(option, str):
        return option
    if option not in (columns := named_columns(data) or {}):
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
    text: str,
    texts: Sequence[str],
    data: Any,
    scope: Mapping[str, Any],
    binary: bool,
    by_row: list[Any],
) -> tuple[Recipe, Parts, Callable[..., Table]]:
    from steadyfit.design.dask_formula import bind
    from steadyfit.design.evaluation import mentioned

    if (columns := named_columns(data)) is None:
        raise DataError("A formula needs a Dask data frame or a dict of Dask columns.")
    needed = {name for other in texts for name in mentioned(other, columns)}
    used = [name for name in columns if name in needed] or list(columns)[:1]
    chosen = {name: data[name] for name in used} if isinstance(data, Mapping) else data[used]
    sources, as_data = _sources(chosen)
    parts = Parts(*sources, *by_row)
    recipe, table = bind(text, list(columns), scope, parts, as_data, binary)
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


def _blocks(
    reads: list[Any], options: RowOptions, support: Support, binary: bool, step: int, *parts: Any
) -> Iterator[Block]:
    for rows in slices(len(parts[0]), step):
        some = [stretch(part, rows) for part in parts]
        by_row = iter(some[len(some) - options.count(_BY_ROW) :])
        given = RowOptions(*(next(by_row) if value == _BY_ROW else value for value in options))
        table, *others = (read(*some) for read in reads)
        if others:
            table = table._replace(x=np.vstack([table.x, *(other.x for other in others)]))
        for piece in given.added_to(table, None).pieces():
            yield Block.of(piece, support, has_trials=binary)
