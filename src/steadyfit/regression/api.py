"""``regress``."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit.data.columns import (
    as_column,
    frame_columns,
    holds_dask,
    refuse_dask,
    refuse_shuffled,
)
from steadyfit.errors import DataError, warn_of
from steadyfit.methods import MLq
from steadyfit.numerics.threads import thread_count
from steadyfit.regression.arrays import Columns, Recipe, with_options
from steadyfit.regression.census import take_census
from steadyfit.regression.design import Design, InMemory, Table
from steadyfit.regression.estimator import estimate
from steadyfit.regression.responses import Response, find_response
from steadyfit.regression.result import Regression


def regress(
    formula: Any,
    data: Any,
    family: str = "normal",
    *,
    method: MLq | None = None,
    offset: Any = None,
    trials: Any = None,
    intercept: bool = True,
    n_jobs: int | None = None,
) -> Regression:
    """Fit a generalised linear model to the bulk of the rows, and find those that do not belong.

    Parameters
    ----------
    formula : str or array-like
        Such as ``"y ~ log(x) + C(group) * z + offset(log(days))"``, or the response itself.
    data : data frame, dict or array-like
        The formula's columns, or the predictors with one row a case. Rows with a missing value
        are skipped and counted. Dask frames and arrays are fitted on their scheduler.
    family : str
        ``"normal"``; with a log link ``"exponential"``, ``"gamma"``, ``"poisson"`` or
        ``"negative_binomial"``; or with a logit link ``"binomial"``.
    method : MLq, optional
        By default ``MLq()``, which chooses q from the data.
    offset, trials : number, array-like or column name, optional
        A known part of the linear predictor, and a binomial's number of trials.
    intercept : bool
        Whether to add one to arrays. A formula has one unless it says ``- 1``.
    n_jobs : int, optional
        Threads for large inputs; by default one a core.

    Raises
    ------
    DataError
        If the input cannot be fitted, as when a column depends on others.
    FitError
        If there is no finite estimate, as when the classes are separated.

    Examples
    --------
    >>> x = np.arange(20.0)
    >>> y = 1 + 2 * x + np.sin(7 * x)
    >>> y[5] = 999
    >>> model = regress("y ~ x", {"x": x, "y": y})
    >>> round(model.params["x"], 1), model.outliers.nonzero()[0]
    (2.0, array([5]))
    """
    response, method, threads = find_response(family), _checked(method), thread_count(n_jobs)
    if trials is not None and not response.has_trials:
        raise ValueError("trials belongs to family='binomial'; leave it out.")
    if isinstance(formula, str) and not intercept:
        raise ValueError("In a formula, leave out the intercept with '- 1'.")
    caller = sys._getframe(1)
    scope = ChainMap(caller.f_locals, caller.f_globals)
    design: Design
    with np.errstate(all="ignore"):
        if holds_dask(formula, data):
            from steadyfit.regression.dask_reading import read_collections

            options = offset, trials
            recipe, design = read_collections(formula, data, scope, response, intercept, options)
        else:
            refuse_dask(offset, trials)
            refuse_shuffled(formula, data, offset, trials)
            recipe, table = _read(formula, data, scope, response, intercept, threads)
            table = with_options(table, data, offset, trials, response)
            design = InMemory.of(table, response.family.support, threads)
        _check_names(recipe.names)
        robust = method.q == "auto" or float(method.q) < 1
        census = take_census(design, len(recipe.names), response, robust=robust)
        fitted = estimate(design, int(census[0]), recipe.names, response, method)
        result = Regression.of(fitted, design, recipe, method, census, (offset, trials))
    warn_of(result.notes)
    return result


def _checked(method: Any) -> MLq:
    if method is not None and not isinstance(method, MLq):
        raise TypeError(f"Regression takes method=steadyfit.MLq(...), not {method!r}.")
    method = method or MLq()
    if isinstance(method.q, str) and method.q != "auto":
        raise ValueError(f"q={method.q!r} is for one variable. Use q='auto' or a number.")
    return method


def _check_names(names: list[str]) -> None:
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise DataError(f"Two coefficients would be called {twice!r}. Rename that column.")


def _read(
    formula: Any,
    data: Any,
    scope: Mapping[str, Any],
    response: Response,
    intercept: bool,
    threads: int,
) -> tuple[Recipe, Table]:
    if isinstance(formula, str):
        from steadyfit.regression.formula import Formula

        return Formula.of(formula, data, scope, response.has_trials)
    if _is_table(formula) and not _is_table(data):
        # scikit-learn's order, which cannot be mistaken.
        formula, data = data, formula
    y = as_column(formula).astype(float)
    recipe, x = Columns.of(data, intercept, threads)
    if x.shape[1] != len(y):
        raise DataError(f"The response has {len(y):,} rows and the predictors {x.shape[1]:,}.")
    return recipe, Table(x, y)


def _is_table(data: Any) -> bool:
    named = isinstance(data, Mapping) or frame_columns(data) is not None
    return named or (hasattr(data, "__len__") and len(data) > 0 and np.ndim(data) == 2)
