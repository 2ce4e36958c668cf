"""Ferrari's Table 3: four estimators of a normal's mean and sd, with and without outliers."""

import functools

import numpy as np

import steadyfit as sf
from steadyfit.numerics import Array
from steadyfit.reproduction.exhibits import Exhibit, Row, Table, sizes
from steadyfit.reproduction.study import Study, fit_rows, measure, raw, simulate, unfitted

_SIZES = (15, 25, 50, 100)
_GRID = tuple(np.arange(50, 111, 2) / 100)
_METHODS = {
    "Windham's q": raw("windham", grid=_GRID),
    "MLE": raw(1),
    "q = ½, corrected": sf.MLq(0.5, start="mle"),
}
_ESTIMATORS = (*_METHODS, "MHDE")
# For each share of outliers: every estimator's squared bias, variance and MSE, then the mean q.
_PRINTED = {
    0.0: (
        (".0015 .0001 .0000 .0001", ".0990 .0606 .0303 .0149", ".1005 .0608 .0303 .0151"),
        (".0031 .0009 .0002 .0001", ".0982 .0603 .0301 .0148", ".1013 .0611 .0302 .0149"),
        (".0224 .0064 .0015 .0004", ".2214 .1301 .0595 .0274", ".2437 .1365 .0609 .0278"),
        (".0005 .0001 .0003 .0004", ".1484 .0964 .0482 .0239", ".1489 .0965 .0485 .0243"),
    ),
    0.05: (
        (".0119 .0089 .0113 .0162", ".1714 .0988 .0442 .0207", ".1832 .1077 .0555 .0369"),
        (".0993 .1142 .1245 .1401", ".2455 .1562 .0773 .0381", ".3447 .2704 .2017 .1782"),
        (".0196 .0072 .0012 .0000", ".2524 .1451 .0643 .0305", ".2720 .1523 .0655 .0305"),
        (".0091 .0088 .0078 .0085", ".2185 .1325 .0618 .0302", ".2276 .1413 .0696 .0387"),
    ),
}
_PRINTED_Q = {0.0: "1.0550 1.0500 1.0473 1.0454", 0.05: ".8322 .8297 .8511 .8646"}
_VERDICTS = {
    0.0: "The MLE and q = ½ reproduce. **The mean q does not, and the printed Hellinger errors "
    "(MHDE) are too large:** that estimator is nearly as efficient as the MLE at n = 100.",
    0.05: "**The printed heading, N(0, 4), is wrong:** the MLE reproduces only if each value comes "
    "from N(4, 1) with probability 0.05, as here. **Windham's rule does far worse than printed,** "
    "and its q falls as n grows. The MHDE matches only at n = 100.",
}
# Each is a function of the mean errors of the two parameters and their mean summed square.
_STATISTICS = {
    "bias²": lambda means: means[0] ** 2 + means[1] ** 2,
    "variance": lambda means: means[2] - means[0] ** 2 - means[1] ** 2,
    "MSE": lambda means: means[2],
}


def robust_scale(x: Array) -> Array:
    """Return the MAD over 0.6745 along the last axis, which stays as one column."""
    deviations = np.abs(x - np.median(x, axis=-1, keepdims=True))
    return np.median(deviations, axis=-1, keepdims=True) / 0.6745


def hellinger(scale: float) -> sf.Hellinger:
    """Return Ferrari's minimum Hellinger distance estimator for data of this robust scale."""
    return sf.Hellinger(kernel="epanechnikov", bandwidth=0.5 * scale, smooth_model=False)


def table_3(study: Study) -> list[Exhibit]:
    return [_half(study, 0.0, "clean normal samples"), _half(study, 0.05, "5% outliers")]


def _half(study: Study, share: float, which: str) -> Table:
    rng, count = study.rng(f"contamination {share}"), study.replicates(10_000)
    runs = [simulate(count, functools.partial(_trial, rng, share, n)) for n in _SIZES]
    rows = [Row("mean of Windham's q", _PRINTED_Q[share], [measure(r[0, 3]) for r in runs], 4)]
    for place, (name, printed) in enumerate(zip(_ESTIMATORS, _PRINTED[share], strict=True)):
        for (label, statistic), cells in zip(_STATISTICS.items(), printed, strict=True):
            ours = [measure(run[place, :3], statistic) for run in runs]
            rows.append(Row(f"{name}: {label}", cells, ours, 4))
    note = (
        f"Errors are summed over the mean and the sd, in {count:,} samples. Windham's rule "
        f"compares q = 0.50, 0.52, …, 1.10.{unfitted(*(run[:, 0] for run in runs))} "
    )
    return Table(f"Ferrari, Table 3: {which}", note + _VERDICTS[share], sizes(_SIZES), rows)


def _trial(rng: np.random.Generator, share: float, n: int, size: int) -> list[Array]:
    x = rng.normal(size=(size, n)) + 4 * (rng.random((size, n)) < share)
    outcomes = [_errors(fit_rows(x, "normal", method), 1.0) for method in _METHODS.values()]
    # In units of its own scale, every sample has the same bandwidth.
    scale = robust_scale(x)
    return [*outcomes, _errors(fit_rows(x / scale, "normal", hellinger(1.0)), scale[:, 0])]


def _errors(fits: sf.Fits, unit: float | Array) -> Array:
    of_mean, of_sd = fits.params["mean"] * unit, fits.params["sd"] * unit - 1
    return np.array([of_mean, of_sd, of_mean**2 + of_sd**2, fits.q])
