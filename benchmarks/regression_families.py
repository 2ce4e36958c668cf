"""Regression on lifetimes, extremes, shares and extra zeros: error, coverage, size and speed.

python benchmarks/regression_families.py [accuracy [SAMPLES [FAMILY ...]] | tests | scatter | speed]
python benchmarks/regression_families.py few [SAMPLES]

The peers are R's survival (Debian's r-cran-survival) and lifelines.
"""

import sys
import warnings

import numpy as np
from scipy import special, stats
from timing import duration, seconds, seconds_in_r

import steadyfit as sf

BETA, N = np.array([1.0, 0.5, -0.5]), 300
PLAIN = sf.MLq(1)
# Where the 10% quantile is predicted.
PLACES = {"a": np.array([-1.0, 0.0, 1.0]), "b": np.array([0.5, 0.0, 0.5])}
# name: (the distribution given η, whether it is censored)
MODELS = {
    "weibull": (lambda eta: stats.weibull_min(2, scale=np.exp(eta)), True),
    "lognormal": (lambda eta: stats.lognorm(0.6, scale=np.exp(eta)), True),
    "loglogistic": (lambda eta: stats.fisk(3, scale=np.exp(eta)), True),
    "gamma": (lambda eta: stats.gamma(3, scale=np.exp(eta) / 3), True),
    "inverse_gaussian": (lambda eta: stats.invgauss(np.exp(eta) / 20, scale=20), True),
    "student_t": (lambda eta: stats.t(5, eta + 10, 0.5), False),
    "gumbel": (lambda eta: stats.gumbel_r(eta + 10, 0.5), False),
    "gev": (lambda eta: stats.genextreme(-0.1, eta + 10, 0.5), False),
    "beta": (lambda eta: stats.beta(20 * special.expit(eta), 20 * special.expit(-eta)), False),
    "inflated poisson": (lambda eta: stats.poisson(np.exp(eta)), False),
    "inflated gamma": (lambda eta: stats.gamma(3, scale=np.exp(eta) / 3), False),
}
EXTRA_ZEROS = 0.25


