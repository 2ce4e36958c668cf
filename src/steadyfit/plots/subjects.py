"""What plots and reports read of each kind of result. Results lie above them, and match these."""

import enum
from collections.abc import Mapping
from typing import Any, Protocol

from steadyfit.design.arrays import Recipe
from steadyfit.display import Summary
from steadyfit.estimation.estimates import Estimates
from steadyfit.methods import Method
from steadyfit.models.curve.scores import Band
from steadyfit.models.entered import EnteredColumn
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear.surface import Surface
from steadyfit.models.multivariate.normal import MultivariateNormal
from steadyfit.models.variable.estimator import Estimator
from steadyfit.models.variable.fitted import FittedColumn
from steadyfit.models.variable.laws import Laws
from steadyfit.numerics import Array


class Shown(Protocol):
    status: Any
    notes: tuple[str, ...]

    def summary(self) -> Summary: ...


class OneFit(Shown, Protocol):
    family: str
    method: Method
    params: dict[str, Any]
    q: float
    n: int
    n_missing: int
    n_outliers: int
    contamination: float
    counts_outliers: bool

    def describe_method(self) -> str: ...


class SampleFit(OneFit, Protocol):
    core: FittedColumn
    laws: Laws
    se: dict[str, float]
    mle: dict[str, float]
    tuning: dict[str, float]

    def conf_int(self) -> dict[str, tuple[float, float]]: ...
    def quantile(self, p: Any, level: float = ...) -> Any: ...
    def return_level(self, years: Any, per_year: float, *, level: float) -> Any: ...
    def describe_junk(self) -> str: ...
    def goodness_of_fit(self) -> Any: ...
    def describe_rows(self) -> str: ...


class TableFit(OneFit, Protocol):
    core: FittedTable[Any]


class LinearFit(TableFit, Protocol):
    surface: Surface
    recipe: Recipe
    link: str
    se: dict[str, float]
    mle: dict[str, float]
    aliased: tuple[str, ...]
    dispersion: dict[str, float]
    dispersion_params: dict[str, dict[str, float]]
    cutoff: float
    r2: float

    def wald_test(self) -> Any: ...

    def ratios(self) -> Any: ...

    def describe_rows(self) -> list[str]: ...


class FittedCurve(TableFit, Protocol):
    band: Band
    judge: Band
    curve: str
    has_sigma: bool
    fixed: tuple[str, ...]
    se: dict[str, float]
    mle: dict[str, float]

    def predict(self, x: Any, *, interval: str, sigma: Any = None) -> Any: ...
    def describe_noise(self) -> str: ...


class FittedCurves(Shown, Protocol):
    curves: dict[Any, FittedCurve]
    rows: dict[Any, Array]
    params: dict[str, Array]
    n_outliers: Array

    def summary(self, limit: int = ...) -> Summary: ...


class NormalFit(TableFit, Protocol):
    normal: MultivariateNormal
    columns: tuple[Any, ...]
    correlation: Array
    mle: dict[str, Array]
    cutoff: float


class GroupFits(Shown, Protocol):
    family: str
    method: Method
    estimator: Estimator
    groups: Any
    estimates: Estimates
    keys: Array
    params: dict[str, Array]
    se: dict[str, Array]
    q: Array
    headline: tuple[str, Array]
    n: Array
    n_missing: Array
    n_outliers: Array
    outliers: Any

    laws: Laws

    def __len__(self) -> int: ...
    def quantile(self, p: Any) -> Any: ...
    def conf_int(self) -> dict[str, tuple[Array, Array]]: ...


class RankedFits(Shown, Protocol):
    families: tuple[str, ...]
    best: SampleFit
    behind: dict[str, float]
    tied: tuple[str, ...]
    skipped: dict[str, str]
    none_fits: bool
    n_junk: int


class ComparedMeans(Shown, Protocol):
    fits: dict[str, SampleFit]
    estimate: float
    se: float
    mu: float
    alternative: str
    pvalue: float

    def conf_int(self) -> tuple[float, float]: ...


class Subject(enum.Enum):
    """The kinds of result, each with the name that users know it by."""

    SAMPLE = "Fit"
    RANKING = "Ranking"
    GROUPS = "Fits"
    REGRESSION = "Regression"
    MULTIVARIATE = "MultivariateFit"
    CURVE = "CurveFit"
    CURVES = "CurveFits"
    TABLE = "TableResult"
    TEST = "LocationTest"


def subject_of(result: Any) -> Subject:
    """Tell a result's kind by what it holds."""
    held = getattr(result, "__dict__", {})
    match held:
        case {"core": EnteredColumn()}:
            raise ValueError(
                "Plots and reports of one sample do not allow for entry times. Print the fit, or "
                'draw regress("Surv(entry, time, event) ~ 1", data, family), the same model.'
            )
        case {"core": FittedColumn()}:
            return Subject.SAMPLE
        case {"surface": Surface()}:
            return Subject.REGRESSION
        case {"normal": MultivariateNormal()}:
            return Subject.MULTIVARIATE
        case {"band": Band()}:
            return Subject.CURVE
        case {"curves": Mapping()}:
            return Subject.CURVES
        case {"core": FittedTable()}:
            return Subject.TABLE
        case {"estimates": Estimates(), "keys": _}:
            return Subject.GROUPS
        case {"fits": Mapping(), "scores": _}:
            return Subject.RANKING
        case {"fits": Mapping()}:
            return Subject.TEST
    raise TypeError(
        "Pass the result of fit, fit_many, compare, regress or location_test, not an object of "
        f"type {type(result).__name__}."
    )


def require(result: Any, *subjects: Subject) -> None:
    """Raise a ``TypeError`` unless a plot suits the result."""
    if (found := subject_of(result)) not in subjects:
        parts = {Subject.RANKING: "ranking.best", Subject.GROUPS: "fits[key]"}
        part = parts.get(found) if Subject.SAMPLE in subjects else None
        raise TypeError(
            f"This plot needs a {subjects[0].value}, not a {found.value}. "
            + (f"Pass {part}, or call" if part else "Call")
            + " the result's plot()."
        )


def is_plain(fit: OneFit) -> bool:
    """Whether the fit is the plain MLE: every row has its full say."""
    return fit.q == 1 and (fit.counts_outliers or not fit.n_outliers)


def free_parameters(estimator: Estimator) -> list[str]:
    spec = estimator.model
    return [name for name in spec.family.parameters if name not in spec.fixed]
