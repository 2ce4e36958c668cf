"""A start for the plain fit of one small sample, so near that the solver has only to confirm it.

Such a fit costs its number of NumPy calls. A bare step makes a quarter as many as the solver's,
which also watches the value, the radius and the sampling variance of a whole batch.
"""

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics import Array

_STEPS, _LONGEST = 6, 0.6
# The step after one this short is within the solver's tolerance.
_LAST = 4e-3


def nearly_plain(spec: Spec, batch: Batch, start: Array) -> Array:
    """Return where Newton's steps lead, or ``start`` if they need any of the solver's care."""
    if len(batch) > 1 or spec.fixed or spec.size > 2 or not spec.is_regular:
        return start
    family, y, counts, theta = spec.family, batch.values[0], batch.weights[0], start[:, 0]
    table = np.empty((spec.size * (spec.size + 3) // 2, len(y)))
    for _ in range(_STEPS):
        _, score, negative_hessian = family.terms(y, family.constants(theta))
        for row, term in enumerate(score + negative_hessian):
            table[row] = term
        sums = (table @ counts).tolist()
        # A family with one parameter has an idle second.
        u, v, a, b, c = sums if spec.size == 2 else (sums[0], 0.0, sums[1], 0.0, 1.0)
        if not (a > 0 and (determinant := a * c - b * b) > 0):
            break
        step = (c * u - b * v) / determinant, (a * v - b * u) / determinant
        if not (length := abs(step[0]) + abs(step[1])) < _LONGEST:
            break
        theta = theta + family.units(theta[:, None])[:, 0] * step[: spec.size]
        if length < _LAST:
            return theta[:, None]
    return start
