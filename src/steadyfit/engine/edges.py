"""A parameter at which the density jumps from 0, such as a Pareto's minimum.

The objective is a sawtooth in it, so it is placed on a data value and Newton's method holds it.
"""

import functools

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.model import Model
from steadyfit.numerics import Array

_POWER = 0.5
# The lowest value wins unless leaving it out gains the weight of this many rows.
_LEAST_GAIN = 4.0


def place_edge(model: Model, theta: Array, data: Prepared, *, robust: bool) -> Array:
    """Return ``theta`` with the edge on the lowest value; if ``robust``, the lowest of the bulk."""
    row = model.edge
    if row is None:
        return theta
    values, samples = data.batch.values, np.arange(len(data.batch))
    place = np.zeros(len(samples), dtype=np.intp)
    if robust:
        # Each candidate's objective is the sum of the weights of the rows from it on.
        decay = _POWER * (values - theta[row, :, None]) / model.family.units(theta)[row, :, None]
        logs = (np.log(data.batch.weights) - decay)[:, ::-1]
        totals = np.exp(np.logaddexp.accumulate(logs, axis=1)[:, ::-1] + decay)
        place = (totals >= totals.max(axis=1, keepdims=True) - _LEAST_GAIN).argmax(axis=1)
    placed = theta.copy()
    placed[row] = values[samples, place]
    if data.spans is not None:
        # The lowest interval of the bulk lies wholly above the edge.
        ends = np.where(data.spans.high >= placed[row, :, None], data.spans.low, np.inf)
        placed[row] = np.minimum(
            placed[row], ends.min(axis=1, where=ends > -np.inf, initial=np.inf)
        )
    if data.exact is not None:
        # A summary's values lie inside their bins, so the rows have the last word.
        chosen, after = values[0, place[0]], values[0, min(place[0] + 1, values.shape[1] - 1)]
        floor = 2 * chosen - after if place[0] else -np.inf
        placed[row] = data.exact.total(functools.partial(_least_above, floor), np.minimum)
    return placed


def _least_above(floor: float, y: Array) -> Array:
    return y.min(where=y > floor, initial=np.inf, keepdims=True)


def set_edge_variance(model: Model, cov: Array, n: Array) -> None:
    """The lowest of n values overshoots the edge by an exponential amount, of mean 1/n units."""
    if model.edge is not None:
        place = model.free.searchsorted(model.edge)
        cov[place] = cov[:, place] = 0.0
        cov[place, place] = 2 / n**2
