"""Verdicts on new rows of a table, by a distance that was frozen at the fit."""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.columns import holds_dask
from steadyfit.data.source import Source
from steadyfit.design.columns import named_columns
from steadyfit.design.options import RowOptions
from steadyfit.design.reading import read_multivariate
from steadyfit.errors import DataError
from steadyfit.inference.drift import tally_positions
from steadyfit.models.multivariate.errors import distance_quantile
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.results.base import quietly
from steadyfit.results.estimate import Limits

# The cutoff may be a kept row's own distance, which rounding error must not put beyond it.
_SLACK = 1 + 1e-9


class JudgesTable(ABC):
    """Gives a multivariate fit ``limits``, ``is_outlier`` and ``tail_probability``."""

    columns: tuple[Any, ...]
    core: Any
    n: int
    _by_name: bool
    _effective_rows: Any

    @abstractmethod
    def _measure(self) -> Any:
        """Return the function that gives a block's distances; it pickles without the rows."""

    @abstractmethod
    def _moments(self) -> tuple[Array, Array]:
        """Return each column's mean and standard deviation."""

    @functools.cached_property
    def distances(self) -> Array:
        """Each input row's distance, as `mahalanobis` gives it; NaN if the row is incomplete.

        A raw fit measures by its corrected covariance, so that its flags are right too.
        """
        return self.core.judged.source.each(self._measure())

    @functools.cached_property
    @quietly
    def cutoff(self) -> float:
        """The distance beyond which rows are outliers; for a mixture, from every component."""
        tail = policy.FALSE_DISCOVERY_RATE / self.n
        least = math.sqrt(distance_quantile(tail, len(self.columns), self._effective_rows))
        return self.core.cutoff(self._measure(), least)

    def mahalanobis(self, rows: Any) -> Array:
        """Return the distances of new rows, to compare with ``cutoff``.

        Parameters
        ----------
        rows : array-like, data frame or dict
            If both they and the fitted table have column names, columns are matched by name.

        Returns
        -------
        ndarray
            Each row's Mahalanobis distance, not squared; for a mixture, from its nearest component.
        """
        return self._read(rows).each(self._measure())

    def _read(self, rows: Any, **amounts: Array) -> Source[Block]:
        names, given = self.columns if self._by_name else None, named_columns(rows)
        if given is not None and names is not None:
            if absent := [name for name in names if name not in given]:
                raise DataError(f"The new rows lack column {absent[0]!r}, which the fit needs.")
            rows = {name: given[name] for name in names}
        elif given is None and not holds_dask(rows) and np.ndim(rows) == 1:
            rows = [rows]
        source = read_multivariate(rows, RowOptions(**amounts))[1]
        if (width := len(source.blank().x)) != len(self.columns):
            raise DataError(
                f"The fit has {len(self.columns)} columns, but the new rows have {width}."
            )
        return source

    @property
    def limits(self) -> Limits:
        """The least and the greatest Mahalanobis distance that is no outlier."""
        return Limits(0.0, self.cutoff)

    def is_outlier(self, rows: Any) -> Array:
        """Return whether each new row lies beyond ``cutoff``, which was frozen at the fit.

        Parameters
        ----------
        rows : array-like, data frame or dict
            As for `mahalanobis`.

        Returns
        -------
        ndarray of bool
            A row with an infinite value is an outlier, and an incomplete one is not.

        Examples
        --------
        >>> import steadyfit as sf
        >>> fit = sf.fit(np.random.default_rng(0).normal(size=(200, 2)), "multivariate_normal")
        >>> fit.is_outlier([[1, 1], [5, -5]])
        array([False,  True])
        """
        return self.flags_of(self.mahalanobis(rows))

    def flags_of(self, distances: Array) -> Array:
        """Return which distances are those of outliers."""
        return distances > self.cutoff * _SLACK

    def tail_probability(self, rows: Any) -> Array:
        """Return the chance of a distance as great as each new row's, by Hotelling's law."""
        return self.chances_of(self.mahalanobis(rows))

    def chances_of(self, distances: Array) -> Array:
        """Return the tail probabilities of distances."""
        n, d = self._effective_rows, len(self.columns)
        return scipy_special().betainc((n - d) / 2, d / 2, (n + 1) / (n + 1 + distances**2))

    def positions(self, rows: Any, **amounts: Array) -> Array:
        """Return how many new rows that are no outliers lie in each twentieth of the fit.

        There is a count for each column, and then one for the distances. ``amounts`` are the
        rows' ``counts`` and ``weights``.
        """
        return self._read(rows, **amounts).total(self._tally)

    def kept_positions(self) -> Array:
        """Return `positions` of the fit's own rows."""
        return self.core.judged.source.total(self._tally)

    @quietly
    def _tally(self, block: Block) -> Array:
        (mean, sd), distances = self._moments(), self._measure()(block)
        columns = scipy_special().ndtr((block.x - mean[:, None]) / sd[:, None])
        counts = block.counts * block.weights * (block.usable & ~self.flags_of(distances))
        each = [*columns, 1 - self.chances_of(distances)]
        return np.hstack([tally_positions(positions, counts) for positions in each])
