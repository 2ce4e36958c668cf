"""Predictions with their intervals."""

from typing import NamedTuple

from steadyfit.numerics import Array


class Prediction(NamedTuple):
    """The predicted mean of each row, with the limits of its interval."""

    value: Array
    low: Array
    high: Array
