"""Fits to resamples of one sample."""

from dataclasses import replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.estimation.estimates import Estimates
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order, slices
from steadyfit.progress import counted

_CHUNK_VALUES = 2**16
_COMPILE_FROM = 500_000


def resample_fits(
    estimator: Estimator,
    data: Prepared,
    original: Estimates,
    replicates: int,
    rng: np.random.Generator,
    threads: int,
) -> Array:
    """Return ``theta`` for each resample, with NaN where there is no fit."""
    if data.twins is not None:
        return _weighted_fits(estimator, data, original, replicates, rng)
    if estimator.model.family.smooth and estimator.model.threshold_row is None:
        data = data.condensed(estimator.model.family.support)
    batch = data.batch
    values, n, width = batch.values[0], round(batch.n[0]), batch.values.shape[1]
    compiled = replicates * width >= _COMPILE_FROM
    parts = slices(replicates, max(1, _CHUNK_VALUES // width))

    def fit_part(task: tuple[slice, np.random.Generator]) -> Array:
        part, generator = task
        count = part.stop - part.start
        one, censoring = np.zeros(count, dtype=np.intp), None
        if data.censoring is not None:
            shares = data.censoring.counts[0] / batch.n[0]
            counts = generator.multinomial(n, shares, count).astype(float)
            resamples, censoring = batch.take(one), replace(data.censoring.take(one), counts=counts)
        elif batch.counts is None:
            # Sorted positions give sorted values, and small integers sort fastest.
            drawn = np.sort(generator.integers(n, size=(count, n), dtype=np.int32), axis=1)
            resamples = Batch(values[drawn], None, np.full(count, float(n)), compiled)
        else:
            counts = generator.multinomial(n, batch.counts[0] / batch.n[0], count).astype(float)
            resamples = Batch.of(np.tile(values, (count, 1)), counts, compiled=compiled)
        rounding = data.rounding and data.rounding.take(one)
        drawn_data = Prepared(resamples, one, one, None, censoring, rounding)
        return estimate_all(estimator, drawn_data, original).theta

    found = in_order(fit_part, list(zip(parts, rng.spawn(len(parts)), strict=True)), threads)
    return np.hstack(list(counted(found, "resamples", (p.stop - p.start for p in parts))))


def _weighted_fits(
    estimator: Estimator, data: Prepared, fit: Estimates, replicates: int, rng: np.random.Generator
) -> Array:
    """Resample the rows themselves; each keeps its sampling weight."""
    rows, weighted = (part.censoring or part.batch.merged() for part in (data.unweighted, data))
    counts, mass = (np.trim_zeros(np.asarray(part.counts)[0], "b") for part in (rows, weighted))
    found = []
    for part in slices(replicates, max(1, _CHUNK_VALUES // len(counts))):
        one = np.zeros(part.stop - part.start, dtype=np.intp)
        drawn = (
            rng.multinomial(round(counts.sum()), counts / counts.sum(), len(one)) * mass / counts
        )
        if isinstance(weighted, Batch):
            batch, censoring = Batch.of(weighted.values[one, : len(counts)], drawn), None
        else:
            batch, censoring = data.batch.take(one), replace(weighted.take(one), counts=drawn)
        resamples = Prepared(
            batch, one, one, None, censoring, data.rounding and data.rounding.take(one)
        )
        found.append(estimate_all(estimator, resamples, fit).theta)
    return np.hstack(found)
