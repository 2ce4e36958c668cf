"""Plots of a fitted curve."""

import functools

import numpy as np
from matplotlib.axes import Axes

from steadyfit.plots import blocks, style
from steadyfit.plots.scatter import Cloud
from steadyfit.plots.subjects import FittedCurve, Subject, require
from steadyfit.plots.window import Window

GROUPS_DRAWN = 12


def fitted_curve(
    fit: FittedCurve,
    *,
    ax: Axes | None = None,
    variable: str | None = None,
    log: bool | None = None,
) -> Axes:
    """Draw the rows, the curve, and its 95% confidence and prediction bands.

    With several predictors, draw each row's response against its fitted value.

    Parameters
    ----------
    fit : CurveFit
        The fitted curve.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the response is, for the axis.
    log : bool, optional
        Whether the axis of x is logarithmic. By default it is if x is very skewed.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.curve_fit("power_law", [1, 2, 3, 4, 5], [3.1, 11.8, 27.2, 47.9, 75.3])
    >>> sf.plots.fitted_curve(fit, variable="area").get_ylabel()
    'area'
    """
    require(fit, Subject.CURVE)
    return draw(fit, variable, log, "The curve over the data", ax=ax)


@np.errstate(all="ignore")
def draw(
    fit: FittedCurve, variable: str | None, log: bool | None, title: str, *, ax: Axes | None
) -> Axes:
    ax, (cloud, across, name) = style.axes(ax), _cloud(fit, blocks.response, log)
    # The top of a peak is far from the bulk of the rows, yet it is what the plot is for.
    up = Window.around(cloud.bulk[1]).admitting(cloud.bulk[1], 1e300)
    up = up.admitting(cloud.outliers[1], 1.0).padded(0.13)
    cloud.draw(ax, across.padded(), up)
    x = across.grid(400)
    if not is_a_line(fit):
        ax.plot(x, x, label="the fit", **style.THIN)
        return style.finish(ax, title, name, variable or "y")
    sure = fit.predict(x, interval="confidence")
    bands = [sure] if fit.has_sigma else [sure, fit.predict(x, interval="prediction")]
    for band, alpha, label in zip(bands, (0.3, 0.1), ("95% bands", None), strict=False):
        ax.fill_between(x, band.low, band.high, color=style.BLUE, alpha=alpha, lw=0, label=label)
    ax.plot(x, sure.value, label="the fit", **style.THIN)
    return style.finish(ax, title, name, variable or "y")


@np.errstate(all="ignore")
def residuals(fit: FittedCurve, log: bool | None, *, ax: Axes | None) -> Axes:
    ax, (cloud, across, name) = style.axes(ax), _cloud(fit, fit.band.standardised, log)
    up = cloud.residual_window().admitting(cloud.outliers[1], 1.0)
    cloud.draw(ax, across.padded(), up.padded(0.13))
    ax.axhline(0, **style.THIN)
    return style.finish(ax, "Residuals", name, "standardized residual")


def _cloud(fit: FittedCurve, up: blocks.Column, log: bool | None) -> tuple[Cloud, Window, str]:
    """Return the rows against x, or against the fitted values if x is more than one column."""
    line = is_a_line(fit)
    cloud = Cloud.of(
        fit,
        functools.partial(blocks.predictor, 0) if line else fit.band.heights,
        up,
        fit.band.standardised,
    )
    across = cloud.window(0, log).admitting(cloud.bulk[0], 1e6)
    return cloud, across, across.name(fit.band.curve.predictor if line else "fitted value")


def is_a_line(fit: FittedCurve) -> bool:
    return fit.band.curve.flat and fit.band.curve.whole is None
