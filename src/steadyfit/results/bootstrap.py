"""The result of a bootstrap."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from steadyfit.engine.bootstrap import bca_interval
from steadyfit.engine.inference import check_level
from steadyfit.numerics import Array
from steadyfit.results.display import Printable, Summary, interval, number, plural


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

    @property
    def se(self) -> dict[str, float]:
        """The standard deviation of each parameter over the resamples."""
        return {
            name: float(np.hypot.reduce(draws - draws.mean()) / np.sqrt(len(draws) - 1))
            for name, draws in self.draws.items()
        }

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return bias-corrected and accelerated (BCa) percentile intervals."""
        check_level(level)
        return {
            name: bca_interval(draws, self.params[name], self._acceleration.get(name, 0.0), level)
            for name, draws in self.draws.items()
        }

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
