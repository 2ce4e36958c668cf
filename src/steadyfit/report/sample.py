"""Reports on one sample: a fit, or a ranking of families."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from steadyfit.display import number, plural, rough
from steadyfit.errors import DataError
from steadyfit.inference.status import Status
from steadyfit.numerics import Array
from steadyfit.plots.extremes import Extremes, most_extreme
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import RankedFits, SampleFit
from steadyfit.plots.view import is_weighted, occurrences, record_of
from steadyfit.report import mixture, wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_LANDMARKS = (0.1, 0.5, 0.9, 0.99)


def of_fit(fit: SampleFit, setting: Setting) -> Page:
    poor, verdict = _test_of_fit(fit)
    lead, quantiles = _quantiles(fit, setting)
    model = f"The fitted distribution is {fit.family}, with {_estimates(fit)}."
    return Page(
        setting.title(f"{fit.family} fit"),
        [*lead, _outliers(fit), model if poor else f"{model} {verdict}"],
        [*fit.notes, *([verdict] if poor else [])],
        [quantiles, *_sections(fit, fit, setting)],
    )


def of_ranking(ranking: RankedFits, setting: Setting) -> Page:
    best, summary = ranking.best, ranking.summary()
    found = f"{best.family}, with {_estimates(best)}"
    lead = f"The best of {len(ranking.families)} families is {found}."
    if ranking.none_fits:
        lead = f"None of the families fits. The nearest is {found}."
    elif len(ranking.families) == 1:
        lead = f"The only family that could be ranked is {found}."
    rivals = "Every other family is clearly behind." if len(ranking.families) > 1 else ""
    if ranking.tied:
        rivals = f"The data cannot tell it from {wording.listed(ranking.tied)}."
    table = Section(
        "The ranking",
        [
            "Behind is how much worse a family's score (robust BIC) is than the best. A small "
            "p-value means that the bulk of the data departs from the family."
        ],
        Grid(["family", *summary.header[1:]], summary.rows, words=[len(summary.header) - 1]),
        [
            f"Left out of every score as junk: {plural(ranking.n_junk, 'value')}."
            * bool(ranking.n_junk),
        ],
    )
    reasons = [f"{name}: {reason}" for name, reason in ranking.skipped.items()]
    skipped = [Section("Families that were not ranked", remarks=reasons)] if reasons else []
    figures, quantiles = _quantiles(best, setting)
    choice = [f"{lead} {rivals}".strip()]
    estimates, *rest = _sections(best, ranking, setting)
    return Page(
        setting.title("which distribution fits?", "Which distribution fits?"),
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


def _estimates(fit: SampleFit) -> str:
    if len(getattr(fit, "components", ())) > 1:
        return mixture.shares_in_words(fit)
    return wording.listed(
        [
            f"{name} {'fixed at ' * (name in fit.core.spec.fixed)}{number(value, fit.se[name])}"
            for name, value in fit.params.items()
        ]
    )


def _outliers(fit: SampleFit) -> str:
    plain = wording.plain_fit(fit, fit.se, fit.mle)
    said = fit.describe_rows(), wording.outliers(fit, "value"), fit.describe_junk(), plain
    return " ".join(filter(None, said))


def _test_of_fit(fit: SampleFit) -> tuple[bool, str]:
    """Return whether the family is rejected at the 1% level, and the test in words."""
    try:
        test = fit.goodness_of_fit()
    except DataError:
        return False, ""
    p = wording.p_is(test.pvalue)
    if test.pvalue >= 0.05:
        return False, f"The bulk is consistent with the {fit.family} family ({p})."
    return test.pvalue < 0.01, (
        f"The bulk departs from the {fit.family} family ({p}): the fitted share of values below "
        f"a point is off by up to {rough(100 * test.distance)} percentage points."
    )


def _sections(fit: SampleFit, result: SampleFit | RankedFits, setting: Setting) -> list[Section]:
    summary = fit.summary()
    grid = Grid(["parameter", *summary.header[1:]], summary.rows)
    return [
        Section("Estimates", (), grid, [wording.HOW_TO_READ]),
        *mixture.components(fit),
        plots_section(panels(result, setting.variable)),
        *flagged_rows(fit, setting),
        wording.method(
            fit.method,
            fit.describe_method(),
            fit.n_missing,
            "missing value",
            weighted=is_weighted(fit),
        ),
    ]


def _quantiles(fit: SampleFit, setting: Setting) -> tuple[list[str], Section]:
    """Return the headline in the data's own terms with its small print, and the table."""
    shares = sorted({*_LANDMARKS, *setting.quantiles})
    found = dict(zip(shares, zip(*fit.quantile(shares), strict=True), strict=True))
    counted = fit.core.spec.family.support.discrete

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
    aside = fit.n_outliers > 0 and not fit.counts_outliers
    basis = "These figures leave out the outliers. " * aside + "The brackets are 95% intervals."
    if fit.core.spec.truncated is not None:
        basis += " They describe the whole distribution, before truncation."
    *_, upper_limit, observed = found[0.99]
    if observed > upper_limit:
        basis += f" In all the rows, the 99th percentile is {top[2]}."
    # Censored or truncated rows show no quantiles of their own.
    width = 3 if np.isnan(observed) else 4
    rows = [[f"{100 * p:.10g}%", *cells(p)][:width] for p in setting.quantiles or _LANDMARKS]
    remarks = [
        "The observed quantile is that of all the rows." * (width == 4),
        "If the outliers are real events and not errors, the fitted tail understates them." * aside,
        "The fitted quantiles have the family's shape, so they miss the long tail that was kept."
        * (fit.status == Status.LONG_TAIL.label),
    ]
    grid = Grid(["quantile", "fitted", "95% interval", "observed"][:width], rows)
    return [lead, basis], Section("Quantiles", (), grid, [" ".join(filter(None, remarks))])


def flagged_rows(fit: SampleFit, setting: Setting, heading: str = "Flagged rows") -> list[Section]:
    """Return the section that lists a sample's outliers as they were recorded."""
    if fit.n_outliers == 0:
        return []
    core, record = fit.core, record_of(fit)
    judge = functools.partial(_judge, core.is_outlier, float(core.medians()[0]))
    if record is None:
        worst = most_extreme(core.points, judge, wording.ROWS_SHOWN)
        low = high = worst.kept
    else:
        flagged, gaps, points = judge(core.points.collect())
        worst = Extremes.of(wording.ROWS_SHOWN, flagged & (occurrences(record) > 0), gaps, points)
        record = record.map(lambda column: column[worst.places])
        low, high = (record.values if end is None else end for end in (record.low, record.high))
    columns = [(setting.variable or "value", list(map(wording.span, low, high)))]
    if record is not None and record.counts is not None:
        columns.append(("count", [f"{count:,.0f}" for count in record.counts]))
    if record is not None and record.weights is not None:
        columns.append(("sampling weight", list(map(number, record.weights))))
    remark = ""
    if not fit.method.sets_aside:
        columns.append(("weight", list(map(wording.weight, core.weigh(worst.kept)))))
        remark = "The weight is a row's say in the fit, from 0 to 1."
    header, cells = zip(*columns, strict=True)
    rows = list(zip(*cells, strict=True))
    return wording.flagged_rows(setting, worst, header, rows, remark, heading)


def _judge(
    is_outlier: Callable[[Array], Array], median: float, x: Array
) -> tuple[Array, Array, Array]:
    return is_outlier(x), np.abs(x - median), x
