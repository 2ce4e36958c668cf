"""Quantities derived from a fit, with their uncertainty."""

from typing import Any, NamedTuple

import numpy as np

from steadyfit.display import interval, number, rough

_SHOWN = 10


class Estimate(NamedTuple):
    """A fitted quantity with its standard error and interval, beside what all the rows show.

    Each field is a number, or an array with the groups along its first axis. ``observed`` is NaN
    where the rows show nothing to compare.

    Examples
    --------
    >>> Estimate(27.74912, 0.63551, 26.47915, 29.01909, 26.21212)
    27.75 (26.48 to 29.02; std. error 0.64; observed 26.21)
    """

    value: Any
    se: Any
    low: Any
    high: Any
    observed: Any

    def __repr__(self) -> str:
        fields = np.reshape(np.broadcast_arrays(*self), (len(self), -1))
        lines = [_line(*column) for column in fields[:, :_SHOWN].T.tolist()]
        more = fields.shape[1] - _SHOWN
        return "\n".join(lines + [f"... and {more:,} more"] * (more > 0))


class Limits(NamedTuple):
    """The two ends of a range; arrays for groups."""

    low: Any
    high: Any


class Capability(NamedTuple):
    """How a process meets its specification, as an `Estimate` of each index.

    Attributes
    ----------
    cp : Estimate
        The specification's width over that of the middle 99.73%; NaN with one limit.
    cpk : Estimate
        The room from the median to the nearer limit, over the process's reach on that side.
    outside : Estimate
        The share of the fitted distribution beyond the limits.
    """

    cp: Estimate
    cpk: Estimate
    outside: Estimate

    def __repr__(self) -> str:
        return "\n".join(f"{name}: {value!r}" for name, value in self._asdict().items())


def _line(value: float, se: float, low: float, high: float, observed: float) -> str:
    if np.isnan(value):
        return "-"
    parts = [interval(low, high, se)]
    parts += [f"std. error {rough(se)}"] if np.isfinite(se) else []
    parts += [] if np.isnan(observed) else [f"observed {number(observed, se)}"]
    return f"{number(value, se)} ({'; '.join(parts)})"
