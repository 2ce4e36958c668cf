"""How the estimates move as the fit is made more or less robust."""

import math
import weakref
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from steadyfit.errors import unknown_name
from steadyfit.models.variable import inference
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.window import Window, mark_edge
from steadyfit.results.fit import Fit, quietly
from steadyfit.results.fits import Fits

_LEVELS = 0.5, 0.6, 0.7, 0.8, 0.88, 0.94, 0.98
# Refits are the slow part, and each parameter's plot needs the same ones.
_PATHS: weakref.WeakKeyDictionary[Fit, tuple[Array, Array]] = weakref.WeakKeyDictionary()


def free_parameters(fit: Fit | Fits) -> list[str]:
    return [name for name in fit.params if name not in fit._estimator.model.fixed]


@quietly
def along_q(fit: Fit, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one parameter's estimate and 95% interval at each q, up to the plain MLE at q = 1.

    The default is the parameter on which the plain MLE differs most from the fit.
    """
    if math.isnan(fit.q):
        raise ValueError("A Hellinger fit has no q. Fit with the default method for this plot.")
    if parameter is None:
        gaps = np.subtract([*fit.mle.values()], [*fit.params.values()]) / [*fit.se.values()]
        moved = dict(zip(fit.params, np.nan_to_num(np.abs(gaps)), strict=True))
        parameter = max(free_parameters(fit), key=moved.__getitem__)
    if parameter not in fit.params:
        raise ValueError(unknown_name("parameter", parameter, fit.params))
    if fit not in _PATHS:
        _PATHS[fit] = _refits(fit)
    levels, table = _PATHS[fit]
    value, low, high = table[:, :, list(fit.params).index(parameter)].T
    ax, chosen, plain = style.axes(ax), fit.params[parameter], fit.mle[parameter]
    limits = np.array([chosen, *fit.conf_int()[parameter]])
    frame = Window.around(limits).admitting(np.r_[value, low, high, plain], 3.0).padded(0.1)
    ax.fill_between(levels, low, high, color=style.PALE, alpha=0.6, lw=0, label="95% interval")
    ax.plot(levels, value, marker="o", ms=3, **style.THIN)
    ax.plot(fit.q, chosen, "o", color=style.BLUE, ms=9, mec="white", label=f"fit, q = {fit.q:.3g}")
    if frame.holds(np.array(plain)):
        ax.plot(1, plain, "D", color=style.INK, mfc="white", ms=6, label="plain MLE")
    across = Window(levels.min(), max(levels.max(), 1.0)).padded() if fit.q else Window(0, 1)
    if not (math.isnan(plain) or frame.holds(np.array(plain))):
        at, text = across.inlier_fraction(np.ones(1)), f"plain MLE: {style.brief(plain)}"
        mark_edge(ax, "top" if plain > chosen else "bottom", at, text, alarm=False)
    across.apply(ax, "x")
    frame.apply(ax, "y")
    return style.finish(ax, f"The {parameter} along q", "q (lower is more robust)", parameter)


def _refits(fit: Fit) -> tuple[Array, Array]:
    """Return levels of q and, at each, the parameters and their limits; NaN where none fits."""
    model, data = fit._model, replace(fit._data, exact=None)
    own = [[*fit.params.values()], *np.array([*fit.conf_int().values()]).T]
    found = {fit.q: np.array(own)}
    for q in _LEVELS:
        if abs(q - fit.q) > 0.015:
            refit = estimate_all(LqEstimator.of(model, replace(fit.method, q=q)), data)
            df = inference.degrees_of_freedom(data.batch.n, refit.inlier_fraction, model.size)
            critical = inference.critical_value(0.95, df)
            limits = inference.intervals(model, refit.theta, refit.cov, critical)
            found[q] = np.array([model.params(refit.theta), *limits])[:, :, 0]
    levels = sorted(found)
    return np.array(levels), np.array([found[q] for q in levels])
