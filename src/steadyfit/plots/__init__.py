"""Plots of results, in Matplotlib.

Each draws on ``ax``, or on a new figure, and returns the Axes. Axes are scaled to the bulk, and
what lies beyond is marked at the edge with its count.
"""

from steadyfit.plots.curve import fitted_curve
from steadyfit.plots.many import group_outliers, groups, ranking
from steadyfit.plots.multivariate import distances, ellipses
from steadyfit.plots.panels import overview
from steadyfit.plots.path import along_q
from steadyfit.plots.probability import probability, return_levels
from steadyfit.plots.regression import leverage, lifetimes, observed, residuals
from steadyfit.plots.sample import density, qq, weights

__all__ = [
    "along_q",
    "density",
    "distances",
    "ellipses",
    "fitted_curve",
    "group_outliers",
    "groups",
    "leverage",
    "lifetimes",
    "observed",
    "overview",
    "probability",
    "qq",
    "ranking",
    "residuals",
    "return_levels",
    "weights",
]
