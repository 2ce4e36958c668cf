"""Scatter that differs between parts of the design, which firm weights would take for junk."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.products import cross
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.basis import Frame
from steadyfit.regression.design import Block
from steadyfit.regression.objective import Glm
from steadyfit.regression.scores import normal_scores

# Residuals up to this score are ordinary; their typical size may vary by this factor.
_SHOULDER, _UNEQUAL_FROM = 4.0, 1.7
# A part is noisy if this share of its rows lies beyond one of these scores on each side.
_EACH_SIDE, _CUTS = 0.19, (1.5, 3.0)
_CHANCE, _LEAST_RATE, _LEAST_ROWS = 2e-3, 0.01, 5
_ENDS = (0.04, 0.1, 0.25)
# The power to use, if the pooled scatter were that of the noisiest part.
_POWER = 0.1


class Unequal(NamedTuple):
    power: float  # at which the noisiest rows keep their say
    most_widening: float  # of the fit's sd that those rows could explain


def find_unequal(glm: Glm, frame: Frame, probe: Block, theta: Array) -> Unequal | None:
    """Return what the scatter calls for; None if it is even."""
    if not (glm.weighting.response.shifts and glm.weighting.response.dispersion):
        return None
    # Far rows that are off the fit are bad leverage points, however they scatter.
    near = probe.take(~frame.is_far_out(probe.x))
    if near.size < 2 * _LEAST_ROWS:
        return None
    scores = np.nan_to_num(normal_scores(glm, theta, near)).clip(-1e9, 1e9)
    if noisy := _noisy_parts(near.x, scores):
        power = _POWER * min(share + (1 - share) / sd**2 for share, sd in noisy)
        # A part's sd is a rough and low guess, so the bound is generous.
        excess = sum(share * (sd**2 - 1) for share, sd in noisy)
        return Unequal(power, 1.15 * float(np.sqrt(1 + 3 * excess)))
    return Unequal(_POWER, np.inf) if _has_trend(glm, near, scores) else None


def _has_trend(glm: Glm, rows: Block, scores: Array) -> bool:
    """Return whether the size of the ordinary residuals clearly depends on the predictors."""
    # Sizes up to the shoulder are compared, so junk that gathers in one place plays no part.
    near = np.flatnonzero(np.abs(scores) < _SHOULDER)
    if len(near) < 10 * glm.size:
        return False
    sizes, z = np.minimum(np.abs(scores[near]), 2.5), glm.basis.whitened(rows.take(near))
    centred = sizes - sizes.mean()
    fitted = np.linalg.pinv(cross(z, z), hermitian=True) @ cross(z, centred[None])[:, 0] @ z
    chance = scipy_special().chdtrc(glm.width, len(near) * (fitted @ fitted) / (centred @ centred))
    least, most = sizes.mean() + np.quantile(fitted, [0.02, 0.98])
    return bool(chance < 1e-4 and most > _UNEQUAL_FROM * least)


def _noisy_parts(x: Array, scores: Array) -> list[tuple[float, float]]:
    """Return the share of the rows, and the scores' sd, of each part that spills out both ways.

    Junk that gathers in a level, or at one end of a predictor, lies mostly to one side.
    """
    parts = [part for part in _parts(x) if _LEAST_ROWS <= len(part[0]) <= len(scores) - _LEAST_ROWS]
    found = []
    for rows, is_level in parts:
        # A firm fit may have put a level's own coefficient on any few of its rows.
        own = scores[rows]
        own = own - np.sort(own)[len(own) // 2] if is_level else own
        if any(_spill_chance(own, scores, rows, cut) * len(parts) < _CHANCE for cut in _CUTS):
            low, high = np.quantile(own, [_EACH_SIDE, 1 - _EACH_SIDE])
            sd = min(-low, high) / -scipy_special().ndtri(_EACH_SIDE)
            found.append((len(rows) / len(scores), max(float(sd), 1.0)))
    return found


def _spill_chance(own: Array, scores: Array, rows: Array, cut: float) -> float:
    """Return the chance of so many rows beyond the cut on both sides, at the other rows' rate."""
    count = min(np.count_nonzero(own > cut), np.count_nonzero(own < -cut))
    if count < max(_EACH_SIDE * len(own), 2):
        return 1.0
    special, others = scipy_special(), np.delete(scores, rows)
    rates = np.array([np.mean(others > cut), np.mean(others < -cut)])
    least = max(special.ndtr(-cut), _LEAST_RATE)
    return float(special.bdtrc(count - 1, len(own), np.maximum(rates, least)).prod())


def _parts(x: Array) -> Iterator[tuple[Array, bool]]:
    """Yield the rows of each level and of each predictor's ends, and whether they are a level."""
    count = x.shape[1]
    taken, dummies = np.zeros(count, dtype=bool), 0
    for column in x:
        ordered = np.sort(column)
        lowest, highest = column == ordered[0], column == ordered[-1]
        if ordered[0] == ordered[-1]:
            continue
        if not (lowest | highest).all():
            for size in {max(int(share * count), 2 * _LEAST_ROWS) for share in _ENDS}:
                yield np.flatnonzero(column <= ordered[size - 1]), False
                yield np.flatnonzero(column >= ordered[-size]), False
            continue
        yield np.flatnonzero(highest), True
        # A factor's dummies come in a run and never overlap; its first level has none of them.
        if (taken & highest).any() or taken.all():
            yield np.flatnonzero(~taken), True
            taken = np.zeros(count, dtype=bool)
        taken, dummies = taken | highest, dummies + 1
    if dummies:
        yield np.flatnonzero(~taken), True
