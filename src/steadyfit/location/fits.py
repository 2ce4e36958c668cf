"""The normal fits on which a test rests."""

from dataclasses import replace

import numpy as np

from steadyfit import policy_more
from steadyfit.data.recorded import Sample
from steadyfit.errors import DataError, FitError
from steadyfit.families import FAMILIES
from steadyfit.inference.status import Status
from steadyfit.methods import MLq
from steadyfit.models.variable.checks import finished
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.fitting import fit_column
from steadyfit.results.fit import Fit


@np.errstate(all="ignore")
def fit_for_testing(samples: dict[str, Sample], method: MLq) -> dict[str, Fit]:
    """Return each sample's fit. By default they share one q, lower than that for estimation.

    The centre of a skewed bulk moves with q, so unequal ones would fake a difference.
    """
    cores = {name: _fit(name, sample, method) for name, sample in samples.items()}
    if method.sets_aside:
        gamma = max(1 / core.estimates.tuning[0, 0] - 1 for core in cores.values())
        q = round(1 / (1 + gamma + policy_more.TEST_GAMMA), 2)
        cores = {name: _at(q, core) for name, core in cores.items()}
    return {name: Fit.of(core) for name, core in cores.items()}


def _fit(name: str, sample: Sample, method: MLq) -> FittedColumn:
    try:
        return fit_column(sample, FAMILIES["normal"], None if method == MLq() else method)
    except (DataError, FitError) as error:
        raise type(error)(f"In {name}: {error}") from None


def _at(q: float, core: FittedColumn) -> FittedColumn:
    """Return the fit to the same rows at this q, unless ties or too few rows make it collapse."""
    before = core.estimates
    fit = finished(core.estimator, core.kept, np.array([q]), before.theta)
    if fit.status[0] != Status.OK:
        return core
    estimates = before._replace(theta=fit.theta, cov=fit.cov, tuning=fit.tuning, df=fit.df)
    return replace(core, estimates=estimates)
