"""Intervals for the mean of new rows, and for the rows themselves."""

from typing import NamedTuple

import numpy as np

from steadyfit.numerics import Array
from steadyfit.numerics.special import scipy_special
from steadyfit.regression.estimator import Fitted
from steadyfit.regression.per_row import eta_variance, noise_variance


class Prediction(NamedTuple):
    """The predicted mean of each row, with the limits of its interval."""

    value: Array
    low: Array
    high: Array


def predict(
    fit: Fitted,
    x: Array,
    offset: Array,
    trials: Array,
    kind: str,
    critical: float,
    inflation: float,
) -> Prediction:
    response = fit.glm.weighting.response
    eta, variance = fit.coefficients @ x + offset, eta_variance(fit.cov, x)
    value = response.mean(eta, trials)
    if kind == "confidence" or fit.exact:
        reach = critical * np.sqrt(variance)
        return Prediction(
            value, response.mean(eta - reach, trials), response.mean(eta + reach, trials)
        )
    known = np.isfinite(eta + trials)
    eta, trials = np.where(known, eta, 0.0), np.where(known, trials, 1.0)
    # The two errors add in squares; for a normal response this is the textbook interval.
    noise = np.fmin(noise_variance(fit, eta, trials), 1e300) * inflation
    reach = critical * variance / (np.sqrt(noise + variance) + np.sqrt(noise))
    tail = np.full(len(eta), scipy_special().ndtr(-critical * np.sqrt(inflation * fit.inflation)))
    family, limits = response.family, []
    for sign, quantile in ((-1, family.ppf), (1, family.isf)):
        theta = response.theta(np.nan_to_num(eta + sign * reach), fit.glm.phi(fit.theta), trials)
        limits.append(np.where(known, family.support.from_working(quantile(tail, theta)), np.nan))
    return Prediction(value, *limits)
