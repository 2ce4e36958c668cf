"""The ranges of values that a mixture takes for junk, though they lie among its components."""

import numpy as np

from steadyfit.models.mixture.fitted import FittedMixture
from steadyfit.numerics import Array

_POINTS, _HALVINGS = 1025, 64


def junk_ranges(core: FittedMixture, limits: Array) -> Array:
    """Return the first and the last value of each such range within the limits."""
    family, flags = core.spec.family, core.sieve.flags
    shares = np.linspace(0, 1, _POINTS)[1:-1]
    known = np.r_[
        core.cells.x, family.ppf(shares, core.estimates.theta), core.sieve.draft.at, limits
    ]
    known = known[np.isfinite(known)].clip(*limits)
    tidy = np.round if family.support.discrete else np.asarray
    x = np.unique(tidy(np.r_[known, np.linspace(known.min(), known.max(), _POINTS)]))
    junk = np.r_[False, flags(x), False]
    first, last = np.flatnonzero(junk[1:] > junk[:-1]), np.flatnonzero(junk[1:] < junk[:-1]) - 1
    inside, outside = x[np.r_[first, last]], x[np.r_[first - 1, last + 1].clip(0, len(x) - 1)]
    for _ in range(_HALVINGS * bool(len(first))):
        middle = tidy(inside / 2 + outside / 2)
        is_junk = flags(middle)
        inside, outside = np.where(is_junk, middle, inside), np.where(is_junk, outside, middle)
    return inside.reshape(2, -1)
