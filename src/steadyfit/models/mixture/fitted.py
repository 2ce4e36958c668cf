"""A column's mixture with its rows: what it makes of each."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from steadyfit.data.recorded import Sample
from steadyfit.data.rounding import Notice
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.support import REAL
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.draft import Draft
from steadyfit.models.mixture.given_q import weighing_offset
from steadyfit.models.mixture.likelihood import Likelihood, Summit, inverse
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array


@dataclass(frozen=True)
class Sieve:
    """What a fit makes of any value. It holds no rows."""

    draft: Draft
    limits: Array  # values beyond these are junk
    step: float
    # For each tie that a component must not describe, the share of its rows that count.
    ties: Mapping[float, float] = field(default_factory=dict)

    @np.errstate(all="ignore")
    def chance_real(self, values: Array) -> Array:
        """Return the chance that each value is no junk; NaN for a missing one."""
        cells = Cells.at(values, self.step)
        supports = {spec.family.support for spec in self.draft.specs}
        real = np.logical_or.reduce([cells.possible(support) for support in supports])
        real &= (values >= self.limits[0]) & (values <= self.limits[1])
        chance = np.where(real, self.draft.chance_real(cells) if len(values) else 1.0, 0.0)
        chance[np.isin(values, self.draft.at)] = 1.0
        for value, share in self.ties.items():
            chance[values == value] *= share > 0
        return np.where(np.isnan(values), np.nan, chance)

    def flags(self, values: Array) -> Array:
        return self.chance_real(values) < 0.5

    def weights(self, values: Array) -> Array:
        chance = np.nan_to_num(self.chance_real(values))
        for value, share in self.ties.items():
            chance[values == value] *= share
        return chance

    @np.errstate(all="ignore")
    def membership(self, cells: Cells) -> Array:
        """Return each row's chances of belonging to each real part, given that it is real."""
        logs = self.draft.real.log_parts(cells)
        return np.exp(logs - np.logaddexp.reduce(logs, axis=0)).T


@dataclass(frozen=True)
class MixtureEstimator:
    """A method bound to one description; it refits that description to other rows."""

    model: Spec
    method: MLq
    draft: Draft
    likelihood: Likelihood
    tuning_names = ("q",)
    notices = Notice.NOTHING

    def refit(self, cells: Cells, tolerance: float = 1e-4) -> Array:
        """Return ``theta`` for other counts of the same rows; NaN if there is no fit."""
        rows = self.likelihood.rows._replace(cells=cells)
        found = self.draft.climbed(replace(self.likelihood, rows=rows), tolerance)
        return found[0].theta if found and found[1].converged else self.draft.theta * np.nan

    def finish(self, data: Prepared, q: Array | None, start: Array | None) -> Estimates:
        raise TypeError("A mixture is fitted to one sample at a time.")

    def log_weights(self, y: Array, data: Prepared | None, fits: Estimates | None) -> Array:
        power, cells = self.likelihood.rows.power, Cells.at(np.ravel(y))
        if not power:
            return np.zeros(np.shape(y))
        return power * (self.draft.logs(cells) + weighing_offset(self.draft, self.method, cells))

    def influence(self, y: Array, data: Prepared, fit: Estimates) -> Array:
        likelihood, parts = self.likelihood, self.draft.parts
        local, rows = likelihood.evaluate(parts), likelihood.rows
        bread = inverse(local.negative_hessian, ~likelihood.blocked(parts, local.gradient))
        cells = Cells.at(y, rows.cells.step)
        terms = self.draft.terms(cells)
        if rows.power:
            offset = weighing_offset(self.draft, self.method, cells) + self.level
            terms = terms.raised(offset, rows.power)
        return (
            rows.cells.n
            * _to_blend(self.draft, likelihood)
            @ bread
            @ likelihood.pulls(terms, parts)
        )

    @property
    def level(self) -> float:
        """What was added to every log density, to keep its powers near 1."""
        rows = self.likelihood.rows
        own = weighing_offset(self.draft, self.method, rows.cells)
        return float(np.median(np.nan_to_num(rows.offset - own)))

    def describe(self, fit: Estimates) -> str:
        return self.method.describe(fit.tuning[0, 0])


