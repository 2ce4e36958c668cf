"""One sample, with what is known of how it was recorded."""

from dataclasses import dataclass, field
from typing import Any

from steadyfit.data.columns import as_column
from steadyfit.data.rows import ArrayRows, Rows
from steadyfit.data.sample import Prepared, prepare_rows
from steadyfit.families.support import Support


@dataclass(frozen=True)
class Sample:
    rows: Rows
    _prepared: dict[Support, Prepared] = field(default_factory=dict)

    def prepare(self, support: Support) -> Prepared:
        """Return the sample on a working scale; families with one support share the work."""
        if support not in self._prepared:
            self._prepared[support] = prepare_rows(self.rows, support)
        return self._prepared[support]


def as_sample(x: Any, threads: int) -> Sample:
    return Sample(ArrayRows(as_column(x), threads))
