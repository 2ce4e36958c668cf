"""A mixture of multivariate normals, as a model of a table."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block, RowCounts, join
from steadyfit.data.rounding import find_step
from steadyfit.data.rows import spread_over
from steadyfit.data.source import Source
from steadyfit.errors import DataError, FitError
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb
from steadyfit.families.composite import Mixture
from steadyfit.families.support import REAL
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.mixture.apart import far_limits, spikes
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.em import Normals, Points, Shape
from steadyfit.models.mixture.fitting import checked_method, unsupported
from steadyfit.models.mixture.growth import Growth, nearest_scores
from steadyfit.models.table import Scorer, TableModel
from steadyfit.numerics import Array
from steadyfit.numerics.threads import slices

# Beyond this many columns, a full matrix for each component has too many entries to search over.
MOST_COLUMNS = 60
_CELLS_AT_ONCE, _STEPS, _SEARCHED_ROWS = 2**17, 500, 1000
# EM ends when the log likelihood gains less than this; a step is then 0.05 standard errors.
_TOLERANCE = 1e-3
# Of a column's variance: keeps a matrix invertible, and changes no estimate.
_LEAST_GRAIN = 1e-9
# The shortest range that holds this share of a column is about one component's own spread.
_LOCAL_SHARE = 0.2
_WIDEST, _LARGEST_SD = 1e7, 1e140


class Frame(NamedTuple):
    """How rows are standardised, and which lie too far out in a column to be looked at."""

    shape: Shape
    centre: Array
    scale: Array
    grain: Array
    limits: Array
    level: float  # the density of scattered junk

    def standard(self, x: Array) -> Array:
        return (x - self.centre) / self.scale

    def is_near(self, x: Array) -> Array:
        return ((x >= self.limits[0]) & (x <= self.limits[1])).all(axis=0)

    def points(self, x: Array, mass: Array) -> Points:
        near = self.is_near(x)
        z = self.standard(x if near.all() else np.where(near, x, self.centre))
        return Points(self.shape, self.shape.powers(z, self.grain), mass * near, self.level)

    def natural(self, normals: Normals) -> Normals:
        """Return standardised normals in the data's units, without their scatter."""
        shares, means = normals.shares / normals.shares.sum(), normals.means * self.scale.T
        covariances = normals.covariances * (self.scale * self.scale.T)
        return Normals(shares, means + self.centre.T, covariances, np.zeros(()))

    @np.errstate(all="ignore")
    def chance_real(self, normals: Normals, x: Array) -> Array:
        """Return the chance that each column of x is no junk."""
        near, chance = self.is_near(x), np.zeros(x.shape[1])
        if not normals.scatter:
            return near * 1.0
        for piece in slices(len(near), _CELLS_AT_ONCE // len(x) // len(normals.shares) + 1):
            logs = normals.log_parts(self.standard(x[:, piece]))
            odds = np.exp(logs - np.log(normals.scatter * self.level)).sum(axis=0)
            chance[piece] = 1 - 1 / (1 + odds)
        return np.where(near, chance, 0.0)


class MixtureModel(TableModel):
    """``theta`` is the standardised mixture, laid out in one column."""

    name = "multivariate_normal mixture"
    asked: Mixture
    frame: Frame
    count: int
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
        rows, asked = self.subsample, self.asked
        # Sorted, the rows are the same however they came.
        x, mass = rows.x[:, (order := np.lexsort(rows.x))], rows.mass[order]
        self.frame, coded = _frame(Shape(len(x), asked.covariance), x, mass, self.names)
        if not self.is_whole:
            # Junk may be so rare that the subsample missed it, and then lies beyond its range.
            outer = self.source.fold(functools.partial(_beyond, x.min(1), x.max(1)), join)
            both = np.c_[x, outer.x], np.r_[mass, outer.mass]
            limits = _frame(self.frame.shape, *both, self.names)[0].limits
            self.frame = self.frame._replace(limits=limits)
        points = self.frame.points(x, mass * ~coded)
        points = _thinned(points, max(_SEARCHED_ROWS, 20 * points.shape.size(1)))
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
        normals, before, shape = self.normals(start), -np.inf, self.frame.shape
        power, corrected = float(gamma[0]), self.method.corrected
        for _ in range(_STEPS):
            step = functools.partial(_sums, self.frame, normals, power, corrected)
            *sums, junk, value = self.summed.total(step)
            normals = shape.from_sums(np.reshape(sums, (self.count, -1)), np.array(junk))
            if corrected:
                normals = normals._replace(covariances=normals.covariances * (1 + power))
            if not abs(value - before) > _TOLERANCE * (1e-3 if power else 1):
                break
            before = value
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
    fits = model.finish(np.ones(1), model.start())
    normals = model.normals(fits.theta)
    judged = model.without(functools.partial(_is_junk, model.frame, normals))
    if not method.sets_aside:
        plain = _packed(normals._replace(scatter=np.zeros(())))
        model.frame = model.frame._replace(limits=np.inf * np.array([-1, 1])[:, None, None])
        fits = model.finish(np.array([float(method.q)]), plain)
    return FittedTable(model, judged, fits)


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


def _frame(shape: Shape, x: Array, mass: Array, names: Sequence[Any] | None) -> tuple[Frame, Array]:
    """Return the frame, and which rows hold a value far commoner than its neighbours."""
    columns, coded = [], np.zeros(len(mass), dtype=bool)
    for place, column in enumerate(x):
        values, where, ties = np.unique(column, return_inverse=True, return_counts=True)
        label = place if names is None else repr(names[place])
        if len(values) == 1:
            raise DataError(f"Column {label} is constant, so it has no spread. Leave it out.")
        counts = np.bincount(where, mass)
        step = float(find_step(values[None], 1.0 * ties[None], REAL)[0]) if ties.max() > 1 else 0.0
        cells = Cells(values, counts, counts, 1.0 * ties, step)
        discrete = len(values) < policy.CLUSTER_VALUES
        low, high = (-np.inf, np.inf) if discrete else far_limits(cells, any_cluster=True)
        places, usual = spikes(cells)
        places = places[(usual == 0) & (ties[places] < policy.MOST_SCATTER * len(mass))]
        coded |= np.isin(where, places)
        near = cells.take((values >= low) & (values <= high) & ~np.isin(values, values[places]))
        near = near if len(near.x) > 1 else cells
        # Where few values hold all the rows, they are as good as rounded.
        grain = (step or np.diff(values).min() * discrete) ** 2 / 12
        starts = np.linspace(0, 1 - _LOCAL_SHARE, 17)
        lengths = near.quantiles(starts + _LOCAL_SHARE) - near.quantiles(starts)
        scale = max(np.quantile(lengths, 0.25), np.sqrt(12 * grain)) or np.ptp(near.x)
        width = max(np.ptp(near.x), scale) / scale
        if not (width < _WIDEST and abs(np.log(scale)) < np.log(_LARGEST_SD)):
            raise DataError(
                f"The values of column {label} are too far apart, or their spread too large or "
                "small, for a float to hold their squares. Change its units, or take logs."
            )
        columns.append((near.quantiles([0.5])[0], scale, grain / scale**2, low, high, width))
    centre, scale, grain, low, high, width = np.array(columns).T[:, :, None]
    level = float(np.exp(-np.log(width).sum()))
    coded &= mass @ coded < policy.MOST_SCATTER * mass.sum()
    return Frame(shape, centre, scale, grain + _LEAST_GRAIN, np.array([low, high]), level), coded


def _sums(frame: Frame, normals: Normals, power: float, corrected: bool, block: Block) -> Array:
    """Return the sums of one step of EM, then the rows of junk and the log likelihood."""
    total, mass = np.zeros(1), block.mass
    for piece in slices(block.size, _CELLS_AT_ONCE // frame.shape.size(1) + 1) or [slice(0)]:
        points = frame.points(block.x[:, piece], mass[piece])
        if power:
            logs = normals.log_parts(points.x)
            density = np.logaddexp.reduce(logs, axis=0)
            say = np.exp(power * _log_say(normals, points.x, corrected))
            sums = (np.exp(logs - density) * say) @ points.weighted
            found = sums, 0.0, sums[:, 0].sum()
        else:
            found = points.sums(normals)  # type: ignore[assignment]
        total = total + np.r_[found[0].ravel(), found[1], found[2]]
    return total


def _log_say(normals: Normals, z: Array, corrected: bool) -> Array:
    """Qin and Priebe weight a row by the mixture's density; corrected, by each component's own."""
    if corrected:
        return -0.5 * normals.distances(z)
    logs = np.logaddexp.reduce(normals.log_parts(z), axis=0, keepdims=True)
    return logs - normals.log_parts(normals.means.T).max()


def _scores(frame: Frame, normals: Normals, block: Block) -> Array:
    return nearest_scores(normals, frame.standard(block.x))


def _is_junk(frame: Frame, normals: Normals, block: Block) -> Array:
    return frame.chance_real(normals, block.x) < 0.5


@np.errstate(all="ignore")
def _log_weights(
    frame: Frame, normals: Normals, power: float, corrected: bool, block: Block
) -> Array:
    if not power:
        return np.log(frame.chance_real(normals, block.x))
    return power * _log_say(normals, frame.standard(block.x), corrected).max(axis=0)
