"""Generalised linear models by maximum Lq-likelihood."""

from steadyfit.regression.api import regress
from steadyfit.regression.prediction import Prediction
from steadyfit.regression.result import Regression
from steadyfit.regression.wald import WaldTests

__all__ = ["Prediction", "Regression", "WaldTests", "regress"]
