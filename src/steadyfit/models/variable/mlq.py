"""Maximum Lq-likelihood, from a batch to its estimates."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit import policy
from steadyfit.data.rounding import Notice, default_notice
from steadyfit.data.sample import SUMMARISE_ABOVE, Prepared
from steadyfit.estimation import driver
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.solver import TOLERANCE, Solution
from steadyfit.inference.covariance import at_least, sandwich_cov
from steadyfit.methods import MLq
from steadyfit.models.variable import strategies
from steadyfit.models.variable.censored_start import plain_interval_fit_near
from steadyfit.models.variable.guesses import guess_near, plain_guess, robust_guess
from steadyfit.models.variable.long_search import climb_while_gaining
from steadyfit.models.variable.model import VariableModel, for_search
from steadyfit.models.variable.objective import LqObjective, Samples, gamma_of
from steadyfit.models.variable.outcome import outcome
from steadyfit.models.variable.shortcut import nearly_plain
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import climb_holding_all_rows
from steadyfit.models.variable.summing import summable
from steadyfit.models.variable.threshold import climb_with_threshold
from steadyfit.numerics import Array, linalg
from steadyfit.voice import option

# A pass over all rows is dear, and a step this short leaves an error of 1e-10.
_EXACT_TOLERANCE = 1e-5
# A last step this short leaves an error of 1e-8.
_AUTO_TOLERANCE = 1e-4


@dataclass(frozen=True)
class LqEstimator:
    model: Spec
    method: MLq
    tuning_names = ("q",)

    @classmethod
    def of(cls, model: Spec, method: MLq) -> "LqEstimator":
        own_scale = method.q != 1 and (method.transform is None or not method.corrected)
        return cls(replace(model, own_scale=own_scale), method)

    @property
    def notices(self) -> Notice:
        if self.method.sets_aside:
            return default_notice(self.model.family)
        return Notice(self.method.resists and not self.model.own_scale)

    def finish(self, data: Prepared, q: Array | None, start: Array | None) -> Estimates:
        family = self.model.family
        if q is None or start is None:
            q, start = self._as_asked(data)
        elif self.method.sets_aside:
            data = data.sparing(family)
            start = self._near(data.condensed(family.support), q, start)
        return self._errors(data, q, self._climb(data, q, start), start)

    def start(self, data: Prepared) -> Array:
        """Return where the search begins, given q."""
        if self.method.start == "mle" or not self.method.resists:
            return plain_guess(self.model, data, robust_edge=self.method.resists)
        return robust_guess(self.model, data)

    def _near(self, data: Prepared, q: Array, theta: Array) -> Array:
        """Return where to begin the default's last fit, given its pilot."""
        model = self.model
        if not model.is_regular:
            return guess_near(model, data, theta)
        if data.censoring is None:
            return nearly_plain(model, data.batch, theta) if q[0] == 1 else theta
        if data.rounding is not None:
            return theta
        return plain_interval_fit_near(model.on_working_scale, data.censoring, theta)

    def _as_asked(self, data: Prepared) -> tuple[Array, Array]:
        start = self.start(for_search(self.model, data))
        if not isinstance(self.method.q, str):
            return np.full(len(data.batch), float(self.method.q)), start
        q = self._by_strategy(data, start)
        if (q >= 1).any():
            start = np.where(q >= 1, plain_guess(self.model, data, robust_edge=False), start)
        return q, start

    def _by_strategy(self, data: Prepared, start: Array) -> Array:
        if data.censoring is not None:
            raise ValueError(
                f"{option('q', self.method.q)} is for exact values. For intervals or a "
                f"resolution, use {option('q', 'auto')} or a number."
            )
        raw, batch = replace(self.model, own_scale=True), data.batch
        if self.method.q == "windham":
            return strategies.by_windham(raw, batch, start, self.method.grid)
        # The other two need the true parameters, and the default fit is the best guess at them.
        default = VariableModel(LqEstimator.of(self.model, MLq()), replace(data, exact=None))
        guess = driver.estimate(default).fits.theta
        if self.method.q == "efficiency":
            return strategies.by_efficiency(raw, guess, batch.n)
        return strategies.by_bootstrap(raw, guess, batch.n, self.method.rng)

    def _climb(self, data: Prepared, q: Array, theta: Array) -> Solution:
        method, family = self.method, self.model.family
        fewer = data.condensed(family.support)
        fits = self._solve(fewer, q, theta)
        if fewer is not data and data.width <= SUMMARISE_ABOVE:
            return self._solve(data, q, fits.theta) if fits.converged[0] else fits
        if fewer is not data and (family.threshold_parameter or not family.smooth):
            return self._solve(data.condensed_but_peak(family, fits.theta), q, fits.theta)
        if data.exact is None or not fits.converged.all():
            return fits
        # A summary places the rows at a cut only roughly.
        exact = data.exact.counted() if method.sets_aside and data.exact.limits else data.exact
        return climb_holding_all_rows(self._objective(exact, q), fits.theta, _EXACT_TOLERANCE, 30)

    def _objective(self, rows: Samples, q: Array) -> LqObjective:
        corrected, samples = self.method.corrected, np.arange(len(q))
        gamma = gamma_of(q, corrected=corrected)
        return LqObjective(self.model, rows, gamma, samples, corrected=corrected)

    def _solve(self, data: Prepared, q: Array, theta: Array) -> Solution:
        model, method = self.model, self.method
        tolerance = _AUTO_TOLERANCE if method.sets_aside and model.smooth else TOLERANCE
        if data.censoring is None:
            rows = summable(model.family, data)
            return climb_holding_all_rows(self._objective(rows, q), theta, tolerance)
        plain = np.flatnonzero(q == 1)
        if 0 < len(plain) < len(q):
            # Intervals have a likelihood only at q = 1, and it is quicker and surer than equations.
            kinds = plain, np.flatnonzero(q != 1)
            parts = [self._solve(data.take(kind), q[kind], theta[:, kind]) for kind in kinds]
            first = np.zeros(len(q), dtype=np.intp)
            theta, local, *rest = parts[0]
            fits = Solution(theta[:, first], local.take(first), *(part[first] for part in rest))
            for kind, part in zip(kinds, parts, strict=True):
                fits.put(kind, part)
            return fits
        objective = self._objective(summable(model.family, data, plain=bool(plain.size)), q)
        if model.threshold_row is None:
            return climb_while_gaining(objective, theta, tolerance)
        robust = method.resists and not method.sets_aside
        return climb_with_threshold(objective, theta, data, TOLERANCE, robust=robust)

    def _errors(self, data: Prepared, q: Array, fits: Solution, start: Array) -> Estimates:
        model, local, n, share = self.model, fits.local, data.batch.n, fits.local.inlier_fraction
        gamma = gamma_of(q, corrected=self.method.corrected)
        cov = sandwich_cov(local.negative_hessian, local.sampling_cov) * (
            n / np.maximum(n - 1, n / 2)
        )
        if self.method.sets_aside:
            # In small samples the sandwich is noisy and runs low, and intervals would undercover.
            own = model.variance(fits.theta, gamma, compiled=data.batch.compiled)
            cov = at_least(cov, own / (n * np.minimum(share, 1.0)))
        elif not self.method.corrected or gamma.min() < 0:
            # Here the share is too rough to measure junk; it can only expose a collapse.
            share = np.where((share < policy.LEAST_INLIERS) & (gamma > 0), share, 1.0)
        df = data.events * np.minimum(share, 1.0) - model.size
        return Estimates.of(fits.theta, cov, q[None], share, df, outcome(model, fits, start))

    def log_weights(self, y: Array, data: Prepared, fits: Estimates) -> Array:
        gamma = gamma_of(fits.tuning[0], corrected=self.method.corrected)[:, None]
        log_kernel = self.model.density.log_kernel(y, fits.theta[:, :, None])
        return np.where(gamma == 0, 0.0, gamma * log_kernel)

    def influence(self, y: Array, data: Prepared, fit: Estimates) -> Array:
        model, only = self.model, np.zeros(1, dtype=np.intp)
        batch = summable(
            model.family, data.as_cells(model.family.support).condensed(model.family.support)
        )
        gamma = gamma_of(fit.tuning[0], corrected=self.method.corrected)
        objective = LqObjective(model, batch, gamma, only, corrected=self.method.corrected)
        inverse = linalg.invert(objective.evaluate(fit.theta, only).negative_hessian)[0][:, :, 0]
        moments = batch.moments(model.density, fit.theta, gamma, only)
        weights = np.exp(self.log_weights(y[None], data, fit)[0]) * batch.n / moments.mass
        score = np.array(model.density.terms(y, model.density.constants(fit.theta))[1])
        pull = np.where((weights > 0) & np.isfinite(y), weights * (score - moments.score), 0.0)
        return inverse @ model.vector(pull)

    def describe(self, fit: Estimates) -> str:
        return self.method.describe(fit.tuning[0, 0])
