"""Wald tests that the coefficients of a term are all 0."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from steadyfit.display import Printable, Summary, finite_or_none, number, p_value
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special


@dataclass(frozen=True, repr=False, eq=False)
class WaldTests(Printable):
    """For each term, given all the others: its F statistic, degrees of freedom and p-value."""

    statistic: dict[str, float]
    df: dict[str, int]
    pvalue: dict[str, float]

    @classmethod
    def of(
        cls, terms: Mapping[str, list[int]], coefficients: Array, root: Array, residual_df: float
    ) -> "WaldTests":
        """``root`` times its transpose is the covariance. Aliased coefficients are NaN."""
        terms = {
            k: [p for p in places if coefficients[p] == coefficients[p]]
            for k, places in terms.items()
        }
        statistic = {name: _statistic(coefficients, root, places) for name, places in terms.items()}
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


def _statistic(coefficients: Array, root: Array, places: list[int]) -> float:
    errors = np.hypot.reduce(root[places], axis=1, initial=0.0)
    if not (places and errors.all()):
        return np.nan
    # Least squares on the root keeps twice the digits that the covariance would.
    shortest = np.linalg.lstsq(root[places] / errors[:, None], coefficients[places] / errors)[0]
    return float(shortest @ shortest / len(places))
