"""Pak's Table 1, worked example and figures: a normal mean by minimum Hellinger distance."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, stats

import steadyfit as sf
from steadyfit import theory
from steadyfit.numerics import Array
from steadyfit.reproduction.contamination import robust_scale
from steadyfit.reproduction.exhibits import Exhibit, Figure, Row, Table, panels
from steadyfit.reproduction.study import (
    Study,
    Value,
    fit_one,
    fit_rows,
    measure,
    simulate,
    unfitted,
)

_SAMPLE = sf.datasets.pak()
_KNOWN_SD = {"sd": 1.0}
_DENSITIES = ("histogram", "kernel", "mixed")
_ESTIMATORS = (*_DENSITIES, "mean", "median")
_PRINTED = {
    10: (
        "-.0260 .0376 .0315 -.0073",
        "-.0240 .0340 -.0521 -.0174",
        "-.0237 .0336 -.0411 -.0111",
        "-.0050 .2900 .9851 -.0057",
        "-.0140 .1178 .1380 .0116",
    ),
    20: (
        "-.0332 .0387 -.1030 -.0639",
        "-.0457 .0261 -.0462 -.0712",
        "-.0394 .0367 -.0453 -.0715",
        "-.0160 .2816 1.0590 -.0112",
        "-.0140 .1133 .1431 -.0246",
    ),
    50: (
        "-.0206 .1018 -.0681 -.0242",
        "-.0327 .0874 -.0511 -.0593",
        "-.0287 .0916 -.0516 -.0493",
        "-.0021 .2948 1.0001 -.0012",
        ".0091 .1258 .1420 .0019",
    ),
}

Draw = Callable[[np.random.Generator, tuple[int, int]], Array]


def _tenth_at(shift: float) -> Draw:
    return lambda rng, shape: rng.normal(size=shape) + shift * (np.arange(shape[1]) % 10 == 0)


_POPULATIONS: dict[str, Draw] = {
    "N(0, 1)": _tenth_at(0),
    "10% at 3": _tenth_at(3),
    "10% at 10": _tenth_at(10),
    "t(3)": lambda rng, shape: rng.standard_t(3, shape),
}


def _method(density: str, n: int, alpha: float | str | None = None) -> sf.Hellinger:
    """Return Pak's estimator for n values whose standard deviation is known to be 1."""
    options: dict[str, Any] = {}
    if density != "kernel":
        options["bin_width"] = 3.5 * n ** (-1 / 3)
    if density != "histogram":
        options["bandwidth"] = 1.06 * n ** (-1 / 5)
    if density == "mixed":
        options["alpha"] = theory.amise_optimum(n)["alpha"] if alpha is None else alpha
    return sf.Hellinger(density=density, smooth_model=False, **options)


def table_1(study: Study) -> list[Exhibit]:
    rng, count = study.rng("pak"), study.replicates(10_000)
    biases, errors, everything = [], [], []
    for n, printed in _PRINTED.items():
        runs = [
            simulate(count, functools.partial(_trial, rng, d, n)) for d in _POPULATIONS.values()
        ]
        everything += [run[: len(_DENSITIES)] for run in runs]
        for place, (name, cells) in enumerate(zip(_ESTIMATORS, printed, strict=True)):
            label = f"n = {n}, {name}"
            biases.append(Row(label, cells, [measure(run[place]) for run in runs], 4))
            if name in _DENSITIES:
                errors.append(Row(label, "", [measure(run[place] ** 2) for run in runs], 4))
    on_bias = (
        f"From {count:,} samples with the sd known, a bin centred on the median, and exactly a "
        f"tenth of the values shifted.{unfitted(*everything)} **The printed Hellinger rows are "
        "wrong.** Under N(0, 1) and t(3) the bias is 0 by symmetry, yet all 18 printed entries are "
        "negative, some by several times the error of Pak's 500 samples (0.006 to 0.020). With "
        "outliers at 3 the bias is larger than printed, and the mixture does not reduce it."
    )
    on_error = "The paper prints none. The mixture does no better than the kernel alone."
    return [
        Table("Pak, Table 1: bias of the mean", on_bias, list(_POPULATIONS), biases),
        Table(
            "Pak, Table 1: mean squared error of the same fits",
            on_error,
            list(_POPULATIONS),
            errors,
        ),
    ]


