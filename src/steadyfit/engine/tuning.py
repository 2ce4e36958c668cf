"""The default q for the fits of one variable; ``path`` explains the rule."""

import functools
from typing import NamedTuple

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.bulk_fit import bulk_fit
from steadyfit.engine.intervals import summable
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective
from steadyfit.engine.path import (
    Q_LEVELS,
    Path,
    first_level,
    fit_levels,
    is_sound,
    level_of,
    variances,
)
from steadyfit.families.base import LONG_TAIL_BELOW
from steadyfit.families.bulk import PROBABILITIES
from steadyfit.numerics import Array

_STEPS = 3
# A tail parameter is hard to guess, and a kink is slow to reach.
_SHAPE_STEPS = 10
# A milder pilot is the first for this many times fewer rows; it agrees within this in probability,
# and within noise.
_MILDER, _AGREEMENT, _NOISE = 12, 0.07, 0.4
_TAIL_SHARE, _TAIL_ROWS = 0.04, 12
_KOLMOGOROV, _MILD_POWER = 0.9, 0.2
# A fit accounts for at least this share of the uncensored rows, and not for far more than all rows.
_LEAST_UNCENSORED, _MOST_SHARE = 0.15, 1.08
# A censored row does little to keep a fit from collapsing.
_CENSORED_DISCOUNT = 0.8


class Choice(NamedTuple):
    """Each sample's level of q, and a rough fit there."""

    level: Array
    theta: Array
    share: Array
    robust_share: Array  # see ``doubts``


def choose_q(model: Model, data: Prepared, start: Array) -> Choice:
    family, batch = model.family, data.batch
    censored = 0 if data.spans is None else np.vecdot(data.spans.counts, data.spans.is_open)
    first = first_level(batch.n - _CENSORED_DISCOUNT * censored)
    if family.most_power < np.inf:
        first = np.maximum(first, level_of(family.most_power))
    top, samples = first.min(), np.arange(len(batch))
    shape = (len(Q_LEVELS) - top, len(batch))
    objective = functools.partial(LqObjective, model, summable(family, data))
    steps = _STEPS if model.smooth and not family.bounds else _SHAPE_STEPS
    fits = fit_levels(objective, start, first, batch.n, steps)
    sound, theta = is_sound(fits).reshape(shape), fits.theta.reshape(-1, *shape)
    share = fits.local.share.reshape(shape)
    if family.bounds or data.spans is not None:
        sound = _without_spikes(sound, share, censored / batch.n, free_tail=bool(family.bounds))
        fits.converged[:] &= sound.ravel()
    found = sound.any(axis=0)
    origin = np.where(found, theta[:, sound.argmax(axis=0), samples], start)

    metric = model.information(origin, compiled=batch.compiled)
    position = model.steps_between(origin[:, None], theta)
    path = Path(position, variances(fits, metric, shape), share, metric, batch.n)
    if family.bounds:
        path = _without_short_tails(model, data, path, theta, top)

    def bulk_position(level: Array) -> Array:
        return model.steps_between(origin, bulk_fit(model, data, theta[:, level, samples]))

    # With no sound fit at all, the most robust is left to fail in the open.
    level = np.where(found, path.choose(bulk_position), first - top)
    if family.bounds:
        bearable = family.bearable_power(theta[:, level, samples])
        most = np.where(bearable < LONG_TAIL_BELOW, bearable, np.inf)
        milder = np.maximum(level_of(most) - top, level)
        # A milder fit that regains many rows has gone over to the junk.
        stays = share[milder, samples] < share[level, samples] + _TAIL_SHARE
        level = np.where(found & sound[milder, samples] & stays, milder, level)
    # The plain fit accounts for every row by definition, so it cannot vouch for itself.
    robust_share = np.fmin.reduce(share, initial=1.0).clip(0.01) * sound[:-1].any(axis=0)
    chosen = np.where(found, theta[:, level, samples], start)
    return Choice(top + level, chosen, np.where(found, share[level, samples], 1.0), robust_share)


def _without_spikes(sound: Array, share: Array, censored: Array, *, free_tail: bool) -> Array:
    """Drop fits that have shrunk onto a few rows or the censored ones, if a robust one is left."""
    plausible = sound & (share > censored + _LEAST_UNCENSORED * (1 - censored))
    if free_tail:
        plausible &= share < _MOST_SHARE
    return np.where(plausible[:-1].any(axis=0), plausible, sound)


def _without_short_tails(model: Model, data: Prepared, path: Path, theta: Array, top: int) -> Path:
    """Drop the most robust fits where a milder one will do: to them, tails look too light."""
    batch, family = data.batch, model.family
    sound, samples = np.isfinite(path.variance), np.arange(len(batch))
    pilot, noise = sound.argmax(axis=0), 1 / np.sqrt(batch.n)
    levels = np.arange(len(sound))[:, None]
    milder, mild = (
        np.maximum((sound & (levels >= level - top)).argmax(axis=0), pilot)
        for level in (first_level(batch.n / _MILDER), level_of(_MILD_POWER))
    )
    first_cdf, milder_cdf = (
        family.cdf(batch.quantiles, theta[:, level, samples, None]) for level in (pilot, milder)
    )
    agrees = np.abs(first_cdf - milder_cdf).max(axis=1) < _AGREEMENT + _NOISE * noise
    # Cutting a real tail short gives up only a few rows.
    regained = path.share[milder, samples] - path.share[pilot, samples]
    agrees &= regained < _TAIL_SHARE + _TAIL_ROWS / batch.n
    if data.spans is None:
        # Nor are the firmest fits needed where a mild one passes Kolmogorov's test on all the rows.
        below, above = family.tails(batch.quantiles, theta[:, mild, samples, None])
        misfit = np.maximum(PROBABILITIES - below, 1 - above - PROBABILITIES).max(axis=1)
        agrees |= misfit < np.minimum(_KOLMOGOROV * noise, _AGREEMENT)
    sound &= ~agrees | (levels >= milder)
    # A fit on a bound is no news if one close by, which sees more of the tails, has left it.
    inside = sound & (model.bound_reached(theta.reshape(len(theta), -1)) < 0).reshape(sound.shape)
    close = inside & path.is_close(path.distances(path.position[:, pilot, samples]))
    sound &= inside | ~np.logical_or.accumulate(close[::-1])[::-1]
    return path._replace(variance=np.where(sound, path.variance, np.inf))
