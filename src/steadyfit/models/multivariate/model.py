"""The multivariate normal, as the driver sees it."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.data.block import Block
from steadyfit.data.frame import Frame
from steadyfit.data.source import InMemory
from steadyfit.errors import DataError, FitError
from steadyfit.estimation import driver
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb
from steadyfit.inference.status import Status
from steadyfit.methods import Hellinger, MLq
from steadyfit.models.multivariate import hellinger
from steadyfit.models.multivariate.climb import TOLERANCE, Point, climb, evaluate
from steadyfit.models.multivariate.errors import model_variances
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.models.multivariate.planes import refuse_plane, repeated_row
from steadyfit.models.multivariate.start import starts
from steadyfit.models.table import TableModel
from steadyfit.numerics import Array

_ROUGH, _ROUGH_STEPS = 0.02, 60
_SQUARES = np.geomspace(1, 1e12, 200)


class Scorer(NamedTuple):
    """Reads distances on Hotelling's law for a new row, which with few rows runs far beyond χ²."""

    normal: MultivariateNormal
    rows: float  # as many as a plain fit would need to be as precise

    def __call__(self, block: Block) -> Array:
        scores = self.of_squares(self.normal.whiten(block.x.T)[1])
        # No row is junk for being central, so those rows say only that they are not far out.
        return np.array([np.where(scores > 0, scores, -np.inf), np.maximum(scores, 0.0)])

    def of_squares(self, squares: Array) -> Array:
        """Return normal scores. Far out they grow as the distance does, or no gap would show."""
        knee = np.interp(policy.HOTELLING_UP_TO, self._hotelling(_SQUARES), _SQUARES)
        linear = np.where(squares > knee, policy.HOTELLING_UP_TO * np.sqrt(squares / knee), -np.inf)
        return np.maximum(self._hotelling(squares), linear)

    def _hotelling(self, squares: Array) -> Array:
        """Return the root of a beta's deviance, corrected for its skew."""
        a, b = len(self.normal.mean) / 2, (self.rows - len(self.normal.mean)) / 2
        odds = np.clip(squares / (self.rows + 1), 1e-300, 1e300)
        deviance = (a + b) * np.log((1 + odds) * b / (a + b)) - a * np.log(odds * b / a)
        root = np.copysign(np.sqrt(2 * deviance.clip(0)), odds - a / b)
        return root + (b - a) / (3 * np.sqrt(a * b * (a + b))) / (1 + 0.1 * root.clip(0))


