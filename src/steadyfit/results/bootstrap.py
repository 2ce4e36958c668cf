"""The result of a bootstrap."""

import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from steadyfit.display import Printable, Summary, interval, number, plural
from steadyfit.inference.bootstrap import bca_interval
from steadyfit.inference.covariance import check_level
from steadyfit.numerics import Array
from steadyfit.results.frames import plain_values


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Printable):
    """Fits to resamples of the rows.

    Attributes
    ----------
    params : dict
        The original estimates.
    draws : dict
        For each parameter, its estimate in each resample that could be fitted.
    n_failed : int
        How many resamples could not be fitted.
    """

    params: Mapping[str, float]
    draws: Mapping[str, Array]
    n_failed: int
    _acceleration: Mapping[str, float]
    # No resample goes below the lowest row, so an edge keeps the fit's own interval.
    _edges: Mapping[str, Callable[[float], Mapping[str, tuple[float, float]]]] = field(
        default_factory=dict
    )

    @property
    def se(self) -> dict[str, float]:
        """The standard deviation of each parameter over the resamples."""
        return {
            name: float(np.hypot.reduce(draws - draws.mean()) / np.sqrt(len(draws) - 1))
            for name, draws in self.draws.items()
        }

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return bias-corrected and accelerated (BCa) percentile intervals.

        A Pareto's minimum, for which resampling fails, gets the fit's own interval.
        """
        check_level(level)
        return {
            name: bca_interval(draws, self.params[name], self._acceleration.get(name, 0.0), level)
            for name, draws in self.draws.items()
        } | {name: intervals(level)[name] for name, intervals in self._edges.items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the errors, the 95% intervals and ``n_failed`` as values that JSON can hold."""
        return plain_values({"se": self.se, "conf_int": self.conf_int(), "n_failed": self.n_failed})

    def summary(self) -> Summary:
        se, limits = self.se, self.conf_int()
        rows = [
            [name, number(value, se[name]), number(se[name]), interval(*limits[name], se[name])]
            for name, value in self.params.items()
        ]
        count = len(next(iter(self.draws.values())))
        failed = [f"{plural(self.n_failed, 'more resample')} had no fit."] if self.n_failed else []
        header = ["", "estimate", "std. error", "95% interval"]
        return Summary(f"Bootstrap of {plural(count, 'resample')}", header, rows, failed)


def check_replicates(replicates: object, most: int, fewest: int = 2) -> None:
    if not (isinstance(replicates, numbers.Integral) and fewest <= int(replicates) <= most):
        raise ValueError(
            f"replicates must be a whole number from {fewest} to {most:,}, not {replicates!r}."
        )
