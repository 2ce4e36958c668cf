"""The plots of reliability and of extremes: probability paper, and return levels."""

import dataclasses
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullLocator

from steadyfit.methods import check_positive
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import histogram, style
from steadyfit.plots.sample import quantile_pairs, thinned
from steadyfit.plots.subjects import SampleFit
from steadyfit.plots.view import View
from steadyfit.plots.window import Window

_BAND: dict[str, Any] = {"color": style.BLUE, "alpha": 0.15, "linewidth": 0}
# In the order in which they are given room.
_TICKS = (0.5, 0.1, 0.9, 0.01, 0.99, 1e-3, 0.999, 1e-4, 0.9999, 1e-5, 0.99999, 0.05, 0.3, 0.7, 0.02)
_TICKS_APART = 0.055
_POINTS = 41


@np.errstate(all="ignore")
def probability(
    fit: SampleFit,
    *,
    ax: Axes | None = None,
    variable: str | None = None,
    log: bool | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw the rows on the family's probability paper, on which the fit is a straight line.

    For the Weibull family this is Weibull paper. Censored rows move the others' positions, as in
    Kaplan and Meier's estimate (Turnbull's, for intervals), and are marked along the bottom.

    Parameters
    ----------
    fit : Fit
        The fit to one sample.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the values are, for the axis.
    log : bool, optional
        Whether the axis of values is logarithmic. By default it is for a family of positive values.
    level : float
        The chance that the band covers each quantile.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(np.random.default_rng(0).weibull(2, 40), "weibull")
    >>> sf.plots.probability(fit).get_title(loc="left")
    'Probability plot: weibull'
    """
    view, ax = View.of(fit), style.axes(ax)
    family, laws = fit.core.spec.population.family, fit.laws
    (shares, observed), log = (
        _positions(view),
        family.support.scale == "log x" if log is None else log,
    )

    def height(p: Array) -> Array:
        x = family.support.from_working(family.ppf(p, laws.theta))
        return np.log(x.clip(1e-300)) if log else x

    special, seen = scipy_special(), shares if len(shares) else np.array([0.5])
    ends = special.ndtri(np.array([min(seen.min() / 2, 0.01), max((1 + seen.max()) / 2, 0.5)]))
    grid = special.ndtr(np.linspace(ends[0], ends[1], _POINTS))
    # The plot of peaks is of the excesses alone, however often the threshold is exceeded.
    value, _, low, high, _ = dataclasses.replace(fit, peaks=None).quantile(grid, level)  # type: ignore[type-var]
    frame = view.window(log).admitting(value, np.inf).admitting(observed, 1.0).padded(0.05)
    rise = height(grid)
    ax.plot(observed, height(shares), label="data", zorder=3, **style.dots(len(shares)))
    ax.plot(value, rise, label="fit", **style.THIN)
    low, high = (x.clip(frame.low, frame.high) for x in (low, high))
    ax.fill_betweenx(rise, low, high, label=f"{100 * level:g}% band", **_BAND)
    censored = view.described & np.isinf(view.high - view.low)
    for rows, label, look in (
        (censored, "censored", lambda _: style.CENSORED),
        (~view.described, "outliers", style.crosses),
    ):
        if len(at := thinned(view.recorded[rows & frame.holds(view.recorded)])):
            bottom = ax.get_xaxis_transform()
            ax.plot(at, 0 * at + 0.03, transform=bottom, label=label, **look(len(at)))
    frame.apply(ax, "x", whole=view.discrete)
    span = np.ptp(rise) or 1.0
    ax.set_ylim(rise[0] - 0.06 * span, rise[-1] + 0.02 * span)
    ticks: dict[float, float] = {}
    for p, place in zip(_TICKS, height(np.array(_TICKS)), strict=True):
        if (
            grid[0] <= p * (1 + 1e-9)
            and p <= grid[-1]
            and all(abs(place - other) > _TICKS_APART * span for other in ticks.values())
        ):
            ticks[p] = place
    ax.set_yticks(list(ticks.values()), [f"{100 * p:g}%" for p in ticks])
    ax.grid(color=style.PALE, linewidth=0.6)
    histogram.mark_ends(ax, view.beyond(frame))
    name = (variable or "value") + (f" less {laws.origin:g}" if laws.peaks else "")
    return style.finish(ax, f"Probability plot: {fit.family}", frame.name(name), "share below")


def _positions(view: View) -> tuple[Array, Array]:
    """Return the rows' probabilities in the whole population, and their values."""
    (shares, observed), spec = quantile_pairs(view), view.fit.core.spec
    if spec.truncated is not None:
        theta = view.fit.laws.theta
        shares = spec.population.family.cdf(spec.family.ppf(shares, theta), theta)
    return shares, observed


@np.errstate(all="ignore")
def return_levels(
    fit: SampleFit,
    *,
    per_year: float = 1,
    years: float | None = None,
    ax: Axes | None = None,
    variable: str | None = None,
    level: float = 0.95,
) -> Axes:
    """Draw the level that is exceeded once in so many years, beside the rows' own.

    Parameters
    ----------
    fit : Fit
        The fit to maxima, or to the peaks over a threshold.
    per_year : float
        How many rows a year gives, as in `Fit.return_level`.
    years : float, optional
        The longest return period; by default the power of ten beyond twice the record.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.
    variable : str, optional
        What the values are, for the axis.
    level : float
        The chance that the band covers each return level.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(np.random.default_rng(0).gumbel(100, 20, 60), "gev")
    >>> sf.plots.return_levels(fit).get_xlabel()
    'return period in years'
    """
    check_positive("per_year", per_year)
    view, laws = View.of(fit), fit.laws
    rate = per_year * (1.0 if laws.peaks is None else float(laws.peaks.share[0]))
    shares, observed = _positions(view)
    if years is None:
        years = 10 ** np.ceil(np.log10(2 * fit.n / rate))
    check_positive("years", years)
    if years <= (first := 1.05 / rate):
        raise ValueError(f"years must be above {first:.3g}, the shortest return period here.")
    periods, ax = np.geomspace(first, years, _POINTS), style.axes(ax)
    line, observed = fit.return_level(periods, per_year, level=level), observed + laws.origin
    seen = 1 / (rate * (1 - shares))
    ax.plot(seen, observed, label="data", zorder=3, **style.dots(len(seen)))
    ax.plot(periods, line.value, label=f"{fit.family} fit", **style.FITTED)
    shown = np.r_[line.value, observed[seen <= years]]
    frame = Window(shown.min(), shown.max())
    # A band that runs off toward infinity must not flatten the curve.
    top = min(line.high[-1], frame.high + 0.6 * (frame.high - frame.low))
    frame = Window(frame.low, max(frame.high, top)).padded(0.05)
    low, high = (x.clip(frame.low, frame.high) for x in (line.low, line.high))
    ax.fill_between(periods, low, high, label=f"{100 * level:g}% band", **_BAND)
    ax.set_xscale("log")
    ax.set_xlim(first / 1.15, years)
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: style.brief(x)))
    ax.xaxis.set_minor_locator(NullLocator())
    frame.apply(ax, "y", whole=view.discrete)
    ax.grid(color=style.PALE, linewidth=0.6)
    title = "Return levels" + (
        f" ({fit.n_outliers:,} set aside)" if not view.described.all() else ""
    )
    return style.finish(ax, title, "return period in years", variable or "return level")
