"""A fit's status in words: the error if it failed, the doubt if it is doubtful."""

import functools

import numpy as np

from steadyfit.data.batch import Batch
from steadyfit.data.rows import Rows
from steadyfit.data.sample import Prepared
from steadyfit.data.spans import middle
from steadyfit.engine.estimates import Estimates, Estimator, Status
from steadyfit.errors import DataError, FitError
from steadyfit.methods import MLq
from steadyfit.results.display import plural

# Fewer equal values than this share do not explain a collapse.
_NOTABLE_TIES = 0.05
_BLUR = 0.02
_MOST_ROWS = 0.65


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
        if family.support.discrete and 2 * count > n:
            raise DataError(
                f"{count:,} of {n:,} values equal {value}, and the others are too few or too far "
                "off to give the bulk a spread. If they are real, method=MLq(1) counts them."
            )
        if count > max(1, _NOTABLE_TIES * n):
            raise (DataError if 2 * count > n else FitError)(
                f"{count:,} of {n:,} values equal {value}, and the fit collapses onto a single "
                "value. Use a q nearer 1 (method=MLq(1) is maximum likelihood), or fit the other "
                "values alone."
            )
        if _is_given_robust_q(estimator):
            raise FitError(
                "At this q the fit collapses onto a single value. Use a q nearer 1 "
                "(method=MLq(1) is maximum likelihood)."
            )
        status = Status.NOT_CONVERGED
    if status >= Status.AT_A_BOUNDARY:
        bound = family.bounds[status - Status.AT_A_BOUNDARY]
        raise FitError(f"The {family.name} fit {bound.meaning}")
    if (
        status == Status.NOT_CONVERGED
        and data.spans is not None
        and 2 * np.vecdot(data.spans.counts, data.spans.is_open)[0] > n
    ):
        raise FitError(
            f"The {family.name} fit did not converge: with so many rows censored, the rest do "
            "not determine its parameters. Fix one of them, or collect more uncensored rows."
        )
    if status == Status.NOT_CONVERGED:
        model, ways = estimator.model, ["Try another family; compare() ranks them."]
        if model.truncated is not None:
            ways.append("A sample from one tail alone may not determine the whole distribution.")
        if estimator.method != MLq():
            ways.append("The default method may succeed.")
        if model.fixed.keys() - family.held.keys():
            ways.append("Check the fixed values.")
        raise FitError(
            f"The {family.name} fit did not converge: it has no optimum near the bulk of these "
            f"data. {' '.join(ways)}"
        )


def _is_given_robust_q(estimator: Estimator) -> bool:
    return estimator.tolerates_outside and getattr(estimator.method, "q", "auto") != "auto"


def doubt(estimator: Estimator, data: Prepared, fit: Estimates) -> str | None:
    """Return the warning that a fit's status calls for."""
    if int(fit.status[0]) == Status.OK:
        return None
    model = estimator.model
    if fit.status[0] in (Status.MOSTLY_TIES, Status.SPIKE):
        value, count = _tie(estimator, data)
        censoring = ""
        place = model.family.support.to_working(np.array([float(value)]))[0]
        for side, sign in (("left", -1), ("right", 1)):
            # A summary of the rows may put the spike a little to either side.
            past = sign * (data.batch.values - place) > _BLUR * np.ptp(
                data.batch.quantiles[0, 1:-1]
            )
            if np.vecdot(data.batch.weights, past)[0] < _BLUR * count:
                censoring = f" If it is a limit of the scale, pass Intervals.{side}_censored."
        return (
            f"{count:,} of {int(data.n[0]):,} values equal {value}, which a continuous family "
            "cannot describe. If that value is a default or a sentinel, fit the others alone."
            f"{censoring}"
        )
    if fit.status[0] == Status.TOO_NARROW:
        way_out = "See compare() for a family that fits."
        if model.family.support.discrete:
            way_out = (
                "The counts are overdispersed: try negative_binomial, or scipy.stats.betabinom "
                "for successes out of n trials, or see compare()."
            )
        elif model.fixed:
            way_out = "Check the fixed values."
        return (
            f"The rows vary far more than this {model.family.name} fit allows, so its outliers "
            f"need not be junk. {way_out}"
        )
    if fit.status[0] == Status.EDGE_HIDDEN:
        return (
            f"The rows reach down to the truncation, so the {model.family.edge} may lie anywhere "
            "below it. The shape holds, but the rest of this fit describes only the values above."
        )
    if fit.status[0] == Status.NO_ROBUST_FIT:
        return (
            "No robust fit was found, so this is the plain maximum-likelihood fit, and any junk "
            "counts in full. See compare() for a family that suits the bulk."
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
    """Return the most frequent value and its count. Censored rows are not ties."""
    batch, spans = data.batch, data.spans
    if data.exact is not None:
        # A summary blurs values, so the rows are counted.
        rows, probe = data.exact.rows, data.exact.rows.probe()
        usable = np.isfinite(data.exact.support.to_working(probe))
        mode = Batch.of(probe[None], usable[None] * 1.0).largest_tie()[0][0]
        return f"{mode:.12g}", rows.find(functools.partial(np.equal, mode), 0).total
    if spans is not None and (closed := spans.counts * ~spans.is_open).any():
        batch = Batch.of(middle(spans.low, spans.high), closed)
    value, count = batch.largest_tie()
    return f"{estimator.model.family.support.from_working(value)[0]:.12g}", int(count[0])


def _first_outside(estimator: Estimator, rows: Rows) -> str:
    probe = rows.probe()
    outside = probe[np.isinf(estimator.model.family.support.to_working(probe))]
    return f" (such as {outside[0]:g})" if outside.size else ""


def too_many_set_aside(share: float) -> tuple[str, ...]:
    """Return a note if a fit to a table accounts for so few rows that its model is in doubt."""
    if not share < _MOST_ROWS:
        return ()
    return (
        f"The fit accounts for only about {share:.0%} of the rows. So many are seldom junk: look "
        "for a curve, skew or subgroups that the model lacks.",
    )
