"""Wald's tests and intervals for linear combinations of coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.design.hypotheses import Hypotheses
from steadyfit.display import Printable, Summary, interval, number, p_value
from steadyfit.inference.covariance import critical_value
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.frames import plain_values, to_frame

# Smaller singular values than this, relative to the largest, are rounding error.
_DEPENDENT = 1e-10


class Coefficients(NamedTuple):
    """``root`` times its transpose is the covariance. Aliased coefficients are NaN."""

    values: Array
    root: Array
    df: float
    clustered: bool = False

    def combined(self, hypotheses: Hypotheses) -> tuple[Array, Array]:
        """Return each combination less its value, and the root of their covariance."""
        matrix, aliased = hypotheses.matrix, np.isnan(self.values)
        gaps = matrix @ np.nan_to_num(self.values) - hypotheses.values
        unknown = np.count_nonzero(matrix[:, aliased], axis=1) > 0
        root = matrix @ np.nan_to_num(self.root)
        return np.where(unknown, np.nan, gaps), np.where(unknown[:, None], np.nan, root)


@dataclass(frozen=True, repr=False, eq=False)
class WaldTests(Printable):
    """For each term or hypothesis: its F statistic, degrees of freedom and p-value."""

    statistic: dict[str, float]
    df: dict[str, int]
    pvalue: dict[str, float]

    @classmethod
    def of(cls, tests: Mapping[str, Hypotheses], coefficients: Coefficients) -> "WaldTests":
        found = {name: _test(own, coefficients) for name, own in tests.items()}
        tail = scipy_special().fdtrc
        return cls(
            {name: statistic for name, (statistic, _) in found.items()},
            {name: df for name, (_, df) in found.items()},
            {name: float(tail(df, coefficients.df, f)) for name, (f, df) in found.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the tests as plain values that JSON can hold."""
        return {
            name: plain_values({key: part[name] for key, part in vars(self).items()})
            for name in self.df
        }

    def summary(self) -> Summary:
        rows = [
            [name, number(self.statistic[name]), str(df), p_value(self.pvalue[name])]
            for name, df in self.df.items()
        ]
        return Summary("Wald tests of terms", ["", "F", "df", "p-value"], rows)


def _test(hypotheses: Hypotheses, coefficients: Coefficients) -> tuple[float, int]:
    matrix, (gaps, root) = hypotheses.matrix, coefficients.combined(hypotheses)
    if not len(matrix):
        return np.nan, 0
    df, errors = int(np.linalg.matrix_rank(matrix, rtol=_DEPENDENT)), np.hypot.reduce(root, axis=1)
    if df < np.linalg.matrix_rank(np.c_[matrix, hypotheses.values], rtol=_DEPENDENT / 1e4):
        raise ValueError(f"The hypotheses {', '.join(hypotheses.labels)} contradict each other.")
    # Few clusters cannot show the variance in many directions at once.
    if not (errors > 0).all() or (coefficients.clustered and df > coefficients.df):
        return np.nan, df
    # Least squares on the root keeps twice the digits that the covariance would.
    shortest = np.linalg.lstsq(root / errors[:, None], gaps / errors)[0]
    return float(shortest @ shortest / df), df


@dataclass(frozen=True, repr=False, eq=False)
class Contrasts(Printable):
    """Linear combinations of coefficients, or e to their powers. Print it for a table.

    Attributes
    ----------
    estimate, se, pvalue, low, high : dict
        For each combination: its value, its standard error, the p-value that it is 0 (or, as a
        power of e, 1) and the limits of its interval.
    kind : str
        What the estimates are, such as ``"rate ratio"``.
    level : float
    """

    estimate: dict[str, float]
    se: dict[str, float]
    pvalue: dict[str, float]
    low: dict[str, float]
    high: dict[str, float]
    kind: str
    level: float

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, hypotheses: Hypotheses, coefficients: Coefficients, level: float, ratio: str = ""
    ) -> "Contrasts":
        """With the name of a ``ratio``, return powers of e."""
        value, root = coefficients.combined(hypotheses)
        se, df = np.hypot.reduce(root, axis=1, initial=0.0), coefficients.df
        pvalue = np.where(se > 0, 2 * scipy_special().stdtr(df, -np.abs(value / se)), np.nan)
        low, high = value + np.outer((-1, 1), critical_value(level, np.array(df)) * se)
        if ratio:
            value, se, low, high = np.exp(value), np.exp(value) * se, np.exp(low), np.exp(high)
        estimates, errors, pvalues, lows, highs = (
            dict(zip(hypotheses.labels, part.tolist(), strict=True))
            for part in (value, se, pvalue, low, high)
        )
        return cls(estimates, errors, pvalues, lows, highs, ratio or "estimate", level)

    def _columns(self) -> dict[str, dict[str, float]]:
        return {name: getattr(self, name) for name in ("estimate", "se", "pvalue", "low", "high")}

    def to_dict(self) -> dict[str, Any]:
        """Return the table as plain values that JSON can hold."""
        columns = self._columns().items()
        return {k: plain_values({name: part[k] for name, part in columns}) for k in self.se}

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with one row a combination."""
        columns = {name: np.array([*part.values()]) for name, part in self._columns().items()}
        return to_frame({"term": np.array([*self.se], dtype=object)} | columns, backend)

    def rows(self) -> list[list[str]]:
        """Return each combination's name, estimate, interval and p-value as text."""
        return [
            [
                k,
                number(self.estimate[k], se),
                interval(self.low[k], self.high[k], se),
                p_value(self.pvalue[k]),
            ]
            for k, se in self.se.items()
        ]

    def summary(self) -> Summary:
        title = "Contrasts" if self.kind == "estimate" else f"{self.kind.capitalize()}s"
        header = ["", self.kind, f"{100 * self.level:g}% interval", "p-value"]
        return Summary(title, header, self.rows())
