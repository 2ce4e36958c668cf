"""A multivariate normal from its blocks to its fit."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from steadyfit.data.block import Block, RowCounts
from steadyfit.data.source import Source
from steadyfit.errors import DataError
from steadyfit.estimation import driver
from steadyfit.families import FAMILIES
from steadyfit.methods import STRATEGIES, Hellinger, MLq
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.multivariate import hellinger
from steadyfit.models.multivariate.model import MultivariateModel
from steadyfit.models.single_column import fit_as_variable
from steadyfit.numerics import Array
from steadyfit.voice import option

# Variances, and their products, must fit in a float.
_LARGEST_SD = 1e150


@np.errstate(all="ignore")
def fit_multivariate(
    source: Source[Block], names: Sequence[Any] | None, method: Any = None
) -> FittedTable[MultivariateModel]:
    """Return the fit, or raise the error that says why there is none."""
    model = MultivariateModel.of(source, MLq() if method is None else method)
    model.names, found = names, None
    _check_method(model.method, model.width)
    _check_size(model.rows, model.width)
    if model.width == 1:
        to_theta = functools.partial(_to_theta, model)
        found = fit_as_variable(model, FAMILIES["normal"], _only_column, to_theta)
    found = found or FittedTable(*driver.estimate(model))
    sd = model.normal(found.estimates.theta[:, 0]).sd
    if (wild := np.flatnonzero(np.abs(np.log(sd)) > np.log(_LARGEST_SD))).size:
        raise DataError(
            f"The spread of {model.label(wild[0])} is {sd[wild[0]]:.3g}, whose square a float "
            "cannot hold. Change its units."
        )
    return found


def _only_column(block: Block) -> Array:
    return block.x[0]


def _to_theta(model: MultivariateModel, theta: Array) -> Array:
    assert isinstance(model.method, MLq)
    sd = np.exp(theta[1]) / (1 if model.method.corrected else np.sqrt(model.method.q))
    return np.array([theta[0] - model.columns.centre, sd]) / model.columns.scale


def _check_method(method: Any, d: int) -> None:
    if isinstance(method, Hellinger):
        hellinger.check_options(method, d)
    elif not isinstance(method, MLq):
        raise TypeError(f"method must be MLq(...) or Hellinger(...), not {method!r}.")
    elif method.q in STRATEGIES:
        raise ValueError(
            f"{option('q', method.q)} is for one column. For the multivariate normal, use "
            f"{option('q', 'auto')} or a number."
        )


def _check_size(rows: RowCounts, width: int) -> None:
    if rows.kept <= width:
        apart = [(rows.missing, "a missing value"), (rows.impossible, "an infinite value")]
        rest = " and ".join(f"{count:,} with {kind}" for count, kind in apart if count)
        raise DataError(
            f"Too few rows: the table has {rows.kept:,} usable rows"
            f"{f' (besides {rest})' if rest else ''} for {width} columns, and a covariance takes "
            f"at least {width + 1}. Check that each row is one observation, or use fewer columns."
        )
    if rows.impossible >= rows.kept:
        raise DataError(
            f"{rows.impossible:,} of {rows.n:,} rows hold an infinite value, too many to be "
            "outliers. Replace those values by NaN to skip the rows."
        )
