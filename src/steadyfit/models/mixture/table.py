"""A mixture of multivariate normals, as a model of a table."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, RowCounts, join
from steadyfit.data.rows import spread_over
from steadyfit.data.source import Source
from steadyfit.errors import DataError, FitError
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb
from steadyfit.families.composite import Mixture
from steadyfit.inference.contamination import judge, lone_cut
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.mixture.em import Normals, Points, Shape
from steadyfit.models.mixture.fitting import checked_method, unsupported
from steadyfit.models.mixture.frame import CELLS_AT_ONCE, Frame, frame_of
from steadyfit.models.mixture.growth import Growth, nearest_scores
from steadyfit.models.mixture.leaps import converge
from steadyfit.models.table import Scorer, TableModel
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# Beyond this many columns, a full matrix for each component has too many entries to search over.
MOST_COLUMNS = 60
_SEARCHED_ROWS, _COLUMNS_PER_COMPONENT = 1000, 4
# EM ends when the log likelihood gains less than this; a step is then 0.05 standard errors.
_TOLERANCE = 1e-3
# Junk widens a fit and so hides more junk, which shows once the first has gone.
_SWEEPS = 3


class MixtureModel(TableModel):
    """``theta`` is the standardised mixture, laid out in one column."""

    name = "multivariate_normal mixture"
    asked: Mixture
    frame: Frame
    count: int
    searched: float  # the share of the rows on which the mixture was grown
    method: MLq
    names: Sequence[Any] | None = None

    def normals(self, theta: Array) -> Normals:
        k, d = self.count, self.frame.shape.width
        shares, means, covariances, scatter = np.split(
            theta[:, 0], np.cumsum([k, k * d, k * d * d])
        )
        return Normals(shares, means.reshape(k, d), covariances.reshape(k, d, d), scatter[0])

    def start(self) -> Array:
        """Grow the mixture on the subsample, which also settles ``frame`` and ``count``."""
        # Sorted, the rows are the same however they came.
        rows, asked = self.subsample.take(np.lexsort(self.subsample.x)), self.asked
        x, mass = rows.x, rows.mass
        self.frame, coded = frame_of(Shape(len(x), asked.covariance), rows, self.names)
        if not self.is_whole:
            # Junk may be so rare that the subsample missed it, and then lies beyond its range.
            outer = self.source.fold(functools.partial(_beyond, x.min(1), x.max(1)), join)
            limits = frame_of(self.frame.shape, join([rows, outer]), self.names)[0].limits
            self.frame = self.frame._replace(limits=limits)
        points = self.frame.points(x, mass * ~coded)
        drawn, points = points.n, _thinned(points, max(_SEARCHED_ROWS, 20 * points.shape.size(1)))
        self.searched = points.n / drawn * (1.0 if self.is_whole else mass.sum() / self.rows.mass)
        growth, count = Growth(points, scatter=True), asked.components
        if points.n < points.shape.least_rows * (1 if count == "auto" else int(count)):
            raise DataError(
                f"Too few rows: the table has {self.rows.kept:,} usable ones, and each component "
                f"in {len(x)} columns takes at least {points.shape.least_rows}. Ask for fewer "
                "components, or use fewer columns."
            )
        most = policy.MOST_COMPONENTS_CHOSEN
        grown = growth.choose(most) if count == "auto" else growth.of_size(int(count))
        if not np.isfinite(grown.score):
            raise unsupported(count)
        normals, self.count = grown.normals, grown.count
        self.size = points.shape.size(self.count)
        far = nearest_scores(normals, self.frame.standard(x[:, coded])) > policy.MASKING_SCORE
        if not normals.scatter and far.any():
            # Codes took no part in the search, and must not be left to a component now.
            normals = normals._replace(scatter=mass[coded][far].sum() / mass.sum())
        return _packed(normals)

    def climb(self, gamma: Array, start: Array) -> Climb:
        shape, power, corrected = self.frame.shape, float(gamma[0]), self.method.corrected

        def expect(normals: Normals) -> tuple[Array, float]:
            found = self.summed.total(
                functools.partial(_sums, self.frame, normals, power, corrected)
            )
            return found[:-1], float(found[-1])

        def maximise(sums: Array) -> Normals:
            normals = shape.from_sums(sums[:-1].reshape(self.count, -1), sums[-1])
            return normals._replace(covariances=normals.covariances * (1 + power * corrected))

        # With weights, what the steps add up is no objective by which to judge a leap.
        tolerance = _TOLERANCE * (1e-3 if power else 1)
        normals, value = converge(expect, maximise, self.normals(start), tolerance, leap=not power)
        if not self.is_resample:  # whose components keep the places of the original's
            order = np.argsort(-normals.shares.round(9), kind="stable")
            shares, means, covariances = (part[order] for part in normals[:3])
            normals = Normals(shares, means, covariances, normals.scatter)
        rows = normals.shares.min() * self.rows.mass
        sound = np.isfinite(value) and (self.count == 1 or rows >= shape.least_rows / 2)
        return Climb(_packed(normals), np.array([sound]))

    def finish(self, q: Array | None, start: Array | None) -> Estimates:
        assert q is not None and start is not None
        fit = self.climb((1 - q) / (q if self.method.corrected else 1), start)
        if not fit.sound[0]:
            raise unsupported(self.count) if self.count > 1 else FitError("The fit collapses.")
        share, status = 1 - fit.theta[-1], np.zeros(1, dtype=np.int8)
        return Estimates.of(fit.theta, np.empty((0, 0, 1)), q[None], share, self.df, status)

    def without_rare_junk(self, fits: Estimates) -> "MixtureModel":
        """Return the model without junk too rare for the search to meet; itself if it has none."""
        normals, n = self.normals(fits.theta), self.rows.mass
        if normals.scatter or self.searched > 1 - 1e-9:
            return self
        # Most tables have no such row, and distances cost much less than scores.
        depth = functools.partial(_depth, self.frame, normals)
        if self.source.total(depth, np.maximum)[0] < lone_cut(self.events, self.df)[0]:
            return self
        near = self.without(functools.partial(_is_junk, self.frame, normals))
        verdict = judge(near.scores(Climb(fits.theta, np.ones(1, dtype=bool))), self.df)
        # Before any gap, the search has had its say on rows that were many enough for it to see.
        seen = verdict.near_share[0] * n * self.searched >= policy.COMPONENT_ROWS
        cut = float((verdict.far if seen else verdict.cuts)[1, 0])
        kept = near.without(functools.partial(_is_past, self.frame, normals, cut))
        return kept if kept.rows.kept < near.rows.kept else self

    def scorer(self, fit: Climb) -> Scorer:
        return functools.partial(_scores, self.frame, self.normals(fit.theta))

    def log_weigher(self, fits: Estimates) -> Callable[[Block], Array]:
        q, corrected = fits.tuning[0, 0], self.method.corrected
        power = (1 - q) / (q if corrected else 1)
        return functools.partial(
            _log_weights, self.frame, self.normals(fits.theta), power, corrected
        )

    def entries(self, fits: Estimates) -> dict[str, float]:
        normals = self.frame.natural(self.normals(fits.theta))
        sds = np.sqrt(normals.covariances.diagonal(0, 1, 2))
        return self.named(normals.shares, normals.means, sds)

    def named(self, shares: Array, means: Array, sds: Array) -> dict[str, float]:
        """Return each component's share, and its mean and spread in each column, by name."""
        labels, found = self.names or range(means.shape[1]), {}
        for place, share in enumerate(shares.tolist()):
            found[f"share_{place + 1}"] = share
            for kind, values in (("mean", means[place]), ("sd", sds[place])):
                own = zip(labels, values.tolist(), strict=True)
                found |= {f"{kind}_{place + 1}[{label}]": value for label, value in own}
        return found

    def errors(self, fits: Estimates) -> dict[str, float]:
        """Return the errors of ``entries``, from each row's influence on the step of EM.

        One step understates them where components overlap, so the influence is divided by one
        less the step's derivative, which is the share of the information that is missing.
        """
        frame, normals, rows = self.frame, self.normals(fits.theta), self.subsample
        points, shape = frame.points(rows.x, rows.mass), frame.shape
        parts, density = points.parts(normals)
        members, width = parts / density, len(points.powers) - shape.width
        powers = points.powers[:width]
        # A row's score by the natural parameters of each component, whose weights are free.
        scores = (members[:, None] * powers).reshape(-1, len(density))
        if normals.scatter:
            scores = np.vstack((scores, 1 - members.sum(axis=0)))
        information = (scores * points.counts) @ scores.T
        meat = (scores * points.counts * rows.weights) @ scores.T
        complete = np.zeros(information.shape)
        for place, own in enumerate(members * points.counts):
            block = slice(place * width, (place + 1) * width)
            complete[block, block] = (powers * own) @ powers.T
        units = np.sqrt(information.diagonal()) + 1e-300
        inverse = np.linalg.pinv(information / np.outer(units, units), hermitian=True)
        change = (complete @ (inverse / np.outer(units, units)))[: self.count * width]
        values, vectors = np.linalg.eigh(meat * points.n / self.rows.mass)
        nudges = (change @ vectors * np.sqrt(values.clip(0))).T.reshape(-1, self.count, width)
        sums = members @ points.weighted
        moved = np.repeat(sums[None], len(nudges), axis=0)
        moved[..., :width] += 1e-4 * nudges
        here, there = (shape.from_sums(s, np.zeros(s.shape[:-2])) for s in (sums, moved))
        changes = [
            there.shares - here.shares,
            (there.means - here.means) * frame.scale.T,
            np.subtract(*(np.sqrt(n.covariances.diagonal(0, -2, -1)) for n in (there, here)))
            * frame.scale.T,
        ]
        return self.named(
            *(np.hypot.reduce(change, axis=0, initial=0.0) / 1e-4 for change in changes)
        )


