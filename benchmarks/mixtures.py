"""Mixtures on simulated samples: the number of components, the error, and the speed.

Usage: mixtures.py [SAMPLES] [PART ...], where the parts are accuracy, small, false and speed.
"""

import sys
import time
import warnings

import numpy as np
from scipy import stats
from scipy.optimize import linear_sum_assignment
from sklearn.mixture import GaussianMixture

import steadyfit as sf

SHARES, SPREADS, JUNK_SHARE = np.array([0.5, 0.3, 0.2]), np.array([1.0, 0.7, 1.3]), 0.1
SINGLE_FAMILIES = {
    "normal": stats.norm(10, 2),
    "lognormal": stats.lognorm(0.8),
    "gamma": stats.gamma(2),
    "weibull": stats.weibull_min(1.5),
    "student_t": stats.t(4),
    "gumbel": stats.gumbel_r(),
    "exponential": stats.expon(),
    "pareto": stats.pareto(2),
    "beta": stats.beta(2, 5),
    "poisson": stats.poisson(4),
    "negative_binomial": stats.nbinom(2, 0.3),
}


def separated(rng, n, width, shares=SHARES):
    """Return rows from normals 8 apart in random directions, and the normals' means."""
    axes = np.linalg.qr(rng.normal(size=(width, width)))[0]
    means = 8.0 * np.array([0 * axes[0], axes[0], axes[-1] * (1 if width > 1 else -1)])
    labels = rng.choice(3, n, p=shares)
    return means[labels] + SPREADS[labels, None] * rng.normal(size=(n, width)), means


def spoiled(rng, x, kind):
    count, width = round(JUNK_SHARE * len(x)) * (kind != "clean"), x.shape[1]
    junk = x[:count].copy()
    if kind == "codes":
        junk[np.arange(count), rng.integers(width, size=count)] = rng.choice([-99.0, 999.0], count)
    elif kind == "uniform":
        junk = rng.uniform(-30, 30, junk.shape)
    elif kind == "wide":
        junk = rng.normal(0, 25, junk.shape)
    return np.vstack((junk, x[count:])), x[count:]


def ours(x):
    if x.shape[1] > 1:
        parts = sf.fit(x, sf.Mixture("multivariate_normal")).components
        return [(c.share, c.params["mean"], c.params["cov"]) for c in parts]
    parts = sf.fit(x[:, 0], sf.Mixture("normal")).components
    return [
        (c.share, np.array([c.params["mean"]]), np.array([[c.params["sd"] ** 2]])) for c in parts
    ]


def by_bic(x):
    return min(
        (GaussianMixture(k, random_state=0).fit(x) for k in range(1, 6)), key=lambda m: m.bic(x)
    )


def divergence(parts, means):
    """Return the Kullback-Leibler divergence from the truth, with the components matched."""
    gaps = np.array([[np.linalg.norm(part[1] - mean) for part in parts] for mean in means])
    total, width = 0.0, means.shape[1]
    for true, found in zip(*linear_sum_assignment(gaps), strict=True):
        (share, mean, cov), variance = parts[found], SPREADS[true] ** 2
        precision, gap = np.linalg.inv(cov), mean - means[true]
        own = variance * precision.trace() + gap @ precision @ gap - width
        own += np.linalg.slogdet(cov / variance)[1]
        total += SHARES[true] * (own / 2 + np.log(SHARES[true] / share))
    return total


def accuracy(samples):
    print("Three normals, n = 500: right number; error over maximum likelihood on the clean rows")
    for width in (1, 5):
        for kind in ("clean", "codes", "uniform", "wide"):
            rng, errors = np.random.default_rng(width), []
            for _ in range(samples):
                x, means = separated(rng, 500, width)
                dirty, clean = spoiled(rng, x, kind)
                if len(parts := ours(dirty)) == 3:
                    best = GaussianMixture(3, means_init=means, tol=1e-7, random_state=0).fit(clean)
                    oracle = list(zip(best.weights_, best.means_, best.covariances_, strict=True))
                    errors.append([divergence(parts, means), divergence(oracle, means)])
            ratio = np.sqrt(np.divide(*np.sum(errors, axis=0))) if errors else np.nan
            print(f"  {width} columns, {kind:8} {len(errors) / samples:5.0%} {ratio:5.2f}")


def small(samples):
    print("A separate component of 3%, n = 500: kept")
    for width, kind in ((1, "clean"), (1, "codes"), (5, "clean"), (5, "uniform")):
        rng, kept, searched = np.random.default_rng(3), 0, 0
        for _ in range(samples):
            x, means = separated(rng, 500, width, [0.57, 0.4, 0.03])
            x = spoiled(rng, x, kind)[0]
            kept += any(np.linalg.norm(p[1] - means[2]) < 2.5 and p[0] < 0.1 for p in ours(x))
            if width == 1:
                own = np.abs(x[:, 0] - means[2]) < 3
                searched += sf.fit(x[:, 0]).outliers[own].mean() < 0.2
        unnamed = f"; with no family named {searched / samples:.0%}" * (width == 1)
        print(f"  {width} columns, {kind:8} {kept / samples:5.0%}{unnamed}")


def false(samples):
    print("Samples from one family that get a mixture or a point mass, n = 50, 300 and 2,000")
    rng, rates = np.random.default_rng(4), {}
    for name, law in SINGLE_FAMILIES.items():
        sizes = np.resize([50, 300, 2000], samples)
        rates[name] = np.mean(
            [hasattr(sf.fit(law.rvs(size=n, random_state=rng)), "components") for n in sizes]
        )
    print("  " + ", ".join(f"{name} {rate:.0%}" for name, rate in rates.items()))
    print(f"  all {np.mean(list(rates.values())):.1%}")


def speed(_):
    print("Time of GaussianMixture over one to five components, divided by ours")
    for n, width, repeats in ((500, 1, 15), (50_000, 5, 2)):
        rng, times = np.random.default_rng(5), []
        for _ in range(repeats + 1):
            x, row = separated(rng, n, width)[0], []
            for function in (ours, by_bic):
                start = time.perf_counter()
                function(x)
                row.append(time.perf_counter() - start)
            times.append(row)
        own, peer = np.median(times[1:], axis=0)
        print(f"  {n:,} x {width}: {peer / own:.1f} ({1e3 * own:.1f} ms against {1e3 * peer:.1f})")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[2:] or ("accuracy", "small", "false", "speed"):
        globals()[part](int(sys.argv[1]) if sys.argv[1:] else 100)
