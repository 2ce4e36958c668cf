"""The report on a multivariate fit."""

import numpy as np

from steadyfit.data.block import Block
from steadyfit.display import number, plural
from steadyfit.numerics import Array
from steadyfit.plots.blocks import worst_outliers
from steadyfit.plots.multivariate import strongest_pairs
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import NormalFit
from steadyfit.report import table, wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_PAIRS_SHOWN, _COLUMNS_SHOWN = 15, 4


def of_multivariate(fit: NormalFit, setting: Setting) -> Page:
    summary, plain = fit.summary(), fit.mle["cov"]
    plain = plain / np.sqrt(plain.diagonal()) / np.sqrt(plain.diagonal())[:, None]
    pairs = []
    for first, second in strongest_pairs(fit, _PAIRS_SHOWN):
        at = fit.columns.index(first), fit.columns.index(second)
        cells = ("-" if np.isnan(r[at]) else f"{r[at]:.3f}" for r in (fit.correlation, plain))
        pairs.append([f"{first} and {second}", *cells])
    strongest, correlations = "", []
    if pairs:
        names, robust, usual = pairs[0]
        which = "correlation" if len(pairs) == 1 else "strongest correlation"
        strongest = f"The {which}, of {names}, is {robust}"
        strongest += "." if usual in ("-", robust) else f"; a plain fit would make it {usual}."
        every = len(pairs) == len(fit.columns) * (len(fit.columns) - 1) // 2
        grid = Grid(["columns", "correlation", "plain MLE"], pairs)
        correlations = [Section("Correlations" if every else "Strongest correlations", (), grid)]
    grid = Grid(["column", *summary.header[1:]], summary.rows)
    return Page(
        "A multivariate normal fit",
        [
            wording.outliers(fit, "row"),
            f"Rows were judged on {plural(len(fit.columns), 'column')} together. {strongest}",
        ],
        fit.notes,
        [
            Section("Estimates", (), grid, [wording.HOW_TO_READ]),
            *correlations,
            plots_section(panels(fit)),
            *_flagged(fit, setting),
            table.method(fit),
        ],
    )


def _flagged(fit: NormalFit, setting: Setting) -> list[Section]:
    normal, names = fit.normal, list(map(str, fit.columns))
    worst = worst_outliers(fit, normal.distances, _values, wording.ROWS_SHOWN)
    if len(names) <= _COLUMNS_SHOWN:
        header, cells = names, [[wording.exactly(value) for value in row] for row in worst.kept]
    else:
        oddest = (np.abs(worst.kept - normal.location) / normal.sd).argmax(axis=1)
        header = ["furthest column", "its value"]
        cells = [
            ["-" if np.isnan(row[i]) else names[i], wording.exactly(row[i])]
            for i, row in zip(oddest, worst.kept, strict=True)
        ]
    cells = [[number(far), *row] for far, row in zip(worst.scores, cells, strict=True)]
    remark = (
        f"Only outliers are at a Mahalanobis distance beyond {number(fit.cutoff)}. A row can be "
        "far because its values do not go together, though each is ordinary."
    )
    if np.isnan(worst.kept).any():
        remark += " A row shown without values has an infinite one."
    return wording.flagged_rows(setting, worst, ["distance", *header], cells, remark)


def _values(block: Block) -> Array:
    # A row with an infinite value holds stand-ins, which must never be shown.
    return np.where(block.usable, block.x, np.nan).T
