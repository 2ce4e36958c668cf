"""The normal scores of one variable's rows."""

import numpy as np

from steadyfit import policy
from steadyfit.data.sample import Prepared
from steadyfit.families.base import Family
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special

_SIDES = np.array([-1.0, 1.0])[:, None, None]


def row_scores(
    family: Family, data: Prepared, theta: Array, events: Array
) -> tuple[Array, Array | None]:
    """Return the low and high score of each of ``data.points``; no high ones if all are exact."""
    censoring, at = data.intervals(family.support), theta[:, :, None]
    if family.support.discrete:
        if censoring is None:
            return family.count_scores(data.batch.values, at)
        low = family.count_scores(np.nan_to_num(censoring.low + 0.5, neginf=0.0).clip(0), at)[0]
        high = family.count_scores(np.nan_to_num(censoring.high - 0.5, posinf=0.0), at)[1]
    elif censoring is None:
        return continuous_scores(family, data.batch.values, theta, events), None
    else:
        low, high = (
            continuous_scores(family, y, theta, events) for y in (censoring.low, censoring.high)
        )
    return np.where(censoring.low == -np.inf, -np.inf, low), np.where(
        censoring.high == np.inf, np.inf, high
    )


def continuous_scores(family: Family, y: Array, theta: Array, events: Array) -> Array:
    scores = family.normal_scores(y, theta[:, :, None])
    if not (family.moving_end or family.threshold_parameter):
        return scores
    # A fitted end is a guess, and a row just past it is not infinitely far out. Beyond the last
    # few rows, scores grow no faster than they did on the way there.
    special = scipy_special()
    last = np.maximum(-special.ndtri(np.minimum(policy.ROWS_IN_TAIL / events, 0.5)), 1.0)
    tails = special.ndtr(-np.array([last - 1, last]))
    inner, outer = np.array([family.ppf(tails, theta), family.isf(tails, theta)]).swapaxes(0, 1)
    beyond = (y - outer[:, :, None]) / (outer - inner)[:, :, None]
    low, high = _SIDES * np.where(beyond > 0, last[:, None] + beyond, np.inf)
    return np.clip(scores, low, high)
