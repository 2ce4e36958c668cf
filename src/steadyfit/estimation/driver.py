"""The one way from a model to its estimates: search, judge the rows, fit those that are kept."""

from typing import Generic, NamedTuple, TypeVar

import numpy as np

from steadyfit import policy
from steadyfit.estimation.estimates import Estimates
from steadyfit.estimation.model import Climb, Model
from steadyfit.inference.contamination import Verdict, judge
from steadyfit.inference.scores import Slack
from steadyfit.inference.status import Status
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

M = TypeVar("M", bound=Model)


class Outcome(NamedTuple, Generic[M]):
    fitted: M  # the model on the rows that the estimate rests on
    judged: M  # the model on the rows that are not outliers
    fits: Estimates


def estimate(model: M) -> Outcome[M]:
    """Fit each of the model's samples by its method, and find the outliers."""
    if not model.method.sets_aside:
        return _as_given(model)
    long_tail = model.method.tail == "real"
    fit, gamma, verdict = search(model, long_tail=long_tail)
    kept = model.keeping(fit, verdict.cuts)
    # Where junk is held to overlap the bulk, no cut can part them and the pilot's weights must.
    gamma = _for_doubts(kept, fit, verdict) if long_tail else gamma * verdict.contested
    fits = kept.finish(np.ceil(100 / (1 + gamma) - 1e-9) / 100, fit.theta)
    fits.inlier_fraction[:] = 1 - verdict.contamination
    _conclude(kept, fits, verdict.status * (long_tail | (verdict.status != Status.LONG_TAIL)))
    return Outcome(kept, kept, fits)


def _for_doubts(kept: Model, fit: Climb, verdict: Verdict) -> Array:
    """Return the gamma that gives the least likely row that is kept the say that it has earned."""
    if not np.count_nonzero(doubted := verdict.least_real < policy.AS_GOOD_AS_SURE):
        return np.zeros(len(doubted))
    return np.where(
        doubted, np.nan_to_num(-np.log(verdict.least_real) / kept.depth(fit.theta)), 0.0
    )


def pilot_gamma(model: Model) -> Array:
    """Return the firmest weights that each sample's information pays for."""
    spare = np.maximum(model.events / model.cost - policy.PILOT_SPARE_EVENTS, 0.0)
    gamma = np.maximum(policy.PILOT_GAMMA * np.sqrt(spare), policy.LEAST_GAMMA)
    return np.minimum(gamma, min(policy.MOST_GAMMA, model.most_gamma))


def find_pilot(model: Model) -> tuple[Climb, Array]:
    """Return a firm fit to each sample, or its start if none is sound, and the fit's gamma."""
    start, gamma = model.start(), pilot_gamma(model)
    fit, firmest = model.climb(gamma, start), gamma.copy()
    for share in policy.MILDER_PILOTS:
        again = np.flatnonzero(~fit.sound)
        gamma[again] = share * firmest[again]
        if not again.size:
            break
        starts = start if len(gamma) == 1 else start[:, again]
        fit = fit.updated(again, model.take(again).climb(gamma[again], starts))
    return fit, gamma


