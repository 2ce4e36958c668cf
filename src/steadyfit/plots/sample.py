"""Plots of one sample beside its fit."""

import numpy as np
from matplotlib.axes import Axes

from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import histogram, style, turnbull
from steadyfit.plots.view import View
from steadyfit.plots.window import Window
from steadyfit.results.fit import Fit, quietly
from steadyfit.results.weights import row_weights

_MOST_POINTS, _MOST_MARKED = 600, 45


@quietly
def density(
    fit: Fit, *, ax: Axes | None = None, variable: str | None = None, log: bool | None = None
) -> Axes:
    """Draw the fit over a histogram of the data, with the plain MLE beside it.

    Censored or binned rows have no histogram, so their distribution function is drawn.

    Parameters
    ----------
    variable : str, optional
        What the values are, for the axis.
    log : bool, optional
        Whether the axis of values is logarithmic. By default it is if the bulk is very skewed.
    """
    view = View.of(fit)
    window, ax = view.window(log), style.axes(ax)
    draw = _draw_distribution if view.has_intervals else _draw_histogram
    height = draw(ax, view, window)
    return style.finish(ax, "The fit over the data", window.name(variable or "value"), height)


def _draw_histogram(ax: Axes, view: View, window: Window) -> str:
    fit, kept = view.fit, view.described
    bulk = Window.around(view.x[kept], view.counts[kept], window.log)
    edges = histogram.bin_edges(window, bulk, fit.n, *view.lattice)
    table, frame = view.tally(edges), Window(edges[0], edges[-1], window.log).padded(0.05)
    stepped = view.discrete or ("resolution" in fit.tuning and len(edges) < _MOST_MARKED)
    cuts = edges if stepped else frame.grid(500)
    places = frame.forward(cuts)
    middles = frame.back((places[1:] + places[:-1]) / 2)
    per_bin = np.diff(frame.forward(edges[:2])) / np.diff(places)

    def curve(theta: Array | None, n: float) -> Array:
        shares = view.cdf(cuts, theta)
        # The line stops where the family's values do.
        left, right = shares[:-1], shares[1:]
        possible = (right > 0) & (left < 1) if stepped else (left > 0) & (right < 1)
        return np.where(possible, n * per_bin * np.diff(shares), np.nan)

    fitted = curve(None, view.counts[kept].sum())
    top = histogram.draw_bars(ax, frame, edges, table, np.nan_to_num(fitted).max())
    look = style.THIN | {"marker": "o", "ms": 4} if len(cuts) < _MOST_MARKED else style.FITTED
    ax.plot(middles, fitted, label=f"{fit.family} fit", **look)
    if (theta := view.plain) is not None:
        plain = curve(theta, fit._data.batch.n[0])
        lost = "" if np.nan_to_num(plain).max() > 0.01 * top else " (far off)"
        ax.plot(middles, plain, label=f"plain MLE{lost}", **style.PLAIN)
    frame.apply(ax, "x", whole=view.discrete)
    histogram.mark_ends(ax, table, view.range)
    return "number of values"


def _observed_distribution(view: View) -> tuple[Array, Array]:
    """Return the distribution function of the intervals that the fit describes."""
    low, high, counts = view.intervals(with_outliers=view.fit.q >= 1)
    # An interval of counts includes its lower end.
    return turnbull.distribution(low - view.discrete, high, counts)


def _draw_distribution(ax: Axes, view: View, window: Window) -> str:
    cuts, shares = _observed_distribution(view)
    frame = window.padded()
    ax.plot(cuts, shares, label="data", zorder=3, **style.dots(len(cuts)))
    grid = frame.grid(500)
    ax.plot(grid, view.cdf(grid), label=f"{view.fit.family} fit", **style.FITTED)
    if (theta := view.plain) is not None:
        ax.plot(grid, view.cdf(grid, theta), label="plain MLE", **style.PLAIN)
    frame.apply(ax, "x", whole=view.discrete)
    Window(0, min(1.5 * shares.max(initial=0.0), 1.0) or 1.0).padded(0.03).apply(ax, "y")
    _mark_ends(ax, view, frame, (0.12, 0.12))
    return "share at or below"


def _mark_ends(ax: Axes, view: View, frame: Window, along: tuple[float, float]) -> None:
    histogram.mark_ends(ax, view.tally(np.array([frame.low, frame.high])), view.range, along)


