"""Accuracy and speed of the multivariate normal fit.

Usage: python benchmarks/multivariate.py [accuracy|coverage|speed] [replications]
"""

import sys
import tracemalloc
import warnings

import numpy as np
from sklearn.covariance import MinCovDet
from timing import duration, seconds, seconds_in_r

import steadyfit as sf

# The spread of each kind of cluster, in standard deviations of the bulk.
CLUSTERS = {"clean": None, "unit cluster": 1.0, "tight cluster": 0.1, "point cluster": 0.0}


def draw(rng, n, d, spread=None, share=0.2, distance=15.0):
    """Return rows, how many come first as junk, and the bulk's mean and covariance.

    The truth is strongly correlated, and the cluster lies in a random direction.
    """
    z, junk = rng.normal(size=(n, d)), 0 if spread is None else round(share * n)
    if junk:
        direction = rng.normal(size=d)
        z[:junk] = spread * z[:junk] + distance * direction / np.linalg.norm(direction)
    mixing, mean = rng.normal(size=(d, d)), rng.normal(size=d)
    return z @ mixing.T + mean, junk, mean, mixing @ mixing.T


def divergence(mean, cov, true_mean, true_cov):
    """Return the Kullback–Leibler divergence of the fit from the truth."""
    ratio, gap = np.linalg.solve(cov, true_cov), mean - true_mean
    spread = np.trace(ratio) - len(mean) - np.linalg.slogdet(ratio)[1]
    return (spread + gap @ np.linalg.solve(cov, gap)) / 2


def fit(x):
    return sf.fit(x, "multivariate_normal")


def min_cov_det(x):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each singular subset of a point cluster.
        return MinCovDet(random_state=0).fit(x)


def accuracy(replications=100):
    print("| Columns | Data | steadyfit | MinCovDet | Target |\n" + "|---" * 5 + "|")
    for d in (2, 5, 20):
        for name, spread in CLUSTERS.items():
            rng, errors = np.random.default_rng(d), []
            for index in range(replications):
                x, junk, *truth = draw(rng, 30 * d, d, spread)
                # The peer is slow, so it gets every fifth sample.
                peer = None if index % 5 else min_cov_det(x)
                errors.append(
                    [
                        divergence(x[junk:].mean(axis=0), np.cov(x[junk:].T, ddof=0), *truth),
                        divergence(*fit(x).params.values(), *truth),
                        divergence(peer.location_, peer.covariance_, *truth) if peer else np.nan,
                    ]
                )
            best, ours, peer = np.transpose(errors)
            ratios = f"{ours.sum() / best.sum():.2f} | {peer[::5].sum() / best[::5].sum():.3g}"
            print(f"| {d} | {name} | {ratios} | {1.15 if spread is None else 1.5} |", flush=True)


def coverage(replications=300):
    print(
        "| Columns | Rows | Data | Means | Variances | Covariances | Junk flagged | False flags |"
    )
    print("|---" * 8 + "|")
    for d, n in ((2, 60), (5, 150), (20, 600), (5, 25), (20, 100)):
        for name in ("clean", "unit cluster"):
            rng, found = np.random.default_rng(n), []
            for _ in range(replications):
                x, junk, *truth = draw(rng, n, d, CLUSTERS[name])
                result = fit(x)
                means, cov = (
                    (low < true) & (true < high)
                    for true, (low, high) in zip(truth, result.conf_int().values(), strict=True)
                )
                flags = result.outliers
                covered = means.mean(), cov.diagonal().mean(), cov[np.triu_indices(d, 1)].mean()
                false = flags[junk:].sum() / max(flags.sum(), 1)
                found.append([*covered, flags[:junk].sum() / max(junk, 1), false])
            cells = " | ".join(f"{share:.1%}" for share in np.mean(found, axis=0))
            print(f"| {d} | {n} | {name} | {cells} |", flush=True)


def speed(rounds=5):
    def best(call, x):
        return min(seconds(lambda: call(x)) for _ in range(rounds))

    def in_full(x):
        result = fit(x)
        return result.outliers, result.se

    print("| Rows | Columns | Fit | With flags and errors | Peak memory / input | Peer |")
    print("|---" * 6 + "|")
    for n, d in ((100, 3), (100_000, 10), (1_000_000, 10)):
        x = draw(np.random.default_rng(0), n, d, 1.0, 0.05)[0]
        in_full(x)
        tracemalloc.start()
        in_full(x)
        memory = f"{tracemalloc.get_traced_memory()[1] / x.nbytes:.1f}" if n > 100 else ""
        tracemalloc.stop()
        peer = ""
        if n == 100:
            peer = f"MinCovDet {duration(best(min_cov_det, x))}"
        elif n == 100_000:
            columns = {f"x{index}": column for index, column in enumerate(x.T)}
            peer = f"covMcd {duration(seconds_in_r('robustbase', 'covMcd(data)', columns))}"
        times = f"{duration(best(fit, x))} | {duration(best(in_full, x))}"
        print(f"| {n:,} | {d} | {times} | {memory} | {peer} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    parts = {part.__name__: part for part in (accuracy, coverage, speed)}
    for name in sys.argv[1:2] or parts:
        parts[name](*map(int, sys.argv[2:]))
