"""The default Hellinger fit: efficiency, coverage, consistency and speed.

python benchmarks/hellinger.py
"""

import warnings

import numpy as np
import scenarios
from scipy import integrate, optimize, stats
from timing import Race, duration, report, seconds

import steadyfit as sf

METHOD = sf.Hellinger()
rng = np.random.default_rng(0)


def normal_efficiency():
    print("| n | Junk | Efficiency of mean, sd | Coverage of mean, sd |\n" + "|---" * 4 + "|")
    truth = scenarios.FAMILIES["normal"][0]
    for n, replicates in ((20, 40_000), (200, 10_000), (10_000, 2000)):
        for scenario in (scenarios.CLEAN, (0.1, 10.0, 1.0)):
            x, junk = scenarios.draw(scenarios.truth("normal"), n, scenario, replicates, rng)
            fits, ideal = sf.fit_many(x, "normal", method=METHOD), x[:, junk:]
            efficiency, coverage = [], []
            parts = truth, (ideal.mean(1), ideal.std(1)), fits.params.values()
            for true, best, found, (low, high) in zip(
                *parts, fits.conf_int().values(), strict=True
            ):
                efficiency.append(
                    f"{np.mean((best - true) ** 2) / np.mean((found - true) ** 2):.0%}"
                )
                coverage.append(f"{np.mean((low < true) & (true < high)):.1%}")
            print(f"| {n:,} | {junk / n:.0%} | {', '.join(efficiency)} | {', '.join(coverage)} |")


def consistency():
    print("\n| Family, n = 50,000 | Bias of shape, scale |\n|---|---|")
    for family in ("gamma", "weibull"):
        x, _ = scenarios.draw(scenarios.truth(family), 50_000, scenarios.CLEAN, 200, rng)
        found = sf.fit_many(x, family, method=METHOD).params.values()
        truth = scenarios.FAMILIES[family][0]
        biases = (f"{v.mean() / true - 1:+.2%}" for v, true in zip(found, truth, strict=True))
        print(f"| {family} | {', '.join(biases)} |")


def by_quadrature(x):
    """The textbook recipe, with the same bandwidth and a robust start."""
    centre, scale = np.median(x), stats.median_abs_deviation(x, scale="normal")
    estimate = stats.gaussian_kde(x, 1.06 * scale * len(x) ** -0.2 / x.std(ddof=1))

    def loss(theta):
        def root(t):
            return np.sqrt(estimate(t)[0] * stats.norm.pdf(t, theta[0], np.exp(theta[1])))

        return -integrate.quad(root, x.min() - 3 * scale, x.max() + 3 * scale)[0]

    return optimize.minimize(loss, [centre, np.log(scale)]).x


def dirty(n):
    return scenarios.draw(scenarios.truth("normal"), n, (0.04, 10, 1), 1, rng)[0][0]


def speed():
    x, many = dirty(10_000), 20
    peer = "`gaussian_kde` + `quad` + `minimize`"

    def ours():
        return [sf.fit(x, "normal", method=METHOD) for _ in range(many)]

    print()
    report([Race(f"n = 10,000 ({many} fits)", peer, ours, lambda: by_quadrature(x), 500, many, 1)])
    print("\n| n | Time | With a value at 1e300 |\n|---|---|---|")
    for n in (10**4, 10**5, 10**6, 10**7):
        x = dirty(n)
        times = (
            min(seconds(lambda v=v: sf.fit(v, "normal", method=METHOD)) for _ in range(5))
            for v in (x, np.r_[x, 1e300])
        )
        print(f"| {n:,} |", " | ".join(map(duration, times)), "|")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    warnings.simplefilter("ignore", integrate.IntegrationWarning)
    normal_efficiency()
    consistency()
    speed()
