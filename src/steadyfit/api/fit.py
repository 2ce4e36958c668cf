"""Fitting a family to one sample, or ranking several."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from steadyfit.data.columns import as_column, is_dask
from steadyfit.data.record import entry_of
from steadyfit.data.recorded import Sample, as_sample
from steadyfit.data.rows import ArrayRows, Rows
from steadyfit.data.sample import prepare_table
from steadyfit.errors import DataError, warn_of
from steadyfit.families.composite import Inflated, Mixture, is_table_mixture, resolve_model
from steadyfit.families.resolve import MULTIVARIATE, is_multivariate, resolve_family
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import Hellinger, MLq, check_positive
from steadyfit.models.variable.diagnosis import raise_if_failed
from steadyfit.models.variable.fitting import fit_column
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.reweighting import iterate
from steadyfit.models.variable.screening import screen
from steadyfit.models.variable.spec import Spec
from steadyfit.numerics.threads import thread_count
from steadyfit.progress import stage
from steadyfit.results.fit import Fit
from steadyfit.results.trace import Trace
from steadyfit.sources import open_source
from steadyfit.voice import say

if TYPE_CHECKING:
    from steadyfit.results.multivariate import MultivariateFit
    from steadyfit.results.ranking import Ranking


@overload
def fit(
    x: Any,
    family: Literal["multivariate_normal"],
    *,
    method: MLq | Hellinger | None = None,
    weights: Any = None,
    counts: Any = None,
    n_jobs: int | None = None,
) -> "MultivariateFit": ...
@overload
def fit(
    x: Any,
    family: Any = None,
    *,
    column: str | None = None,
    method: MLq | Hellinger | None = None,
    fixed: Mapping[str, float] | None = None,
    shift: bool = False,
    weights: Any = None,
    counts: Any = None,
    truncated: tuple[Any, float | None] | None = None,
    resolution: float | None = None,
    threshold: float | None = None,
    n_jobs: int | None = None,
) -> Fit: ...
@stage("Fitting")
def fit(
    x: Any,
    family: Any = None,
    *,
    column: str | None = None,
    method: MLq | Hellinger | None = None,
    fixed: Mapping[str, float] | None = None,
    shift: bool = False,
    weights: Any = None,
    counts: Any = None,
    truncated: tuple[Any, float | None] | None = None,
    resolution: float | None = None,
    threshold: float | None = None,
    n_jobs: int | None = None,
) -> "Fit | MultivariateFit":
    """Fit a distribution to the bulk of a sample, and find the rows that do not belong.

    Parameters
    ----------
    x : list, array, or pandas or Polars column; or Intervals or scipy.stats.CensoredData
        NaN and null are skipped and counted. Infinite values, and values that the family does
        not allow, are outliers. A file, a folder of files, a Polars lazy frame, a memory-mapped
        array or a Dask collection may be larger than memory.
    family : str, scipy.stats distribution or custom family, optional
        Such as ``"normal"``, ``"weibull"`` or ``scipy.stats.burr12``; or a `Mixture` or an
        `Inflated` family, which give a `MixtureFit`. By default, the best of `compare`.
        ``"multivariate_normal"`` takes a table with one row for each observation,
        and gives a `MultivariateFit`.
    column : str, optional
        Which column of a file or a data frame to fit.
    method : MLq or Hellinger, optional
        By default ``MLq()``, which sets junk aside and keeps real tails.
    fixed : dict, optional
        Parameters to hold at known values.
    shift : bool
        Also fit the threshold of a family that otherwise begins at 0.
    weights : array-like or column name, optional
        Sampling weights: positive numbers whose scale changes nothing. A row with none is missing.
    counts : array-like or column name, optional
        How often each row occurs. The result equals that for the repeated rows.
    truncated : (low, high), optional
        The range outside which values could not enter the sample; None is an open end. The fit
        describes the whole distribution. In ``(entry, None)``, ``entry`` may have a value for each
        row, or name such a column: the age at which that unit came under watch.
    resolution : float, optional
        The step to which values were rounded; each then stands for an interval that wide around
        it. The default of each method notices rounding that would bias the fit; 0 turns that off.
    threshold : float, optional
        Fit only the amounts by which rows exceed this value, by default with ``"genpareto"``.
        Quantiles, tails and return levels are then those of all the rows.
    n_jobs : int, optional
        Threads for large inputs; by default one a core. It never changes the result.

    Returns
    -------
    Fit or MultivariateFit
        The estimates with their errors, and the outliers.

    Raises
    ------
    DataError
        If the input cannot be fitted.
    FitError
        If the fit does not exist or did not converge.

    Examples
    --------
    >>> result = fit([9.8, 10.1, 10.0, 9.7, 10.3, 10.2, 9.9, 10.0, -9999], "normal")
    >>> round(result.params["mean"], 2), result.outliers.nonzero()[0]
    (10.0, array([8]))
    """
    if is_multivariate(family) or is_table_mixture(family):
        _refuse_for_tables(
            column=column,
            fixed=fixed,
            shift=shift,
            truncated=truncated,
            resolution=resolution,
            threshold=threshold,
        )
        joint = _fit_jointly(x, family, method, counts, weights, thread_count(n_jobs))
        warn_of(joint.notes)
        return joint
    if family is None and column is None and (width := _width(x)) > 1:
        raise DataError(
            f"The table has {width:,} columns. To fit them jointly, use "
            f"fit(x, {MULTIVARIATE!r}). Otherwise pass one of them, or use fit_many."
        )
    if (entry := entry_of(truncated, named=column is not None)) is not None:
        from steadyfit.api.entry import fit_with_entry

        counts, weights = (_by_row(option, x, n_jobs) for option in (counts, weights))
        entry = _opened(entry, x, n_jobs)
        others = {"fixed": fixed, "shift": shift, "resolution": resolution, "threshold": threshold}
        values = open_source(x, column, n_jobs)
        result = fit_with_entry(values, entry, family, method, counts, weights, **others)
        warn_of(result.notes)
        return result
    family = "genpareto" if family is None and threshold is not None else family
    if family is None and (fixed or shift):
        raise ValueError("fixed and shift apply to one family. Name it, or leave them out.")
    chosen = None if family is None else resolve_model(family, shift=shift)
    sample = _read(x, column, counts, weights, resolution, truncated, n_jobs)
    if chosen is None:
        from steadyfit.comparison import describe

        result = describe(sample, method)
    elif isinstance(chosen, Mixture | Inflated):
        if threshold is not None:
            raise ValueError("threshold takes one family, such as genpareto, and no mixture.")
        from steadyfit.results.mixture import MixtureFit

        result = MixtureFit.fitted(sample, chosen, method, fixed)
    elif threshold is not None:
        from steadyfit.api.peaks import fit_peaks

        result = fit_peaks(sample, threshold, chosen, method, fixed)
    else:
        result = Fit.of(fit_column(sample, chosen.placed(sample.rows.preview), method, fixed))
        if result.status == Status.SECOND_POPULATION.label:
            result = replace(result, diagnostics=_with_mixture(result.diagnostics, result.family))
        elif result.status in (Status.LONG_TAIL.label, Status.TAIL_SET_ASIDE.label):
            from steadyfit.comparison import with_better_family

            result = with_better_family(sample, result)
    warn_of(result.notes)
    return result


@stage("Fitting each family")
def compare(
    x: Any,
    families: Any = None,
    *,
    column: str | None = None,
    method: MLq | Hellinger | None = None,
    weights: Any = None,
    counts: Any = None,
    truncated: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    n_jobs: int | None = None,
) -> "Ranking":
    """Rank families by how well each describes a sample, unmoved by junk.

    Parameters
    ----------
    families : list, optional
        Anything that `fit` takes as a family; by default the built-in ones, their mixtures, and
        either with point masses.
    x, column, method, weights, counts, truncated, resolution, n_jobs
        As in `fit`, but with the same limits for every row.

    Returns
    -------
    Ranking
        The families in order, each with its fit.

    Examples
    --------
    >>> from steadyfit.datasets import newcomb
    >>> compare(newcomb(), ["normal", "gumbel"]).best.family
    'normal'
    """
    from steadyfit.comparison import rank, search

    sample = _read(x, column, counts, weights, resolution, truncated, n_jobs)
    return search(sample, method) if families is None else rank(sample, families, method)


def reweight(
    x: Any,
    family: Any,
    *,
    q: float,
    start: str = "mle",
    fixed: Mapping[str, float] | None = None,
    tolerance: float = 1e-8,
    max_steps: int = 1000,
) -> Trace:
    """Run Ferrari's reweighting algorithm for the raw estimator, and keep every step.

    Each step weights the rows by their density to the power 1 − q and refits by weighted maximum
    likelihood. `fit` takes fewer steps by Newton's method, and in very small samples may end on
    another local maximum.

    Parameters
    ----------
    x, family, fixed
        As in `fit`.
    q : float
        Any number above 0.
    start : "mle" or "robust"
        Where the first step begins.
    tolerance, max_steps
        The steps end when one is this short, or after this many.

    Returns
    -------
    Trace
        The parameters after each step, and the rate of convergence.

    Examples
    --------
    >>> from steadyfit.datasets import newcomb
    >>> trace = reweight(newcomb(), "normal", q=0.83)
    >>> round(trace.params["sd"], 4), round(trace.rate, 4)
    (4.6118, 0.2577)
    """
    check_positive("q", q)
    check_positive("tolerance", tolerance)
    check_positive("max_steps", max_steps)
    method = MLq(q, corrected=False, start=start)
    estimator = LqEstimator.of(Spec.checked(resolve_family(family), fixed), method)
    model, values = estimator.model, as_column(x).astype(float)
    with np.errstate(all="ignore"):
        data = prepare_table(values[None], model.family.support, compiled=False)
        raise_if_failed(estimator, ArrayRows(values), data, int(screen(estimator, data)[0]))
        steps = iterate(model, data.batch, q, estimator.start(data), tolerance, max_steps)
        iterates = dict(zip(model.family.parameters, model.params(steps.theta), strict=True))
    if not steps.converged:
        warn_of((f"Reweighting at q = {q:g} did not converge. Try a q nearer 1, or more steps.",))
    return Trace(q, iterates, steps.rate, steps.converged, steps.damped)


def _with_mixture(diagnostics: tuple[Diagnostic, ...], family: str) -> tuple[Diagnostic, ...]:
    """Name the mixture to try in the note on a second population, which comes first."""
    doubt, *others = diagnostics
    return doubt._replace(values=doubt.values | {"mixture": family}), *others


def _read(
    x: Any, column: Any, counts: Any, weights: Any, resolution: Any, truncated: Any, n_jobs: Any
) -> Sample:
    counts, weights = (_by_row(option, x, n_jobs) for option in (counts, weights))
    values = open_source(x, column, n_jobs)
    return as_sample(values, thread_count(n_jobs), counts, resolution, truncated, weights)


def _by_row(option: Any, x: Any, n_jobs: int | None) -> Any:
    """Return an option's values in memory."""
    values = _opened(option, x, n_jobs)
    return values.collect() if isinstance(values, Rows) else values


