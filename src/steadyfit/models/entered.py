"""One variable whose rows came under watch at their own times: a regression on a constant."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from steadyfit.data.block import (
    Block,
    Kind,
    RowCounts,
    Table,
    in_memory,
    join,
    with_effective_weights,
)
from steadyfit.data.record import Record
from steadyfit.data.recorded import Sample
from steadyfit.data.rows import Found
from steadyfit.data.source import InMemory, Source
from steadyfit.design.censoring import check_entry, stand_ins
from steadyfit.errors import DataError, FitError
from steadyfit.estimation.estimates import Estimates
from steadyfit.families import FAMILIES
from steadyfit.families.base import Family
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear.basis import Columns
from steadyfit.models.linear.binding import bind
from steadyfit.models.linear.fitting import fit_linear
from steadyfit.models.linear.guesses import give_starts
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.linear.response import Response
from steadyfit.models.variable.fitted import OUTLIERS_KEPT, FittedColumn
from steadyfit.models.variable.fitting import estimator_for
from steadyfit.numerics import Array, linalg

_CONSTANT = Columns(["Intercept"], {"Intercept": [0]}, slice(0, 1))
_NO_COLUMNS = Columns([], {}, slice(1, 1))


def families_with_entry() -> list[Family]:
    """Return the continuous families that a regression fits in their own parameters."""
    return [
        family
        for family in FAMILIES.values()
        if family.predictors and not family.predictors.form and not family.support.discrete
    ]


@dataclass(frozen=True, eq=False)
class EnteredColumn(FittedColumn):
    """A row's verdict depends on its entry as well as its value, so the ``table`` gives it."""

    table: FittedTable[LinearModel]

    @functools.cached_property
    def row_flags(self) -> Array:
        return self.table.flags()

    @functools.cached_property
    @np.errstate(all="ignore")
    def row_weights(self) -> Array:
        return self.table.judged.source.each(self.table.weigh)

    @functools.cached_property
    def flagged(self) -> Found:
        rows = _rows_of(self.table.judged)
        places = np.flatnonzero(rows.flagged & (rows.counts * rows.weights > 0))[:OUTLIERS_KEPT]
        return Found(self.table.n_outliers, places, self.points.collect()[places])

    def judged(self) -> Iterable[dict[str, Array]]:
        values = self.points.collect()
        return [{"value": values, "weight": self.row_weights, "outlier": self.row_flags}]

    def contamination(self) -> Array:
        return np.array([self.table.contamination()])

    @np.errstate(all="ignore")
    def log_likelihood(self) -> Array:
        model, slope = self.table.model, self.spec.family.support.log_slope
        rows = _rows_of(model)
        exact = rows.take(np.flatnonzero((rows.mass > 0) & ~rows.censored))
        to_raw_scale = 0.0 if slope is None else np.sum(exact.mass * slope(exact.y))
        return model.log_likelihood(self.table.estimates.theta) + to_raw_scale

    def quantile_limits(self, p: Array, level: float) -> Array:
        return np.full((2, *p.shape), np.nan)

    def is_plain(self) -> Array:
        return np.zeros(1, dtype=bool)

    @np.errstate(all="ignore")
    def plain_fit(self) -> Array:
        plain = self.table.model.with_junk(MLq(1))
        try:
            give_starts(plain)
            return self.spec.params(_family_theta(plain, plain.finish(None, None).theta))
        except (DataError, FitError):
            return np.full_like(self.estimates.theta, np.nan)

    def params_of(self, fits: Estimates) -> Array:
        """Return the family's parameters from estimates of the ``table``."""
        return self.spec.params(_family_theta(self.table.model, fits.theta))


@np.errstate(all="ignore")
def fit_entered(record: Record, entry: Array, family: Family, method: MLq) -> EnteredColumn:
    """Return the fit of rows that were seen only because they outlasted their ``entry``."""
    values = record.values.astype(float)
    ends = (values, values) if record.low is None else (record.low, record.high)
    limits = np.where(np.isnan(values), np.nan, np.array([*ends, entry]))
    check_entry(limits, "pass truncated=(entry, None)")
    given = Table(np.ones((1, len(entry))), stand_ins(limits), limits=limits)
    source: Source[Block] = in_memory(
        given._replace(counts=record.counts, weights=record.weights), family.support, 1
    )
    source = source if record.weights is None else with_effective_weights(source)
    response = Response.named(family.name)
    if (usable := RowCounts.of(source).kept) <= len(family.parameters):
        raise DataError(
            f"Too few rows: {usable:,} have a possible value and an earlier entry time, and "
            f"fitting the {family.name} family takes at least {len(family.parameters) + 1}."
        )
    model = bind(source, [_CONSTANT, *[_NO_COLUMNS] * len(response.others)], response, method)
    if model.exact:
        raise DataError("Most rows have the same value, so there is no spread to fit.")
    try:
        table = fit_linear(model)
    except FitError:
        # A regression's own advice is about its predictors.
        raise FitError(
            f"The {family.name} fit has no optimum: rows that all enter late, or few failures, may "
            "not determine the whole distribution. Try another family, or a q nearer 1."
        ) from None
    rows, estimator = _rows_of(table.judged), estimator_for(family, method, None)
    # Every row is given as an interval, since late rows no more sample the family than those do.
    values = np.where(rows.kind == Kind.MISSING, np.nan, values)
    sample = Sample.of(record._replace(values=values, low=ends[0], high=ends[1]), None, None)
    data = sample.prepare(family.support)
    return EnteredColumn(estimator, data, _as_variable(table, family), sample.rows, table)


def _rows_of(model: LinearModel) -> Block:
    assert isinstance(model.source, InMemory)
    return join(model.source.pieces)


def _family_theta(model: LinearModel, theta: Array) -> Array:
    eta = (model.glm.anchor + theta[0]) * model.subsample.x[0, 0]
    return model.glm.response.theta(eta, theta[1:])


def _as_variable(table: FittedTable[LinearModel], family: Family) -> Estimates:
    """Return the estimates in the family's own terms, with limits on its working scale."""
    model, fits = table.model, table.estimates
    theta = _family_theta(model, fits.theta)
    slopes = np.array(model.glm.response.declared.directions, dtype=float)[:, :, None]
    slopes[:, 0] *= model.subsample.x[0, 0]
    slopes *= model.glm.units(fits.theta) / family.units(theta)[:, None]
    limits = _value_limits(_rows_of(table.judged), family.ppf(np.array([0.5]), theta)[0])
    return fits._replace(theta=theta, cov=linalg.sandwich(slopes, fits.cov), limits=limits)


def _value_limits(rows: Block, median: float) -> Array:
    """Return values that hold every kept row, and part it from the junk that lies beyond."""
    points = np.clip(median, *rows.ends)
    depth = np.array([-points, points])
    last_in = depth.max(axis=1, where=rows.kind == Kind.KEPT, initial=-np.inf, keepdims=True)
    beyond = (rows.kind == Kind.JUNK) & (depth > last_in)
    first_out = depth.min(axis=1, where=beyond, initial=np.inf, keepdims=True)
    return np.array([[-0.5], [0.5]]) * (last_in + first_out)
