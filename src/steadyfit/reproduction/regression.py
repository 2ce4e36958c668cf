"""Ferrari's Tables 5 and 6: exponential regression by the raw estimator and by the MLE."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

import steadyfit as sf
from steadyfit import theory
from steadyfit.design.options import RowOptions
from steadyfit.design.reading import read_regression
from steadyfit.models.linear.basis import Columns
from steadyfit.models.linear.binding import bind
from steadyfit.models.linear.fitting import fit_linear
from steadyfit.models.linear.response import Response
from steadyfit.numerics import Array
from steadyfit.reproduction.exhibits import Exhibit, Row, Table, sizes
from steadyfit.reproduction.study import Study, measure, ratio, raw, unfitted

_RSS_SIZES = (25, 50, 100, 500)
_PRINTED_RSS = {
    2: "2.4571 2.3461 2.3014 2.3023",
    4: "3.1601 2.7018 2.9942 2.8152",
    8: "6.7402 3.1389 3.3599 2.9757",
    16: "19.9716 22.2592 6.1786 6.0593",
}
_PREDICTION_SIZES = (25, 50, 100)
_ESTIMATORS = ("MLqE", "MLE", "ridge")
_PRINTED_ERRORS = {
    2: ("1.50 2.95 1.85", "3.79 5.85 4.53", "3.76 5.82 4.46"),
    4: ("2.00 1.49 1.90", "5.45 4.21 5.12", "5.05 4.03 4.97"),
    8: ("3.04 1.36 1.85", "24.88 4.96 5.74", "5.45 3.88 5.54"),
    10: ("3.94 1.60 2.06", "24.11 9.46 6.11", "6.08 6.07 5.33"),
}
_FEWEST_REPLICATES = 4
_NEW_ROWS = 1000
# The paper gives no penalty. This one suits coefficients of variance 1/3, as the true ones have.
_PENALTY = 3.0


def table_5(study: Study) -> list[Exhibit]:
    rng, count = study.rng("table 5"), study.replicates(200, _FEWEST_REPLICATES)
    rows, runs = [], {}
    for p, printed in _PRINTED_RSS.items():
        runs[p] = [
            np.transpose([_residual_sums(rng, n, p, q) for _ in range(count)])
            for n, q in _with_best_q(_RSS_SIZES)
        ]
        rows.append(Row(f"p = {p}", printed, [ratio(run[:2]) for run in runs[p]], 4))
    rows.append(Row("p = 2, MLE scored wrongly", "", [ratio(run[[2, 1]]) for run in runs[2]], 2))
    failures = unfitted(*(run[:2] for cells in runs.values() for run in cells))
    note = (
        f"The MLE's residual sum of squares of log y over the raw estimator's, in {count:,} "
        "samples a cell, each with a new design and new coefficients. There is no intercept, and "
        f"q is the optimum for one exponential sample of size n.{failures} **The printed gains are "
        "an artefact: the true ratio is about 1.** The last row compares log y with the MLE's "
        "exp(xβ) in place of xβ. That gives ratios like the printed ones, so it is the likely slip."
    )
    return [Table("Ferrari, Table 5: exponential regression", note, sizes(_RSS_SIZES), rows)]


def table_6(study: Study) -> list[Exhibit]:
    rng, count = study.rng("table 6"), study.replicates(200, _FEWEST_REPLICATES)
    rows, runs = [], []
    for p, printed in _PRINTED_ERRORS.items():
        cells = [
            np.transpose([_prediction_errors(rng, n, p, q) for _ in range(count)])
            for n, q in _with_best_q(_PREDICTION_SIZES)
        ]
        for place, name in enumerate(_ESTIMATORS):
            ours = [measure(cell[place]) for cell in cells]
            rows.append(Row(f"p = {p}: {name}", printed[place], ours, 2))
        rows.append(Row(f"p = {p}: MLE over MLqE", "", [ratio(cell[[1, 0]]) for cell in cells]))
        runs += cells
    note = (
        "The mean squared error in predicting log y. The paper leaves each row of one sample out "
        f"in turn; here each of {count:,} samples of n − 1 rows predicts {_NEW_ROWS:,} new ones, "
        "which has the same expectation and far less noise. The paper gives no ridge penalty; ours "
        f"is {_PENALTY / 2:g}‖β‖², which matches the spread of the true coefficients."
        f"{unfitted(*runs)} **The printed gain of 2 to 8 times over the MLE is an artefact.** With "
        "the true coefficients the error is π²/6 + 0.577² = 1.98. Ridge, not the MLqE, is best."
    )
    return [Table("Ferrari, Table 6: prediction errors", note, sizes(_PREDICTION_SIZES), rows)]


def _with_best_q(ns: Sequence[int]) -> list[tuple[int, float]]:
    return list(zip(ns, theory.best_q("exponential", {"rate": 1}, ns).tolist(), strict=True))


def _draw(rng: np.random.Generator, n: int, p: int) -> tuple[Array, Array]:
    design = rng.uniform(-1, 1, (n, p))
    return design, rng.exponential(np.exp(design @ rng.uniform(-1, 1, p)))


@np.errstate(all="ignore")
def _coefficients(design: Array, y: Array, q: float) -> Array:
    response, width = Response.named("exponential"), design.shape[1]
    (recipe,), source = read_regression(
        [y], design, {}, response.family, RowOptions(), intercept=False, threads=1
    )
    columns = Columns(recipe.names, recipe.terms, slice(0, width))
    try:
        fit = fit_linear(bind(source, [columns], response, raw(q)))
    except sf.FitError:
        return np.full(width, np.nan)
    return np.array(list(fit.model.entries(fit.estimates).values()))


def _ridge(design: Array, y: Array) -> Array:
    def loss(beta: Array) -> tuple[float, Array]:
        linear = design @ beta
        scaled = y * np.exp(-linear)
        value = np.sum(linear + scaled) + _PENALTY / 2 * beta @ beta
        return value, (1 - scaled) @ design + _PENALTY * beta

    return optimize.minimize(loss, np.zeros(design.shape[1]), jac=True, method="L-BFGS-B").x


def _residual_sums(rng: np.random.Generator, n: int, p: int, q: float) -> Array:
    design, y = _draw(rng, n, p)
    plain, distorted = (design @ _coefficients(design, y, level) for level in (1, q))
    return ((np.log(y) - [plain, distorted, np.exp(plain)]) ** 2).sum(axis=1)


def _prediction_errors(rng: np.random.Generator, n: int, p: int, q: float) -> Array:
    design, y = _draw(rng, n - 1 + _NEW_ROWS, p)
    seen = design[: n - 1], y[: n - 1]
    betas = np.array([_coefficients(*seen, q), _coefficients(*seen, 1), _ridge(*seen)])
    return ((np.log(y[n - 1 :]) - betas @ design[n - 1 :].T) ** 2).mean(axis=1)
