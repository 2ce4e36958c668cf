"""The report on any model of a table, and what those of particular models share with it."""

import functools

import numpy as np

from steadyfit.data.block import Block
from steadyfit.display import number
from steadyfit.numerics import Array
from steadyfit.plots import blocks
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import TableFit
from steadyfit.plots.table import normal_scores
from steadyfit.report import mixture, wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section


def of_table(fit: TableFit, setting: Setting) -> Page:
    summary, scores = fit.summary(), normal_scores(fit)
    keep = functools.partial(_with_response, scores)
    worst = blocks.worst_outliers(fit, scores, keep, wording.ROWS_SHOWN)
    cells = [[wording.exactly(value), score(own)] for value, own in worst.kept]
    header = [setting.variable or "observed", "normal score"]
    if hasattr(fit, "mixture"):  # its rows have no response
        header, cells = header[1:], [row[1:] for row in cells]
    return Page(
        setting.title(f"{fit.family} fit"),
        [wording.outliers(fit, "row")],
        fit.notes,
        [
            Section("Estimates", (), Grid(["parameter", *summary.header[1:]], summary.rows)),
            *mixture.components(fit),
            plots_section(panels(fit)),
            *wording.flagged_rows(setting, worst, header, cells),
            method(fit),
        ],
    )


def _with_response(scores: blocks.Column, block: Block) -> Array:
    return np.c_[block.observed, scores(block)]


def score(value: float) -> str:
    if np.isnan(value):
        return "impossible row"
    return "off the scale" if np.isinf(value) else number(value)


def method(fit: TableFit) -> Section:
    fitted, weighted = fit.describe_method(), blocks.is_weighted(fit)
    return wording.method(fit.method, fitted, fit.n_missing, "incomplete row", weighted=weighted)
