"""From what a user passes for a table to its blocks, in memory or on Dask's workers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Block, Table, in_memory, with_effective_weights
from steadyfit.data.columns import (
    as_column,
    frame_columns,
    holds_dask,
    holds_durations,
    refuse_dask,
    refuse_shuffled,
)
from steadyfit.data.source import Source
from steadyfit.design.arrays import Columns, Recipe
from steadyfit.design.censoring import is_intervals, of_intervals, stand_ins
from steadyfit.design.columns import named_columns, read_columns
from steadyfit.design.options import RowOptions
from steadyfit.errors import DataError
from steadyfit.families.base import Family
from steadyfit.families.support import REAL


def read_regression(
    formulas: Sequence[Any],
    data: Any,
    scope: Mapping[str, Any],
    family: Family,
    options: RowOptions,
    *,
    intercept: bool,
    threads: int,
) -> tuple[list[Recipe], Source[Block]]:
    """``formulas`` has the response or its formula, then one for each other modelled parameter."""
    first, binary = formulas[0], bool(family.predictors and family.predictors.has_trials)
    if not isinstance(first, str) and _is_table(first) and not _is_table(data):
        # scikit-learn's order, which cannot be mistaken.
        first, data = data, first
    source: Source[Block]
    if holds_dask(first, data):
        from steadyfit.design.dask_reading import read_collections

        recipes, source = read_collections(
            [first, *formulas[1:]], data, scope, family, options, intercept=intercept
        )
    else:
        refuse_dask(*options)
        refuse_shuffled(first, data, *options)
        # Taking a frame apart costs more than a small fit's step, so it is done once.
        data = named_columns(data) or data
        recipe, table = _read(first, data, scope, binary, intercept, threads, options.names)
        others = [_read(text, data, scope, binary, True, threads, []) for text in formulas[1:]]
        if others:
            table = table._replace(x=np.vstack([table.x, *(own.x for _, own in others)]))
        recipes = [recipe, *(own for own, _ in others)]
        source = in_memory(
            options.added_to(table, data), family.support, threads, has_trials=binary
        )
    columns = named_columns(data) if isinstance(first, str) else None
    used = data if columns is None else {n: columns[n] for n in columns if str(n) in first}
    return recipes, _finished(source, options, first, used)


def read_multivariate(
    data: Any, options: RowOptions, threads: int = 1
) -> tuple[tuple[Any, ...] | None, Source[Block]]:
    """Return the names of a table's columns, if it has any, and its blocks."""
    columns = named_columns(data)
    names = None if columns is None else tuple(n for n in columns if n not in options.names)
    source: Source[Block]
    if holds_dask(data):
        from steadyfit.design.dask_reading import read_dask_columns

        source = read_dask_columns(data, names, options)
    else:
        refuse_dask(*options)
        refuse_shuffled(data, *options)
        source = in_memory(
            options.added_to(read_columns(data, names, threads), data), REAL, threads
        )
    return names, _finished(source, options, data)


def _finished(source: Source[Block], options: RowOptions, *given: Any) -> Source[Block]:
    source = source if options.weights is None else with_effective_weights(source)
    source.durations = any(map(holds_durations, given))
    return source


def _read(
    formula: Any,
    data: Any,
    scope: Mapping[str, Any],
    binary: bool,
    intercept: bool,
    threads: int,
    taken: list[str],
) -> tuple[Recipe, Table]:
    """A column that an option has ``taken`` is no predictor, unless a formula names it."""
    if taken and (columns := named_columns(data)) is not None:
        spared = [name for name in taken if not (isinstance(formula, str) and name in formula)]
        data = {name: columns[name] for name in columns if name not in spared}
    if isinstance(formula, str):
        from steadyfit.design.formula import Formula

        return Formula.of(formula, data, scope, binary)
    limits = np.array([*of_intervals(formula).values()]) if is_intervals(formula) else None
    y = as_column(formula).astype(float) if limits is None else stand_ins(limits)
    recipe, x = Columns.of(data, intercept, threads)
    if x.shape[1] != len(y):
        raise DataError(f"The response has {len(y):,} rows and the predictors {x.shape[1]:,}.")
    return recipe, Table(x, y, limits=limits)


def _is_table(data: Any) -> bool:
    if isinstance(data, Mapping) or holds_dask(data):
        return isinstance(data, Mapping) or getattr(data, "ndim", 0) == 2
    sized = hasattr(data, "__len__") and len(data) > 0
    return frame_columns(data) is not None or (sized and np.ndim(data) == 2)
