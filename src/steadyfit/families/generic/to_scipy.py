"""One member of a numeric law as a frozen ``scipy.stats`` distribution."""

from typing import Any

import numpy as np
from scipy import stats

from steadyfit.families.generic.discrete_table import DiscreteTable
from steadyfit.families.generic.grid import Grid
from steadyfit.families.generic.law import Law
from steadyfit.numerics import Array

_ONLY = np.zeros((), dtype=np.intp)
_quietly = np.errstate(all="ignore")


class _FromTable:
    def __init__(self, table: Grid | DiscreteTable, **options: Any) -> None:
        self._table = table
        super().__init__(**options)

    def _updated_ctor_param(self) -> dict[str, Any]:
        # Freezing rebuilds a distribution from these.
        return {**super()._updated_ctor_param(), "table": self._table}  # type: ignore[misc]

    @_quietly
    def _log(self, z: Array) -> Array:
        table = self._table
        return table.law.log_density(np.asarray(z, float), table.shapes[:, 0]) - table.log_total[0]

    @_quietly
    def _cdf(self, z: Array) -> Array:
        return self._table.tails(z, _ONLY)[0]

    @_quietly
    def _sf(self, z: Array) -> Array:
        return self._table.tails(z, _ONLY)[1]

    @_quietly
    def _ppf(self, p: Array) -> Array:
        return self._table.quantile(p, _ONLY, upper=False)

    @_quietly
    def _isf(self, p: Array) -> Array:
        return self._table.quantile(p, _ONLY, upper=True)

    @_quietly
    def _munp(self, order: int) -> float:
        z, weights = self._table.z[0], self._table.weights[0]
        terms = (weights * z**order)[weights > 0]
        rim = np.abs(terms[[0, -1]]) * np.isinf([self._table.low[0], self._table.high[0]])
        # A moment that the outermost nodes still feed does not exist.
        return float(terms.sum()) if rim.sum() <= 1e-4 * np.abs(terms).sum() else np.nan


class _Continuous(_FromTable, stats.rv_continuous):  # type: ignore[misc]
    def _logpdf(self, z: Array) -> Array:
        return self._log(z)

    def _pdf(self, z: Array) -> Array:
        return np.exp(self._log(z))


class _Discrete(_FromTable, stats.rv_discrete):  # type: ignore[misc]
    def __new__(cls, *arguments: Any, **options: Any) -> "_Discrete":
        return object.__new__(cls)

    def _logpmf(self, z: Array) -> Array:
        return self._log(z)

    def _pmf(self, z: Array) -> Array:
        return np.exp(self._log(z))


@_quietly
def distribution(law: Law, shapes: Array, loc: float, scale: float) -> Any:
    table = (DiscreteTable if law.discrete else Grid)(law, shapes[:, None])
    options = {"a": table.low[0], "b": table.high[0], "name": "custom"}
    if law.discrete:
        return _Discrete(table, **options)()
    return _Continuous(table, **options)(loc=loc, scale=scale)
