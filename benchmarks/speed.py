"""The speed of the default fit on data with 4% junk, as ratios against peers.

python benchmarks/speed.py
"""

import contextlib
import os
import tempfile
import tracemalloc
import warnings

import numpy as np
import scenarios
from scipy import stats
from statsmodels.robust.scale import Huber
from timing import Race, in_new_process, report

import steadyfit as sf

rng = np.random.default_rng(0)
LOOPED = 300  # Loops over groups are timed on this many and scaled up.


def dirty(family, n, groups=None):
    samples, _ = scenarios.draw(scenarios.truth(family), n, (0.04, 10, 1), groups or 1, rng)
    samples = rng.permuted(samples, axis=1)
    return samples if groups else samples[0]


def huber(sample):
    with contextlib.suppress(ValueError):
        Huber()(sample)


def weibull_mle(sample):
    stats.weibull_min.fit(sample, floc=0)


def single(family, n, peer_name, peer, target, rounds=5):
    samples = dirty(family, n, 20 if n < 1000 else 1)
    return Race(
        f"{family}, n = {n:,}" + " (20 samples)" * (len(samples) > 1),
        peer_name,
        lambda: [sf.fit(x, family) for x in samples],
        lambda: [peer(x) for x in samples],
        target,
        rounds=rounds,
    )


def grouped(family, peer_name, peer, target):
    samples = dirty(family, 50, 100_000)
    return Race(
        f"100,000 {family} groups of 50",
        f"a loop of {peer_name}",
        lambda: sf.fit_many(samples, family),
        lambda: [peer(x) for x in samples[:LOOPED]],
        target,
        peer_scale=len(samples) / LOOPED,
        rounds=3,
    )


def races(scratch):
    yield single("normal", 10**7, "`norm.fit`", stats.norm.fit, 1, rounds=15)
    yield single("weibull", 10**6, "`weibull_min.fit`", weibull_mle, 20, rounds=2)
    yield single("weibull", 100, "`weibull_min.fit`", weibull_mle, 2, rounds=15)
    yield grouped("normal", "`Huber`", huber, 25)
    yield grouped("weibull", "`weibull_min.fit`", weibull_mle, 100)
    first_fit = "import steadyfit as sf; repr(sf.fit(sf.datasets.newcomb(), 'normal'))"

    def empty_cache():
        return os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=scratch)}

    ours, peer = in_new_process(first_fit, empty_cache), in_new_process("import scipy.stats")
    yield Race("new process, empty cache, one small fit", "`import scipy.stats`", ours, peer, 1)


def extra_memory():
    x = dirty("normal", 10**7)
    tracemalloc.start()
    sf.fit(x, "normal")
    return tracemalloc.get_traced_memory()[1] / x.nbytes


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    warnings.simplefilter("ignore", RuntimeWarning)  # The peers overflow on junk.
    with tempfile.TemporaryDirectory() as folder:
        report(races(folder))
    print(f"\nExtra memory at n = 10,000,000: {extra_memory():.2f} times the input.")
