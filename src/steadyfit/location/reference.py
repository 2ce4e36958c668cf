"""The distribution of the statistic when the hypothesis is true."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadyfit.data.record import Record
from steadyfit.data.recorded import prepare_record
from steadyfit.data.rounding import Notice
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.estimator import blank
from steadyfit.models.variable.fitted import FittedColumn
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


def resample(core: FittedColumn, replicates: int, rng: np.random.Generator) -> Estimates:
    """Refit resamples of the rows that a fit rests on, at its q. Each keeps its sampling weight."""
    kept, support = core.kept, core.spec.family.support
    rows, fits = (
        kept.unweighted.batch.merged(),
        blank(core.estimator, np.zeros(replicates, np.int8)),
    )
    weights = None if kept.twins is None else kept.batch.merged().weights / rows.weights
    shares, n = rows.weights[0] / rows.n[0], round(rows.n[0])
    for part in slices(replicates, max(1, _CHUNK_VALUES // len(shares))):
        places = np.arange(replicates)[part]
        counts = rng.multinomial(n, shares, len(places)).astype(float)
        drawn = Record(rows.values[0 * places], counts)
        if weights is not None:
            drawn = drawn._replace(weights=weights[0 * places])
        data = prepare_record(drawn, support, 0, Notice.NOTHING, False)
        fits.put(places, estimate_all(core.estimator, data, core.estimates))
    return fits


def resampled_reference(errors: Sequence[Array], variances: Array) -> ResampledReference:
    """Studentise the resamples' errors. One with no fit has no spread, and counts as extreme."""
    error = errors[0] - sum(errors[1:])
    sizes = np.abs(error) / np.sqrt(variances.sum(axis=0))
    return ResampledReference(np.sort(np.where(np.isnan(sizes), np.inf, sizes)))
