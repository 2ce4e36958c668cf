"""The report on a regression."""

import functools

import numpy as np

from steadyfit.display import number
from steadyfit.numerics import Array
from steadyfit.plots.extremes import most_extreme
from steadyfit.plots.panels import panels
from steadyfit.regression import Regression, per_row
from steadyfit.regression.design import Block
from steadyfit.regression.estimator import Fitted
from steadyfit.report import wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_TERMS_NAMED = 6
_EFFECTS = {
    "identity": "changes the mean by its coefficient",
    "log": "multiplies the mean by e to the power of its coefficient",
    "logit": "multiplies the odds by e to the power of its coefficient",
}


def of_regression(fit: Regression, setting: Setting) -> Page:
    formula, summary = fit._recipe.description, fit.summary()
    response = setting.variable or formula.partition("~")[0].strip() or None
    outliers = wording.outliers(
        fit._set_aside[0], fit.n, "row", fit.contamination, counted=fit._counts_outliers
    )
    plain = "" if fit.q == 1 else wording.plain_fit(fit.params, fit.se, fit.mle)
    spread = [f"The {name} is {number(value)}." for name, value in fit.dispersion.items()]
    model = f"The model is {fit.family}, with the {fit.link} link{formula and ': ' + formula}."
    table = Section(
        "Coefficients",
        [" ".join([model, *spread]), _meaning(fit)],
        Grid(["term", *summary.header[1:]], summary.rows),
        [wording.HOW_TO_READ],
    )
    return Page(
        f"{response}: {fit.family} regression" if response else f"The {fit.family} regression",
        [*_effects(fit, response or "the response"), f"{outliers} {plain}"],
        fit.notes,
        [
            table,
            plots_section(panels(fit, response)),
            *_flagged(fit, setting, response),
            wording.method(fit.method.describe(fit.q), fit.n_missing, "incomplete row"),
        ],
    )


def _meaning(fit: Regression) -> str:
    """Say how to read a coefficient: of a number, and of a level beside its baseline."""
    effect, spec = _EFFECTS[fit.link], getattr(fit._recipe, "spec", None)
    factors = {} if spec is None else spec.factor_contrasts
    baselines = []
    for factor, coding in factors.items():
        start = f"{factor.expr}[T."
        names = "\n".join(name for name in fit.params if start in name)
        absent = [level for level in coding.levels if f"{start}{level}]" not in names]
        if names and len(absent) == 1:
            baselines.append(f"{absent[0]} for {factor.expr}")
    sentences = []
    if any(name != "Intercept" and not (factors and name.endswith("]")) for name in fit.params):
        sentences.append(f"One more unit of a numeric predictor {effect}.")
    if baselines:
        sentences.append(
            f"A term marked [T.level] compares that level with the baseline, which is "
            f"{wording.listed(baselines)}: having the level in place of the baseline {effect}."
        )
    if any(":" in term for term in fit._recipe.terms):
        sentences.append("A term with a colon says how one predictor alters another's effect.")
    return " ".join(sentences)


def _effects(fit: Regression, response: str) -> list[str]:
    """Say which terms are clearly related to the response, and which are not."""
    terms, names = fit._recipe.terms, list(fit.params)
    if fit._fit.exact:
        return [f"The model fits {response} exactly in the bulk of the rows."]
    if set(terms) <= {"Intercept"}:
        return [f"The model of {response} has no predictors."]
    clear, unclear = [], []
    for term, pvalue in fit.wald_test().pvalue.items():
        name, *others = (names[place] for place in terms[term])
        value = number(fit.params[name], fit.se[name])
        if pvalue < 0.05:
            clear.append(term if others else f"{name} (coefficient {value})")
        else:
            unclear.append(term)
    if not clear:
        return [f"No predictor is clearly related to {response}, at the 5% level."]
    return [
        f"At the 5% level, {response} is related to {_some(clear)}.",
        f"There is no clear relation to {_some(unclear)}." if unclear else "",
    ]


def _some(terms: list[str]) -> str:
    more = len(terms) - _TERMS_NAMED
    return wording.listed(terms[:_TERMS_NAMED] + [f"{more:,} more"] * (more > 0))


def _flagged(fit: Regression, setting: Setting, response: str | None) -> list[Section]:
    judge = functools.partial(_judge, fit._fit, fit.cutoff)
    worst = most_extreme(fit._design.total, judge, wording.ROWS_SHOWN)
    inputs = {name: column for name, column in setting.inputs.items() if name != response}
    cells = [
        [
            *map(wording.exactly, [observed, *(column[row] for column in inputs.values())]),
            number(fitted),
            _score(score),
        ]
        for row, (observed, fitted, score) in zip(worst.places, worst.kept, strict=True)
    ]
    header = [response or "observed", *inputs, "fitted", "standardized residual"]
    remark = f"Rows with a standardized residual beyond ±{fit.cutoff:.2f} are flagged."
    return wording.flagged_rows(setting, worst, header, cells, "" if fit._fit.exact else remark)


def _score(score: float) -> str:
    if np.isnan(score):
        return "impossible row"
    return "off the scale" if np.isinf(score) else number(score)


def _judge(fit: Fitted, cutoff: float, block: Block) -> tuple[Array, Array, Array]:
    scores = per_row.standardised(fit, block)
    kept = np.c_[block.observed, per_row.fitted_means(fit, block), scores]
    return per_row.flags(fit, cutoff, block), np.fmin(np.abs(scores), np.inf), kept
