"""How the estimates move as the fit is made more or less robust."""

import math
import weakref
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from steadyfit.errors import unknown_name
from steadyfit.methods import MLq
from steadyfit.models.variable.intervals import parameter_limits
from steadyfit.models.variable.mlq import LqEstimator
from steadyfit.models.variable.screening import estimate_all
from steadyfit.numerics import Array
from steadyfit.plots import style
from steadyfit.plots.subjects import SampleFit, Subject, free_parameters, is_plain, require
from steadyfit.plots.window import Window, mark_edge

_LEVELS = 0.5, 0.6, 0.7, 0.8, 0.88, 0.94, 0.98
# Refits are the slow part, and each parameter's plot needs the same ones.
_PATHS: weakref.WeakKeyDictionary[SampleFit, tuple[Array, Array]] = weakref.WeakKeyDictionary()


@np.errstate(all="ignore")
def along_q(fit: SampleFit, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw one parameter's estimate and 95% interval at each q, up to the plain MLE at q = 1.

    The line joins fits to all the rows. The default fit first sets junk aside, so it is drawn as
    a level of its own, to compare them with.

    Parameters
    ----------
    fit : Fit
        The fit to one sample, by any method but Hellinger's.
    parameter : str, optional
        By default the one on which the plain MLE differs most from the fit.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default pyplot makes a figure.

    Returns
    -------
    matplotlib.axes.Axes
        The plot.

    Examples
    --------
    >>> import steadyfit as sf
    >>> fit = sf.fit(sf.datasets.newcomb(), "normal")
    >>> sf.plots.along_q(fit).get_ylabel()
    'sd'
    """
    require(fit, Subject.SAMPLE)
    if math.isnan(fit.q):
        raise ValueError("A Hellinger fit has no q. Fit with the default method for this plot.")
    if parameter is None:
        gaps = np.subtract([*fit.mle.values()], [*fit.params.values()]) / [*fit.se.values()]
        moved = dict(zip(fit.params, np.nan_to_num(np.abs(gaps)), strict=True))
        parameter = max(free_parameters(fit.core.estimator), key=moved.__getitem__)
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
    label = f"fit, q = {fit.q:.3g}"
    if fit.method.sets_aside:
        ax.axhline(chosen, **style.GUIDE)
        label = "fit to kept rows"
    ax.plot(fit.q, chosen, "o", color=style.BLUE, ms=9, mec="white", label=label)
    if frame.holds(np.array(plain)) and not is_plain(fit):
        ax.plot(1, plain, "D", color=style.INK, mfc="white", ms=6, label="plain MLE")
    across = Window(min(levels.min(), fit.q), max(fit.q, 1.0)).padded()
    if not (math.isnan(plain) or frame.holds(np.array(plain))):
        at, text = across.share(np.ones(1)), f"plain MLE: {style.brief(plain)}"
        mark_edge(ax, "top" if plain > chosen else "bottom", at, text, alarm=False)
    across.apply(ax, "x")
    frame.apply(ax, "y")
    name = "q of a fit to all rows (lower is more robust)"
    return style.finish(ax, f"The {parameter} along q", name, parameter)


def _refits(fit: SampleFit) -> tuple[Array, Array]:
    """Return levels of q and, at each, the parameters and their limits; NaN where none fits."""
    spec, data, method, found = fit.core.spec, replace(fit.core.data, exact=None), fit.method, {}
    assert isinstance(method, MLq)
    if not method.sets_aside:
        found[fit.q] = np.array([[*fit.params.values()], *np.array([*fit.conf_int().values()]).T])
    for q in _LEVELS:
        if method.sets_aside or abs(q - fit.q) > 0.015:
            estimator = LqEstimator.of(spec, replace(method, q=q, tail="real", grid=None))
            refit = estimate_all(estimator, data, judged=False)
            limits = parameter_limits(estimator, None, refit, 0.95)
            found[q] = np.array([spec.params(refit.theta), *limits])[:, :, 0]
    levels = sorted(found)
    return np.array(levels), np.array([found[q] for q in levels])
