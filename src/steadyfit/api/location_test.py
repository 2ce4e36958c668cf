"""``location_test``."""

import math
import numbers
from typing import Any

import numpy as np

from steadyfit.data.columns import as_column, refuse_shuffled
from steadyfit.data.recorded import as_sample
from steadyfit.errors import DataError, warn_of
from steadyfit.inference.bootstrap import MAX_REPLICATES
from steadyfit.location.fits import fit_for_testing
from steadyfit.location.procedure import likelihood_ratio
from steadyfit.location.result import LocationTest
from steadyfit.methods import MLq, check_choice, check_flag
from steadyfit.numerics import Array
from steadyfit.numerics.threads import thread_count
from steadyfit.progress import stage
from steadyfit.results.bootstrap import check_replicates

_FEWEST_REPLICATES = 19


def location_test(
    x: Any,
    y: Any = None,
    *,
    mu: float = 0,
    paired: bool = False,
    equal_var: bool = False,
    alternative: str = "two-sided",
    method: MLq | None = None,
    weights: Any = None,
    counts: Any = None,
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
        By default junk is set aside, and the other rows are weighted at a q of 0.75 or less.
        ``MLq(1)`` gives Student's and Welch's t tests.
    weights, counts : array-like, optional
        Sampling weights, whose scale changes nothing, and how often each row occurs. For two
        independent samples, a pair: those of x and those of y.
    replicates : int, optional
        Take the p-value and interval from this many bootstrap resamples, not from Student's t.
    rng : int or numpy.random.Generator
        Seeds the resamples.
    n_jobs : int, optional
        Threads for large inputs. It never changes the result.

    Returns
    -------
    LocationTest
        The estimate, its interval, the p-value and each sample's fit.

    Examples
    --------
    >>> test = location_test([10.4, 10.1, 10.6, 10.3, 10.5, 10.2, 10.7, 10.4, -9999], mu=10)
    >>> round(test.estimate, 2), test.pvalue < 0.01
    (10.4, True)
    """
    method = MLq() if method is None else method
    _check_options(mu, alternative, method, replicates)
    columns = _columns(x, y, paired, equal_var)
    counts, weights = (
        _for_each(name, option, len(columns))
        for name, option in (("counts", counts), ("weights", weights))
    )
    with stage("Testing"):
        samples = {
            name: as_sample(values, thread_count(n_jobs), counts[place], weights=weights[place])
            for place, (name, values) in enumerate(columns.items())
        }
        fits = fit_for_testing(samples, method)
        kind = "paired" if paired else "one-sample" if y is None else "two-sample"
        ratio = likelihood_ratio([fit.core for fit in fits.values()], equal_var, replicates, rng)
    result = LocationTest(kind, float(mu), alternative, bool(equal_var), fits, ratio)
    warn_of(result.notes)
    return result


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


def _for_each(name: str, option: Any, samples: int) -> list[Any]:
    """Return each sample's weights or counts."""
    if option is None or samples == 1:
        return [option] * samples
    is_pair = isinstance(option, tuple | list) and len(option) == 2
    if not is_pair or any(isinstance(part, numbers.Real) for part in option):
        raise ValueError(
            f"For two independent samples, {name} is a pair: (those of x, those of y). Either may "
            "be None."
        )
    return list(option)
