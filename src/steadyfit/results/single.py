"""What the result of one fit has, whether it is of a column or of a table."""

from abc import abstractmethod
from collections.abc import Container
from typing import Any

from steadyfit.display import hidden_junk, interval, number, plural
from steadyfit.methods import Method
from steadyfit.results.base import Result


class SingleResult(Result):
    """One fit's account of its rows."""

    n: int
    n_missing: int
    n_outliers: Any

    @property
    @abstractmethod
    def method(self) -> Method:
        """The method, with the options that it was given."""

    @property
    @abstractmethod
    def contamination(self) -> float:
        """The estimated share of junk, including junk too near the bulk to be flagged."""

    @property
    @abstractmethod
    def counts_outliers(self) -> bool:
        """Whether rows that are flagged still count in full, as they do at a given q of 1."""

    @abstractmethod
    def _which_outliers(self) -> str:
        """Return the words that follow their number. There is at least one."""

    def describe_outliers(self) -> str:
        """Return a sentence on the outliers, and one on any junk that hides."""
        count = self.n_outliers
        more = hidden_junk(count, self.n, self.contamination)
        if count == 0:
            return f"No outliers.{more}"
        verb = (
            "Flagged, but still counted at this q" if self.counts_outliers else "Given less weight"
        )
        verb, which = "Set aside" if self.method.sets_aside else verb, self._which_outliers()
        stop = "" if which.endswith("...") else "."
        return f"{verb}: {plural(count, 'outlier')} ({count / self.n:.1%}){which}{stop}{more}"

    def _row_entries(self) -> dict[str, Any]:
        """Return the entries of ``to_dict`` that count the rows, and the notes."""
        names = "n", "n_missing", "n_outliers", "contamination"
        return {name: getattr(self, name) for name in names} | {"notes": list(self.notes)}


def estimate_rows(fit: Any, fixed: Container[str]) -> list[list[str]]:
    """Return each parameter's name, estimate, 95% interval and plain MLE as text."""
    limits, rows = fit.conf_int(), []
    for name, value in fit.params.items():
        se = fit.se[name]
        low, high = limits[name]
        limit = "fixed" if name in fixed else interval(low, high, se)
        rows.append([name, number(value, se), limit, number(fit.mle[name], se)])
    return rows
