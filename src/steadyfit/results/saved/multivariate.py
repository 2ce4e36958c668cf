"""The saved form of a multivariate fit."""

from typing import Any

import numpy as np

from steadyfit.inference.drift import SLICES
from steadyfit.models.mixture.em import Normals
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.results.multivariate import MultivariateFit
from steadyfit.results.multivariate_mixture import MultivariateMixtureFit
from steadyfit.results.saved.base import Given, Saved
from steadyfit.saving.document import Damaged, Fields
from steadyfit.saving.labels import read_label, write_label


class SavedMultivariateFit(Saved, MultivariateFit):
    """A `MultivariateFit` without its rows: it has the estimates, and judges new rows."""

    kind = "multivariate"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        normal = result.normal
        return {
            "mean": normal.location,
            "sd": normal.sd,
            "correlation_root": normal.unit_root[np.tril_indices(len(normal.sd))],
            "cov_factor": result._cov_factor,
            "df": result._df,
        } | _write_judging(result)

    def restore(self, model: Fields, given: Given) -> None:
        size = _restore_judging(self, model)
        root, mean, sd = np.zeros((size, size)), model.array("mean", size), model.array("sd", size)
        root[np.tril_indices(size)] = model.array("correlation_root", size * (size + 1) // 2)
        if not ((root.diagonal() > 0) & (sd > 0)).all():
            raise Damaged("its covariance is not positive definite")
        self.normal = MultivariateNormal(mean, sd, np.zeros(size), root)
        self._df, self._cov_factor = model.number("df"), model.number("cov_factor")
        self.params, self.se, self.mle = (
            {"mean": part.array("mean", size), "cov": part.array("cov", size, size)}
            for part in map(self.facts.part, ("params", "se", "mle"))
        )


class SavedMultivariateMixture(Saved, MultivariateMixtureFit):
    """A `MultivariateMixtureFit` without its rows."""

    kind = "multivariate mixture"

    @classmethod
    def describe(cls, result: Any) -> dict[str, Any]:
        parts = zip(("shares", "means", "covariances"), result.mixture, strict=False)
        return dict(parts) | _write_judging(result)

    def restore(self, model: Fields, given: Given) -> None:
        size, count = _restore_judging(self, model), len(shares := model.array("shares", -1))
        means, covs = (
            model.array("means", count, size),
            model.array("covariances", count, size, size),
        )
        if not (count and np.isfinite(covs).all() and (covs.diagonal(0, 1, 2) > 0).all()):
            raise Damaged("a component has no spread")
        self._set_mixture(Normals(shares, means, covs, np.zeros(())))
        self.params, self.se = self.facts.numbers("params"), self.facts.numbers("se")


def _write_judging(result: Any) -> dict[str, Any]:
    return {
        "columns": list(map(write_label, result.columns)),
        "by_name": result._by_name,
        "effective_rows": result._effective_rows,
        "cutoff": result.cutoff,
        "bulk": np.rint(result.kept_positions()).astype(int),
    }


def _restore_judging(saved: Any, model: Fields) -> int:
    """Set what a fit judges new rows by, and return the number of its columns."""
    saved.columns = tuple(map(read_label, model.get("columns", list)))
    saved._by_name, saved._effective_rows = (
        model.get("by_name", bool),
        model.number("effective_rows"),
    )
    saved.cutoff = model.number("cutoff")
    saved.bulk = model.array("bulk", SLICES, len(saved.columns) + 1)
    return len(saved.columns)
