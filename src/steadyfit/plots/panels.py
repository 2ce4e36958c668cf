"""Which plots suit each kind of result, and all of them in one figure."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from steadyfit.display import group_name, plural
from steadyfit.inference.status import Status
from steadyfit.plots import (
    curve,
    many,
    multivariate,
    path,
    regression,
    sample,
    style,
    table,
)
from steadyfit.plots.subjects import (
    ComparedMeans,
    FittedCurve,
    GroupFits,
    LinearFit,
    NormalFit,
    SampleFit,
    Shown,
    Subject,
    free_parameters,
    subject_of,
)
from steadyfit.plots.view import record_of


class Panel(NamedTuple):
    draw: Callable[..., Axes]  # takes ``ax=``
    caption: str  # how to read it


def panels(result: Any, variable: str | None = None, log: bool | None = None) -> list[Panel]:
    """Return the useful plots of a result, the most telling first."""
    match subject_of(result):
        case Subject.SAMPLE:
            return _of_fit(result, variable, log)
        case Subject.RANKING:
            caption = "The data cannot tell the families marked in blue from the best."
            ranks = Panel(partial(many.ranking, result), caption)
            return [ranks, *_of_fit(result.best, variable, log)[:3]]
        case Subject.GROUPS:
            return _of_groups(result)
        case Subject.REGRESSION:
            return _of_regression(result, variable)
        case Subject.MULTIVARIATE:
            return _of_multivariate(result)
        case Subject.CURVE:
            return _of_curve(result, variable, log)
        case Subject.CURVES:
            return [
                Panel(
                    partial(curve.draw, fit, variable, log, group_name(key)), fit.describe_noise()
                )
                for key, fit in [*result.curves.items()][: curve.GROUPS_DRAWN]
            ]
        case Subject.TABLE:
            caption = "If the model suits the rows, the bars follow the line."
            scores = Panel(partial(table.scores, result), caption)
            if not hasattr(result, "mixture") or len(result.columns) < 2:
                return [scores]
            caption = "Each ellipse should hold nearly all of one cluster of rows."
            return [Panel(partial(multivariate.clusters, result), caption), scores]
        case Subject.TEST:
            return _of_test(result, variable, log)


def describe_status(result: Shown) -> str:
    """Return the doubt that heads a figure or a page; empty if there is none."""
    if isinstance(result.status, str):
        return "" if result.status == Status.OK.label else f"Status: {result.status}"
    count = np.count_nonzero(result.status != Status.OK.label)
    groups = plural(len(result.status), "group")
    return f"Status: not ok in {count:,} of {groups}" if count else ""


def overview(
    result: Any,
    *,
    variable: str | None = None,
    log: bool | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw the useful plots of any result together; ``result.plot()`` calls this.

    Parameters
    ----------
    result : result
        What `fit`, `fit_many`, `compare`, `regress`, `curve_fit` or `location_test` returned.
    variable : str, optional
        What the values are, for the axis.
    log : bool, optional
        Whether the axis of values is logarithmic. By default it is if the bulk is very skewed.
    figure : matplotlib.figure.Figure, optional
        An empty figure to draw on. By default pyplot makes one.

    Returns
    -------
    matplotlib.figure.Figure
        The plots, under the result's status unless that is ``"ok"``.

    Examples
    --------
    >>> import steadyfit as sf
    >>> figure = sf.plots.overview(sf.fit(sf.datasets.newcomb(), "normal"))
    >>> figure.axes[0].get_title("left")
    'The fit over the data'
    """
    chosen = panels(result, variable, log)
    columns = len(chosen) if len(chosen) <= 3 else 2 if len(chosen) == 4 else 3
    rows = math.ceil(len(chosen) / columns)
    if figure is None:
        from matplotlib import pyplot

        size = columns * style.PANEL[0], rows * style.PANEL[1]
        layout = ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1)
        figure = pyplot.figure(figsize=size, layout=layout)
    for place, panel in enumerate(chosen, 1):
        panel.draw(ax=figure.add_subplot(rows, columns, place))
    if status := describe_status(result):
        heading = f"{status}. See the result's notes."
        figure.suptitle(heading, x=0.01, ha="left", size=10.5, weight="bold", color=style.RUST)
    return figure


