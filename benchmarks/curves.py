"""Curve fitting against least squares on the clean rows, NIST's certified values, and soft_l1.

Run ``python benchmarks/curves.py [nist FOLDER] [accuracy] [noise] [speed]``. FOLDER holds the .dat
files of NIST's Statistical Reference Datasets for nonlinear regression.
"""

import re
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import optimize
from timing import Race, run

import steadyfit as sf

TRUTH, START = np.array([10.0, 100.0, 5.0, 1.0]), [5.0, 80.0, 4.0, 0.7]


def logistic(x, bottom, top, midpoint, slope):
    return bottom + (top - bottom) / (1 + np.exp(slope * (midpoint - x)))


def decay(x, amplitude, rate):
    return amplitude * np.exp(-rate * x)


class Certified(NamedTuple):
    name: str
    f: object
    x: np.ndarray
    y: np.ndarray
    starts: np.ndarray
    values: np.ndarray
    errors: np.ndarray
    sd: float


def read_nist(path):
    text = Path(path).read_text()
    table = np.array(re.findall(r"(?m)^\s*b\d+ =" + r"\s+(\S+)" * 4, text), dtype=float).T
    response, formula = re.search(
        r"(?s)(\by|log\[y\])\s+= (.*?)\+\s+e\s", text.partition("Model:")[2]
    ).groups()
    formula = " ".join(formula.split()).replace("[", "(").replace("]", ")")
    formula = formula.replace("x1", "x[0]").replace("x2", "x[1]")
    names = ", ".join(f"b{place + 1}" for place in range(table.shape[1]))
    known = {name: getattr(np, name) for name in ("exp", "sin", "cos", "arctan", "pi")}
    y, *x = np.loadtxt(text.rpartition("Data:")[2].splitlines()[1:]).T
    sd = float(re.search(r"Residual Standard Deviation:\s+(\S+)", text)[1])
    f, y = eval(f"lambda x, {names}: {formula}", known), y if response == "y" else np.log(y)
    return Certified(Path(path).stem, f, np.squeeze(x), y, table[:2], *table[2:], sd)


def attempt(*arguments, **options):
    try:
        return sf.curve_fit(*arguments, **options).popt
    except sf.FitError:
        return np.nan


def nist(folder, seed=0):
    rng, missed = np.random.default_rng(seed), {"default": [], "q = 1": [], "10% junk": []}
    problems = [read_nist(path) for path in sorted(Path(folder).glob("*.dat"))]
    for name, f, x, y, starts, values, errors, sd in problems:
        junk = rng.permutation(len(y)) < max(round(0.1 * len(y)), 1)
        dirty = y + junk * np.maximum(rng.uniform(0.3, 0.6, len(y)) * np.ptp(y), 10 * sd)
        clean = optimize.curve_fit(f, x[..., ~junk], y[~junk], values, maxfev=10**5)[0]
        for number, p0 in enumerate(starts, 1):
            gaps = (
                (attempt(f, x, y, p0) - values) / errors,
                (attempt(f, x, y, p0, method=sf.MLq(1)) / values - 1) * 1e4,
                (attempt(f, x, dirty, p0) - clean) / errors,
            )
            for names, gap in zip(missed.values(), gaps, strict=True):
                if not np.abs(gap).max() <= 1:
                    names.append(f"{name}/{number} ({np.abs(gap).max():.2g})")
    for (kind, names), target in zip(missed.items(), (52, 53, 44), strict=True):
        print(f"NIST, {kind}: {2 * len(problems) - len(names)} (target {target}); missed", *names)


def sample(rng, n, bad, sd=3.0):
    x, junk = np.linspace(0, 10, n), rng.permutation(n) < bad
    return x, logistic(x, *TRUTH) + sd * (rng.normal(size=n) + junk * rng.uniform(6, 20, n)), junk


def accuracy(repeats=600):
    """The curve's root mean squared error, over that of least squares on the clean rows."""
    cases = (30, 0, 1.02), (30, 3, 1.05), (300, 90, 1.2), (12, 1, 1.3), (12, 0, None)
    for n, bad, target in cases:
        rng, errors, covered, failed = np.random.default_rng(n + bad), [], [], 0
        for _ in range(repeats):
            x, y, junk = sample(rng, n, bad)
            try:
                fit = sf.curve_fit(logistic, x, y, START)
            except sf.FitError:
                failed += 1
                continue
            best = optimize.curve_fit(logistic, x[~junk], y[~junk], TRUTH, maxfev=10**5)[0]
            errors.append([logistic(x, *p) - logistic(x, *TRUTH) for p in (fit.popt, best)])
            covered.append(covers(fit, TRUTH))
        ours, oracle = np.sqrt(np.square(errors).mean(axis=(0, 2)))
        print(
            f"n = {n}, {bad} bad: error {ours / oracle:.3f} (target {target}), "
            f"coverage {np.mean(covered):.1%}, {failed} failed"
        )


def covers(fit, truth):
    low, high = np.array(list(fit.conf_int().values())).T
    return (low <= truth) & (truth <= high)


def noise(repeats=150):
    """Clean rows that are flagged, and coverage, where the noise is not constant and normal."""
    draws = {
        "proportional": lambda rng, mean: mean * (1 + 0.08 * rng.normal(size=len(mean))),
        "t(3)": lambda rng, mean: mean + 2 * rng.standard_t(3, len(mean)),
        "poisson": lambda rng, mean: rng.poisson(mean),
    }
    for kind, draw in draws.items():
        for f, truth, p0 in (logistic, TRUTH, START), (decay, [100, 0.5], [50, 1]):
            for n in (12, 30, 200) if kind == "proportional" else (60,):
                rng, x = np.random.default_rng(n), np.linspace(0, 10, n)
                family = "poisson" if kind == "poisson" else "normal"
                samples = (draw(rng, f(x, *truth)) for _ in range(max(repeats, 12_000 // n)))
                fits = [sf.curve_fit(f, x, y, p0, family=family) for y in samples]
                print(
                    f"{kind}, {f.__name__}, n = {n}: "
                    f"flagged {np.mean([fit.outliers for fit in fits]):.2%}, "
                    f"coverage {np.mean([covers(fit, truth) for fit in fits]):.1%}, "
                    f"growing {np.mean([fit.noise == 'growing' for fit in fits]):.0%}"
                )


def speed():
    for n, share, count, target in (
        (30, 0, 20, 1),
        (30, 0.1, 20, 1),
        (10**5, 0, 1, 2),
        (10**5, 0.1, 1, 2),
    ):
        rng = np.random.default_rng(n)
        samples = [sample(rng, n, share * n)[:2] for _ in range(count)]

        def ours(samples=samples):
            return [sf.curve_fit(logistic, x, y, START) for x, y in samples]

        def peer(samples=samples):
            robust = {"method": "trf", "loss": "soft_l1", "f_scale": 3.0}
            return [optimize.curve_fit(logistic, x, y, START, **robust) for x, y in samples]

        mine, theirs = (1000 * t / count for t in run(Race("curve", "soft_l1", ours, peer, target)))
        print(
            f"n = {n:,}, {share:.0%} junk: {mine:.1f} ms, soft_l1 {theirs:.1f} ms: "
            f"{theirs / mine:.2f} times as fast (target {target})"
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    asked = sys.argv[1:] or ["accuracy", "noise", "speed"]
    if "nist" in asked:
        nist(asked[asked.index("nist") + 1])
    for part in accuracy, noise, speed:
        if part.__name__ in asked:
            part()
