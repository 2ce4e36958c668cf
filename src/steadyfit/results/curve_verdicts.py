"""What a fitted curve can do without its rows, and so can do after it is saved."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from steadyfit.data.labels import read_labels
from steadyfit.inference.covariance import critical_value
from steadyfit.methods import check_choice
from steadyfit.models.curve.new_rows import flag, limits, place
from steadyfit.models.curve.rows import Rows, rows_by_group
from steadyfit.models.curve.scores import Band
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.grouped import Grouped, hashable, refuse_unfitted
from steadyfit.results.prediction import Prediction


class Predicts:
    """Gives one curve its intervals, bands and verdicts on new rows."""

    band: Band
    judge: Band
    cuts: tuple[float, ...]
    df: float
    has_sigma: bool
    absolute_sigma: bool

    def _set_parameters(self, lost: Array) -> None:
        """``lost`` marks the free parameters that the data cannot tell from others."""
        curve, cov = self.band.curve, np.where(lost & lost[:, None], np.inf, self.band.cov)
        self.curve = curve.label
        self.fixed = tuple(name for name in curve.names if name not in curve.free_names)
        self.popt, self.pcov = curve.full(self.band.theta).copy(), np.zeros((len(curve.names),) * 2)
        self.pcov[curve.free[:, None], curve.free] = cov
        self.se = dict(zip(curve.names, np.sqrt(self.pcov.diagonal()).tolist(), strict=True))

    def __iter__(self) -> Iterator[Array]:
        return iter((self.popt, self.pcov))

    def __len__(self) -> int:
        return 2

    def __getitem__(self, index: Any) -> Any:
        return (self.popt, self.pcov)[index]

    def _critical(self, level: float) -> float:
        known = self.absolute_sigma or (self.band.counts and self.band.noise.scale == 1)
        return float(critical_value(level, np.array(np.inf if known else self.df)))

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[float, float]]:
        """Return a confidence interval for each parameter, within its bounds.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        dict
            The lower and the upper limit of each parameter.
        """
        curve, reach = self.band.curve, self._critical(level) * np.sqrt(self.pcov.diagonal())
        ends = self.popt + np.array([-reach, reach])
        ends[:, curve.free] = ends[:, curve.free].clip(curve.low, curve.high)
        return dict(zip(curve.names, zip(*ends.tolist(), strict=True), strict=True))

    @quietly
    def predict(
        self, x: Any = None, *, interval: str | None = None, level: float = 0.95, sigma: Any = None
    ) -> Any:
        """Return the curve's height at new points, or by default at the fit's own.

        Parameters
        ----------
        x : number or array-like, optional
            The points, laid out as they were for the fit.
        interval : "confidence" or "prediction", optional
            A band for the curve itself, or for a new row. Each holds point by point.
        level : float
            The chance that the band covers.
        sigma : number or array-like, optional
            That of the new rows. A prediction band needs it if the fit had one.

        Returns
        -------
        ndarray or Prediction
            The heights, or with ``interval`` a `Prediction` with ``value``, ``low`` and ``high``.

        Examples
        --------
        >>> import steadyfit as sf
        >>> fit = sf.curve_fit(lambda x, a: a * x, [1, 2, 3, 4], [2.1, 3.9, 6.1, 7.9])
        >>> fit.predict([10]).round(1)
        array([19.9])
        """
        if interval is not None:
            check_choice("interval", interval, ("confidence", "prediction"))
        if x is None:
            if interval is not None:
                raise ValueError("For a band, pass the points at which to predict.")
            return self.fitted  # type: ignore[attr-defined]
        curve, points, heights = place(self.band, x)
        if interval is None:
            return heights
        own = self._sigma(sigma) if interval == "prediction" else None
        band = self.band._replace(curve=curve)
        return Prediction(heights, *limits(band, points, heights, self._critical(level), own))

    def _sigma(self, sigma: Any) -> Any:
        if (sigma is None) == self.has_sigma:
            raise ValueError(
                "The fit had a sigma for each row, so new rows need sigma= too."
                if self.has_sigma
                else "The fit had no sigma, so new rows take none."
            )
        return 1.0 if sigma is None else sigma

    @quietly
    def is_outlier(self, x: Any, y: Any, *, sigma: Any = None) -> Array:
        """Say which new rows are outliers, by the rule that flagged the fit's own.

        The cutoff is frozen at the fit, so a row's flag does not depend on the other new rows.

        Parameters
        ----------
        x, y : number or array-like
            The rows, laid out as they were for the fit. One with a missing value is no outlier.
        sigma : number or array-like, optional
            That of the new rows, if the fit had one.

        Returns
        -------
        ndarray of bool
            One flag for each value of ``y``.

        Examples
        --------
        >>> import steadyfit as sf
        >>> fit = sf.curve_fit(lambda x, a: a * x, [1, 2, 3, 4, 5], [2.1, 3.9, 6.1, 7.9, 10])
        >>> fit.is_outlier([6, 7], [12.1, 40])
        array([False,  True])
        """
        return flag(self.judge, self.cuts, x, y, self._sigma(sigma))


class PredictsGroups(Grouped):
    """Gives the curves of groups their intervals and verdicts on new rows."""

    curves: dict[Any, Any]

    def _set_parameters(self, names: Sequence[str]) -> None:
        none = [[np.nan] * len(names)] * 2
        table = self._each(lambda fit: [fit.popt, [*fit.se.values()]], none)
        self.params, self.se = (dict(zip(names, table[:, i].T, strict=True)) for i in (0, 1))

    def _each(self, read: Callable[[Any], Any], otherwise: Any = np.nan) -> Array:
        return np.array([read(self.curves[k]) if k in self.curves else otherwise for k in self])

    def conf_int(self, level: float = 0.95) -> dict[str, tuple[Array, Array]]:
        """Return each group's confidence intervals.

        Parameters
        ----------
        level : float
            The chance that each interval covers.

        Returns
        -------
        dict
            For each parameter, the groups' lower and upper limits.
        """
        none = [(np.nan, np.nan)] * len(self.params)
        ends = self._each(lambda fit: [*fit.conf_int(level).values()], none)
        return {name: (ends[:, i, 0], ends[:, i, 1]) for i, name in enumerate(self.params)}

    def is_outlier(self, x: Any, y: Any, *, by: Any, sigma: Any = None) -> Array:
        """Say which new rows are outliers, each by the rule of its group.

        Parameters
        ----------
        x, y, by, sigma : array-like
            The rows, laid out as they were for the fit.

        Returns
        -------
        ndarray of bool
            One flag for each value of ``y``.
        """
        rows = Rows.of(x, y, sigma)
        keys, codes = read_labels(by, y, len(rows.y))
        flags = np.zeros(len(codes), dtype=bool)
        refuse_unfitted([key for key in hashable(keys) if key not in self.curves])
        for key, own in zip(hashable(keys), rows_by_group(codes), strict=True):
            part = rows.take(own)
            flags[own] = self.curves[key].is_outlier(part.argument, part.y, sigma=part.sigma)
        return flags
