"""Which plots suit each kind of result, and all of them in one figure."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from steadyfit.comparison import Ranking
from steadyfit.multivariate import MultivariateFit
from steadyfit.plots import many, multivariate, path, regression, sample, style
from steadyfit.regression import Regression
from steadyfit.results.fit import Fit
from steadyfit.results.fits import Fits


class Panel(NamedTuple):
    draw: Callable[..., Axes]  # takes ``ax=``
    caption: str  # how to read it


def panels(result: Any, variable: str | None = None, log: bool | None = None) -> list[Panel]:
    """Return the useful plots of a result, the most telling first."""
    match result:
        case Fit():
            return _of_fit(result, variable, log)
        case Ranking():
            caption = "The data cannot tell the families in the shaded band from the best."
            ranks = Panel(partial(many.ranking, result), caption)
            return [ranks, *_of_fit(result.best, variable, log)[:3]]
        case Fits():
            return _of_groups(result)
        case Regression():
            return _of_regression(result, variable)
        case MultivariateFit():
            return _of_table(result)
    raise not_a_result(result)


def not_a_result(result: Any) -> TypeError:
    return TypeError(
        "Pass the result of fit, fit_many, compare or regress, not an object of type "
        f"{type(result).__name__}."
    )


def overview(
    result: Any,
    *,
    variable: str | None = None,
    log: bool | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draw the useful plots of any result together; ``result.plot()`` calls this."""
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
    return figure


def _of_fit(fit: Fit, variable: str | None, log: bool | None) -> list[Panel]:
    captions = {
        sample.density: "The solid line is the fit, which should follow the data. A dashed line "
        "is the plain maximum-likelihood fit, in which every value counts in full.",
        sample.qq: "Points near the line mean that the family suits the data. A steady bend means "
        "that its shape is wrong.",
        sample.weights: "A value with weight 1 counts in full, and one with weight 0 not at all.",
    }
    found = [
        Panel(partial(draw, fit, variable=variable, log=log), caption)
        for draw, caption in captions.items()
    ]
    if not math.isnan(fit.q):
        caption = "Where the line is level, the result does not hang on the choice of q."
        found.append(Panel(partial(path.along_q, fit), caption))
    return found


def _of_groups(fits: Fits) -> list[Panel]:
    found = [
        Panel(partial(many.groups, fits, name), f"Each group's {name}, with its 95% interval.")
        for name in path.free_parameters(fits)
    ]
    if fits.n_outliers.any():
        caption = "The share of each group's values that is too extreme for its own fit."
        found.append(Panel(partial(many.group_outliers, fits), caption))
    return found


def _of_regression(fit: Regression, variable: str | None) -> list[Panel]:
    return [
        Panel(
            partial(regression.observed, fit, variable=variable),
            "The nearer the points are to the line, the more the model explains.",
        ),
        Panel(
            partial(regression.residuals, fit),
            "The points should form an even band. A curve or a funnel means that the model "
            "misses something.",
        ),
        Panel(
            partial(regression.leverage, fit),
            "Rows on the right have unusual predictors. Outliers there would pull a plain fit "
            "the most.",
        ),
    ]


def _of_table(fit: MultivariateFit) -> list[Panel]:
    caption = "The solid ellipse should hold 95% of the bulk. Outliers are judged on all columns."
    return [
        *(
            Panel(partial(multivariate.ellipses, fit, pair), caption)
            for pair in multivariate.strongest_pairs(fit, 3)
        ),
        Panel(
            partial(multivariate.distances, fit),
            "If the bulk is normal, the bars follow the line. Rows past the limit are outliers.",
        ),
    ]
