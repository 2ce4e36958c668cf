"""The size, power and speed of `location_test`, beside lqrt and the t test.

Run ``python benchmarks/location.py size|overlap|skew|power|speed [samples]``.
"""

import functools
import itertools
import sys
import warnings

import numpy as np
from scipy import stats
from timing import Race, report

import steadyfit as sf

# The share, mean and sd of the junk in a standard normal bulk.
JUNK = {
    "none": (0, 0, 1),
    "10% N(0, 7²)": (0.1, 0, 7),
    "20% N(0, 7²)": (0.2, 0, 7),
    "10% N(4, 1)": (0.1, 4, 1),
    "20% N(10, 1)": (0.2, 10, 1),
}


SEEDS = itertools.count()


def draw(rng, junk, shape):
    share, mean, sd = JUNK[junk]
    return np.where(rng.random(shape) < share, rng.normal(mean, sd, shape), rng.normal(size=shape))


def ours(*samples):
    return sf.location_test(*samples).pvalue


def lqrt_pvalue(x, y=None):
    import lqrt

    if y is None:
        return lqrt.lqrtest_1samp(x, 0, random_state=next(SEEDS)).pvalue
    return lqrt.lqrtest_ind(x, y, equal_var=False, random_state=next(SEEDS)).pvalue


def student(x, y=None):
    return (stats.ttest_1samp(x, 0) if y is None else stats.ttest_ind(x, y, equal_var=False)).pvalue


def rejections(test, groups, junk, n, count, effect=0.0):
    """Return the share of p-values under 0.05; ``effect`` is in clean standard errors."""
    rng = np.random.default_rng([groups, n, list(JUNK).index(junk)])
    cases = draw(rng, junk, (count, groups, n))
    cases[:, 1:] *= 2
    cases[:, 0] -= effect * np.sqrt((1 if groups == 1 else 5) / n)
    return f"{np.mean([test(*case) < 0.05 for case in cases]):.1%}"


def size(count=2000):
    sizes = (10, 20, 50, 500)
    print("| Samples | Junk | " + " | ".join(f"n = {n}" for n in sizes) + " |\n" + "|---" * 6 + "|")
    for groups in (1, 2):
        for junk in JUNK:
            cells = [rejections(ours, groups, junk, n, count) for n in sizes]
            print(f"| {groups} | {junk} | {' | '.join(cells)} |", flush=True)


def overlap(count=300):
    """Print the size where a tenth of the rows are centred only 3 sd from the bulk."""
    rng, sizes = np.random.default_rng(0), (50, 200, 2000)
    samples = [rng.normal(size=(count, n)) + 3 * (rng.random((count, n)) < 0.1) for n in sizes]
    print("| Method | " + " | ".join(f"n = {n:,}" for n in sizes) + " |\n" + "|---" * 4 + "|")
    for tail in ("real", "junk"):
        tests = [[sf.location_test(x, method=sf.MLq(tail=tail)) for x in xs] for xs in samples]
        cells = [f"{np.mean([test.pvalue < 0.05 for test in some]):.0%}" for some in tests]
        print(f'| `MLq(tail="{tail}")` | {" | ".join(cells)} |', flush=True)


def skew(count=1500):
    """Print how often two samples of one skewed distribution are told apart."""
    rng, sizes = np.random.default_rng(0), ((10, 10), (30, 30), (200, 200), (20, 200))
    print("| Data | " + " | ".join(f"{m} and {n}" for m, n in sizes) + " |\n" + "|---" * 5 + "|")
    for law in (rng.exponential, rng.lognormal):
        pvalues = [[ours(law(size=m), law(size=n)) for _ in range(count)] for m, n in sizes]
        cells = [f"{share:.1%}" for share in np.mean(np.less(pvalues, 0.05), axis=1)]
        print(f"| {law.__name__} | {' | '.join(cells)} |", flush=True)


def power(count=200):
    print("| Samples | Junk | n | steadyfit | lqrt | t test |\n" + "|---" * 6 + "|")
    for groups, n in ((1, 15), (1, 50), (2, 30)):
        for junk in ("none", "20% N(0, 7²)", "20% N(10, 1)")[: 4 - groups]:
            cells = [rejections(t, groups, junk, n, count, 3) for t in (ours, lqrt_pvalue, student)]
            print(f"| {groups} | {junk} | {n} | {' | '.join(cells)} |", flush=True)


def speed():
    rng, races = np.random.default_rng(0), []
    for n in (20, 100, 1000, 10_000):
        for groups in (1, 2):
            case = draw(rng, "10% N(0, 7²)", (groups, n))
            calls = (functools.partial(test, *case) for test in (ours, lqrt_pvalue))
            races.append(Race(f"{groups} × {n:,} values", "lqrt", *calls, 20, rounds=4))
    report(races)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    {"size": size, "overlap": overlap, "skew": skew, "power": power, "speed": speed}[sys.argv[1]](
        *map(int, sys.argv[2:])
    )
