"""The result of comparing families."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from steadyfit import policy
from steadyfit.display import Summary, number, p_value, plural
from steadyfit.errors import DataError, unknown_name
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.results.base import Result
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.fit import Fit
from steadyfit.results.frames import to_frame
from steadyfit.results.goodness import GoodnessOfFit

F = TypeVar("F")
_ESTIMATES_SHOWN = 4


class Ranks(Generic[F]):
    """What a ranking has without its rows."""

    fits: dict[str, F]
    scores: dict[str, float]
    skipped: dict[str, str]

    @property
    def families(self) -> tuple[str, ...]:
        """The names of the ranked families, best first."""
        return tuple(self.fits)

    @property
    def best(self) -> F:
        """The fit of the first family."""
        return self.fits[self.families[0]]

    @property
    def behind(self) -> dict[str, float]:
        """Each family's score less the best."""
        least = min(self.scores.values())
        return {name: value - least for name, value in self.scores.items()}

    @property
    def tied(self) -> tuple[str, ...]:
        """The other families that the data do not clearly put behind the best."""
        return tuple(name for name in self.families[1:] if self.behind[name] < policy.TIED_WITHIN)

    def __len__(self) -> int:
        return len(self.fits)

    def __iter__(self) -> Iterator[str]:
        return iter(self.fits)

    def __getitem__(self, family: str) -> F:
        if family in self.skipped:
            raise KeyError(f"The {family} family was skipped. {self.skipped[family]}")
        if family not in self.fits:
            raise KeyError(unknown_name("family", family, self.fits))
        return self.fits[family]


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result, Ranks[Fit]):
    """Families in order of how well they describe one sample. Print it for a table.

    Iterating gives the names, best first, and ``ranking[name]`` gives a family's fit.

    Attributes
    ----------
    fits : dict
        Each ranked family's `Fit`, best first.
    scores : dict
        Each ranked family's BIC on the rows that are not junk. Lower is better. With no family
        named, it includes a charge for misfit.
    skipped : dict
        For each family that could not be ranked, the reason.
    n_junk : int
        How many rows stood so far apart from the bulk that no family was judged on them.
    adequate : bool
        Whether a search with no family named found the best to be near enough to the rows.

    Examples
    --------
    >>> import steadyfit as sf
    >>> ranking = sf.compare(sf.datasets.newcomb(), ["gumbel", "normal"])
    >>> ranking.families, ranking.n_junk
    (('normal', 'gumbel'), 2)
    """

    fits: dict[str, Fit]
    scores: dict[str, float]
    skipped: dict[str, str]
    n_junk: int
    adequate: bool = False

    @functools.cached_property
    def _tests(self) -> dict[str, GoodnessOfFit | None]:
        return {name: _test(fit) for name, fit in self.fits.items()}

    @property
    def pvalues(self) -> dict[str, float]:
        """Each family's goodness of fit to the bulk; NaN where the sample cannot bear a test."""
        return {name: test.pvalue if test else np.nan for name, test in self._tests.items()}

    @functools.cached_property
    def none_fits(self) -> bool:
        """Whether the best family, and each one tied with it, fails its test at the 1% level."""
        tests = (_test(self.fits[name]) for name in (self.best.family, *self.tied))
        failed = (test is not None and test.pvalue < policy.NONE_FITS_LEVEL for test in tests)
        return not self.adequate and all(failed)

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:  # type: ignore[override]
        """Doubts about the winner."""
        test = _test(self.best) if self.none_fits else None
        if test is None:
            return self.best.diagnostics
        values = {"family": test.family, "pvalue": test.pvalue, "distance": test.distance}
        return Diagnostic("none fits", values), *self.best.diagnostics

    @property
    def status(self) -> str:
        """The winner's status."""
        return self.best.status

    @property
    def q(self) -> float:
        """The winner's q."""
        return self.best.q

    @property
    def outliers(self) -> Any:
        """The winner's outliers."""
        return self.best.outliers

    @property
    def weights(self) -> Any:
        """The winner's weights."""
        return self.best.weights

    def bootstrap(
        self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None
    ) -> Bootstrap:
        """Return the winner's `Fit.bootstrap`."""
        return self.best.bootstrap(replicates, rng=rng, n_jobs=n_jobs)

    def snapshot(self) -> Any:
        from steadyfit.results.saved.choices import SavedRanking

        return SavedRanking.of(self)

    def _records(self) -> list[dict[str, Any]]:
        behind, tied = self.behind, (self.best.family, *self.tied)
        return [
            {
                "family": name,
                "score": self.scores[name],
                "behind": behind[name],
                "tied": name in tied,
                "pvalue": test.pvalue if (test := self._tests[name]) else None,
                "n_outliers": fit.n_outliers,
                "status": fit.status,
                "params": fit.params,
            }
            for name, fit in self.fits.items()
        ]

    def to_dict(self) -> dict[str, Any]:
        """Return the winner's ``to_dict()`` and the ranking, as values that JSON can hold.

        Returns
        -------
        dict
            The winner's entries, then a record for each family under ``"ranking"``.
        """
        return self.best.to_dict() | {
            "notes": list(self.notes),
            "ranking": self._records(),
            "tied": list(self.tied),
            "none_fits": self.none_fits,
            "n_junk": self.n_junk,
            "skipped": dict(self.skipped),
        }

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars frame with a row for each ranked family.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.

        Returns
        -------
        data frame
            Each family's score, p-value, number of outliers and status.
        """
        records = self._records()
        names = ("family", "score", "behind", "tied", "n_outliers", "status")
        columns = {name: np.array([record[name] for record in records]) for name in names}
        return to_frame(columns | {"pvalue": np.array(list(self.pvalues.values()))}, backend)

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        rows = [
            [
                record["family"],
                f"{record['behind']:,.1f}",
                p_value(record["pvalue"]),
                f"{record['n_outliers']:,}",
                _estimates(self.fits[record["family"]]),
            ]
            for record in self._records()
        ]
        best = self.best
        lead = "NONE FITS; the nearest" if self.none_fits else "The best"
        title = f"{lead} of {len(self)} for {plural(best.n, 'value')} is {best.family}"
        remarks = [f"Tied with the best: {', '.join(self.tied)}."] if self.tied else []
        if self.n_junk:
            remarks.append(f"Left out of every score as junk: {plural(self.n_junk, 'value')}.")
        remarks += self._remarks_on_notes()
        remarks += [
            f"Skipped {name}: {why.split('. ')[0].rstrip('.')}."
            for name, why in self.skipped.items()
        ]
        return Summary(title, ["", "behind", "p-value", "outliers", "estimates"], rows, remarks)


def _estimates(fit: Fit) -> str:
    """Return the estimates in a line; of a mixture that has many, only its largest shares."""
    parts = getattr(fit, "components", ())
    if len(fit.params) <= _ESTIMATES_SHOWN or not parts:
        return ", ".join(f"{name} {number(value)}" for name, value in fit.params.items())
    shares = [f"{part.share:.2f}" for part in parts[:_ESTIMATES_SHOWN]]
    return f"shares {', '.join(shares)}" + ", ..." * (len(parts) > _ESTIMATES_SHOWN)


def _test(fit: Fit) -> GoodnessOfFit | None:
    try:
        return fit.goodness_of_fit()
    except DataError:
        return None
