"""Mixtures of one normal, then two, and so on, each grown from the last (Verbeek et al. 2003).

Two lines grow side by side: one describes every row, and one leaves scattered junk to a uniform
density. A new component comes from a split, which finds overlapping populations, or from a dense
place that the fit lacks, which finds small ones. Nothing is random.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from steadyfit import policy
from steadyfit.data.rows import spread_over
from steadyfit.inference.contamination import judge
from steadyfit.inference.scores import Scores
from steadyfit.inference.status import Status
from steadyfit.models.mixture.em import Normals, Points
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_TRIAL_STEPS, _STEPS, _TOLERANCE = 6, 40, 0.04
_ANCHORS, _NEIGHBOURS = 150, 500
# The shares of the rows with which a new component may begin.
_NEW_SHARES = (0.02, 0.1)
_FIRST_SCATTER = 0.03


@dataclass(frozen=True)
class Grown:
    normals: Normals
    score: float  # BIC

    @property
    def count(self) -> int:
        return len(self.normals.shares)


class Growth:
    """Yields the best mixtures of each size: without scattered junk, then with it."""

    def __init__(self, points: Points, *, scatter: bool) -> None:
        self.points, self.shape = points, points.shape
        self._lines = (False, True) if scatter else (False,)
        # What BIC charges for one component more.
        self._price = np.log(points.n) * (self.shape.size(2) - self.shape.size(1))
        self.so_far: list[list[Grown]] = []

    def __iter__(self) -> Iterator[list[Grown]]:
        for count in range(1, int(self.points.n // self.shape.least_rows) + 1):
            if count > len(self.so_far):
                self.so_far.append(self._next())
            yield self.so_far[count - 1]

    def choose(self, most: int) -> Grown:
        """Return the mixture of least BIC, with scattered junk only if that is junk indeed."""
        best: list[Grown] = []
        for line in self:
            gains = [old.score - new.score for old, new in zip(best, line, strict=False)]
            best = [min(pair, key=_score) for pair in zip(best or line, line, strict=True)]
            # One component more can cost its full price and yet prepare the way for two.
            stale = line[0].count - min(best, key=_score).count
            if line[0].count >= most or stale > 1 or (stale and max(gains) < -self._price / 2):
                break
        return self.preferred(best)

    def of_size(self, count: int) -> Grown:
        """Return the best mixture of so many components; its score is infinite if it is unsound."""
        return self.preferred(next(line for line in self if line[0].count == count))

    def is_spent(self, line: list[Grown]) -> bool:
        """Return whether the mixture with scatter lost both to a smaller one and to the plain."""
        smaller = min((own[-1].score for own in self.so_far[: line[0].count - 1]), default=np.inf)
        return line[-1].score > max(smaller, line[0].score) + policy.TIED_WITHIN

    def preferred(self, line: list[Grown]) -> Grown:
        plain, scattered = line[0], line[-1]
        # One wide normal over all the others is scattered junk by another name.
        # Rows are not thrown away on a tie, nor where a component more does nearly as well.
        many = scattered.normals.scatter * self.points.n >= self.shape.least_rows
        margin = max(self._price * many * (plain.count > scattered.count), policy.TIED_WITHIN)
        likelier = scattered.score + margin < plain.score or _has_blanket(plain.normals)
        is_junk = scattered is not plain and likelier and self.is_junk(scattered)
        return scattered if is_junk else plain

    def is_junk(self, grown: Grown) -> bool:
        """Ask the rule for junk whether the rows beyond the components are a real tail."""
        if not np.isfinite(grown.score) or self._is_cluster(grown):
            return False
        points = self.points
        scores = Scores.of(nearest_scores(grown.normals, points.x)[None], None, points.counts[None])
        verdict = judge(scores, np.array([max(points.n - self.shape.size(grown.count), 1.0)]))
        if verdict.status[0] != Status.LONG_TAIL:
            return bool(verdict.contamination[0] > 0)
        return self.is_mostly_far(grown)

    def is_mostly_far(self, grown: Grown) -> bool:
        """A tail thins out, and scatter does not: most of it lies far from every component."""
        junk = self._junk(grown)
        far = np.abs(nearest_scores(grown.normals, self.points.x)) > policy.SCATTER_REACH
        return bool(junk @ far > junk.sum() / 2)

    def _junk(self, grown: Grown) -> Array:
        parts, density = self.points.parts(grown.normals)
        return self.points.counts * (1 - parts.sum(axis=0) / density)

    def _is_cluster(self, grown: Grown) -> bool:
        """Return whether the rows left to scatter lie as close together as a component's do."""
        junk = self._junk(grown)
        junk = junk * (junk > policy.SURE_ENOUGH * self.points.counts)
        if junk.sum() < self.shape.least_rows - 0.5:
            return False
        x = self.points.x
        gaps = x - (x @ junk / junk.sum())[:, None]
        widest = grown.normals.covariances.diagonal(0, 1, 2).max(axis=0)
        return bool((gaps * gaps @ junk / junk.sum() < policy.BLANKET_WIDTH**2 * widest).all())

    def _next(self) -> list[Grown]:
        points, count = self.points, len(self.so_far) + 1
        trials = [
            self._trials(self.so_far[-1][place].normals) if self.so_far else self._first(scatter)
            for place, scatter in enumerate(self._lines)
        ]
        line = np.repeat(np.arange(len(trials)), [len(part) for part in trials])
        sums = np.concatenate(trials) @ points.weighted
        junk = line * np.maximum(points.n - sums[..., 0].sum(axis=1), _FIRST_SCATTER * points.n)
        runs = self.shape.from_sums(sums, junk)
        if count > 1:
            runs, values = points.climb(runs, _TRIAL_STEPS, _TOLERANCE)
            runs, line = self._leaders(runs, values, line, 2)
        runs, values = points.climb(runs, _STEPS, _TOLERANCE)
        values = np.where(self._sound(runs, line), values, -np.inf)
        best = [np.flatnonzero(line == one)[values[line == one].argmax()] for one in self._lines]
        price = np.log(points.n) * (self.shape.size(count) + line)
        # Of many starts, one can follow chance, so a second component must win outright.
        price += policy.TIED_WITHIN * (count > 1)
        return [Grown(runs.take(run), float(price[run] - 2 * values[run])) for run in best]

    def _leaders(
        self, runs: Normals, values: Array, line: Array, few: int
    ) -> tuple[Normals, Array]:
        order = np.lexsort((-values, ~self._sound(runs, line)))
        kept = np.concatenate([order[line[order] == one][:few] for one in self._lines])
        return runs.take(kept), line[kept]

    def _sound(self, runs: Normals, line: Array) -> Array:
        enough = runs.shares.min(axis=1) * self.points.n >= self.shape.least_rows - 0.5
        enough |= runs.shares.shape[1] == 1
        return enough & (runs.scatter < policy.MOST_SCATTER) & ~((line > 0) & _has_blanket(runs))

    def _first(self, scatter: bool) -> Array:
        """Return the memberships from which one component begins."""
        if not scatter:
            return np.ones((1, 1, len(self.points.counts)))
        depth = np.abs(self.points.x).max(axis=0)
        return (self._ranks(depth) < 0.8)[None, None] * 1.0

    def _ranks(self, values: Array) -> Array:
        order, ranks, counts = values.argsort(), np.empty(len(values)), self.points.counts
        ranks[order] = (counts[order].cumsum() - counts[order] / 2) / self.points.n
        return ranks

    def _trials(self, normals: Normals) -> Array:
        """Return memberships with one component more: by trial, component and point."""
        parts, density = self.points.parts(normals)
        members, trials = parts / density, []
        for place, own in enumerate(members):
            for side in self._halves(normals, place, own):
                trials.append(np.vstack((members, own * side)))
                trials[-1][place] = own * ~side
        trials += [np.vstack((members * ~new, new)) for new in self._lacking(density)]
        if self.shape.width == 1:
            slices = np.floor(self._ranks(self.points.x[0]) * (len(members) + 1))
            trials.append((slices == np.arange(len(members) + 1)[:, None]) * members.sum(axis=0))
        return np.array(trials)

    def _halves(self, normals: Normals, place: int, own: Array) -> Array:
        """Return splits of a component: across its longest axis, and its flattest one."""
        gaps = self.points.x - normals.means[place][:, None]
        if self.shape.width == 1:
            return gaps > 0
        weights = own * self.points.counts + 1e-12
        values, vectors = np.linalg.eigh((gaps * weights) @ gaps.T)
        along = np.vstack((vectors.T[values > 1e-9 * values[-1]] @ gaps, gaps))
        squares = along * along
        variance = squares @ weights / weights.sum() + _TOLERANCE**8
        # Kurtosis less squared skewness is least for two groups, of whatever sizes.
        third, fourth = ((squares * power) @ weights / weights.sum() for power in (along, squares))
        flatness = np.where(fourth > 0, fourth / variance**2 - third**2 / variance**3, np.inf)
        return along[[len(along) - len(gaps) - 1, int(flatness.argmin())]] > 0

    def _lacking(self, density: Array) -> list[Array]:
        """Return the neighbourhoods whose rows are most in excess of the fitted density."""
        some, logs, found = self._some, np.log(density), []
        for members, rows, log_density in self._neighbourhoods:
            excess = log_density - members @ (logs * self.points.counts)[some] / rows
            new = np.zeros(len(density), dtype=bool)
            new[some] = members[(rows * np.where(excess > 0, excess**2 / (2 + excess), 0)).argmax()]
            found.append(new)
        return found

    @functools.cached_property
    def _some(self) -> Array:
        return spread_over(len(self.points.counts), _NEIGHBOURS)

    @functools.cached_property
    def _neighbourhoods(self) -> list[tuple[Array, Array, Array]]:
        """For each size: each anchor's nearest points, their rows, and their log density."""
        x, counts, d = (
            self.points.x[:, self._some],
            self.points.counts[self._some],
            self.shape.width,
        )
        anchors = x[:, spread_over(len(counts), _ANCHORS)]
        squares = (anchors**2).sum(axis=0)[:, None] + (x**2).sum(axis=0) - 2 * anchors.T @ x
        order, each, found = squares.argsort(axis=1), np.arange(len(squares)), []
        running = counts[order].cumsum(axis=1)
        ball = d / 2 * np.log(np.pi) - scipy_special().gammaln(d / 2 + 1)
        for share in _NEW_SHARES:
            enough = running >= min(max(share * counts.sum(), self.shape.least_rows), counts.sum())
            reach = squares[each, order[each, enough.argmax(axis=1).clip(min(2, len(counts) - 1))]]
            members = (squares <= reach[:, None] * (1 + 1e-6)) * 1.0
            rows = members @ counts
            volume = ball + d / 2 * np.log(np.maximum(reach, 1e-12))
            found.append((members, rows, np.log(rows / counts.sum()) - volume))
        return found


