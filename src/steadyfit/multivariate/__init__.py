"""The multivariate normal, fitted to the bulk of a table."""

from steadyfit.multivariate.api import fit_table
from steadyfit.multivariate.result import MultivariateFit

__all__ = ["MultivariateFit", "fit_table"]
