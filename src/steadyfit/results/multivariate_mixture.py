"""The result of fitting a mixture of multivariate normals."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Block, Kind
from steadyfit.data.source import Source
from steadyfit.display import Summary, number, plural
from steadyfit.families.composite import Mixture
from steadyfit.families.resolve import MULTIVARIATE
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.mixture.em import Normals
from steadyfit.models.mixture.joint_distribution import JointMixture
from steadyfit.models.mixture.table import MixtureModel, fit_table_mixture
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.component import Component
from steadyfit.results.frames import plain_values
from steadyfit.results.joint_verdicts import JudgesTable
from steadyfit.results.table import TableResult


class MultivariateMixtureFit(JudgesTable, TableResult[MixtureModel]):
    """Several multivariate normals fitted to the rows of a table. Print it for a summary.

    Attributes
    ----------
    components : tuple
        Largest first; each has a ``share``, and a ``mean`` and a ``cov`` in its ``params``.
    params : dict
        Each component's share, and its mean and standard deviation in each column.
    columns : tuple
        The columns' names, or their positions.
    dist
        The mixture, with ``pdf``, ``logpdf``, ``cdf``, ``rvs``, ``mean`` and ``cov``.

    Examples
    --------
    >>> import steadyfit as sf
    >>> rows = np.random.default_rng(0).normal(size=(300, 2))
    >>> rows[:100] += 8
    >>> fit = sf.fit(rows, sf.Mixture("multivariate_normal"))
    >>> [round(part.share, 2) for part in fit.components]
    [0.67, 0.33]
    """

    def __init__(self, core: FittedTable[MixtureModel]) -> None:
        super().__init__(core)
        model = core.model
        self.columns = tuple(model.names or range(model.frame.shape.width))
        self._by_name = model.names is not None
        self._set_mixture(model.frame.natural(model.normals(core.estimates.theta)))

    def _set_mixture(self, mixture: Normals) -> None:
        self.mixture, self.dist = mixture, JointMixture(mixture)
        self.components = tuple(
            Component(float(share), MULTIVARIATE, {"mean": mean, "cov": cov})
            for share, mean, cov in zip(*mixture[:3], strict=True)
        )

    @classmethod
    def fitted(
        cls, source: Source[Block], names: Sequence[Any] | None, asked: Mixture, method: Any
    ) -> "MultivariateMixtureFit":
        return cls(fit_table_mixture(source, names, asked, method))

    @property
    def family(self) -> str:
        """The number of components, and their family."""
        return f"{self.core.model.count} {MULTIVARIATE}"

    @functools.cached_property
    @quietly
    def se(self) -> dict[str, float]:
        """The standard errors of ``params``."""
        return self.core.model.errors(self.core.estimates)

    @functools.cached_property
    def membership(self) -> Array:
        """Rows by `components`: the chance of belonging to each. It is 0 for an outlier."""
        each = functools.partial(_membership, self.dist)
        return np.concatenate(list(self.core.judged.source.map(each)))

    def _measure(self) -> Any:
        return functools.partial(_distances, self.mixture)

    def _moments(self) -> tuple[Array, Array]:
        return self.dist.mean, np.sqrt(self.dist.cov.diagonal())

    @functools.cached_property
    def _effective_rows(self) -> float:
        """Those of a typical component."""
        return max(self.core.judged.rows.mass / len(self.components), len(self.columns) + 2.0)

    def snapshot(self) -> Any:
        from steadyfit.results.saved.multivariate import SavedMultivariateMixture

        return SavedMultivariateMixture.of(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The components, the estimates with their errors, the counts of rows and the notes.
        """
        return super().to_dict() | {
            "se": plain_values(self.se),
            "columns": list(map(str, self.columns)),
            "components": [part.to_dict() for part in self.components],
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        se = self.se
        rows = [[k, number(value, se[k]), number(se[k])] for k, value in self.params.items()]
        title = f"mixture of {plural(len(self.components), 'normal')} fit to {self._rows()}"
        return self._summary(title, ["", "estimate", "std. error"], rows)


@quietly
def _membership(dist: JointMixture, block: Block) -> Array:
    chances = dist.membership(block.x.T)
    chances[block.flagged], chances[block.kind == Kind.MISSING] = 0.0, np.nan
    return chances


@quietly
def _distances(normals: Normals, block: Block) -> Array:
    distances = np.sqrt(normals.distances(block.x).min(axis=0))
    return np.where(block.usable, distances, np.where(block.flagged, np.inf, np.nan))
