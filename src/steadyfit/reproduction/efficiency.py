"""Ferrari's Table 4 and Figures 2, 3 and 6: what the raw estimator gains on clean data."""

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from steadyfit import theory
from steadyfit.numerics import Array
from steadyfit.reproduction.exhibits import Exhibit, Figure, Row, Table, panels, sizes
from steadyfit.reproduction.study import (
    Study,
    Value,
    fit_one,
    fit_rows,
    measure,
    ratio,
    raw,
    simulate,
    unfitted,
)

_TABLE_SIZES = (5, 15, 25, 50, 100)
_CURVE_SIZES = (10, 25, 100)
_BOOTSTRAP_SIZES = (15, 25, 35, 50, 75, 150, 250)
_WINDHAM = raw("windham", grid=tuple(np.arange(90, 111) / 100))


class _Case(NamedTuple):
    """A family with one free parameter, whose true value is 1."""

    title: str
    family: str
    parameter: str
    fixed: dict[str, float]
    draw: Callable[..., Array]
    shown: tuple[float, float]  # the range of q

    def efficiency(self, q: Array, n: int) -> Array:
        return theory.relative_efficiency(self.family, {self.parameter: 1}, q, n, fixed=self.fixed)

    def best_q(self, n: Sequence[int]) -> Array:
        return theory.best_q(self.family, {self.parameter: 1}, n, fixed=self.fixed)

    def squared_errors(
        self, rng: np.random.Generator, n: int, levels: Sequence[float] | Array, count: int
    ) -> Array:
        """Return one row for each q, all from the same samples."""

        def trial(size: int) -> list[Array]:
            x = self.draw(rng, size=(size, n))
            fits = (fit_rows(x, self.family, raw(q), fixed=self.fixed) for q in levels)
            return [(fit.params[self.parameter] - 1) ** 2 for fit in fits]

        return simulate(count, trial)


_RATE = _Case("Exponential", "exponential", "rate", {}, np.random.Generator.exponential, (0.9, 1.4))
_SCALE = _Case("Normal scale", "normal", "sd", {"mean": 0}, np.random.Generator.normal, (0.8, 1.2))
_CASES = (_RATE, _SCALE)


def table_4(study: Study) -> list[Exhibit]:
    rng, many, few = study.rng("table 4"), study.replicates(100_000), study.replicates(10_000)
    best = _RATE.best_q(_TABLE_SIZES)
    pairs = zip(_TABLE_SIZES, best, strict=True)
    fixed = [_RATE.squared_errors(rng, n, (1, q), many) for n, q in pairs]
    chosen = [simulate(few, functools.partial(_windham_trial, rng, n)) for n in _TABLE_SIZES]
    rows = [
        Row("optimal q", "1.108 1.052 1.034 1.019 1.010", list(map(Value, best))),
        Row(
            "efficiency at the optimal q",
            "1.174(.008) 1.134(.005) 1.103(.004) 1.055(.004) 1.030(.003)",
            list(map(ratio, fixed)),
        ),
        Row(
            "mean of Windham's q", "1.071 1.043 1.038 1.034 1.032", [measure(c[2]) for c in chosen]
        ),
        Row(
            "efficiency at Windham's q",
            "1.049(.002) 1.068(.002) 1.068(.004) 1.054(.006) 0.988(.009)",
            list(map(ratio, chosen)),
        ),
    ]
    note = (
        f"The MLE's mean squared error over the raw estimator's, in {many:,} samples at the "
        f"optimal q and {few:,} at Windham's, which is one of 0.90, 0.91, …, 1.10."
        f"{unfitted(*fixed, *(c[:2] for c in chosen))} The optimal q and its gain reproduce, "
        "though the paper says to minimise (4.15) where it means to maximise. **Windham's rows do "
        "not:** from n = 50 that rule loses to the MLE."
    )
    return [Table("Ferrari, Table 4: an exponential rate", note, sizes(_TABLE_SIZES), rows)]


def _windham_trial(rng: np.random.Generator, n: int, size: int) -> list[Array]:
    x = rng.exponential(size=(size, n))
    plain, chosen = (fit_rows(x, "exponential", method) for method in (raw(1), _WINDHAM))
    return [(plain.params["rate"] - 1) ** 2, (chosen.params["rate"] - 1) ** 2, chosen.q]


