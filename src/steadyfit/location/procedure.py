"""From samples to a test."""

import contextlib
import math
import numbers
from dataclasses import replace
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column, refuse_shuffled
from steadyfit.data.recorded import Sample, as_sample
from steadyfit.engine.path import Q_LEVELS, first_level, level_of
from steadyfit.errors import DataError, FitError, warn_of
from steadyfit.estimation.estimates import Estimates
from steadyfit.families.resolve import resolve_family
from steadyfit.inference.bootstrap import MAX_REPLICATES
from steadyfit.inference.status import Status
from steadyfit.location import ratio, reference
from steadyfit.location.result import LocationTest
from steadyfit.methods import MLq, check_choice, check_flag
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count
from steadyfit.results.bootstrap import check_replicates
from steadyfit.results.fit import Fit
from steadyfit.single import fit_sample

_FEWEST_REPLICATES = 19
# In the power of the weights. Large samples need less, as they show their junk more clearly.
_MARGIN, _MARGIN_FADES_FROM = 1 / 3, 200
# A smaller sample is too noisy to need the other held back to its q.
_SHARED_FROM = 50
# Weights make the variance estimate noisier, as if there were fewer rows.
_DF_LOSS = 0.5
_RESCUE_LEVELS = (0.75, 0.8, 0.88, 0.96)
# Weights this mild see a skewed tail but not far junk. The cost is from simulated exponential data.
_LEAN_POWER, _LEAN_COST, _LEAN_FADES_FROM = 0.05, 4.0, 30
_LONG_TAIL = (
    "The rows set aside look like a real tail and not like junk. The test is of the centre of the "
    "bulk, which may differ from the mean; method=MLq(1) tests the mean."
)


def location_test(
    x: Any,
    y: Any = None,
    *,
    mu: float = 0,
    paired: bool = False,
    equal_var: bool = False,
    alternative: str = "two-sided",
    method: MLq | None = None,
    replicates: int | None = None,
    rng: Any = 0,
    n_jobs: int | None = None,
) -> LocationTest:
    """Test the mean of a sample, or the difference between two, unmoved by outliers.

    This is the Lq-likelihood-ratio test of Qin and Priebe (2017), for a normal bulk.

    Parameters
    ----------
    x, y : list, array, or pandas or Polars column
        NaN and null are skipped and counted. Infinite values are outliers.
    mu : float
        The mean of x, or the mean of x less that of y, under the hypothesis.
    paired : bool
        Test the differences x − y, matched by position.
    equal_var : bool
        Pool the variances of two independent samples.
    alternative : "two-sided", "less" or "greater"
        Where the truth may lie, relative to ``mu``.
    method : MLq, optional
        By default q is chosen from the data. ``MLq(1)`` gives Student's and Welch's t tests.
    replicates : int, optional
        Take the p-value and interval from this many bootstrap resamples, not from Student's t.
    rng : int or numpy.random.Generator
        Seeds the resamples.
    n_jobs : int, optional
        Threads for large inputs. It never changes the result.

    Examples
    --------
    >>> test = location_test([10.4, 10.1, 10.6, 10.3, 10.5, 10.2, 10.7, 10.4, -9999], mu=10)
    >>> round(test.estimate, 2), test.pvalue < 0.01
    (10.4, True)
    """
    method = MLq() if method is None else method
    _check_options(mu, alternative, method, replicates)
    columns = _columns(x, y, paired, equal_var)
    samples = {name: as_sample(values, thread_count(n_jobs)) for name, values in columns.items()}
    with np.errstate(all="ignore"):
        fits = _fit_for_testing(samples, method)
        # Variances are in this unit, so that none overflows.
        unit = max(fit.params["sd"] for fit in fits.values())
        parts = [(fit, fit._fit) for fit in fits.values()]
        # Only between two samples has a skewed bulk a true hypothesis; resamples show skew anyway.
        guarded = len(fits) > 1 and replicates is None
        factors = [_skew_factor(fit) if guarded else 1.0 for fit in fits.values()]
        variances, df = _variances(parts, unit, equal_var, np.array(factors)[:, None])
        errors = unit * np.sqrt(variances[:, 0])
        arms = [
            ratio.arms(fit._data.batch, fit.params["mean"], fit.params["sd"], se, 1 / fit.q - 1)
            for fit, se in zip(fits.values(), errors, strict=True)
        ]
        null: reference.StudentReference | reference.ResampledReference
        if replicates is None:
            null = reference.StudentReference(float(df[0]))
        else:
            null = _bootstrap(list(fits.values()), unit, equal_var, replicates, rng)
    notes = tuple(
        f"In {name}: {_LONG_TAIL if fit.status == Status.TAIL_SET_ASIDE.label else note}"
        for name, fit in fits.items()
        for note in fit.notes
    )
    warn_of(notes)
    kind = "paired" if paired else "one-sample" if y is None else "two-sample"
    se, pooled = math.hypot(*errors), bool(equal_var)
    return LocationTest(
        kind, float(mu), alternative, pooled, se, float(df[0]), fits, notes, arms, null
    )


def _check_options(mu: Any, alternative: Any, method: Any, replicates: Any) -> None:
    if not (isinstance(mu, numbers.Real) and math.isfinite(mu)):
        raise ValueError(f"mu must be a finite number, not {mu!r}.")
    check_choice("alternative", alternative, ("two-sided", "less", "greater"))
    if not isinstance(method, MLq):
        raise TypeError(f"method must be steadyfit.MLq(...), not {method!r}.")
    if not method.corrected or not (method.q == "auto" or _is_at_most_one(method.q)):
        raise ValueError("The test takes MLq() or MLq(q) with q at most 1, and corrected=True.")
    if replicates is not None:
        check_replicates(replicates, MAX_REPLICATES, _FEWEST_REPLICATES)


