"""Ferrari's Figures 1 and 4: one row's influence, and the speed of reweighting."""

import numpy as np
from scipy.special import ndtri

import steadyfit as sf
from steadyfit.numerics import Array
from steadyfit.reproduction.exhibits import Exhibit, Figure, panels
from steadyfit.reproduction.study import Study, fit_one, raw

_IDEAL_SIZE = 20_000
_MOST_CURVES = 20


def figure_1(study: Study) -> list[Exhibit]:
    ideal, x = ndtri((np.arange(_IDEAL_SIZE) + 0.5) / _IDEAL_SIZE), np.linspace(-6, 6, 301)
    drawing, axes = panels("Mean", "Standard deviation", x="x", y="influence")
    for q in (0.5, 0.7, 0.9, 1, 1.1):
        influence = fit_one(ideal, "normal", raw(q)).influence(x)
        for panel, curve in zip(axes, influence.values(), strict=True):
            panel.plot(x, curve, label=f"q = {q}")
    axes[0].set_ylim(-6, 6)
    axes[1].set_ylim(-1.5, 7)
    axes[0].legend(frameon=False)
    note = (
        "The raw estimator at the standard normal. For q < 1 a far value's influence returns to "
        "0; for q > 1 it grows faster than the MLE's."
    )
    return [Figure("Ferrari, Figure 1: influence functions", note, "ferrari-1.png", drawing)]


def figure_4(study: Study) -> list[Exhibit]:
    rng, levels = study.rng("rates"), np.arange(5, 16) / 10
    count = min(study.replicates(_MOST_CURVES, fewest=2), _MOST_CURVES)
    drawing, axes = panels("n = 25", "n = 1000", x="q", y="convergence rate")
    for panel, n in zip(axes, (25, 1000), strict=True):
        rates = [[_rate(x, q) for q in levels] for x in rng.exponential(size=(count, n))]
        curves = panel.plot(levels, np.transpose(rates), ":", color="C0", linewidth=1)
        (model,) = panel.plot(levels, np.abs(1 - levels), color="black")
        panel.set_ylim(0, 1)
        panel.legend(
            [curves[0], model], ["one sample", "|1 − q|"], frameon=False, loc="upper center"
        )
    note = (
        f"The ratio (5.12) of the last two steps, in {count} exponential samples. It is |1 − q| "
        "only at the model, which small samples are far from."
    )
    return [Figure("Ferrari, Figure 4: the rate of reweighting", note, "ferrari-4.png", drawing)]


def _rate(x: Array, q: float) -> float:
    trace = sf.reweight(x, "exponential", q=q, tolerance=1e-6)
    # Damped steps no longer show the plain algorithm's rate.
    return trace.rate if trace.damped else trace.observed_rate
