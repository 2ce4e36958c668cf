"""The likelihood fit to the rows that a robust fit takes for the bulk."""

from dataclasses import replace

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.engine.intervals import IntervalSamples
from steadyfit.engine.junk import bulk_weights, is_no_surprise
from steadyfit.engine.model import Model
from steadyfit.engine.objective import LqObjective
from steadyfit.engine.path import PATIENT_STEPS
from steadyfit.engine.solver import maximise
from steadyfit.numerics import Array, linalg
from steadyfit.numerics.special import scipy_special

_CELL_NODES, _CELL_WEIGHTS = np.polynomial.legendre.leggauss(6)


def bulk_fit(model: Model, data: Prepared, theta: Array) -> Array:
    """Return one scoring step from ``theta`` toward the likelihood fit without the junk."""
    if data.spans is not None:
        return _bulk_fit_of_intervals(model, data, theta)
    batch = data.batch
    if model.family.support.discrete:
        counts = _bulk_counts(model, data, theta)
    else:
        scores = model.family.normal_scores(batch.values, theta[:, :, None])
        counts = bulk_weights(scores, batch.counts)
    values = np.where(counts > 0, batch.values, np.nan)
    samples, plain = np.arange(len(batch)), np.zeros(len(batch))
    score = model.family.moments(theta, plain, values, counts, samples, batch.compiled).score
    inverse = linalg.invert(model.information(theta, compiled=batch.compiled))[0]
    return model.move(theta, linalg.apply(inverse, model.vector(score)))


def _bulk_fit_of_intervals(model: Model, data: Prepared, theta: Array) -> Array:
    """Intervals have no normal scores to mix, so the bulk is the rows that are no surprise."""
    assert data.spans is not None
    tails = np.minimum(*model.family.tails(data.points(model.family, theta)[0], theta[:, :, None]))
    counts = data.spans.counts * is_no_surprise(tails, data.batch.n[:, None])
    bulk, count = IntervalSamples(model.family, replace(data.spans, counts=counts)), len(counts)
    objective = LqObjective(model, bulk, np.zeros(count), np.arange(count))
    return maximise(objective, theta, tolerance=0.02, max_steps=PATIENT_STEPS).theta


def _bulk_counts(model: Model, data: Prepared, theta: Array) -> Array:
    """Spread each count over its range of normal scores: a lump of zeros is far from normal."""
    batch = data.batch
    family, theta, ndtri = model.family, theta[:, :, None], scipy_special().ndtri
    ends = []
    for y in (batch.values - 1, batch.values):
        below, above = family.cdf(y, theta), family.sf(y, theta)
        ends.append(np.clip(np.where(below < above, ndtri(below), -ndtri(above)), -30, 30))
    low = np.maximum(ends[0], np.minimum(ends[1], 0) - 4.5)[:, :, None]
    high = np.minimum(ends[1], np.maximum(ends[0], 0) + 4.5)[:, :, None]
    scores = low + (high - low) * (0.5 + 0.5 * _CELL_NODES)
    parts = np.nan_to_num(_CELL_WEIGHTS * np.exp(-0.5 * scores**2)) + 1e-300
    parts *= (batch.weights / parts.sum(axis=2))[:, :, None]
    kept = bulk_weights(scores.reshape(len(batch), -1), parts.reshape(len(batch), -1))
    return kept.reshape(parts.shape).sum(axis=2)
