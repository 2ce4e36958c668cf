"""One sample's status as the error that says why it has no fit, or as a diagnostic."""

import functools
from typing import Any

import numpy as np

from steadyfit import policy
from steadyfit.data.batch import Batch
from steadyfit.data.censoring import middle
from steadyfit.data.rows import Rows
from steadyfit.data.sample import Prepared
from steadyfit.errors import DataError, FitError
from steadyfit.families.generic.limits import AS_A_NORMAL
from steadyfit.inference.diagnostics import Diagnostic
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.variable.checks import dispersion
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.voice import at_q, ranking


def raise_if_failed(estimator: Estimator, rows: Rows, data: Prepared, status: int) -> None:
    """Raise the error that explains why one sample has no fit."""
    if status < Status.TOO_FEW_VALUES:
        return
    data = data.unweighted
    family, n = estimator.model.family, int(data.n[0])
    if status == Status.TOO_FEW_VALUES:
        usable = int(data.batch.n[0])
        missing = f" ({data.n_missing[0]:,} more are missing)" if data.n_missing[0] else ""
        found = f"has {usable:,} usable value{'s' * (usable != 1)}{missing}"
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
    if status >= Status.AT_A_BOUNDARY:
        bound = family.bounds[status - Status.AT_A_BOUNDARY]
        raise FitError(f"The {family.name} fit {bound.meaning}")
    if status == Status.COLLAPSED:
        _raise_if_collapsed(estimator, data, n)
    raise _not_converged(estimator, data, n)


def _raise_if_collapsed(estimator: Estimator, data: Prepared, n: int) -> None:
    (value, count), method = _tie(estimator, data), estimator.method
    plain = f"{at_q(1)} is maximum likelihood"
    if estimator.model.family.support.discrete and 2 * count > n:
        raise DataError(
            f"{count:,} of {n:,} values equal {value}, and the others are too few or too far "
            f"off to give the bulk a spread. If they are real, {at_q(1)} counts them."
        )
    if count > max(1, policy.END_SPIKE_SHARE * n):
        raise (DataError if 2 * count > n else FitError)(
            f"{count:,} of {n:,} values equal {value}, and the fit collapses onto a single "
            f"value. Use a q nearer 1 ({plain}), or fit the other values alone."
        )
    if method.resists and not method.sets_aside:
        raise FitError(
            f"At this q the fit collapses onto a single value. Use a q nearer 1 ({plain})."
        )


def _not_converged(estimator: Estimator, data: Prepared, n: int) -> FitError:
    model, family = estimator.model, estimator.model.family
    if 2 * data.events[0] < data.batch.n[0]:
        return FitError(
            f"The {family.name} fit did not converge: with so many rows censored, the rest do "
            "not determine its parameters. Fix one of them, or collect more uncensored rows."
        )
    ways = [f"Try another family; {ranking()} ranks them."]
    if model.truncated is not None:
        ways.append("A sample from one tail alone may not determine the whole distribution.")
    if estimator.method != MLq():
        ways.append("The default method may succeed.")
    if model.fixed.keys() - family.held.keys():
        ways.append("Check the fixed values.")
    return FitError(
        f"The {family.name} fit did not converge: it has no optimum near the bulk of these "
        f"data. {' '.join(ways)}"
    )


def diagnose(core: FittedColumn) -> list[Diagnostic]:
    """Return the diagnostic of a fit's status, and then the family's own doubts."""
    spec, data, fit, found = core.spec, core.data, core.estimates, []
    if not fit.found[0]:
        return []
    if (status := Status(fit.status[0])) != Status.OK:
        found.append(Diagnostic(status.label, {"family": spec.family.name} | _values(core, status)))
    if spec.family.numeric:
        errors, batch = np.zeros(len(fit.theta)), core.kept.batch
        errors[spec.free] = np.sqrt(fit.cov[:, :, 0].diagonal()) * spec.units(fit.theta)[:, 0]
        quantiles = (
            batch.quantiles[0] if spec.truncated is None and data.censoring is None else None
        )
        remarks = spec.family.remarks(fit.theta, errors, quantiles, batch.n[0])
        found += [Diagnostic.of("remark", text=text) for text in remarks]
    return found


def _values(core: FittedColumn, status: Status) -> dict[str, Any]:
    spec, fit, family = core.spec, core.estimates, core.spec.family
    if status in (Status.MOSTLY_TIES, Status.SPIKE):
        return _spike(core)
    if status == Status.TOO_NARROW:
        rows = core.kept.between(family.support, *fit.limits)
        ratio, counts = float(dispersion(spec, rows, fit.theta)[0]), family.support.discrete
        better = None if "n" in spec.fixed else "negative_binomial"
        return {"ratio": ratio, "counts": counts, "better": better}
    if status == Status.AT_A_LIMIT:
        place = spec.bound_reached(fit.theta)[0]
        return {"meaning": family.bounds[place].meaning if place >= 0 else AS_A_NORMAL}
    if status == Status.SECOND_POPULATION:
        return {"share": float(core.contamination()[0])}
    return {"inliers": float(fit.inlier_fraction[0]), "parameter": family.threshold_parameter}


def _spike(core: FittedColumn) -> dict[str, Any]:
    family, data = core.spec.family, core.data.unweighted
    data = data.between(family.support, *core.estimates.limits)
    (value, count), batch, limit = _tie(core.estimator, data), data.batch, None
    place = family.support.to_working(np.array([float(value)]))[0]
    for side, sign in (("left", -1), ("right", 1)):
        # A summary of the rows may put the spike a little to either side.
        blur = policy.END_SPIKE_SHARE * np.ptp(batch.quantiles[0, 1:-1])
        if (
            np.vecdot(batch.weights, sign * (batch.values - place) > blur)[0]
            < policy.END_SPIKE_SHARE * count
        ):
            limit = side
    return {"count": count, "n": int(core.data.n[0]), "value": value, "limit": limit}


def _tie(estimator: Estimator, data: Prepared) -> tuple[str, int]:
    """Return the most frequent value and its count. Censored rows are not ties."""
    batch, censoring = data.batch, data.censoring
    if data.exact is not None:
        # A summary blurs values, so the rows are counted.
        rows, preview = data.exact.rows, data.exact.rows.preview()
        usable = np.isfinite(data.exact.support.to_working(preview))
        mode = Batch.of(preview[None], usable[None] * 1.0).largest_tie()[0][0]
        return f"{mode:.12g}", rows.find(functools.partial(np.equal, mode), 0).total
    if censoring is not None and (closed := censoring.counts * ~censoring.is_open).any():
        batch = Batch.of(middle(censoring.low, censoring.high), closed)
    value, count = batch.largest_tie()
    return f"{estimator.model.family.support.from_working(value)[0]:.12g}", int(count[0])


def _first_outside(estimator: Estimator, rows: Rows) -> str:
    preview = rows.preview()
    outside = preview[np.isinf(estimator.model.family.support.to_working(preview))]
    return f" (such as {outside[0]:g})" if outside.size else ""
