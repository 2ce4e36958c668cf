"""From the samples' fits to their likelihood ratio and its distribution."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from steadyfit import policy
from steadyfit.estimation.estimates import Estimates
from steadyfit.location import reference
from steadyfit.location.ratio import Arm, arms
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.numerics import Array


class LikelihoodRatio(NamedTuple):
    """All that a test needs to judge any hypothesis."""

    se: float
    df: float
    arms: list[tuple[Arm, Arm]]
    null: reference.StudentReference | reference.ResampledReference


@np.errstate(all="ignore")
def likelihood_ratio(
    cores: Sequence[FittedColumn], equal_var: bool, replicates: int | None, rng: Any
) -> LikelihoodRatio:
    """Return the ratio, referred to Student's t or to so many resamples."""
    # Variances are in this unit, so that none overflows.
    unit = max(_normal(core)[1] for core in cores)
    variances, rows, df = _variances(cores, [core.estimates for core in cores], unit)
    # Only between two samples has a skewed bulk a true hypothesis; resamples show skew anyway.
    if len(cores) > 1 and replicates is None:
        variances = variances * [[_skew_factor(core)] for core in cores]
    variances, df = reference.combined(variances, rows, df, pool=equal_var)
    errors = unit * np.sqrt(variances[:, 0])
    sides = [
        arms(core.kept.batch, *_normal(core), se, _gamma(core))
        for core, se in zip(cores, errors, strict=True)
    ]
    null = (
        reference.StudentReference(float(df[0]))
        if replicates is None
        else _resampled(cores, unit, equal_var, replicates, np.random.default_rng(rng))
    )
    return LikelihoodRatio(math.hypot(*errors), float(df[0]), sides, null)


def _normal(core: FittedColumn) -> tuple[float, float]:
    mean, log_sd = core.estimates.theta[:, 0].tolist()
    return mean, math.exp(log_sd)


def _gamma(core: FittedColumn) -> float:
    return float(1 / core.estimates.tuning[0, 0] - 1)


def _skew_factor(core: FittedColumn) -> float:
    """Return how much to raise the variance of a small sample whose rows lean to one side.

    There a robust fit may settle on a chance cluster, and the sandwich does not see it.
    """
    if not _gamma(core):
        return 1.0
    batch, (mean, sd) = core.data.batch, _normal(core)
    z = np.clip((batch.values[0] - mean) / sd, -1e3, 1e3)
    weights = batch.weights[0] * np.exp(-0.5 * policy.LEAN_GAMMA * z * z)
    cost = policy.LEAN_COST * min(1.0, policy.LEAN_FADES_FROM / batch.n[0])
    return float(1 + cost * (weights @ z / weights.sum()) ** 2)


def _variances(cores: Sequence[FittedColumn], fits: Sequence[Estimates], unit: float) -> Array:
    """Return each mean's variance, its rows and its degrees of freedom, one sample a row."""
    found = []
    for core, fit in zip(cores, fits, strict=True):
        gamma, bulk = _gamma(core), fit.df + core.spec.size
        # In small samples the sandwich is noisy and runs low, so the model's variance is its floor.
        own = ((1 + gamma) ** 2 / (1 + 2 * gamma)) ** 1.5 / (bulk - 1)
        variance = np.maximum(fit.cov[0, 0], own) * (np.exp(fit.theta[1]) / unit) ** 2
        df = np.maximum((bulk - 1) / (1 + policy.TEST_DF_LOSS * gamma), 1.0)
        found.append([variance, bulk, df])
    return np.array(found).swapaxes(0, 1)


def _resampled(
    cores: Sequence[FittedColumn],
    unit: float,
    equal_var: bool,
    replicates: int,
    rng: np.random.Generator,
) -> reference.ResampledReference:
    draws = [reference.resample(core, replicates, rng) for core in cores]
    errors = [
        (fits.theta[0] - _normal(core)[0]) / unit for core, fits in zip(cores, draws, strict=True)
    ]
    variances = reference.combined(*_variances(cores, draws, unit), pool=equal_var)[0]
    return reference.resampled_reference(errors, variances)
