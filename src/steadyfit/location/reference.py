"""The distribution of the statistic when the hypothesis is true."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.numerics.threads import slices

_CHUNK_VALUES = 2**16


@dataclass(frozen=True)
class StudentReference:
    df: float

    def tail(self, root: float) -> float:
        """Return the probability of a root at least this high."""
        return float(scipy_special().stdtr(self.df, -root))

    def critical(self, tail: float) -> float:
        return float(-scipy_special().stdtrit(self.df, tail))

    def describe(self) -> str:
        return f"Student's t with {self.df:,.1f} degrees of freedom"


@dataclass(frozen=True, eq=False)
class ResampledReference:
    """Symmetric about 0. The sample counts as one of the draws, so no tail is ever 0."""

    sizes: Array  # increasing

    def tail(self, root: float) -> float:
        beyond = len(self.sizes) - int(self.sizes.searchsorted(abs(root)))
        half = 0.5 * (beyond + 1) / (len(self.sizes) + 1)
        return half if root >= 0 else 1 - half

    def critical(self, tail: float) -> float:
        if tail > 0.5:
            return -self.critical(1 - tail)
        rank = math.floor(2 * tail * (len(self.sizes) + 1) + 1e-9)
        return float(self.sizes[-min(rank, len(self.sizes))]) if rank else math.inf

    def describe(self) -> str:
        return f"{len(self.sizes):,} bootstrap resamples"


def combined(variances: Array, rows: Array, df: Array, *, pool: bool) -> tuple[Array, Array]:
    """Return the variances of the estimates, one sample a row, and Welch's or Student's df."""
    if pool:
        return (df * rows * variances).sum(axis=0) / df.sum(axis=0) / rows, df.sum(axis=0)
    shares = variances / variances.sum(axis=0)
    return variances, 1 / (shares * shares / df).sum(axis=0)


def resample(
    estimator: Estimator, batch: Batch, fit: Estimates, replicates: int, rng: np.random.Generator
) -> Estimates:
    """Refit resamples of one sample at its own q."""
    fits = Estimates.blank(estimator, np.zeros(replicates, dtype=np.int8))
    shares, n = batch.weights[0] / batch.n[0], round(batch.n[0])
    for part in slices(replicates, max(1, _CHUNK_VALUES // len(shares))):
        places = np.arange(replicates)[part]
        counts, none = rng.multinomial(n, shares, len(places)).astype(float), 0 * places
        drawn = Batch.of(np.tile(batch.values, (len(places), 1)), counts)
        fits.put(places, estimate_all(estimator, Prepared(drawn, none, none), fit))
    return fits


def resampled_reference(errors: Sequence[Array], variances: Array) -> ResampledReference:
    """Studentise the resamples' errors. One with no fit has no spread, and counts as extreme."""
    error = errors[0] - sum(errors[1:])
    sizes = np.abs(error) / np.sqrt(variances.sum(axis=0))
    return ResampledReference(np.sort(np.where(np.isnan(sizes), np.inf, sizes)))
