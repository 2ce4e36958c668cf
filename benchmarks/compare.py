"""How well families are ranked, fits are tested and tails are told from junk.

Run ``python benchmarks/compare.py [choice|goodness|tails|speed] [replicates]``.
"""

import functools
import sys
import warnings

import numpy as np
import scenarios
import timing
from scipy import stats

import steadyfit as sf

RIVALS = {
    "lognormal": (stats.lognorm, (0.3, 1.2)),
    "weibull": (stats.weibull_min, (0.8, 2.5)),
    "loglogistic": (stats.fisk, (1.5, 5.0)),
    "gamma": (stats.gamma, (0.6, 4.0)),
}
FAR_JUNK = {
    "3 to 10 × max": lambda true, x, k, rng: x.max() * rng.uniform(3, 10, k),
    "score 6 ± 1": lambda true, x, k, rng: scenarios.at_normal_score(true, rng.normal(6, 1, k)),
    "score 6 to 25": lambda true, x, k, rng: scenarios.at_normal_score(true, rng.uniform(6, 25, k)),
    "sentinels": lambda true, x, k, rng: rng.choice([-9999.0, 0.0, 999999.0], k),
    "× 1e-6": lambda true, x, k, rng: 1e-6 * true.rvs(k, random_state=rng),
}
TESTED = ("normal", "lognormal", "exponential", "gamma", "weibull", "poisson")
SCIPY_NAMES = {
    "normal": "norm",
    "lognormal": "lognorm",
    "exponential": "expon",
    "gamma": "gamma",
    "weibull": "weibull_min",
    "pareto": "pareto",
    "logistic": "logistic",
    "loglogistic": "fisk",
    "genpareto": "genpareto",
    "gev": "genextreme",
}


def by_aic(x):
    """All four have two parameters, so AIC picks the highest of SciPy's likelihoods."""
    losses = {name: law.nnlf(law.fit(x, floc=0), x) for name, (law, _) in RIVALS.items()}
    return min(losses, key=losses.get)


def header(*cells):
    print(f"\n| {' | '.join(cells)} |\n" + "|---" * len(cells) + "|")


def row(label, values):
    print(f"| {label} | {' | '.join(f'{value:.2f}' for value in values)} |", flush=True)


def choice(replicates=60):
    """Print how often the true family wins at n = 500; junk replaces 5% of the rows."""
    header("Truth", "AIC", "clean", "AIC, 475 rows", *FAR_JUNK)
    rng, table = np.random.default_rng(1), []
    for name, (law, shapes) in RIVALS.items():
        for shape in shapes:
            true, wins = law(shape, scale=3.0), []
            for x in true.rvs((replicates, 500), random_state=rng):
                good = x[25:]
                dirty = [np.r_[good, junk(true, good, 25, rng)] for junk in FAR_JUNK.values()]
                ours = [sf.compare(y, list(RIVALS)).best.family for y in (x, *dirty)]
                wins.append(
                    [pick == name for pick in (by_aic(x), ours[0], by_aic(good), *ours[1:])]
                )
            table.append(np.mean(wins, axis=0))
            row(f"{name} {shape}", table[-1])
    mean = np.mean(table, axis=0)
    row("all", mean)
    row("over AIC", np.r_[mean[:2] / mean[0], mean[2:] / mean[2]])


def rejected(samples, family):
    pvalues = []
    for x in samples:
        try:
            pvalues.append(sf.fit(x, family).goodness_of_fit().pvalue)
        except (sf.DataError, sf.FitError):
            continue
    return np.mean(np.array(pvalues) < 0.05)


