"""Estimators for scikit-learn: covariance, outlier detection, regression and classification."""

import importlib.util

if importlib.util.find_spec("sklearn") is None:
    raise ModuleNotFoundError(
        "steadyfit.sklearn needs scikit-learn. Install it with: pip install 'steadyfit[sklearn]'",
        name="sklearn",
    )

from steadyfit.sklearn.covariance import MLqCovariance, MLqOutlierDetector
from steadyfit.sklearn.linear import MLqClassifier, MLqRegressor
from steadyfit.sklearn.mixture import MLqGaussianMixture

__all__ = [
    "MLqClassifier",
    "MLqCovariance",
    "MLqGaussianMixture",
    "MLqOutlierDetector",
    "MLqRegressor",
]
