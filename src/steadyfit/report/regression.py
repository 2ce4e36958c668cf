"""The report on a regression."""

import functools

import numpy as np

from steadyfit.data.block import Block
from steadyfit.display import number
from steadyfit.inference.status import Status
from steadyfit.models.linear.surface import Surface
from steadyfit.numerics import Array
from steadyfit.plots.blocks import worst_outliers
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import LinearFit
from steadyfit.report import table, wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_TERMS_NAMED = 6
_EFFECTS = {
    "identity": "changes the {} by its coefficient",
    "log": "multiplies the {} by e to the power of its coefficient",
    "inverse": "changes 1 over the {} by its coefficient",
    "probit": "changes the normal score of the chance by its coefficient",
    "cloglog": "multiplies the hazard by e to the power of its coefficient",
    "logit": "multiplies the odds by e to the power of its coefficient",
}


def of_regression(fit: LinearFit, setting: Setting) -> Page:
    formula, summary = fit.recipe.description, fit.summary()
    response = setting.variable or formula.partition("~")[0].strip() or None
    outliers, plain = wording.outliers(fit, "row"), wording.plain_fit(fit, fit.se, fit.mle)
    spread = [_dispersion(fit, name) for name in fit.dispersion]
    success = f"It gives the chance of {fit.recipe.success}." if fit.recipe.success else ""
    aliased = f"Aliased with other columns, and so without an estimate: {_some(list(fit.aliased))}."
    model = f"The model is {fit.family}, with the {fit.link} link{formula and ': ' + formula}."
    explained = f"R² on the rows that are kept is {fit.r2:.2f}." if np.isfinite(fit.r2) else ""
    coefficients = Section(
        "Coefficients",
        [
            " ".join(filter(None, [model, success, *spread, *fit.describe_rows(), explained])),
            _meaning(fit),
        ],
        Grid(["term", *summary.header[1:]], summary.rows),
        [aliased * bool(fit.aliased), wording.HOW_TO_READ],
    )
    return Page(
        f"{response}: {fit.family} regression" if response else f"The {fit.family} regression",
        [*_effects(fit, response or "the response"), f"{outliers} {plain}".strip()],
        fit.notes,
        [
            coefficients,
            *_ratios(fit),
            plots_section(panels(fit, response)),
            *_flagged(fit, setting, response),
            table.method(fit),
        ],
    )


def _ratios(fit: LinearFit) -> list[Section]:
    if not fit.surface.ratio or set(fit.params) <= {"Intercept"}:
        return []
    ratios = fit.ratios().summary()
    rows = [row for row in ratios.rows if row[0] != "Intercept"]
    meaning = "Each is e to the power of a coefficient, so 1 means no effect."
    return [Section(ratios.title, [meaning], Grid(["term", *ratios.header[1:]], rows))]


def _dispersion(fit: LinearFit, name: str) -> str:
    value = f"The {name} is {number(fit.dispersion[name])}"
    if name not in fit.dispersion_params:
        return f"{value}."
    scale = fit.surface.response.scale_of(name)
    return f"{value} at the centre of its own predictors, whose terms are marked {scale}."


def _meaning(fit: LinearFit) -> str:
    """Say how to read a coefficient: of a number, and of a level beside its baseline."""
    effect = _EFFECTS[fit.link].format(fit.surface.response.declared.quantity)
    spec = getattr(fit.recipe, "spec", None)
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
    if any(":" in term for term in fit.recipe.terms):
        sentences.append("A term with a colon says how one predictor alters another's effect.")
    return " ".join(sentences)


def _effects(fit: LinearFit, response: str) -> list[str]:
    """Say which terms are clearly related to the response, and which are not."""
    terms, names = fit.recipe.terms, list(fit.params)
    if fit.status == Status.EXACT_FIT.label:
        return [f"The model fits {response} exactly in the bulk of the rows."]
    if set(terms) <= {"Intercept"}:
        return [f"The model of {response} has no predictors."]
    clear, unclear = [], []
    for term, pvalue in fit.wald_test().pvalue.items():
        estimated = [names[place] for place in terms[term] if names[place] not in fit.aliased]
        if not estimated:
            continue
        name, *others = estimated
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


def _flagged(fit: LinearFit, setting: Setting, response: str | None) -> list[Section]:
    keep = functools.partial(_row, fit.surface)
    worst = worst_outliers(fit, fit.surface.sizes, keep, wording.ROWS_SHOWN)
    inputs = {name: column for name, column in setting.inputs.items() if name != response}
    cells = [
        [
            {1: "> ", -1: "< "}.get(side, "") + wording.exactly(observed),
            *(wording.exactly(column[row]) for column in inputs.values()),
            number(fitted),
            table.score(score),
        ]
        for row, (observed, fitted, score, side) in zip(worst.places, worst.kept, strict=True)
    ]
    header = [response or "observed", *inputs, "fitted", "standardized residual"]
    remark = f"Only outliers have a standardized residual beyond ±{fit.cutoff:.2f}."
    exact = fit.status == Status.EXACT_FIT.label
    return wording.flagged_rows(setting, worst, header, cells, "" if exact else remark)


def _row(surface: Surface, block: Block) -> Array:
    return np.c_[block.observed, surface.means(block), surface.standardised(block), block.open_side]
