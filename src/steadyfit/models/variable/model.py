"""One family on a batch of samples, as the driver sees it."""

import functools
from dataclasses import replace

import numpy as np

from steadyfit import policy
from steadyfit.data.rounding import histogram
from steadyfit.data.sample import SUMMARISE_ABOVE, Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb, Model
from steadyfit.estimation.solver import maximise
from steadyfit.inference.dispersion import is_overdispersed
from steadyfit.inference.scores import Scores, nearest
from steadyfit.models.variable import checks
from steadyfit.models.variable.censored_start import coarsened
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.guesses import guess_near, plain_guess, robust_guess
from steadyfit.models.variable.objective import LqObjective
from steadyfit.models.variable.overshoot import without_overshoot
from steadyfit.models.variable.scores import continuous_scores, row_scores
from steadyfit.models.variable.spec import Spec
from steadyfit.models.variable.starts import robust_start
from steadyfit.models.variable.summing import IntervalSamples, summable
from steadyfit.numerics import Array

_STEPS, _LEAST_TOLERANCE = 25, 0.05
# Scores rise with the values, so one row in this many shows where a large sample is cut.
_STRIDE = 256


def for_search(spec: Spec, data: Prepared) -> Prepared:
    """Return the samples in enough detail to find the start and the junk."""
    fewer = data.condensed(spec.family.support)
    if fewer is data or not spec.family.threshold_parameter:
        return fewer
    if data.censoring is None or data.width <= SUMMARISE_ABOVE:
        # An edge lies on one row, so all are heard while that is cheap.
        return data
    return data.condensed_but_peak(spec.family, robust_guess(spec, fewer))


