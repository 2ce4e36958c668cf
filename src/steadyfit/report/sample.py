"""Reports on one sample: a fit, or a ranking of families."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit.data.rows import RecordedRows
from steadyfit.display import number, p_value, plural, rough
from steadyfit.errors import DataError
from steadyfit.numerics import Array
from steadyfit.plots.extremes import Extremes, most_extreme
from steadyfit.plots.panels import panels
from steadyfit.plots.view import counts_of
from steadyfit.report import wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section
from steadyfit.results.derived import Estimate
from steadyfit.results.fit import Fit
from steadyfit.results.ranking import TIED_WITHIN, Ranking
from steadyfit.results.weights import fitted_median, row_weights

_LANDMARKS = (0.1, 0.5, 0.9, 0.99)


def of_fit(fit: Fit, setting: Setting) -> Page:
    poor, verdict = _test_of_fit(fit)
    lead, quantiles = _quantiles(fit, setting)
    model = f"The fitted distribution is {fit.family}, with {_estimates(fit)}."
    return Page(
        f"{setting.variable}: {fit.family} fit" if setting.variable else f"The {fit.family} fit",
        [*lead, _outliers(fit), model if poor else f"{model} {verdict}"],
        [*fit.notes, *([verdict] if poor else [])],
        [quantiles, *_sections(fit, fit, setting)],
    )


def of_ranking(ranking: Ranking, setting: Setting) -> Page:
    best, summary = ranking.best, ranking.summary()
    found = f"{best.family}, with {_estimates(best)}"
    lead = f"The best of {len(ranking)} families is {found}."
    if ranking.none_fits:
        lead = f"None of the families fits. The nearest is {found}."
    elif len(ranking) == 1:
        lead = f"The only family that could be ranked is {found}."
    rivals = "Every other family is clearly behind." if len(ranking) > 1 else ""
    if ranking.tied:
        rivals = f"The data cannot tell it from {wording.listed(ranking.tied)}."
    table = Section(
        "The ranking",
        [
            f"A family less than {TIED_WITHIN:g} behind in score is tied with the best. A small "
            "p-value means that the bulk of the data departs from the family."
        ],
        Grid(["family", *summary.header[1:]], summary.rows, words=[len(summary.header) - 1]),
        [
            f"Left out of every score as junk: {plural(ranking.n_junk, 'value')}."
            * bool(ranking.n_junk),
        ],
    )
    reasons = [remark for remark in summary.remarks if remark.startswith("Skipped ")]
    skipped = [Section("Families that were not ranked", remarks=reasons)] if reasons else []
    figures, quantiles = _quantiles(best, setting)
    choice = [f"{lead} {rivals}".strip()]
    estimates, *rest = _sections(best, ranking, setting)
    return Page(
        f"{setting.variable}: which distribution fits?"
        if setting.variable
        else "Which distribution fits?",
        [*(choice + figures if ranking.none_fits else figures + choice), _outliers(best)],
        ranking.notes,
        [
            quantiles,
            replace(estimates, heading=f"Estimates of the {best.family} fit"),
            table,
            *rest,
            *skipped,
        ],
    )


def _estimates(fit: Fit) -> str:
    return wording.listed(
        [
            f"{name} {'fixed at ' * (name in fit._model.fixed)}{number(value, fit.se[name])}"
            for name, value in fit.params.items()
        ]
    )


def _outliers(fit: Fit) -> str:
    found = wording.outliers(
        fit._set_aside[0], fit.n, "value", fit.contamination, counted=fit._counts_outliers
    )
    return found if fit.q == 1 else f"{found} {wording.plain_fit(fit.params, fit.se, fit.mle)}"


def _test_of_fit(fit: Fit) -> tuple[bool, str]:
    """Return whether the family is rejected at the 1% level, and the test in words."""
    try:
        test = fit.goodness_of_fit()
    except DataError:
        return False, ""
    p = p_value(test.pvalue)
    p = "p < 0.001" if p.startswith("<") else f"p = {p}"
    if test.pvalue >= 0.05:
        return False, f"The bulk is consistent with the {fit.family} family ({p})."
    return test.pvalue < 0.01, (
        f"The bulk departs from the {fit.family} family ({p}): the fitted share of values below "
        f"a point is off by up to {rough(100 * test.distance)} percentage points."
    )


def _sections(fit: Fit, result: Fit | Ranking, setting: Setting) -> list[Section]:
    summary = fit.summary()
    grid = Grid(["parameter", *summary.header[1:]], summary.rows)
    return [
        Section("Estimates", (), grid, [wording.HOW_TO_READ]),
        plots_section(panels(result, setting.variable)),
        *_flagged(fit, setting),
        wording.method(fit._describe_method(), fit.n_missing),
    ]


def _quantiles(fit: Fit, setting: Setting) -> tuple[list[str], Section]:
    """Return the headline in the data's own terms with its small print, and the table."""
    shares = sorted({*_LANDMARKS, *setting.quantiles})
    found = dict(
        zip(shares, map(Estimate._make, zip(*fit.quantile(shares), strict=True)), strict=True)
    )
    counted = fit._model.family.support.discrete

    def cells(p: float) -> list[str]:
        value, se, *rest = found[p]
        value, low, high, observed = (
            wording.exactly(x) if counted else number(x, se) for x in (value, *rest)
        )
        return [value, f"{low} to {high}", observed]

    low, median, high, top = map(cells, _LANDMARKS)
    lead = (
        f"The fitted median of {setting.variable or 'the values'} is {median[0]} ({median[1]}). "
        f"The middle 80% lie between {low[0]} and {high[0]}, and the 99th percentile is {top[0]} "
        f"({top[1]})."
    )
    aside = fit._set_aside[0] > 0 and not fit.q >= 1
    basis = "These figures leave out the outliers. " * aside + "The brackets are 95% intervals."
    if fit._model.truncated is not None:
        basis += " They describe the whole distribution, before truncation."
    if aside and found[0.99].observed > found[0.99].high:
        basis += f" In all the rows, the 99th percentile is {top[2]}."
    rows = [[f"{100 * p:.10g}%", *cells(p)] for p in setting.quantiles or _LANDMARKS]
    remark = (
        "The fitted quantile describes the bulk, and the observed one all rows. If the outliers "
        "are real events and not errors, the fitted tail understates them."
    )
    grid = Grid(["quantile", "fitted", "95% interval", "observed"], rows)
    return [lead, basis], Section("Quantiles", (), grid, [remark])


