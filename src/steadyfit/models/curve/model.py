"""A curve, as the driver sees it."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, join
from steadyfit.data.source import InMemory
from steadyfit.errors import FitError
from steadyfit.estimation import driver
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb
from steadyfit.inference.dispersion import is_overdispersed
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.curve.function import Curve
from steadyfit.models.curve.misfit import along_a_misfit
from steadyfit.models.curve.noise import Claim, Noise, claims
from steadyfit.models.curve.scores import Band
from steadyfit.models.curve.solver import Problem, Settled, least_squares, settle
from steadyfit.models.curve.starts import find_starts, sum_of_squares
from steadyfit.models.table import TableModel
from steadyfit.numerics import Array
from steadyfit.voice import option

_ROUGH, _ROUGH_STEPS = 0.2, 15
# In standard errors, before a last step that needs no new derivatives.
_FINEST, _FINE, _FINE_FOR_MANY, _FINE_STEPS = 1e-5, 0.01, 0.1, 30
_WIDENINGS = 4
# Scatter within this many times the rounding error is an exact fit.
_EXACT = 3.0


class Options(NamedTuple):
    family: str = "normal"
    noise: str = "auto"
    absolute_sigma: bool = False
    has_sigma: bool = False
    calls: int = 2000  # for each parameter, in the last descent
    # Of all the rows, whose blocks then hold their places as offsets.
    correlations: Array | None = None


class CurveModel(TableModel):
    """``theta`` has the free parameters, and then the `Noise`."""

    method: MLq
    curve: Curve
    guesses: Array
    options: Options
    judge: Band  # by which `keeping` cut the rows
    last: Settled  # where `finish` ended
    most_gamma = policy.MOST_GAMMA_OF_A_CURVE
    is_weighted = False  # whether that allowed for growing noise
    begun: Array | None = None  # where the pilot under constant noise began
    may_grow = False  # whether growing noise was the likelier, though not by enough

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.options.family

    @property
    def counts(self) -> bool:
        return self.options.family == "poisson"

    @property
    def has_scale(self) -> bool:  # type: ignore[override]
        return not self.counts

    @property
    def size(self) -> int:  # type: ignore[override]
        return len(self.curve.free)

    @property
    def cost(self) -> float:
        """As in a regression, a parameter of the curve costs half as much as a scale."""
        return max(self.size / 2, 2)

    def problem(self) -> Problem:
        """Return the kept rows of the subsample in the order of x, whatever order they came in."""
        known = vars(self).get("_problem")
        if known is None or known[0] is not self.subsample:
            some = self.subsample
            order = np.lexsort((some.key, *some.x[::-1]))
            known = self._problem = some, Problem.of(self.curve, some, self.counts, order)
        return known[1]

    def start(self) -> Array:
        found = find_starts(self.problem(), self.guesses)
        return np.concatenate([_packed(theta, Noise()) for theta in found], axis=1)

    def _claims(self, problem: Problem, theta: Array) -> tuple[Claim, Claim]:
        rows, least = problem.untied, 1.0 if self.counts else problem.least_scale
        heights, slopes = self.curve(problem.x, theta), None
        if self._hides_growth(heights):
            slopes = (self.curve.linearised(problem.x, theta, heights)[0] / problem.sigma)[:, rows]
            slopes = slopes if slopes.any(axis=1).all() else None
        return claims(problem.residuals(heights)[rows], heights[rows], self.size, least, slopes)

    def _hides_growth(self, heights: Array) -> bool:
        """A plain fit meets the few high rows of a steep curve, whatever their noise."""
        many = len(heights) - self.size >= policy.ROWS_THAT_SHOW_GROWTH
        if many or self.counts or self.options.noise == "constant":
            return False
        sizes = np.abs(heights)
        return bool(np.inf > sizes.max() > policy.NOISE_RATIO_TO_WEIGHT * sizes.min())

    def _rough_fit(self, problem: Problem, rivals: Array, gamma: float) -> tuple[Settled, float]:
        """Return the fit under the noise that wins, and a close constant rival's scale."""
        found = [self._claims(problem, theta) for theta in rivals]
        (first, constant), (second, growing) = (
            max(zip(rivals, kind, strict=True), key=lambda pair: pair[1].value)
            for kind in zip(*found, strict=True)
        )
        asked = "constant" if self.counts else self.options.noise
        lead = {"constant": -np.inf, "growing": np.inf}.get(asked, 0.0) - constant.value
        # Where the two are close, the one that keeps every row is the cautious choice.
        close = constant.needs_junk and _is_steep(growing.noise, self.curve(problem.x, second))
        caution = policy.EVIDENCE_OF_GROWTH * close
        if growing.value + lead + caution > policy.HINT_OF_GROWTH:
            # The first residuals are those of a fit that knew nothing of such noise.
            fit = self._under(problem, second, growing, gamma)
            growing = self._claims(problem, fit.theta)[1]
            if (
                growing.value + lead + caution * (not growing.needs_junk)
                > policy.EVIDENCE_OF_GROWTH
            ):
                fit = self._under(problem, fit.theta, growing, gamma)
                return fit, constant.noise.scale * (growing.value + lead < policy.PROOF_OF_GROWTH)
        self.begun, self.may_grow = first, bool(growing.value + lead > policy.HINT_OF_GROWTH)
        return self._under(problem, first, constant, gamma), 0.0

    def _under(self, problem: Problem, theta: Array, claim: Claim, gamma: float) -> Settled:
        if claim.move is not None:
            moved = self.curve.within_bounds(theta + claim.move)
            theta = moved if np.isfinite(self.curve(problem.x, moved)).all() else theta
        return settle(problem, theta, claim.noise, gamma, _ROUGH, _ROUGH_STEPS)

    def climb(self, gamma: Array, start: Array) -> Climb:
        problem = self.problem()
        fit, least = self._rough_fit(problem, start[: self.size].T, gamma[0])
        share = problem.mass @ fit.say / problem.mass.sum() * np.sqrt(1 + gamma[0])
        sound = np.array([share > policy.LEAST_INLIERS])
        # Among few rows for each parameter, some always line up by chance.
        few = len(problem.y) < policy.FEW_ROWS_PER_COLUMN * self.size
        band = self._band(problem, fit, gamma[0], least, policy.SPREAD_SLACK if few else 1.0)
        if gamma[0] and self.method.tail == "real" and (plain := self._despite_misfit(fit)):
            fit, band = plain[1], self._band(*plain, 0.0, 0.0, policy.SPREAD_SLACK)
        return Climb(_packed(fit.theta, fit.noise), sound, band)

    def _despite_misfit(self, fit: Settled) -> tuple[Problem, Settled] | None:
        """Return the rows that are real and their plain fit, if the curve has the wrong shape.

        A firm fit then follows one stretch closely, and disowns the others.
        """
        problem, found, count = self.problem(), None, 0
        heights = fit.heights
        for _ in range(_WIDENINGS):
            scores = problem.residuals(heights) / fit.noise.shape(heights) / fit.noise.scale
            if (rows := along_a_misfit(problem.x, scores)) is None or len(rows) <= count:
                break
            some, count = problem.take(rows), len(rows)
            theta = least_squares(some, fit.theta, 1e-6, self.options.calls // 10)
            if self.options.noise == "growing":
                fit = self._rough_fit(some, theta[None], 0.0)[0]
            else:
                fit = settle(some, theta, Noise(), 0.0, _ROUGH, _ROUGH_STEPS)
            found, heights = (some, fit), self.curve(problem.x, fit.theta)
        return found

    def _band(
        self, problem: Problem, fit: Settled, gamma: float, least: float, slack: float
    ) -> Band:
        # No row within the errors that the user vouches for is junk.
        least = max(least, float(self.options.absolute_sigma))
        noise = fit.noise._replace(scale=slack * fit.noise.scale)
        cov = noise.scale**2 * fit.information.inverse
        x = problem.x[
            :, fit.say >= min(np.exp(-0.5 * gamma * policy.NEAR_A_CURVE**2), fit.say.max())
        ]
        reach = (
            np.array([x.min(axis=1), x.max(axis=1)]) if x.size and not self.curve.whole else None
        )
        return Band(self.curve, fit.theta, cov, fit.steps, noise, self.counts, reach, least)

    def scorer(self, fit: Climb) -> Callable[[Block], Array]:
        return fit.context

    def keeping(self, fit: Climb, cuts: Array) -> Self:
        kept = super().keeping(fit, cuts)
        kept.judge = fit.context
        return kept

    def band(self, fits: Estimates) -> Band:
        """Return a finished fit in the form that predicts."""
        theta, noise = fits.theta[: self.size, 0], Noise(*fits.theta[self.size :, 0].tolist())
        return Band(self.curve, theta, fits.cov[:, :, 0], self.last.steps, noise, self.counts)

    def reference(self, fits: Estimates) -> Climb:
        return Climb(fits.theta, fits.found, self.band(fits))

    def _all_rows(self) -> Problem:
        assert isinstance(self.source, InMemory)
        correlations = self.options.correlations
        if self.is_whole and correlations is None:
            return self.problem()
        pieces = self.source.pieces
        block = pieces[0] if len(pieces) == 1 else join(pieces)
        problem = Problem.of(self.curve, block, self.counts)
        if correlations is None:
            return problem
        rows = block.offset[block.mass > 0].astype(np.intp)
        return replace(problem, correlation=np.linalg.cholesky(correlations[np.ix_(rows, rows)]))

    def _own_start(self) -> Array:
        """Return the start of a fit at a given q."""
        rough = self.rough
        if self.method.resists and self.method.start == "robust":
            return driver.find_pilot(rough)[0].theta
        problem = rough.problem()
        rivals = find_starts(problem, self.guesses)
        found = [least_squares(problem, theta, 1e-8, self.options.calls) for theta in rivals[::-1]]
        costs = np.array([sum_of_squares(problem, theta) for theta in found])
        theta = found[int(np.argmax(costs <= costs.min() * (1 + 1e-6)))]
        noise = Noise(np.sqrt(costs.min() / rough.df[0]) or 1.0)
        if self.options.noise == "growing":
            return rough.climb(np.zeros(1), _packed(theta, noise)).theta
        return _packed(theta, noise)

    def finish(self, q: Array | None, start: Array | None) -> Estimates:
        if q is None or start is None:
            q, start = np.array([float(self.method.q)]), self._own_start()
        if self.counts or self.options.correlations is not None:
            q = np.ones(1)
        gamma, problem = float(1 / q[0] - 1), self._all_rows()
        theta, noise = start[: self.size, 0], Noise(*start[self.size :, 0])
        self.is_weighted = self._gains_by_weights(theta, noise)
        if self.begun is not None and not (gamma or self.is_weighted or self.is_resample):
            # The fit to the near rows, from which the pilot set out, is often the answer already.
            theta = min(theta, self.begun, key=functools.partial(sum_of_squares, problem))
        fit = self.last = self._converge(problem, theta, noise, gamma)
        n = float(problem.mass.sum())
        share = min(problem.mass @ fit.say / n * np.sqrt(1 + gamma), 1.0) if gamma > 0 else 1.0
        df = max(n * share - self.size, 1.0)
        noise, cov = self._errors(problem, fit, noise, gamma, df)
        exact = fit.noise.scale <= _EXACT * problem.least_scale and not self.counts
        status = Status.EXACT_FIT if exact and not self.options.absolute_sigma else Status.OK
        if self.counts and noise.scale > 1:
            status = Status.TOO_NARROW
        parts = np.array([share]), np.array([df]), np.array([status], dtype=np.int8)
        return Estimates.of(_packed(fit.theta, noise), cov[:, :, None], q[None], *parts)

    def _gains_by_weights(self, theta: Array, noise: Noise) -> bool:
        """Whether noise is so unequal that SciPy's answer must give way to a weighted one."""
        if not noise.power or self.options.absolute_sigma:
            return False
        if self.options.noise == "growing":
            return True
        return _is_steep(noise, self.curve(self.problem().x, theta))

    def _converge(self, problem: Problem, theta: Array, noise: Noise, gamma: float) -> Settled:
        tolerance = _FINE if self.method.sets_aside else _FINEST
        if self.is_resample or not self.is_whole:
            tolerance = _FINE_FOR_MANY
        descend = functools.partial(settle, problem, gamma=gamma, weighted=self.is_weighted)
        fit = descend(theta, noise, tolerance=tolerance, most=_FINE_STEPS)
        for _ in range(2):
            if fit.converged:
                break
            frozen = problem.weighted(
                fit.say / fit.noise.shape(fit.heights) ** (2 * self.is_weighted)
            )
            theta = least_squares(frozen, fit.theta, 1e-12, self.options.calls)
            fit = descend(theta, fit.noise, tolerance=tolerance, most=_FINE_STEPS)
        if (
            fit.converged
            or descend(fit.theta, fit.noise, tolerance=max(tolerance, 0.01), most=2).converged
        ):
            return fit
        raise FitError(
            f"The fit of {self.curve.label} did not converge: it was still moving at "
            f"{self.curve.describe(fit.theta)}. The data may not show all of the curve's shape, "
            "or x may lie too far from 0 for it. "
            f"Give a better {option('p0')}, or hold a parameter with {option('fixed')}."
        )

    def _errors(
        self, problem: Problem, fit: Settled, noise: Noise, gamma: float, df: float
    ) -> tuple[Noise, Array]:
        """Return the noise about the finished curve, and the covariance of its parameters."""
        inverse = fit.information.inverse
        if self.counts:
            # Rows with a tiny mean would make Pearson's ratio erratic.
            squares = np.square(problem.y - fit.heights) / np.maximum(fit.heights, 1.0)
            ratio = problem.mass @ squares / df
            ratio = ratio if is_overdispersed(ratio, df) else 1.0
            return Noise(np.sqrt(ratio)), ratio * inverse
        loss = (1 + gamma) ** 2.5 / (1 + 2 * gamma) ** 1.5
        if self.options.absolute_sigma:
            return Noise(), loss * inverse
        noise = fit.noise if self.is_weighted or not noise.power else noise
        averaged = self._averaged_variances(problem, fit) if noise.power or self.may_grow else None
        if averaged is None and noise is fit.noise:
            return noise, loss * noise.scale**2 * inverse
        shape = noise.shape(fit.heights)
        variances = np.square(noise.scale * shape)
        if averaged is not None:
            variances = np.fmax(variances, averaged)
        variances *= loss * problem.mass * fit.say / shape ** (2 * self.is_weighted)
        return noise, inverse @ ((fit.slopes * variances) @ fit.slopes.T) @ inverse

    def _averaged_variances(self, problem: Problem, fit: Settled) -> Array | None:
        """Few rows leave the shape of the noise in doubt, and the errors must allow for that."""
        if self.is_resample or problem.correlation is not None:
            return None
        if not (isinstance(problem.untied, slice) and self._hides_growth(fit.heights)):
            return None
        return self._claims(problem, fit.theta)[1].variances

    def entries(self, fits: Estimates) -> dict[str, float]:
        values = self.curve.full(fits.theta[: self.size, 0])
        return dict(zip(self.curve.names, values.tolist(), strict=True))

    def log_weigher(self, fits: Estimates) -> Callable[[Block], Array]:
        theta, noise = fits.theta[: self.size, 0], Noise(*fits.theta[self.size :, 0])
        gamma = 1 / fits.tuning[0, 0] - 1
        return functools.partial(_log_weights, self.curve, theta, noise, self.counts, gamma)


def _packed(theta: Array, noise: Noise) -> Array:
    return np.concatenate((theta, noise))[:, None]


def _is_steep(noise: Noise, heights: Array) -> bool:
    shape = np.asarray(noise.shape(heights))
    return bool(shape.max() > policy.NOISE_RATIO_TO_WEIGHT * shape.min())


def _log_weights(
    curve: Curve, theta: Array, noise: Noise, counts: bool, gamma: float, block: Block
) -> Array:
    if not gamma:
        return np.zeros(block.size)
    heights = curve(block.x, theta)
    residuals = Problem(curve, block.x, block.y, block.trials, block.mass, counts).residuals(
        heights
    )
    return np.fmax(
        -0.5 * gamma * np.square(residuals / noise.scale / noise.shape(heights)), -np.inf
    )
