"""Rival descriptions of a column: single families, mixtures, and either with point masses."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.comparison.criterion import NUMERICAL_FAILURES, plain_theta
from steadyfit.comparison.evidence import Evidence, anywhere
from steadyfit.families import FAMILIES, FLEXIBLE
from steadyfit.families.base import Family
from steadyfit.families.support import COUNTS, POSITIVE, REAL
from steadyfit.models.mixture.apart import far_limits, spikes
from steadyfit.models.mixture.caps import cut_at_caps
from steadyfit.models.mixture.cells import Cells
from steadyfit.models.mixture.draft import Draft
from steadyfit.models.mixture.growth import Grown
from steadyfit.models.mixture.starts import ColumnGrowth
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array

_ROUGH, _ROUGH_STEPS = 0.05, 12
_WHOLE = np.ones(1)
# The share of the zeros that a point mass begins with.
_EXTRA_ZEROS = 0.8
# The families that are tried beside point masses, and those that counts may be mixtures of.
_BESIDE_MASSES = ("gamma", "weibull", "loglogistic", "beta", "student_t")
_COUNTING = ("poisson", "negative_binomial")


class Candidate(NamedTuple):
    draft: Draft
    score: float
    misfit: float

    @property
    def is_single(self) -> bool:
        return len(self.draft.specs) == 1 and not self.draft.at


class Contest:
    """Finds a column's junk, and scores descriptions of the other rows. Lower is better."""

    def __init__(self, cells: Cells) -> None:
        self.limits = far_limits(cells, any_cluster=False)
        self._settle(cells)
        if self.at and self.at[0] == self.near.x[0] < 0 <= self.near.x[1]:
            # A spike that is the only negative value is a code for "none".
            self.limits[0] = self.at[0] / 2
            self._settle(cells)
        self.kept = self.near
        self.found: dict[str, Candidate] = {}

    def _settle(self, cells: Cells) -> None:
        near = cells.take((cells.x >= self.limits[0]) & (cells.x <= self.limits[1]))
        odd = ~near.possible(COUNTS)
        self.counted = bool(
            near.counts[odd].sum() <= policy.FEW_SCATTERED * near.n
            and near.step <= 1
            and np.count_nonzero(near.x < 0) <= 1
            and np.count_nonzero(~odd) >= policy.CLUSTER_VALUES
        )
        # A few fractions or negative values among counts are slips, which decide nothing.
        self.slips = near.x[odd & self.counted]
        self.near = near = replace(near.take(~odd), step=1.0) if len(self.slips) else near
        places, usual = spikes(near)
        say = np.ones(len(near.x))
        say[places] = usual
        if (
            np.count_nonzero(say) < policy.CLUSTER_VALUES
            or say @ near.counts < policy.POPULATION_ROWS
        ):
            places, usual, say = places[:0], usual[:0], np.ones(len(near.x))
        self.smooth, self.at = near.scaled(say), tuple(near.x[places].tolist())
        self.masses = near.counts[places] * (1 - usual) / near.n

    @property
    def best(self) -> Candidate:
        return min(self.found.values(), key=lambda candidate: candidate.score)

    def run(self, *, every_family: bool) -> None:
        """Score the rivals; unless ``every_family``, not those that cannot win."""
        positive = self.smooth.possible(POSITIVE).all()
        supports = (REAL, POSITIVE) if positive else (REAL,)
        growths = [ColumnGrowth(self.smooth, support, scatter=True) for support in supports]
        chosen = [(growth, growth.choose(policy.MOST_COMPONENTS_CHOSEN)) for growth in growths]
        self.scattered = self._scattered(chosen)
        for growth in growths:
            for line in growth.so_far:
                self._enter_grown(growth, line)
        if self.at:
            self._enter_families([FAMILIES[name] for name in _BESIDE_MASSES], masses=True)
        if every_family or self._may_be_single():
            self._enter_families(FAMILIES.values(), masses=False, hopeless=every_family)
        self._enter_flexible()
        if self.counted:
            self._enter_counts()
        self._grow_until_adequate(growths)

    def _may_be_single(self) -> bool:
        """No family has a spike, unless in the cell at one end."""
        ends = {self.near.x[0], self.near.x[-1]} if self.near.step else set()
        return not set(self.at) - ends

    def _scattered(self, chosen: list[tuple[ColumnGrowth, Grown]]) -> bool:
        """Set scattered junk aside, if it describes the rows better than any real tail does."""
        drafts = [self._with_masses(growth.as_normals(grown)) for growth, grown in chosen]
        scores = [draft.score(self.near) for draft in drafts]
        (growth, grown), draft = chosen[np.argmin(scores)], drafts[np.argmin(scores)]
        junk = (draft.chance_real(self.near) < 0.5) & ~np.isin(self.near.x, self.at)
        rows, n = self.near.ties[junk].sum(), self.near.ties.sum()
        lone = rows <= max(policy.LONE_SCATTERED * n, policy.COMPONENT_ROWS / 2)
        # Many on one side may be the late values of a series that grew.
        plausible = rows <= policy.FEW_SCATTERED * n or (junk[0] and junk[-1] and not self.at)
        if not rows or not (lone or (plausible and growth.is_mostly_far(grown))):
            return False
        families = [FAMILIES[name] for name in policy.LONG_TAILED]
        tailed = (self._with_masses(rival) for rival in self._singles(families, self.smooth))
        if any(rival.score(self.near) < min(scores) for rival in tailed):
            return False
        self.scatter, self.kept = draft, self.near.take(~junk)
        self.smooth = self.smooth.take(~np.isin(self.smooth.x, self.near.x[junk]))
        vars(self).pop("_bounds", None)
        return True

    def _with_masses(self, draft: Draft) -> Draft:
        return draft.with_masses(self.at, self.masses, hurdle=not self.near.step)

    def _enter_grown(self, growth: ColumnGrowth, line: list[Grown]) -> None:
        grown = line[-1 if self.scattered else 0]
        if np.isfinite(grown.score):
            self.enter(draft := self._with_masses(growth.as_normals(grown)))
            # Uncut components are spent on the edge at a cap. For one above 0 there are families.
            cut = cut_at_caps(draft, self.kept) if grown.count > 1 or any(self.at) else draft
            if cut is not draft:
                self._enter_climbed(cut)

    def _enter_families(
        self, families: Iterable[Family], *, masses: bool, hopeless: bool = False
    ) -> None:
        for draft in self._singles(families, self.smooth if masses else self.kept, hopeless):
            self.enter(self._with_masses(draft) if masses else draft)

    def _singles(
        self, families: Iterable[Family], cells: Cells, hopeless: bool = False
    ) -> Iterator[Draft]:
        """Yield maximum-likelihood fits of the families that allow nearly all the rows."""
        rows = Evidence(cells.x, cells.counts, cells.step, False, cells.x, bool(cells.step))
        for family in families:
            allowed = cells.counts @ cells.possible(family.support) / cells.n
            if family.support.discrete and not self.counted:
                continue
            if allowed > (0.5 if hopeless else 1 - policy.CODE_SHARE):
                with contextlib.suppress(*NUMERICAL_FAILURES):
                    spec = Spec.checked(family, None)
                    yield Draft.of([spec], [plain_theta(spec, rows)], _WHOLE)

    def _enter_flexible(self) -> None:
        """Add the families with a free skew, from the one-component fit that each extends."""
        if not self._may_be_single():
            return
        for name in policy.SEARCHED_FLEXIBLE:
            family = FLEXIBLE[name]
            if self.kept.possible(family.support).all():
                y = self.kept.working(family.support)[0]
                mean = np.average(y, weights=self.kept.counts, keepdims=True)
                sd = np.sqrt(np.average((y - mean) ** 2, weights=self.kept.counts, keepdims=True))
                start = family.plain_starts(mean, sd, np.abs(y - mean).max(keepdims=True))[0]
                self._enter_climbed(Draft.of([Spec(family, {})], [start], _WHOLE))

    def _enter_counts(self) -> None:
        kept = self.kept
        if kept.quantiles([0.1])[0] > policy.SMALL_COUNT:
            return
        growth = ColumnGrowth(kept, COUNTS, scatter=False)
        # Zeros that have a share of their own would mislead the start of the other rows.
        beside = ColumnGrowth(kept.take(kept.x > 0), COUNTS, scatter=False)
        for name in _COUNTING:
            spec = Spec(FAMILIES[name], {})
            for line in itertools.islice(growth, 1, 2):
                self._enter_climbed(growth.as_families(line[0], [spec, spec], kept))
            for line in itertools.islice(beside, int(kept.x[0] == 0)):
                draft = beside.as_families(line[0], [spec], kept)
                zeros = kept.counts[:1] / kept.n * _EXTRA_ZEROS
                self._enter_climbed(draft.with_masses([0.0], zeros, hurdle=False))

    def _enter_climbed(self, draft: Draft) -> None:
        if climbed := draft.climbed(draft.likelihood(self.kept), _ROUGH, _ROUGH_STEPS):
            self.enter(climbed[0])

    def _grow_until_adequate(self, growths: list[ColumnGrowth]) -> None:
        """BIC alone stops short of shapes that many rows show plainly."""

        def least(growth: ColumnGrowth) -> float:
            own = (c for c in self.found.values() if c.draft.specs[0].population == growth.normal)
            return min((candidate.score for candidate in own), default=np.inf)

        growth = min(growths, key=least)
        lines = itertools.islice(growth, len(growth.so_far), policy.MOST_COMPONENTS_CHOSEN)
        while self.best.misfit > policy.ADEQUATE and (line := next(lines, None)):
            self._enter_grown(growth, line)

    @functools.cached_property
    def _bounds(self) -> tuple[Array, Array]:
        """No one row rules a family out, and no density beats a point mass on a spike."""
        kept = self.kept
        gaps = np.pad(np.diff(kept.x), 1, constant_values=np.inf)
        as_mass = np.log(kept.counts / kept.n / np.minimum(gaps[1:], gaps[:-1]))
        ceiling = np.where((kept.ties >= policy.SPIKE_ROWS) & (not kept.step), as_mass, np.inf)
        return anywhere(kept.x, kept.counts, kept.step) - 1.5 * np.log(kept.n), ceiling

    def enter(self, draft: Draft) -> None:
        """Score a description by BIC, with a charge for misfit and handicaps for the unlikely."""
        kept, real = self.kept, draft.real
        family, (floor, ceiling) = real.specs[0].population.family, self._bounds
        deviance = -2 * kept.counts @ np.fmin(np.fmax(real.logs(kept), floor), ceiling)
        misfit = self._misfit(real)
        # An edge overfits by twice as much as the other parameters.
        price = real.size * np.log(kept.n) + 2 * (family.threshold_parameter is not None)
        price += policy.MISFIT_PRICE * max(misfit - policy.ADEQUATE, 0.0)
        price += policy.TIED_WITHIN * (
            len(real.specs) > 1 or bool(real.at) or family.name in FLEXIBLE
        )
        # Where they tie, components in the data's own units are easier to read than lognormals.
        price += policy.TIED_WITHIN * (len(real.specs) > 1 and family.support is POSITIVE)
        if family.support.discrete:
            # Large whole numbers are as likely to be measurements, and small ones to be counts.
            small = kept.quantiles([0.5])[0] <= policy.SMALL_COUNT or kept.x[0] in (0, 1)
            # One parameter that gives both the mean and the variance is half the evidence needed.
            price += policy.TIED_WITHIN * (-1 if small else 1 if real.size > 1 else 0.5)
        candidate = Candidate(draft, float(deviance + price), misfit)
        earlier = self.found.get(name := real.blend.name)
        if np.isfinite(candidate.score) and (earlier is None or candidate.score < earlier.score):
            self.found[name] = candidate

    def _misfit(self, draft: Draft) -> float:
        """Return Cramér and von Mises's statistic, between values so that ties do not count."""
        kept = self.kept
        x, counts = kept.x, kept.counts
        some = slice(None, None, 1 + len(x) // 400)
        between, below = (x[1:] / 2 + x[:-1] / 2)[some], (counts.cumsum()[:-1] / kept.n)[some]
        gaps = draft.blend.cdf(between, draft.theta) - below
        weights = np.add.reduceat(counts[1:] + counts[:-1], np.arange(len(x) - 1)[some])
        return float(
            min(kept.n, policy.MOST_ROWS_JUDGED) * np.average(gaps * gaps, weights=weights)
        )
