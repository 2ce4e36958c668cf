"""A fit's status in words: the error if it failed, the doubt if it is doubtful."""

import numpy as np

from steadyfit.data.rows import Rows
from steadyfit.data.sample import Prepared
from steadyfit.engine.estimates import Estimates, Estimator, Status
from steadyfit.errors import DataError, FitError
from steadyfit.results.display import plural


def raise_if_failed(estimator: Estimator, rows: Rows, data: Prepared, status: int) -> None:
    """Raise the error that explains why one sample has no fit."""
    family, n = estimator.model.family, int(data.n[0])
    if status == Status.TOO_FEW_VALUES:
        missing = f" ({data.n_missing[0]:,} more are missing)" if data.n_missing[0] else ""
        found = f"has {plural(int(data.batch.n[0]), 'usable value')}{missing}"
        raise DataError(
            f"Too few values: the input {found if len(rows) else 'is empty'}, and fitting the "
            f"{family.name} family takes at least {estimator.model.size + 1}."
        )
    if status == Status.CONSTANT:
        apart = f", apart from {data.n_outside[0]:,} impossible ones" if data.n_outside[0] else ""
        raise DataError(
            f"All values are equal (to {_tie(estimator, data)[0]}{apart}), so there is no spread "
            "to fit. Check that this is the right column."
        )
    if status == Status.OUTSIDE_SUPPORT:
        way_out = "Choose a family that allows them."
        if 2 * data.n_outside[0] < n:
            way_out = "Remove them, or use the default method, which sets them aside."
        raise DataError(
            f"The {family.name} family needs {family.support.description}, but "
            f"{data.n_outside[0]:,} of {n:,} are not{_first_outside(estimator, rows)}. {way_out}"
        )
    if status == Status.COLLAPSED:
        value, count = _tie(estimator, data)
        cause = f"{count:,} of {n:,} values equal {value}, and" if count > 1 else "At this q"
        error = DataError if 2 * count > n else FitError
        raise error(
            f"{cause} the fit collapses onto a single value. Use a q nearer 1 "
            "(method=MLq(1) is maximum likelihood), or fit the other values alone."
        )
    if status >= Status.AT_A_BOUNDARY:
        bound = family.bounds[status - Status.AT_A_BOUNDARY]
        raise FitError(f"The {family.name} fit {bound.meaning}")
    if (
        status == Status.NOT_CONVERGED
        and data.spans is not None
        and data.spans.is_open.mean() > 0.5
    ):
        raise FitError(
            f"The {family.name} fit did not converge: with so many rows censored, the rest do "
            "not determine its parameters. Fix one of them, or collect more uncensored rows."
        )
    if status == Status.NOT_CONVERGED:
        raise FitError(
            f"The {family.name} fit did not converge: it has no optimum near the bulk of these "
            "data. Try another family or the default method, and check any fixed values."
        )


def doubt(estimator: Estimator, data: Prepared, fit: Estimates) -> str | None:
    """Return the warning that a fit's status calls for."""
    if fit.status[0] == Status.MOSTLY_TIES:
        value, count = _tie(estimator, data)
        return (
            f"{count:,} of {int(data.n[0]):,} values equal {value}, which a continuous family "
            "cannot describe. If that value is a default or a sentinel, fit the others alone."
        )
    if fit.status[0] == Status.FITS_A_MINORITY:
        return (
            f"The fit accounts for only about {fit.share[0]:.0%} of the rows, so it describes a "
            "cluster and not the bulk. Use a q nearer 1, or another family."
        )
    if fit.status[0] == Status.TAIL_SET_ASIDE:
        return (
            "The rows set aside look like a real tail that the family lacks, and not like junk. "
            "See compare() for a family that keeps them."
        )
    return None


def _tie(estimator: Estimator, data: Prepared) -> tuple[str, int]:
    value, count = data.batch.largest_tie()
    return f"{estimator.model.family.support.from_working(value)[0]:.12g}", int(count[0])


def _first_outside(estimator: Estimator, rows: Rows) -> str:
    probe = rows.probe()
    outside = probe[np.isinf(estimator.model.family.support.to_working(probe))]
    return f" (such as {outside[0]:g})" if outside.size else ""
