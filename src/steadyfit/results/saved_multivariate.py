"""The saved form of a multivariate fit."""

from typing import Any

import numpy as np

from steadyfit.inference.drift import SLICES
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.results.multivariate import MultivariateFit
from steadyfit.results.saved import Given, Saved
from steadyfit.saving.document import Damaged, Fields
from steadyfit.saving.labels import read_label, write_label


class SavedMultivariateFit(Saved, MultivariateFit):
    """A `MultivariateFit` without its rows: it has the estimates, and judges new rows."""

    kind = "multivariate"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        normal = result.normal
        return {
            "columns": list(map(write_label, result.columns)),
            "by_name": result._by_name,
            "mean": normal.location,
            "sd": normal.sd,
            "correlation_root": normal.unit_root[np.tril_indices(len(normal.sd))],
            "cov_factor": result._cov_factor,
            "df": result._df,
            "effective_rows": result._effective_rows,
            "cutoff": result.cutoff,
            "bulk": np.rint(result.kept_positions()).astype(int),
        }

    def restore(self, model: Fields, given: Given) -> None:
        self.columns = tuple(map(read_label, model.get("columns", list)))
        size = len(self.columns)
        root, mean, sd = np.zeros((size, size)), model.array("mean", size), model.array("sd", size)
        root[np.tril_indices(size)] = model.array("correlation_root", size * (size + 1) // 2)
        if not ((root.diagonal() > 0) & (sd > 0)).all():
            raise Damaged("its covariance is not positive definite")
        self.normal = MultivariateNormal(mean, sd, np.zeros(size), root)
        self._by_name, self._cov_factor = model.get("by_name", bool), model.number("cov_factor")
        self._df, self._effective_rows = model.number("df"), model.number("effective_rows")
        self.cutoff, self.bulk = model.number("cutoff"), model.array("bulk", SLICES, size + 1)
        self.params, self.se, self.mle = (
            {"mean": part.array("mean", size), "cov": part.array("cov", size, size)}
            for part in map(self.facts.part, ("params", "se", "mle"))
        )
