"""Plots of a regression's rows."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadyfit.data.block import Block
from steadyfit.models.linear.surface import Surface
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import blocks, style
from steadyfit.plots.scatter import Cloud
from steadyfit.plots.subjects import LinearFit, Subject, require
from steadyfit.plots.window import Window


@np.errstate(all="ignore")
def leverage(fit: LinearFit, *, ax: Axes | None = None) -> Axes:
    """Draw standardized residuals against leverage.

    If there are outliers, dotted lines mark a size that no other row exceeds.

    Parameters
    ----------
    fit : Regression
        The fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 7, 8.8]})
    >>> sf.plots.leverage(fit).get_xlabel()
    'leverage'
    """
    require(fit, Subject.REGRESSION)
    cloud = Cloud.of(fit, fit.surface.leverages, _scores(fit), fit.surface.sizes)
    across = cloud.window(0, None)
    if (cloud.outliers[0] > across.high).any() or (cloud.bulk[0] > across.high).any():
        # Rows of high leverage are what this plot is for, and a log axis makes room for them.
        across = cloud.window(0, True)
    return _residuals(fit, style.axes(ax), cloud, across, "Residuals against leverage", "leverage")


@np.errstate(all="ignore")
def residuals(fit: LinearFit, *, ax: Axes | None = None) -> Axes:
    """Draw standardized residuals against fitted values.

    If there are outliers, dotted lines mark a size that no other row exceeds.

    Parameters
    ----------
    fit : Regression
        The fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 7, 8.8]})
    >>> sf.plots.residuals(fit).get_ylabel()
    'standardized residual'
    """
    require(fit, Subject.REGRESSION)
    cloud = Cloud.of(fit, fit.surface.means, _scores(fit), fit.surface.sizes)
    title = "Residuals against fitted values"
    return _residuals(fit, style.axes(ax), cloud, cloud.window(0, None), title, _fitted(fit))


@np.errstate(all="ignore")
def observed(fit: LinearFit, *, ax: Axes | None = None, variable: str | None = None) -> Axes:
    """Draw each row's response against its fitted value.

    Parameters
    ----------
    fit : Regression
        The fitted model.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the values are, for the axis.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.regress("y ~ x", {"x": [0, 1, 2, 3, 4], "y": [1.1, 2.9, 5.2, 7, 8.8]})
    >>> sf.plots.observed(fit, variable="y").get_ylabel()
    'y'
    """
    require(fit, Subject.REGRESSION)
    ax, cloud = style.axes(ax), Cloud.of(fit, fit.surface.means, blocks.response, fit.surface.sizes)
    up = cloud.window(1, None).padded(0.13)
    across = cloud.window(0, up.log).padded()
    _draw(fit, cloud, ax, across, up)
    ax.plot(across.grid(2), across.grid(2), label="the fit", **style.THIN)
    title = "Observed against fitted values"
    return style.finish(ax, title, across.name(_fitted(fit)), variable or "observed value")


@np.errstate(all="ignore")
def lifetimes(fit: LinearFit, *, ax: Axes | None = None) -> Axes:
    """Draw the failures' standardized residuals against where Kaplan and Meier place them.

    Right-censored rows count as at risk up to their limits. Outliers are left out.

    Parameters
    ----------
    fit : Regression
        The fitted model, of a continuous response that is exact or right-censored.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> rows = {"x": [0, 1, 2, 3, 4], "t": [2, 1, 6, 5, 9], "e": [1, 1, 1, 1, 0]}
    >>> sf.plots.lifetimes(sf.regress("Surv(t, e) ~ x", rows, "weibull")).get_ylabel()
    'standardized residual'
    """
    require(fit, Subject.REGRESSION)
    if not has_lifetimes(fit):
        raise ValueError("This plot is for a Surv response. Use plots.residuals.")
    table, flagged = blocks.sample(fit, functools.partial(_lifetime, fit.surface))
    table = table[~flagged]
    scores, ended, mass = table[np.lexsort((-table[:, 1], table[:, 0]))].T
    hazards = ended * mass / mass[::-1].cumsum()[::-1]
    lasting = np.cumprod(1 - hazards)
    places = -scipy_special().ndtri((lasting + np.append(1.0, lasting[:-1])) / 2)[ended > 0]
    ax, ends = style.axes(ax), [places.min(initial=-1.0), places.max(initial=1.0)]
    ax.plot(places, scores[ended > 0], label="failures", **style.dots(len(places)))
    ax.plot(ends, ends, label="the fit", **style.THIN)
    return style.finish(ax, "Probability plot", "expected residual", "standardized residual")


def has_lifetimes(fit: LinearFit) -> bool:
    """Return whether the response has limits, and no row is censored but on the right."""
    kinds = fit.core.model.censoring
    return kinds is not None and not (kinds.left or kinds.interval)


def _lifetime(surface: Surface, block: Block) -> Array:
    return np.c_[surface.at_limits(block), ~block.censored, block.counts * block.weights]


def _residuals(
    fit: LinearFit, ax: Axes, cloud: Cloud, across: Window, title: str, name: str
) -> Axes:
    up = cloud.residual_window()
    # The points are only a sample of the rows, while no kept row exceeds the cutoff.
    up = up.admitting(np.array([-fit.cutoff, fit.cutoff]), 0.5)
    up = up.admitting(cloud.outliers[1], 1.0).padded(0.13)
    _draw(fit, cloud, ax, across.padded(), up)
    ax.axhline(0, **style.THIN)
    limits = [limit for limit in (fit.cutoff, -fit.cutoff) if up.low < limit < up.high]
    if fit.n_outliers and limits:
        ends = across.padded()
        ax.hlines(limits, ends.low, ends.high, label="only outliers beyond", **style.GUIDE)
    return style.finish(ax, title, across.name(name), "standardized residual")


def _fitted(fit: LinearFit) -> str:
    quantity = fit.surface.response.declared.quantity
    return "fitted value" if quantity == "mean" else f"fitted {quantity}"


def _scores(fit: LinearFit) -> blocks.Column:
    return functools.partial(_score, fit.surface)


def _score(surface: Surface, block: Block) -> Array:
    """A row that is open on one side is drawn at its limit."""
    scores = surface.standardised(block)
    return (
        np.where(block.open_side != 0, surface.at_limits(block), scores)
        if len(block.limits)
        else scores
    )


def _side(block: Block) -> Array:
    return block.open_side


def _draw(fit: LinearFit, cloud: Cloud, ax: Axes, across: Window, up: Window) -> None:
    """Draw a censored row as a triangle that points toward its true value."""
    if not fit.surface.glm.censored:
        cloud.draw(ax, across, up)
        return
    sides, flagged = blocks.sample(fit, _side)
    sides, (x, y) = sides[~flagged, 0], cloud.bulk
    inside = across.holds(x) & up.holds(y)
    replace(cloud, bulk=cloud.bulk[:, (sides == 0) | ~inside]).draw(ax, across, up)
    look: dict[str, Any] = style.dots(len(x)) | {"mew": 0.8, "mfc": "none"}
    for side, marker, label in ((1, "^", "right-censored"), (-1, "v", "left-censored")):
        if (rows := inside & (sides == side)).any():
            look["marker"] = marker
            ax.plot(x[rows], y[rows], label=label, **look)
