"""A regression, as the driver sees it."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.source import InMemory, Source
from steadyfit.estimation import driver
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb
from steadyfit.estimation.solver import Local, Solution, maximise
from steadyfit.families import FAMILIES
from steadyfit.inference.covariance import sandwich_cov
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.linear import checks
from steadyfit.models.linear.basis import Basis, Columns
from steadyfit.models.linear.clusters import clustered_cov, count_clusters
from steadyfit.models.linear.errors import floored, model_cov
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.leverage import calmed, heard, is_apart
from steadyfit.models.linear.objective import GlmObjective
from steadyfit.models.linear.restarts import holding_all, mean_log_likelihoods, within_reach
from steadyfit.models.linear.rowwise import Weighting
from steadyfit.models.linear.scores import Scorer
from steadyfit.models.linear.usable import Censoring
from steadyfit.models.table import TableModel, reinstated
from steadyfit.models.variable.objective import gamma_of
from steadyfit.numerics import Array

_ROUGH, _ROUGH_STEPS = 0.02, 25
_NEAR_ENOUGH = 3e-5


class LinearModel(TableModel):
    """`bind` makes one: it needs its coordinates and its starts as well as its rows."""

    method: MLq
    glm: Glm
    columns: list[Columns]
    bases: list[Basis]
    rivals: Array
    whitened_rows: float
    censoring: Censoring | None = None
    # True if most rows lie on the first of the ``rivals``, whose scale is then rounding error.
    exact = False
    # True if the first of them is a plain fit that censors the outer rows, and so is a pilot too.
    capped = False
    rounds = 4
    # Where `finish` last ended on these rows.
    _top: Solution | None = None

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.glm.response.family.name

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.glm.size

    @property
    def cost(self) -> float:
        """A coefficient does half as much as a scale to let a fit settle on a chance clump."""
        return max(self.size / 2, 2)

    @property
    def most_gamma(self) -> float:  # type: ignore[override]
        # Where most rows outlast the test, firm weights would ignore the few that fail.
        by_events = policy.MOST_GAMMA * self._uncensored_share if self.glm.censored else np.inf
        return min(self.glm.response.family.most_gamma, by_events)

    @property
    def flexible(self) -> bool:  # type: ignore[override]
        return self.glm.response.family.moving_end

    @property
    def _uncensored_share(self) -> float:
        """A row that is open on one side tells little, unless another is open on the other."""
        some = self.subsample
        return max(
            1 - (np.isinf(some.ends) @ some.mass).max() / some.mass.sum(), 1 / self.rows.mass
        )

    @property
    def has_scale(self) -> bool:  # type: ignore[override]
        return bool(self.glm.response.others)

    @functools.cached_property
    def is_one_variable(self) -> bool:
        """Whether every row has the same distribution."""
        glm, some = self.glm, self.subsample
        if (
            sum(glm.widths) > 1
            or glm.censored
            or glm.relink
            or glm.response.has_trials
            or glm.response.family is not FAMILIES.get(self.name)
        ):
            return False
        return not self.source.total(functools.partial(_count_unlike, some.x[0, 0]))[0]

    @property
    def events(self) -> Array:
        """Zeros, and the commoner of two classes, tell little."""
        some, mass = self.subsample, self.subsample.mass
        if self.glm.response.inflated:
            return super().events * (mass @ ~self.glm.response.extra_zeros(some.y) / mass.sum())
        if self.glm.response.continuous:
            return super().events * (self._uncensored_share if self.glm.censored else 1.0)
        telling = mass @ (some.y > 0)
        if self.glm.response.has_trials:
            telling = min(telling, mass @ (some.y < some.trials))
        return super().events * max(telling / mass.sum(), 1e-9)

    @property
    def df(self) -> Array:
        rows = self.events[0] if self.glm.censored else self.rows.mass
        return np.array([max(rows - self.size, 1.0)])

    @property
    def has_suspects(self) -> bool:  # type: ignore[override]
        return bool(is_apart(self.subsample).any())

    @property
    def _hears_far_rows(self) -> bool:
        """Whether a pilot's curve may overflow at some row that counts."""
        some = self.subsample
        far = some.mass @ (some.marks[0] < policy.UNHEARD_SAY) > 0
        return bool(far and self.glm.response.link != "identity" and self.glm.relink is None)

    def with_unheard(self) -> "LinearModel":
        """A row in a predictor's long tail had no say in the pilot, whose curve explodes there."""
        if not self._hears_far_rows:
            return self
        some = self.subsample
        kept = some.y[some.mass > 0]
        mark = functools.partial(heard, kept.min(initial=np.inf), kept.max(initial=-np.inf))
        return self.on(self.source.mapped(mark), mark(some))

    def on(self, source: Source[Block], subsample: Block) -> "LinearModel":
        other = super().on(source, subsample)
        other._top = None
        return other

    def start(self) -> Array:
        return self.rivals

    def climb(self, gamma: Array, start: Array) -> Climb:
        glm, sound = self.glm, np.ones(1, dtype=bool)
        if self.exact:
            return Climb(start, sound, Scorer(glm, start, np.zeros((glm.width,) * 2), 1.0))
        rows = self.summed.mapped(functools.partial(calmed, pilot=bool(gamma[0])))
        if not gamma[0]:
            start = holding_all(self.glm, self.summed, start)
            start = (
                within_reach(self.glm, self.subsample, start[:, :1])
                if self._hears_far_rows
                else start
            )
        if gamma[0] and self.method.sets_aside and glm.response.declared.pilot_bounds:
            glm = replace(glm, is_pilot=True)
            start = glm.move(start, 0 * start)
        objective = GlmObjective(glm, rows, np.full(start.shape[1], gamma[0]))
        steps = _ROUGH_STEPS if gamma[0] else 4 * _ROUGH_STEPS
        fits = maximise(
            objective, start, tolerance=_ROUGH if self.is_whole else _ROUGH / 5, max_steps=steps
        )
        sound = fits.converged & (fits.local.inlier_fraction > policy.LEAST_INLIERS)
        if gamma[0] > policy.HARMLESS_GAMMA:
            # Among few rows for each parameter, some always line up by chance.
            inliers = fits.local.inlier_fraction * self.rows.mass
            sound &= inliers >= policy.FEW_ROWS_PER_COLUMN * self.size
        merit = fits.local.value if objective.has_value else self._merit(fits.theta)
        best = np.array([np.where(sound, merit, -np.inf).argmax()])
        theta, local, sound = fits.theta[:, best], fits.local.take(best), sound[best]
        if capped := self.capped and gamma[0]:
            sound &= merit[best] > self._merit(start[:, :1])
        if not sound[0]:
            theta, local = start[:, :1], objective.evaluate(start[:, :1], best)
        return Climb(theta, sound | bool(capped), self._scorer(theta, local, gamma, self.rows.mass))

    def _merit(self, theta: Array) -> Array:
        """Return the log likelihood of rival fits to censored rows, if any row may be junk."""
        some = calmed(self.subsample, pilot=True)
        terms = self.glm.row_terms(theta, np.zeros(theta.shape[1]), some)
        anywhere = np.where(some.censored, 1.0, self._uncensored_share / (np.ptp(some.y) or 1.0))
        logs = np.fmax(terms.value + np.reshape(terms.constant, (-1, 1)), -np.inf)
        odds = policy.JUNK_AMONG_CENSORED
        return np.logaddexp(logs, np.log(odds * anywhere)) @ some.mass

    def log_likelihood(self, theta: Array) -> Array:
        return mean_log_likelihoods(self.glm, self.summed, theta) * self.rows.mass

    def _scorer(self, theta: Array, local: Local, gamma: Array, n: float) -> Scorer:
        width = self.glm.width
        # Rows that the fit ignores have no part in its information.
        n *= min(max(policy.LEAST_INLIERS, local.inlier_fraction[0]), 1.0)
        cov = (
            model_cov(self.glm, local, gamma, n)[:width, :width, 0] * self.glm.units(theta)[0] ** 2
        )
        cov = cov if np.isfinite(cov).all() else np.nan_to_num(cov)
        return Scorer(self.glm, theta, cov, self.inflation(n), self.whitened_rows)

    def inflation(self, n: float) -> float:
        """Return how much too small a variance fitted to n rows is, for the coefficients' sake."""
        response, width = self.glm.response, self.glm.width
        n *= self._uncensored_share if self.glm.censored else 1.0
        return max(n / max(n - width, 1.0), 1.0) if response.continuous and response.others else 1.0

    def scorer(self, fit: Climb) -> Callable[[Block], Array]:
        if self.exact:
            return fit.context
        if self.is_one_block:
            return fit.context.of_all
        return fit.context.fitted_to(reinstated(self.subsample))

    def reference(self, fits: Estimates) -> Climb:
        """The sandwich is noisy where rows are few, and suspects inflate it, so it is not used."""
        if self.exact:
            return self.climb(np.zeros(1), fits.theta)
        gamma = self.gamma(fits)
        if self._top is not None and self._top.theta is fits.theta:
            local = self._top.local
        else:
            objective = GlmObjective(self._as_asked, InMemory([self.subsample]), gamma)
            local = objective.evaluate(fits.theta, np.zeros(1, dtype=np.intp))
        if not self.method.corrected or gamma[0] <= 0:
            local = local._replace(inlier_fraction=np.ones(1))
        return Climb(fits.theta, fits.found, self._scorer(fits.theta, local, gamma, self.rows.mass))

    def gamma(self, fits: Estimates) -> Array:
        return gamma_of(fits.tuning[0], corrected=self.method.corrected)

    @property
    def _as_asked(self) -> Glm:
        method = self.method
        own_scale = method.q != 1 and (method.transform is None or not method.corrected)
        return replace(
            self.glm, weighting=Weighting(self.glm.response, method.corrected, own_scale)
        )

    def finish(self, q: Array | None, start: Array | None) -> Estimates:
        method, glm, n = self.method, self._as_asked, self.rows.mass
        if q is None or start is None:
            q = np.array([float(method.q)])
            robust = method.resists and method.start == "robust"
            first = driver.find_pilot(self.rough)[0] if robust else self.climb(0 * q, self.rivals)
            start = first.theta
        gamma, status = gamma_of(q, corrected=method.corrected), np.zeros(1, dtype=np.int8)
        glm = glm if gamma[0] else self.glm
        if self.exact:
            cov, spare = np.zeros((glm.size, glm.size, 1)), np.array([n - glm.width])
            return Estimates.of(start, cov, q[None], np.ones(1), spare, status + Status.EXACT_FIT)
        if (self.has_suspects or self._hears_far_rows) and (
            method.sets_aside or not method.resists
        ):
            start = within_reach(self.glm, self.subsample, start)
        if not gamma[0]:
            start = holding_all(self.glm, self.summed, start)
        if not self.is_whole:
            # Long steps are cheaper on the subsample.
            rough = GlmObjective(glm, InMemory([self.subsample]), gamma)
            near = maximise(rough, start, tolerance=_ROUGH)
            start = near.theta if near.converged[0] else start
        tolerance = 1e-6 if self.is_whole else 1e-4
        objective = GlmObjective(glm, self.summed, gamma)
        fit = maximise(objective, start, tolerance=tolerance, max_steps=300)
        # The error of a tabulated norm can stall a climb a hair from the top.
        fit.converged[:] |= fit.last_step < _NEAR_ENOUGH
        self._top = fit
        status += checks.outcome(glm, fit, self.subsample, start, q[0], self._named_coefficients)
        share = fit.local.inlier_fraction if method.corrected and q[0] < 1 else np.ones(1)
        kept = n * min(share[0], 1.0)
        df = max(kept - glm.width, 1.0)
        if len(self.subsample.clusters) and not self.is_resample:
            count_clusters(self.source)
            varied = clustered_cov(glm, self.source, fit.theta, gamma)
            # Rows in a cluster may also be unlike, so the model's variance is no floor.
            cov = sandwich_cov(fit.local.negative_hessian, varied) * ((kept - 1) / df)
            return Estimates.of(fit.theta, cov, q[None], share.copy(), np.array([df]), status)
        cov = sandwich_cov(fit.local.negative_hessian, fit.local.sampling_cov) * (kept / df)
        # With q fixed, errors are the sandwich's, unless a level has too few rows to show any.
        floor = 1.0 if method.sets_aside else policy.LEAST_OF_MODEL_VARIANCE
        cov = floored(cov, floor * model_cov(glm, fit.local, gamma, df))
        return Estimates.of(fit.theta, cov, q[None], share.copy(), np.array([df]), status)

    def dispersion(self, fit: Climb) -> Array:
        return np.array([checks.overdispersion(self.glm, fit.theta, calmed(self.subsample))])

    def check(self, fits: Estimates) -> None:
        if fits.status[0] <= int(Status.AT_A_LIMIT):
            fits.status[0] = checks.description(self.glm, fits, self.subsample) or fits.status[0]

    def _named_coefficients(self, delta: Array) -> dict[str, float]:
        """Return a change in η's whitened coefficients as one in each standardised column."""
        return dict(
            zip(self.columns[0].names, (self.bases[0].matrix @ delta).tolist(), strict=True)
        )

    def entries(self, fits: Estimates) -> dict[str, float]:
        basis, delta = self.bases[0], fits.theta[: self.glm.width, 0]
        values = basis.to_coefficients @ self.glm.anchor + basis.to_coefficients @ delta
        values[basis.aliased] = np.nan
        return dict(zip(self.columns[0].names, values.tolist(), strict=True))

    def log_weigher(self, fits: Estimates) -> Callable[[Block], Array]:
        return functools.partial(_log_weights, self._as_asked, fits.theta, self.gamma(fits))


def _count_unlike(x: float, block: Block) -> Array:
    return np.array([np.count_nonzero(block.usable & ((block.x[0] != x) | (block.offset != 0)))])


def _log_weights(glm: Glm, theta: Array, gamma: Array, block: Block) -> Array:
    if not gamma[0]:
        return np.zeros(block.size)
    terms = glm.row_terms(theta, gamma, block)
    return np.fmax(
        terms.log_inliers[0] if glm.weighting.corrected else gamma * terms.value[0], -np.inf
    )
