"""One family fitted to one sample: the steps that `fit` and `compare` share."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit.data.recorded import Sample
from steadyfit.engine.estimates import Estimator
from steadyfit.engine.hellinger.estimator import HellingerEstimator
from steadyfit.engine.mlq import LqEstimator
from steadyfit.engine.model import Model
from steadyfit.engine.screening import estimate_all
from steadyfit.families.base import Family
from steadyfit.methods import Hellinger, MLq
from steadyfit.results.fit import Fit
from steadyfit.results.problems import doubt, raise_if_failed

_DEFAULT = MLq()


def estimator_for(
    family: Family,
    method: Any,
    fixed: Mapping[str, float] | None,
    window: tuple[float, float] | None = None,
) -> Estimator:
    if method is None and fixed is None and window is None:
        return _default_estimator(family)
    model = Model.checked(family, fixed, window)
    if method is None or isinstance(method, MLq):
        return LqEstimator.of(model, method or _DEFAULT)
    if isinstance(method, Hellinger):
        return HellingerEstimator(model, method)
    raise TypeError(
        f"method must be steadyfit.MLq(...) or steadyfit.Hellinger(...), not {method!r}."
    )


@functools.lru_cache(maxsize=32)
def _default_estimator(family: Family) -> Estimator:
    return estimator_for(family, _DEFAULT, None)


@np.errstate(all="ignore")
def fit_sample(
    sample: Sample, family: Family, method: Any = None, fixed: Mapping[str, float] | None = None
) -> Fit:
    """Return the fit, with its doubts in ``notes``, or raise the error that explains its lack."""
    estimator = estimator_for(family, method, fixed, sample.truncated)
    data = sample.prepare(estimator.model.family.support, estimator.notices)
    estimates = estimate_all(estimator, data)
    raise_if_failed(estimator, sample.rows, data, int(estimates.status[0]))
    notes = list(filter(None, [doubt(estimator, data, estimates)]))
    model, batch = estimator.model, data.batch
    if model.family.numeric:
        errors, theta = np.zeros(len(estimates.theta)), estimates.theta
        errors[model.free] = np.sqrt(estimates.cov[:, :, 0].diagonal()) * model.units(theta)[:, 0]
        quantiles = batch.quantiles[0] if sample.truncated is None and data.spans is None else None
        notes += model.family.remarks(theta, errors, quantiles, batch.n[0])
    return Fit.of(estimator, sample.rows, data, estimates, notes)
