"""A result's plots and report. Matplotlib and Jinja load only when these are asked for."""

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from steadyfit.numerics import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Presentable:
    """Gives a result ``plot`` and ``report``."""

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
        from steadyfit.report import input_files, render

        if getattr(self, "peaks", None) is not None:
            raise ValueError(
                "A report describes a whole distribution, and this fit has only the peaks over a "
                "threshold. Print it, and draw plots.return_levels(fit)."
            )
        if path is not None:
            check_not_input(path, input_files(self))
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
