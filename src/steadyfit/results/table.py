"""The result of fitting any model of a table."""

import functools
import math
from typing import Any, Generic

from steadyfit.display import Summary, number, plural
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import Method, MLq
from steadyfit.models.fitted_table import FittedTable, M
from steadyfit.results.base import quietly
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.frames import plain_values
from steadyfit.results.resampling import bootstrap_table
from steadyfit.results.single import SingleResult
from steadyfit.results.wording import IN_SECONDS
from steadyfit.voice import say


class TableResult(SingleResult, Generic[M]):
    """A new model needs no more than this; its own result adds what is particular to it.

    Attributes
    ----------
    n, n_missing : int
        How many rows were complete, outliers included, and how many were not.
    n_outliers : int
        How many rows are outliers.
    core : FittedTable
        The model, its rows and its estimates. Plots and reports read it.
    """

    def __init__(self, core: FittedTable[M], *diagnostics: Diagnostic) -> None:
        self.core, rows, fits = core, core.judged.rows, core.estimates
        self.n, self.n_missing, self.n_outliers = rows.n, rows.missing, core.n_outliers
        self.q = float(fits.tuning[0, 0]) if isinstance(self.method, MLq) else math.nan
        status = Status(fits.status[0])
        self.status, self.diagnostics = status.label, diagnostics
        if status != Status.OK:
            found = Diagnostic(status.label, self._values(status))
            self.diagnostics = (found, *diagnostics)

    def _values(self, status: Status) -> dict[str, Any]:
        """Return what the wording of a status needs."""
        return {"family": self.family, "share": self.n_outliers / self.n}

    @property
    def family(self) -> str:
        """The family's name."""
        return self.core.model.name

    @property
    def method(self) -> Method:
        """The method, with the options that it was given."""
        return self.core.model.method

    @functools.cached_property
    def params(self) -> dict[str, Any]:
        """The estimates by name."""
        return self.core.model.entries(self.core.estimates)

    @functools.cached_property
    def outliers(self) -> Any:
        """For each input row, whether it was taken for junk."""
        return self.core.flags()

    @functools.cached_property
    def weights(self) -> Any:
        """Each input row's say in the fit, from 0 (ignored, or missing) to 1."""
        return self.core.judged.source.each(self.core.weigh)

    @property
    def contamination(self) -> float:
        """The estimated share of junk, including junk too near the bulk to be flagged."""
        return self.core.contamination()

    @property
    def counts_outliers(self) -> bool:
        """Whether rows that are flagged still count in full, as they do at a given q of 1."""
        return not self.method.sets_aside and self.q >= 1 and self.core.judged.rows.junk > 0

    @quietly
    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Refit resamples of the rows that the estimate rests on, at this fit's q.

        Parameters
        ----------
        replicates : int
            How many resamples to draw.
        rng : int or numpy.random.Generator
            Seeds them.
        n_jobs : int, optional
            Threads for large tables. It never changes the result.

        Returns
        -------
        Bootstrap
            The estimates from each resample, with their errors and intervals.
        """
        return bootstrap_table(self.core, self.core.model.entries, replicates, rng, n_jobs)

    def describe_method(self) -> str:
        """Return the method and its tuning in a few words."""
        return self.method.describe(self.q)  # type: ignore[union-attr]

    def _which_outliers(self) -> str:
        places = self.core.first_outliers
        listed = ", ".join(map(str, places)) + ", ..." * (self.n_outliers > len(places))
        # The command line lists them by their lines in the file.
        return say(f", at index {listed}", "")

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The estimates, the counts of rows, the status and the notes.
        """
        return {
            "family": self.family,
            "method": self.describe_method(),
            "status": self.status,
            "params": plain_values(self.params),
            "q": plain_values(self.q),
            **self._row_entries(),
        }

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        rows = [[name, number(value)] for name, value in self.params.items()]
        return self._summary(f"{self.family} fit to {self._rows()}", ["", "estimate"], rows)

    def _rows(self) -> str:
        missing = f" ({self.n_missing:,} incomplete skipped)" if self.n_missing else ""
        return plural(self.n, "row") + missing

    def _summary(self, title: str, header: list[str], rows: list[list[str]], *more: str) -> Summary:
        more += (IN_SECONDS,) * self.core.model.durations
        remarks = [*more, self.describe_outliers(), f"Method: {self.describe_method()}."]
        return Summary(self._titled(title), header, rows, remarks + self._remarks_on_notes())