@np.errstate(all="ignore")
def fit_table_mixture(
    source: Source[Block], names: Sequence[Any] | None, asked: Mixture, method: Any = None
) -> FittedTable[MixtureModel]:
    """Return the fit, or raise the error that says why there is none."""
    method, rows = checked_method(method), RowCounts.of(source)
    if rows.width > MOST_COLUMNS and asked.covariance != "diagonal":
        raise DataError(
            f"The table has {rows.width:,} columns, and a mixture with correlations takes at most "
            f"{MOST_COLUMNS}. Use covariance='diagonal', or fewer columns."
        )
    if rows.kept < policy.COMPONENT_ROWS:
        raise DataError(
            f"Too few rows: the table has {rows.kept:,} usable ones, and each component takes at "
            f"least {policy.COMPONENT_ROWS}."
        )
    model = MixtureModel.of(source, method)
    model.names, model.asked = names, asked
    fits, swept = model.finish(np.ones(1), model.start()), model
    for _ in range(_SWEEPS):
        if (fewer := swept.without_rare_junk(fits)) is swept:
            break
        fits, swept = fewer.finish(np.ones(1), fits.theta), fewer
    normals = model.normals(fits.theta)
    judged = swept.without(functools.partial(_is_junk, model.frame, normals))
    if not method.sets_aside:
        plain = _packed(normals._replace(scatter=np.zeros(())))
        model.frame = model.frame._replace(limits=np.inf * np.array([-1, 1])[:, None, None])
        fits = model.finish(np.array([float(method.q)]), plain)
    return FittedTable(swept if method.sets_aside else model, judged, fits)


