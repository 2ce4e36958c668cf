"""Regression: error, coverage, speed and memory, beside R's robustbase and statsmodels.

python benchmarks/regression.py [accuracy [REPLICATES] | speed]

R is Debian's r-cran-robustbase.
"""

import subprocess
import sys
import tempfile
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
from scipy import special
from timing import duration, seconds, seconds_in_r

import steadyfit as sf

BETA = np.array([1.0, 0.5, -0.5])
TRIALS = 10
# name: (steadyfit's family, its options, a draw given η, the same model in R)
MODELS = {
    "normal": ("normal", {}, lambda rng, eta: rng.normal(eta), "lmrob(y ~ a + b, d)"),
    "poisson": (
        "poisson",
        {},
        lambda rng, eta: rng.poisson(np.exp(eta)),
        "glmrob(y ~ a + b, poisson, d, weights.on.x = 'robCov')",
    ),
    "gamma": (
        "gamma",
        {},
        lambda rng, eta: rng.gamma(3, np.exp(eta) / 3),
        "glmrob(y ~ a + b, Gamma(link = 'log'), d, weights.on.x = 'robCov')",
    ),
    "exponential": ("exponential", {}, lambda rng, eta: rng.exponential(np.exp(eta)), None),
    "negative binomial": (
        "negative_binomial",
        {},
        lambda rng, eta: rng.poisson(rng.gamma(3, np.exp(eta) / 3)),
        None,
    ),
    "binomial, 10 trials": (
        "binomial",
        {"trials": TRIALS},
        lambda rng, eta: rng.binomial(TRIALS, special.expit(eta)),
        f"glmrob(cbind(y, {TRIALS} - y) ~ a + b, binomial, d, weights.on.x = 'robCov')",
    ),
    "binary": (
        "binomial",
        {},
        lambda rng, eta: rng.binomial(1, special.expit(eta)),
        "glmrob(y ~ a + b, binomial, d, weights.on.x = 'robCov')",
    ),
}


def draw(name, n, beta, wild, leverage, rng):
    """Return x, y and the number of junk rows, which come first.

    A wild response is 8 to 16 too high (normal), 10 to 30 times too high, or the unlikely extreme
    (binomial). A bad leverage point has its covariates moved by 4 to 8 sd and keeps its response.
    """
    family, options, respond, _ = MODELS[name]
    x = rng.normal(size=(n, len(beta) - 1))
    eta = beta[0] + x @ beta[1:]
    y, wild, moved = respond(rng, eta).astype(float), round(wild * n), round(leverage * n)
    if family == "normal":
        y[:wild] += rng.uniform(8, 16, wild)
    elif family == "binomial":
        y[:wild] = options.get("trials", 1) * (eta[:wild] < 0)
    else:
        y[:wild] = np.ceil((y[:wild] + np.exp(eta[:wild])) * rng.uniform(10, 30, wild))
    x[wild : wild + moved] += np.sign(beta[1:]) * rng.uniform(4, 8, (moved, 1))
    return x, y, wild + moved


def in_r(call, samples):
    """Return R's coefficients for each sample; NaN where it fails."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "samples.csv")
        rows = [np.c_[np.full(len(y), k), x, y] for k, (x, y, _) in enumerate(samples)]
        np.savetxt(path, np.vstack(rows), delimiter=",", header="k,a,b,y", comments="")
        script = (
            f'suppressMessages(library(robustbase)); all <- read.csv("{path}");'
            f"for (d in split(all, all$k)) cat(tryCatch(coef(suppressWarnings({call})),"
            'error = function(e) rep(NaN, 3)), "\\n")'
        )
        done = subprocess.run(["Rscript", "-e", script], check=True, capture_output=True, text=True)
    return np.loadtxt(done.stdout.splitlines())


def accuracy(replicates=500, with_r=1):
    rng = np.random.default_rng(0)
    print("| Family | Error, clean / dirty | R's, clean / dirty | Coverage |\n" + "|---" * 4 + "|")
    for name, (family, options, _, call) in MODELS.items():
        ours, peers, coverage = [], [], []
        for share in (0, 0.03):
            samples = [draw(name, 500, BETA, share, share, rng) for _ in range(replicates)]
            fits = [sf.regress(y, x, family, **options) for x, y, _ in samples]
            plain = [
                sf.regress(y[junk:], x[junk:], family, method=sf.MLq(1), **options)
                for x, y, junk in samples
            ]
            found, ideal = (np.array([[*m.params.values()] for m in ms]) for ms in (fits, plain))
            least = np.mean((ideal - BETA) ** 2)
            ours.append(f"{np.mean((found - BETA) ** 2) / least:.2f}")
            if call and with_r:
                peers.append(f"{np.nanmean((in_r(call, samples) - BETA) ** 2) / least:.2f}")
            low, high = np.array([[*fit.conf_int().values()] for fit in fits]).T
            coverage += np.mean((low < BETA[:, None]) & (BETA[:, None] < high), axis=1).tolist()
        span = f"{min(coverage):.1%} to {max(coverage):.1%}"
        print(f"| {name} | {' / '.join(ours)} | {' / '.join(peers)} | {span} |", flush=True)


def speed():
    import statsmodels.api as sm

    rng, beta = np.random.default_rng(1), np.r_[1.0, np.tile([0.2, -0.2], 5)]

    def best(call, rounds=5):
        return min(seconds(call) for _ in range(rounds))

    print("| Work | Peer | steadyfit | Peer's time | Times faster | Target |\n" + "|---" * 6 + "|")
    for name, peer_name in (("normal", "`RLM`"), ("poisson", "`glmrob`")):
        x, y, _ = draw(name, 100_000, beta, 0.025, 0.025, rng)
        columns = {f"x{j}": column for j, column in enumerate(x.T)} | {"y": y}
        if name == "normal":
            peer = best(lambda x=x, y=y: sm.RLM(y, sm.add_constant(x)).fit().bse, 3)
        else:
            peer = seconds_in_r("robustbase", "glmrob(y ~ ., poisson, data)", columns)
        for form, arguments in (("arrays", (y, x)), ("formula", ("y ~ .", columns))):
            ours = best(lambda name=name, arguments=arguments: sf.regress(*arguments, name))
            times = f"{duration(ours)} | {duration(peer)} | {peer / ours:.3g}"
            print(f"| {name}, n = 1e5, p = 10, {form} | {peer_name} | {times} | 3 |", flush=True)
    print("\n| Family, n = 1e6, p = 10 | Time | Extra memory, in design matrices |\n|---|---|---|")
    for name in ("normal", "poisson"):
        x, y, _ = draw(name, 1_000_000, beta, 0.025, 0.025, rng)
        time = best(lambda x=x, y=y, name=name: sf.regress(y, x, name), 2)
        tracemalloc.start()
        sf.regress(y, x, name)
        print(
            f"| {name} | {duration(time)} | {tracemalloc.get_traced_memory()[1] / x.nbytes:.1f} |"
        )
        tracemalloc.stop()


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    parts = {"accuracy": accuracy, "speed": speed}
    for part in sys.argv[1:2] or parts:
        parts[part](*map(int, sys.argv[2:]))
