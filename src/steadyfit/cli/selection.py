"""The columns of a file that a command works on."""

from dataclasses import dataclass

import numpy as np

from steadyfit.cli import output
from steadyfit.io import Table
from steadyfit.numerics import Array


@dataclass(frozen=True)
class Selection:
    """One column of numbers and, if there are groups, each row's label."""

    table: Table
    column: str
    values: Array
    labels: Array | None


def select(table: Table, column: str | None, by: list[str]) -> Selection:
    """Read the named columns, and say on standard error how the file was read."""
    groups = list(dict.fromkeys(map(table.find, by)))
    name = table.only_numeric(besides=groups) if column is None else table.find(column)
    if name in groups:
        raise ValueError(f"--column and --by both name {name!r}; they must differ.")
    values, parts = table.numbers(name), [table.labels(group) for group in groups]
    output.tell(f"{table.description} Using column {name!r}.")
    if len(parts) > 1:
        labels = np.fromiter(zip(*parts, strict=True), dtype=object, count=len(values))
        return Selection(table, name, values, labels)
    return Selection(table, name, values, parts[0] if parts else None)