def search(model: Model, *, long_tail: bool = True) -> tuple[Climb, Array, Verdict]:
    """Return the fit by which the rows were judged, the pilot's gamma, and the verdict."""
    rough, how = model.rough, Slack(widen=not model.has_scale)
    fit, gamma = find_pilot(rough)
    verdict = _judge(rough, fit, how, long_tail)
    if model.flexible and long_tail and (some := np.flatnonzero(verdict.has_suspects)).size:
        verdict.put(some, _make_room(rough.take(some), fit.take(some), verdict.take(some)))
    going = verdict.contested | model.has_suspects
    for _ in range(model.rounds * long_tail):
        if (some := np.flatnonzero(going)).size == 0:
            break
        part, before = rough.take(some), verdict.take(some)
        kept = part.keeping(fit.take(some), before.sure).with_unheard()
        plain = kept.climb(0.0 * some, fit.theta[:, some])
        # A long tail widens the plain fit, so its bulk has narrow scores.
        how = Slack(widen=True, narrow=True, least=np.sqrt(kept.dispersion(plain)))
        after = _judge(part, plain, how, long_tail)
        fit = fit.updated(some[plain.sound], plain.take(np.flatnonzero(plain.sound)))
        verdict.put(some[plain.sound], after.take(plain.sound))
        changed = np.abs(after.contamination - before.contamination) * part.df >= 0.5
        going[some] = plain.sound & changed & (after.contested | model.has_suspects)
    if not rough.is_subsample:
        return fit, gamma, verdict
    dense = (np.abs(verdict.cuts) < policy.DENSE_WITHIN).any()
    if verdict.contested.any() and (dense or model.events.max() < policy.REFITTED_UP_TO):
        # Where the cut runs through the rows, it must not depend on which were drawn.
        rows = model.keeping(fit, verdict.cuts) if how.narrow else model
        whole = rows.climb(gamma * (not how.narrow), fit.theta)
        fit = whole if whole.sound.all() else fit
    return fit, gamma, _judge(model, fit, how, long_tail)


def _judge(model: Model, fit: Climb, how: Slack, long_tail: bool) -> Verdict:
    """Junk is a minority of the rows that tell anything, unless it lies past a gap."""
    scores = model.scores(fit)
    verdict = judge(scores, model.df, how, long_tail=long_tail)
    suspects = verdict.near_share * scores.n
    too_many = suspects > policy.LEAST_INLIERS * model.events * (1 - verdict.far_share)
    return verdict.acquitting(too_many) if np.count_nonzero(too_many) else verdict


def _make_room(model: Model, fit: Climb, verdict: Verdict) -> Verdict:
    """Keep the suspects wherever the plain fit holds them at little cost to the other rows."""
    plain = np.zeros(len(fit.sound))
    narrow, wide = (model.keeping(fit, cuts) for cuts in (verdict.cuts, verdict.far))
    without, within = (rows.climb(plain, fit.theta) for rows in (narrow, wide))
    deviance = 2 * (narrow.log_likelihood(without.theta) - narrow.log_likelihood(within.theta))
    second = judge(scores := wide.scores(within), model.df)
    expected = 2 * scores.n * scipy_special().ndtr(-np.abs(scores.values).max(axis=1))
    deviance -= 2 * np.log(np.minimum(expected, 1.0))
    # Kolmogorov's test would not notice fewer rows, wherever they lay.
    noticed = np.maximum(policy.KOLMOGOROV * np.sqrt(scores.n), policy.POPULATION_ROWS)
    many = verdict.near_share * scores.n >= noticed
    described = many & (scores.kolmogorov() < policy.KOLMOGOROV)
    fits = within.sound & ~second.contested & (second.contamination == 0)
    return verdict.acquitting(fits & (described | ~(deviance > policy.AFFORDABLE_DEVIANCE)))


def _as_given(model: M) -> Outcome[M]:
    """Fit all the rows with the tuning that was asked for. Its outliers are the family's."""
    fits = model.finish(None, None)
    fit = model.reference(fits)
    verdict = judge(model.scores(fit), model.df, Slack(widen=not model.has_scale), long_tail=False)
    judged = model.keeping(fit, verdict.cuts)
    many = verdict.near_share * model.events >= policy.POPULATION_ROWS
    lost_tail = many & (verdict.status == Status.LONG_TAIL) & model.method.resists
    _conclude(judged, fits, Status.TAIL_SET_ASIDE * lost_tail)
    return Outcome(model, judged, fits)


def _conclude(judged: Model, fits: Estimates, status: Array) -> None:
    if judged.limits is not None:
        fits.limits[:] = judged.limits
    np.copyto(fits.status, status, where=fits.status == int(Status.OK), casting="unsafe")
    judged.check(fits)
