"""Which samples can be fitted, and their way to the driver."""

import numpy as np

from steadyfit.data.sample import Prepared
from steadyfit.estimation import driver
from steadyfit.estimation.estimates import Estimates
from steadyfit.inference.status import Status
from steadyfit.models.variable import checks
from steadyfit.models.variable.estimator import Estimator, blank
from steadyfit.models.variable.model import VariableModel
from steadyfit.models.variable.threshold import place_threshold
from steadyfit.numerics import Array


def estimate_all(
    estimator: Estimator, data: Prepared, original: Estimates | None = None, *, judged: bool = True
) -> Estimates:
    """Fit each sample that can be fitted, and give each a status.

    With ``original``, the samples are resamples of the rows that gave that fit. Unless
    ``judged``, no outliers are sought.
    """
    status = screen(estimator, data)
    usable = status == int(Status.OK)
    if data.rounding is None and np.count_nonzero(usable) == len(usable):
        return _estimate(estimator, data, original, judged)
    everything = blank(estimator, status)
    coarse = np.zeros_like(usable) if data.rounding is None else data.rounding.coarse
    for kind in (usable & coarse, usable & ~coarse):
        if kind.any():
            part = data if kind.all() else data.take(np.flatnonzero(kind))
            part = part.as_cells(estimator.model.family.support)
            everything.put(kind, _estimate(estimator, part, original, judged))
    return everything


def _estimate(
    estimator: Estimator, data: Prepared, original: Estimates | None, judged: bool
) -> Estimates:
    if original is None and not judged:
        return checks.finished(estimator, data, None, None)
    if original is None:
        return driver.estimate(VariableModel(estimator, data)).fits
    q, start = (np.repeat(a, len(data.batch), -1) for a in (original.tuning[0], original.theta))
    start = place_threshold(estimator.model, start, data, robust=estimator.method.resists)
    return checks.finished(estimator, data, q, start)


def screen(estimator: Estimator, data: Prepared) -> Array:
    """Return a status for each sample that says whether it can be fitted."""
    batch = data.unweighted.batch
    status = np.zeros(len(batch), dtype=np.int8)
    status[batch.values[:, 0] == batch.values[:, -1]] = int(Status.CONSTANT)
    status[batch.n <= estimator.model.size] = int(Status.TOO_FEW_VALUES)
    if np.count_nonzero(data.n_outside):
        limit = np.maximum(batch.n, 1) if estimator.method.resists else 1
        status[data.n_outside >= limit] = Status.OUTSIDE_SUPPORT
    return status


def fitted_rows(estimator: Estimator, data: Prepared, fits: Estimates) -> Prepared:
    """Return the rows on which these estimates rest."""
    if not estimator.method.sets_aside or np.isinf(fits.limits).all():
        return data
    return data.between(estimator.model.family.support, *fits.limits)
