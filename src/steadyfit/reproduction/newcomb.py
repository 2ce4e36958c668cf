"""Ferrari's Table 2 and Figure 5: Newcomb's passage times of light."""

import numpy as np

import steadyfit as sf
from steadyfit.numerics import Array
from steadyfit.reproduction.contamination import hellinger, robust_scale
from steadyfit.reproduction.exhibits import Exhibit, Figure, Row, Table, panels
from steadyfit.reproduction.study import Study, Value, fit_one, raw

_WINDHAM, _MLE, _HELLINGER = "Windham's q", "MLE", "MHDE"


def table_2_and_figure_5(study: Study) -> list[Exhibit]:
    full = sf.datasets.newcomb()
    samples = full, full[full > 0]
    fits = _fits(samples[0], 0.83), _fits(samples[1], 1.02)
    with_outliers = _table(
        "with outliers",
        "Brackets hold standard errors. The estimates at a given q reproduce. **The "
        "choice of q does not,** on the grid 0.50, 0.51, …, 1.10; the paper states none. **The "
        "printed errors at q = ½ are wrong:** they match the sandwich at the corrected point, not "
        "the raw one. **The printed Hellinger estimate (MHDE) is not the optimum.**",
        fits[0],
        q="0.83 0.83 1 0.5",
        mean="27.65(0.63) 27.65(0.63) 26.21(1.32) 27.25(0.65) 27.46",
        sd="4.63(0.52) 4.63(0.52) 10.66(3.52) 4.34(1.15) 4.98",
    )
    without = _table(
        "without −44 and −2",
        "The same remarks hold.",
        fits[1],
        q="1.02 1.02 1 0.5",
        mean="27.76(0.64) 27.76(0.64) 27.75(0.64) 27.25(0.65) 27.40",
        sd="5.09(0.45) 5.09(0.45) 5.04(0.46) 4.34(1.15) 4.84",
    )
    return [with_outliers, without, _figure(samples, fits)]


def _fits(x: Array, printed_q: float) -> dict[str, sf.Fit]:
    methods: dict[str, sf.MLq | sf.Hellinger] = {
        _WINDHAM: raw("windham"),
        "printed q": raw(printed_q),
        _MLE: raw(1),
        "q = ½, corrected": sf.MLq(0.5, start="mle"),
        _HELLINGER: hellinger(float(robust_scale(x)[0])),
    }
    return {name: fit_one(x, "normal", method) for name, method in methods.items()}


def _table(which: str, note: str, fits: dict[str, sf.Fit], q: str, **printed: str) -> Table:
    rows = [Row("q", f"{q} –", [Value(fit.q) for fit in fits.values()], 2)]
    for name, cells in printed.items():
        ours = [Value(fit.params[name], fit.se[name]) for fit in fits.values()]
        rows.append(Row(name, cells, ours, 2))
    return Table(f"Ferrari, Table 2: Newcomb's data {which}", note, list(fits), rows)


def _figure(samples: tuple[Array, ...], fits: tuple[dict[str, sf.Fit], ...]) -> Figure:
    drawing, axes = panels("With outliers", "Without", x="passage time", y="density")
    for panel, x, fitted in zip(axes, samples, fits, strict=True):
        edges = np.arange(x.min() - 4.5, x.max() + 7, 3)
        grid = np.linspace(edges[0], edges[-1], 400)
        panel.hist(x, edges, density=True, color="0.85")
        labels = {_WINDHAM: f"MLqE, q = {fitted[_WINDHAM].q:.2f}", _MLE: "MLE", _HELLINGER: "MHDE"}
        for (name, label), style in zip(labels.items(), ("-", "--", ":"), strict=True):
            panel.plot(grid, fitted[name].dist.pdf(grid), style, label=label, linewidth=2)
        panel.legend(frameon=False, loc="upper left", fontsize="small")
    note = "The outliers flatten the MLE alone. Without them the three fits agree."
    return Figure("Ferrari, Figure 5: fits to Newcomb's data", note, "ferrari-5.png", drawing)