def draw(name, factor, rng, n=N, beta=BETA):
    """Return rows of which the first tenth are multiplied by ``factor``."""
    law, censored = MODELS[name]
    a, b = rng.normal(size=(2, n))
    eta = beta[0] + beta[1] * a + beta[2] * b
    y, event = law(eta).rvs(random_state=rng).astype(float), np.ones(n)
    if censored:
        # One of four is censored, at a time that owes nothing to its own life.
        stop = law(eta).ppf(rng.random(n) ** (1 / 3))
        y, event = np.minimum(y, stop), 1.0 * (y <= stop)
    if name.startswith("inflated"):
        y *= rng.random(n) > EXTRA_ZEROS
    junk = slice(0, n // 10)
    y[junk] *= factor
    return {"a": a, "b": b, "y": y, "event": event}


def formula(name, terms="a + b"):
    return f"{'Surv(y, event)' if MODELS[name][1] else 'y'} ~ {terms}"


def errors(name, fit):
    """Return the errors of the coefficients and of the quantiles, and which intervals cover."""
    law = MODELS[name][0](BETA[0] + BETA[1] * PLACES["a"] + BETA[2] * PLACES["b"])
    truth, p = BETA + np.eye(3)[0] * 10 * (fit.link == "identity"), 0.1
    low, high = np.array([*fit.conf_int().values()]).T
    covered = [*((low < truth) & (truth < high))]
    if name.startswith("inflated"):
        p = EXTRA_ZEROS + (1 - EXTRA_ZEROS) * p
    found, quantile = fit.predict(PLACES, quantile=p, interval="confidence"), law.ppf(0.1)
    gaps = (
        found.value - quantile
        if fit.link == "identity" or name.startswith("inflated")
        else np.log(found.value / quantile)
    )
    covered.append(found.low[1] <= quantile[1] <= found.high[1])
    return [np.sum(([*fit.params.values()] - truth) ** 2), np.sum(gaps**2), *covered]


def accuracy(replicates=400, *names):
    print("| Family | Clean | 60 times too large | 1,000 times too small | Coverage |")
    print("|---" * 5 + "|")
    for name in names or MODELS:
        rng, cells, coverage, counts = np.random.default_rng(0), [], [], name.endswith("poisson")
        for factor in (1.0, 60.0, 1e-3)[: 3 - counts]:
            ours, ideal = [], []
            for _ in range(int(replicates)):
                rows = draw(name, factor, rng)
                clean = {key: column[N // 10 * (factor != 1) :] for key, column in rows.items()}
                ours.append(errors(name, sf.regress(formula(name), rows, name)))
                ideal.append(errors(name, sf.regress(formula(name), clean, name, method=PLAIN)))
            found, least = np.mean(ours, axis=0), np.mean(ideal, axis=0)
            ratios = np.sqrt(found[:2] / least[:2])[: 2 - counts]
            cells.append(" / ".join(f"{ratio:.2f}" for ratio in ratios))
            coverage += found[2 : 6 - counts].tolist()
        span = f"{min(coverage):.1%} to {max(coverage):.1%}"
        print(f"| {name} | {' | '.join(cells + [''] * counts)} | {span} |", flush=True)


def few_failures(replicates=100):
    """The share of junk that is found in tests that stop at one time, and of real rows lost."""
    print("| Rows | Censored | 60 times too large | 1,000 times too small | Real rows lost |")
    print("|---" * 5 + "|")
    for n, censored in ((300, 0.5), (300, 0.7), (300, 0.85), (1000, 0.85), (1000, 0.95)):
        rng, found = np.random.default_rng(2), {60.0: [], 1e-3: []}
        for name in ("weibull", "lognormal") * (int(replicates) // 2):
            a, b = rng.normal(size=(2, n))
            life = MODELS[name][0](BETA[0] + BETA[1] * a + BETA[2] * b).rvs(random_state=rng)
            stop = np.quantile(life, 1 - censored)
            junk = (life < stop) & (np.cumsum(life < stop) <= (life < stop).sum() / 10)
            for factor, shares in found.items():
                y = np.minimum(life, stop) * np.where(junk, factor, 1.0)
                rows = {"a": a, "b": b, "y": y, "event": life < stop}
                flags = sf.regress(formula(name), rows, name).outliers
                shares.append([flags[junk].mean(), flags[~junk].mean()])
        (large, lost), (small, more) = (np.mean(shares, axis=0) for shares in found.values())
        print(f"| {n:,} | {censored:.0%} | {large:.0%} | {small:.0%} | {max(lost, more):.2%} |")


def tests(replicates=400):
    """How often a term with no effect is found at the 5% level."""
    print("| Family | Wald, clean / dirty | anova, clean / dirty |\n|---|---|---|")
    for name in ("weibull", "lognormal", "gumbel", "inflated poisson"):
        rng, rates = np.random.default_rng(1), []
        for factor in (1.0, 60.0):
            found = []
            for _ in range(int(replicates)):
                rows = draw(name, factor, rng, beta=BETA * [1, 1, 0])
                small, large = (sf.regress(formula(name, t), rows, name) for t in ("a", "a + b"))
                found.append([large.wald_test("b").pvalue["b"], sf.anova(small, large).pvalue[0]])
            rates.append(np.mean(np.less(found, 0.05), axis=0))
        cells = (" / ".join(f"{rate:.1%}" for rate in own) for own in np.transpose(rates))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def scatter(replicates=100):
    """Noise that grows twentyfold, with junk 8 of its own sd out at the quiet end."""
    rng, real, found = np.random.default_rng(2), [], []
    for _ in range(int(replicates)):
        x = np.r_[rng.uniform(0, 0.1, 10), rng.random(490)]
        noise = np.r_[np.full(10, 8.0), rng.normal(size=490)]
        fit = sf.regress("y ~ x", {"x": x, "y": 1 + x + 20**x * noise}, dispersion="~ x")
        real.append(fit.outliers[10:].mean())
        found.append(fit.outliers[:10].mean())
    print(f"Real rows flagged: {np.mean(real):.2%}. Junk found: {np.mean(found):.1%}.")


def speed():
    import lifelines
    import pandas as pd

    rng, n = np.random.default_rng(3), 100_000
    x = rng.normal(size=(5, n))
    scale = np.exp(1 + np.array([0.5, -0.5, 0.2, -0.2, 0.1]) @ x)
    life, stop = (scale * rng.weibull(2, n) * factor for factor in (1, np.sqrt(3)))
    print("| Rows | steadyfit | `survreg` | lifelines | Times faster |\n" + "|---" * 5 + "|")
    for label, factor in (("clean", 1.0), ("5% in the wrong unit", 60.0)):
        time = np.minimum(life, stop) * np.where(np.arange(n) < n // 20, factor, 1.0)
        columns = {f"x{j}": own for j, own in enumerate(x)} | {"t": time, "e": 1.0 * (life < stop)}
        frame = pd.DataFrame(columns)
        ours = min(
            seconds(lambda frame=frame: sf.regress("Surv(t, e) ~ .", frame, "weibull"))
            for _ in range(5)
        )
        peers = (
            seconds_in_r("survival", "survreg(Surv(t, e) ~ ., data)", columns),
            seconds(lambda frame=frame: lifelines.WeibullAFTFitter().fit(frame, "t", "e")),
        )
        ratios = " / ".join(f"{peer / ours:.3g}" for peer in peers)
        print(f"| {label} | {' | '.join(map(duration, (ours, *peers)))} | {ratios} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    parts = {
        "accuracy": accuracy,
        "few": few_failures,
        "tests": tests,
        "scatter": scatter,
        "speed": speed,
    }
    for part in sys.argv[1:2] or parts:
        parts[part](*sys.argv[2:])
