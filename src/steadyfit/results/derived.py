"""The questions that a fitted distribution answers, for one fit or for every group at once."""

import functools
import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.data.columns import as_points
from steadyfit.inference.covariance import check_level
from steadyfit.methods import check_choice, check_positive
from steadyfit.models.variable.laws import Laws
from steadyfit.models.variable.quantities import extremes
from steadyfit.numerics import Array
from steadyfit.results import derivation
from steadyfit.results.base import quietly
from steadyfit.results.estimate import Capability, Estimate, Limits

_SIDES = ("both", "lower", "upper")


class Derived(ABC):
    """Gives a result the quantities of its fitted distributions.

    For groups, each answer is an array with the groups along its first axis.
    """

    is_grouped = False
    if TYPE_CHECKING:

        @functools.cached_property
        def loglik(self) -> Any: ...

    @property
    def aic(self) -> Any:
        """Akaike's criterion. It compares only fits that kept the same rows; see `compare`."""
        return 2 * self.laws.spec.size - 2 * self.loglik

    @property
    @abstractmethod
    def laws(self) -> Laws:
        """The fitted distributions, as the library holds them."""

    @abstractmethod
    def likelihood_limits(self, p: Array, level: float) -> Array:
        """Return the family's limits for quantiles, by side, probability and fit; NaN if none."""

    def _observed_quantiles(self, p: Array) -> Array | float:
        return math.nan

    def _observed_shares(self, x: Array) -> Array | float:
        return math.nan

    def _shaped(self, values: Array, argument: Any = 0.0) -> Any:
        """Arrange values by entry and fit as the argument was, after any groups."""
        if self.is_grouped:
            return values.T.reshape(len(self.laws), *np.shape(argument))
        return values.reshape(np.shape(argument)) if np.ndim(argument) else float(values.item())

    def _estimate(self, argument: Any, *fields: Array | float) -> Estimate:
        return Estimate(*(self._shaped(f.copy(), argument) for f in np.broadcast_arrays(*fields)))

    def _single(self, fields: Iterable[Array]) -> Estimate:
        """Return an answer that has one entry a fit, and nothing observed to set beside it."""
        return self._estimate(0.0, *fields, math.nan)

    @quietly
    def quantile(self, p: Any, level: float = 0.95, *, side: str = "both") -> Estimate:
        """Return the value below which a share ``p`` of the fitted distribution lies.

        Parameters
        ----------
        p : float or array-like
            Probabilities between 0 and 1.
        level : float
            The chance that the interval covers.
        side : "both", "lower" or "upper"
            For a one-sided bound, which limit is wanted. The other is then the end of the range.

        Returns
        -------
        Estimate
            The quantile, its standard error and limits, and the one that all the rows show.

        Examples
        --------
        >>> import steadyfit as sf
        >>> bound = sf.fit(sf.datasets.newcomb(), "normal").quantile(0.1, side="lower")
        >>> round(bound.value), round(bound.low), bound.high
        (21, 20, inf)
        """
        check_choice("side", side, _SIDES)
        check_level(level)
        if side != "both" and level <= 0.5:
            raise ValueError(f"The level of a one-sided bound must be above 0.5, not {level!r}.")
        found = derivation.quantile(
            self.laws, self._within_family(p), level, side, self.likelihood_limits
        )
        return self._estimate(p, *found, self._observed_quantiles(as_points(p)))

    def _within_family(self, p: Any) -> Array:
        """Return probabilities of the family by entry and fit: for peaks, among the excesses."""
        probabilities, peaks = as_points(p)[:, None], self.laws.peaks
        if not ((probabilities > 0) & (probabilities < 1)).all():
            raise ValueError(f"A quantile's probability must lie between 0 and 1, not {p!r}.")
        if peaks is None:
            return probabilities * np.ones(len(self.laws))
        inner = 1 - (1 - probabilities) / peaks.share
        if not self.is_grouped and (inner <= 0).any():
            raise ValueError(
                f"The fit describes only the {peaks.share[0]:.2%} of rows above "
                f"{peaks.threshold:g}, and this level is exceeded more often. Ask for a rarer one "
                "(check per_year), or lower the threshold."
            )
        return np.where(inner > 0, inner, np.nan)

    def return_level(self, years: Any, per_year: float = 1, *, level: float = 0.95) -> Estimate:
        """Return the value that is exceeded once in so many years, on average.

        Parameters
        ----------
        years : float or array-like
            Return periods.
        per_year : float
            How many rows a year gives: 1 for annual maxima, 365.25 for daily values. With a
            ``threshold``, count the rows on both sides of it.
        level : float
            The chance that the interval covers.

        Returns
        -------
        Estimate
            The quantile at 1 − 1 / (years × per_year).

        Examples
        --------
        >>> import steadyfit as sf
        >>> maxima = np.random.default_rng(0).gumbel(100, 20, size=80)
        >>> round(sf.fit(maxima, "gumbel").return_level(100).value, -1)
        200.0
        """
        check_positive("per_year", per_year)
        rows = as_points(years).reshape(np.shape(years)) * per_year
        if not ((rows > 1) & (rows < 1e15)).all():
            raise ValueError(
                f"A return period must span from 1 to 1e15 rows, ends excluded, but years is "
                f"{years!r} and per_year is {per_year!r}."
            )
        return self.quantile(1 - 1 / rows, level)

    @quietly
    def tail(self, x: Any, level: float = 0.95) -> Estimate:
        """Return the probability that a value from the fitted distribution exceeds ``x``.

        Parameters
        ----------
        x : float or array-like
            Thresholds.
        level : float
            The chance that the interval covers.

        Returns
        -------
        Estimate
            The probability, its standard error and limits, and the share of all rows above ``x``.

        Examples
        --------
        >>> import steadyfit as sf
        >>> round(sf.fit(sf.datasets.newcomb(), "normal").tail(35).value, 3)
        0.075
        """
        laws, thresholds = self.laws, as_points(x)
        if np.isnan(thresholds).any():
            raise ValueError("The threshold of a tail probability must be a number, not NaN.")
        if laws.peaks and (thresholds < laws.origin).any():
            raise ValueError(f"The fit describes only the rows above {laws.origin:g}.")
        found = derivation.tail(laws, thresholds, level)
        return self._estimate(x, *found, self._observed_shares(thresholds))

    @quietly
    def mean(self, level: float = 0.95) -> Estimate:
        """Return the mean of the fitted distribution, such as a mean time to failure.

        Parameters
        ----------
        level : float
            The chance that the interval covers.

        Returns
        -------
        Estimate
            The mean, which is infinite if the tail is too long to have one.

        Examples
        --------
        >>> import steadyfit as sf
        >>> round(sf.fit(sf.datasets.newcomb(), "normal").mean().value)
        28
        """
        self._refuse_peaks("The mean")
        return self._single(derivation.mean_above(self.laws, np.zeros(len(self.laws)), level))

    @quietly
    def tail_mean(self, p: Any, level: float = 0.95) -> Estimate:
        """Return the mean of the values beyond the quantile at ``p``: the expected shortfall.

        Parameters
        ----------
        p : float or array-like
            Probabilities between 0 and 1.
        level : float
            The chance that the interval covers.

        Returns
        -------
        Estimate
            The mean of the highest 1 − p of the fitted distribution.

        Examples
        --------
        >>> import steadyfit as sf
        >>> round(sf.fit(sf.datasets.newcomb(), "normal").tail_mean(0.9).value, 1)
        36.6
        """
        found = derivation.tail_mean(self.laws, self._within_family(p), level)
        return self._estimate(p, *found, math.nan)

    @quietly
    def derive(self, function: Callable[..., float], level: float = 0.95) -> Estimate:
        """Return any smooth function of the parameters, with its interval.

        Parameters
        ----------
        function : callable
            Takes every parameter as a keyword, and returns one number.
        level : float
            The chance that the interval covers.

        Returns
        -------
        Estimate
            Its limits are the function's extremes over the parameters' confidence region.

        Examples
        --------
        >>> import steadyfit as sf
        >>> fit = sf.fit(sf.datasets.newcomb(), "normal")
        >>> round(fit.derive(lambda mean, sd: sd / mean).value, 2)
        0.18
        """
        spec = self.laws.spec

        def one(params: Array) -> float:
            if np.isnan(params).any():
                return math.nan
            value = function(**dict(zip(spec.family.parameters, params, strict=True)))
            if np.ndim(value):
                raise ValueError(f"The function must return one number, not {value!r:.60}.")
            return float(value)

        def each(theta: Array, _: Array) -> Array:
            return np.array([[one(params) for params in spec.params(theta).T]])

        return self._single(extremes(each, self.laws, level))

    @quietly
    def tolerance_interval(
        self, content: float = 0.95, confidence: float = 0.95, *, side: str = "both"
    ) -> Limits:
        """Return limits that hold a share of the population, with a stated confidence.

        They are exact for a normal or lognormal fit at q = 1, and otherwise approximate.

        Parameters
        ----------
        content : float
            The share of the fitted distribution that the limits are to hold.
        confidence : float
            The chance that they hold at least that much.
        side : "both", "lower" or "upper"
            For a one-sided bound, which limit is wanted. The other is then the end of the range.

        Returns
        -------
        Limits
            The lower and the upper limit.

        Examples
        --------
        >>> import steadyfit as sf
        >>> low, high = sf.fit(sf.datasets.newcomb(), "normal").tolerance_interval(0.99, 0.95)
        >>> round(low), round(high)
        (12, 43)
        """
        self._refuse_peaks("A tolerance interval")
        check_choice("side", side, _SIDES)
        for name, share in (("content", content), ("confidence", confidence)):
            if not (isinstance(share, numbers.Real) and 0 < share < 1):
                raise ValueError(f"{name} must lie between 0 and 1, such as 0.95, not {share!r}.")
        limits = derivation.tolerance_limits(self.laws, content, confidence, side == "both")
        if side != "both":
            bound = self.quantile(
                content if side == "upper" else 1 - content, confidence, side=side
            )
            limits[int(side == "lower")] = np.nan
            limits = np.where(
                np.isnan(limits), np.reshape([bound.low, bound.high], (2, -1)), limits
            )
        return Limits(*map(self._shaped, limits))

    @quietly
    def capability(
        self, lower: float | None = None, upper: float | None = None, level: float = 0.95
    ) -> Capability:
        """Return the indices of process capability against specification limits.

        They use the fitted quantiles at 0.135%, 50% and 99.865%, which for the normal family are
        the mean and three standard deviations to each side. The spread is that of all kept rows.

        Parameters
        ----------
        lower, upper : float, optional
            The specification. At least one is needed.
        level : float
            The chance that each interval covers.

        Returns
        -------
        Capability
            ``cp``, ``cpk`` and the share ``outside``, each an `Estimate`.

        Examples
        --------
        >>> import steadyfit as sf
        >>> round(sf.fit(sf.datasets.newcomb(), "normal").capability(10, 50).cpk.value, 2)
        1.17
        """
        self._refuse_peaks("Capability")
        ends = as_points([-np.inf if lower is None else lower, np.inf if upper is None else upper])
        if not (ends[0] < ends[1] and np.isfinite(ends).any()):
            raise ValueError("Give a lower limit, an upper limit, or both with the lower first.")
        return Capability(*map(self._single, derivation.capability(self.laws, ends, level)))

    def _refuse_peaks(self, what: str) -> None:
        if self.laws.peaks is not None:
            raise ValueError(
                f"{what} needs the whole distribution, and this fit describes only the rows above "
                f"{self.laws.origin:g}. Use quantile, tail_mean or return_level."
            )
