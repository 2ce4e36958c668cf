"""A result as one self-contained web page."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.numerics import Array
from steadyfit.plots.panels import describe_status
from steadyfit.plots.subjects import Subject, subject_of
from steadyfit.report import curve, groups, location, multivariate, regression, sample, table
from steadyfit.report.page import Page, Setting

__all__ = ["render"]

_PAGES: dict[Subject, Callable[[Any, Setting], Page]] = {
    Subject.SAMPLE: sample.of_fit,
    Subject.RANKING: sample.of_ranking,
    Subject.GROUPS: groups.of_groups,
    Subject.REGRESSION: regression.of_regression,
    Subject.MULTIVARIATE: multivariate.of_multivariate,
    Subject.CURVE: curve.of_curve,
    Subject.CURVES: curve.of_curves,
    Subject.TABLE: table.of_table,
    Subject.TEST: location.of_test,
}
_HAVE_QUANTILES = Subject.SAMPLE, Subject.RANKING, Subject.GROUPS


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
    result : result
        What `fit`, `fit_many`, `compare`, `regress`, `curve_fit` or `location_test` returned.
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
        Probabilities whose quantiles get a table; for a fit, a ranking or groups.

    Returns
    -------
    str
        One page, which has no scripts and loads nothing.

    Examples
    --------
    >>> import steadyfit as sf
    >>> "2 of the 66 values" in render(sf.fit(sf.datasets.newcomb(), "normal"))
    True
    """
    shares = np.ravel(np.asarray(quantiles, dtype=float))
    if not ((shares > 0) & (shares < 1)).all():
        raise ValueError(f"A quantile's probability must lie between 0 and 1, not {quantiles!r}.")
    if len(shares) and subject_of(result) not in _HAVE_QUANTILES:
        raise ValueError("Quantiles belong to a fit of one column. Leave them out.")
    return page_of(result, Setting(variable, lines, unit, shares.tolist())).html(title, source)


@np.errstate(all="ignore")
def page_of(result: Any, setting: Setting) -> Page:
    return replace(_PAGES[subject_of(result)](result, setting), status=describe_status(result))
