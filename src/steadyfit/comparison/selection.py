"""Fitting each family to one sample, and putting the fits in order."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.comparison.criterion import junk_log_likelihoods, polish
from steadyfit.comparison.detached import find_bulk
from steadyfit.comparison.evidence import Evidence, gather, whole_share
from steadyfit.data.recorded import Sample
from steadyfit.errors import DataError, FitError
from steadyfit.families import FAMILIES
from steadyfit.families.base import Family
from steadyfit.families.resolve import resolve_family
from steadyfit.families.support import COUNTS, REAL
from steadyfit.models.variable.fitting import estimator_for, fit_column
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit
from steadyfit.results.ranking import TIED_WITHIN, Ranking

# Probabilities of counts and densities are comparable only if nearly all rows are counts.
_LEAST_WHOLE = 0.9
_SMALL_COUNT = 10
# Polishing stops once a round closes less than this share of the gap to the leader.
_HOPELESS = 0.1
# Scores this near the leader's are always polished to the end.
_EXACT_WITHIN = 50.0
# So many rows are enough to name a better family, and the rest would only cost passes.
_ROWS_FOR_ADVICE = 100_000
# What a formula from outside the package raises on parameters that it cannot handle.
_NUMERICAL_FAILURES = (ArithmeticError, ValueError, RuntimeError)


def candidates(families: Any) -> list[Family]:
    """Return the families that ``families=`` stands for, each once."""
    if families is None:
        return list(FAMILIES.values())
    listed = (
        families if isinstance(families, Iterable) and not isinstance(families, str) else [families]
    )
    chosen: dict[str, Family] = {}
    for given in listed:
        family = resolve_family(given)
        if chosen.setdefault(family.name, family) is not family and not isinstance(given, str):
            raise ValueError(f"Two of the families are named {family.name!r}. List each once.")
    if not chosen:
        raise ValueError("families is empty. List at least one, or leave it out to try them all.")
    return list(chosen.values())


@np.errstate(all="ignore")
def rank(sample: Sample, families: Any = None, method: Any = None) -> Ranking:
    """Rank the families on one sample, or raise the error that explains why none can be fitted."""
    chosen = candidates(families)
    # A wrong method is the caller's mistake, and no reason to skip a family.
    estimator_for(next(iter(FAMILIES.values())), method, None)
    whole = whole_share(sample) if any(family.support.discrete for family in chosen) else 1.0
    outcomes = {family.name: _attempt(sample, family, method, whole) for family in chosen}
    fits = [fit for fit in outcomes.values() if isinstance(fit, Fit)]
    errors = {name: error for name, error in outcomes.items() if not isinstance(error, Fit)}
    if not fits:
        raise _no_fit(errors)
    evidence = gather(sample, fits)
    junk = junk_log_likelihoods(evidence)
    scores = _scores(fits, evidence, junk, errors)
    # A robust fit shows where junk begins; a polished one, whether a tail can hold it instead.
    offers = [
        (fit.core.spec, theta)
        for fit in scores
        for theta in (fit.core.estimates.theta, scores[fit][1])
    ]
    kept = find_bulk(evidence, offers, junk)
    bulk = evidence.take(kept)
    if len(bulk.x) < len(evidence.x):
        scores = _scores(list(scores), bulk, junk[kept], errors)
    handicap = TIED_WITHIN * _unlike_counts(evidence)
    scores = {
        fit: (value + handicap * (fit.core.spec.family.support is COUNTS), theta)
        for fit, (value, theta) in scores.items()
    }
    # Equal scores keep the order in which the families were given.
    order = sorted(scores, key=lambda fit: round(scores[fit][0], 3))
    return Ranking(
        {fit.family: fit for fit in order},
        {fit.family: scores[fit][0] for fit in order},
        {name: str(error) for name, error in errors.items()},
        order[0].n - round(bulk.counts.sum()),
    )


def _unlike_counts(evidence: Evidence) -> int:
    """Return 1 if a family of counts must win outright, −1 if its rivals must, and otherwise 0."""
    # One negative value may be a code for "none", but several are no counts.
    if np.count_nonzero(evidence.x < 0) > 1:
        return 1
    # Rounded, a continuous family can mimic small counts, but its tails and mean are not theirs.
    return -int(evidence.quantiles(0.5)[0] <= _SMALL_COUNT)


def _scores(
    fits: list[Fit], evidence: Evidence, junk: Array, errors: dict[str, Exception]
) -> dict[Fit, tuple[float, Array]]:
    """Score each fit; those that cannot be scored are added to ``errors``."""
    rounds = {fit: polish(fit.core.spec, fit.core.estimates.theta, evidence, junk) for fit in fits}
    scores: dict[Fit, tuple[float, Array]] = {}

    def advance(fit: Fit) -> bool:
        """Take one more round, and say whether another could matter."""
        before = scores.get(fit, (np.inf, fit.core.estimates.theta))
        try:
            scores[fit] = value, _ = next(rounds[fit], before)
            if not np.isfinite(value):
                raise FitError(f"The {fit.family} likelihood is not finite on these data.")
        except _NUMERICAL_FAILURES as error:
            errors[fit.family] = error
            scores.pop(fit, None)
            return False
        gap = value - min(score for score, _ in scores.values()) - _EXACT_WITHIN
        return before[0] - value > _HOPELESS * max(gap, 0.0)

    while fits:
        fits = [fit for fit in fits if advance(fit)]
    if not scores:
        raise _no_fit(errors)
    return scores


def _attempt(sample: Sample, family: Family, method: Any, whole: float) -> Fit | Exception:
    """Fit one family; ``whole`` is the share of the rows that are whole numbers."""
    fractions = None
    if family.support.discrete and whole < _LEAST_WHOLE:
        fractions = DataError(
            f"The {family.name} family is for counts, and about {1 - whole:.0%} of the values "
            "are not whole numbers."
        )
        # A fit names the cause best, but one to intervals would take long to fail.
        if sample.prepare(REAL).censoring is not None:
            return fractions
    try:
        fit = Fit.of(fit_column(sample, family, method))
        # Whatever fails in a family's tails and quantiles should fail here.
        _ = fit.core.fences
    except _NUMERICAL_FAILURES as error:
        return error
    return fractions or fit


def _no_fit(errors: dict[str, Exception]) -> Exception:
    first = next(iter(errors.values()))
    kind = DataError if isinstance(first, DataError) else FitError
    others = f" No other family could be fitted either ({len(errors) - 1} tried)."
    return kind(f"{first}{others if len(errors) > 1 else ''}")


def with_better_family(sample: Sample, fit: Fit) -> Fit:
    """Return a fit whose family lacks a tail, with the name of one that has it in its note."""
    try:
        ranking = rank(sample.thinned(_ROWS_FOR_ADVICE))
    except (DataError, FitError):
        return fit
    own, (tail, *others) = ranking.scores.get(fit.family, np.inf), fit.diagnostics
    for name, rival in ranking.fits.items():
        if rival.status == "ok" and ranking.scores[name] < own:
            return replace(
                fit, diagnostics=(tail._replace(values=tail.values | {"better": name}), *others)
            )
    return fit
