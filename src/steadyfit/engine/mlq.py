"""Maximum Lq-likelihood, from a batch to its estimates."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit.data.rounding import Notice, default_notice
from steadyfit.data.sample import Prepared
from steadyfit.engine import strategies
from steadyfit.engine.doubts import judge_spread
from steadyfit.engine.edges import climb_with_edge, place_edge
from steadyfit.engine.estimates import Estimates
from steadyfit.engine.inference import at_least, sandwich_cov
from steadyfit.engine.interval_start import (
    fit_beyond_edge,
    plain_interval_fit,
    robust_interval_start,
)
from steadyfit.engine.intervals import summable
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective, power_of
from steadyfit.engine.path import Q_LEVELS
from steadyfit.engine.screening import LEAST_SHARE, outcome
from steadyfit.engine.solver import TOLERANCE, maximise
from steadyfit.engine.starts import plain_fit, robust_start
from steadyfit.engine.tuning import Choice, choose_q
from steadyfit.methods import MLq
from steadyfit.numerics import Array, linalg

# A pass over all rows is dear, and a step this short leaves an error of 1e-10.
_EXACT_TOLERANCE = 1e-5
# From the path's rough fit, one step this short usually finishes, and leaves an error of 1e-8.
_AUTO_TOLERANCE = 1e-4
# A rough fit that gains this share of the rows on being finished had no maximum near it.
_SLIDE = 0.04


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

    @property
    def notices(self) -> Notice:
        if self.method.q == "auto":
            return default_notice(self.model.family)
        return Notice(self.tolerates_outside and not self.model.own_scale)

    def estimate(self, data: Prepared) -> Estimates:
        rough = data if self.model.family.edge else data.rough(self.model.family.support)
        q, start = self.method.q, self.start(rough)
        if q == "auto":
            choice = choose_q(self.model, rough, start)
            fits = self._finish_choice(data.sparing(self.model.family), choice, start)
            judge_spread(self.model, data, fits, choice.robust_share)
            return fits
        if not isinstance(q, str):
            fits = self._finish(data, np.full(len(data.batch), float(q)), start, start)
            judge_spread(self.model, data, fits, np.where(fits.share > LEAST_SHARE, fits.share, 1))
            return fits
        levels = self._by_strategy(data, start)
        if (levels >= 1).any():
            start = np.where(levels >= 1, self._plain(data, robust_edge=False), start)
        return self._finish(data, levels, start, start)

    def refit(self, data: Prepared, original: Estimates) -> Estimates:
        start = np.repeat(original.theta, len(data.batch), axis=1)
        start = place_edge(self.model, start, data, robust=self.tolerates_outside)
        return self._finish(data, np.repeat(original.tuning[0], len(data.batch)), start, start)

    def start(self, data: Prepared) -> Array:
        if self.method.start == "mle" or not self.tolerates_outside:
            return self._plain(data, robust_edge=self.tolerates_outside)
        if data.spans is None:
            return place_edge(self.model, robust_start(self.model, data.batch), data, robust=True)
        start = robust_interval_start(self.model, data.batch, data.spans)
        start = place_edge(self.model, start, data, robust=True)
        if self.model.edge is None:
            return start
        return place_edge(
            self.model, fit_beyond_edge(self.model, start, data.spans), data, robust=True
        )

    def _plain(self, data: Prepared, *, robust_edge: bool) -> Array:
        model = replace(self.model, own_scale=False)
        if data.spans is None:
            theta = plain_fit(model, data.batch, TOLERANCE).theta
        else:
            theta = plain_interval_fit(model, data.spans)
        return place_edge(model, theta, data, robust=robust_edge)

    def _by_strategy(self, data: Prepared, start: Array) -> Array:
        if data.spans is not None:
            raise ValueError(
                f"q={self.method.q!r} is for exact values. For intervals or a resolution, use "
                "q='auto' or a number."
            )
        raw, batch = replace(self.model, own_scale=True), data.batch
        if self.method.q == "windham":
            return strategies.by_windham(raw, batch, start, self.method.grid)
        # The other two need the true parameters, and the default fit is the best guess at them.
        default = LqEstimator.of(self.model, MLq())
        guess = choose_q(default.model, data, default.start(data)).theta
        if self.method.q == "efficiency":
            return strategies.by_efficiency(raw, guess, batch.n)
        return strategies.by_bootstrap(raw, guess, batch.n, self.method.rng)

    def _finish_choice(self, data: Prepared, choice: Choice, start: Array) -> Estimates:
        """Finish the chosen fits. One that slides onto the junk tries a firmer q."""
        level, going = choice.level, np.arange(len(choice.level))
        fits = self._finish(data, Q_LEVELS[level], choice.theta, start)
        slid = fits.share > choice.share + _SLIDE
        while np.count_nonzero(slid := slid & (level > 0)):
            going, level = going[slid], level[slid] - 1
            starts = choice.theta[:, going], start[:, going]
            again = self._finish(data.take(going), Q_LEVELS[level], *starts)
            slid = again.share > choice.share[going] + _SLIDE
            stays = again.found & ~slid & (again.share > LEAST_SHARE)
            fits.put(going[stays], again.take(stays))
        return fits

    def _finish(self, data: Prepared, q: Array, theta: Array, start: Array) -> Estimates:
        model, corrected = self.model, self.method.corrected
        power, samples = power_of(q, corrected=corrected), np.arange(len(q))
        rows = summable(model.family, data)
        objective = LqObjective(model, rows, power, samples, corrected=corrected)
        if model.edge is None or data.spans is None:
            loose = self.method.q == "auto" and model.smooth
            fits = maximise(objective, theta, tolerance=_AUTO_TOLERANCE if loose else TOLERANCE)
        else:
            fits = climb_with_edge(objective, theta, data, TOLERANCE, robust=self.tolerates_outside)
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
        model, only = self.model, np.zeros(1, dtype=np.intp)
        batch = summable(model.family, data.as_cells(model.family.support))
        power = power_of(fit.tuning[0], corrected=self.method.corrected)
        objective = LqObjective(model, batch, power, only, corrected=self.method.corrected)
        inverse = linalg.invert(objective.evaluate(fit.theta, only).curvature)[0][:, :, 0]
        moments = batch.moments(model.density, fit.theta, power, only)
        weights = np.exp(self.log_weights(y[None], data, fit)[0]) * batch.n / moments.mass
        score = np.array(model.density.terms(y, model.density.constants(fit.theta))[1])
        pull = np.where((weights > 0) & np.isfinite(y), weights * (score - moments.score), 0.0)
        return inverse @ model.vector(pull)

    def describe(self, fit: Estimates) -> str:
        return self.method.describe(fit.tuning[0, 0])
