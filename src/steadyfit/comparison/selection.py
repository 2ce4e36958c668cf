"""Fitting each family to one sample, and putting the fits in order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.comparison.criterion import NUMERICAL_FAILURES, best_score, mixture_score, score
from steadyfit.comparison.evidence import Evidence, gather, rows_among, whole_share
from steadyfit.comparison.junk import find_junk, set_aside
from steadyfit.data.recorded import Sample
from steadyfit.errors import DataError, FitError
from steadyfit.families import FAMILIES
from steadyfit.families.base import Family
from steadyfit.families.blend import blend_name
from steadyfit.families.composite import Inflated, Mixture, is_table_mixture, resolve_model
from steadyfit.families.support import COUNTS, REAL
from steadyfit.models.variable.fitting import estimator_for, fit_column
from steadyfit.numerics import Array
from steadyfit.progress import counted
from steadyfit.results.fit import Fit
from steadyfit.results.mixture import MixtureFit
from steadyfit.results.ranking import Ranking

Model = Family | Mixture | Inflated


def candidates(families: Any) -> list[Model]:
    """Return the families that ``families=`` stands for, each once."""
    if families is None:
        return list(FAMILIES.values())
    listed = (
        families if isinstance(families, Iterable) and not isinstance(families, str) else [families]
    )
    chosen: dict[Any, Model] = {}
    for given in listed:
        family = resolve_model(given)
        if not isinstance(family, Family):
            if is_table_mixture(family):
                raise ValueError("A ranking is of one column, and this mixture takes a table.")
            chosen[repr(family)] = family
        elif chosen.setdefault(family.name, family) is not family and not isinstance(given, str):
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
    whole = whole_share(sample) if any(_first(model).support.discrete for model in chosen) else 1.0
    outcomes = {
        _label(model): attempt(sample, model, method, whole)
        for model in counted(chosen, "families")
    }
    fits = list({fit.family: fit for fit in outcomes.values() if isinstance(fit, Fit)}.values())
    errors = {name: error for name, error in outcomes.items() if not isinstance(error, Fit)}
    if not fits:
        raise _no_fit(errors)
    evidence = gather(sample, fits)
    junk = find_junk(evidence, fits)
    rows = evidence.take(~junk)
    handicap, scores = policy.TIED_WITHIN * _unlike_counts(evidence), {}
    for fit in fits:
        try:
            value = _score(fit, evidence, junk, rows)
        except NUMERICAL_FAILURES as error:
            errors[fit.family] = error
        else:
            scores[fit] = value + handicap * (fit.core.spec.family.support is COUNTS)
    if not scores:
        raise _no_fit(errors)
    # Equal scores keep the order in which the families were given.
    order = sorted(scores, key=lambda fit: round(scores[fit], 3))
    return Ranking(
        {fit.family: fit for fit in order},
        {fit.family: scores[fit] for fit in order},
        {name: str(error) for name, error in errors.items()},
        order[0].n - round(rows_among(sample, evidence, ~junk)),
    )


def _first(model: Model) -> Family:
    if isinstance(model, Family):
        return model
    return (model.body if isinstance(model, Inflated) else model).families[0]


def _label(model: Model) -> str:
    """Return what to call a model that has no fit yet."""
    if isinstance(model, Family):
        return model.name
    body, at = (model.body, model.points) if isinstance(model, Inflated) else (model, ())
    names = [family.name for family in body.families]
    if body.components == "auto":
        return blend_name([f"{names[0]} mixture"], at)
    return blend_name(names * (int(body.components) // len(names)), at)


def _unlike_counts(evidence: Evidence) -> int:
    """Return 1 if a family of counts must win outright, −1 if its rivals must, and otherwise 0."""
    # One negative value may be a code for "none", but several are no counts.
    if np.count_nonzero(evidence.x < 0) > 1:
        return 1
    return -int(evidence.median <= policy.SMALL_COUNT)


def _score(fit: Fit, evidence: Evidence, junk: Array, rows: Evidence) -> float:
    """Return a family's criterion on the ``rows`` that are not junk."""
    spec, theta = fit.core.spec, fit.core.estimates.theta
    impossible, far = set_aside(evidence, fit)
    if isinstance(fit, MixtureFit):
        # A mixture can follow chance, so it must win outright.
        value = mixture_score(fit, rows) + policy.TIED_WITHIN
    elif fit.q == 1 and fit.method.sets_aside and (far == (junk & ~impossible)).all():
        value = score(spec, theta, rows)
    else:
        value = best_score(spec, rows, theta)
    if not np.isfinite(value):
        raise FitError(f"The {fit.family} likelihood is not finite on these data.")
    return value


def attempt(sample: Sample, model: Model, method: Any, whole: float) -> Fit | Exception:
    """Fit one family; ``whole`` is the share of the rows that are whole numbers."""
    fractions, family = None, _first(model)
    if family.support.discrete and whole < policy.LEAST_WHOLE:
        fractions = DataError(
            f"The {family.name} family is for counts, and about {1 - whole:.0%} of the values "
            "are not whole numbers, or lie in bins that share their edges."
        )
        # A fit names the cause best, but one to intervals would take long to fail.
        if sample.prepare(REAL).censoring is not None:
            return fractions
    try:
        if isinstance(model, Family):
            fit = Fit.of(fit_column(sample, model.placed(sample.rows.preview), method))
        else:
            fit = MixtureFit.fitted(sample, model, method, None)
        # Whatever fails in a family's tails and quantiles should fail here.
        _ = fit.core.fences
    except NUMERICAL_FAILURES as error:
        return error
    return fractions or fit


def _no_fit(errors: dict[str, Exception]) -> Exception:
    first = next(iter(errors.values()))
    kind = DataError if isinstance(first, DataError) else FitError
    others = f" No other family could be fitted either ({len(errors) - 1} tried)."
    return kind(f"{first}{others if len(errors) > 1 else ''}")
