"""Reading users' files."""

from steadyfit.io.reading import read_table
from steadyfit.io.table import Table

__all__ = ["Table", "read_table"]
