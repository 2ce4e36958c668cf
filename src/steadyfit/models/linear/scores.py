"""The normal scores of a regression's rows, allowing for the error of the fit itself."""

from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.frame import Quantiles, quantile
from steadyfit.inference.scores import nearest
from steadyfit.models.linear.glm import Glm
from steadyfit.models.linear.intervals import after_entry, spread_within
from steadyfit.models.linear.leverage import is_apart
from steadyfit.models.linear.products import Design
from steadyfit.models.linear.rowwise import LARGEST_ETA
from steadyfit.models.table import reinstated
from steadyfit.models.variable.scores import continuous_scores
from steadyfit.numerics import Array, Real, linalg
from steadyfit.numerics.special import NORMAL_QUARTILE, scipy_special

# The log of a score is taken with this added, so that scores near 0 do not decide it.
_SOFTENING = 0.3
_SOFT_SCORE = NORMAL_QUARTILE * _SOFTENING
_WITHIN = (np.arange(12)[:, None] + 0.5) / 12
_UPPER_QUARTILE = 1.15
_RIDGE = 1e-10


class Spread(NamedTuple):
    """How the log of the scores' spread follows the columns, within the range that they show."""

    slopes: Array
    level: float
    low: float
    high: float

    @classmethod
    def of(cls, some: Block, glm: Glm, ranges: Array) -> "Spread | None":
        """Return the trend in the size of these rows' scores, if there clearly is one."""
        # Junk that is far out in a predictor must not pass for a trend.
        z, mass = some.x[: glm.width], some.mass * some.marks[0]
        mass = mass * ~glm.response.extra_zeros(some.y)
        n, sizes = mass.sum(), np.abs(ranges[0])
        if not (glm.response.continuous and 1 < len(z) <= n / policy.FEW_ROWS_PER_COLUMN):
            return None
        if (rows := np.flatnonzero(some.censored)).size:
            # A censored row has the size to expect, on the scale that is averaged below.
            within = np.abs(spread_within(ranges[0, rows], ranges[1, rows], _WITHIN)) + _SOFT_SCORE
            sizes[rows] = np.exp(np.log(within).mean(axis=0)) - _SOFT_SCORE
        typical = max(quantile(sizes, mass, 0.5), 1e-3)
        logs = np.log(np.fmin(sizes / typical, 100.0) + _SOFTENING)
        logs, centre = logs - mass @ logs / n, z @ mass / n
        gram = Design(z).grams(mass[None])[0] - n * centre[:, None] * centre
        # The intercept, and a level that has no say, leave directions that only the ridge fills.
        ridge = _RIDGE * gram.diagonal().max()
        inverse = linalg.invert((gram + ridge * np.eye(len(z)))[:, :, None])[0][:, :, 0]
        slopes, rank = inverse @ (z @ (mass * logs)), np.rint(len(z) - ridge * inverse.trace())
        trend = slopes @ z - slopes @ centre
        explained, left = mass @ trend**2, mass @ (logs - trend) ** 2
        ratio = explained / max(rank, 1) / (left / (n - rank - 1))
        if not scipy_special().fdtrc(rank, n - rank - 1, ratio) < policy.UNEQUAL_SCATTER_LEVEL:
            return None
        low, middle, high = Quantiles(mass, len(mass))(trend, 0.02, 0.5, 0.98)
        return cls(slopes, slopes @ centre + middle, low - middle, high - middle)

    def at(self, z: Array) -> Array:
        return np.exp(np.clip(self.slopes @ z - self.level, self.low, self.high))


