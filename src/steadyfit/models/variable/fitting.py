"""One family fitted to one sample: the steps that every entry point shares."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from steadyfit.data.recorded import Sample
from steadyfit.families.base import Family
from steadyfit.methods import Hellinger, MLq
from steadyfit.models.variable.diagnosis import raise_if_failed
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.hellinger.estimator import HellingerEstimator
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.screening import estimate_all
from steadyfit.models.variable.spec import Spec

_DEFAULT = MLq()


def estimator_for(
    family: Family,
    method: Any,
    fixed: Mapping[str, float] | None,
    window: tuple[float, float] | None = None,
) -> Estimator:
    if method is None and fixed is None and window is None:
        return _default_estimator(family)
    model = Spec.checked(family, fixed, window)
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
def fit_column(
    sample: Sample, family: Family, method: Any = None, fixed: Mapping[str, float] | None = None
) -> FittedColumn:
    """Return the fit, or raise the error that explains its lack."""
    estimator = estimator_for(family, method, fixed, sample.truncated)
    data = sample.prepare(estimator.model.family.support, estimator.notices)
    estimates = estimate_all(estimator, data)
    raise_if_failed(estimator, sample.rows, data, int(estimates.status[0]))
    return FittedColumn(estimator, data, estimates, sample.rows)