def _opened(option: Any, x: Any, n_jobs: int | None) -> Any:
    """Return an option's values or rows; it may name a column of ``x``, or be Dask's."""
    values = open_source(x, option, n_jobs) if isinstance(option, str) else option
    return open_source(values, None, n_jobs) if is_dask(values) else values


def _fit_jointly(x: Any, family: Any, method: Any, counts: Any, weights: Any, threads: int) -> Any:
    from steadyfit.design.options import RowOptions
    from steadyfit.design.reading import read_multivariate
    from steadyfit.models.multivariate.fitting import fit_multivariate
    from steadyfit.results.multivariate import MultivariateFit

    names, source = read_multivariate(x, RowOptions(counts=counts, weights=weights), threads)
    if isinstance(mixture := resolve_model(family) if is_table_mixture(family) else None, Mixture):
        from steadyfit.results.multivariate_mixture import MultivariateMixtureFit

        return MultivariateMixtureFit.fitted(source, names, mixture, method)
    result = MultivariateFit(fit_multivariate(source, names, method))
    if result.status == Status.SECOND_POPULATION.label:
        result.diagnostics = _with_mixture(result.diagnostics, MULTIVARIATE)
    return result


def _refuse_for_tables(**options: Any) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            raise ValueError(
                f"{say(name, f'--{name}')} does not apply to the multivariate normal. Leave it out."
            )


def _width(x: Any) -> int:
    """Return the number of columns of an array, a frame or a list of rows; otherwise 1."""
    if isinstance(x, list) and x and isinstance(x[0], list | tuple):
        return len(x[0])
    shape: Any = getattr(x, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 1
