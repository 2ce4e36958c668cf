"""Plots of many fits: families in their order, and groups side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from steadyfit.display import group_name, plural
from steadyfit.errors import unknown_name
from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.histogram import Beyond
from steadyfit.plots.subjects import GroupFits, RankedFits, Subject, free_parameters, require
from steadyfit.plots.window import Side, Window, mark_edge

_MOST_NAMED, _MOST_BARS, _MOST_DRAWN = 20, 15, 1500
# The axis of scores reaches at least the first, and has room for any gap up to the second.
_SHORTEST_AXIS, _NEAR = 12.0, 60.0


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), [style.drawable(name, 20) for name in names], **style.LITERAL)
    ax.set_ylim(max(len(names), 3) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)


def _label_bars(ax: Axes, lengths: Array, labels: Sequence[str]) -> None:
    for row, (length, label) in enumerate(zip(lengths, labels, strict=True)):
        ax.annotate(
            label, (length, row), (6, 0), textcoords="offset points", va="center", size=style.SMALL
        )


@np.errstate(all="ignore")
def ranking(ranking: RankedFits, *, ax: Axes | None = None) -> Axes:
    """Draw how far each family's score is behind the best.

    Parameters
    ----------
    ranking : Ranking
        The result of `compare`. The first 15 families are drawn.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> ranking = sf.compare(sf.datasets.newcomb(), ["gumbel", "normal"])
    >>> sf.plots.ranking(ranking).get_yticklabels()[0].get_text()
    'normal'
    """
    require(ranking, Subject.RANKING)
    ax, names = style.axes(ax), ranking.families[:_MOST_BARS]
    behind = np.array([ranking.behind[name] for name in names])
    runner_up = behind[1] if len(behind) > 1 and np.isfinite(behind[1]) else 0.0
    reach = max(behind[behind <= max(_NEAR, 5 * runner_up)].max(), _SHORTEST_AXIS)
    rows, lengths = np.arange(len(names)), np.fmin(behind, 1.1 * reach)
    tied = np.isin(names, [names[0], *ranking.tied])
    ax.hlines(rows, 0, lengths, color=style.GREY, linewidth=1)
    far = behind > lengths
    for part, marker, colour, label in (
        (tied, "o", style.BLUE, "best, or tied with it"),
        (~tied & ~far, "o", style.GREY, "clearly behind"),
        (far, ">", style.GREY, None),
    ):
        if part.any():
            ax.plot(lengths[part], rows[part], marker, color=colour, ms=6.5, mew=0, label=label)
    _label_bars(ax, lengths, ["best", *(f"{gap:,.{int(gap < 100)}f}" for gap in behind[1:])])
    Window(-0.03 * reach, 1.35 * reach).apply(ax, "x")
    _name_rows(ax, names)
    whole = len(names) == len(ranking.families)
    title = "The ranking" if whole else f"The first {len(names)} families"
    return style.finish(ax, title, "score behind the best (robust BIC)", "")


@np.errstate(all="ignore")
def groups(fits: GroupFits, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw each group's estimate of a parameter, with its 95% interval.

    Up to 20 groups are named. More are drawn in the order of their estimates.

    Parameters
    ----------
    fits : Fits
        The fits to many groups.
    parameter : str, optional
        By default the first that is not fixed.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> import numpy as np
    >>> fits = sf.fit_many(np.random.default_rng(0).normal(size=(3, 50)), "normal")
    >>> sf.plots.groups(fits, "sd").get_xlabel()
    'sd'
    """
    require(fits, Subject.GROUPS)
    parameter = free_parameters(fits.estimator)[0] if parameter is None else parameter
    if parameter not in fits.params:
        raise ValueError(unknown_name("parameter", parameter, fits.params))
    ax, value, (low, high) = style.axes(ax), fits.params[parameter], fits.conf_int()[parameter]
    frame = Window.around(value, log=None).admitting(value, 1.0)
    limits = np.r_[low, high][np.tile(frame.holds(value), 2)]
    # Estimates that nearly agree span far less than one interval, which must still be seen whole.
    usual = frame.holds(value) & np.isfinite(high - low) & ((low > 0) | (not frame.log))
    if usual.any():
        frame = frame.admitting(np.median([low[usual], high[usual]], axis=1), np.inf)
    frame = frame.admitting(Window.around(limits, log=frame.log).grid(50), 5.0).padded()
    low, high = (end.clip(frame.low, frame.high) for end in (low, high))
    named = len(fits) <= _MOST_NAMED
    order = np.arange(len(fits)) if named else np.argsort(value)[: np.sum(~np.isnan(value))]
    places = np.unique(np.linspace(0, len(order) - 1, min(len(order), _MOST_DRAWN)).round())
    rows = places.astype(int)
    shown, sound = order[rows], fits.status[order[rows]] == "ok"
    width = float(np.clip(120 / max(len(rows), 1), 0.4, 2.0))
    lines = (ax.hlines if named else ax.vlines)(rows + (not named), low[shown], high[shown])
    lines.set(color="#a9bccd", linewidth=width, label="95% interval")
    for part, look in (
        (sound, {"color": style.BLUE, "ms": 5 if named else 2.5, "mew": 0, "label": "estimate"}),
        (~sound, {"color": style.RED, "mfc": "white", "ms": 4.5, "label": "status not ok"}),
    ):
        if (part := part & frame.holds(value[shown])).any():
            pair = (value[shown][part], rows[part])
            ax.plot(*(pair if named else (pair[1] + 1, pair[0])), "o", **look)
    title, label = f"The {parameter} by group", frame.name(parameter)
    if named:
        _explain_absent(ax, fits, value, frame)
        frame.apply(ax, "x")
        _name_rows(ax, [group_name(key) for key in fits.keys])
        return style.finish(ax, title, label, "")
    ends: list[tuple[Side, float, Array]] = [
        ("bottom", 0.03, value < frame.low),
        ("top", 0.97, value > frame.high),
    ]
    for side, at, beyond in ends:
        if beyond.any():
            farthest = value[beyond].max() if side == "top" else value[beyond].min()
            mark_edge(ax, side, at, Beyond(beyond.sum(), 0, farthest).describe("group"))
    Window(1, max(len(order), 2)).padded(0.03).apply(ax, "x", whole=True)
    frame.apply(ax, "y")
    return style.finish(ax, title, f"{plural(len(order), 'fitted group')}, in order", label)


