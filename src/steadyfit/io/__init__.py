"""Reading users' files."""

from steadyfit.io.table import Table, read_table

__all__ = ["Table", "read_table"]
