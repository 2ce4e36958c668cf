"""The report on many groups."""

from dataclasses import replace

import numpy as np

from steadyfit.data.groups import Groups
from steadyfit.display import group_name, interval, number, plural, with_error
from steadyfit.methods import MLq
from steadyfit.numerics import Array
from steadyfit.plots.extremes import Extremes
from steadyfit.plots.panels import panels
from steadyfit.plots.subjects import GroupFits, free_parameters
from steadyfit.plots.view import occurrences
from steadyfit.report import wording
from steadyfit.report.page import Grid, Page, Section, Setting
from steadyfit.report.pictures import plots_section

_GROUPS_SHOWN = 60
_LANDMARKS = (0.1, 0.5, 0.9)


def of_groups(fits: GroupFits, setting: Setting) -> Page:
    fitted, count = fits.estimates.found, int(fits.n_outliers.sum())
    ranges = (
        [_range(fits, name) for name in free_parameters(fits.estimator)] if fitted.any() else []
    )
    which = "" if fitted.all() else f"{fitted.sum():,} of "
    lead = f"The {fits.family} distribution was fitted to {which}{plural(len(fits), 'group')}."
    outliers = ""
    if fitted.any():
        q = fits.q[fitted].min()
        counted = not fits.method.sets_aside and q >= 1
        fate = wording.fate_of_outliers(fits.method, q, counted=counted)
        outliers = wording.flagged(count, int(fits.n[fitted].sum()), "value", fate)
    if count > 1:
        outliers += f" They are in {plural(int(np.count_nonzero(fits.n_outliers)), 'group')}."
    method = (
        "maximum Lq-likelihood" if isinstance(fits.method, MLq) else "minimum Hellinger distance"
    )
    in_memory = isinstance(fits.groups, Groups)
    return Page(
        setting.title(f"{fits.family} fits by group", "Fits by group"),
        [_medians(fits, setting), " ".join([lead, *ranges]), outliers],
        fits.notes,
        [
            *_quantiles(fits, setting),
            *([plots_section(panels(fits))] if fitted.any() else []),
            _table(fits),
            *(_flagged(fits, setting) if count and in_memory else []),
            wording.method(
                fits.method,
                f"{method}, each group on its own",
                int(fits.n_missing.sum()),
                "missing value",
                weighted=in_memory and fits.groups.record.weights is not None,
            ),
        ],
    )


def _whose(key: object) -> str:
    return f"({group_name(key, 'no label')})"


def _medians(fits: GroupFits, setting: Setting) -> str:
    found = np.flatnonzero(fits.estimates.found)
    if not len(found):
        return ""
    medians = _quantile(fits, 0.5, found)
    low, high = (
        f"{number(medians[i])} {_whose(fits.keys[found[i]])}"
        for i in (medians.argmin(), medians.argmax())
    )
    span = f"is {low}" if low == high else f"runs from {low} to {high}"
    return f"By group, the fitted median of {setting.variable or 'the values'} {span}."


def _quantile(fits: GroupFits, p: float, places: Array) -> Array:
    family = fits.estimator.model.population.family
    working = family.ppf(np.full(len(places), p), fits.estimates.theta[:, places])
    return family.support.from_working(working)


def _range(fits: GroupFits, name: str) -> str:
    values = fits.params[name]
    low, high = (
        f"{number(values[i], fits.se[name][i])} {_whose(fits.keys[i])}"
        for i in (np.nanargmin(values), np.nanargmax(values))
    )
    if np.count_nonzero(~np.isnan(values)) == 1:
        return f"The {name} is {low}."
    return f"The {name} runs from {low} to {high}, with a median of {number(np.nanmedian(values))}."


def _shown(fits: GroupFits) -> Array:
    """Return all groups in their order or, of too many, those that most need a look."""
    if len(fits) <= _GROUPS_SHOWN:
        return np.arange(len(fits))
    shares = fits.n_outliers / np.maximum(fits.n, 1)
    return np.lexsort((-shares, fits.status == "ok"))[:_GROUPS_SHOWN]


def _table(fits: GroupFits) -> Section:
    (headline, tuned), rows = fits.headline, []
    for place in _shown(fits):
        pairs = ((fits.params[name][place], fits.se[name][place]) for name in fits.params)
        rows.append(
            [
                group_name(fits.keys[place]),
                f"{fits.n[place]:,}",
                *(with_error(*pair) for pair in pairs),
                f"{fits.n_outliers[place]:,}",
                "-" if np.isnan(tuned[place]) else f"{tuned[place]:.3g}",
                fits.status[place],
            ]
        )
    header = ["group", "n", *fits.params, "outliers", headline, "status"]
    text = (
        f"These are {len(rows)} of the {len(fits):,} groups: first those with no fit or a doubtful "
        "one, then those with the greatest share of outliers."
    )
    grid = Grid(header, rows, words=[len(header) - 1])
    remark = "Standard errors are in brackets."
    return Section("Estimates", [text] * (len(rows) < len(fits)), grid, [remark])


def _quantiles(fits: GroupFits, setting: Setting) -> list[Section]:
    """Return the table of the medians that the page headlines, and of what else was asked for."""
    shown, shares = _shown(fits), list(dict.fromkeys([*(setting.quantiles or _LANDMARKS), 0.5]))
    if not len(shown := shown[fits.estimates.found[shown]]):
        return []
    found = fits.quantile(shares)
    cells = np.stack([found.value, found.low, found.high, found.se], axis=-1)[shown]
    rows = [[group_name(key)] for key in fits.keys[shown]]
    for row, own in zip(rows, cells.tolist(), strict=True):
        for value, low, high, se in own:
            row += [number(value, se), interval(low, high, se)]
    names = ("median" if p == 0.5 else f"{100 * p:.10g}%" for p in shares)
    grid = Grid(["group", *(cell for name in names for cell in (name, "95% interval"))], rows)
    remark = "They describe the fitted distributions, not the outliers."
    return [Section("Fitted quantiles", (), grid, [remark])]


def _flagged(fits: GroupFits, setting: Setting) -> list[Section]:
    groups, flags = fits.groups, fits.outliers
    record, flags = groups.record, np.concatenate(flags) if isinstance(flags, list) else flags
    chosen = flags.ravel() & (occurrences(record) > 0)
    places = np.flatnonzero(chosen)
    ranks = np.flatnonzero(chosen if groups.order is None else chosen[groups.order])
    members = np.repeat(np.arange(len(fits)), groups.sizes)[ranks]
    if groups.order is not None:
        members = members[np.argsort(groups.order[ranks])]
    every = np.arange(len(fits))
    lower, median, upper = (_quantile(fits, p, every)[members] for p in (0.05, 0.5, 0.95))
    points = record.map(lambda column: column[places]).nearest(median)
    remoteness = np.abs(points - median) / (upper - lower)
    order = np.argsort(-remoteness, kind="stable")[: wording.ROWS_SHOWN]
    worst = Extremes(len(order), len(chosen), len(places), places[order], remoteness[order], order)
    low, high = (record.values if end is None else end for end in (record.low, record.high))
    cells = [
        [group_name(fits.keys[members[i]]), wording.span(low[at], high[at]), number(median[i])]
        for i, at in zip(order, worst.places, strict=True)
    ]
    header = ["group", setting.variable or "value", "fitted median"]
    if groups.shape is None or len(groups.shape) > 1:
        # The input had one sample for each group, so a row is found by its place in that.
        within = worst.places - groups.starts[members[order]]
        worst = replace(worst, places=within)
        return wording.flagged_rows(setting, worst, header, cells, "Places are within the group.")
    return wording.flagged_rows(setting, worst, header, cells)
