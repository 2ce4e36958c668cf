"""The result of fitting one sample whose rows have their own entry times."""

import functools
from dataclasses import dataclass
from typing import Any, NoReturn

from steadyfit.estimation.estimates import Estimates
from steadyfit.models.entered import EnteredColumn
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.fit import Fit
from steadyfit.results.resampling import bootstrap_table


@dataclass(frozen=True, repr=False, eq=False)
class EnteredFit(Fit):
    """A `Fit` to rows with their own entry times. It describes units from their origin."""

    core: EnteredColumn
    _profiled = None

    @functools.cached_property
    def weights(self) -> Array:
        """Each input row's say in the fit, from 0 (ignored, or missing) to 1."""
        return self.core.row_weights

    @functools.cached_property
    def outliers(self) -> Array:
        """For each input row, whether it was taken for junk, given its entry."""
        return self.core.row_flags

    @quietly
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the kept rows, each with its entry, as `Fit.bootstrap` does."""

        def named(fits: Estimates) -> dict[str, float]:
            return dict(zip(self.params, self.core.params_of(fits)[:, 0].tolist(), strict=True))

        return bootstrap_table(self.core.table, named, replicates, rng, n_jobs)

    def influence(self, x: Any) -> NoReturn:
        """Not offered: a row's influence depends on its entry too."""
        raise ValueError("influence does not allow for entry times. Refit without the row.")

    def goodness_of_fit(self) -> NoReturn:
        """Not offered: the test takes every row to be watched from the origin."""
        raise ValueError(
            "goodness_of_fit does not allow for entry times. Compare the aic of families that "
            "keep the same rows."
        )

    def describe_rows(self) -> str:
        censoring = self.core.table.model.censoring
        return f"{super().describe_rows()} {censoring.late if censoring else 0:,} entered late."