def _is_at_most_one(q: float | str) -> bool:
    return not isinstance(q, str) and q <= 1


def _columns(x: Any, y: Any, paired: bool, equal_var: bool) -> dict[str, Array]:
    check_flag("paired", paired)
    check_flag("equal_var", equal_var)
    if isinstance(y, numbers.Real):
        raise TypeError(f"y is a second sample. To test against a value, write mu={y!r}.")
    if equal_var and (paired or y is None):
        raise ValueError("equal_var applies to two independent samples. Leave it out.")
    if y is None:
        if paired:
            raise ValueError("paired=True needs a second sample, y.")
        return {"x": as_column(x)}
    first, second = as_column(x), as_column(y)
    if not paired:
        return {"x": first, "y": second}
    refuse_shuffled(x, y)
    if len(first) != len(second):
        raise DataError(
            f"Paired samples must be equally long, but x has {len(first):,} rows and y has "
            f"{len(second):,}. Mark a missing value by NaN, or leave out paired=True."
        )
    with np.errstate(all="ignore"):
        differences = np.subtract(first, second, dtype=float)
    # Two infinite values are junk, not a missing pair.
    differences[np.isinf(first) & np.isinf(second)] = np.inf
    return {"x - y": differences}


def _fit(name: str, sample: Sample, method: MLq) -> Fit:
    try:
        return fit_sample(sample, resolve_family("normal"), method)
    except (DataError, FitError) as error:
        if method.q == "auto" and isinstance(error, FitError):
            # In a tiny sample the chosen q can lie just where the robust optimum vanishes.
            for q in _RESCUE_LEVELS:
                with contextlib.suppress(DataError, FitError):
                    return fit_sample(sample, resolve_family("normal"), replace(method, q=q))
        raise type(error)(f"In {name}: {error}") from None


def _fit_for_testing(samples: dict[str, Sample], method: MLq) -> dict[str, Fit]:
    fits = {name: _fit(name, sample, method) for name, sample in samples.items()}
    if method.q != "auto":
        return fits
    n = np.array([fit._data.batch.n[0] for fit in fits.values()])
    levels = _levels_for_testing(min(fit.q for fit in fits.values()), n)
    pairs = zip(fits.items(), levels.tolist(), strict=True)
    return {name: _refit(samples[name], fit, level) for (name, fit), level in pairs}


def _refit(sample: Sample, fit: Fit, level: int) -> Fit:
    """Return the fit at this level, or at the next at which ties do not make it collapse."""
    rounding = fit._data.rounding
    if rounding is not None and rounding.coarse[0]:
        sample = Sample(sample.rows, float(rounding.step[0]))
    for q in Q_LEVELS[level:-1].tolist():
        if q == fit.q:
            break
        with contextlib.suppress(DataError, FitError):
            return fit_sample(sample, resolve_family("normal"), replace(fit.method, q=q))
    return fit


def _levels_for_testing(q: float, n: Array) -> Array:
    """Return each sample's level, given the lowest q that estimation chose.

    That q trades bias for variance, and bias breaks a test's size, so the test is more robust by
    a margin. The samples share one level as far as their sizes allow: the centre of a skewed bulk
    moves with q, and unequal levels would fake a difference.
    """
    margin = _MARGIN * min(1.0, math.sqrt(_MARGIN_FADES_FROM / n.min()))
    bearable = first_level(np.minimum(n, max(n.min(), _SHARED_FROM)))
    return np.maximum(level_of(1 / q - 1 + margin + 1e-9), bearable)


def _skew_factor(fit: Fit) -> float:
    """Return how much to raise the variance of a small sample whose rows lean to one side.

    There a robust fit may settle on a chance cluster, and the sandwich does not see it.
    """
    if fit.q == 1:
        return 1.0
    batch, (mean, sd) = fit._data.batch, fit.params.values()
    z = np.clip((batch.values[0] - mean) / sd, -1e3, 1e3)
    lean = np.average(z, weights=batch.weights[0] * np.exp(-0.5 * _LEAN_POWER * z * z))
    return float(1 + _LEAN_COST * min(1.0, _LEAN_FADES_FROM / batch.n[0]) * lean**2)


def _variances(
    parts: list[tuple[Fit, Estimates]], unit: float, equal_var: bool, factors: Array | float = 1.0
) -> tuple[Array, Array]:
    variances, rows, df = [], [], []
    for fit, estimates in parts:
        n, gamma = fit._data.batch.n[0], 1 / fit.q - 1
        bulk = n * np.minimum(estimates.inlier_fraction, 1.0)
        # In small samples the sandwich is noisy and runs low, so the model's variance is its floor.
        own = fit._model.variance(fit._fit.theta, np.array([gamma]))[0, 0] / np.maximum(bulk - 1, 1)
        scale = np.exp(estimates.theta[1]) / unit
        variances.append(np.maximum(estimates.cov[0, 0], own) * scale**2)
        rows.append(bulk)
        df.append(np.maximum((bulk - 1) / (1 + _DF_LOSS * gamma), 1.0))
    return reference.combined(
        factors * np.array(variances), np.array(rows), np.array(df), pool=equal_var
    )


def _bootstrap(
    fits: list[Fit], unit: float, equal_var: bool, replicates: int, rng: Any
) -> reference.ResampledReference:
    generator = np.random.default_rng(rng)
    parts = [
        (fit, reference.resample(fit._estimator, fit._data.batch, fit._fit, replicates, generator))
        for fit in fits
    ]
    errors = [(draws.theta[0] - fit.params["mean"]) / unit for fit, draws in parts]
    return reference.resampled_reference(errors, _variances(parts, unit, equal_var)[0])
