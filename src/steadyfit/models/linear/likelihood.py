"""Likelihoods of the rows that a regression keeps: measures of fit, and tests of nested models."""

import functools
from typing import NamedTuple

import numpy as np

from steadyfit.data.block import Block, Kind, join
from steadyfit.data.source import InMemory
from steadyfit.errors import DataError
from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear import checks
from steadyfit.models.linear.basis import Columns
from steadyfit.models.linear.binding import bind
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.objective import GlmObjective
from steadyfit.numerics import Array

# A whitened column with a residual below this lies in the span of others.
_IN_THE_SPAN = 1e-6
_MISFITS = Status.LONG_TAIL, Status.TOO_NARROW, Status.UNEQUAL_SCATTER


class Plain(NamedTuple):
    """The maximum-likelihood fit to some rows."""

    model: LinearModel
    fits: Estimates

    @classmethod
    def of(cls, core: FittedTable[LinearModel]) -> "Plain":
        """Return the fit to the rows that are no outliers; to all, if q = 1 was asked for."""
        if core.estimates.tuning[0, 0] == 1:
            return cls(core.model, core.estimates)
        return cls(core.judged, core.judged.finish(np.ones(1), core.estimates.theta))

    def _sums(self) -> Array:
        return self.model.source.total(functools.partial(_sums, self.model.glm, self.fits.theta))

    @property
    def log_likelihood(self) -> float:
        """That of the responses in their own units."""
        return float(self._sums()[0])

    def criterion(self, cut: float) -> float:
        """Charge each outlier as a row at the normal score ``cut``, so that none is free."""
        total, exact, n_exact, junk, exact_junk = self._sums()
        total += exact_junk * exact / (n_exact or 1.0) - junk * cut**2 / 2
        return float(2 * self.model.size - 2 * total)

    def explained(self) -> float:
        """Return Cox and Snell's R², which for a normal response is the usual one."""
        model, glm = self.model, self.model.glm
        columns = [Columns(["Intercept"], {"Intercept": [0]}, slice(0, 1))]
        columns += [Columns([], {}, slice(1, 1))] * len(glm.response.others)
        null = bind(model.source.mapped(_level), columns, glm.response, MLq(1), glm.relink)
        null.is_resample = True
        gain = self.log_likelihood - Plain(null, null.finish(None, None)).log_likelihood
        return float(-np.expm1(-2 * gain / model.rows.mass))


def _sums(glm: Glm, theta: Array, block: Block) -> Array:
    terms, log_slope = (
        glm.row_terms(theta, np.zeros(1), block),
        glm.response.family.support.log_slope,
    )
    mass, exact = block.mass, ~block.censored
    logs = terms.value[0] + np.ravel(terms.constant)[0]
    logs = np.where(
        mass > 0, logs + (0.0 if log_slope is None else exact * log_slope(block.y)), 0.0
    )
    junk = block.counts * block.weights * (block.kind == Kind.JUNK)
    return np.array([mass @ logs, mass @ (exact * logs), mass @ exact, junk.sum(), junk @ exact])


def _level(block: Block) -> Block:
    kind = np.where(block.kind == Kind.KEPT, block.kind, np.int8(Kind.MISSING))
    return block._replace(x=np.ones((1, block.size)), kind=kind)


class Ratio(NamedTuple):
    deviance: float  # twice the gain in log likelihood
    statistic: float  # on the scale of F
    df: int
    residual_df: float


def ratio_test(small: LinearModel, start: Array, large: Plain, status: Status) -> Ratio:
    """Test a model against a larger one, on the rows of the larger one's plain fit."""
    model, glm, theta = large.model, large.model.glm, large.fits.theta
    if not (isinstance(small.source, InMemory) and isinstance(model.source, InMemory)):
        raise ValueError("anova needs the rows in memory. Use the larger model's wald_test.")
    if (small.name, small.glm.link) != (model.name, glm.link):
        raise ValueError(
            f"The models are not nested: one is {small.name} with the {small.glm.link} link, and "
            f"one {model.name} with the {glm.link} link. Compare their aic."
        )
    own, rows = join(small.source.pieces), join(model.source.pieces)
    _check_same_rows(own, rows)
    kept = np.flatnonzero(rows.mass > 0)
    own, rows = own._replace(kind=rows.kind).take(kept), rows.take(kept)
    free = _free_directions(small.glm, own, glm, rows)
    restricted = small.on(InMemory([own]), own)
    restricted.is_resample = True
    lower = Plain(restricted, restricted.finish(np.ones(1), start)).log_likelihood
    deviance, df = max(2 * (large.log_likelihood - lower), 0.0), len(free)
    n, residual_df = model.rows.mass, float(large.fits.df[0])
    statistic = deviance / df
    if glm.response.continuous:
        # For a normal response this is the F test exactly.
        statistic = np.expm1(deviance / n) * residual_df / df
    doubted = status in _MISFITS or checks.overdispersion(glm, theta, rows) > 1
    if doubted or len(rows.clusters) or np.ptp(rows.weights):
        # Rao and Scott's correction: by how much the errors exceed those of the likelihood.
        local = GlmObjective(glm, InMemory([rows]), np.zeros(1)).evaluate(theta, np.zeros(1, int))
        usual = free @ np.linalg.solve(n * local.negative_hessian[:, :, 0], free.T)
        excess = np.trace(np.linalg.solve(usual, free @ large.fits.cov[:, :, 0] @ free.T))
        statistic = deviance / excess
    elif not glm.response.continuous:
        residual_df = np.inf
    return Ratio(deviance, float(statistic), df, residual_df)


def _check_same_rows(small: Block, large: Block) -> None:
    if small.size == large.size and (small.usable != large.usable).any():
        raise DataError(
            f"The models were fitted to different rows: {np.sum(small.usable != large.usable):,} "
            "are incomplete for one and not the other. Drop those rows, and fit both again."
        )
    fields = "y", "trials", "counts", "weights", "limits", "clusters"
    pairs = ((getattr(small, name), getattr(large, name)) for name in fields)
    if not all(np.array_equal(*pair, equal_nan=True) for pair in pairs):
        raise DataError(
            "The models are not nested: they differ in their rows, response, weights or clusters."
        )


def _free_directions(small: Glm, own: Block, large: Glm, rows: Block) -> Array:
    """Return the combinations of the larger model's ``theta`` that the smaller one holds fixed."""
    # No remote row may decide what is rounding error.
    scale, found = 1 / np.hypot.reduce(rows.x, axis=0, initial=1.0), []
    pairs = zip(small.designs(own.x), large.designs(rows.x), large.places, strict=True)
    for inner, outer, at in pairs:
        wanted = inner if at.start else np.vstack((inner, own.offset - rows.offset))
        wanted, outer = (wanted * scale).T, (outer * scale).T
        ways = np.linalg.lstsq(outer, wanted)[0]
        if (
            np.abs(wanted - outer @ ways).max(axis=0) > _IN_THE_SPAN * np.abs(wanted).max(axis=0)
        ).any():
            raise ValueError(
                "The models are not nested: the smaller has a term that the larger cannot express. "
                "Add that term to the larger, or compare their aic."
            )
        rest = np.linalg.svd(ways[:, : len(inner)])[0][:, len(inner) :].T
        found.append(np.pad(rest, ((0, 0), (at.start, large.size - at.stop))))
    if not sum(map(len, found)):
        raise ValueError("The two models are the same, so there is nothing to test.")
    return np.vstack(found)