@dataclass(frozen=True, eq=False)
class FittedMixture(FittedColumn):
    """One sample, described by a blend."""

    estimator: MixtureEstimator
    sieve: Sieve
    cells: Cells  # all the finite rows

    @classmethod
    def of(
        cls,
        sample: Sample,
        cells: Cells,
        method: MLq,
        sieve: Sieve,
        found: tuple[Draft, Likelihood, Summit],
        status: Status = Status.OK,
    ) -> "FittedMixture":
        draft, likelihood, summit = found
        rows, local = likelihood.rows, summit.local
        cov = inverse(local.negative_hessian, ~likelihood.blocked(summit.parts, local.gradient))
        if rows.power or sample.prepare(REAL).twins is not None:
            cov = cov @ local.sampling @ cov
        change, spec = _to_blend(draft, likelihood), _spec_of(draft)
        real = np.nan_to_num(sieve.chance_real(cells.x)) if cells.ends is None else 1.0
        q = np.array([[1.0 if method.sets_aside else float(method.q)]])
        share, df = np.average(real * np.ones(len(cells.x)), weights=cells.counts), rows.cells.n
        inliers, spare = np.array([[share], [df - draft.size]])
        cov = (change @ cov @ change.T)[:, :, None]
        fits = Estimates.of(draft.theta, cov, q, inliers, spare, np.array([status], dtype=np.int8))
        fits.limits[:, 0] = _outer_limits(sieve, cells)
        estimator = MixtureEstimator(spec, method, draft, likelihood)
        return cls(estimator, sample.prepare(spec.family.support), fits, sample.rows, sieve, cells)

    @property
    def is_outlier(self) -> Callable[[Array], Array]:
        return self.sieve.flags

    @property
    def weigh(self) -> Callable[[Array], Array]:
        if self.estimator.method.sets_aside:
            return self.sieve.weights
        estimator = self.estimator
        greatest = np.nanmax(estimator.log_weights(estimator.likelihood.rows.cells.x, None, None))
        return functools.partial(_weights_at_q, estimator, greatest)

    def contamination(self) -> Array:
        flagged = self.flagged.total / self.data.n
        return np.maximum(1 - self.estimates.inlier_fraction, flagged)

    @np.errstate(all="ignore")
    def plain_fit(self) -> Array:
        draft, used = self.estimator.draft.real, self.estimator.likelihood.rows
        if self.estimator.draft is draft and not used.power and used.cells.n >= self.cells.n - 1e-6:
            return self.spec.params(self.estimates.theta)
        cells = self.cells.take(draft.logs(self.cells) > -np.inf)
        likelihood = draft.likelihood(cells)
        found = draft.climbed(likelihood, 1e-5, 60)
        fits = found is not None and found[1].converged and draft.logs(cells).min() > -1e4
        return self.spec.params(found[0].theta if found and fits else draft.theta * np.nan)


@np.errstate(all="ignore")
def _weights_at_q(estimator: MixtureEstimator, greatest: float, values: Array) -> Array:
    weights = np.exp(estimator.log_weights(values, None, None) - greatest)
    return np.nan_to_num(np.minimum(weights, 1.0)) * np.isfinite(values)


def _spec_of(draft: Draft) -> Spec:
    blend = draft.blend
    fixed = {"share": 1.0} if len(blend.share_rows) == 1 else {}
    for spec, suffix in zip(draft.specs, blend.suffixes, strict=True):
        fixed |= {name + suffix: value for name, value in spec.fixed.items()}
    return Spec(blend, fixed)


def _to_blend(draft: Draft, likelihood: Likelihood) -> Array:
    """Return the derivative of the blend's free parameters by the likelihood's steps."""
    blend, shares, blocks = draft.blend, draft.real.parts.shares, likelihood.blocks
    change = np.zeros((len(blend.parameters), blocks[-1].stop))
    weights = [block.start for block in blocks[: len(shares)]]
    logits = (np.eye(len(shares)) - shares) / np.maximum(1 - shares, 1e-12)[:, None]
    change[np.ix_(blend.share_rows, weights)] = logits
    for spec, rows, block in zip(draft.specs, blend.rows, blocks, strict=False):
        change[rows.start + spec.free, block.start + 1 + np.arange(spec.size)] = 1.0
    return change[_spec_of(draft).free]


def _outer_limits(sieve: Sieve, cells: Cells) -> Array:
    """Return limits that also leave out the scattered junk beyond the outermost real rows."""
    limits, x = sieve.limits.copy(), cells.x
    if cells.ends is None and (kept := np.flatnonzero(~sieve.flags(x))).size:
        first, last = kept[[0, -1]]
        limits[0] = x[first - 1] / 2 + x[first] / 2 if first else limits[0]
        limits[1] = x[last] / 2 + x[last + 1] / 2 if last + 1 < len(x) else limits[1]
    return limits
