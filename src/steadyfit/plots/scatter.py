"""Scatter plots of any number of rows: a sample of them, and the worst outliers."""

import functools
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from steadyfit.data.block import Block
from steadyfit.numerics import Array
from steadyfit.plots import blocks, style
from steadyfit.plots.histogram import Beyond
from steadyfit.plots.subjects import TableFit
from steadyfit.plots.window import Side, Window, mark_edge

_MOST_OUTLIERS = 400
_SIDES: tuple[Side, ...] = ("left", "right", "bottom", "top")


@dataclass(frozen=True)
class Cloud:
    """The points to draw, and the means to count those that are off the plot among all rows."""

    fit: TableFit
    point: blocks.Column
    bulk: Array
    outliers: Array

    @classmethod
    def of(cls, fit: TableFit, x: blocks.Column, y: blocks.Column, size: blocks.Column) -> "Cloud":
        """``size`` says which outliers are the worst."""
        point = functools.partial(_point, x, y)
        sample, flagged = blocks.sample(fit, point)
        outliers = blocks.worst_outliers(fit, size, point, _MOST_OUTLIERS).kept
        if len(outliers) == _MOST_OUTLIERS:
            outliers = np.r_[outliers[:30], sample[flagged]]
        return cls(fit, point, sample[~flagged].T, outliers.T)

    def window(self, axis: int, log: bool | None = False) -> Window:
        window = Window.around(self.bulk[axis], log=log).admitting(self.bulk[axis], 0.5)
        return window.admitting(self.outliers[axis], 1.0)

    def residual_window(self) -> Window:
        """Return an upright range for standardized residuals, in which small ones look small."""
        return Window(-3.0, 3.0).admitting(self.bulk[1], 2.0)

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
        source = self.fit.core.judged.source
        counts = source.total(functools.partial(_count_beyond, self.point, limits))
        for side, off, (count, flagged) in zip(_SIDES, _beyond(limits, x, y), counts, strict=True):
            if count:
                along = up.share(y[off]) if side in _SIDES[:2] else across.share(x[off])
                along = (
                    np.unique(along.clip(0.012, 0.988).round(2)) if off.any() else np.ones(1) / 2
                )
                text = Beyond(count, flagged).describe("row")
                mark_edge(ax, side, along, text, alarm=bool(flagged))


def _beyond(limits: Array, x: Array, y: Array) -> Array:
    """Return which points lie off each side. One off a corner counts as above or below."""
    level = (y >= limits[2]) & (y <= limits[3])
    return np.array(
        [level & (x < limits[0]), level & (x > limits[1]), y < limits[2], y > limits[3]]
    )


def _point(x: blocks.Column, y: blocks.Column, block: Block) -> Array:
    # A row that is not usable holds stand-ins, which must never be shown.
    return np.where(block.usable[:, None], np.c_[x(block), y(block)], np.nan)


@np.errstate(all="ignore")
def _count_beyond(point: blocks.Column, limits: Array, block: Block) -> Array:
    counts = blocks.occurrences(block)
    return _beyond(limits, *point(block).T) @ np.c_[counts, counts * block.flagged]
