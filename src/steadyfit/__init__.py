"""Fit distributions to data with outliers."""

import importlib
from typing import TYPE_CHECKING, Any

from steadyfit.errors import DataError, FitError, FitWarning

if TYPE_CHECKING:
    from steadyfit import datasets, plots, theory
    from steadyfit.api.anova import anova
    from steadyfit.api.curve_fit import curve_fit
    from steadyfit.api.fit import compare, fit, reweight
    from steadyfit.api.fit_many import fit_many
    from steadyfit.api.load import load
    from steadyfit.api.location_test import location_test
    from steadyfit.api.regress import regress
    from steadyfit.data.record import Intervals
    from steadyfit.families.composite import Inflated, Mixture
    from steadyfit.families.generic.custom import custom_family
    from steadyfit.location.result import LocationTest
    from steadyfit.methods import Hellinger, MLq
    from steadyfit.results.anova import Anova
    from steadyfit.results.bootstrap import Bootstrap
    from steadyfit.results.curve import CurveFit
    from steadyfit.results.curves import CurveFits
    from steadyfit.results.estimate import Estimate
    from steadyfit.results.fit import Fit
    from steadyfit.results.fits import Fits
    from steadyfit.results.goodness import GoodnessOfFit
    from steadyfit.results.mixture import MixtureFit
    from steadyfit.results.multivariate import MultivariateFit
    from steadyfit.results.multivariate_mixture import MultivariateMixtureFit
    from steadyfit.results.prediction import Prediction
    from steadyfit.results.ranking import Ranking
    from steadyfit.results.regression import Regression
    from steadyfit.results.trace import Trace
    from steadyfit.results.wald import Contrasts, WaldTests
    from steadyfit.sources import scan

__version__ = "0.2.0"
__all__ = [
    "Anova",
    "Bootstrap",
    "Contrasts",
    "CurveFit",
    "CurveFits",
    "DataError",
    "Estimate",
    "Fit",
    "FitError",
    "FitWarning",
    "Fits",
    "GoodnessOfFit",
    "Hellinger",
    "Inflated",
    "Intervals",
    "LocationTest",
    "MLq",
    "Mixture",
    "MixtureFit",
    "MultivariateFit",
    "MultivariateMixtureFit",
    "Prediction",
    "Ranking",
    "Regression",
    "Trace",
    "WaldTests",
    "anova",
    "compare",
    "curve_fit",
    "custom_family",
    "datasets",
    "fit",
    "fit_many",
    "load",
    "location_test",
    "plots",
    "regress",
    "reweight",
    "scan",
    "theory",
]

# Names load on first use, so that the command line's help does not wait for NumPy.
_SUBMODULES = {"datasets", "plots", "sklearn", "theory"}
_HOMES = {
    "Anova": "results.anova",
    "Bootstrap": "results.bootstrap",
    "Contrasts": "results.wald",
    "Estimate": "results.estimate",
    "CurveFit": "results.curve",
    "CurveFits": "results.curves",
    "Fit": "results.fit",
    "Fits": "results.fits",
    "GoodnessOfFit": "results.goodness",
    "Hellinger": "methods",
    "Inflated": "families.composite",
    "Intervals": "data.record",
    "LocationTest": "location.result",
    "MLq": "methods",
    "Mixture": "families.composite",
    "MixtureFit": "results.mixture",
    "MultivariateFit": "results.multivariate",
    "MultivariateMixtureFit": "results.multivariate_mixture",
    "Prediction": "results.prediction",
    "Ranking": "results.ranking",
    "Regression": "results.regression",
    "Trace": "results.trace",
    "WaldTests": "results.wald",
    "anova": "api.anova",
    "compare": "api.fit",
    "curve_fit": "api.curve_fit",
    "custom_family": "families.generic.custom",
    "fit": "api.fit",
    "fit_many": "api.fit_many",
    "load": "api.load",
    "location_test": "api.location_test",
    "regress": "api.regress",
    "reweight": "api.fit",
    "scan": "sources",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in _SUBMODULES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
