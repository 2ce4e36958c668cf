"""The slowest fits of every continuous family: plain, shifted and truncated, clean and with junk.

python benchmarks/slowest_fits.py [--share 0.1] [--seed 0] [name ...]
"""

import argparse
import contextlib
import itertools
import time
import warnings

import numpy as np
from scipy import stats
from scipy.stats._distr_params import distcont

import steadyfit as sf
from steadyfit.families import FAMILIES, FLEXIBLE
from steadyfit.families.resolve import resolve_family

# 4,000 rows are about the most that are searched without a summary.
SIZES, LIMIT, SHOWN = (12, 200, 4000, 5000, 90_000), 2.0, 15
# SciPy draws from some distributions one value at a time, so larger samples interpolate these.
MOST_DRAWS = 2000


def families():
    """Yield each family's name, what `fit` takes for it, a truth, and the shapes to give away."""
    for name, family in (FAMILIES | FLEXIBLE).items():
        if not family.support.discrete:
            yield name, name, stats.beta(2, 6), {}
    for name, shapes in dict(reversed(distcont)).items():
        dist = getattr(stats, name)
        pairs = zip(dist._shape_info(), shapes, strict=True)
        whole = {shape.name: value for shape, value in pairs if shape.integrality}
        yield f"stats.{name}", dist, dist(*shapes), whole


def sample(truth, n, dirty, truncated, rng):
    x = truth.rvs(min(n, MOST_DRAWS), random_state=rng)
    x = np.quantile(x, rng.random(n)) if n > MOST_DRAWS else x
    low, cut, high = np.quantile(x, [0.01, 0.15, 0.99])
    junk = high + (high - low) * rng.uniform(10, 20, max(n // 20, 1) * dirty)
    return (np.r_[x[x >= cut], junk], (cut, None)) if truncated else (np.r_[x, junk], None)


def sweep(names, share, rng):
    both = False, True
    for (name, family, truth, fixed), n, dirty, shift, truncated in itertools.product(
        families(), SIZES, both, both, both
    ):
        if rng.random() > share or (names and name not in names):
            continue
        try:
            resolve_family(family, shift=shift)
        except ValueError:
            continue
        x, window = sample(truth, n, dirty, truncated, rng)
        began = time.process_time()
        with contextlib.suppress(sf.FitError, sf.DataError):
            sf.fit(x, family, fixed=fixed, shift=shift, truncated=window)
        words = itertools.compress(("junk", "shifted", "truncated"), (dirty, shift, truncated))
        yield time.process_time() - began, ", ".join((name, f"n = {n:,}", *words))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--share", type=float, default=1.0, help="of the cases, drawn at random")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", sf.FitWarning)
    found = sorted(sweep(options.names, options.share, np.random.default_rng(options.seed)))
    for seconds, case in found[: -SHOWN - 1 : -1]:
        print(f"{seconds:5.2f} s  {case}")
    print(f"Over {LIMIT:g} s: {sum(seconds > LIMIT for seconds, _ in found)} of {len(found)} fits.")
