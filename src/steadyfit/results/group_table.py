"""The fits of groups as a data frame."""

from typing import Any

import numpy as np

from steadyfit.models.variable.hellinger.estimator import distance_of
from steadyfit.numerics import Array
from steadyfit.results.estimate import Capability, Estimate, Limits
from steadyfit.results.frames import to_frame
from steadyfit.results.grouped import Grouped


class Tabulates(Grouped):
    """Gives the fits of groups, saved or not, ``to_frame``."""

    q: Array
    tuning: dict[str, Array]

    @property
    def distance(self) -> Array:
        """Each Hellinger fit's distance from its density estimate; otherwise NaN."""
        return distance_of(self.tuning.get("affinity", np.full(len(self), np.nan)))

    @property
    def headline(self) -> tuple[str, Array]:
        """The one number that tables show of each fit's tuning."""
        return ("q", self.q) if "q" in self.tuning else ("distance", self.distance)

    def to_frame(self, backend: str | None = None, **more: Any) -> Any:
        """Return a table with one row a group.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.
        **more
            Further columns: any answer of these fits, under the name to give it.

        Returns
        -------
        data frame
            Each group's counts, estimates, errors, limits and status.

        Examples
        --------
        >>> import steadyfit as sf
        >>> fits = sf.fit_many(np.random.default_rng(0).normal(size=(3, 50)), "normal")
        >>> list(fits.to_frame(p99=fits.quantile(0.99), aic=fits.aic).columns[-5:])
        ['p99', 'p99_se', 'p99_low', 'p99_high', 'aic']
        """
        columns = _group_columns(self) | _columns_of(more, len(self))
        return to_frame(columns, backend)


def _columns_of(named: dict[str, Any], count: int) -> dict[str, Any]:
    """Return the columns of a table for named answers that have one entry a group."""
    columns: dict[str, Any] = {}
    for name, answer in named.items():
        if isinstance(answer, Capability | Limits):
            columns |= _columns_of({f"{name}_{k}": v for k, v in answer._asdict().items()}, count)
        elif isinstance(answer, Estimate):
            parts = {"": answer.value, "_se": answer.se, "_low": answer.low, "_high": answer.high}
            columns |= _columns_of({name + end: part for end, part in parts.items()}, count)
        elif np.shape(answer) == (count,):
            columns[name] = np.asarray(answer)
        else:
            raise ValueError(
                f"{name} must have one entry for each of the {count:,} groups, as "
                f"fits.quantile(0.99) has, but its shape is {np.shape(answer)}."
            )
    return columns


def _group_columns(fits: Any) -> dict[str, Any]:
    """Return the columns of a table with one row a group."""
    columns = {"group": fits.keys, "n": fits.n, "n_missing": fits.n_missing}
    for name, (low, high) in fits.conf_int().items():
        parts = fits.params[name], fits.se[name], low, high
        columns |= zip((name, f"{name}_se", f"{name}_low", f"{name}_high"), parts, strict=True)
    return columns | dict([fits.headline]) | {"n_outliers": fits.n_outliers, "status": fits.status}