def _explain_absent(ax: Axes, fits: GroupFits, value: Array, frame: Window) -> None:
    """Write in each row that has no point why it has none."""
    for row in np.flatnonzero(~frame.holds(value)).tolist():
        above, number = value[row] > frame.high, style.brief(value[row])
        text = f"{number} ▶" if above else f"◀ {number}"
        ax.text(
            0.99 if above else 0.01,
            row,
            f"no fit: {fits.status[row]}" if np.isnan(value[row]) else text,
            transform=ax.get_yaxis_transform(),
            ha="right" if above else "left",
            va="center",
            size=style.SMALL,
            color=style.INK,
        )


@np.errstate(all="ignore")
def group_outliers(fits: GroupFits, *, ax: Axes | None = None) -> Axes:
    """Draw the share of outliers in the 15 groups that have the most.

    Parameters
    ----------
    fits : Fits
        The fits to many groups.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> import numpy as np
    >>> fits = sf.fit_many(np.random.default_rng(0).normal(size=(3, 50)), "normal")
    >>> sf.plots.group_outliers(fits).get_xlabel()
    'outliers (% of the group)'
    """
    require(fits, Subject.GROUPS)
    ax, shares = style.axes(ax), 100 * fits.n_outliers / np.maximum(fits.n, 1)
    order = np.argsort(-shares, kind="stable")[:_MOST_BARS]
    ax.barh(np.arange(len(order)), shares[order], 0.6, color=style.RED)
    _label_bars(ax, shares[order], [f"{fits.n_outliers[i]:,} of {fits.n[i]:,}" for i in order])
    Window(0, 1.4 * shares.max() or 1.0).apply(ax, "x")
    _name_rows(ax, [group_name(key) for key in fits.keys[order]])
    title = "Outliers by group" if len(order) == len(fits) else "Groups with most outliers"
    return style.finish(ax, title, "outliers (% of the group)", "")
