"""The report on a test of location."""

from steadyfit.display import interval, number
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import ComparedMeans
from steadyfit.plots.view import is_weighted
from steadyfit.report import sample, wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_RELATIONS = {"two-sided": "differs from", "less": "is below", "greater": "is above"}


def of_test(test: ComparedMeans, setting: Setting) -> Page:
    summary, fits = test.summary(), test.fits
    subject = " less that of ".join(fits)
    limits = interval(*test.conf_int(), test.se)
    verdict = "show" if test.pvalue < 0.05 else "do not show"
    claim = f"{_RELATIONS[test.alternative]} {test.mu:.12g}"
    samples = [
        [
            name,
            f"{fit.n:,}",
            *(number(fit.params[key], fit.se[key]) for key in ("mean", "sd")),
            f"{fit.n_outliers:,}",
        ]
        for name, fit in fits.items()
    ]
    first = next(iter(fits.values()))
    fitted = "; ".join(dict.fromkeys(fit.describe_method() for fit in fits.values()))
    missing = sum(fit.n_missing for fit in fits.values())
    weighted = any(map(is_weighted, fits.values()))
    return Page(
        setting.title("a test of the mean", "A test of the mean"),
        [
            f"The mean of {subject} is {number(test.estimate, test.se)} (95% interval {limits}). "
            f"At the 5% level, the data {verdict} that it {claim} ({wording.p_is(test.pvalue)}).",
            *(f"In {name}: {wording.outliers(fit, 'value')}" for name, fit in fits.items()),
        ],
        test.notes,
        [
            Section("The test", (), Grid(summary.header, summary.rows)),
            Section("Samples", (), Grid(["sample", "n", "mean", "sd", "outliers"], samples)),
            plots_section(panels(test, setting.variable)),
            *(
                section
                for name, fit in fits.items()
                for section in sample.flagged_rows(fit, setting, f"Flagged rows of {name}")
            ),
            wording.method(first.method, fitted, missing, "missing value", weighted=weighted),
        ],
    )
