"""Plots of one sample beside its fit."""

import numpy as np
from matplotlib.axes import Axes

from steadyfit.families.blend import Blend
from steadyfit.inference.status import Status
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import histogram, mixture, style, turnbull
from steadyfit.plots.subjects import SampleFit
from steadyfit.plots.view import View
from steadyfit.plots.window import Window

_MOST_POINTS = 600


@np.errstate(all="ignore")
def density(
    fit: SampleFit, *, ax: Axes | None = None, variable: str | None = None, log: bool | None = None
) -> Axes:
    """Draw the fit over a histogram of the data, with the plain MLE beside it if that differs.

    Censored or binned rows have no histogram, so their distribution function is drawn.

    Parameters
    ----------
    fit : Fit
        The fit to one sample.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the values are, for the axis.
    log : bool, optional
        Whether the axis of values is logarithmic. By default it is if the bulk is very skewed.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(sf.datasets.newcomb(), "normal")
    >>> sf.plots.density(fit, variable="time").get_xlabel()
    'time'
    """
    view = View.of(fit)
    window, ax = view.window(log), style.axes(ax)
    draw = _draw_distribution if view.has_intervals else _draw_histogram
    if isinstance(blend := fit.core.spec.family, Blend) and not view.has_intervals:
        window, draw = mixture.window_of(view, blend, log), mixture.draw_components
    height = draw(ax, view, window)
    return style.finish(ax, "The fit over the data", window.name(variable or "value"), height)


def _draw_histogram(ax: Axes, view: View, window: Window) -> str:
    fit, kept = view.fit, view.described
    bulk = Window.around(view.x[kept], view.mass[kept], window.log)
    edges = histogram.bin_edges(window, bulk, fit.n, *view.lattice)
    table, frame = view.tally(edges), Window(edges[0], edges[-1], window.log).padded(0.05)
    stepped = view.discrete or ("resolution" in fit.tuning and len(edges) < histogram.MOST_MARKED)
    cuts = edges if stepped else frame.grid(500)
    middles, per_bin = histogram.cells(frame, edges, cuts)

    def curve(theta: Array | None, n: float) -> Array:
        shares = view.cdf(cuts, theta)
        # The line stops where the family's values do.
        left, right = shares[:-1], shares[1:]
        possible = (right > 0) & (left < 1) if stepped else (left > 0) & (right < 1)
        return np.where(possible, n * per_bin * np.diff(shares), np.nan)

    fitted = curve(None, view.mass[kept].sum())
    top = histogram.draw_bars(ax, frame, edges, table, np.nan_to_num(fitted).max())
    look = (
        style.THIN | {"marker": "o", "ms": 4} if len(cuts) < histogram.MOST_MARKED else style.FITTED
    )
    ax.plot(middles, fitted, label=f"{fit.family} fit", **look)
    if (theta := view.plain) is not None:
        plain = curve(theta, view.mass[np.isfinite(view.x)].sum())
        lost = "" if np.nan_to_num(plain).max() > 0.01 * top else " (far off)"
        ax.plot(middles, plain, label=f"plain MLE{lost}", **style.PLAIN)
    frame.apply(ax, "x", whole=view.discrete)
    histogram.mark_ends(ax, view.beyond(Window(edges[0], edges[-1])))
    return "weighted number of values" if view.weighted else "number of values"


def _observed_distribution(view: View) -> tuple[Array, Array]:
    """Return the distribution function of the intervals that the fit describes."""
    rows = view.described
    # An interval of counts includes its lower end.
    return turnbull.distribution(view.low[rows] - view.discrete, view.high[rows], view.mass[rows])


def _draw_distribution(ax: Axes, view: View, window: Window) -> str:
    (cuts, shares), frame = _observed_distribution(view), window.padded()
    censored = np.isinf(view.high - view.low)
    closed = view.described & ~censored
    seen = np.isin(cuts, np.r_[view.low[closed], view.high[closed]])
    if seen.any():
        ax.plot(cuts[seen], shares[seen], label="data", zorder=3, **style.dots(seen.sum()))
    if len(ends := thinned(view.recorded[view.described & censored])):
        heights = shares[np.searchsorted(cuts, ends, side="right") - 1]
        ax.plot(ends, heights, label="censored", zorder=3, **style.CENSORED)
    top = min(1.5 * shares.max(initial=0.0), 1.0) or 1.0
    if len(apart := thinned(view.recorded[~view.described & frame.holds(view.recorded)])):
        ax.plot(apart, 0 * apart, label="outliers", **style.crosses(len(apart)))
    grid = frame.grid(500)
    ax.plot(grid, view.cdf(grid), label=f"{view.fit.family} fit", **style.FITTED)
    if (theta := view.plain) is not None:
        ax.plot(grid, view.cdf(grid, theta), label="plain MLE", **style.PLAIN)
    frame.apply(ax, "x", whole=view.discrete)
    Window(0, top).padded(0.03).apply(ax, "y")
    histogram.mark_ends(ax, view.beyond(frame))
    return "weighted share at or below" if view.weighted else "share at or below"


