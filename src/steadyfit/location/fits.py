"""The normal fits on which a test rests."""

from dataclasses import dataclass, replace

import numpy as np

from steadyfit import policy
from steadyfit.data.recorded import Sample
from steadyfit.data.sample import Prepared
from steadyfit.errors import DataError, FitError
from steadyfit.estimation.driver import pilot_gamma, search
from steadyfit.estimation.estimates import Estimates
from steadyfit.families import FAMILIES
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.variable.checks import finished
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.fitting import estimator_for, fit_column
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.model import VariableModel
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.results.fit import Fit

_NORMAL = FAMILIES["normal"]


@dataclass(frozen=True)
class _WithMargin(LqEstimator):
    """Fits the rows that are kept at a lower q than estimation would, and at most ``most_q``."""

    most_q: float = 1.0

    def finish(self, data: Prepared, q: Array | None, start: Array | None) -> Estimates:
        assert q is not None
        firm = np.minimum(pilot_gamma(VariableModel(self, data)), policy.TEST_GAMMA_IN_DOUBT)
        gamma = np.maximum(1 / q - 1, np.maximum(policy.TEST_GAMMA, firm * (q < 1)))
        lower = np.round(1 / (1 + gamma), 2)
        return super().finish(data, np.minimum(lower, self.most_q), start)


@np.errstate(all="ignore")
def fit_for_testing(samples: dict[str, Sample], method: MLq) -> dict[str, Fit]:
    """Return each sample's fit.

    They share one q: the centre of a skewed bulk moves with q, so two would fake a difference.
    """
    cores, q = {}, 1.0
    for name, sample in samples.items():
        try:
            cores[name] = _fit(sample, method, q)
        except (DataError, FitError) as error:
            raise type(error)(f"In {name}: {error}") from None
        q = min(q, cores[name].estimates.tuning[0, 0])
    if any(core.estimates.status[0] == Status.LONG_TAIL for core in cores.values()):
        cores = {name: _with_its_tail(core) for name, core in cores.items()}
    return {name: Fit.of(_at(q, core)) for name, core in cores.items()}


def _fit(sample: Sample, method: MLq, most_q: float) -> FittedColumn:
    if method.sets_aside:
        usual = estimator_for(_NORMAL, None if method == MLq() else method, None)
        data = sample.prepare(_NORMAL.support, usual.notices)
        fit = estimate_all(_WithMargin(usual.model, method, most_q), data)
        if _is_sound(fit):
            return FittedColumn(usual, data, fit, sample.rows)
    return fit_column(sample, _NORMAL, method)


def _with_its_tail(core: FittedColumn) -> FittedColumn:
    """Take back all but the rows past a gap, since the other sample shows that tails are real."""
    before = core.estimates
    if before.status[0] == Status.LONG_TAIL or np.isinf(before.limits).all():
        return core
    model = VariableModel(core.estimator, core.data.as_cells(_NORMAL.support))
    pilot, _, verdict = search(model)
    wide = model.keeping(pilot, verdict.far)
    fit = wide.finish(before.tuning[0], before.theta)
    fit.inlier_fraction[:] = 1 - verdict.far_share
    if wide.limits is not None:
        fit.limits[:] = wide.limits
    return replace(core, estimates=fit) if _is_sound(fit) else core


def _at(q: float, core: FittedColumn) -> FittedColumn:
    """Return the fit to the same rows at this q, if they can bear it."""
    before = core.estimates
    if before.tuning[0, 0] == q:
        return core
    fit = finished(core.estimator, core.kept, np.array([q]), before.theta)
    estimates = before._replace(theta=fit.theta, cov=fit.cov, tuning=fit.tuning, df=fit.df)
    return replace(core, estimates=estimates) if _is_sound(fit) else core


def _is_sound(fit: Estimates) -> bool:
    """Return False if ties or too few rows made a fit collapse."""
    return bool(fit.found[0] and fit.status[0] != Status.FITS_A_MINORITY)
