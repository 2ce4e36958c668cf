"""Wald tests that the coefficients of a term are all 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.display import Printable, Summary, finite_or_none, number, p_value


@dataclass(frozen=True, repr=False, eq=False)
class WaldTests(Printable):
    """For each term, given all the others: its F statistic, degrees of freedom and p-value."""

    statistic: dict[str, float]
    df: dict[str, int]
    pvalue: dict[str, float]

    @classmethod
    def of(
        cls, terms: Mapping[str, list[int]], coefficients: Array, cov: Array, residual_df: float
    ) -> "WaldTests":
        statistic = {name: _statistic(coefficients, cov, places) for name, places in terms.items()}
        df = {name: len(places) for name, places in terms.items()}
        tail = scipy_special().fdtrc
        return cls(
            statistic,
            df,
            {name: float(tail(df[name], residual_df, statistic[name])) for name in df},
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the tests as plain values that JSON can hold."""
        return {
            name: {
                "statistic": finite_or_none(self.statistic[name]),
                "df": df,
                "pvalue": finite_or_none(self.pvalue[name]),
            }
            for name, df in self.df.items()
        }

    def summary(self) -> Summary:
        rows = [
            [name, number(self.statistic[name]), str(df), p_value(self.pvalue[name])]
            for name, df in self.df.items()
        ]
        return Summary("Wald tests of terms", ["", "F", "df", "p-value"], rows)


def _statistic(coefficients: Array, cov: Array, places: list[int]) -> float:
    errors = np.sqrt(cov.diagonal()[places])
    if not errors.all():
        return np.nan
    scaled = coefficients[places] / errors
    correlation = cov[np.ix_(places, places)] / errors / errors[:, None]
    return float(scaled @ np.linalg.pinv(correlation, hermitian=True) @ scaled / len(places))
