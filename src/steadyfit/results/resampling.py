"""Refits to resamples of one column, of a mixture's cells, and of a table."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from steadyfit.errors import FitError, warn_of
from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.bootstrap import MAX_REPLICATES, acceleration
from steadyfit.models.variable.bootstrap import resample_fits
from steadyfit.numerics.threads import in_order, thread_count
from steadyfit.progress import counted, stage
from steadyfit.results.bootstrap import Bootstrap, check_replicates

if TYPE_CHECKING:
    from steadyfit.models.fitted_table import FittedTable
    from steadyfit.models.mixture.fitted import FittedMixture
    from steadyfit.models.variable.fitted import FittedColumn

_MAX_DRAWS = 20_000_000
# Threads only slow smaller refits down.
_THREADS_FROM = 100_000


def bootstrap_column(
    core: "FittedColumn",
    params: Mapping[str, float],
    conf_int: Callable[[float], Mapping[str, tuple[float, float]]],
    replicates: int,
    rng: Any,
    n_jobs: int | None,
) -> Bootstrap:
    """Return the bootstrap of one sample. ``conf_int`` gives the fit's own intervals."""
    check_replicates(replicates, MAX_REPLICATES)
    spec, batch = core.spec, core.kept.batch
    generator, source = np.random.default_rng(rng), (core.kept, core.estimates)
    theta = resample_fits(core.estimator, *source, replicates, generator, thread_count(n_jobs))
    fitted = np.isfinite(theta).all(axis=0)
    failed = _count_failures(int(fitted.sum()), replicates)
    influence = core.estimator.influence(batch.values[0], *source)
    speeds = acceleration(influence, batch.weights[0]).tolist()
    free = [name for name in params if name not in spec.fixed]
    draws = dict(zip(params, spec.params(theta[:, fitted]), strict=True))
    edges = {name: conf_int for name in free if name == spec.family.threshold_parameter}
    return Bootstrap(params, draws, failed, dict(zip(free, speeds, strict=True)), edges)


def bootstrap_mixture(
    core: "FittedMixture", params: Mapping[str, float], replicates: int, rng: Any
) -> Bootstrap:
    """Return the bootstrap of a mixture. Each refit starts from the fit itself."""
    check_replicates(replicates, MAX_REPLICATES // 10)
    estimator, generator = core.estimator, np.random.default_rng(rng)
    cells = estimator.likelihood.rows.cells
    # With sampling weights, a cell's rows each weigh this much.
    weight = cells.squares / cells.counts
    rows = cells.counts / weight
    draws = (
        weight * generator.multinomial(round(rows.sum()), rows / rows.sum())
        for _ in counted(range(replicates), "resamples")
    )
    theta = np.hstack([estimator.refit(replace(cells, counts=counts)) for counts in draws])
    fitted = np.isfinite(theta).all(axis=0)
    failed = _count_failures(int(fitted.sum()), replicates)
    columns = dict(zip(params, core.spec.params(theta[:, fitted]), strict=True))
    return Bootstrap(params, columns, failed, {})


@stage("Resampling")
def bootstrap_table(
    core: "FittedTable[Any]",
    named: Callable[[Estimates], dict[str, float]],
    replicates: int,
    rng: Any,
    n_jobs: int | None,
) -> Bootstrap:
    """Return the bootstrap of the values that ``named`` reads from a fit."""
    model = core.model
    entries = {k: v for k, v in named(core.estimates).items() if not math.isnan(v)}
    check_replicates(replicates, min(MAX_REPLICATES // 10, _MAX_DRAWS // len(entries)))
    large = core.judged.rows.n * len(model.subsample.x) > _THREADS_FROM
    generators = np.random.default_rng(rng).spawn(replicates)
    refits = in_order(core.resampler(named), generators, thread_count(n_jobs) if large else 1)
    found = counted(refits, "resamples", [1] * replicates)
    draws = np.array([[row[name] for name in entries] for row in found if row is not None])
    failed = _count_failures(len(draws), replicates)
    # To first order, Efron's acceleration is a sixth of the skewness of the draws.
    gaps = (draws - draws.mean(axis=0)) / np.ptp(draws, axis=0)
    speeds = np.nan_to_num((gaps**3).mean(axis=0) / (6 * gaps.std(axis=0) ** 3)).tolist()
    columns, acceleration = (dict(zip(entries, a, strict=True)) for a in (draws.T, speeds))
    return Bootstrap(entries, columns, failed, acceleration)


def _count_failures(fitted: int, replicates: int) -> int:
    """Return how many resamples had no fit; warn, or raise, if they are too many."""
    failed = int(replicates - fitted)
    message = f"{failed:,} of {replicates:,} resamples could not be fitted"
    if fitted < 2:
        raise FitError(f"{message}. Use the intervals of the fit itself, or a q nearer 1.")
    if failed > 0.02 * replicates:
        warn_of([f"{message}, so the intervals may be too narrow."])
    return failed
