"""A numeric law as a member for ``scipy.stats`` to view."""

import numpy as np

from steadyfit.families.generic.discrete_table import DiscreteTable
from steadyfit.families.generic.grid import Grid
from steadyfit.families.generic.law import Law
from steadyfit.families.scipy_view import Function, Member
from steadyfit.numerics import Array

_ONLY = np.zeros((), dtype=np.intp)


class LawMember(Member):
    """A law at some shapes, before it is shifted and stretched."""

    name = "custom"

    @np.errstate(all="ignore")
    def __init__(self, law: Law, shapes: Array) -> None:
        self.table = (DiscreteTable if law.discrete else Grid)(law, shapes[:, None])
        self.ends, self.discrete = (self.table.low[0], self.table.high[0]), law.discrete

    def at(self, function: Function, x: Array) -> Array:
        table = self.table
        if function == "log_density":
            return table.law.log_density(x, table.shapes[:, 0]) - table.log_total[0]
        if function in ("cdf", "sf"):
            return table.tails(x, _ONLY)[function == "sf"]
        return table.quantile(x, _ONLY, upper=function == "isf")

    def moment(self, order: int) -> float:
        z, weights = self.table.z[0], self.table.weights[0]
        terms = (weights * z**order)[weights > 0]
        rim = np.abs(terms[[0, -1]]) * np.isinf(self.ends)
        # A moment that the outermost nodes still feed does not exist.
        return float(terms.sum()) if rim.sum() <= 1e-4 * np.abs(terms).sum() else np.nan
