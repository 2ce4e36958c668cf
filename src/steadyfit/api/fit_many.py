"""Fitting one family to many samples."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit.data.columns import holds_dask
from steadyfit.data.groups import Groups, as_groups
from steadyfit.data.record import checked_window
from steadyfit.errors import DataError, warn_of
from steadyfit.families.composite import Inflated, Mixture, is_table_mixture, resolve_model
from steadyfit.families.resolve import MULTIVARIATE, is_multivariate
from steadyfit.methods import Hellinger, MLq
from steadyfit.models.variable.estimator import Estimator, blank
from steadyfit.models.variable.fitting import estimator_for
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.numerics.threads import in_order, thread_count
from steadyfit.progress import counted, stage
from steadyfit.results.fits import Fits


@stage("Fitting")
def fit_many(
    x: Any,
    family: Any,
    *,
    by: Any = None,
    method: MLq | Hellinger | None = None,
    fixed: Mapping[str, float] | None = None,
    shift: bool = False,
    weights: Any = None,
    counts: Any = None,
    truncated: tuple[float | None, float | None] | None = None,
    resolution: float | None = None,
    threshold: float | None = None,
    n_jobs: int | None = None,
) -> Fits:
    """Fit one family to each of many samples, far faster than a loop over `fit`.

    A sample that cannot be fitted gets a status and NaN estimates, and spoils no other.

    Parameters
    ----------
    x : array-like
        With ``by``, one column of values. Without it, a 2-D array with one sample a row, a list
        of samples of any lengths, or a dict or data frame with one sample under each name.
        Arrays, columns and frames may be Dask's.
    by : array-like, optional
        A label for each value, or a list or data frame of several; if ``x`` is a data frame, the
        names of its columns that hold them. Missing labels form one group.
    family, method, fixed, shift, weights, counts, truncated, resolution, n_jobs
        As in `fit`.
    threshold : float, optional
        As in `fit`; one value for all the groups.

    Returns
    -------
    Fits
        Arrays with one entry a group, and each group's own `Fit`.

    Examples
    --------
    >>> fits = fit_many([1.0, 1.2, 0.8, 5.0, 5.5, 4.5], "normal", by=list("aaabbb"))
    >>> fits.keys, fits.params["mean"].round(2)
    (array(['a', 'b'], dtype=object), array([1., 5.]))
    """
    if is_multivariate(family) or is_table_mixture(family):
        raise ValueError(
            "fit_many fits samples of one column each. For the multivariate normal, call "
            f"fit(table, {MULTIVARIATE!r}) on each group's table."
        )
    chosen, threads = resolve_model(family, shift=shift), thread_count(n_jobs)
    if isinstance(chosen, Mixture | Inflated):
        from steadyfit.results.mixture_fits import MixtureFits

        if holds_dask(x, by):
            raise DataError("Mixtures need the groups in memory. Call .compute() first.")
        if truncated is not None or threshold is not None:
            raise ValueError("truncated and threshold do not apply to mixtures or point masses.")
        mixtures = MixtureFits.fitted(
            as_groups(x, by, counts, resolution, weights), chosen, method, fixed
        )
        warn_of(mixtures.notes)
        return mixtures
    if chosen.circular:
        raise ValueError(
            f"The {chosen.name} family cuts the circle where each sample is thinnest. Call fit on "
            f"each group, or pass Mixture({chosen.name!r}, 1)."
        )
    estimator = estimator_for(chosen, method, fixed, checked_window(truncated))
    if threshold is not None:
        from steadyfit.api.peaks import fit_peaks_of_groups

        if holds_dask(x, by) or truncated is not None:
            raise ValueError("threshold needs groups that are in memory, and not truncated.")
        fit_all = functools.partial(fit_groups, estimator, threads=threads)
        result = fit_peaks_of_groups(
            as_groups(x, by, counts, resolution, weights), threshold, fit_all
        )
    elif holds_dask(x, by):
        from steadyfit.results.dask_fits import fit_collection

        if counts is not None or weights is not None:
            raise DataError("counts and weights need the groups in memory. Call .compute() first.")
        fit_part = functools.partial(fit_groups, estimator, threads=1)
        result = fit_collection(estimator, fit_part, x, by, resolution)
    else:
        result = fit_groups(estimator, as_groups(x, by, counts, resolution, weights), threads)
    warn_of(result.notes)
    return result


def fit_groups(estimator: Estimator, groups: Groups, threads: int) -> Fits:
    """Fit each group, and issue no warning."""
    support = estimator.model.family.support
    estimates = blank(estimator, np.zeros(len(groups), dtype=np.int8))
    row_counts = np.empty((3, len(groups)), dtype=int)

    def fit_chunk(chunk: Array) -> None:
        table = groups.table(chunk)
        data = groups.prepare(table, support, estimator.notices)
        padding = (table.values.shape[1] - groups.sizes[chunk]) * (
            table.counts is None and table.weights is None
        )
        estimates.put(chunk, estimate_all(estimator, data))
        row_counts[:, chunk] = (
            data.unweighted.batch.n.round(),
            data.n_outside,
            data.n_missing - padding,
        )

    chunks = groups.chunks()
    list(counted(in_order(fit_chunk, chunks, threads), "groups", map(len, chunks)))
    return Fits.of(estimator, groups, estimates, row_counts, threads)
