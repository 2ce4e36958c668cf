"""Where the search begins when rows are intervals."""

from dataclasses import replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.spans import Spans, middle
from steadyfit.engine.intervals import IntervalSamples
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective
from steadyfit.engine.screening import LEAST_SHARE
from steadyfit.engine.solver import Solution, maximise
from steadyfit.engine.starts import plain_fit, robust_start
from steadyfit.families.bulk import shortest_half
from steadyfit.numerics import Array

# With fewer open intervals than this, their finite ends can pass for values.
_FEW_OPEN = 0.2
# In halves of the shortest half: three standard deviations of a normal.
_FENCE = 4.5
_ROUGH = 1e-2


def plain_interval_fit(model: Model, batch: Batch, spans: Spans) -> Array:
    """Return the maximum-likelihood fit, roughly."""
    return _climb(model, spans, plain_fit(model, batch, _ROUGH).theta, 0.0, 300).theta


def robust_interval_start(model: Model, batch: Batch, spans: Spans) -> Array:
    start = robust_start(model, batch)
    censored = np.flatnonzero(np.vecdot(spans.counts, spans.is_open) > _FEW_OPEN * batch.n)
    if censored.size:
        start[:, censored] = _censored_start(model, spans.take(censored))
    return start


def _censored_start(model: Model, spans: Spans) -> Array:
    """Fit the rows inside a wide fence by likelihood, then climb from there with robust weights."""
    points = middle(spans.low, spans.high)
    # Many rows often share one censoring time, which says nothing of the spread.
    votes = np.where(spans.is_open, np.minimum(spans.counts, 1.0), spans.counts)
    centre, spread = shortest_half(Batch.of(points, votes).quantiles)
    reach = _FENCE * spread[:, None]
    inside = np.maximum(spans.low - centre[:, None], centre[:, None] - spans.high) <= reach
    kept = replace(spans, counts=spans.counts * (inside | (spans.counts > 5 * votes)))
    plain = plain_interval_fit(model, Batch.of(points, kept.counts * inside), kept)
    robust = _climb(model, spans, plain, 0.5, 40)
    return np.where(robust.converged & (robust.local.share > LEAST_SHARE), robust.theta, plain)


def _climb(model: Model, spans: Spans, start: Array, power: float, steps: int) -> Solution:
    count, samples = start.shape[1], IntervalSamples(model.family, spans)
    objective = LqObjective(model, samples, np.full(count, power), np.arange(count))
    return maximise(objective, start, tolerance=_ROUGH, max_steps=steps)
