"""From a table and a method to a fit, or to the reason why there is none."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyfit.engine import lattice_pull
from steadyfit.errors import DataError, FitError
from steadyfit.methods import STRATEGIES, Hellinger, MLq
from steadyfit.multivariate import hellinger
from steadyfit.multivariate.climb import TOLERANCE, Point, climb, evaluate
from steadyfit.multivariate.inference import distance_quantile, sets_tail_aside
from steadyfit.multivariate.normal import Normal
from steadyfit.multivariate.planes import refuse_plane, repeated_row
from steadyfit.multivariate.start import starts
from steadyfit.multivariate.table import ArrayTable, Table, occurrences
from steadyfit.multivariate.tuning import choose_q, find_pilot, has_swollen, levels_for
from steadyfit.numerics import Array

_FEW_ROWS_PER_COLUMN = 3
# Variances, and their products, must fit in a float.
_LARGEST_SD = 1e150


class Census(NamedTuple):
    n: int
    n_missing: int
    n_infinite: int


@dataclass(frozen=True, eq=False)
class Estimate:
    """``point`` holds the corrected fit. For a Hellinger fit, ``q`` is that of its pilot."""

    table: Table
    method: MLq | Hellinger
    census: Census
    q: float
    point: Point
    kernel: hellinger.KernelFit | None = None
    notes: tuple[str, ...] = ()

    @property
    def power(self) -> float:
        return (1 - self.q) / self.q

    @property
    def shrinkage(self) -> float:
        """The reported covariance over the corrected one."""
        return self.q if isinstance(self.method, MLq) and not self.method.corrected else 1.0

    def refit(self, table: Table) -> Normal | None:
        """Return the fit to a resample at the same q, or None if it has none."""
        n = self.census.n
        point = climb(table, n, self.power, self.point.normal, 1e-3 / np.sqrt(n), 200)
        if not point.is_sound:
            return None
        if not isinstance(self.method, Hellinger):
            return point.normal
        try:
            return hellinger.fit_kernel(table, n, self.method, point.normal).normal
        except FitError:
            return None


@np.errstate(all="ignore")
def estimate(table: Table, method: Any = None) -> Estimate:
    """Fit the multivariate normal to a table."""
    method = MLq() if method is None else method
    _check_method(method, table.width)
    census = Census(*(round(count) for count in table.total(_count)))
    _check_size(table, census)
    search = _Search(table, census)
    q, point = search.run(method if isinstance(method, MLq) else MLq())
    sd, kernel = point.normal.sd, None
    if (wild := np.flatnonzero(np.abs(np.log(sd)) > np.log(_LARGEST_SD))).size:
        raise DataError(
            f"The spread of {table.label(wild[0])} is {sd[wild[0]]:.3g}, whose square a float "
            "cannot hold. Change its units."
        )
    if q < 1 and not search.notes and sets_tail_aside(search.probe, point.normal):
        search.notes.append(
            "The rows set aside continue the bulk, as skew or a heavy tail would, and need not be "
            "junk. Transform such columns first, for example by their logs."
        )
    if isinstance(method, Hellinger):
        kernel = hellinger.fit_kernel(table, census.n, method, point.normal)
        point = point._replace(normal=kernel.normal)
    return Estimate(table, method, census, q, point, kernel, tuple(search.notes))


class _Search:
    """Starts and the choice of q use the probe; only the last climb visits every row."""

    def __init__(self, table: Table, census: Census) -> None:
        self.table, self.n, self.probe = table, census.n, table.probe()
        self.columns = Normal.by_columns(self.probe)
        self.refuse_plane = functools.partial(refuse_plane, table, self.n, self.probe)
        self.notes: list[str] = []

    def run(self, method: MLq) -> tuple[float, Point]:
        if not isinstance(method.q, str) and method.q >= 1:
            return float(method.q), self._finish(method.q, self._widened(method.q, self._mle()))
        size, d = self.probe.shape
        levels = levels_for(size, d, all_rows=size == self.n)
        rows = self.probe
        if method.start == "mle":
            guesses = [self._mle()]
            if not isinstance(method.q, str):
                return float(method.q), self._finish(method.q, guesses[0])
        else:
            levels = self._suited_to_rounding(levels)
            rows, guesses = self._starts(levels)
        found = find_pilot(rows, levels[levels < 1], guesses, self.refuse_plane)
        if not isinstance(method.q, str):
            start = self._mle() if found is None else found[1].normal
            return float(method.q), self._finish(method.q, start)
        if found is None:
            start = self._mle()
            self.notes.append(
                f"Every robust fit collapses, because {self._cause()}. This is the plain "
                "maximum-likelihood fit, which outliers can spoil."
            )
            return 1.0, self._finish(1.0, start)
        if self.n < _FEW_ROWS_PER_COLUMN * d:
            self.notes.append(
                f"With {self.n:,} rows for {d} columns, only gross outliers can be told from the "
                "bulk. Use more rows or fewer columns."
            )
        return self._finish_best(*choose_q(rows, levels[found[0] :], found[1]))

    def _suited_to_rounding(self, levels: Array) -> Array:
        """Drop the levels whose weights would pick out single values of a rounded column."""
        steps, mild = lattice_pull.steps_of(self.probe), 1 / levels - 1 <= lattice_pull.SAFE_POWER
        if mild[0] or not steps.any():
            return levels
        guesses = starts(self.probe, self.columns)
        found = find_pilot(self.probe, levels[mild & (levels < 1)], guesses, self.refuse_plane)
        if found is None:
            return levels
        most = lattice_pull.most_power(found[1].normal.least_sd_in(steps), self.n)
        if most == lattice_pull.SAFE_POWER and len(self.probe) < self.n:
            # The lattice does more harm than the rare junk that a probe can miss.
            levels = levels_for(*self.probe.shape, all_rows=True)[:-1]
        return levels[1 / levels - 1 <= most]

    def _starts(self, levels: Array) -> tuple[Array, list[Normal]]:
        """Return the rows on which to choose q, and robust starts.

        Copies of one row draw robust fits toward collapse. If they lie within the bulk, no q can
        set them aside, so they get no say in the choice.
        """
        copies = repeated_row(self.probe, self.columns)
        if copies is not None and np.count_nonzero(~copies) > 2 * self.table.width:
            others = self.probe[~copies]
            guesses = starts(others, self.columns)
            found = find_pilot(others, levels[levels < 1], guesses, self.refuse_plane)
            if found is not None:
                bulk, row = found[1].normal, self.probe[copies][:1]
                if bulk.whiten(row)[1][0] > distance_quantile(0.01, row.size, len(others)):
                    return self.probe, [bulk]
                values = ", ".join(f"{value:.6g}" for value in row[0, :4])
                self.notes.append(
                    f"{copies.mean():.0%} of the rows are copies of ({values}"
                    f"{', ...' * (row.size > 4)}), which lies within the bulk and distorts its "
                    "covariance. If that row is a default or a sentinel, fit the others alone."
                )
                return others, [bulk]
        return self.probe, starts(self.probe, self.columns)

    def _finish_best(self, path: list[tuple[float, Normal]], level: int) -> tuple[float, Point]:
        """Finish the chosen fit, or a neighbour if it slides into collapse or onto the junk."""
        tried = set()
        while True:
            q, start = path[level]
            tried.add(level)
            try:
                point = self._finish(q, start)
            except FitError:
                level = max(tried) + 1
                if level == len(path):
                    raise
                continue
            if level == 0 or level - 1 in tried or not has_swollen(start, point.normal):
                return q, point
            level -= 1

    def _mle(self) -> Normal:
        if self.table.total(functools.partial(_count_remote, self.columns))[0]:
            raise DataError(
                "Some rows are infinite or too large to square, so maximum likelihood has no "
                "fit. Remove them, or use a q below 1 with the robust start, as the default does."
            )
        point = climb(self.table, self.n, 0.0, self.columns, max_steps=20)
        if point.normal.is_flat:
            self.refuse_plane(point.normal)
            raise DataError("The columns are linearly dependent. Leave out the redundant ones.")
        return point.normal

    def _widened(self, q: float, normal: Normal) -> Normal:
        """Return a start at which the weights of a q above 1 do not overflow."""
        d = self.table.width
        for _ in range(40 if q > 1 else 0):
            wider = normal.moved(np.zeros(d), 2 * np.eye(d))
            here, there = (evaluate(self.table, self.n, 1 / q - 1, x) for x in (normal, wider))
            if here.value > there.value:
                break
            normal = wider
        return normal

    def _finish(self, q: float, start: Normal) -> Point:
        power, size = (1 - q) / q, len(self.probe)
        if size < self.n and q < 1:
            rough = climb(ArrayTable(self.probe), size, power, start, 1e-3, 50)
            start = rough.normal if rough.is_sound else start
        point = climb(self.table, self.n, power, start, TOLERANCE)
        if point.is_sound:
            return point
        if point.normal.is_flat:
            self.refuse_plane(point.normal)
        if q >= 1:
            raise FitError(
                f"The fit at q = {q:g} did not converge: a few extreme rows take all the weight. "
                "Use a lower q, as the default does."
            )
        raise FitError(
            f"At q = {q:g} the fit collapses onto a minority of the rows. With "
            f"{self.table.width} columns and {self.n:,} rows, use a q nearer 1; the default "
            "scales q to both."
        )

    def _cause(self) -> str:
        if self.n < 5 * self.table.width:
            return f"{self.n:,} rows are too few for {self.table.width} columns"
        return "many rows are tied or nearly so"


def _check_method(method: Any, d: int) -> None:
    if isinstance(method, Hellinger):
        hellinger.check_options(method, d)
    elif not isinstance(method, MLq):
        raise TypeError(f"method must be MLq(...) or Hellinger(...), not {method!r}.")
    elif method.q in STRATEGIES:
        raise ValueError(
            f"q={method.q!r} is for one column. For the multivariate normal, use q='auto' or a "
            "number."
        )


def _check_size(table: Table, census: Census) -> None:
    n, n_missing, n_infinite = census
    if n - n_infinite <= table.width:
        apart = [(n_missing, "with a missing value"), (n_infinite, "with an infinite value")]
        rest = " and ".join(f"{count:,} {kind}" for count, kind in apart if count)
        raise DataError(
            f"Too few rows: the table has {n - n_infinite:,} usable rows"
            f"{f' (besides {rest})' if rest else ''} for {table.width} columns, and a covariance "
            f"takes at least {table.width + 1}. Check that each row is one observation, or "
            "choose fewer columns."
        )
    if 2 * n_infinite >= n:
        raise DataError(
            f"{n_infinite:,} of {n:,} rows hold an infinite value, too many to be outliers. "
            "Replace those values by NaN to skip the rows."
        )


def _count(values: Array, counts: Array | None) -> Array:
    complete = occurrences(values, counts)
    rows = len(values) if counts is None else counts.sum()
    n = complete.sum()
    return np.array([n, rows - n, complete.sum(where=np.isinf(values).any(axis=1))])


def _count_remote(normal: Normal, values: Array, counts: Array | None) -> Array:
    return np.array([occurrences(values, counts).sum(where=np.isinf(normal.whiten(values)[1]))])
