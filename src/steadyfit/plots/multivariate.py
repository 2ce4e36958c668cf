"""Plots of a multivariate fit, or of a mixture of such."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadyfit.errors import unknown_name
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.plots import blocks, style
from steadyfit.plots.scatter import Cloud
from steadyfit.plots.subjects import NormalFit, Subject, is_plain, require
from steadyfit.plots.table import draw_sizes, normal_scores
from steadyfit.plots.window import Window

# An ellipse of this radius holds 95% of a normal in two dimensions.
_RADIUS = math.sqrt(-2 * math.log(0.05))


def strongest_pairs(fit: NormalFit, limit: int) -> list[tuple[Any, Any]]:
    """Return the pairs of columns that are most correlated."""
    first, second = np.triu_indices(len(fit.columns), 1)
    order = np.argsort(-np.abs(fit.correlation[first, second]), kind="stable")[:limit]
    return [(fit.columns[first[i]], fit.columns[second[i]]) for i in order]


@np.errstate(all="ignore")
def distances(fit: NormalFit, *, ax: Axes | None = None) -> Axes:
    """Draw the rows' Mahalanobis distances beside those that a normal would give.

    Parameters
    ----------
    fit : MultivariateFit
        The fit to a table.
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
    >>> table = np.random.default_rng(0).normal(size=(200, 2))
    >>> fit = sf.fit(table, "multivariate_normal")
    >>> sf.plots.distances(fit).get_xlabel()
    'Mahalanobis distance'
    """
    require(fit, Subject.MULTIVARIATE)
    ax, width, special = style.axes(ax), len(fit.columns), scipy_special()
    usual = Window(0, math.sqrt(special.chdtri(width, 1e-4)))
    height = draw_sizes(
        ax, fit, fit.normal.distances, usual, lambda far: special.chdtr(width, far.clip(0) ** 2)
    )
    if fit.n_outliers and fit.cutoff < ax.get_xlim()[1]:
        ax.axvline(fit.cutoff, label="limit", **style.GUIDE)
    return style.finish(ax, "Distances from the centre", "Mahalanobis distance", height)


@np.errstate(all="ignore")
def ellipses(
    fit: NormalFit, columns: Sequence[Any] | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw two columns, with the ellipses in which the fit and the plain MLE put 95% of rows.

    A row is an outlier by all of its columns, so one may lie inside the ellipse.

    Parameters
    ----------
    fit : MultivariateFit
        The fit to a table.
    columns : pair of names, optional
        By default the most correlated pair.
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
    >>> table = np.random.default_rng(0).normal(size=(200, 2))
    >>> fit = sf.fit(table, "multivariate_normal")
    >>> sf.plots.ellipses(fit, ["x2", "x1"]).get_xlabel()
    'x2'
    """
    require(fit, Subject.MULTIVARIATE)
    if len(fit.columns) < 2:
        raise ValueError("An ellipse needs two columns, and this fit has one. Use distances().")
    columns = strongest_pairs(fit, 1)[0] if columns is None else columns
    if isinstance(columns, str) or len(columns) != 2:
        raise ValueError(f"columns must name two columns, such as {fit.columns[:2]!r}.")
    for name in columns:
        if name not in fit.columns:
            raise ValueError(unknown_name("column", str(name), list(map(str, fit.columns))))
    ax, pair = style.axes(ax), [fit.columns.index(name) for name in columns]
    cloud = _cloud(fit, pair, fit.normal.distances)
    robust, plain = _ellipse(fit.params, pair), _ellipse(fit.mle, pair)
    across, up = (
        cloud.window(axis).admitting(robust[axis], 2.0).admitting(plain[axis], 0.3).padded(0.1)
        for axis in (0, 1)
    )
    cloud.draw(ax, across, up)
    ax.plot(*robust, label="fit (95%)", **style.FITTED)
    if not is_plain(fit) and np.isfinite(plain).all():
        lost = "" if (across.holds(plain[0]) & up.holds(plain[1])).any() else " (far off)"
        ax.plot(*plain, label=f"plain MLE{lost}", **style.PLAIN)
    return style.finish(ax, "The fit over two columns", str(columns[0]), str(columns[1]))


@np.errstate(all="ignore")
def clusters(fit: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the two columns that part a mixture's components best, with each one's 95% ellipse."""
    shares, means, covariances = fit.mixture[:3]
    within = shares @ covariances.diagonal(0, 1, 2)
    between = shares @ (means - shares @ means) ** 2
    pair = sorted(np.argsort(-between / within, kind="stable")[:2].tolist())
    ax, cloud = style.axes(ax), _cloud(fit, pair, normal_scores(fit))
    # A small component may lie far from the bulk of the rows.
    across, up = (
        Window.around(kept).admitting(kept, np.inf).admitting(apart, 0.5).padded(0.1)
        for kept, apart in zip(cloud.bulk, cloud.outliers, strict=True)
    )
    cloud.draw(ax, across, up)
    for place, part in enumerate(fit.components):
        label = None if place else "95% of a component"
        ax.plot(*_ellipse(part.params, pair), label=label, **style.FITTED)
        (x, y), words = part.params["mean"][pair], f"{place + 1}: {part.share:.0%}"
        ax.text(x, y, words, ha="center", va="center", size=style.SMALL, bbox=style.BACKED)
    names = (fit.columns[place] for place in pair)
    labels = (name if isinstance(name, str) else f"column {name}" for name in names)
    return style.finish(ax, "The components", *labels)


def _cloud(fit: Any, pair: list[int], size: blocks.Column) -> Cloud:
    x, y = (functools.partial(blocks.predictor, place) for place in pair)
    return Cloud.of(fit, x, y, size)


def _ellipse(params: dict[str, Array], pair: list[int]) -> Array:
    cov = params["cov"][np.ix_(pair, pair)]
    sd, angles = np.sqrt(cov.diagonal()), np.linspace(0, 2 * np.pi, 200)
    lag = np.arccos(np.clip(cov[0, 1] / sd[0] / sd[1], -1, 1))
    return params["mean"][pair, None] + _RADIUS * sd[:, None] * np.cos([angles, angles - lag])
