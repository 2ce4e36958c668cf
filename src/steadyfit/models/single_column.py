"""A table with nothing but one column is one variable, and has that model's answer."""

from collections.abc import Callable

import numpy as np

from steadyfit.data.block import Block, join
from steadyfit.data.record import Record
from steadyfit.data.recorded import Sample
from steadyfit.data.source import InMemory
from steadyfit.errors import DataError, FitError
from steadyfit.families.base import Family
from steadyfit.methods import MLq
from steadyfit.models.fitted_table import FittedTable, M
from steadyfit.models.variable.fitting import fit_column
from steadyfit.numerics import Array


def fit_as_variable(
    model: M, family: Family, column: Callable[[Block], Array], to_theta: Callable[[Array], Array]
) -> FittedTable[M] | None:
    """Return the table's fit from that of ``column``, its raw values; None if that has none.

    ``to_theta`` maps the family's ``theta`` to the model's.
    """
    if not (isinstance(model.source, InMemory) and isinstance(model.method, MLq)):
        return None
    rows = join(model.source.pieces)
    counts, weights = (None if (a == 1).all() else a for a in (rows.counts, rows.weights))
    record = Record(np.where(rows.usable, column(rows), np.nan), counts, weights=weights)
    try:
        core = fit_column(Sample.of(record, None, None), family, model.method)
        judged = model.without(lambda block: core.is_outlier(column(block)))
        fitted, own = judged if model.method.sets_aside else model, core.estimates
        fits = fitted.finish(own.tuning[0], to_theta(own.theta))
    except (DataError, FitError):
        return None
    # Only the variable's own fit allows for rounding.
    fits = fits._replace(
        theta=to_theta(own.theta), inlier_fraction=own.inlier_fraction, status=own.status
    )
    return FittedTable(fitted, judged, fits)
