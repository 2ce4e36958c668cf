"""Reading users' files."""

from steadyfit.io.layout import Layout
from steadyfit.io.reading import read_table
from steadyfit.io.table import Table

__all__ = ["Layout", "Table", "read_table"]