def _score(grown: Grown) -> float:
    return grown.score


def _has_blanket(normals: Normals) -> Array:
    """Return where a minor component is far wider than all the others, and covers them."""
    if normals.shares.shape[-1] == 1:
        return np.zeros(normals.scatter.shape, dtype=bool)
    variances = normals.covariances.diagonal(0, -2, -1)
    sizes = np.log(variances).mean(axis=-1) / 2
    wide = sizes - np.sort(sizes, axis=-1)[..., -2:-1] > np.log(policy.BLANKET_WIDTH)
    gaps = normals.means[..., None, :, :] - normals.means[..., None, :]
    covers = (gaps * gaps / variances[..., None, :]).max(axis=(-1, -2)) < policy.TAIL_BEGINS**2
    return (wide & covers & (normals.shares < policy.MOST_SCATTER)).any(axis=-1)


def nearest_scores(normals: Normals, x: Array) -> Array:
    """Return each row's normal score under the component that it is nearest to."""
    squares, d = normals.distances(x), len(x)
    least = squares.min(axis=0)
    if d == 1:
        return np.copysign(np.sqrt(least), x[0] - normals.means[squares.argmin(axis=0), 0])
    special = scipy_special()
    scores = -special.ndtri(special.chdtrc(d, least).clip(1e-300, 1 - 1e-9))
    return np.where(scores > 37, np.fmax(np.sqrt(least), scores), scores)
