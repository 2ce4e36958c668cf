"""Robust starts for any law: many members are tried on the sample's quantiles."""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from steadyfit.families.bulk import PROBABILITIES, shortest_half
from steadyfit.families.generic.ranges import SIGNED
from steadyfit.families.support import UNBOUNDED
from steadyfit.numerics import Array

if TYPE_CHECKING:
    from steadyfit.families.generic.numeric import NumericFamily

_MOST_SEEDS = 250
_RIVALS = 2
_GAMMA = 0.5
# Values of a linked shape, the most usual first; none is special, as 0 and 1 often are.
_LADDER = (0.7, -0.6, 1.7, 0.1, 2.9, -1.6, 4.2, -2.8)
_SIGNED_LADDER = (0.15, -0.15, 0.8, -0.8, 1.7, -1.7, 2.6, -2.6)
# The share of junk below and above the bulk that each match of quartiles assumes.
_JUNK = np.array([(0, 0), (0, 0.1), (0.1, 0), (0, 0.25), (0.25, 0), (0, 0.4), (0.4, 0)])


def seeds(family: "NumericFamily", landmarks: Array) -> Array:
    """Return thetas that spread over the shapes; ``landmarks`` are sizes seen in the data."""
    shapes = [key for key in family.shape_names if key not in family.known]
    rungs = (8, 8, 8, 6, 4)[len(shapes)] if len(shapes) < 5 else 3
    options = []
    for key, link in family.parameters.items():
        if key in family.known:
            options.append([float(link.forward(np.array(family.known[key])))])
        elif key in shapes:
            ladder = _SIGNED_LADDER if link in (SIGNED, UNBOUNDED) else _LADDER
            seen = link.forward(landmarks)
            options.append([*ladder[:rungs], *np.unique(seen[np.isfinite(seen)])])
        else:
            options.append([0.0])
    if math.prod(map(len, options)) <= _MOST_SEEDS:
        return np.array(list(itertools.product(*options))).T
    generator = np.random.default_rng(0)
    return np.array([generator.choice(values, 2 * _MOST_SEEDS) for values in options])


def candidates(family: "NumericFamily", quantiles: Array) -> Array:
    """Return thetas to try; the last axis runs over forms, the one before over their places."""
    stretched = family.placement.scale not in family.known
    shapes = seeds(family, np.empty(0) if stretched else _landmarks(family, quantiles))
    return _placed(family, shapes, quantiles)


def best(family: "NumericFamily", quantiles: Array) -> Array:
    """Return rival starts, one a row. The last allows every value, for a plain likelihood."""
    table = family.candidates(quantiles)
    forms, tried = table.shape[2], table.reshape(len(table), -1)
    points = np.round(quantiles) if family.law.discrete else quantiles
    kernel = family.log_kernel(points, table[..., None]).reshape(-1, len(points))
    log_norm = family.log_norm(table).ravel()
    values, weights = family.nodes(table[:, 0], np.zeros(forms))
    own = family.log_kernel(values, table[:, 0, :, None])
    # Shifting and stretching leaves the kernel's own average as it is.
    log_mass = np.resize(np.log(np.vecdot(np.exp(_GAMMA * own), weights)), len(log_norm))
    robust = np.log(np.exp(_GAMMA * kernel[:, 1:-1]).mean(axis=1)) / _GAMMA
    robust = np.fmax(robust + (log_norm - log_mass) / (1 + _GAMMA), -np.inf)
    plain = np.fmax(kernel.mean(axis=1) + log_norm, -np.inf)

    by_shape = robust.reshape(-1, forms)
    order = np.resize(np.argsort(-by_shape.max(axis=0), kind="stable"), _RIVALS)
    chosen = [*(by_shape.argmax(axis=0)[order] * forms + order), plain.argmax()]
    if family.moving_end:
        # No search finds its way from a far end to one that cuts the bulk, so both kinds start.
        cuts = family.open_ends(tried).sum(axis=0)
        chosen.insert(_RIVALS, np.where(cuts != cuts[chosen[0]], robust, -np.inf).argmax())
    starts = tried[:, chosen].T
    if family.start:
        given = starts[0].copy()
        for row, (key, link) in enumerate(family.parameters.items()):
            if key in family.start and np.isfinite(at := link.forward(np.array(family.start[key]))):
                given[row] = at
        starts = np.insert(starts, _RIVALS, given, axis=0)
    return starts


def _landmarks(family: "NumericFamily", quantiles: Array) -> Array:
    x = family.support.from_working(quantiles)
    sizes = [1.0]
    for values in (x, quantiles):
        centre, spread = (float(part[0]) for part in shortest_half(values[None]))
        sizes += [centre, 1.5 * spread]
    middle, spread = np.float64(sizes[1]), np.float64(sizes[2])
    return np.array([*sizes, 1 / middle, 1 / spread, 0.9 * x[0], 1.1 * x[-5], 1.1 * x[-1]])


def _placed(family: "NumericFamily", shapes: Array, quantiles: Array) -> Array:
    """Return each seed several times, shifted and stretched onto a part of the sample."""
    names, place = list(family.parameters), family.placement
    shifts, stretches = (key not in family.known for key in place.names)
    if not (shifts or stretches):
        return shapes[:, None]
    table, rows, _, _ = family.locate(shapes)
    inner = _JUNK[:, :1] + (1 - _JUNK.sum(axis=1, keepdims=True)) * np.array([0.2, 0.8])
    censoring = np.interp(inner, PROBABILITIES, quantiles)
    if (censoring[:, 0] == censoring[:, 1]).any():
        censoring += shortest_half(quantiles[None])[1] * np.array([-0.5, 0.5])
    low, high = np.vstack([censoring, quantiles[[0, -1]], quantiles[[0, -1]]]).T[:, :, None]
    ends = table.rough_quantiles(np.array([0.2, 0.8, 0.002, 0.998, 0.1, 0.9]))[:, rows]
    first = ends[[0] * len(_JUNK) + [2, 4]]
    last = ends[[1] * len(_JUNK) + [3, 5]]
    loc, scale = family.known.get(place.loc), family.known.get(place.scale)
    if family.layout.kind == "half-line":
        stretch = np.exp(0.5 * (low + high)) / np.sqrt(first * last)
        stretch[-2:] = np.exp([low[-2], high[-1]]) / np.array([first[-2], last[-1]])
    elif shifts:
        stretch = (high - low) / (last - first) if scale is None else scale + 0 * first
    else:
        reach = np.abs(high - loc) + np.abs(low - loc)
        stretch = reach / (np.abs(first) + np.abs(last))
    placed = np.repeat(shapes[:, None], len(first), axis=1)
    if stretches:
        placed[names.index(place.scale)] = np.log(stretch)
    if shifts:
        shift = 0.5 * (low + high - stretch * (first + last))
        shift[-2] = low[-2] - (stretch * first)[-2]
        placed[names.index(place.loc)] = shift
    return placed