@np.errstate(all="ignore")
def qq(
    fit: SampleFit, *, ax: Axes | None = None, variable: str | None = None, log: bool | None = None
) -> Axes:
    """Draw the data's quantiles against the fit's.

    Outliers that the fit set aside take no rank, so they do not bend the line of the others.
    They are drawn above or below its ends. A long tail that was kept does take its ranks.

    Parameters
    ----------
    fit : Fit
        The fit to one sample.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the values are, for the axis.
    log : bool, optional
        Whether the axis of values is logarithmic. By default it is if the bulk is very skewed.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(sf.datasets.newcomb(), "normal")
    >>> sf.plots.qq(fit).get_xlabel()
    'quantile of the normal fit'
    """
    view = View.of(fit)
    (shares, observed), window, ax = quantile_pairs(view), view.window(log), style.axes(ax)
    if fit.status == Status.LONG_TAIL.label:
        window = window.admitting(observed, 3.0)
    frame, expected = window.padded(0.13), view.quantile(shares)
    across = Window.around(expected, log=frame.log).admitting(expected, 1.0).padded(0.08)
    line = across.padded(-0.06).grid(2)
    points = np.unique(np.c_[expected, observed][frame.holds(observed)], axis=0)
    ax.plot(*points.T, label="data", zorder=3, **style.dots(len(points)))
    ax.plot(line, line, label="perfect fit", **style.THIN)
    apart = thinned(view.recorded[~view.described & frame.holds(view.recorded)])
    ends = across.padded(-0.035).grid(2)
    if len(apart):
        beside = np.where(apart < view.quantile(np.array([0.5])), *ends)
        ax.plot(beside, apart, label="outliers", **style.crosses(len(apart)))
    across.apply(ax, "x", whole=view.discrete)
    frame.apply(ax, "y", whole=view.discrete)
    histogram.mark_ends(ax, view.beyond(frame), (0.04, 0.96), ("bottom", "top"))
    expected_name = frame.name(f"quantile of the {fit.family} fit")
    return style.finish(ax, "Q–Q plot", expected_name, variable or "value")


def quantile_pairs(view: View) -> tuple[Array, Array]:
    """Return probabilities, and the data's quantiles at them."""
    if view.has_intervals:
        cuts, shares = _observed_distribution(view)
        rises = np.diff(shares, prepend=0.0)
        # An exact value stands in the middle of its step; the end of a bin stands at the top.
        exact = np.isin(cuts, view.low[view.low == view.high]) | view.discrete
        shares = shares - exact * rises / 2
        inside = (rises > 1e-5) & (shares < 1 - 1e-5) & (shares > 0)
        return shares[inside], cuts[inside]
    x, mass, special = view.x[view.described], view.mass[view.described], scipy_special()
    running, n = mass.cumsum(), view.counts[view.described].sum()
    if view.weighted and len(x) <= _MOST_POINTS:
        return (running - mass / 2) / running[-1], x
    if n <= _MOST_POINTS:
        shares = np.arange(0.5, round(n)) / n
    else:
        reach = -special.ndtri(0.5 / n)
        shares = special.ndtr(np.linspace(-reach, reach, _MOST_POINTS // 2))
    return shares, x[np.searchsorted(running, shares * running[-1]).clip(max=len(x) - 1)]


def thinned(x: Array) -> Array:
    """Return no more distinct values than can be seen: some from all over, and the outermost."""
    x = np.unique(x)
    return np.unique(np.r_[x[:30], x[:: 1 + len(x) // _MOST_POINTS], x[-30:]])


@np.errstate(all="ignore")
def weights(
    fit: SampleFit, *, ax: Axes | None = None, variable: str | None = None, log: bool | None = None
) -> Axes:
    """Draw how much say each value had in the fit, from 0 to 1, apart from any sampling weight.

    By default it is 1 or near it for the rows that were kept, and 0 for those set aside.

    Parameters
    ----------
    fit : Fit
        The fit to one sample.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the values are, for the axis.
    log : bool, optional
        Whether the axis of values is logarithmic. By default it is if the bulk is very skewed.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(sf.datasets.newcomb(), "normal")
    >>> sf.plots.weights(fit).get_ylabel()
    'weight'
    """
    view = View.of(fit)
    frame, ax, weigh = view.window(log).padded(), style.axes(ax), fit.core.weigh
    at, censored = view.recorded, np.isinf(view.high - view.low)
    for part, label, look in (
        (~view.flagged & ~censored, "data", style.dots),
        (~view.flagged & censored, "censored", lambda _: style.CENSORED),
        (view.flagged, "outliers", style.crosses),
    ):
        rows = np.flatnonzero(part & frame.holds(at))
        values, first = np.unique(at[rows], return_index=True)
        if len(rows := rows[first][np.isin(values, thinned(values))]):
            ax.plot(at[rows], weigh(view.x[rows]), label=label, zorder=3, **look(len(rows)))
    # A Hellinger weight depends on the neighbouring rows, so it has no meaning between them.
    if not np.isnan(fit.q):
        grid = np.unique(frame.grid(400).round()) if view.discrete else frame.grid(400)
        curve = weigh(grid)
        ax.plot(grid, np.where(curve > 0, curve, np.nan), **style.THIN)
    frame.apply(ax, "x", whole=view.discrete)
    Window(0, 1).padded(0.05).apply(ax, "y")
    histogram.mark_ends(ax, view.beyond(frame))
    return style.finish(
        ax, "Each value's say in the fit", frame.name(variable or "value"), "weight"
    )
