"""Tests of nested regressions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.display import Printable, Summary, number, p_value
from steadyfit.numerics import Array
from steadyfit.results.frames import plain_values, to_frame


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Printable):
    """Each model against the next smaller one. Print it for a table.

    Attributes
    ----------
    models : tuple of str
        The models, from the smallest. The arrays have an entry for each but the first.
    deviance : ndarray
        Twice the gain in log likelihood, on the rows that the larger model of the two keeps.
    statistic, df, pvalue : ndarray
        The F statistic, the number of parameters added, and the p-value.
    """

    models: tuple[str, ...]
    deviance: Array
    statistic: Array
    df: Array
    pvalue: Array

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in ("deviance", "statistic", "df", "pvalue")}

    def to_dict(self) -> dict[str, Any]:
        """Return the tests as plain values that JSON can hold."""
        return {"models": list(self.models)} | plain_values(self._columns())

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with one row a test."""
        names = np.array(self.models[1:], dtype=object)
        return to_frame({"model": names} | self._columns(), backend)

    def summary(self) -> Summary:
        tests = zip(self.models[1:], *self._columns().values(), strict=True)
        rows = [
            [name, number(gain), number(f), str(df), p_value(p)] for name, gain, f, df, p in tests
        ]
        header = ["", "deviance", "F", "df", "p-value"]
        return Summary("Likelihood-ratio tests", header, [[self.models[0], *[""] * 4], *rows])