def _of_fit(fit: SampleFit, variable: str | None, log: bool | None) -> list[Panel]:
    record = record_of(fit)
    censored = record is not None and any(record.kinds()[1:3])
    captions = {
        sample.density: "The solid line is the fit, which should follow the data. Any dashed line "
        "is the plain maximum-likelihood fit, in which outliers count in full."
        + " A tick marks where a censored row was last seen."
        * censored,
        sample.qq: "Points near the line mean that the family suits the data. A steady bend means "
        "that its shape is wrong." + _on_the_tail(fit.status),
    }
    # At q = 1 a row has all its say or none, and the other plots show which.
    if fit.q != 1:
        captions[sample.weights] = (
            "A value with weight 1 counts in full, and one with 0 not at all."
        )
    found = [
        Panel(partial(draw, fit, variable=variable, log=log), caption)
        for draw, caption in captions.items()
    ]
    if not (fit.method.sets_aside or fit.q == 1 or math.isnan(fit.q) or hasattr(fit, "components")):
        caption = "Where the line is level, the result does not hang on the choice of q."
        found.append(Panel(partial(path.along_q, fit), caption))
    return found


def _on_the_tail(status: str) -> str:
    kept = " The far rows that are not marked as outliers are the long tail, which was kept."
    return kept if status == Status.LONG_TAIL.label else ""


def _of_test(test: ComparedMeans, variable: str | None, log: bool | None) -> list[Panel]:
    return [
        panel
        for name, fit in test.fits.items()
        for panel in _of_fit(fit, f"{variable}: {name}" if variable else name, log)[:2]
    ]


def _of_groups(fits: GroupFits) -> list[Panel]:
    found = [
        Panel(partial(many.groups, fits, name), f"Each group's {name}, with its 95% interval.")
        for name in free_parameters(fits.estimator)
    ]
    if fits.n_outliers.any():
        caption = "The share of each group's values that was taken for junk."
        found.append(Panel(partial(many.group_outliers, fits), caption))
    return found


def _of_regression(fit: LinearFit, variable: str | None) -> list[Panel]:
    caption = "If the family suits the lifetimes, the failures follow the line."
    return [
        Panel(
            partial(regression.observed, fit, variable=variable),
            "The nearer the points are to the line, the more the model explains.",
        ),
        Panel(
            partial(regression.residuals, fit),
            "The points should form an even band. A curve or a funnel means that the model "
            "misses something." + _on_the_tail(fit.status),
        ),
        Panel(
            partial(regression.leverage, fit),
            "Rows on the right have unusual predictors. Outliers there would pull a plain fit "
            "the most.",
        ),
        *[Panel(partial(regression.lifetimes, fit), caption)] * regression.has_lifetimes(fit),
    ]


def _of_curve(fit: FittedCurve, variable: str | None, log: bool | None) -> list[Panel]:
    caption = "The nearer the points are to the line, the more the curve explains."
    if curve.is_a_line(fit):
        caption = "The dark band shows how unsure the curve is."
        caption += " The pale one should hold 95% of new rows." * (not fit.has_sigma)
    return [
        Panel(partial(curve.fitted_curve, fit, variable=variable, log=log), caption),
        Panel(
            partial(curve.residuals, fit, log),
            "The points should form an even band. A wave means that the curve misses something.",
        ),
    ]


def _of_multivariate(fit: NormalFit) -> list[Panel]:
    caption = "The solid ellipse should hold 95% of the bulk. Outliers are judged on all columns."
    return [
        *(
            Panel(partial(multivariate.ellipses, fit, pair), caption)
            for pair in multivariate.strongest_pairs(fit, 3)
        ),
        Panel(
            partial(multivariate.distances, fit),
            "If the bulk is normal, the bars follow the line." + _on_the_tail(fit.status),
        ),
    ]
