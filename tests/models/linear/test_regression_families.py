"""Censored, linked and inflated regressions, against likelihoods written with SciPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import steadyfit as sf

PLAIN = sf.MLq(1)
pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
# name: (the distribution given η and the other parameters, their true values)
LAWS = {
    "weibull": (lambda eta, k: stats.weibull_min(k, scale=np.exp(eta)), [2.0]),
    "lognormal": (lambda eta, sd: stats.lognorm(sd, scale=np.exp(eta)), [0.6]),
    "loglogistic": (lambda eta, k: stats.fisk(k, scale=np.exp(eta)), [3.0]),
    "exponential": (lambda eta: stats.expon(scale=np.exp(eta)), []),
    "gamma": (lambda eta, k: stats.gamma(k, scale=np.exp(eta) / k), [3.0]),
    "inverse_gaussian": (lambda eta, k: stats.invgauss(np.exp(eta) / k, scale=k), [15.0]),
    "normal": (stats.norm, [0.5]),
    "student_t": (lambda eta, scale, df: stats.t(df, eta, scale), [0.5, 3.0]),
    "gumbel": (stats.gumbel_r, [0.5]),
    "gev": (lambda eta, scale, shape: stats.genextreme(-shape, eta, scale), [0.5, 0.2]),
    "beta": (lambda eta, k: stats.beta(k * special.expit(eta), k * special.expit(-eta)), [12.0]),
}


def assert_maximum(log_likelihood, found):
    """One Newton step by differences must not move the estimate. Return the Hessian."""
    found, steps = np.array(found), 1e-4 * np.eye(len(found))

    def gradient(at):
        return np.array([log_likelihood(at + h) - log_likelihood(at - h) for h in steps]) / 2e-4

    hessian = np.array([gradient(found + h) - gradient(found - h) for h in steps]) / 2e-4
    assert np.linalg.eigvalsh(hessian).max() < 0
    move = np.linalg.solve(hessian, gradient(found))
    assert np.abs(move / (1 + np.abs(found))).max() < 5e-5
    return hessian


def lifetimes(n=300, seed=0, family="weibull"):
    rng, (law, truth) = np.random.default_rng(seed), LAWS[family]
    x = rng.normal(size=n)
    life = law(1 + 0.5 * x, *truth).rvs(random_state=rng)
    stop = np.exp(1.6 + rng.normal(0, 0.5, n))
    return {"x": x, "t": np.minimum(life, stop), "e": 1.0 * (life < stop)}


@pytest.mark.parametrize("family", LAWS)
def test_every_kind_of_censoring_maximises_the_likelihood(family):
    rng, (law, truth) = np.random.default_rng(1), LAWS[family]
    x, kind = rng.normal(size=200), np.arange(200) % 5
    given = law(1 + 0.5 * x, *truth)
    y, first, second = given.rvs(random_state=rng), given.ppf(0.3), given.ppf(0.7)
    low = np.where(y < first, -np.inf, np.where(y < second, first, second))
    high = np.where(y < first, first, np.where(y < second, second, np.inf))
    low, high = np.where(kind < 3, y, low), np.where(kind < 3, y, high)
    entry = np.where((kind == 0) & (y > first), first, -np.inf)

    def log_likelihood(p):
        at = law(p[0] + p[1] * x, *p[2:])
        chance = np.where(low == high, at.pdf(y), at.cdf(high) - at.cdf(low))
        return np.log(chance / at.sf(entry)).sum()

    fit = sf.regress(sf.Intervals(low, high), x, family, method=PLAIN, entry=entry)
    found = [*fit.params.values(), *fit.dispersion.values()]
    assert_maximum(log_likelihood, found)
    assert fit.loglik == pytest.approx(log_likelihood(found), abs=1e-5)
    assert fit.censoring[:4] == (
        120,
        (high == np.inf).sum(),
        (low == -np.inf).sum(),
        np.isfinite(high - low).sum() - 120,
    )


@pytest.mark.parametrize("family", ["weibull", "lognormal", "loglogistic", "gamma"])
@pytest.mark.parametrize("factor", [60, 1e-3])
def test_times_in_the_wrong_unit_are_set_aside(family, factor):
    rows = lifetimes(family=family)
    clean = sf.regress("Surv(t, e) ~ x", {k: v[30:] for k, v in rows.items()}, family, method=PLAIN)
    rows["t"][:30] *= factor
    fit = sf.regress("Surv(t, e) ~ x", rows, family)
    assert fit.outliers[:30][rows["e"][:30] == 1].mean() > 0.85 and fit.outliers[30:].sum() < 4
    for name, value in clean.params.items():
        assert fit.params[name] == pytest.approx(value, abs=0.6 * clean.se[name])


def test_firm_weights_stay_consistent_under_censoring_and_late_entry():
    rows = lifetimes(12_000)
    start = np.random.default_rng(5).uniform(0, 2, 12_000)
    rows = {k: v[rows["t"] > start] for k, v in (rows | {"s": start}).items()}
    fit = sf.regress("Surv(s, t, e) ~ x", rows, "weibull", method=sf.MLq(0.7))
    assert [*fit.params.values()] == pytest.approx([1, 0.5], abs=0.025)
    assert fit.dispersion["shape"] == pytest.approx(2, abs=0.08)


def test_survivors_are_not_junk_where_few_fail():
    rng = np.random.default_rng(2)
    x = rng.normal(size=3000)
    life = np.exp(3.2 + 0.4 * x) * rng.weibull(1.5, 3000)
    fit = sf.regress("Surv(t, e) ~ x", {"x": x, "t": np.minimum(life, 1), "e": life < 1}, "weibull")
    assert fit.n_outliers == 0 and fit.df < 50
    assert f"{(life < 1).sum()} failed" in str(fit)


@pytest.mark.parametrize("side", [1, -1])
def test_junk_is_found_where_most_rows_are_censored(side):
    found = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=600)
        logs = 0.5 * x + 0.5 * rng.normal(size=600)
        seen = logs < np.quantile(logs, 0.15)
        logs, junk = np.minimum(logs, np.quantile(logs, 0.15)), np.flatnonzero(seen)[:10]
        logs[junk] += np.log(60)
        censor = sf.Intervals.right_censored if side > 0 else sf.Intervals.left_censored
        fit = sf.regress(censor(np.exp(side * logs), ~seen), x, "lognormal")
        found.append(set(np.flatnonzero(fit.outliers)) == set(junk))
    assert sum(found) >= 5


def test_units_and_order_change_nothing():
    rows = lifetimes()
    rows["t"][:20] *= 60
    fit = sf.regress("Surv(t, e) ~ x", rows, "weibull")
    turned = {"x": rows["x"][::-1] * 7, "t": rows["t"][::-1] * 3600, "e": rows["e"][::-1]}
    other = sf.regress("Surv(t, e) ~ x", turned, "weibull")
    assert (other.outliers[::-1] == fit.outliers).all()
    assert 7 * other.params["x"] == pytest.approx(fit.params["x"], rel=1e-4)
    assert pickle.loads(pickle.dumps(fit)).params == fit.params


def test_dask_gives_the_fit_in_memory():
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame(lifetimes() | {"site": [f"s{k % 17}" for k in range(300)]})
    fits = [
        sf.regress("Surv(t, e) ~ x", rows, "weibull", cluster="site")
        for rows in (frame, dd.from_pandas(frame, npartitions=3))
    ]
    assert fits[1].se == pytest.approx(fits[0].se, rel=1e-4) and fits[1].n_clusters == 17
    assert fits[1].r2 == pytest.approx(fits[0].r2)


@pytest.mark.parametrize(
    ("family", "link", "mean"),
    [
        ("binomial", "probit", special.ndtr),
        ("binomial", "cloglog", lambda eta: -np.expm1(-np.exp(eta))),
        ("binomial", "identity", np.positive),
        ("poisson", "identity", np.positive),
        ("gamma", "inverse", np.reciprocal),
        ("normal", "log", np.exp),
    ],
)
def test_links_maximise_the_likelihood_and_give_the_sandwich(family, link, mean):
    rng = np.random.default_rng(3)
    x, size = rng.uniform(-1, 1, 400), 10 if family == "poisson" else 1
    law = {
        "binomial": lambda mu, _: stats.bernoulli(mu),
        "poisson": lambda mu, _: stats.poisson(mu),
        "gamma": lambda mu, k: stats.gamma(k, scale=mu / k),
        "normal": lambda mu, k: stats.norm(mu, 1 / k),
    }[family]
    y = law(mean(size * (0.5 + 0.25 * x)), 4).rvs(random_state=rng)

    def logs(p):
        at = law(mean(p[0] + p[1] * x), 4)
        return at.logpmf(y) if hasattr(at.dist, "pmf") else at.logpdf(y)

    fit = sf.regress(y, x, family, link=link, method=PLAIN)
    found = np.array([*fit.params.values()])
    bread = np.linalg.inv(assert_maximum(lambda p: logs(p).sum(), found))
    scores = np.array([logs(found + h) - logs(found - h) for h in 1e-5 * np.eye(2)]) / 2e-5
    assert fit.cov == pytest.approx(bread @ scores @ scores.T @ bread * 400 / 398, rel=1e-3)
    limits = fit.predict([[0.3]], interval="confidence")
    assert (
        limits.low < limits.value == pytest.approx(mean(found @ [1, 0.3]))
        and limits.value < limits.high
    )
    y = y.astype(float)
    y[:8] = 7 if family == "binomial" else 900
    assert sf.regress(y, x, family, link=link).params == pytest.approx(fit.params, abs=0.1)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_extra_zeros_maximise_the_likelihood(family):
    rng = np.random.default_rng(4)
    x, z = rng.normal(size=(2, 500))
    law = {
        "poisson": lambda mu: stats.poisson(mu),
        "negative_binomial": lambda mu, k: stats.nbinom(k, k / (k + mu)),
        "gamma": lambda mu, k: stats.gamma(k, scale=mu / k),
    }[family]
    y = law(np.exp(1.5 + 0.4 * x), *[4.0][: family != "poisson"]).rvs(random_state=rng)
    y = y * (rng.random(500) > special.expit(z - 1.0))
    rows = {"x": x, "z": z, "y": y.astype(float)}
    fit = sf.regress("y ~ x", rows, sf.Inflated(family), inflation="~ z", method=PLAIN)

    def log_likelihood(p):
        share, at = special.expit(p[2] + p[3] * z), law(np.exp(p[0] + p[1] * x), *p[4:])
        own = at.pdf(y) if family == "gamma" else at.pmf(y)
        return np.log(share * (y == 0) + (1 - share) * own).sum()

    p = [*fit.params.values(), *fit.dispersion_params["inflation"].values()]
    p += [*fit.dispersion.values()][:-1]
    assert_maximum(log_likelihood, p)
    assert fit.loglik == pytest.approx(log_likelihood(p))
    assert fit.fitted == pytest.approx(np.exp(p[0] + p[1] * x) * special.expit(-p[2] - p[3] * z))
    rows["y"][:25] = 60 * (y[:25] + 5)
    for method in (None, sf.MLq(0.8)):
        robust = sf.regress("y ~ x", rows, sf.Inflated(family), inflation="~ z", method=method)
        assert robust.outliers[:25].all() and robust.outliers[25:].sum() < 4
        assert robust.params == pytest.approx(fit.params, abs=0.06)


def test_a_factor_with_many_levels_is_least_squares():
    rng = np.random.default_rng(6)
    g, x = np.arange(1200) % 120, rng.normal(size=1200)
    y = rng.normal(size=120)[g] + x + rng.normal(size=1200)
    fit = sf.regress("y ~ x + C(g)", {"x": x, "g": g, "y": y}, method=PLAIN)
    design = np.c_[np.ones(1200), x, np.eye(120)[g][:, 1:]]
    inverse = np.linalg.pinv(design)
    assert [*fit.params.values()] == pytest.approx(inverse @ y, abs=1e-8)
    residuals = y - design @ inverse @ y
    variance = (inverse[1] ** 2 @ residuals**2) * 1200 / (1200 - 121)
    assert fit.se["x"] == pytest.approx(np.sqrt(variance), rel=0.01)


def test_ns_spans_the_natural_cubic_splines():
    rng = np.random.default_rng(7)
    x, new = rng.uniform(0, 9, 100), np.array([-3.0, 4.0, 15.0])
    y, knots = np.sin(x) + rng.normal(0, 0.2, 100), np.quantile(x, np.linspace(0, 1, 5))

    def powers(at):
        cubes = (at[:, None] - knots).clip(0) ** 3
        ratios = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.c_[np.ones(len(at)), at, ratios[:, :-1] - ratios[:, -1:]]

    fit = sf.regress("y ~ ns(x, df=4)", {"x": x, "y": y}, method=PLAIN)
    assert fit.predict({"x": new}) == pytest.approx(powers(new) @ np.linalg.lstsq(powers(x), y)[0])


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(t, 0 * e) ~ x", {}, "no events"),
        ("Surv(t, e + 1) ~ x", {}, "must be 1 for a failure .* holds 1, 2"),
        ("Surv(2 * t, t, e) ~ x", {}, "Entry comes after exit"),
        ("Intervals(2 * t, t) ~ x", {}, "runs backwards"),
        ("Surv(t, e) ~ x", {"cluster": np.ones(300)}, "single cluster"),
        ("Surv(t, e) ~ x", {"cluster": "firm"}, "firm"),
        ("Surv(t, e) ~ x", {"link": "probit"}, "weibull link"),
        ("Surv(t, e) ~ x", {"inflation": "~ x"}, "extra zeros"),
        ("Surv(t, e) ~ I((e == 0) & (x > 1))", {}, "no finite estimate for I"),
        ("Surv(np.ceil(t), e) ~ x", {"family": "poisson"}, "continuous family"),
        ("Surv(t, e) ~ x", {"family": sf.Inflated("gamma")}, "no censoring"),
        ("t ~ x", {"family": sf.Inflated("normal")}, "counts or positive amounts"),
        ("t ~ x", {"family": sf.Inflated("gamma", at=1)}, "at=0"),
    ],
)
def test_bad_input_names_its_cause(formula, options, message):
    with pytest.raises((ValueError, sf.FitError), match=message):
        sf.regress(formula, lifetimes(), **{"family": "weibull"} | options)
