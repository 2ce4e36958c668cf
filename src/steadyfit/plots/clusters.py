"""The rows of a table by the component that each most likely belongs to."""

import functools
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadyfit.data.block import Block
from steadyfit.display import plural
from steadyfit.models.mixture.em import Normals
from steadyfit.numerics import Array
from steadyfit.plots import blocks, style
from steadyfit.plots.window import Window

_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 121))
# The distance within which 95% of a normal's rows lie, in two columns.
_RADIUS = np.sqrt(-2 * np.log(0.05))


@np.errstate(all="ignore")
def clusters(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the two columns that part the components best, with each one's 95% ellipse."""
    normals: Normals = fit.mixture
    within = normals.shares @ normals.covariances.diagonal(0, 1, 2)
    between = normals.shares @ (normals.means - normals.shares @ normals.means) ** 2
    pair = np.sort(np.argsort(-between / within, kind="stable")[:2])
    rows, flagged = blocks.sample(fit, functools.partial(_columns, pair))
    ax, frames = style.axes(ax), []
    for column in rows.T:
        window = Window.around(column[~flagged], log=False).admitting(column[~flagged], np.inf)
        frames.append(window.admitting(column[flagged], 0.5).padded())
    ax.plot(*rows[~flagged].T, label="data", **style.dots(len(rows)))
    if flagged.any():
        ax.plot(*rows[flagged].T, label="outliers", **style.crosses(int(flagged.sum())))
    for place, (share, mean, cov) in enumerate(zip(*normals[:3], strict=True)):
        root = np.linalg.cholesky(cov[np.ix_(pair, pair)])
        ring = mean[pair, None] + _RADIUS * root @ [_CIRCLE.real, _CIRCLE.imag]
        ax.plot(*ring, label=None if place else "95% of a component", **style.FITTED)
        words = f"{place + 1}: {share:.0%}"
        ax.text(
            mean[pair[0]],
            mean[pair[1]],
            words,
            ha="center",
            va="center",
            size=style.SMALL,
            bbox=style.BACKED,
        )
    frames[0].apply(ax, "x")
    frames[1].apply(ax, "y")
    if hidden := np.count_nonzero(~(frames[0].holds(rows[:, 0]) & frames[1].holds(rows[:, 1]))):
        share = hidden / len(rows) * fit.n
        words = f"{plural(round(share), 'outlier')} off the scale"
        ax.text(
            0.98,
            0.03,
            words,
            ha="right",
            size=style.SMALL,
            color=style.RUST,
            transform=ax.transAxes,
        )
    names = (fit.columns[place] for place in pair)
    labels = (name if isinstance(name, str) else f"column {name}" for name in names)
    return style.finish(ax, "The components", *labels)


def _columns(pair: Array, block: Block) -> Array:
    return block.x[pair].T
