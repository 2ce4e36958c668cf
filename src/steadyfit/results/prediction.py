"""Predictions with their intervals."""

from typing import Any, NamedTuple

from steadyfit.numerics import Array
from steadyfit.results.frames import to_frame


class Prediction(NamedTuple):
    """What is predicted of each row, with the limits of its interval."""

    value: Array
    low: Array
    high: Array

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with the columns ``value``, ``low`` and ``high``.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.

        Returns
        -------
        data frame
            One row for each row predicted.
        """
        return to_frame(self._asdict(), backend)
