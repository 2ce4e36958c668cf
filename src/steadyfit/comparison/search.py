"""The search when no family is named: whatever describes the rows that are not junk."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.comparison.candidates import Candidate, Contest
from steadyfit.comparison.criterion import NUMERICAL_FAILURES
from steadyfit.comparison.selection import attempt, rank
from steadyfit.data.recorded import Sample
from steadyfit.families import FAMILIES
from steadyfit.families.composite import Inflated, Mixture
from steadyfit.families.support import POSITIVE, REAL
from steadyfit.methods import MLq
from steadyfit.models.mixture.cells import Cells, cells_of
from steadyfit.models.mixture.fitted import FittedMixture, Sieve
from steadyfit.models.mixture.fitting import polished
from steadyfit.models.variable.diagnosis import raise_if_failed
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.fitting import estimator_for
from steadyfit.models.variable.model import VariableModel
from steadyfit.results.fit import Fit
from steadyfit.results.mixture import MixtureFit
from steadyfit.results.ranking import Ranking

# A description that is not named need not sit on the very summit of a flat likelihood.
_TOLERANCE, _STEPS = 1e-3, 25
# How many mixtures a ranking shows, beside the single families.
_MIXTURES_SHOWN = 4


def describe(sample: Sample, method: Any) -> Fit:
    """Return the best description alone, with the doubts that a ranking has about it."""
    ranking = search(sample, method, every_family=False)
    return replace(ranking.best, diagnostics=ranking.diagnostics)


@np.errstate(all="ignore")
def search(sample: Sample, method: Any, *, every_family: bool = True) -> Ranking:
    """Rank single families, mixtures and point masses."""
    if method not in (None, MLq()) or sample.truncated is not None:
        # Another method, or a tail that is held to be junk, speaks of one family.
        return rank(sample, None, method)
    cells = cells_of(sample)
    if (
        min(cells.n, cells.ties.sum()) < policy.ROWS_FOR_A_SEARCH
        or len(cells.x) < policy.CLUSTER_VALUES
    ):
        return rank(sample, None, method)
    if cells.ends is not None:
        return rank(sample, [*FAMILIES.values(), *_for_intervals(cells)], method)
    contest = Contest(cells)
    if len(contest.near.x) < policy.CLUSTER_VALUES:
        return rank(sample, None, method)
    contest.run(every_family=every_family)
    fits, scores, skipped = {}, {}, {}
    for name, candidate, outcome in _fits(sample, cells, contest):
        if isinstance(outcome, Fit):
            fits[name], scores[name] = outcome, candidate.score
            if not every_family:
                break
        elif candidate.is_single:
            skipped[name] = str(outcome)
    if not fits:
        return rank(sample, None, method)
    for name in FAMILIES if every_family else ():
        if name not in fits and name not in skipped:
            outcome = attempt(sample, FAMILIES[name], None, float(contest.counted))
            unfit = f"The {name} family does not allow most of these values."
            skipped[name] = unfit if isinstance(outcome, Fit) else str(outcome)
    best = next(iter(fits))
    weighted = sample.prepare(REAL).twins is not None
    junk = fits[best].n - round((contest.kept.ties if weighted else contest.kept.counts).sum())
    adequate = contest.found[best].misfit < policy.ADEQUATE
    return Ranking(fits, scores, skipped, junk, adequate)


def _for_intervals(cells: Cells) -> list[Mixture | Inflated]:
    """Return the composite descriptions that are worth trying on censored or binned rows."""
    assert cells.ends is not None
    if not cells.possible(POSITIVE).all():
        return [Mixture("normal", 2)]
    never = [Inflated(name, np.inf) for name in ("weibull", "lognormal")]
    mixtures = [Mixture(name, 2) for name in ("normal", "lognormal", "weibull")]
    return [*mixtures, *never * bool((cells.ends[1] == np.inf).any())]


def _fits(
    sample: Sample, cells: Cells, contest: Contest
) -> Iterator[tuple[str, Candidate, Fit | Exception | None]]:
    """Fit the candidates in order of merit, each only when it is asked for."""
    shown, leading = 0, True
    for name, candidate in sorted(contest.found.items(), key=lambda item: round(item[1].score, 3)):
        outcome: Fit | Exception | None = None
        if candidate.is_single:
            outcome = attempt(sample, candidate.draft.specs[0].family, None, 1.0)
            if leading and not _agrees(outcome, cells, contest):
                outcome = _on_kept_rows(sample, cells, contest, candidate)
        elif shown < _MIXTURES_SHOWN:
            outcome = _mixture(sample, cells, contest, candidate)
            shown += outcome is not None
        leading &= not isinstance(outcome, Fit)
        yield name, candidate, outcome


def _agrees(outcome: Fit | Exception, cells: Cells, contest: Contest) -> bool:
    """Return whether a family's own fit sets aside the junk, and hardly any other row."""
    if not isinstance(outcome, Fit):
        return False
    flagged, junk = outcome.core.is_outlier(cells.x), ~np.isin(cells.x, contest.kept.x)
    junk &= flagged | ~np.isin(cells.x, contest.slips)
    lost = cells.counts[flagged & ~junk].sum()
    return not (junk & ~flagged).any() and lost <= max(policy.FEW_SCATTERED / 2 * cells.n, 2)


def _on_kept_rows(
    sample: Sample, cells: Cells, contest: Contest, candidate: Candidate
) -> Fit | Exception:
    """Return a family's plain fit to the rows that the search kept."""
    estimator = estimator_for(candidate.draft.specs[0].family, None, None)
    support, x, kept = estimator.model.family.support, cells.x, contest.kept.x
    outer = np.r_[-np.inf, x, np.inf][[x.searchsorted(kept[0]), x.searchsorted(kept[-1]) + 2]]
    cuts = 0.75 * outer + 0.25 * kept[[0, -1]]
    limits = (cuts if support.discrete else support.to_working(cuts))[:, None]
    data = sample.prepare(support, estimator.notices)
    try:
        rows = data.as_cells(support).between(support, *limits)
        model = VariableModel(estimator, rows, limits)
        fits = model.finish(np.ones(1), candidate.draft.parts.thetas[0])
        fits.limits[:], fits.inlier_fraction[:] = limits, rows.batch.n / data.batch.n
        raise_if_failed(estimator, sample.rows, data, int(fits.status[0]))
        return Fit.of(FittedColumn(estimator, data, fits, sample.rows))
    except NUMERICAL_FAILURES as error:
        return error


def _mixture(sample: Sample, cells: Cells, contest: Contest, candidate: Candidate) -> Fit | None:
    draft = candidate.draft
    if contest.scattered and draft.scatter is None:
        assert contest.scatter.scatter is not None
        draft = draft.with_scatter(contest.scatter.scatter, contest.scatter.parts.shares[-1])
    rows = contest.near.take(draft.logs(contest.near) > -np.inf)
    # Where Newton's steps would shrink a component onto a tie, EM's floor on its width stands.
    found = polished(draft, rows, _TOLERANCE, _STEPS) or polished(draft, rows, _TOLERANCE, 0)
    if found is None:
        return None
    sieve = Sieve(found[0], contest.limits, cells.step)
    return MixtureFit.of(FittedMixture.of(sample, cells, MLq(), sieve, found))
