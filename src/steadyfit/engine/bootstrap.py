"""Fits to resamples of one sample, and intervals from them."""

from dataclasses import replace

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.sample import Prepared
from steadyfit.engine.estimates import Estimates, Estimator
from steadyfit.engine.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.numerics.threads import ordered_map, slices

MAX_REPLICATES = 1_000_000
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
    batch = data.batch
    values, n, width = batch.values[0], round(batch.n[0]), batch.values.shape[1]
    compiled = replicates * width >= _COMPILE_FROM
    parts = slices(replicates, max(1, _CHUNK_VALUES // width))

    def fit_part(task: tuple[slice, np.random.Generator]) -> Array:
        part, generator = task
        count = part.stop - part.start
        one, spans = np.zeros(count, dtype=np.intp), None
        if data.spans is not None:
            shares = data.spans.counts[0] / batch.n[0]
            counts = generator.multinomial(n, shares, count).astype(float)
            resamples, spans = batch.take(one), replace(data.spans.take(one), counts=counts)
        elif batch.counts is None:
            # Sorted positions give sorted values, and small integers sort fastest.
            drawn = np.sort(generator.integers(n, size=(count, n), dtype=np.int32), axis=1)
            resamples = Batch(values[drawn], None, np.full(count, float(n)), compiled)
        else:
            counts = generator.multinomial(n, batch.counts[0] / batch.n[0], count).astype(float)
            resamples = Batch.of(np.tile(values, (count, 1)), counts, compiled=compiled)
        rounding = data.rounding and data.rounding.take(one)
        drawn_data = Prepared(resamples, one, one, None, spans, rounding)
        return estimate_all(estimator, drawn_data, original).theta

    return np.hstack(
        ordered_map(fit_part, list(zip(parts, rng.spawn(len(parts)), strict=True)), threads)
    )


def acceleration(influence: Array, counts: Array) -> Array:
    """Return Efron's acceleration of each parameter from its influence on each row."""
    scaled = influence / np.abs(influence).max(axis=1, keepdims=True)
    return np.nan_to_num(scaled**3 @ counts / (6 * (scaled**2 @ counts) ** 1.5))


def bca_interval(draws: Array, estimate: float, speed: float, level: float) -> tuple[float, float]:
    """Return the bias-corrected and accelerated percentile interval (Efron 1987)."""
    special = scipy_special()
    below = (np.sum(draws < estimate) + 0.5 * np.sum(draws == estimate) + 0.5) / (len(draws) + 1)
    bias = special.ndtri(below)
    z = bias + special.ndtri(0.5 + np.array([-level, level]) / 2)
    low, high = np.quantile(draws, special.ndtr(bias + z / np.maximum(1 - speed * z, 0.1)))
    return float(low), float(high)
