"""A mixture or an inflated family that was asked for by name, from its sample to its fit."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.data.recorded import Sample
from steadyfit.errors import DataError, FitError, unknown_name
from steadyfit.families.composite import Inflated, Mixture
from steadyfit.families.support import REAL
from steadyfit.inference.contamination import judge
from steadyfit.inference.scores import Scores
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.mixture.apart import far_limits, spikes
from steadyfit.models.mixture.caps import cut_at_caps, scatter_runs_to_cap
from steadyfit.models.mixture.cells import Cells, cells_of, with_infinite
from steadyfit.models.mixture.draft import Draft
from steadyfit.models.mixture.fitted import FittedMixture, Sieve
from steadyfit.models.mixture.given_q import fit_at_q
from steadyfit.models.mixture.growth import Grown, nearest_scores
from steadyfit.models.mixture.likelihood import Likelihood, Summit
from steadyfit.models.mixture.starts import NORMALS, ColumnGrowth
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array
from steadyfit.voice import option, say

_MOST_ORDERS, _ROUGH, _ROUGH_STEPS = 24, 1e-2, 40
_MOST_EDGES = 500


def checked_method(method: Any) -> MLq:
    """Return the method, if a mixture can be fitted by it."""
    method = MLq() if method is None else method
    if not isinstance(method, MLq) or (isinstance(method.q, str) and not method.sets_aside):
        raise ValueError(
            f"Mixtures and point masses are fitted by Lq-likelihood. Use {option('q', 'auto')} or "
            "a number."
        )
    return method


def checked_specs(body: Mixture, fixed: Mapping[str, float] | None) -> list[Spec]:
    """Return each listed family, with those of the fixed parameters that it has."""
    families = body.families
    if fixed is not None and not isinstance(fixed, Mapping):
        raise TypeError("fixed must map parameter names to values.")
    names = {name: None for family in families for name in family.parameters}
    for name in fixed or {}:
        if name not in names:
            raise ValueError(unknown_name("parameter of the components", name, names))
    return [
        Spec.checked(family, {k: v for k, v in (fixed or {}).items() if k in family.parameters})
        for family in families
    ]


@np.errstate(all="ignore")
def fit_mixture(
    sample: Sample, asked: Mixture | Inflated, method: Any, fixed: Mapping[str, float] | None = None
) -> FittedMixture:
    """Return the fit, or raise the error that explains its lack."""
    method = checked_method(method)
    body, at = (asked.body, asked.points) if isinstance(asked, Inflated) else (asked, ())
    specs = checked_specs(body, fixed)
    modes = 1 if body.components == 1 else 2
    placed = {spec.family: spec.family.placed(sample.rows.preview, modes=modes) for spec in specs}
    specs = [replace(spec, family=placed[spec.family]) for spec in specs]
    if sample.truncated is not None:
        raise ValueError(f"{option('truncated')} does not apply to mixtures or point masses.")
    cells = cells_of(sample)
    cells = with_infinite(cells, sample) if np.inf in at else cells
    if specs[0].family.support.discrete:
        cells = replace(cells, step=0.0)
    search = _Search(cells, body, specs, at, hurdle=not sample.resolution)
    draft, likelihood, summit = search.summit()
    sieve = Sieve(draft, search.limits, cells.step, search.ties)
    if not method.sets_aside:
        draft, likelihood, summit = fit_at_q(draft, cells.take(search.possible), method)
    status = Status.SPIKE if search.ties else Status.OK
    return FittedMixture.of(sample, cells, method, sieve, (draft, likelihood, summit), status)


class _Search:
    """Sets the far junk aside, and tries starts and sizes on the rest."""

    def __init__(
        self, cells: Cells, body: Mixture, specs: list[Spec], at: Sequence[float], *, hurdle: bool
    ) -> None:
        self.count, self.specs, self.at = body.components, specs, at
        supports = {spec.family.support for spec in specs}
        support = specs[0].family.support if len(supports) == 1 else REAL
        self.hurdle = hurdle and not support.discrete
        self.normal = all(spec == NORMALS.get(support) for spec in specs)
        at_mass = np.isin(cells.x, at) & cells.exact
        self.possible = np.logical_or.reduce([cells.possible(one) for one in supports]) | at_mass
        others = cells.take(self.possible & ~at_mass)
        self._check(cells, others)
        # A survivor says little of where the rows lie.
        seen = others if cells.ends is None else others.take(np.isfinite(others.ends).all(axis=0))  # type: ignore[arg-type]
        seen = seen if len(seen.x) > policy.COMPONENT_ROWS else others
        self.limits = far_limits(seen, any_cluster=self.count != 1)
        if specs[0].family.circular:
            self.limits = np.array([-np.inf, np.inf])
        low, high = (cells.x, cells.x) if cells.ends is None else cells.ends
        near = (high >= self.limits[0]) & (low <= self.limits[1])
        self.rows = cells.take(self.possible & (near | at_mass))
        self.masses = self._masses()
        smooth = seen.take((seen.x >= self.limits[0]) & (seen.x <= self.limits[1]))
        self._check(smooth, smooth)
        places, usual = spikes(smooth) if not support.discrete else (np.empty(0, int), np.empty(0))
        self._spikes, shares = (smooth.take(places), usual), np.ones(len(smooth.x))
        shares[places] = usual
        trimmed = smooth.scaled(shares)
        trimmed = trimmed if len(trimmed.x) > policy.COMPONENT_ROWS else smooth
        self.growth = ColumnGrowth(trimmed, support, scatter=cells.ends is None)
        self.ties: dict[float, float] = {}

    def _check(self, cells: Cells, others: Cells) -> None:
        family, count = self.specs[0].family, 1 if self.count == "auto" else int(self.count)
        impossible = cells.n - cells.counts[self.possible].sum() if cells is not others else 0
        if 2 * impossible >= cells.n > 0:
            raise DataError(
                f"The {family.name} family needs {family.support.description}, but "
                f"{impossible:,.0f} of {cells.n:,.0f} are not. Choose a family that allows them."
            )
        rows, values = others.ties.sum(), len(others.x)
        needed = count * policy.COMPONENT_ROWS, count * (1 + (not family.support.discrete))
        if min(rows, others.n + 0.5) < needed[0] or values < max(needed[1], 2):
            beside = " beside the point masses" * bool(self.at)
            raise DataError(
                f"Too few values for {count} component{'s' * (count > 1)}: the input has "
                f"{rows:,.0f} usable ones{beside}, {values:,} of them distinct, and that takes at "
                f"least {needed[0]} and {max(needed[1], 2)}." + " Ask for fewer." * (count > 1)
            )

    def _masses(self) -> Array:
        rows, shares = self.rows, []
        low, high = (rows.x, rows.x) if rows.ends is None else rows.ends
        for at in self.at:
            holds = (low <= at) & (at <= high)
            if not holds.any():
                kind = "right-censored or infinite" if at == np.inf else f"equal to {at:g}"
                raise DataError(
                    f"No value is {kind}, so a point mass there has no rows. Leave it out of "
                    f"{say('at', '--family')}."
                )
            own = np.where(rows.exact & self.hurdle, 1.0, 0.5)
            shares.append((rows.counts * own)[holds].sum() / rows.n)
        return np.array(shares) * min(1.0, 0.999 / max(sum(shares), 1e-9))

    def summit(self) -> tuple[Draft, Likelihood, Summit]:
        """Return the maximum. A chosen number of components that fails gives way to fewer."""
        most = policy.MOST_COMPONENTS_CHOSEN
        while True:
            draft = self._best(most)
            if (found := polished(draft, self.rows)) and found[2].converged:
                return found
            if self.count != "auto" or not (most := len(draft.specs) - 1):
                break
        if found is None:
            raise unsupported(len(draft.specs))
        raise FitError(
            f"The {draft.blend.name} fit did not converge. Try fewer components or another family."
        )

    def _best(self, most: int) -> Draft:
        growth, auto = self.growth, self.count == "auto"
        if not auto and growth.points.n // policy.COMPONENT_ROWS < int(self.count):
            raise unsupported(self.count)
        if self.normal and self.rows.ends is None:
            grown = growth.choose(most) if auto else growth.of_size(int(self.count))
            if not np.isfinite(grown.score):
                raise unsupported(self.count)
            self._trim_ties(grown)
            # Growth knows of no cap, and would spend components on the edge there.
            draft = self._with_masses(growth.as_normals(grown))
            if not (draft.specs[0].truncated or scatter_runs_to_cap(draft, self.rows)):
                return draft
        best, least = None, np.inf
        for line in itertools.islice(growth, most if auto else None):
            if auto or line[0].count == self.count:
                self._trim_ties(line[-1])
                spent = best is not None and best.scatter is None and growth.is_spent(line)
                score, rival = self._best_of(line[:1] if spent else line)
                if score < least:
                    best, least = rival, score
                if best is not rival or not auto:
                    break
        if best is None:
            raise unsupported(self.count)
        return best

    def _trim_ties(self, grown: Grown) -> None:
        """Take the say from ties that are large or lie between the components: they are codes."""
        (tied, usual), growth = self._spikes, self.growth
        if self.ties or not len(usual):
            return
        z = (tied.working(growth.support)[0] - growth.centre) / growth.spread
        large = (tied.counts >= policy.CODE_SHARE * self.rows.n) & (usual < 1 / policy.SPIKE_HEIGHT)
        codes = large | (np.abs(nearest_scores(grown.normals, z[None])) > policy.MASKING_SCORE)
        self.ties = dict(zip(tied.x[codes].tolist(), usual[codes].tolist(), strict=True))
        shares = np.array([self.ties.get(value, 1.0) for value in self.rows.x.tolist()])
        self.rows = self.rows.scaled(np.where(self.rows.exact, shares, 1.0))

    def _with_masses(self, draft: Draft) -> Draft:
        return cut_at_caps(draft.with_masses(self.at, self.masses, hurdle=self.hurdle), self.rows)

    def _best_of(self, line: list[Grown]) -> tuple[float, Draft | None]:
        """Return the best draft of one size, with scattered junk only if that is junk indeed."""
        specs = self.specs * (line[0].count // len(self.specs))
        orders = itertools.islice(itertools.permutations(specs), _MOST_ORDERS)
        distinct = {tuple(spec.family.name for spec in order): order for order in orders}
        found: list[tuple[float, Draft | None]] = [(np.inf, None)]
        for grown, order in itertools.product(line, distinct.values()):
            start = self._with_masses(self.growth.as_families(grown, order, self.rows))
            climbed = start.climbed(start.likelihood(self.rows), _ROUGH, _ROUGH_STEPS)
            for _ in range(2 * any(spec.threshold_row is not None for spec in order)):
                if climbed is not None:
                    moved = _with_best_edges(climbed[0], self.rows)
                    climbed = moved.climbed(moved.likelihood(self.rows), _ROUGH, _ROUGH_STEPS)
            if climbed and (climbed[0].scatter is None or self._is_junk(climbed[0], grown)):
                # Scatter and a second component can follow chance, so they must win outright.
                handicap = policy.TIED_WITHIN * (
                    (climbed[0].scatter is not None) + (grown.count > 1)
                )
                score = np.nan_to_num(climbed[0].score(self.rows), nan=np.inf)
                found.append((score + handicap, climbed[0]))
        return min(found, key=lambda pair: pair[0])

    def _is_junk(self, draft: Draft, grown: Grown) -> bool:
        """Ask the rule for junk about the rows that the draft leaves to scatter."""
        if draft.parts.shares[-1] > policy.MOST_SCATTER or scatter_runs_to_cap(draft, self.rows):
            return False
        rows = self.rows.take(~np.isin(self.rows.x, self.at))
        blend, theta = draft.body.blend, draft.body.theta
        if blend.support.discrete:
            low, high = blend.count_scores(rows.x[None], theta[:, :, None])
        else:
            low, high = blend.normal_scores(rows.x[None], theta[:, :, None]), None
        verdict = judge(
            Scores.of(low, high, rows.counts[None]), np.array([max(rows.n - draft.size, 1)])
        )
        if verdict.status[0] == Status.LONG_TAIL:
            return self.growth.is_junk(grown)
        return bool(verdict.contamination[0] > 0)


def _with_best_edges(draft: Draft, rows: Cells) -> Draft:
    """Move each component's edge, which has no slope to follow, to the likeliest row."""
    for place, spec in enumerate(draft.specs):
        if spec.threshold_row is None:
            continue
        edges = rows.working(spec.family.support)[0]
        edges = edges[np.isfinite(edges)]
        trials = draft.parts.thetas[place].repeat(min(len(edges), _MOST_EDGES), axis=1)
        trials[spec.threshold_row] = edges[
            np.linspace(0, len(edges) - 1, trials.shape[1]).astype(int)
        ]
        others = np.logaddexp.reduce(np.delete(draft.log_parts(rows), place, axis=0), axis=0)
        own = rows.logs(spec.family, trials) + np.log(draft.parts.shares[place])
        best = (np.fmax(np.logaddexp(own, others), -1e4) @ rows.counts).argmax()
        thetas = (*draft.parts.thetas[:place], trials[:, [best]], *draft.parts.thetas[place + 1 :])
        draft = replace(draft, parts=draft.parts._replace(thetas=thetas))
    return draft


def unsupported(count: int | str) -> Exception:
    """Return the error for a mixture whose components do not all hold."""
    if count in ("auto", 1):
        return FitError("The fit collapses onto a single value. Try another family.")
    return DataError(
        f"The rows cannot support {count} components: one of them is left with fewer than "
        f"{policy.COMPONENT_ROWS} rows, or shrinks onto a tie. Ask for fewer, or leave the number "
        "to be chosen."
    )


def polished(
    draft: Draft, rows: Cells, tolerance: float = 1e-7, steps: int = 300
) -> tuple[Draft, Likelihood, Summit] | None:
    """Return the maximum near a draft, largest component first; None if a component collapses."""
    draft = cut_at_caps(draft, rows)
    for _ in range(2):
        draft = draft.largest_first()
        likelihood = draft.likelihood(rows)
        if (found := draft.climbed(likelihood, tolerance, steps)) is None:
            return None
        draft, summit = found
        if (np.diff(summit.parts.log_weights[: len(draft.specs)]) < 1e-9).all():
            break
    return draft, likelihood, summit
