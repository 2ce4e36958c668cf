"""What the default does to real rows: long tails, few rows, free tails and few events.

python benchmarks/small_samples.py [--seed 0]
"""

import argparse
import warnings

import numpy as np
from scipy import stats

import steadyfit as sf

TAILS = {"lognormal, σ = 1": stats.lognorm(1), "t, 3 df": stats.t(3)}
# name: (the truth, the family, its options, samples)
FREE_TAILS = {
    "GEV, shape 0.2": (stats.genextreme(-0.2, 100, 35), "gev", {}, 2000),
    "GEV, shape −0.2": (stats.genextreme(0.2, 100, 35), "gev", {}, 2000),
    "shifted Weibull": (stats.weibull_min(2.5, 500, 300), "weibull", {"shift": True}, 200),
    "SciPy's Pearson III": (stats.pearson3(-0.67, 4.756, 0.76), stats.pearson3, {}, 200),
}


def table(*header):
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def long_tails(rng):
    table("Fitted as normal", "n", "Real rows flagged", "With 3% far junk", "Named a long tail")
    for name, law in TAILS.items():
        for n in (50, 200, 1000, 20_000):
            x, junk = law.rvs((min(2000, 2_000_000 // n), n), random_state=rng), round(0.03 * n)
            clean = sf.fit_many(x, "normal")
            dirty = sf.fit_many(np.c_[x, rng.uniform(1e3, 1e4, (len(x), junk))], "normal")
            flagged = clean.outliers.mean(), dirty.outliers[:, :n].mean()
            named = np.mean(clean.status == "long tail")
            row(name, f"{n:,}", *(f"{share:.2%}" for share in flagged), f"{named:.0%}")


def few_rows(rng):
    table("Clean normal samples, n", "With any flag", "That lose a quarter of their rows")
    for n in (8, 10, 20):
        lost = sf.fit_many(rng.normal(size=(50_000, n)), "normal").n_outliers
        row(n, f"{np.mean(lost > 0):.1%}", f"{np.mean(lost >= n / 4):.2%}")


def covers(fits, p, truth):
    limits = [fits[key].quantile(p) for key in fits.keys[np.isfinite(fits.q)][:600]]
    return f"{np.mean([found.low <= truth <= found.high for found in limits]):.1%}"


def free_tails(rng):
    table("Clean samples of 35", "With any flag", "With no fit", "Coverage of the 99% point")
    for name, (law, family, options, count) in FREE_TAILS.items():
        fits = sf.fit_many(law.rvs((count, 35), random_state=rng), family, **options)
        flagged, failed = np.mean(fits.n_outliers > 0), np.isnan(fits.q).mean()
        row(name, f"{flagged:.1%}", f"{failed:.1%}", covers(fits, 0.99, law.ppf(0.99)))


def few_events(rng):
    table("Weibull life test", "With any flag", "Coverage of B10")
    law = stats.weibull_min(2, scale=1000)
    for failures, units in ((4, 8), (5, 100), (10, 30), (20, 40)):
        lives = np.sort(law.rvs((600, units), random_state=rng))
        end = lives[:, [failures - 1]]
        test = sf.Intervals.right_censored(np.minimum(lives, end), lives > end)
        fits = sf.fit_many(test, "weibull")
        flagged = f"{np.mean(fits.n_outliers > 0):.1%}"
        row(f"{failures} failures among {units}", flagged, covers(fits, 0.1, law.ppf(0.1)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    generator = np.random.default_rng(parser.parse_args().seed)
    warnings.simplefilter("ignore", sf.FitWarning)
    for part in (long_tails, few_rows, few_events, free_tails):
        part(generator)