def _flagged(fit: Fit, setting: Setting) -> list[Section]:
    if fit._set_aside[0] == 0:
        return []
    median = float(fitted_median(fit._model, fit._fit)[0])
    judge, counts = functools.partial(_judge, fit._is_outlier, median), counts_of(fit)
    if counts is None:
        worst = most_extreme(fit._points.total, judge, wording.ROWS_SHOWN)
    else:
        flagged, gaps, values = judge(fit._points.collect())
        worst = Extremes.of(wording.ROWS_SHOWN, flagged & (counts > 0), gaps, values)
    weights = row_weights(fit._estimator, fit._data, fit._fit, worst.kept[None])[0]
    columns = [
        (setting.variable or "value", _as_recorded(fit, worst)),
        ("weight", list(map(wording.weight, weights))),
    ]
    if counts is not None:
        columns.insert(1, ("count", [f"{count:,.0f}" for count in counts[worst.places]]))
    header, cells = zip(*columns, strict=True)
    remark = "The weight is a row's say in the fit, from 0 to 1."
    return wording.flagged_rows(setting, worst, header, list(zip(*cells, strict=True)), remark)


def _judge(
    is_outlier: Callable[[Array], Array], median: float, x: Array
) -> tuple[Array, Array, Array]:
    return is_outlier(x), np.abs(x - median), x


def _as_recorded(fit: Fit, worst: Extremes) -> list[str]:
    record = fit._rows.record if isinstance(fit._rows, RecordedRows) else None
    if record is None or record.low is None or record.high is None:
        return list(map(wording.exactly, worst.kept))
    return list(map(wording.span, record.low[worst.places], record.high[worst.places]))