class VariableModel(Model):
    def __init__(self, estimator: Estimator, data: Prepared, limits: Array | None = None) -> None:
        self.estimator, self.data, self.limits = estimator, data, limits
        self.method, self.spec = estimator.method, estimator.model.on_working_scale
        self.size, self.most_gamma = self.spec.size, self.spec.family.most_gamma
        self.flexible, self.has_scale = self.spec.flexible, self.spec.has_scale
        # Counts often vary far more than a family with one parameter allows.
        self.rounds = 3 * (self.spec.family.support.discrete and not self.has_scale)
        self._scored: tuple[Climb, Array, Array | None] | None = None

    @functools.cached_property
    def events(self) -> Array:
        batch = self.data.batch
        if self.spec.family.support.discrete:
            # Zeros tell little, as censored rows do.
            return np.minimum(self.data.events, np.vecdot(batch.weights, batch.values != 0))
        if not batch.has_ties:
            return self.data.events
        # So does a value that fills most of a sample.
        ties = batch.largest_tie()[1]
        return np.minimum(
            self.data.events, np.where(2 * ties > batch.n, batch.n - ties + 1, np.inf)
        )

    @functools.cached_property
    def df(self) -> Array:
        return np.maximum(self.data.events - self.size, 1.0)

    @property
    def rough(self) -> "VariableModel":
        data = for_search(self.spec, self.data)
        return self if data is self.data else VariableModel(self.estimator, data)

    def take(self, samples: Array) -> "VariableModel":
        if len(samples) == len(self.data.batch):
            return self
        return VariableModel(self.estimator, self.data.take(samples))

    def start(self) -> Array:
        if getattr(self.method, "start", "robust") == "mle":
            return plain_guess(self.spec, self.data, robust_edge=True)
        spec, data = self.spec, self.data
        if data.rounding is None or data.censoring is None or not spec.is_regular:
            return robust_guess(spec, data)
        # Tied quantiles say little of the spread. Those of a histogram do, unless one cell rules.
        spread = histogram(data.censoring, spec.family.support)
        start, ruled = robust_start(spec, spread), 2 * data.censoring.counts.max(1) > data.batch.n
        # A cell may also reach out of a window.
        if (ruled := np.flatnonzero(ruled | ~np.isfinite(spread.values.sum(axis=1)))).size:
            start[:, ruled] = robust_guess(spec, data.take(ruled))
        return start

    def climb(self, gamma: Array, start: Array) -> Climb:
        plain = not np.count_nonzero(gamma)
        if plain:
            start = guess_near(self.spec, replace(self.data, exact=None), start)
        censoring = self.data.censoring
        if not plain and censoring and (fewer := coarsened(self.spec, censoring)):
            # Most pilots that fail do so slowly, and fewer rows show that as well.
            rows = IntervalSamples(self.spec.family, fewer)
            near = self._climb(LqObjective(self.spec, rows, gamma, np.arange(1)), start)
            if not near.sound[0]:
                return near
            start = near.theta
        return self._climb(self._objective(gamma, plain=plain), start)

    def _climb(self, objective: LqObjective, start: Array) -> Climb:
        tolerance = np.minimum(_LEAST_TOLERANCE, 0.2 * self.events**-0.25)
        fits = maximise(objective, start, tolerance=tolerance, max_steps=_STEPS)
        fits = without_overshoot(objective, start, fits)
        sound = (fits.last_step < 5 * tolerance) | fits.converged
        sound &= (fits.local.inlier_fraction > policy.LEAST_INLIERS) & (fits.local.value > -np.inf)
        return Climb(np.where(sound, fits.theta, start), sound)

    def _objective(self, gamma: Array, *, plain: bool) -> LqObjective:
        # Among censored rows, the little that a few failures tell would drown in a rough rule.
        rough = self.data.rounding is not None and self.spec.is_regular
        rows = summable(self.spec.family, self.data, plain=plain, rough=rough)
        return LqObjective(self.spec, rows, gamma, np.arange(len(gamma)))

    def log_likelihood(self, theta: Array) -> Array:
        samples = np.arange(theta.shape[1])
        objective = self._objective(0.0 * samples, plain=True)
        return objective.evaluate(theta, samples).value * self.data.batch.n

    def _row_scores(self, fit: Climb) -> tuple[Array, Array | None]:
        if self._scored is None or self._scored[0] is not fit:
            self._scored = fit, *row_scores(self.spec.family, self.data, fit.theta, self.events)
        return self._scored[1:]

    def scores(self, fit: Climb) -> Scores:
        batch, (low, high) = self.data.batch, self._row_scores(fit)
        if high is None:
            return Scores(low, batch.counts, batch.n)
        censoring = self.data.intervals(self.spec.family.support)
        return Scores.of(low, high, batch.counts if censoring is None else censoring.counts)

    def keeping(self, fit: Climb, cuts: Array) -> "VariableModel":
        family = self.spec.family
        if self.data.is_large and not family.support.discrete:
            points, scores = self._beside(fit, cuts)
        else:
            points, (low, high) = None, self._row_scores(fit)
            scores = low if high is None else nearest(low, high)
        out = np.array([scores < cuts[0, :, None], scores > cuts[1, :, None]])
        if not np.count_nonzero(out):
            return self
        points = self.data.points(family, fit.theta)[0] if points is None else points
        depth = np.array([-points, points])
        first_out = np.minimum.reduce(depth, axis=2, where=out, initial=np.inf)
        last_in = np.maximum.reduce(depth, axis=2, where=~out, initial=-np.inf)
        # A rounded row is judged by its cell's inner end, and its value lies half a cell beyond.
        limits = np.where(last_in > -np.inf, 0.25 * last_in + 0.75 * first_out, np.inf)
        limits[0] *= -1
        limits = self.data.between_bins(family, limits)
        return VariableModel(self.estimator, self.data.between(family.support, *limits), limits)

    def _beside(self, fit: Climb, cuts: Array) -> tuple[Array, Array]:
        """Return the points of a large sample that lie near the cuts, and their scores."""
        family, theta = self.spec.family, fit.theta
        points = np.sort(self.data.points(family, theta)[0][0])
        marks = continuous_scores(family, points[None, ::_STRIDE], theta, self.events)[0]
        near = _STRIDE * marks.searchsorted(cuts)[:, :1] + np.arange(-_STRIDE, _STRIDE + 1)
        points = points.take(near.reshape(1, -1), mode="clip")
        return points, continuous_scores(family, points, theta, self.events)

    def dispersion(self, fit: Climb) -> Array:
        ratio = checks.dispersion(self.spec, self.data, fit.theta)
        return np.where(is_overdispersed(ratio, self.data.batch.n), ratio, 1.0)

    def depth(self, theta: Array) -> Array:
        family = self.spec.family
        logs = family.log_kernel(self.data.points(family, theta)[0], theta[:, :, None])
        return np.maximum.reduce(logs, axis=1) - np.minimum.reduce(logs, axis=1)

    def finish(self, q: Array | None, start: Array | None) -> Estimates:
        return checks.finished(self.estimator, self.data, q, start)

    def check(self, fits: Estimates) -> None:
        checks.check_description(self.estimator, self.data, fits)
