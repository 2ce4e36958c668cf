"""EM taken to its end, with Anderson's acceleration where it creeps.

Where components overlap, each step gains a little of what is left. A leap goes to the mixture of
recent steps' sums that would have moved least, and stands only if the likelihood has risen.
"""

from collections.abc import Callable

import numpy as np

from steadyfit.models.mixture.em import Normals
from steadyfit.numerics import Array

_STEPS, _PLAIN_STEPS, _MEMORY = 500, 4, 15
# The ridge on the mixing, as a share of the last step's squares, and how a leap's fate moves it.
_FIRST_RIDGE, _EASED, _STIFFENED = 1e-2, 0.4, 20.0


def converge(
    expect: Callable[[Normals], tuple[Array, float]],
    maximise: Callable[[Array], Normals],
    start: Normals,
    tolerance: float,
    *,
    leap: bool,
) -> tuple[Normals, float]:
    """Return the mixture at which a step gains less than ``tolerance``, and the value before it."""
    (sums, value), ridge = expect(start), _FIRST_RIDGE
    targets: list[Array] = []
    steps: list[Array] = []
    for taken in range(1, _STEPS):
        origin, before, found = sums, value, None
        if leap and taken > _PLAIN_STEPS:
            origin = _mixed(targets, steps, ridge)
            # Near a saddle the steps grow, and the mixing points back to it.
            if (origin - sums) @ steps[-1] < 0:
                origin = 2 * sums - origin
            found = expect(normals) if _is_mixture(normals := maximise(origin)) else None
            if found is not None and not found[1] > value + tolerance:
                found = None
            ridge *= _STIFFENED if found is None else _EASED
        if found is None:
            origin, found = sums, expect(maximise(sums))
        sums, value = found
        if not abs(value - before) > tolerance:
            break
        targets, steps = [*targets[-_MEMORY:], sums], [*steps[-_MEMORY:], sums - origin]
    return maximise(sums), value


def _mixed(targets: list[Array], steps: list[Array], ridge: float) -> Array:
    # The sums of a wide component must not drown those of the others.
    scaled = np.array(steps) / np.sqrt(1 + np.abs(targets[-1]))
    changes, last = np.diff(scaled, axis=0), scaled[-1]
    products = changes @ changes.T + ridge * (last @ last) * np.eye(len(changes))
    return targets[-1] - np.linalg.lstsq(products, changes @ last)[0] @ np.diff(targets, axis=0)


def _is_mixture(normals: Normals) -> bool:
    if not (normals.shares.min() > 0 and normals.scatter >= 0):
        return False
    return bool(np.linalg.eigvalsh(normals.covariances).min() > 0)