def _beyond(low: Array, high: Array, block: Block) -> Block:
    outside = ((low[:, None] > block.x) | (high[:, None] < block.x)).any(axis=0)
    return block.take(np.flatnonzero(outside & (block.mass > 0)))


def _packed(normals: Normals) -> Array:
    return np.concatenate([np.ravel(part) for part in normals])[:, None]


def _thinned(points: Points, most: int) -> Points:
    """Return the points that count; of very many, an even share, each counting once."""
    kept = np.flatnonzero(points.counts > 0)
    kept = kept[spread_over(len(kept), most)] if len(kept) > 1.5 * most else kept
    return Points(points.shape, points.powers[:, kept], points.counts[kept], points.level)


def _sums(frame: Frame, normals: Normals, power: float, corrected: bool, block: Block) -> Array:
    """Return the sums of one step of EM, then the rows of junk and the log likelihood."""
    total, mass, shape, count = np.zeros(1), block.mass, frame.shape, len(normals.shares)
    # Where components are few for the columns, a matrix product for each beats the rows' powers.
    if not power and (shape.diagonal or shape.width < _COLUMNS_PER_COMPONENT * count):
        coefficients = shape.coefficients(normals)
        for piece in slices(block.size, CELLS_AT_ONCE // shape.size(1) + 1) or [slice(0)]:
            points = frame.points(block.x[:, piece], mass[piece])
            sums, junk, value = points.sums(normals, coefficients)
            total = total + np.append(sums, (junk, value))
        return total
    for piece in slices(block.size, CELLS_AT_ONCE // (shape.width * count) + 1) or [slice(0)]:
        z, counts = frame.near_rows(block.x[:, piece], mass[piece])
        logs = normals.log_parts(z)
        scatter = -np.inf if power else np.log(normals.scatter * frame.level)
        density = np.logaddexp(np.logaddexp.reduce(logs, axis=0), scatter)
        say = np.exp(power * _log_say(normals, z, corrected)) if power else 1.0
        sums = shape.sums_of(z, np.exp(logs - density) * say * counts, frame.grain)
        value = sums[:, 0].sum() if power else density @ counts
        total = total + np.append(sums, (np.exp(scatter - density) @ counts, value))
    return total


def _log_say(normals: Normals, z: Array, corrected: bool) -> Array:
    """Qin and Priebe weight a row by the mixture's density; corrected, by each component's own."""
    if corrected:
        return -0.5 * normals.distances(z)
    logs = np.logaddexp.reduce(normals.log_parts(z), axis=0, keepdims=True)
    return logs - normals.log_parts(normals.means.T).max()


def _scores(frame: Frame, normals: Normals, block: Block) -> Array:
    return nearest_scores(normals, frame.standard(block.x))


def _depth(frame: Frame, normals: Normals, block: Block) -> Array:
    """Return the score of the farthest row that counts."""
    z, mass = frame.near_rows(block.x, block.mass)
    if not mass.any():
        return np.zeros(1)
    squares = np.where(mass > 0, normals.distances(z).min(axis=0), -1.0)
    return np.abs(nearest_scores(normals, z[:, [squares.argmax()]]))


def _is_past(frame: Frame, normals: Normals, cut: float, block: Block) -> Array:
    scores = _scores(frame, normals, block)
    # Only in one column has a score a side; in more, a low one is a row near a centre.
    return (np.abs(scores) if frame.shape.width == 1 else scores) > cut


def _is_junk(frame: Frame, normals: Normals, block: Block) -> Array:
    return frame.chance_real(normals, block.x) < 0.5


@np.errstate(all="ignore")
def _log_weights(
    frame: Frame, normals: Normals, power: float, corrected: bool, block: Block
) -> Array:
    if not power:
        return np.log(frame.chance_real(normals, block.x))
    return power * _log_say(normals, frame.standard(block.x), corrected).max(axis=0)