class MultivariateModel(TableModel):
    """``theta`` is the mean and then the triangular root of the covariance, both standardised."""

    name = "multivariate_normal"
    kernel: hellinger.KernelFit
    names: Sequence[Any] | None = None

    @property
    def width(self) -> int:
        return len(self.subsample.x)

    @property
    def size(self) -> int:  # type: ignore[override]
        # Each row tells of every column, so what the rows pay for grows only as the columns do.
        return self.width + 1

    @property
    def df(self) -> Array:
        """The scores allow for the error of the fit already."""
        return np.array([1e6])

    @functools.cached_property
    def columns(self) -> MultivariateNormal:
        """The uncorrelated normal with each column's centre and spread."""
        frame = Frame.of(self.subsample.x, self.subsample.counts)
        return MultivariateNormal(
            frame.centre, frame.spread, np.zeros(self.width), np.eye(self.width)
        )

    def label(self, column: int) -> str:
        """Return a column as messages name it."""
        return f"column {column + 1 if self.names is None else repr(self.names[column])}"

    def normal(self, theta: Array) -> MultivariateNormal:
        mean, root = theta[: self.width], theta[self.width :].reshape(self.width, -1)
        return replace(self.columns, mean=mean, root=root)

    def theta(self, *normals: MultivariateNormal) -> Array:
        return np.array([np.append(normal.mean, normal.root) for normal in normals]).T

    def start(self) -> Array:
        if getattr(self.method, "start", "robust") == "mle":
            return self.theta(self._plain())
        rows = _spelled_out(self.subsample)
        copies = repeated_row(rows, self.columns)
        if copies is not None and np.count_nonzero(~copies) > 2 * self.width:
            # Copies of one row draw a robust start onto themselves.
            rows = rows[~copies]
        guesses = starts(rows, self.columns)
        for guess in guesses:
            if guess.is_flat:
                refuse_plane(self, guess)
        return self.theta(*([guess for guess in guesses if not guess.is_flat] or [self._plain()]))

    def climb(self, gamma: Array, start: Array) -> Climb:
        own, rows = 1 / self._for_width(1 / (1 + gamma[0])) - 1, self.summed
        n, guesses = self.rows.mass, list(map(self.normal, start.T))
        fits = [climb(rows, n, own, guess, _ROUGH / n**0.25, _ROUGH_STEPS) for guess in guesses]
        # The objective would favour a fit that spans a tight cluster. That another maximum holds
        # most rows and leaves the cluster out shows that it is separate.
        sound = sorted((f for f in fits if f.is_sound), key=lambda f: (f.inside, -f.value))
        for fit in [] if sound else fits:
            if fit.normal.is_flat:
                refuse_plane(self, fit.normal)
        best = sound[0] if sound else evaluate(rows, n, own, guesses[0])
        return Climb(self.theta(best.normal), np.array([bool(sound)]), self._scorer(best, own, n))

    def _for_width(self, q: float) -> float:
        """Return the q at which the mean is as efficient as one column's is at this q."""
        return round(1 - math.sqrt(1 - (q * (2 - q)) ** (3 / (self.width + 2))), 3)

    def _scorer(self, fit: Point, gamma: float, n: float) -> Scorer:
        efficiency = 1 / model_variances(max(gamma, 0.0), self.width)[1]
        spare = (n * min(fit.inlier_fraction, fit.inside) - self.width) * efficiency**2
        return Scorer(fit.normal, self.width + max(spare, 1.0))

    def scorer(self, fit: Climb) -> Callable[[Block], Array]:
        return fit.context

    def reference(self, fits: Estimates) -> Climb:
        some, gamma = self.subsample, self.gamma(fits)
        point = evaluate(InMemory([some]), some.mass.sum(), gamma, self.normal(fits.theta[:, 0]))
        return Climb(fits.theta, fits.found, self._scorer(point, gamma, self.rows.mass))

    def gamma(self, fits: Estimates) -> float:
        return float(1 / fits.tuning[0, 0] - 1)

    def finish(self, q: Array | None, start: Array | None) -> Estimates:
        method, n = self.method, self.rows.mass
        if q is None or start is None:
            level, normal = self._as_asked()
        else:
            level, normal = float(q[0]), self.normal(start[:, 0])
            # The core alone is fitted at the pilot's gamma, which is that for one column.
            level = (
                self._for_width(level) if method.tail == "junk" and not self.is_resample else level
            )
        point, tuning = self._climb_to_top(level, normal), [level]
        if isinstance(method, Hellinger):
            # The kernel has the shape of the default fit.
            shape = point.normal if q is not None else self._default_fit()
            kernel = hellinger.fit_kernel(self.source, n, method, shape)
            point, tuning = point._replace(normal=kernel.normal), [level, *kernel.tuning]
            self.kernel = kernel
        share, df = (
            np.array([point.inlier_fraction if level < 1 else 1.0]),
            np.array([n * min(point.inlier_fraction, 1) - 1]),
        )
        status, cov = np.zeros(1, dtype=np.int8), np.zeros((0, 0, 1))
        return Estimates.of(self.theta(point.normal), cov, np.c_[tuning], share, df, status)

    def _default_fit(self) -> MultivariateNormal:
        return self.normal(driver.estimate(self.with_junk(MLq())).fits.theta[:, 0])

    def _as_asked(self) -> tuple[float, MultivariateNormal]:
        if isinstance(self.method, Hellinger):
            fit, gamma = driver.find_pilot(self.rough)
            return self._for_width(1 / (1 + gamma[0])), self.normal(fit.theta[:, 0])
        q = float(self.method.q)
        if q < 1 and self.method.start == "robust":
            return q, self.normal(driver.find_pilot(self.rough)[0].theta[:, 0])
        return q, self._widened(q, self._plain())

    def _plain(self) -> MultivariateNormal:
        remote = self.source.total(functools.partial(_count_remote, self.columns))[0]
        if remote or (self.rows.impossible and not self.method.resists):
            raise DataError(
                "Some rows are infinite or too large to square, so maximum likelihood has no "
                "fit. Remove them, or use a q below 1 with the robust start, as the default does."
            )
        point = climb(self.source, self.rows.mass, 0.0, self.columns, max_steps=20)
        if point.normal.is_flat:
            refuse_plane(self, point.normal)
            raise DataError("The columns are linearly dependent. Leave out the redundant ones.")
        return point.normal

    def _widened(self, q: float, normal: MultivariateNormal) -> MultivariateNormal:
        """Return a start at which the weights of a q above 1 do not overflow."""
        d, n = self.width, self.rows.mass
        for _ in range(40 if q > 1 else 0):
            wider = normal.moved(np.zeros(d), 2 * np.eye(d))
            here, there = (evaluate(self.source, n, 1 / q - 1, x) for x in (normal, wider))
            if here.value > there.value:
                break
            normal = wider
        return normal

    def _climb_to_top(self, q: float, start: MultivariateNormal) -> Point:
        gamma, some = (1 - q) / q, self.subsample
        if not self.is_whole and q < 1:
            rough = climb(InMemory([some]), some.mass.sum(), gamma, start, 1e-3, 50)
            start = rough.normal if rough.is_sound else start
        tolerance = 1e-3 / math.sqrt(self.rows.mass) if self.is_resample else TOLERANCE
        source = self.summed
        point = climb(source, self.rows.mass, gamma, start, tolerance)
        if point.is_sound:
            return point
        if point.normal.is_flat:
            refuse_plane(self, point.normal)
        if q >= 1:
            raise FitError(
                f"The fit at q = {q:g} did not converge: a few extreme rows take all the weight. "
                "Use a lower q, as the default does."
            )
        raise FitError(
            f"At q = {q:g} the fit collapses onto a minority of the rows. With {self.width} "
            f"columns and {self.rows.n:,} rows, use a q nearer 1; the default scales q to both."
        )

    def check(self, fits: Estimates) -> None:
        if self.method.resists and self.copies() is not None:
            fits.status[0] = Status.SPIKE

    def copies(self) -> tuple[Array, float] | None:
        """Return a row that many of the kept rows repeat, and their share."""
        rows = _spelled_out(self.subsample)
        copies = repeated_row(rows, self.columns)
        return None if copies is None else (rows[copies][0], float(copies.mean()))

    def params(self, fits: Estimates) -> dict[str, Array]:
        """Return the mean and the covariance. Ferrari's raw one is q times the corrected one."""
        normal = self.normal(fits.theta[:, 0])
        cov = normal.correlation * np.outer(normal.sd, normal.sd)
        return {"mean": normal.location, "cov": self.shrinkage(fits) * cov}

    def shrinkage(self, fits: Estimates) -> float:
        is_raw = isinstance(self.method, MLq) and not self.method.corrected
        return float(fits.tuning[0, 0]) if is_raw else 1.0

    def entries(self, fits: Estimates) -> dict[str, float]:
        mean, cov = self.params(fits).values()
        names = self.names or [f"x{place + 1}" for place in range(self.width)]
        found = {f"mean[{name}]": value for name, value in zip(names, mean.tolist(), strict=True)}
        correlation = self.normal(fits.theta[:, 0]).correlation
        for kind, matrix, above in (("cov", cov, 0), ("correlation", correlation, 1)):
            for i, j in zip(*np.array(np.triu_indices(self.width, above)).tolist(), strict=True):
                found[f"{kind}[{names[i]}, {names[j]}]"] = float(matrix[i, j])
        return found

    def log_weigher(self, fits: Estimates) -> Callable[[Block], Array]:
        if len(fits.tuning) > 1:
            return self.kernel.log_weights
        return functools.partial(_log_weights, self.normal(fits.theta[:, 0]), self.gamma(fits))


def _spelled_out(some: Block) -> Array:
    """Return rows that stand for the block's, in an order that their values alone decide."""
    order = np.argsort(some.key, kind="stable")
    mass = some.mass[order]
    size = min(round(mass.sum()), 2 * policy.SUBSAMPLE_ROWS + 40 * len(some.x))
    ranks = (np.arange(size) + 0.5) * (mass.sum() / size)
    return np.asfortranarray(some.x.T[order[np.cumsum(mass).searchsorted(ranks)]])


def _count_remote(normal: MultivariateNormal, block: Block) -> Array:
    return np.array([block.mass @ np.isinf(normal.whiten(block.x.T)[1])])


def _log_weights(normal: MultivariateNormal, gamma: float, block: Block) -> Array:
    squares = normal.whiten(block.x.T)[1]
    return np.where(squares < np.inf, -0.5 * gamma * squares, -np.inf)
