"""The report on a fitted curve, or on one for each group."""

import functools
from dataclasses import replace

import numpy as np

from steadyfit.data.block import Block
from steadyfit.display import group_name, number, plural
from steadyfit.models.curve.scores import Band
from steadyfit.numerics import Array
from steadyfit.plots.blocks import worst_outliers
from steadyfit.plots.curve import GROUPS_DRAWN
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import FittedCurve, FittedCurves
from steadyfit.report import table, wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_GROUPS_LISTED, _NAMED = 200, 6


def of_curve(fit: FittedCurve, setting: Setting) -> Page:
    summary, response = fit.summary(), setting.variable
    free = [name for name in fit.params if name not in fit.fixed][:_NAMED]
    values = [f"{name} {number(fit.params[name], fit.se[name])}" for name in free]
    outliers, plain = wording.outliers(fit, "row"), wording.plain_fit(fit, fit.se, fit.mle)
    grid = Grid(["parameter", *summary.header[1:]], summary.rows)
    return Page(
        setting.title(f"{fit.curve} curve"),
        [f"The fitted curve has {wording.listed(values)}.", f"{outliers} {plain}".strip()],
        fit.notes,
        [
            Section(
                "Parameters", [_formula(fit), fit.describe_noise()], grid, [wording.HOW_TO_READ]
            ),
            plots_section(panels(fit, response)),
            *_flagged(fit, setting, "Flagged rows"),
            table.method(fit),
        ],
    )


def of_curves(fits: FittedCurves, setting: Setting) -> Page:
    summary, first = fits.summary(_GROUPS_LISTED), next(iter(fits.curves.values()))
    count, n = int(fits.n_outliers.sum()), sum(fit.n for fit in fits.curves.values())
    fate = wording.fate_of_outliers(first.method, first.q, counted=first.counts_outliers)
    plots = plots_section(panels(fits, setting.variable))
    if len(fits.curves) > GROUPS_DRAWN:
        plots = replace(plots, remarks=[f"These are the first {GROUPS_DRAWN} groups."])
    flagged = []
    for key in [key for key, fit in fits.curves.items() if fit.n_outliers][:GROUPS_DRAWN]:
        heading = f"Flagged rows of {group_name(key)}"
        flagged += _flagged(fits.curves[key], setting, heading, fits.rows[key])
    return Page(
        setting.title(summary.title),
        [
            f"A curve was fitted to {plural(len(fits.curves), 'group')} of {len(fits.rows):,}.",
            wording.flagged(count, n, "row", fate),
        ],
        fits.notes,
        [
            Section(
                "Parameters", [_formula(first)], Grid(summary.header, summary.rows), summary.remarks
            ),
            plots,
            *flagged,
            wording.method(
                first.method,
                "maximum Lq-likelihood, group by group",
                sum(fit.n_missing for fit in fits.curves.values()),
                "incomplete row",
                weighted=False,
            ),
        ],
    )


def _formula(fit: FittedCurve) -> str:
    curve = fit.band.curve
    where = f", where x is {curve.predictor}" * (curve.predictor != "x")
    return f"The curve is y = {curve.formula}{where}." if curve.formula else ""


def _flagged(
    fit: FittedCurve, setting: Setting, heading: str, rows: Array | None = None
) -> list[Section]:
    """``rows`` are the places of a group's rows in the whole input."""
    band, curve = fit.band, fit.band.curve
    worst = worst_outliers(
        fit, band.standardised, functools.partial(_row, band), wording.ROWS_SHOWN
    )
    names = [curve.predictor] if curve.flat else [f"x[{place}]" for place in range(curve.width)]
    names = [] if curve.whole else names
    cells = [
        [*map(wording.exactly, [y, *x[: len(names)]]), number(fitted), table.score(score)]
        for y, fitted, score, *x in worst.kept
    ]
    header = [setting.variable or "y", *names, "fitted", "standardized residual"]
    worst = worst if rows is None else replace(worst, places=rows[worst.places])
    return wording.flagged_rows(setting, worst, header, cells, heading=heading)


def _row(band: Band, block: Block) -> Array:
    known = np.c_[band.heights(block), band.standardised(block), block.x.T]
    return np.c_[block.observed, np.where(block.usable[:, None], known, np.nan)]