def goodness(replicates=300):
    """Print how often the test rejects at the 5% level."""
    rng, sizes = np.random.default_rng(2), (20, 100, 1000)
    header("Data", *(f"n = {n}" for n in sizes))
    clean = scenarios.CLEAN
    cases = [
        *((f"{name}, clean", scenarios.truth(name), name, clean, 0) for name in TESTED),
        ("normal, 10% at score 10", stats.norm(), "normal", (0.1, 10, 1), 0),
        ("gamma, 10% at score 6", stats.gamma(0.7), "gamma", (0.1, 6, 1), 0),
        ("poisson, 10% at score 6", stats.poisson(5), "poisson", (0.1, 6, 1), 0),
        ("normal, 1% at score 6", stats.norm(), "normal", (0.01, 6, 1), 0),
        ("normal, 5% at score 4", stats.norm(), "normal", (0.05, 4, 1), 0),
        ("normal, rounded to 0.5 sd", stats.norm(), "normal", clean, 0.5),
        ("gamma, rounded, some to 0", stats.gamma(1.2), "gamma", clean, 0.1),
        ("gamma 4 as normal", stats.gamma(4), "normal", clean, 0),
        ("gamma 2 as lognormal", stats.gamma(2), "lognormal", clean, 0),
        ("the same, 10% at score 10", stats.gamma(2), "lognormal", (0.1, 10, 1), 0),
        ("t on 5 df as normal", stats.t(5), "normal", clean, 0),
        ("negative binomial as poisson", stats.nbinom(10, 2 / 3), "poisson", clean, 0),
    ]
    for label, true, family, scenario, step in cases:
        drawn = (scenarios.draw(true, n, scenario, replicates, rng)[0] for n in sizes)
        row(label, [rejected(step * np.round(x / step) if step else x, family) for x in drawn])


def warned(samples, family):
    return np.mean(sf.fit_many(samples, family).status == "long tail")


def tails(replicates=100):
    """Print how often a fit is said to have a long tail."""
    rng, sizes = np.random.default_rng(3), (50, 200, 1000, 4000)
    header("Data", *(f"n = {n}" for n in sizes))
    for label, true, family in (
        ("Pareto 1.3 as lognormal", stats.pareto(1.3), "lognormal"),
        ("Lomax 1.5 as exponential", stats.lomax(1.5), "exponential"),
        ("lognormal 1 as normal", stats.lognorm(1), "normal"),
        ("log-logistic 2 as Weibull", stats.fisk(2), "weibull"),
        ("t on 2 df as normal", stats.t(2), "normal"),
    ):
        row(
            label,
            [warned(1.0 * true.rvs((replicates, n), random_state=rng), family) for n in sizes],
        )
    for scenario in (scenarios.CLEAN, *scenarios.DIRTY):
        rates = [
            [
                warned(
                    scenarios.draw(scenarios.truth(name), n, scenario, replicates // 4, rng)[0],
                    name,
                )
                for name in TESTED
            ]
            for n in sizes
        ]
        row("{:.0%} junk at score {:g} ± {:g}".format(*scenario), np.mean(rates, axis=1))


def speed(rounds=5):
    from fitter import Fitter

    rng, n, races = np.random.default_rng(4), 10_000, []

    def peer(x):
        return Fitter(x, distributions=list(SCIPY_NAMES.values())).fit()

    for true in (stats.gamma(2.0, scale=3.0), stats.lognorm(1.0), stats.norm(10, 2)):
        clean = true.rvs(n, random_state=rng)
        dirty = np.r_[clean[n // 20 :], clean.max() * rng.uniform(3, 10, n // 20)]
        for label, x in (("clean", clean), ("5% junk", dirty)):
            work = f"Rank ten families, n = 1e4, {true.dist.name}, {label}"
            ours = functools.partial(sf.compare, x, list(SCIPY_NAMES))
            races.append(
                timing.Race(work, "fitter", ours, functools.partial(peer, x), 3, rounds=rounds)
            )
    timing.report(races)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sf.FitWarning)
    parts = {part.__name__: part for part in (choice, goodness, tails, speed)}
    for name in sys.argv[1:2] or parts:
        parts[name](*map(int, sys.argv[2:]))
