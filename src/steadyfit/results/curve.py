"""The result of fitting a curve."""

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.data.block import Block
from steadyfit.display import Summary, number
from steadyfit.errors import DataError, FitError
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.curve.checks import diagnose
from steadyfit.models.curve.model import CurveModel
from steadyfit.models.curve.noise import Noise
from steadyfit.models.fitted_table import FittedTable
from steadyfit.numerics import Array
from steadyfit.results.base import quietly
from steadyfit.results.bootstrap import Bootstrap
from steadyfit.results.curve_verdicts import Predicts
from steadyfit.results.frames import plain_values, to_frame
from steadyfit.results.saved.curve import SavedCurve
from steadyfit.results.single import estimate_rows
from steadyfit.results.table import TableResult


class CurveFit(Predicts, TableResult[CurveModel]):
    """A fitted curve. Print it for a summary, or unpack it as ``popt, pcov``.

    Arrays with one entry a row keep the input's order, and hold NaN where a row was not used.

    Attributes
    ----------
    params, se : dict
        Each parameter and its standard error, which is 0 if the parameter is fixed and infinite
        if the data cannot tell it from others.
    popt, pcov : ndarray
        The parameters and their covariance, as SciPy returns them.
    curve : str
        The function's name.
    fixed : tuple of str
        The parameters that were held.
    noise : str
        The description that won: ``"constant"``, ``"growing"`` with the curve, or a
        ``"long tail"``; ``"poisson"`` for counts.
    band, judge : Band
        The curve that predicts, and the one by which rows are judged. Plots and reports read them.
    cuts : tuple of float
        The scores under ``judge`` beyond which a row is an outlier.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.curve_fit("power_law", [1, 2, 3, 4, 5, 6], [3.1, 11.8, 27.2, 47.9, 75.3, 107.8])
    >>> round(fit.params["exponent"], 1), fit.noise
    (2.0, 'constant')
    """

    def __init__(self, core: FittedTable[CurveModel]) -> None:
        model, fits, doubts = core.model, core.estimates, diagnose(core)
        self.band, self.judge = model.band(fits), core.judged.judge
        self.cuts = tuple(fits.limits[:, 0].tolist())
        self.df, self.has_sigma = float(fits.df[0]), model.options.has_sigma
        self.absolute_sigma, self.is_weighted = (
            model.options.absolute_sigma,
            model.is_weighted,
        )
        super().__init__(core, *doubts)
        if fits.status[0] == Status.LONG_TAIL and Status.LACK_OF_FIT.label in dict(doubts):
            self.diagnostics = tuple(doubts)  # the tail is the misfit's doing
        if doubts and (
            fits.status[0] <= Status.LONG_TAIL or doubts[0].code == Status.NOT_IDENTIFIED.label
        ):
            self.status = doubts[0].code
        self._set_parameters(model.last.information.lost)
        sizes = np.asarray(self.band.noise.scale * self.band.noise.shape(model.last.heights))
        self.noise_range = float(sizes.min()), float(sizes.max())
        self.noise = "growing" if self.band.noise.power else "constant"
        if self.band.counts or fits.status[0] == Status.LONG_TAIL:
            self.noise = "poisson" if self.band.counts else "long tail"

    def _values(self, status: Status) -> dict[str, Any]:
        return super()._values(status) | {
            "hint": "Check that the curve has the right shape.",
            "ratio": self.band.noise.scale**2,
            "counts": True,
            "better": "the normal family with growing noise" * (status == Status.TOO_NARROW),
        }

    @functools.cached_property
    @quietly
    def mle(self) -> dict[str, float]:
        """The plain fit to all the rows, outliers included; NaN if it does not converge."""
        plain = self.core.judged.with_junk(MLq(1))
        try:
            return plain.entries(plain.finish(np.ones(1), np.r_[self.band.theta, Noise()][:, None]))
        except (DataError, FitError):
            return dict.fromkeys(self.params, math.nan)

    def _usable(self, function: Any) -> Array:
        def values(block: Block) -> Array:
            return np.where(block.usable, function(block), np.nan)

        return self.core.judged.source.each(values)

    @functools.cached_property
    def fitted(self) -> Array:
        """The curve's height at each row."""
        return self._usable(self.band.heights)

    @functools.cached_property
    def residuals(self) -> Array:
        """Each row's y less the curve's height."""
        return self._usable(lambda block: block.y) - self.fitted

    @functools.cached_property
    def standardized_residuals(self) -> Array:
        """Each row's residual over the standard deviation of the noise there."""
        return self._usable(self.band.standardised)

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
            Threads for large tables; by default one, since the function may not be thread-safe.

        Returns
        -------
        Bootstrap
            The estimates from each resample, with their errors and intervals.
        """
        if self.core.model.options.correlations is not None:
            raise ValueError("Correlated rows cannot be resampled. Use the fit's own intervals.")
        found = super().bootstrap(replicates, rng=rng, n_jobs=n_jobs or 1)
        free = [name for name in found.params if name not in self.fixed]
        params, draws = (
            {name: part[name] for name in free} for part in (found.params, found.draws)
        )
        return replace(found, params=params, draws=draws)  # type: ignore[arg-type]

    def snapshot(self) -> SavedCurve:
        """Return the result without its rows, as `save` and then `load` would give it."""
        return SavedCurve.of(self)

    def describe_noise(self) -> str:
        """Return a sentence on the noise."""
        noise, unit = self.band.noise, " times sigma" * self.has_sigma
        if self.band.counts:
            wider = f", with {noise.scale:.2g} times its sd" * (noise.scale > 1)
            return f"Noise: Poisson{wider}."
        if not noise.power:
            kind = "a long tail" if self.noise == "long tail" else "constant"
            return f"Noise: {kind}, sd {number(noise.scale)}{unit}."
        least, most = map(number, self.noise_range)
        tail = ", with a long tail" * (self.noise == "long tail")
        use = "The fit is weighted for it." if self.is_weighted else "The errors allow for it."
        return f"Noise: grows with the curve{tail}, from sd {least} to {most}{unit}. {use}"

    def to_frame(self, backend: str | None = None) -> Any:
        """Return a pandas or Polars table with one row a parameter.

        Parameters
        ----------
        backend : "pandas" or "polars", optional
            By default pandas, if it is installed.

        Returns
        -------
        data frame
            Each parameter's estimate, standard error and limits.
        """
        low, high = np.array([*self.conf_int().values()]).T
        columns = {"parameter": np.array([*self.params], dtype=object), "estimate": self.popt}
        return to_frame(
            columns | {"se": np.array([*self.se.values()]), "low": low, "high": high}, backend
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the result as plain values that JSON can hold.

        Returns
        -------
        dict
            The parameters with their errors, the noise, the counts of rows, the status and notes.
        """
        numbers = {"se": self.se, "conf_int": self.conf_int(), "cov": self.pcov, "mle": self.mle}
        numbers["noise_params"] = self.band.noise._asdict()
        about = {"curve": self.curve, "fixed": list(self.fixed), "noise": self.noise}
        return super().to_dict() | about | plain_values(numbers)

    def summary(self) -> Summary:
        """Return the table that printing shows."""
        rows = estimate_rows(self, self.fixed)
        header = ["", "estimate", "95% interval", "plain MLE"]
        title = f"{self.curve} curve fitted to {self._rows()}"
        formula = self.band.curve.formula
        remarks = [f"Curve: y = {formula}."] * bool(formula)
        return self._summary(title, header, rows, *remarks, self.describe_noise())