def figure_2(study: Study) -> list[Exhibit]:
    drawing, axes = panels(*(case.title for case in _CASES), x="q", y="asymptotic efficiency Λ")
    q, ns = np.linspace(0.7, 1.3, 121), (5, 10, 25, 50, 100)
    for panel, case in zip(axes, _CASES, strict=True):
        for n, best in zip(ns, case.best_q(ns), strict=True):
            (curve,) = panel.plot(q, case.efficiency(q, n), label=f"n = {n}")
            panel.plot(best, case.efficiency(best, n), "o", color=curve.get_color(), markersize=4)
        panel.axhline(1, color="0.6", linewidth=0.8)
        panel.set_ylim(0.6, 1.15)
    axes[0].legend(frameon=False, loc="lower left")
    note = "Equations (4.18) and (4.20), which are right as printed. Dots mark the optimal q."
    return [Figure("Ferrari, Figure 2: bias-adjusted efficiency", note, "ferrari-2.png", drawing)]


def figure_3(study: Study) -> list[Exhibit]:
    rng, count, runs = study.rng("figure 3"), study.replicates(10_000), []
    drawing, axes = panels(*(case.title for case in _CASES), x="q", y="efficiency")
    for panel, case in zip(axes, _CASES, strict=True):
        levels, fine = np.linspace(*case.shown, 17), np.linspace(*case.shown, 101)
        for place, n in enumerate(_CURVE_SIZES):
            runs.append(case.squared_errors(rng, n, [1, *levels], count))
            value, error = np.transpose([ratio(np.array([runs[-1][0], e])) for e in runs[-1][1:]])
            style = {"color": f"C{place}", "markersize": 3.5, "label": f"n = {n}"}
            panel.errorbar(levels, value, 1.96 * error, fmt="o", **style)
            panel.plot(fine, case.efficiency(fine, n), color=f"C{place}")
        panel.axhline(1, color="0.6", linewidth=0.8)
        panel.set_ylim(bottom=0.6)
    axes[0].legend(frameon=False, loc="upper left")
    note = (
        f"Points are from {count:,} samples, with 95% intervals, and lines are Λ.{unfitted(*runs)} "
        "**The claim that Λ is a lower bound is false for q < 1,** where points lie below their "
        "lines."
    )
    return [Figure("Ferrari, Figure 3: simulated efficiency", note, "ferrari-3.png", drawing)]


def figure_6(study: Study) -> list[Exhibit]:
    rng, ns = study.rng("figure 6"), _BOOTSTRAP_SIZES
    count, repeats = study.replicates(20_000), study.replicates(30, fewest=2)
    runs = [_RATE.squared_errors(rng, n, _levels_near_one(n), count) for n in ns]
    simulated = [measure(e, functools.partial(_lowest, n)) for n, e in zip(ns, runs, strict=True)]
    bootstrap = [measure(np.array([_bootstrap_q(rng, n) for _ in range(repeats)])) for n in ns]
    asymptotic = _RATE.best_q(ns)

    drawing, (panel,) = panels("Exponential", x="n", y="optimal q")
    rows = [Row("simulated", "", simulated), Row("parametric bootstrap", "", bootstrap)]
    for row, style in zip(rows, ("o-", "s--"), strict=True):
        value, error = np.array(row.ours).T
        panel.errorbar(ns, value, 1.96 * error, fmt=style, markersize=4, capsize=3, label=row.label)
    panel.plot(ns, asymptotic, ":", color="black", label="asymptotic")
    panel.legend(frameon=False)
    rows.append(Row("asymptotic", "", list(map(Value, asymptotic))))
    finding = (
        "Bars are 95% intervals. As the paper says, the bootstrap finds the true optimum and the "
        "asymptotic rule falls short of it."
    )
    method = (
        f"The q of least error in {count:,} samples, and the mean choice of {repeats} bootstraps "
        f"of 250 draws.{unfitted(*runs)} The paper prints no numbers."
    )
    return [
        Figure("Ferrari, Figure 6: three optima of q", finding, "ferrari-6.png", drawing),
        Table("Ferrari, Figure 6: the values", method, sizes(ns), rows),
    ]


def _levels_near_one(n: int) -> Array:
    # Bias and variance balance within a few times 1/n of the MLE.
    return 1 + np.arange(-1, 7) / n


def _lowest(n: int, errors: Array) -> float:
    levels = _levels_near_one(n)
    curve = CubicSpline(levels, errors)
    candidates = np.concatenate([levels, curve.derivative().roots(extrapolate=False)])
    return float(candidates[curve(candidates).argmin()])


def _bootstrap_q(rng: np.random.Generator, n: int) -> float:
    method = raw("bootstrap", rng=int(rng.integers(2**32)))
    return fit_one(rng.exponential(size=n), "exponential", method).q
