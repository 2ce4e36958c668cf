"""A result as one self-contained web page."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from steadyfit.comparison import Ranking
from steadyfit.multivariate import MultivariateFit
from steadyfit.numerics import Array
from steadyfit.plots.panels import not_a_result
from steadyfit.regression import Regression
from steadyfit.report import groups, multivariate, regression, sample
from steadyfit.report.page import Page, Setting
from steadyfit.results.fit import Fit
from steadyfit.results.fits import Fits

__all__ = ["render"]


def render(
    result: Any,
    *,
    title: str | None = None,
    source: str | None = None,
    variable: str | None = None,
    lines: Callable[[Array], Any] | None = None,
    unit: str = "line",
    quantiles: Sequence[float] = (),
) -> str:
    """Return the report on a result as HTML: the finding, tables, plots and flagged rows.

    Parameters
    ----------
    result : Fit, Fits, Ranking, Regression or MultivariateFit
    title : str, optional
        The page's heading.
    source : str, optional
        A sentence on where the data came from.
    variable : str, optional
        The name of the column that was fitted, or of a regression's response.
    lines : callable, optional
        Maps an array of row indices to their places in the file.
    unit : str
        What those places are called.
    quantiles : sequence of float
        Probabilities whose quantiles get a table; not for a regression or a multivariate fit.
    """
    shares = np.ravel(np.asarray(quantiles, dtype=float))
    if not ((shares > 0) & (shares < 1)).all():
        raise ValueError(f"A quantile's probability must lie between 0 and 1, not {quantiles!r}.")
    if len(shares) and isinstance(result, Regression | MultivariateFit):
        raise ValueError("Quantiles belong to a fit of one column. Leave them out.")
    return page_of(result, Setting(variable, lines, unit, shares.tolist())).html(title, source)


def input_files(result: Any) -> tuple[str, ...]:
    """Return the files from which a result reads its rows."""
    fit = result.best if isinstance(result, Ranking) else result
    return fit._rows.files if isinstance(fit, Fit) else ()


@np.errstate(all="ignore")
def page_of(result: Any, setting: Setting) -> Page:
    match result:
        case Fit():
            return sample.of_fit(result, setting)
        case Ranking():
            return sample.of_ranking(result, setting)
        case Fits():
            return groups.of_groups(result, setting)
        case Regression():
            return regression.of_regression(result, setting)
        case MultivariateFit():
            return multivariate.of_table(result, setting)
    raise not_a_result(result)
