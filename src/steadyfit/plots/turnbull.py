"""The distribution function of censored or binned rows, with no family assumed (Turnbull 1976)."""

import numpy as np

from steadyfit.numerics import Array

_MOST_CUTS, _MOST_STEPS = 400, 2000


def distribution(low: Array, high: Array, counts: Array) -> tuple[Array, Array]:
    """Return values, and the share of rows that is at or below each.

    A row lies above ``low`` and up to ``high``, or at both if they are equal. With right censoring
    alone this is Kaplan and Meier's estimate.
    """
    ends = np.r_[low, high]
    cuts = np.unique(ends[np.isfinite(ends)])
    if len(cuts) > _MOST_CUTS:
        cuts = cuts[np.linspace(0, len(cuts) - 1, _MOST_CUTS).round().astype(int)]
    # Cell j runs from cut j − 1 to cut j. Rows that cover the same cells are merged.
    cells, last = len(cuts) + 1, np.searchsorted(cuts, high)
    first = np.minimum(np.searchsorted(cuts, low, side="right"), last)
    kinds, kind = np.unique(first * cells + last, return_inverse=True)
    (first, last), shares = np.divmod(kinds, cells), np.bincount(kind, counts) / counts.sum()
    mass = np.full(cells, 1 / cells)
    for _ in range(_MOST_STEPS):
        below = np.r_[0.0, mass.cumsum()]
        pull = shares / np.maximum(below[last + 1] - below[first], 1e-300)
        change = np.bincount(first, pull, cells + 1) - np.bincount(last + 1, pull, cells + 1)
        mass, before = mass * change.cumsum()[:-1].clip(0), mass
        if np.abs(mass - before).sum() < 1e-7:
            break
    return cuts, mass.cumsum()[:-1]
