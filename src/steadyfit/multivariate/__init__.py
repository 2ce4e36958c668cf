"""The multivariate normal, fitted to the bulk of a table."""

from steadyfit.multivariate.estimator import estimate
from steadyfit.multivariate.result import MultivariateFit
from steadyfit.multivariate.table import ArrayTable, Table

__all__ = ["ArrayTable", "MultivariateFit", "Table", "estimate"]