class Scorer(NamedTuple):
    """Maps a block to the low and the high score of each row."""

    glm: Glm
    theta: Array
    cov: Array  # of η's coefficients, if the model holds
    inflation: float  # of the variance, for the degrees of freedom that the fit has used
    n: float = np.inf  # the rows on which the columns were whitened
    spread: Spread | None = None
    # A row that stands apart in a predictor is junk from this score on.
    disagreement: float = np.inf
    # The median of η, and the linearised responses that no ordinary row reaches; less the offsets.
    centre: float = 0.0
    extremes: tuple[float, float] = (-np.inf, np.inf)

    def fitted_to(self, some: Block) -> "Scorer":
        """Allow for unequal scatter, which is no junk, and see whether the remote rows agree."""
        return self._fitted_to(some, self.standardised(some))

    def of_all(self, block: Block) -> Array:
        """Return the scores under the scorer that is fitted to these same rows."""
        ranges = self.standardised(block)
        return self._fitted_to(reinstated(block), ranges)._adjusted(block, ranges)

    def _fitted_to(self, some: Block, ranges: Array) -> "Scorer":
        glm, apart, mass = self.glm, is_apart(some), some.mass
        if not (glm.response.continuous or apart.any()):
            return self._replace(disagreement=policy.DISAGREEMENT)
        inner, z = mass * ~apart, some.x[: glm.width]
        inner *= ~(glm.response.extra_zeros(some.y) & glm.response.continuous)
        scores, spread = nearest(*ranges), Spread.of(some, glm, ranges)
        if spread is not None:
            scores /= np.maximum(spread.at(z), 1.0)
        quantiles = Quantiles(inner + 1e-300, some.size)
        (usual,), (centre,) = quantiles(np.abs(scores), 0.75), quantiles(self._surface(some), 0.5)
        outer = mass * apart
        few = outer.sum() < policy.FEW_APART * mass.sum()
        limit = policy.DISAGREEMENT if few else policy.DISAGREEMENT_OF_MANY
        limit *= max(usual / _UPPER_QUARTILE, 1.0)
        # A far row of the class that was expected says nothing either way.
        against = outer * (np.abs(scores) > limit)
        if against.sum() < policy.DISAGREEING_SHARE * (outer @ (scores != 0)):
            limit = np.inf
        elif (
            few
            and against @ (np.abs(scores) < policy.CLEAR_DISAGREEMENT * limit) > against.sum() / 2
        ):
            # Junk this near the surface also falls on it by chance, and those rows would tilt it.
            limit = 0.0
        chance = policy.FALSE_DISCOVERY_RATE / max(outer.sum(), 1.0)
        ordinary = inner * (np.abs(scores) < 2 * policy.DISAGREEMENT * max(usual, 1.0)) + 1e-300
        low, high = Quantiles(ordinary, some.size)(self._response(some), chance, 1 - chance)
        return self._replace(spread=spread, disagreement=limit, centre=centre, extremes=(low, high))

    def __call__(self, block: Block) -> Array:
        return self._adjusted(block, self.standardised(block))

    def _adjusted(self, block: Block, scores: Array) -> Array:
        if self.spread is not None:
            scores /= np.maximum(self.spread.at(block.x[: self.glm.width]), 1.0)
        if (apart := np.flatnonzero(is_apart(block))).size:
            far, best = block.take(apart), nearest(*scores[:, apart])
            way = self._way(far)
            leverage = np.square(far.x[: self.glm.width]).sum(axis=0) / self.n
            unchecked = (leverage > policy.OVERWHELMING_LEVERAGE) & (way == 0) & (best != 0)
            off = unchecked | (np.abs(best) > self.disagreement)
            scores[:, apart[off]] = np.copysign(np.inf, best[off])
            # Short of the trend, such a row agrees with a curve that flattens.
            scores[:, apart[(way > 0) & (way <= 1)]] = 0.0
        return scores

    def _way(self, far: Block) -> Array:
        """Return how far each row's response follows the trend; 0 unless it too is far out.

        A slip in a predictor leaves the response an ordinary one.
        """
        t, (low, high) = self._response(far), self.extremes
        way = (t - self.centre) / (self._surface(far) - self.centre)
        return np.where((way > far.marks[1]) & ((t < low) | (t > high)), way, 0.0)

    def _response(self, block: Block) -> Array:
        return self.glm.linearised(block) - block.offset

    def _surface(self, block: Block) -> Array:
        return self.glm.known(block) - block.offset + self.glm.moved(self.theta, block)[0]

    def standardised(self, block: Block) -> Array:
        """Return each row's two scores, shrunk by how unsure the fit is of that row."""
        glm, response = self.glm, self.glm.response
        known, moved = glm.known(block), glm.moved(self.theta, block)[0]
        phi = glm.phi(self.theta, block.x)[:, 0]
        slope: Real = 1.0
        if glm.relink:
            known, (moved, slope) = np.zeros(block.size), glm.to_own(known + moved)
        residual = response.linearised(block.y, block.trials) - known - moved
        if response.continuous:
            scores = self._continuous(block, known, moved, phi)
        else:
            eta = (known + moved).clip(-LARGEST_ETA, LARGEST_ETA)
            theta = response.theta(eta, phi, block.trials)
            scores = np.array(response.family.count_scores(block.y, theta))
        best = nearest(*scores)
        # The row's noise and the fit's error add in squares on the scale of η.
        unit = np.sqrt(self.cov.trace()) or 1.0
        error = self.eta_variance(block.x, unit) * slope**2 / (np.square(residual / unit) + 1e-300)
        # Within the predictors' range, a fit that is very unsure of a row is a poor guide to it.
        apart = is_apart(block)
        leverage = np.fmin(error * best * best, np.where(apart, np.inf, policy.MOST_LEVERAGE))
        shrunk = scores / np.sqrt(self.inflation * (1 + leverage))
        if np.count_nonzero(lost := apart & ~(np.abs(best) < 1e150)):
            shrunk[:, lost] = np.copysign(1 / np.sqrt(error[lost]), residual[lost])
        return np.where(np.isnan(shrunk), scores, shrunk)

    def _continuous(self, block: Block, known: Array, moved: Array, phi: Array) -> Array:
        response, family = self.glm.response, self.glm.response.body
        eta = np.zeros(1) if response.shifts else (known + moved).clip(-LARGEST_ETA, LARGEST_ETA)
        theta = response.theta(eta, phi)[: len(family.parameters)]

        def score(y: Array) -> Array:
            values = y - known - moved if response.shifts else y
            found = continuous_scores(family, values[:, None], theta, np.array([self.n]))[:, 0]
            return np.where(np.isinf(y), y, found)

        if not len(block.limits):
            # A zero says nothing of the other amounts, so it may have any score.
            return np.where(response.extra_zeros(block.y), [[-np.inf], [np.inf]], score(block.y))
        # The stand-in of an open interval is its one end.
        low, high, entry = block.limits
        one_end = np.isinf(low) | np.isinf(high) | (low == high)
        if one_end.all():
            scores = np.where(np.isinf(block.limits[:2]), block.limits[:2], score(block.y))
        else:
            scores = np.array([score(low), score(high)])
        return after_entry(scores, score(entry)) if (entry > -np.inf).any() else scores

    def eta_variance(self, x: Array, unit: float = 1.0) -> Array:
        z = x[: self.glm.width]
        return np.maximum(Design(z).quadratic_forms(self.cov / unit**2), 0.0)
