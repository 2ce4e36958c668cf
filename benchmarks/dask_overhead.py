"""Time each entry point on a Dask collection beside the same fit in memory.

Run: python benchmarks/dask_overhead.py [threads|cluster]
"""

import contextlib
import sys
import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client, LocalCluster, wait

import steadyfit as sf

PARTITIONS = 8


def cases():
    rng, n = np.random.default_rng(0), 2_000_000
    x = rng.gamma(4.0, 2.0, 10 * n)
    x[: n // 2] += 200
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "y"])
    frame["y"] += frame["a"] + 30 * (np.arange(n) < n // 20)
    frame["site"] = pd.Categorical.from_codes(rng.integers(0, 5, n), list("vwxyz"))
    frame["k"] = rng.integers(0, 10_000, n)
    yield "fit, 2e7", x, lambda x: sf.fit(x, "gamma")
    yield "compare, 2e6", x[::10].copy(), lambda x: sf.compare(x, ["normal", "gamma", "weibull"])
    rows = frame["y"].to_numpy().reshape(-1, 200)
    yield "fit_many, 1e4 × 200", rows, lambda x: sf.fit_many(x, "normal").n_outliers
    yield (
        "fit_many by, 2e6",
        frame[["k", "y"]],
        lambda x: sf.fit_many(x, "normal", by="k").n_outliers,
    )
    yield (
        "multivariate, 2e6 × 3",
        frame[["a", "b", "y"]],
        lambda x: sf.fit(x, "multivariate_normal"),
    )
    table = frame[["a", "b", "y"]].to_numpy()
    yield "regress arrays, 2e6", table, lambda x: sf.regress(x[:, 2], x[:, :2])
    yield "regress formula, 2e6", frame, lambda x: sf.regress("y ~ a + b + site", x)


def best_time(fit, data):
    times = []
    for _ in range(2):
        start = time.perf_counter()
        fit(data)
        times.append(time.perf_counter() - start)
    return min(times)


def main(scheduler):
    with contextlib.ExitStack() as stack:
        if scheduler == "cluster":
            options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            cluster = stack.enter_context(
                LocalCluster(n_workers=2, threads_per_worker=1, **options)
            )
            stack.enter_context(Client(cluster))
            stack.enter_context(
                dask.config.set({"distributed.admin.large-graph-warning-threshold": "1GB"})
            )
        for name, data, fit in cases():
            if isinstance(data, pd.DataFrame):
                lazy = dd.from_pandas(data, npartitions=PARTITIONS).persist()
            else:
                lazy = da.from_array(data, (len(data) // PARTITIONS, -1)[: data.ndim]).persist()
            if scheduler == "cluster":
                wait(lazy)
            ours, plain = best_time(fit, lazy), best_time(fit, data)
            print(f"{name:24} memory {plain:5.2f} s   Dask {ours:5.2f} s   {ours / plain:4.1f}×")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "threads")
