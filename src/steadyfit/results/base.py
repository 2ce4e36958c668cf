"""What every result has. Matplotlib and Jinja load only when a plot or a report is asked for."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.display import Printable
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.numerics import Array
from steadyfit.progress import stage
from steadyfit.results.wording import word

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from steadyfit.results.saved.base import Saved

quietly = np.errstate(all="ignore")


class Result(Printable, ABC):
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

    @stage("Drawing")
    def plot(
        self,
        *,
        variable: str | None = None,
        log: bool | None = None,
        figure: "Figure | None" = None,
    ) -> "Figure":
        """Draw the useful plots together.

        Parameters
        ----------
        variable : str, optional
            What the values are, for the axes.
        log : bool, optional
            Whether one sample's axes are logarithmic. By default they are if it is very skewed.
        figure : matplotlib.figure.Figure, optional
            An empty figure to draw on. By default pyplot makes one.

        Returns
        -------
        matplotlib.figure.Figure
            The plots, under the result's status unless that is ``"ok"``.

        Examples
        --------
        >>> import steadyfit as sf
        >>> sf.fit(sf.datasets.newcomb(), "normal").plot(variable="time").axes[0].get_xlabel()
        'time'
        """
        from steadyfit.plots import overview

        return overview(self, variable=variable, log=log, figure=figure)

    @stage("Drawing the report")
    def report(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        title: str | None = None,
        source: str | None = None,
        variable: str | None = None,
        lines: Callable[[Array], Any] | None = None,
        unit: str = "line",
        quantiles: Sequence[float] = (),
    ) -> str | None:
        """Write a self-contained web page: the finding, tables, plots and flagged rows.

        Parameters
        ----------
        path : path, optional
            The file, which is replaced only once the new page is complete.
        title : str, optional
            The page's heading.
        source : str, optional
            A sentence on where the data came from.
        variable : str, optional
            The name of the column that was fitted, or of a regression's response.
        lines : callable, optional
            Maps an array of row indices to their places in the file.
        unit : str
            What those places are called.
        quantiles : sequence of float
            Probabilities whose quantiles get a table; for a fit, a ranking or groups.

        Returns
        -------
        str or None
            The HTML, if there is no ``path``.

        Examples
        --------
        >>> import steadyfit as sf
        >>> "<h1>Light</h1>" in sf.fit(sf.datasets.newcomb(), "normal").report(title="Light")
        True
        """
        from steadyfit.io.writing import check_not_input, write_atomically
        from steadyfit.report import render

        if getattr(self, "peaks", None) is not None:
            raise ValueError(
                "A report describes a whole distribution, and this fit has only the peaks over a "
                "threshold. Print it, and draw plots.return_levels(fit)."
            )
        if path is not None:
            check_not_input(path, self._input_files())
        page = render(
            self,
            title=title,
            source=source,
            variable=variable,
            lines=lines,
            unit=unit,
            quantiles=quantiles,
        )
        if path is None:
            return page
        with write_atomically(path) as file:
            file.write(page)
        return None

    def snapshot(self) -> "Saved":
        """Return the result without its rows, as `save` and then `load` would give it."""
        raise ValueError(
            f"A {type(self).__name__} cannot be saved yet. Its to_dict() has the estimates."
        )

    def _input_files(self) -> tuple[str, ...]:
        members = getattr(self, "fits", {}).values()
        return tuple(file for fit in members for file in fit._input_files())

    def _titled(self, title: str) -> str:
        """Put a doubt on the first line."""
        return title if self.status == "ok" else f"{self.status.upper()}: {title}"

    def _remarks_on_notes(self) -> list[str]:
        return [f"Note: {note}" for note in self.notes]
