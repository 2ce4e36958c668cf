"""One result of each kind that can be saved, and the answers that must survive saving."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

import steadyfit as sf

NEW = np.array([-3.0, 0.5, 4.0, 9.0, 25.0, 9999.0])
NEW_ROWS = {"x": [1.5, 4.0, 3.0], "g": ["b", "a", "c"], "y": [9.0, 13.5, 60.0], "k": [4, 9, 200]}


def results():
    rng = np.random.default_rng(11)
    x, t = np.r_[rng.gamma(4, 2, 117), 9999, 9999, 9999], rng.uniform(1, 5, 120)
    d = pd.DataFrame({"x": t, "g": rng.choice(list("abc"), 120), "k": rng.poisson(2 * t)})
    d["y"] = 5 + 2 * t + rng.normal(size=120) + 90 * (np.arange(120) < 3)
    formula = "y ~ bs(x, df=4) + C(g, contr.sum)"
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", sf.FitWarning)
        return {
            "fit": sf.fit(x, "gamma"),
            "censored": sf.fit(sf.Intervals.right_censored(np.minimum(x, 9), x > 9), "weibull"),
            "counts": sf.fit(rng.binomial(20, 0.3, 80), "binomial", fixed={"n": 20}),
            "scipy": sf.fit(x, stats.rayleigh, method=sf.MLq(0.8, corrected=False)),
            "peaks": sf.fit(10 * rng.pareto(5, 2000), threshold=5),
            "groups": sf.fit_many(x, "lognormal", by=d["g"]),
            "multivariate": sf.fit(d[["x", "y"]], "multivariate_normal"),
            "regression": sf.regress(formula, d, dispersion="~ scale(x)"),
            "poisson_regression": sf.regress("k ~ g + offset(log(x))", d, "poisson"),
            "mixture": sf.fit(
                np.r_[x, 60 + x[:80], np.zeros(30)], sf.Inflated(sf.Mixture("gamma", 2))
            ),
            "inflated_regression": sf.regress(
                "k ~ x", d.assign(k=d.k * (t % 0.3 > 0.1)), sf.Inflated("poisson"), inflation="~ g"
            ),
            "linked_regression": sf.regress(
                "y ~ x",
                d.assign(firm=np.arange(120) % 20),
                "gamma",
                link="identity",
                cluster="firm",
            ),
            "multivariate_mixture": sf.fit(
                d[["x", "y"]].assign(x=t + 20 * (d.g == "a")), sf.Mixture("multivariate_normal", 2)
            ),
            "ranking": sf.compare(x, ["gamma", "normal"]),
            "location_test": sf.location_test(x, mu=8),
        }


def answers(name, result):
    """Return everything as one list of numbers."""
    if name == "location_test":
        return [result.estimate, result.pvalue, *result.conf_int(), *result.conf_int(0.99)]
    result = result.best if name == "ranking" else result
    found = [*result.params.values(), *result.se.values()]
    found += [] if name == "multivariate_mixture" else result.conf_int().values()
    found += result.limits
    if "regression" in name:
        found += [*result.predict(NEW_ROWS, interval="prediction"), result.cov]
        found += [result.is_outlier(NEW_ROWS), result.tail_probability(NEW_ROWS)]
    elif "multivariate" in name:
        found += [result.is_outlier(NEW_ROWS), result.tail_probability(NEW_ROWS)]
    else:
        by = {"by": list("abcabc")} if name == "groups" else {}
        found += [result.is_outlier(NEW, **by), result.tail_probability(NEW, **by), result.aic]
        found += [*result.tail(12)[:4], *result.tail_mean(0.99)[:4], result.quantile(0.99).value]
        if name != "peaks":
            found += [*result.return_level(100)[:4], *result.quantile(0.1, side="lower")[:4]]
            found += [*result.mean()[:4], *result.tolerance_interval()]
    return np.concatenate([np.ravel(part) for part in found]).astype(float).tolist()
