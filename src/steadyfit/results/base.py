"""What every result has."""

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.display import Printable
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.results.presentable import Presentable
from steadyfit.results.wording import word

if TYPE_CHECKING:
    from steadyfit.results.saved import Saved

quietly = np.errstate(all="ignore")


class Result(Printable, Presentable, ABC):
    """The outcome of a fit. Print it for a summary.

    Attributes
    ----------
    status : str
        ``"ok"``, or the kind of doubt that ``notes`` spells out.
    q : float
        The q at which the estimate was made; NaN for a Hellinger fit.
    diagnostics : tuple
        Each doubt as a ``code`` with ``values``, for programs to read.
    """

    status: Any
    q: Any
    diagnostics: tuple[Diagnostic, ...]

    @property
    def notes(self) -> tuple[str, ...]:
        """The ``diagnostics`` in words; each was also issued as a ``FitWarning``."""
        return tuple(map(word, self.diagnostics))

    @property
    @abstractmethod
    def outliers(self) -> Any:
        """For each input row, whether it was taken for junk."""

    @property
    @abstractmethod
    def weights(self) -> Any:
        """Each input row's say in the fit, from 0 (ignored, or missing) to 1."""

    @abstractmethod
    def bootstrap(self, replicates: int = 1000, *, rng: Any = 0, n_jobs: int | None = None) -> Any:
        """Refit resamples of the rows that the estimate rests on, at this fit's q."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a small JSON file, which holds no rows. `load` reads it.

        Parameters
        ----------
        path : path
            The file, which is replaced only once the new one is complete.
        """
        from steadyfit.io.writing import check_not_input

        check_not_input(path, self._input_files(), None)
        self.snapshot().save(path)

    def snapshot(self) -> "Saved":
        """Return the result without its rows, as `save` and then `load` would give it."""
        raise NotImplementedError(
            f"A {type(self).__name__} cannot be saved yet. Its to_dict() has the estimates."
        )

    def _input_files(self) -> tuple[str, ...]:
        return ()

    def _titled(self, title: str) -> str:
        """Put a doubt on the first line."""
        return title if self.status == "ok" else f"{self.status.upper()}: {title}"

    def _remarks_on_notes(self) -> list[str]:
        return [f"Note: {note}" for note in self.notes]
