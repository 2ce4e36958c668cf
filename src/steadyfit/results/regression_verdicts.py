"""A regression's verdicts on new rows, by the cutoff that was frozen at the fit."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.data.block import Block
from steadyfit.data.columns import holds_dask
from steadyfit.design.arrays import Recipe
from steadyfit.design.new_rows import new_table
from steadyfit.design.options import RowOptions
from steadyfit.errors import DataError
from steadyfit.inference.drift import tally_positions
from steadyfit.models.linear.binding import whiten
from steadyfit.models.linear.surface import Surface
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly
from steadyfit.results.estimate import Limits

if TYPE_CHECKING:
    from steadyfit.results.saved.base import Saved

# The cutoff may be a kept row's own residual, which rounding error must not put beyond it.
_SLACK = 1 + 1e-9


class JudgesRegression:
    """Gives a regression ``limits``, ``is_outlier``, ``tail_probability`` and its saved form."""

    surface: Surface
    _recipes: Sequence[Recipe]
    _offset: Any
    _trials: Any
    _offset_by_row: bool
    _has_trials: bool
    if TYPE_CHECKING:
        core: Any

        @property
        def cutoff(self) -> float: ...

    @property
    def limits(self) -> Limits:
        """The least and the greatest standardized residual that is no outlier."""
        return Limits(-self.cutoff, self.cutoff)

    @quietly
    def standardize(
        self, data: Any, y: Any = None, *, offset: Any = None, trials: Any = None
    ) -> Array:
        """Return the standardized residual of each new row, given as to `is_outlier`.

        It is infinite for an impossible row, and NaN for an incomplete one.
        """
        if holds_dask(data, y, offset, trials):
            raise DataError("A regression judges new rows in memory. Judge each Dask partition.")
        offset = self._offset if offset is None else offset
        trials = self._trials if trials is None else trials
        if offset is None and self._offset_by_row:
            raise ValueError("The fit has an offset for each row, so new rows need offset= too.")
        if trials is None and self._has_trials:
            raise ValueError("The fit has trials for each row, so new rows need trials= too.")
        surface, response = self.surface, self.surface.response
        table = new_table(self._recipes, data, y, response.has_trials)
        parts = []
        for piece in RowOptions(offset, trials).added_to(table, data).pieces():
            block = Block.of(piece, response.family.support, has_trials=response.has_trials)
            # A new row had no say in the fit, so the fit's error at that row counts in full.
            block = block._replace(
                x=whiten(surface.bases, block.x), marks=np.zeros((2, block.size))
            )
            parts.append(np.where(block.flagged, np.inf, surface.standardised(block)))
        return np.concatenate(parts)

    def is_outlier(
        self, data: Any, y: Any = None, *, offset: Any = None, trials: Any = None
    ) -> Array:
        """Return whether each new row's standardized residual exceeds ``cutoff`` in size.

        A row's verdict does not depend on the others. Impossible rows are outliers, and incomplete
        ones are not.

        Parameters
        ----------
        data : data frame, dict or array-like
            The rows, given as they were to the fit. With a formula they include the response.
        y : array-like, optional
            The responses, for a fit to arrays.
        offset, trials : number, array-like or column name, optional
            Those of the new rows, if the fit's were arrays.

        Returns
        -------
        ndarray of bool

        Examples
        --------
        >>> import steadyfit as sf
        >>> x = np.arange(30.0)
        >>> model = sf.regress("y ~ x", {"x": x, "y": 2 * x + np.sin(7 * x)})
        >>> model.is_outlier({"x": [10, 10], "y": [21, 31]})
        array([False,  True])
        """
        return self.flags_of(self.standardize(data, y, offset=offset, trials=trials))

    def flags_of(self, residuals: Array) -> Array:
        """Return which standardized residuals are those of outliers."""
        return np.abs(residuals) > min(self.cutoff * _SLACK, np.finfo(float).max)

    def tail_probability(
        self, data: Any, y: Any = None, *, offset: Any = None, trials: Any = None
    ) -> Array:
        """Return the chance of a residual as large as each new row's, given as to `is_outlier`."""
        return self.chances_of(self.standardize(data, y, offset=offset, trials=trials))

    def chances_of(self, residuals: Array) -> Array:
        """Return the two-sided tail probabilities of standardized residuals."""
        return 2 * scipy_special().stdtr(self.surface.fits.df[0], -np.abs(residuals))

    @quietly
    def kept_positions(self) -> Array:
        """Return how many kept rows have a residual in each twentieth of the normal."""
        some = self.core.judged.subsample
        positions = scipy_special().ndtr(self.surface.standardised(some))
        # Each row of a subsample stands for several, but is only one row's worth of evidence.
        share = 1 if self.core.judged.is_whole else np.count_nonzero(some.mass) / some.mass.sum()
        return tally_positions(positions, some.mass * share)

    def snapshot(self) -> "Saved":
        from steadyfit.results.saved.regression import SavedRegression

        return SavedRegression.of(self)