def _trial(rng: np.random.Generator, draw: Draw, n: int, size: int) -> list[Array]:
    x = draw(rng, (size, n))
    fits = (fit_rows(x, "normal", _method(d, n), fixed=_KNOWN_SD) for d in _DENSITIES)
    return [*(fit.params["mean"] for fit in fits), x.mean(axis=1), np.median(x, axis=1)]


def worked_example(study: Study) -> list[Exhibit]:
    def fit(density: str, alpha: float | str | None = None) -> sf.Fit:
        method = _method(density, len(_SAMPLE), alpha)
        return fit_one(_SAMPLE, "normal", method, fixed=_KNOWN_SD)

    searched = fit("mixed", "search")
    found = {
        "mean": ("1.1675", _SAMPLE.mean()),
        "median": (".0477", np.median(_SAMPLE)),
        "Huber": ("1.1417", _huber(_SAMPLE)),
        "α of least distance": (".345", searched.tuning["alpha"]),
        "mixture at that α": (".1866", searched.params["mean"]),
        "mixture at α = 0.345": (".1866", fit("mixed", 0.345).params["mean"]),
        "mixture at Pak's AMISE weight": ("", fit("mixed").params["mean"]),
        "kernel": ("", fit("kernel").params["mean"]),
        "histogram": ("", fit("histogram").params["mean"]),
    }
    rows = [Row(label, cell, [Value(float(ours))], 4) for label, (cell, ours) in found.items()]
    note = (
        "Ten values, one of them near 11, with the widths of Table 1. **Only the mean and the "
        "median reproduce.** Huber's estimate (k = 1.345, scale from the MAD) cannot lie so near "
        "the mean. The paper does not say where its bins begin."
    )
    return [Table("Pak, worked example", note, ["value"], rows)]


def _huber(x: Array) -> float:
    limit = 1.345 * robust_scale(x)
    return optimize.brentq(lambda m: np.clip(x - m, -limit, limit).sum(), x.min(), x.max())


def figure_1(study: Study) -> list[Exhibit]:
    x, grid = _tenth_at(10)(study.rng("pak figure"), (1, 50))[0], np.linspace(-4, 14, 1500)
    histogram, kernel, mixed = (
        fit_one(x, "normal", _method(d, len(x), 0.5), fixed=_KNOWN_SD).density for d in _DENSITIES
    )
    assert histogram and kernel and mixed
    drawing, (panel,) = panels("50 values, a tenth of them near 10", x="x", y="density")
    panel.fill_between(grid, histogram(grid), color="0.85", label="histogram")
    panel.plot(grid, kernel(grid), ":", linewidth=2, label="kernel")
    panel.plot(grid, mixed(grid), label="mixed, α = 0.5")
    truth = 0.9 * stats.norm.pdf(grid) + 0.1 * stats.norm.pdf(grid, 10)
    panel.plot(grid, truth, color="black", linewidth=0.8, label="true density")
    panel.legend(frameon=False)
    note = "A new sample, since the paper does not print its own."
    return [Figure("Pak, Figure 1: three density estimates", note, "pak-1.png", drawing)]


def figure_2(study: Study) -> list[Exhibit]:
    width = np.linspace(0.2, 2.5, 200)
    error = functools.partial(
        theory.amise, n=50, bin_width=width, bandwidth=width, alpha=0.5, kernel="epanechnikov"
    )
    drawing, (panel,) = panels("Standard normal, n = 50", x="bin width and bandwidth", y="AMISE")
    panel.plot(width, error("histogram"), color="0.5", label="histogram")
    panel.plot(width, error("kernel"), ":", linewidth=2, label="Epanechnikov kernel")
    panel.plot(width, error("mixed"), color="C1", label="mixed, α = 0.5")
    panel.plot(width, error("mixed", cross_term=False), "--", color="C1", label="the same, by Pak")
    panel.set_ylim(0, 0.11)
    panel.legend(frameon=False, loc="upper center")
    note = (
        "**Pak's formula for the mixture is wrong:** it drops a cross term as large as the "
        "kernel's whole error, and so promises to beat the best kernel estimate, which it does "
        "not. His roughness terms also each lack one derivative; these curves have the right ones."
    )
    return [Figure("Pak, Figure 2: the error of each estimate", note, "pak-2.png", drawing)]
