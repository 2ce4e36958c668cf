"""``regress``."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit.design.arrays import Recipe
from steadyfit.design.options import RowOptions
from steadyfit.design.reading import read_regression
from steadyfit.errors import DataError, unknown_name, warn_of
from steadyfit.families.zero_inflated import INFLATION
from steadyfit.methods import MLq
from steadyfit.models.linear.basis import Columns
from steadyfit.models.linear.binding import bind
from steadyfit.models.linear.fitting import fit_linear
from steadyfit.models.linear.response import Response
from steadyfit.numerics.threads import thread_count
from steadyfit.progress import stage
from steadyfit.results.regression import Regression
from steadyfit.voice import option, say


def regress(
    formula: Any,
    data: Any,
    family: Any = "normal",
    *,
    method: MLq | None = None,
    link: str | None = None,
    offset: Any = None,
    trials: Any = None,
    dispersion: str | Mapping[str, str] | None = None,
    inflation: str | None = None,
    weights: Any = None,
    counts: Any = None,
    entry: Any = None,
    cluster: Any = None,
    intercept: bool = True,
    n_jobs: int | None = None,
) -> Regression:
    """Fit a regression to the bulk of the rows, and find those that do not belong.

    Parameters
    ----------
    formula : str or array-like
        Such as ``"y ~ log(x) + C(group) * z + offset(log(days))"``, or the response itself.
        A censored one is ``Surv(time, event)``, where 1 marks a failure, or
        ``Intervals(low, high)``.
    data : data frame, dict or array-like
        The formula's columns, or the predictors with one row a case. Rows with a missing value
        are skipped and counted. Dask frames and arrays are fitted on their scheduler.
    family : str or Inflated
        ``"normal"``, ``"student_t"``, ``"gumbel"`` or ``"gev"``; with a log link
        ``"exponential"``, ``"gamma"``, ``"inverse_gaussian"``, ``"weibull"``, ``"lognormal"``,
        ``"loglogistic"``, ``"poisson"`` or ``"negative_binomial"``; or with a logit link
        ``"binomial"`` or ``"beta"``. ``Inflated(family)`` adds extra zeros to one with a log link.
    method : MLq, optional
        By default ``MLq()``, which sets junk aside and keeps real tails.
    link : str, optional
        In place of the family's own: ``"identity"``, ``"log"`` or ``"inverse"``; for a share,
        ``"logit"``, ``"probit"``, ``"cloglog"``, ``"log"`` or ``"identity"``.
    offset, trials : number, array-like or column name, optional
        A known part of the linear predictor, and a binomial's number of trials.
    dispersion : str or dict, optional
        A formula such as ``"~ group"`` for the log of the family's scale or shape, or one for each
        of several parameters by name.
    inflation : str, optional
        A formula for the logit of the share of extra zeros, in an `Inflated` family.
    weights, counts : array-like or column name, optional
        Sampling weights, whose scale changes nothing, and how often each row occurs.
    entry : number, array-like or column name, optional
        The value from which each row was watched; one that had ended sooner would be unknown.
        ``Surv(entry, time, event)`` says the same.
    cluster : array-like or column name, optional
        Labels of groups whose rows may be alike. Errors, tests and the bootstrap allow for that.
    intercept : bool
        Whether to add one to arrays. A formula has one unless it says ``- 1``.
    n_jobs : int, optional
        Threads for large inputs; by default one a core.

    Returns
    -------
    Regression
        The coefficients with their errors, the outliers, and predictions.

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
    response, method, threads = Response.named(family), _checked(method), thread_count(n_jobs)
    if trials is not None and not response.has_trials:
        raise ValueError(
            f"{say('trials', '--trials')} belongs to {option('family', 'binomial')}; leave it out."
        )
    if isinstance(formula, str) and not intercept:
        raise ValueError("In a formula, leave out the intercept with '- 1'.")
    caller, options = sys._getframe(1), RowOptions(offset, trials, counts, weights, entry, cluster)
    relink = response.relinked(link)
    scope, others = (
        ChainMap(caller.f_locals, caller.f_globals),
        _others(formula, dispersion, inflation, response),
    )
    with np.errstate(all="ignore"), stage("Fitting"):
        recipes, source = read_regression(
            [formula, *others.values()],
            data,
            scope,
            response.family,
            options,
            intercept=intercept,
            threads=threads,
        )
        by_parameter = dict(zip(others, recipes[1:], strict=True))
        columns = _columns([recipes[0], *map(by_parameter.get, response.others)])
        result = Regression(
            fit_linear(bind(source, columns, response, method, relink)), recipes, options
        )
    warn_of(result.notes)
    return result


def _checked(method: Any) -> MLq:
    if method is not None and not isinstance(method, MLq):
        raise TypeError(f"Regression takes method=steadyfit.MLq(...), not {method!r}.")
    method = method or MLq()
    if isinstance(method.q, str) and method.q != "auto":
        raise ValueError(
            f"{option('q', method.q)} is for one variable. Use {option('q', 'auto')} or a number."
        )
    return method


def _others(formula: Any, dispersion: Any, inflation: Any, response: Response) -> dict[str, str]:
    """Return a whole formula for each other parameter that has one, in the family's order."""
    if inflation is not None and not response.inflated:
        raise ValueError(
            f"{option('inflation')} needs a family with extra zeros, such as "
            f"""{say("Inflated('poisson')", "--family inflated_poisson")}."""
        )
    if dispersion is not None and len(response.others) <= response.inflated:
        raise ValueError(
            f"The {response.family.name} family has no scale or shape. Leave out dispersion."
        )
    given = dict(dispersion) if isinstance(dispersion, Mapping) else {}
    if not (dispersion is None or isinstance(dispersion, Mapping)):
        given[response.others[0]] = dispersion
    if inflation is not None:
        given[INFLATION] = inflation
    for name, text in given.items():
        if name not in response.others:
            raise ValueError(unknown_name("parameter", name, response.others))
        if not (isinstance(formula, str) and isinstance(text, str) and text.strip()[:1] == "~"):
            raise ValueError(
                f"{INFLATION if name == INFLATION else 'dispersion'} is a formula such as "
                f"'~ group' beside one for the mean, not {text!r}."
            )
    return {n: formula.partition("~")[0] + given[n] for n in response.others if n in given}


def _columns(recipes: list[Recipe | None]) -> list[Columns]:
    """Return where each predictor's columns stand; one that has no recipe has none."""
    found: list[Columns] = []
    before = 0
    for recipe in recipes:
        names, terms = (recipe.names, recipe.terms) if recipe else ([], {})
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise DataError(f"Two coefficients would be called {twice!r}. Rename that column.")
        if found and recipe and names[:1] != ["Intercept"]:
            raise ValueError("The formula for a dispersion needs its intercept. Leave out '- 1'.")
        found.append(Columns(names, terms, slice(before, before + len(names))))
        before += len(names)
    return found
