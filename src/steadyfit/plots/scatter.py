"""Scatter plots of any number of rows: a sample of them, and the worst outliers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.extremes import most_extreme
from steadyfit.plots.window import Side, Window, describe_beyond, mark_edge

SAMPLE_SIZE, _MOST_OUTLIERS = 3000, 400
_SIDES: tuple[Side, ...] = ("left", "right", "bottom", "top")
# Maps a piece of the rows to a table with one row each: x, y, how often it occurs, and how
# extreme it is if it is an outlier (otherwise 0).
Measure = Callable[..., Array]


@dataclass(frozen=True)
class Cloud:
    """The points to draw, and the means to count those that are off the plot among all rows."""

    total: Callable[[Any], Array]
    measure: Measure
    bulk: Array
    outliers: Array

    @classmethod
    def of(cls, total: Callable[[Any], Array], measure: Measure, sample: Array) -> "Cloud":
        """``sample`` is what ``measure`` makes of some rows that stand for all."""
        worst = most_extreme(total, functools.partial(_judge, measure), _MOST_OUTLIERS)
        flagged, outliers = sample[:, 3] > 0, worst.kept
        if len(outliers) == _MOST_OUTLIERS:
            outliers = np.r_[outliers[:30], sample[flagged]]
        return cls(total, measure, sample[~flagged, :2].T, outliers[:, :2].T)

    def window(self, axis: int, log: bool | None = False) -> Window:
        window = Window.around(self.bulk[axis], log=log).admitting(self.bulk[axis], 0.5)
        return window.admitting(self.outliers[axis], 1.0)

    def draw(self, ax: Axes, across: Window, up: Window) -> None:
        limits = np.array([across.low, across.high, up.low, up.high])
        looks = style.dots(self.bulk.shape[1]), style.crosses(self.outliers.shape[1])
        for (x, y), look, label in zip(
            (self.bulk, self.outliers), looks, ("data", "outliers"), strict=True
        ):
            if (inside := across.holds(x) & up.holds(y)).any():
                ax.plot(x[inside], y[inside], label=label, **look)
        across.apply(ax, "x")
        up.apply(ax, "y")
        x, y = np.c_[self.bulk, self.outliers]
        counts = self.total(functools.partial(_count_beyond, self.measure, limits))
        for side, off, (count, flagged) in zip(_SIDES, _beyond(limits, x, y), counts, strict=True):
            if count:
                along = (
                    up.inlier_fraction(y[off])
                    if side in _SIDES[:2]
                    else across.inlier_fraction(x[off])
                )
                along = (
                    np.unique(along.clip(0.012, 0.988).round(2)) if off.any() else np.ones(1) / 2
                )
                text = describe_beyond(count, flagged, np.nan, "row")
                mark_edge(ax, side, along, text, alarm=bool(flagged))


def _beyond(limits: Array, x: Array, y: Array) -> Array:
    """Return which points lie off each side. One off a corner counts as above or below."""
    level = (y >= limits[2]) & (y <= limits[3])
    return np.array(
        [level & (x < limits[0]), level & (x > limits[1]), y < limits[2], y > limits[3]]
    )


def _judge(measure: Measure, *piece: Any) -> tuple[Array, Array, Array]:
    table = measure(*piece)
    return (table[:, 3] > 0) & (table[:, 2] > 0), table[:, 3], table


@np.errstate(all="ignore")
def _count_beyond(measure: Measure, limits: Array, *piece: Any) -> Array:
    x, y, counts, extremity = measure(*piece).T
    return np.array(
        [[counts[off].sum(), counts[off & (extremity > 0)].sum()] for off in _beyond(limits, x, y)]
    )
