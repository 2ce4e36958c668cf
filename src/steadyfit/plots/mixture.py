"""A mixture's components and point masses over a histogram of the data."""

import numpy as np
from matplotlib.axes import Axes

from steadyfit.families.blend import Blend
from steadyfit.numerics import Array
from steadyfit.plots import histogram, style
from steadyfit.plots.view import View
from steadyfit.plots.window import Window

# Okabe and Ito's colours, without the blue of the fit and the vermilion of outliers.
_COLOURS = ("#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MOST_NAMED = 2


def window_of(view: View, blend: Blend, log: bool | None) -> Window:
    """Return the range of the components. A point mass at 0 does not forbid a log axis."""
    rows = view.described & ~np.isin(view.x, blend.at)
    window = view.window(log)
    if view.discrete or window.log or not blend.at or not rows.any():
        return window
    own = Window.around(view.x[rows], view.mass[rows], log)
    return own if own.log and view.lattice[0] < 0.3 * own.low else window


def draw_components(ax: Axes, view: View, window: Window) -> str:
    """Draw the histogram, the whole fit, each component and each point mass; name the heights."""
    fit, blend, theta = view.fit, view.fit.core.spec.family, view.fit.core.estimates.theta
    assert isinstance(blend, Blend)
    kept = view.described & window.holds(view.x)
    smooth = kept & (view.discrete | ~np.isin(view.x, blend.at))
    bulk = Window.around(view.x[smooth], view.mass[smooth], window.log)
    edges = histogram.bin_edges(window, bulk, fit.n, *view.lattice)
    frame, n = Window(edges[0], edges[-1], window.log).padded(0.05), view.mass[view.described].sum()
    cuts = edges if view.discrete else frame.grid(600)
    middles, per_bin = histogram.cells(frame, edges, cuts)
    curves = [n * per_bin * np.diff(part) for part in blend.component_cdfs(cuts, theta)]
    total = np.sum(curves, axis=0)
    masses = [(at, float(share[0])) for at, share in blend.masses(theta)]
    shown = np.array([mass for mass in masses if edges[0] <= mass[0] <= edges[-1]]).reshape(-1, 2)
    feet = np.interp(shown[:, 0], middles, total)
    heads = feet + n * shown[:, 1]
    histogram.draw_bars(ax, frame, edges, view.tally(edges), max(total.max(), *heads, 0))
    few = view.discrete and len(cuts) < histogram.MOST_MARKED
    look = style.THIN | {"marker": "o", "ms": 4} if few else style.FITTED
    ax.plot(middles, total, label="fit", **look)
    _draw_each(ax, middles, curves if len(curves) > 1 else [], blend.shares(theta)[:, 0])
    if len(shown):
        ax.vlines(shown[:, 0], feet, heads, color=style.INK, linewidth=1.4)
        label = f"mass at {shown[0, 0]:g}: {shown[0, 1]:.0%}" if len(shown) == 1 else "point masses"
        ax.plot(shown[:, 0], heads, "D", color=style.INK, ms=4, label=label, clip_on=False)
    for at, share in [mass for mass in masses if mass[0] not in shown[:, 0]][:_MOST_NAMED]:
        ax.plot([], [], "D", color=style.INK, ms=4, label=f"mass at {at:g}: {share:.0%}")
    frame.apply(ax, "x", whole=view.discrete)
    histogram.mark_ends(ax, view.beyond(Window(edges[0], edges[-1])))
    return "weighted number of values" if view.weighted else "number of values"


def _draw_each(ax: Axes, x: Array, curves: list[Array], shares: Array) -> None:
    for place, curve in enumerate(curves):
        named = len(curves) <= _MOST_NAMED
        label = f"{shares[place]:.0%}" if named else None if place else "components"
        colour, visible = _COLOURS[place % len(_COLOURS)], curve > 1e-3 * curve.max()
        ax.fill_between(x, curve, where=visible.tolist(), color=colour, alpha=0.18, lw=0, zorder=2)
        ax.plot(x, np.where(visible, curve, np.nan), "--", color=colour, lw=1.2, label=label)
