"""The derivatives of a numeric family's log density, by differences."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.families.differenced import stencil
from steadyfit.families.remembered import remembered
from steadyfit.families.support import UNBOUNDED
from steadyfit.numerics import Array
from steadyfit.numerics.power_sums import Terms

if TYPE_CHECKING:
    from steadyfit.families.generic.numeric import NumericFamily

# In units: long enough to outweigh rounding in a second difference.
_DIFFERENCE = 5e-4
# In spreads: the width over which the pull of a moving end is spread out.
END_WIDTH = 0.05


@remembered
def with_stencil(family: "NumericFamily", theta: Array) -> Array:
    """Return the constants from which ``terms`` can take differences."""
    head, units = [family.log_norm(theta)], family.units(theta)
    # Steps that theta can represent exactly keep the differences true at a large offset.
    steps = (theta + np.maximum(_DIFFERENCE * units, np.abs(np.spacing(theta)))) - theta
    nudges = np.eye(len(theta))[:, family.free] @ stencil(len(family.free))[0]
    moves = nudges.reshape(*nudges.shape, *[1] * (theta.ndim - 1)) * steps[:, None]
    points = family.point(theta[:, None] + moves)
    head += [*family.open_ends(theta), *(steps / units)]
    return np.concatenate([np.array(head), points.reshape(-1, *theta.shape[1:])])


@np.errstate(all="ignore")
def terms(family: "NumericFamily", y: Any, constants: Any) -> Terms:
    size, width, free = len(family.parameters), len(family.shape_names) + 3, family.free
    pairs = list(itertools.combinations_with_replacement(range(size), 2))
    score: list[Any] = [0.0] * size
    if len(constants) <= width + 2:
        kernel = family.log_at(y, constants[1 : width + 1]) - constants[0]
        return np.minimum(kernel, family.layout.ceiling), tuple(score), (0.0,) * len(pairs)
    count, entries = stencil(len(free))[0].shape[1], constants.shape[1:]
    open_ends, steps = constants[1:3] > 0, constants[3 : 3 + size]
    points = constants[3 + size :][: width * count]
    points = points.reshape(width, count, *[1] * (np.ndim(y) - len(entries)), *entries)
    logs = np.minimum(family.log_at(y, points) - constants[0], family.layout.ceiling)
    up, down = (logs[1:] - logs[0]).reshape(2, -1, *logs.shape[1:])
    bends, up, down = up + down, up[: len(free)], down[: len(free)]
    slopes = 0.5 * (up - down)
    if not np.isfinite(slopes).all():
        # Beside an end of the support, only one side has a density.
        one_sided = np.where(np.isfinite(up), up, -down)
        slopes = _finite(np.where(np.isfinite(slopes), slopes, one_sided))
    if open_ends.any():
        slopes = slopes + _pull_of_ends(family, y, points, open_ends, np.exp(-constants[0]))
    second, score = {}, [np.zeros(logs.shape[1:])] * size
    for place, row in enumerate(free):
        score[row] = slopes[place] / steps[row]
        second[row, row] = bends[place]
    for place, (a, b) in enumerate(itertools.combinations(range(len(free)), 2), len(free)):
        second[free[a], free[b]] = 0.5 * (bends[place] - bends[a] - bends[b])
    jagged, negative_hessian = open_ends.any(axis=0) | family.law.kinked, []
    for i, j in pairs:
        bend = _finite(second[i, j] / -(steps[i] * steps[j])) if (i, j) in second else 0.0
        # At a corner the second derivative is a spike; this has the same mean.
        negative_hessian.append(
            np.where(jagged, score[i] * score[j], bend) if jagged.any() else bend
        )
    return logs[0], tuple(score), tuple(negative_hessian)


def _pull_of_ends(
    family: "NumericFamily", y: Array, points: Array, open_ends: Array, spread: Array
) -> Array:
    """Return the part of the score that is a spike at a moving end, spread out a little."""
    ends, count = family.law.ends(points[:-3]), len(family.free)
    pull, width = np.zeros(()), END_WIDTH * spread
    for end, is_open, side in zip(ends, open_ends, (-1, 1), strict=True):
        at = family.layout.working(end, points[-3], points[-2])
        shift = 0.5 * (at[1:][:count] - at[len(at) // 2 + 1 :][:count])
        spike = side * shift / width * np.exp(-np.abs(y - at[0]) / width)
        pull = pull + np.where(is_open, _finite(spike), 0.0)
    return pull


def units(family: "NumericFamily", theta: Array) -> Array:
    """Return the change in each row of theta that moves the log density by about 1."""
    first, middle, third = family.quartiles(theta)
    probes = np.array([first, 0.7 * middle + 0.3 * third, third])[:, None]
    probes = np.round(probes) if family.law.discrete else probes
    # A parameter without a link is in the units of the data, whatever those are.
    open_ended = np.array([link == UNBOUNDED for link in family.parameters.values()])[:, None]
    units, own = np.where(open_ended, third - first, 1.0), np.eye(len(theta))[:, :, None]
    most = np.where(open_ended, np.inf, 1.0)
    if family.placement.loc in family.parameters:
        most[list(family.parameters).index(family.placement.loc)] = 0.0
        most = np.where(most > 0, most, units)
    base = family.log_at(probes, family.point(theta[:, None]))
    pending = np.zeros(theta.shape, dtype=bool)
    pending[family.free] = True
    for _ in range(60):
        moved = family.log_at(probes, family.point(theta[:, None] + 1e-2 * own * units))
        change = np.abs(moved - base).max(axis=0, where=np.isfinite(base), initial=0.0) / 1e-2
        better = np.minimum(units / change.clip(1e-2, 1e2), most)
        # A step that left the family's range is never tried again.
        most = np.where(change == np.inf, better, most)
        before, units = units, np.where(pending & np.isfinite(better + first), better, units)
        pending &= np.abs(np.log(units / before)) > 3
        if not pending.any():
            break
    return units


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0.0)
