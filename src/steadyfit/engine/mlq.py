"""Maximum Lq-likelihood, from a batch to its estimates."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.engine import strategies
from steadyfit.engine.edges import place_edge
from steadyfit.engine.estimates import Estimates
from steadyfit.engine.inference import at_least, sandwich_cov
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective, power_of
from steadyfit.engine.screening import LEAST_SHARE, outcome
from steadyfit.engine.solver import TOLERANCE, maximise
from steadyfit.engine.starts import plain_fit, robust_start
from steadyfit.engine.tuning import choose_q
from steadyfit.methods import MLq
from steadyfit.numerics import Array, linalg

# A pass over all rows is dear, and a step this short leaves an error of 1e-10.
_EXACT_TOLERANCE = 1e-5


@dataclass(frozen=True)
class LqEstimator:
    model: Model
    method: MLq
    tuning_names = ("q",)

    @classmethod
    def of(cls, model: Model, method: MLq) -> "LqEstimator":
        own_scale = method.q != 1 and (method.transform is None or not method.corrected)
        return cls(replace(model, own_scale=own_scale), method)

    @property
    def tolerates_outside(self) -> bool:
        return isinstance(self.method.q, str) or self.method.q < 1

    def estimate(self, data: Prepared) -> Estimates:
        batch, q = data.batch, self.method.q
        start = self._with_edge(self.start(batch), data)
        if q == "auto":
            return self._finish(data, *choose_q(self.model, batch, start), start)
        levels = self._by_strategy(batch, start) if isinstance(q, str) else np.full(len(batch), q)
        if isinstance(q, str) and (levels >= 1).any():
            plain = place_edge(self.model, self._plain(batch), data, robust=False)
            start = np.where(levels >= 1, plain, start)
        return self._finish(data, levels.astype(float), start, start)

    def refit(self, data: Prepared, original: Estimates) -> Estimates:
        start = self._with_edge(np.repeat(original.theta, len(data.batch), axis=1), data)
        return self._finish(data, np.repeat(original.tuning[0], len(data.batch)), start, start)

    def _with_edge(self, theta: Array, data: Prepared) -> Array:
        return place_edge(self.model, theta, data, robust=self.tolerates_outside)

    def start(self, batch: Batch) -> Array:
        if self.method.start == "mle" or not self.tolerates_outside:
            return self._plain(batch)
        return robust_start(self.model, batch)

    def _plain(self, batch: Batch) -> Array:
        return plain_fit(replace(self.model, own_scale=False), batch, TOLERANCE).theta

    def _by_strategy(self, batch: Batch, start: Array) -> Array:
        raw = replace(self.model, own_scale=True)
        if self.method.q == "windham":
            return strategies.by_windham(raw, batch, start, self.method.grid)
        # The other two need the true parameters, and the default fit is the best guess at them.
        default = replace(self.model, own_scale=False)
        guess = choose_q(default, batch, robust_start(default, batch))[1]
        if self.method.q == "efficiency":
            return strategies.by_efficiency(raw, guess, batch.n)
        return strategies.by_bootstrap(raw, guess, batch.n, self.method.rng)

    def _finish(self, data: Prepared, q: Array, theta: Array, start: Array) -> Estimates:
        model, corrected = self.model, self.method.corrected
        power, samples = power_of(q, corrected=corrected), np.arange(len(q))
        fits = maximise(LqObjective(model, data.batch, power, samples, corrected=corrected), theta)
        if data.exact is not None and fits.converged.all():
            objective = LqObjective(model, data.exact, power, samples, corrected=corrected)
            fits = maximise(objective, fits.theta, tolerance=_EXACT_TOLERANCE, max_steps=30)
        n, share = data.batch.n, fits.local.share
        cov = sandwich_cov(fits.local) * (n / (n - 1))
        if self.method.q == "auto":
            # In small samples the sandwich is noisy and runs low, and intervals would undercover.
            own = model.variance(fits.theta, power, compiled=data.batch.compiled)
            cov = at_least(cov, own / (n * np.minimum(share, 1.0)))
        elif not corrected or power.min() < 0:
            # Here the share is too rough to measure junk; it can only expose a collapse.
            share = np.where((share < LEAST_SHARE) & (power > 0), share, 1.0)
        return Estimates(fits.theta, cov, q[None], share, outcome(model, fits, start))

    def log_weights(self, y: Array, data: Prepared, fits: Estimates) -> Array:
        power = power_of(fits.tuning[0], corrected=self.method.corrected)[:, None]
        log_kernel = self.model.density.log_kernel(y, fits.theta[:, :, None])
        return np.where(power == 0, 0.0, power * log_kernel)

    def influence(self, y: Array, data: Prepared, fit: Estimates) -> Array:
        model, batch, only = self.model, data.batch, np.zeros(1, dtype=np.intp)
        power = power_of(fit.tuning[0], corrected=self.method.corrected)
        objective = LqObjective(model, batch, power, only, corrected=self.method.corrected)
        inverse = linalg.invert(objective.evaluate(fit.theta, only).curvature)[0][:, :, 0]
        moments = batch.moments(model.density, fit.theta, power, only)
        weights = np.exp(self.log_weights(y[None], data, fit)[0]) * batch.n / moments.mass
        score = np.array(model.density.terms(y, model.density.constants(fit.theta))[1])
        pull = np.where((weights > 0) & np.isfinite(y), weights * (score - moments.score), 0.0)
        return inverse @ model.vector(pull)

    def describe(self, fit: Estimates) -> str:
        q, method = fit.tuning[0, 0], self.method
        if method.q == 1:
            return "maximum likelihood (q = 1)"
        chosen = {"auto": ", chosen from the data"}.get(str(method.q), f", by {method.q!r}")
        origin = chosen if isinstance(method.q, str) else ""
        return f"{'' if method.corrected else 'raw '}maximum Lq-likelihood, q = {q:.4g}{origin}"
