"""Regressions on few rows, against R.

python benchmarks/small_regressions.py
"""

import functools
import warnings

import numpy as np
import regression
from timing import duration, seconds, seconds_in_r

import steadyfit as sf

# name: (our family, R's package and call)
PEERS = {
    "normal": ("normal", "robustbase", "lmrob(y ~ ., data)"),
    "poisson": ("poisson", "robustbase", "glmrob(y ~ ., poisson, data)"),
    "binary": ("binomial", "robustbase", "glmrob(y ~ ., binomial, data)"),
    "negative binomial": ("negative_binomial", "MASS", "glm.nb(y ~ ., data)"),
}
# R's clock is too coarse for one fit.
REPEATS = 20

if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    rng, beta = np.random.default_rng(1), np.array([1.0, 0.2, -0.2, 0.2, -0.2])
    print("| Four predictors | Peer | n = 100 | n = 1,000 |\n|---|---|---|---|")
    for name, (family, package, call) in PEERS.items():
        cells = []
        for n in (100, 1000):
            x, y, _ = regression.draw(name, n, beta, 0.025, 0.025, rng)
            columns = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
            peer = seconds_in_r(package, f"for (i in 1:{REPEATS}) {call}", columns) / REPEATS
            ours = min(seconds(functools.partial(sf.regress, y, x, family)) for _ in range(9))
            cells.append(f"{duration(ours)} ({peer / ours:.2g}×)")
        print(f"| {name} | `{call.partition('(')[0]}` |", " | ".join(cells), "|", flush=True)
