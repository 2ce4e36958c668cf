"""The range of an axis that shows the bulk, and marks for what lies beyond it."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from steadyfit.numerics import Array
from steadyfit.plots import style

Side = Literal["left", "right", "bottom", "top"]
# No axis reaches further from the quartiles than this many times the distance between them.
_REACH = 6.0
# An exponential's upper half is 4.8 times as long as its lower, and reads well as it is.
_LOG_FROM_SKEW = 6.0


def quantiles(values: Array, counts: Array | None, shares: list[float]) -> Array:
    return np.quantile(values, shares, weights=counts, method="inverted_cdf")


@dataclass(frozen=True)
class Window:
    low: float
    high: float
    log: bool = False

    @classmethod
    def around(cls, bulk: Array, counts: Array | None = None, log: bool | None = False) -> "Window":
        """Span the bulk without its long tails. With ``log=None``, its skew chooses the scale."""
        usable = np.isfinite(bulk) & ((bulk > 0) | (not log))
        bulk, counts = bulk[usable], None if counts is None else counts[usable]
        if not len(bulk):
            return cls(1.0, 10.0, bool(log))
        marks = quantiles(bulk, counts, [0.0, 0.02, 0.25, 0.5, 0.75, 0.98, 1.0])
        if log is None:
            _, low, lower, middle, upper, high, _ = marks
            skewed = high - middle > _LOG_FROM_SKEW * (middle - low)
            log = bool(marks[0] > 0 and skewed and high > 10 * low and upper > 1.8 * lower)
        least, low, lower, _, upper, high, most = np.log(marks) if log else marks
        reach = _REACH * ((upper - lower) or (high - low) or (most - least))
        places = np.log(bulk) if log else bulk
        near = places[(places >= max(least, lower - reach)) & (places <= min(most, upper + reach))]
        low, high = near.min(initial=lower), near.max(initial=upper)
        if high - low <= 1e-12 * abs(high):
            half = 0.1 * abs(high) or 1.0
            low, high = low - half, high + half
        return cls(0, 0, log)._between(low, high)

    def forward(self, x: Array | list[float]) -> Array:
        """Return values on the scale on which the axis is even."""
        return np.log(np.maximum(x, 1e-320)) if self.log else np.asarray(x, dtype=float)

    def back(self, places: Array) -> Array:
        return np.exp(places) if self.log else places

    @property
    def ends(self) -> Array:
        return self.forward([self.low, self.high])

    def _between(self, low: float, high: float) -> "Window":
        low, high = self.back(np.array([low, high])).clip(-1e300, 1e300)
        return replace(self, low=float(low), high=float(high))

    def admitting(self, values: Array, reach: float) -> "Window":
        """Widen to take in the values that are within ``reach`` times the width."""
        (low, high), places = self.ends, self.forward(values)
        slack = reach * (high - low)
        near = places[(places >= low - slack) & (places <= high + slack)]
        return self._between(near.min(initial=low), near.max(initial=high))

    def padded(self, share: float = 0.06) -> "Window":
        low, high = self.ends
        return self._between(low - share * (high - low), high + share * (high - low))

    def grid(self, size: int) -> Array:
        low, high = self.ends
        return self.back(np.linspace(low, high, size))

    def holds(self, values: Array) -> Array:
        return (values >= self.low) & (values <= self.high)

    def share(self, values: Array) -> Array:
        """Return how far along the axis each value lies, from 0 to 1."""
        low, high = self.ends
        return ((self.forward(values) - low) / (high - low)).clip(0, 1)

    def apply(self, ax: Axes, which: Literal["x", "y"], *, whole: bool = False) -> None:
        axis = ax.xaxis if which == "x" else ax.yaxis
        if self.log:
            ax.set(**{f"{which}scale": "log"})
            decades = math.log10(self.high) - math.log10(self.low)
            steps = (1.0,) if decades > 3 else (1.0, 3.0) if decades > 2 else (1.0, 2.0, 5.0)
            axis.set_major_locator(ticker.LogLocator(subs=steps, numticks=7))
            axis.set_minor_locator(ticker.NullLocator())
        else:
            bins = 6 if max(-self.low, self.high) < 1e4 or which == "y" else 4
            axis.set_major_locator(ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole))
        # Where a large offset is shared by all ticks, Matplotlib's own labels take it out.
        if self.log or self.high - self.low > 1e-4 * abs(self.high):
            axis.set_major_formatter(ticker.FuncFormatter(lambda tick, _: style.brief(tick, 7)))
        ax.set(**{f"{which}lim": (self.low, self.high)})

    def name(self, label: str) -> str:
        return f"{label} (log scale)" if self.log else label


def mark_edge(ax: Axes, side: Side, along: Array | float, text: str, *, alarm: bool = True) -> None:
    """Point off one side of the plot, at these shares of its length, and say what lies there."""
    along, upright = np.atleast_1d(along), side in ("left", "right")
    edge, inward = (0.012, 1) if side in ("left", "bottom") else (0.988, -1)
    across, colour = np.full(len(along), edge), style.RED if alarm else style.GREY
    x, y = (across, along) if upright else (along, across)
    marker = {"left": "<", "right": ">", "bottom": "v", "top": "^"}[side]
    ax.plot(x, y, marker, color=colour, ms=6.5, mew=0, transform=ax.transAxes, clip_on=False)
    # The words go beside the outermost mark on the side that has more room.
    before = along.min() > 1 - along.max()
    at, toward = (along.min(), -1) if before else (along.max(), 1)
    ax.annotate(
        text if upright else text.replace("\n", " "),
        (edge, at) if upright else (at, edge),
        xycoords="axes fraction",
        xytext=(0, 7 * toward) if upright else (7 * toward, 4 * inward),
        textcoords="offset points",
        ha=side if upright else "right" if before else "left",
        va=("top" if before else "bottom") if upright else "center",
        size=style.SMALL,
        color=style.RUST if alarm else style.INK,
        bbox=style.BACKED,
        in_layout=False,
        gid="edge",
        **style.LITERAL,
    )
