"""Every continuous SciPy distribution, clean and with 5% far junk; then speed against SciPy.

python benchmarks/scipy_families.py [--hellinger] [--seed N] [--speed] [name ...]
"""

import argparse
import time
import warnings

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont
from timing import Race, report

import steadyfit as sf
from steadyfit.families.resolve import resolve_family

N, JUNK, CLOSE = 2000, 100, 0.03
PROBABILITIES = np.linspace(0.005, 0.995, 67)


def samples(truth, rng):
    """Return a clean sample, and one whose junk lies 10 to 20 ranges above the bulk."""
    clean = truth.rvs(N, random_state=rng)
    low, high = np.quantile(clean, [0.01, 0.99])
    return clean, np.r_[clean[JUNK:], high + (high - low) * rng.uniform(10, 20, JUNK)]


def outcome(x, clean, truth, method):
    """Return the greatest error of the CDF, and what the fit said."""
    # Only shapes that must be whole numbers are given away.
    shapes = zip(truth.dist._shape_info(), truth.args, strict=True)
    fixed = {shape.name: value for shape, value in shapes if shape.integrality}
    try:
        fit = sf.fit(x, truth.dist, method=method, fixed=fixed)
    except (sf.FitError, sf.DataError) as error:
        return np.inf, str(error)
    points = np.quantile(clean, PROBABILITIES)
    return np.abs(fit.dist.cdf(points) - truth.cdf(points)).max(), " ".join(fit.notes)


def accuracy(names, method, seed):
    # SciPy's own test parameters; the first set, where it lists several.
    cases = {name: shapes for name, shapes in reversed(distcont) if not names or name in names}
    close, silent = np.zeros(2, dtype=int), 0
    for name, shapes in sorted(cases.items()):
        truth = getattr(stats, name)(*shapes)
        try:
            resolve_family(truth.dist)
        except ValueError as error:
            print(f"{name}: refused: {error}")
            continue
        both = samples(truth, np.random.default_rng([seed, *name.encode()]))
        for kind, (label, x) in enumerate(zip(("clean", "junk"), both, strict=True)):
            began = time.process_time()
            error, said = outcome(x, both[0], truth, method)
            seconds = time.process_time() - began
            close[kind] += error <= CLOSE
            silent += not (error <= CLOSE or said)
            if names or not error <= CLOSE or seconds > 3:
                print(f"{name}, {label}: {error:.3f} in {seconds:.1f} s. {said:.110}", flush=True)
    print(f"Within {CLOSE} of {len(cases)}: {close[0]} clean, {close[1]} with junk.")
    print(f"Further off with no error or note: {silent}.")


def races():
    for truth in (stats.burr12(3, 2), stats.johnsonsu(1, 2), stats.nakagami(2), stats.skewnorm(4)):
        x, dist = truth.rvs(100_000, random_state=1), truth.dist
        yield Race(
            f"{dist.name}, n = 100,000",
            "its own fit",
            lambda x=x, dist=dist: sf.fit(x, dist),
            lambda x=x, dist=dist: dist.fit(x),
            target=1 / 3,
            rounds=2,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--hellinger", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore", sf.FitWarning)
    if options.speed:
        report(races())
    else:
        accuracy(options.names, sf.Hellinger() if options.hellinger else None, options.seed)
