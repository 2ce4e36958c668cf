"""Plots of a regression's rows."""

import functools
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.scatter import SAMPLE_SIZE, Cloud
from steadyfit.plots.window import Window
from steadyfit.regression import Regression, per_row
from steadyfit.regression.design import USED, Block, constant_chance
from steadyfit.regression.estimator import Fitted
from steadyfit.results.fit import quietly

Column = Callable[[Fitted, Block], Array]


@quietly
def leverage(fit: Regression, *, ax: Axes | None = None) -> Axes:
    """Draw standardized residuals against leverage; dotted lines are the limits for outliers."""
    return _residuals(fit, ax, per_row.leverages, "Residuals against leverage", "leverage")


@quietly
def residuals(fit: Regression, *, ax: Axes | None = None) -> Axes:
    """Draw standardized residuals against fitted values."""
    title = "Residuals against fitted values"
    return _residuals(fit, ax, per_row.fitted_means, title, "fitted value")


@quietly
def observed(fit: Regression, *, ax: Axes | None = None, variable: str | None = None) -> Axes:
    """Draw each row's response against its fitted value."""
    ax, cloud = style.axes(ax), _cloud(fit, per_row.fitted_means, _response)
    up = cloud.window(1, None).padded(0.13)
    across = cloud.window(0, up.log).padded()
    cloud.draw(ax, across, up)
    ax.plot(across.grid(2), across.grid(2), label="the fit", **style.THIN)
    title = "Observed against fitted values"
    return style.finish(ax, title, across.name("fitted value"), variable or "observed value")


def _residuals(fit: Regression, ax: Axes | None, column: Column, title: str, name: str) -> Axes:
    ax, cloud = style.axes(ax), _cloud(fit, column, per_row.standardised)
    across = cloud.window(0, None)
    if column is per_row.leverages and not across.holds(cloud.outliers[0]).all():
        # Outliers of high leverage are what this plot is for, and a log axis makes room for them.
        across = cloud.window(0, True)
    across = across.padded()
    up = Window(-fit.cutoff, fit.cutoff).admitting(cloud.outliers[1], 1.0).padded(0.13)
    cloud.draw(ax, across, up)
    ax.axhline(0, **style.THIN)
    ax.axhline(fit.cutoff, label="limit for outliers", **style.GUIDE)
    ax.axhline(-fit.cutoff, **style.GUIDE)
    return style.finish(ax, title, across.name(name), "standardized residual")


def _cloud(fit: Regression, x: Column, y: Column) -> Cloud:
    measure = functools.partial(_measure, fit._fit, fit.cutoff, x, y)
    sample = fit._design.sample(functools.partial(constant_chance, SAMPLE_SIZE / fit._n_used))
    return Cloud.of(fit._design.total, measure, measure(sample))


def _response(fit: Fitted, block: Block) -> Array:
    return np.where(block.kind == USED, block.observed, np.nan)


def _measure(fit: Fitted, cutoff: float, x: Column, y: Column, block: Block) -> Array:
    size = np.abs(per_row.standardised(fit, block))
    return np.c_[x(fit, block), y(fit, block), block.kind == USED, np.where(size > cutoff, size, 0)]