@quietly
def qq(
    fit: Fit, *, ax: Axes | None = None, variable: str | None = None, log: bool | None = None
) -> Axes:
    """Draw the data's quantiles against the fit's. The options are those of `density`.

    Outliers that the fit set aside take no rank, so they do not bend the line of the others.
    They are drawn above or below its ends.
    """
    view = View.of(fit)
    frame, ax = view.window(log).padded(0.13), style.axes(ax)
    shares, observed = _quantile_pairs(view)
    below, above = _cut_off(view)
    expected = view.quantile(below + shares * (1 - below - above))
    across = Window.around(expected, log=frame.log).admitting(expected, 1.0).padded(0.08)
    line = across.padded(-0.06).grid(2)
    points = np.unique(np.c_[expected, observed][frame.holds(observed)], axis=0)
    ax.plot(*points.T, label="data", zorder=3, **style.dots(len(points)))
    ax.plot(line, line, label="perfect fit", **style.THIN)
    apart = _thinned(view.x[~view.described & frame.holds(view.x)])
    ends = across.padded(-0.035).grid(2)
    if len(apart):
        beside = np.where(apart < view.quantile(np.array([0.5])), *ends)
        ax.plot(beside, apart, label="outliers", **style.crosses(len(apart)))
    across.apply(ax, "x", whole=view.discrete)
    frame.apply(ax, "y", whole=view.discrete)
    table = view.tally(np.array([frame.low, frame.high]))
    histogram.mark_ends(ax, table, view.range, (0.04, 0.96), ("bottom", "top"))
    expected_name = frame.name(f"quantile of the {fit.family} fit")
    return style.finish(ax, "Q–Q plot", expected_name, variable or "value")


def _cut_off(view: View) -> tuple[float, float]:
    """Return the shares of the fit's own tails that would be set aside as outliers."""
    fit = view.fit
    if view.described.all():
        return 0.0, 0.0
    family, theta, (low, high) = fit._model.family, fit._fit.theta, fit._cutoffs
    tails = np.nan_to_num([family.cdf(low - view.discrete, theta), family.sf(high, theta)])
    return float(tails[0, 0]), float(tails[1, 0])


def _quantile_pairs(view: View) -> tuple[Array, Array]:
    """Return probabilities, and the data's quantiles at them."""
    if view.has_intervals:
        cuts, shares = _observed_distribution(view)
        rises = np.diff(shares, prepend=0.0)
        # An exact value stands in the middle of its step; the end of a bin stands at the top.
        low, high, _ = view.intervals(with_outliers=True)
        exact = np.isin(cuts, low[low == high]) | view.discrete
        shares = shares - exact * rises / 2
        inside = (rises > 1e-5) & (shares < 1 - 1e-5) & (shares > 0)
        return shares[inside], cuts[inside]
    x, running = view.x[view.described], view.counts[view.described].cumsum()
    n, special = running[-1], scipy_special()
    if n <= _MOST_POINTS:
        shares = np.arange(0.5, round(n)) / n
    else:
        reach = -special.ndtri(0.5 / n)
        shares = special.ndtr(np.linspace(-reach, reach, _MOST_POINTS // 2))
    return shares, x[np.searchsorted(running, shares * n).clip(max=len(x) - 1)]


def _thinned(x: Array) -> Array:
    """Return no more distinct values than can be seen: some from all over, and the outermost."""
    x = np.unique(x)
    return np.unique(np.r_[x[:30], x[:: 1 + len(x) // _MOST_POINTS], x[-30:]])


@quietly
def weights(
    fit: Fit, *, ax: Axes | None = None, variable: str | None = None, log: bool | None = None
) -> Axes:
    """Draw how much say each value had in the fit. The options are those of `density`."""
    view = View.of(fit)
    frame, ax = view.window(log).padded(), style.axes(ax)

    def weigh(x: Array) -> Array:
        return row_weights(fit._estimator, fit._data, fit._fit, x[None])[0]

    kept, apart = (
        _thinned(view.x[part & frame.holds(view.x)]) for part in (~view.flagged, view.flagged)
    )
    ax.plot(kept, weigh(kept), label="data", zorder=3, **style.dots(len(kept)))
    if len(apart):
        ax.plot(apart, weigh(apart), label="outliers", zorder=3, **style.crosses(len(apart)))
    # A Hellinger weight depends on the neighbouring rows, so it has no meaning between them.
    if not np.isnan(fit.q):
        grid = np.unique(frame.grid(400).round()) if view.discrete else frame.grid(400)
        curve = weigh(grid)
        ax.plot(grid, np.where(curve > 0, curve, np.nan), **style.THIN)
    frame.apply(ax, "x", whole=view.discrete)
    Window(0, 1).padded(0.05).apply(ax, "y")
    _mark_ends(ax, view, frame, (0.12, 0.12))
    return style.finish(
        ax, "Each value's say in the fit", frame.name(variable or "value"), "weight"
    )
