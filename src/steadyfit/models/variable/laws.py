"""Fitted distributions without their rows, in the terms that a user and a saved file have."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.errors import natural_units
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array, linalg


class Peaks(NamedTuple):
    """The distributions are those of the excesses over a threshold."""

    threshold: float
    share: Array  # of all the rows that exceed it
    rows: Array  # on both sides of it


@dataclass(frozen=True, eq=False)
class Laws:
    """One fit along the last axis.

    A fit and its saved copy both compute from these quantities, and so agree to the last digit.
    """

    spec: Spec
    params: Array
    # Of the free parameters. An infinite one has the standard error of its reciprocal.
    se: Array
    correlation: Array
    df: Array
    # How many rows a fit rests on if it is plain maximum likelihood on exact values; else NaN.
    plain_rows: Array
    peaks: Peaks | None = None

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, spec: Spec, fits: Estimates, plain: Array, peaks: Peaks | None = None) -> "Laws":
        params, spread = spec.params(fits.theta), np.sqrt(linalg.diagonal(fits.cov))
        se = spread * (units := _units(spec, fits.theta, params))
        correlation = np.nan_to_num(fits.cov / linalg.outer(spread * np.sign(units)))
        rows = np.where(plain, fits.df + spec.size, np.nan)
        return cls(spec.on_working_scale, params, np.abs(se), correlation, fits.df, rows, peaks)

    def __len__(self) -> int:
        return len(self.df)

    @property
    def found(self) -> Array:
        """Which samples have a fit."""
        return ~np.isnan(self.params.max(axis=0))

    @property
    def origin(self) -> float:
        """What is added to a value of the family to give one of the data."""
        return 0.0 if self.peaks is None else self.peaks.threshold

    @functools.cached_property
    @np.errstate(all="ignore")
    def theta(self) -> Array:
        return self.spec.family.to_theta(self.params.clip(-1e300, 1e300))

    @functools.cached_property
    @np.errstate(all="ignore")
    def cov(self) -> Array:
        """The covariance in solver steps."""
        spread = np.nan_to_num(self.se / _units(self.spec, self.theta, self.params), posinf=0.0)
        return self.correlation * linalg.outer(spread)

    @property
    def natural_cov(self) -> Array:
        """The covariance of all the parameters."""
        full, free = np.zeros((len(self.params), *self.params.shape)), self.spec.free
        full[free[:, None], free] = self.correlation * linalg.outer(self.se)
        return full

    @functools.cached_property
    def axes(self) -> Array:
        """Independent steps of one standard error, by parameter, axis and fit."""
        values, vectors = np.linalg.eigh(np.nan_to_num(self.cov).transpose(2, 0, 1))
        return (vectors * np.sqrt(values.clip(0))[:, None]).transpose(1, 2, 0)


def _units(spec: Spec, theta: Array, params: Array) -> Array:
    return np.where(np.isinf(spec.vector(params)), spec.units(theta), natural_units(spec, theta))
