"""Inputs beyond memory, a million groups, and the gain from a second thread.

python benchmarks/large.py [FOLDER]

It writes 1.8 GB to a temporary folder, under FOLDER if one is given.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import duration, seconds

import steadyfit as sf
from steadyfit.numerics.threads import ordered_map

MEASURE = """
import json, resource, time
{setup}
times = []
for _ in range({rounds}):
    start = time.perf_counter()
    {work}
    times.append(time.perf_counter() - start)
print(json.dumps([min(times), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20]))
"""


def measure(setup, work, rounds=5):
    """Return the best time, and the peak memory in GB, of some work in a process of its own."""
    code = MEASURE.format(setup=setup, work=work, rounds=rounds)
    return json.loads(
        subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
    )


def write_parquet(path, millions):
    """Write normal values, of which the first 4% are junk."""
    rng, schema = np.random.default_rng(0), pa.schema([("x", pa.float64())])
    with pq.ParquetWriter(path, schema) as writer:
        for part in range(millions):
            junk = np.arange(10**6) < 0.04 * millions * 10**6 - part * 10**6
            writer.write_table(pa.table({"x": rng.normal(10, 2, 10**6) + 1e4 * junk}))


def streaming(folder):
    print("| Parquet rows | One Polars scan | Fit | In scans | Peak memory |\n" + "|---" * 5 + "|")
    for millions in (20, 200):
        write_parquet(path := Path(folder, f"{millions}.parquet"), millions)
        scan = f"pl.scan_parquet({str(path)!r}).sum().collect(engine='streaming')"
        plain, _ = measure("import polars as pl", scan)
        ours, memory = measure("import steadyfit as sf", f"sf.fit({str(path)!r}, 'normal')")
        times = f"{duration(plain)} | {duration(ours)} | {ours / plain:.1f}"
        print(f"| {millions} million | {times} | {memory:.2f} GB |", flush=True)


def groups():
    setup = (
        "import numpy as np, steadyfit as sf; rng = np.random.default_rng(0);"
        "x = rng.normal(size=20_000_000); x[::25] += 30; by = rng.permutation(len(x)) // 20"
    )
    time, memory = measure(setup, "sf.fit_many(x, 'normal', by=by).outliers", 1)
    print(f"\nA million groups of 20, shuffled, with flags: {duration(time)}, {memory:.2f} GB.\n")


def threads():
    rng = np.random.default_rng(1)
    x = rng.weibull(1.5, 4 * 10**7) * np.where(rng.random(4 * 10**7) < 0.04, 100, 1)
    z, table = rng.normal(size=len(x)) + 30 * (x > 9), rng.normal(size=(10**6, 10))
    y = table.sum(axis=1) + rng.normal(size=10**6) + 30 * (rng.random(10**6) < 0.04)
    works = {
        "`np.sum` in pieces, n = 4e7": lambda jobs: ordered_map(np.sum, np.split(z, 80), jobs),
        "normal, n = 4e7": lambda jobs: sf.fit(z, "normal", n_jobs=jobs),
        "Weibull, n = 4e7": lambda jobs: sf.fit(x, "weibull", n_jobs=jobs),
        "1e5 Weibull groups of 50": lambda jobs: sf.fit_many(
            x[: 5 * 10**6].reshape(-1, 50), "weibull", n_jobs=jobs
        ),
        "regression, n = 1e6, p = 10": lambda jobs: sf.regress(y, table, n_jobs=jobs),
        "covariance, n = 1e6, d = 10": lambda jobs: sf.fit(
            table, "multivariate_normal", n_jobs=jobs
        ),
    }
    print("| Work | One thread | Two | Gain |\n" + "|---" * 4 + "|")
    for name, work in works.items():
        one, two = (min(seconds(lambda: work(jobs)) for _ in range(7)) for jobs in (1, 2))  # noqa: B023
        print(f"| {name} | {duration(one)} | {duration(two)} | {one / two:.2f} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    with tempfile.TemporaryDirectory(dir=sys.argv[1] if sys.argv[1:] else None) as scratch:
        streaming(scratch)
    groups()
    threads()
