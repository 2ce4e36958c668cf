"""A regression from its model to its fit."""

import functools

import numpy as np

from steadyfit.data.block import Block
from steadyfit.estimation import driver
from steadyfit.models.fitted_table import FittedTable
from steadyfit.models.linear.model import LinearModel
from steadyfit.models.single_column import fit_as_variable
from steadyfit.numerics import Array


def fit_linear(model: LinearModel) -> FittedTable[LinearModel]:
    """Return the fit, or raise the error that says why there is none."""
    if model.is_one_variable and not model.exact:
        family, to_theta = model.glm.response.family, functools.partial(_to_theta, model)
        if (found := fit_as_variable(model, family, _observed, to_theta)) is not None:
            return found
    return FittedTable(*driver.estimate(model))


def _observed(block: Block) -> Array:
    return block.observed


def _to_theta(model: LinearModel, theta: Array) -> Array:
    eta, *phi = model.glm.response.predictors_of(theta)
    return np.array([eta / model.subsample.x[0, 0] - model.glm.anchor, *phi])
