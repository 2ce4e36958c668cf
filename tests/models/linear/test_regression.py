"""Regression against statsmodels, brute force, published values and the truth."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.random import default_rng as G
from pytest import approx
from scipy import optimize, special, stats

import steadyfit as sf

PLAIN = sf.MLq(1)
BETA = np.array([1.0, 0.5, -0.4])
LOG = sm.families.links.Log()
# name: (the distribution given η and the dispersion, a dispersion, statsmodels' family)
MODELS = {
    "normal": (lambda eta, sd: stats.norm(eta, sd), 0.7, sm.families.Gaussian()),
    "exponential": (lambda eta, _: stats.expon(scale=np.exp(eta)), None, sm.families.Gamma(LOG)),
    "gamma": (lambda eta, a: stats.gamma(a, scale=np.exp(eta) / a), 4.0, sm.families.Gamma(LOG)),
    "poisson": (lambda eta, _: stats.poisson(np.exp(eta)), None, sm.families.Poisson()),
    "negative_binomial": (lambda eta, k: stats.nbinom(k, k / (k + np.exp(eta))), 3.0, None),
    "binomial": (lambda eta, _: stats.bernoulli(special.expit(eta)), None, sm.families.Binomial()),
}
FAMILIES = pytest.mark.parametrize("family", MODELS)


def draw(family, n, seed, junk=0.0):
    """Return y and x. Of the first rows, half have a wild response and half bad leverage."""
    rng, (distribution, dispersion, _) = G(seed), MODELS[family]
    x = rng.normal(size=(n, 2))
    y = distribution(BETA[0] + x @ BETA[1:], dispersion).rvs(random_state=rng).astype(float)
    half = round(junk * n / 2)
    x[: 2 * half if family == "binomial" else half] += [-30, 30]
    y[:half] = np.maximum(y[:half], 1)
    y[half : 2 * half] = 1 if family == "binomial" else 900
    return y, x


def values(result):
    return np.array(list(result.params.values()))


def errors(result):
    return np.array(list(result.se.values()))


@FAMILIES
def test_maximum_likelihood_matches_statsmodels(family):
    y, x = draw(family, 400, 0)
    result, design = sf.regress(y, x, family, method=PLAIN), sm.add_constant(x)
    if family == "negative_binomial":
        peer = sm.NegativeBinomial(y, design).fit(method="newton", disp=False)
        assert values(result) == approx(peer.params[:3], rel=1e-6)
        assert result.dispersion["size"] == approx(1 / peer.params[3], rel=1e-5)
        return
    peer = sm.GLM(y, design, MODELS[family][2]).fit(cov_type="HC0", tol=1e-13)
    assert values(result) == approx(peer.params, rel=1e-6)
    assert errors(result) == approx(peer.bse * np.sqrt(400 / 397), rel=1e-5)
    assert result.predict(x[:5]) == approx(peer.predict(design[:5]), rel=1e-6)
    assert result.residuals == approx(y - peer.fittedvalues, abs=1e-5)


@pytest.mark.parametrize("form", [{}, {"transform": None}, {"corrected": False}])
@FAMILIES
def test_the_fit_maximises_its_objective(family, form):
    y, x = draw(family, 120, 1)
    (distribution, dispersion, _), q, design = MODELS[family], 0.8, sm.add_constant(x)
    corrected = form.get("corrected", True)
    power = (1 - q) / q if corrected else 1 - q
    on_log = family in ("exponential", "gamma") and not form

    def log_density(dist, at):
        if hasattr(dist, "pmf"):
            return dist.logpmf(at)
        return dist.logpdf(at) + (np.log(at) if on_log else 0)

    def loss(theta):
        dist = distribution(design @ theta[:3], np.exp(theta[-1]))
        logs = log_density(dist, y)
        if corrected:
            at, shares = np.arange(150)[:, None], None
            if not hasattr(dist, "pmf"):
                z, step = np.linspace(-7, 7, 57, retstep=True)
                at, shares = dist.ppf(stats.norm.cdf(z)[:, None]), step * stats.norm.pdf(z)[:, None]
            shares = dist.pmf(at) if shares is None else shares
            logs -= np.log((shares * np.exp(power * log_density(dist, at))).sum(0)) / (1 + power)
        return -np.log(np.exp(power * logs).sum())

    start = BETA if dispersion is None else np.r_[BETA, np.log(dispersion)]
    best = optimize.minimize(loss, start, jac="3-point", options={"gtol": 1e-8}).x
    assert values(sf.regress(y, x, family, method=sf.MLq(q, **form))) == approx(best[:3], abs=2e-5)


@pytest.mark.parametrize("n", [600, 40_000])
@FAMILIES
def test_the_default_survives_junk_and_flags_it(family, n):
    result, junk = sf.regress(*draw(family, n, 2, junk=0.1), family), n // 10
    assert (np.abs(values(result) - BETA) < 4 * errors(result)).all()
    assert result.outliers[:junk].all() and result.outliers[junk:].mean() < 0.01
    assert np.median(result.weights[:junk]) < 0.05 < 0.5 < np.median(result.weights)
    assert list(result.dispersion.values()) == approx(
        [MODELS[family][1]] * len(result.dispersion), rel=0.3
    )
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["n_outliers"] >= junk
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize("family", ["normal", "poisson", "gamma"])
def test_the_default_is_the_fit_at_its_q_whatever_the_order_and_coordinates(family):
    y, x = draw(family, 300, 3, junk=0.06)
    result, order = sf.regress(y, x, family), G(0).permutation(300)
    kept = ~result.outliers
    again = sf.regress(y[kept], x[kept], family, method=sf.MLq(result.q))
    assert values(again) == approx(values(result))
    moved = sf.regress(y[order], x[order] * [1e-30, -1e6] + [0, 1e9], family)
    assert moved.fitted[result.weights[order] > 0.01] == approx(
        result.fitted[order][result.weights[order] > 0.01], rel=1e-6
    )
    assert (moved.outliers == result.outliers[order]).all()


def test_a_large_cluster_of_leverage_points():
    rng = G(14)
    x = rng.normal(size=(1000, 3))
    y = 2 + x @ [1, -0.5, 0.25] + rng.normal(size=1000)
    x[:150] += 12
    assert values(sf.regress(y, x)) == approx([2, 1, -0.5, 0.25], abs=0.15)


def test_units_offsets_and_sentinels():
    y, x = draw("normal", 200, 4)
    y[0], y[1], x[2, 0], x[3], y[4], x[5, 1] = 1e300, -np.inf, 1e300, 1e12, np.nan, np.nan
    result = sf.regress(y, x)
    assert (result.n, result.n_missing, result.outliers.nonzero()[0].tolist()) == (
        198,
        2,
        [0, 1, 2, 3],
    )
    assert values(result) == approx(values(sf.regress(y[6:], x[6:], method=PLAIN)), abs=0.03)
    for factor, shift in ((1e-100, 0), (1e100, 0), (0.01, 1e9)):
        scaled = sf.regress(np.r_[y[:2], shift + factor * y[2:]], x)
        assert values(scaled)[1:] / factor == approx(values(result)[1:], rel=1e-3)


def test_the_thread_count_changes_nothing():
    y, x = draw("poisson", 50_000, 5, junk=0.04)
    assert (
        sf.regress(y, x, "poisson", n_jobs=1).params == sf.regress(y, x, "poisson", n_jobs=3).params
    )


# One small sample in a hundred may seem to have a long tail.
@pytest.mark.filterwarnings("ignore:The rows have a longer tail")
@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_intervals_cover(family):
    covered, inside = [], []
    for seed in range(100):
        result, (y, x) = (
            sf.regress(*draw(family, 100, seed, junk=0.06), family),
            draw(family, 20, 999 + seed),
        )
        low, high = np.array(list(result.conf_int().values())).T
        new = result.predict(x, interval="prediction", level=0.9)
        covered, inside = (
            [*covered, (low < BETA) & (high > BETA)],
            [*inside, (new.low <= y) & (y <= new.high)],
        )
    assert 0.91 < np.mean(covered) < 0.99
    assert 0.88 < np.mean(inside) < (0.92 if family == "normal" else 0.98)


def frame(n=300, seed=6):
    rng = G(seed)
    columns = {
        "x": rng.uniform(1, 9, n),
        "g": rng.choice(["a", "b", "c"], n),
        "t": rng.uniform(1, 5, n),
    }
    eta = 0.5 * np.log(columns["x"]) + 0.6 * (columns["g"] == "b") + np.log(columns["t"])
    return pd.DataFrame(columns | {"y": rng.poisson(np.exp(eta))})


def test_formulas_match_statsmodels():
    data = frame()
    peer = sm.GLM.from_formula(
        "y ~ np.log(x) * g", data, family=sm.families.Poisson(), offset=np.log(data.t)
    )
    peer = peer.fit(cov_type="HC0")
    result = sf.regress("y ~ log(x) * g + offset(log(t))", data, "poisson", method=PLAIN)
    expected = {name.replace("np.", ""): value for name, value in peer.params.items()}
    assert result.params == approx(expected, rel=1e-6)
    test, chi2 = result.wald_test(), peer.wald_test_terms(scalar=True).table.statistic
    assert 2 * test.statistic["g"] == approx(chi2["g"] * 294 / 300, rel=1e-5)
    assert (test.df["log(x):g"], result.wald_test(["g", "log(x):g"]).df) == (2, {"g + log(x):g": 4})
    found = result.predict(data[:4], interval="confidence")
    wanted = peer.get_prediction(data[:4], offset=np.log(data.t[:4]))
    assert found.value == approx(wanted.predicted_mean, rel=1e-6)
    assert np.c_[found.low, found.high] == approx(wanted.conf_int(), rel=0.01)


def test_every_way_to_say_it_gives_the_same_fit():
    data = frame().query("g != 'b'").assign(lt=lambda d: np.log(d.t))
    expected = values(sf.regress("y ~ x + offset(lt)", data, "poisson"))

    def same(x):
        return x

    for other in (
        sf.regress("y ~ x", pl.from_pandas(data), "poisson", offset="lt"),
        sf.regress("y ~ same(x)", data.to_dict("list"), "Poisson", offset=data["lt"]),
        sf.regress("y ~ .", data[["x", "y"]].set_index(data.x), "poisson", offset=data["lt"]),
        sf.regress(data.y, data[["x"]], "poisson", offset=data["lt"]),
        sf.regress(sm.add_constant(data.x.to_numpy()), data.y, "poisson", offset=data["lt"]),
    ):
        assert values(other) == approx(expected)


def test_missing_rows_keep_their_places():
    data = frame().astype({"y": float, "g": object})
    data.loc[[2, 5, 7, 9], "y"], data.loc[3, "g"], data.loc[4, "x"] = (
        [np.nan, 500, -1, 2.5],
        None,
        np.nan,
    )
    result = sf.regress("y ~ log(x) + g + offset(log(t))", data, "poisson")
    assert (result.n, result.n_missing, result.outliers.nonzero()[0].tolist()) == (
        297,
        3,
        [5, 7, 9],
    )
    assert np.isnan(result.predict(data)).nonzero()[0].tolist() == [3, 4]
    assert result.weights[[2, 3, 4, 7]].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("most", [8, 60])
def test_binomial_with_trials(most):
    rng = G(7)
    x, trials = rng.normal(size=200), rng.integers(7, most, 200)
    y = rng.binomial(trials, special.expit(x))
    data = {"x": x, "yes": y, "no": trials - y, "m": trials}
    peer = sm.GLM(np.c_[y, trials - y], sm.add_constant(x), sm.families.Binomial()).fit()
    assert values(sf.regress("yes + no ~ x", data, "binomial", method=PLAIN)) == approx(peer.params)
    y[x.argsort()[:8]] = trials[x.argsort()[:8]]
    result = sf.regress("yes ~ x", data, "binomial", trials="m")
    assert (np.abs(values(result) - peer.params) < 2 * peer.bse).all()
    assert result.outliers[x.argsort()[:8]].sum() >= 7
    assert result.predict({"x": [0.0]}, trials=10) == approx(10 * special.expit(values(result)[0]))


def test_labels_as_a_binary_response():
    y, x = draw("binomial", 200, 8)
    data = {"a": x[:, 0], "y": y, "label": np.where(y, "yes", "no"), "flag": y == 1}
    found = [sf.regress(f"{name} ~ a", data, "binomial").params for name in ("y", "label", "flag")]
    assert found[0] == approx(found[1]) and found[0] == approx(found[2])


@pytest.mark.parametrize("n", [200, 60_000])
def test_rare_levels_and_junk_in_a_design_of_factors(n):
    rng = G(9)
    g = np.r_[[0] * 6, [1] * 6, rng.integers(2, 12, n - 12)]
    y = 10.0 * g + rng.normal(size=n)
    y[[0, 6]], y[-n // 10 :] = -500, 777
    result = sf.regress("y ~ C(g)", {"g": g, "y": y})
    assert result.predict({"g": np.arange(12)}) == approx(10 * np.arange(12), abs=2)
    assert result.outliers[[0, 6]].all() and result.se["Intercept"] > 0.3


def test_an_exact_line():
    x = np.arange(25.0)
    y = 3 - 0.5 * x + 80 * np.isin(x, [4, 17])
    with pytest.warns(sf.FitWarning, match="exact fit"):
        result = sf.regress(y, x)
    assert values(result) == approx([3, -0.5], abs=1e-10)
    assert result.outliers.nonzero()[0].tolist() == [4, 17] and "exact fit" in repr(result)


def test_a_coarse_response_is_no_exact_fit():
    g = G(10).integers(2, size=400)
    y = np.round(3 + g + G(11).normal(0, 0.55, 400))
    assert sf.regress(y, g).dispersion["sd"] == approx(0.62, abs=0.1)


def test_overdispersion_is_noticed_and_not_flagged():
    y, x = draw("normal", 500, 12)
    y = stats.nbinom(3, 3 / (3 + np.exp(3 + 0.3 * x[:, 0]))).rvs(random_state=G(13))
    y[:10] = 5000
    with pytest.warns(sf.FitWarning, match="overdispersed.*negative_binomial"):
        result = sf.regress(y, x, "poisson")
    assert result.outliers[:10].all() and result.outliers[10:].sum() < 8
    assert (np.abs(values(result) - [3, 0.3, 0]) < 4 * errors(result)).all()


X = G(29).normal(size=50)
DATA = {
    "y": X + G(1).normal(size=50),
    "x": X,
    "twice": 2 * X,
    "g": ["a", "b"] * 25,
    "five": [5] * 50,
}
ZEROS = {"y": np.tile([0, 0, 3, 4], 10), "g": np.tile(["a", "a", "b", "b"], 10)}


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sf.regress(X > 0.2, X, "binomial"), sf.FitError, "separated by.*x1.*no finite"),
        (lambda: sf.regress(X > 0.2, X, "binomial", method=PLAIN), sf.FitError, "separated"),
        (lambda: sf.regress("y ~ g", ZEROS, "poisson"), sf.FitError, r"separated by.*g\[T.b\]"),
        (lambda: sf.regress("y ~ x + twice", DATA), sf.DataError, r"\(twice\).*combination of x"),
        (lambda: sf.regress(X, np.c_[X**2, X**3, [5] * 50]), sf.DataError, "Column 3.*constant"),
        (lambda: sf.regress(X[:6], G(27).normal(size=(6, 9))), sf.DataError, "6 usable.*10 col"),
        (lambda: sf.regress("five ~ x", DATA), sf.DataError, "are equal"),
        (lambda: sf.regress("y ~ twise", DATA), sf.DataError, "Did you mean 'twice'"),
        (lambda: sf.regress("y ~ log(twise)", DATA), sf.DataError, "Did you mean 'twice'"),
        (lambda: sf.regress("y ~ x +* (", DATA), ValueError, "formula"),
        (lambda: sf.regress("x + y", DATA), ValueError, "has the form"),
        (lambda: sf.regress("g ~ x", DATA), sf.DataError, "text with 2"),
        (lambda: sf.regress("y ~ x", DATA, "poisson"), sf.DataError, "whole numbers"),
        (lambda: sf.regress("y ~ x", DATA, "logistic"), ValueError, "use 'binomial'"),
        (lambda: sf.regress("y ~ x", DATA, trials=3), ValueError, "binomial"),
        (lambda: sf.regress("y ~ x", DATA, method=sf.Hellinger()), TypeError, "MLq"),
        (lambda: sf.regress(X, X[:9]), sf.DataError, "50 rows.*9"),
        (lambda: sf.regress("y ~ g", DATA).predict({"g": ["z"]}), sf.DataError, "not seen.*'z'"),
        (lambda: sf.regress("y ~ x", DATA).predict({"z": [1]}), sf.DataError, "column 'x'"),
        (lambda: sf.regress("y ~ x", DATA, offset=X).predict(DATA), ValueError, "needs offset"),
        (lambda: sf.regress("y ~ C(y)", {"y": np.arange(10**5)}), sf.DataError, "limit is 1,000"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def flagged(result):
    return set((result.outliers.nonzero()[0] + 1).tolist())


def test_the_literatures_outliers(shared_data):
    with pytest.warns(sf.FitWarning, match="They agree with the rest"):
        assert flagged(sf.regress("Y ~ X1 + X2 + X3", shared_data("hbk"))) == set(range(1, 11))
    assert flagged(sf.regress("log.light ~ log.Te", shared_data("starsCYG"))) == {11, 20, 30, 34}
    stack = sf.regress("stack.loss ~ .", shared_data("stackloss"))
    assert flagged(stack) == {1, 3, 4, 21}
    assert set(stack.weights.argsort()[:4] + 1) == {1, 3, 4, 21}


def test_published_glms(shared_data):
    possum = sf.regress("Diversity ~ .", shared_data("possumDiv"), "poisson")
    assert (np.abs(values(possum) - list(possum.mle.values())) < 0.3 * errors(possum)).all()
    leuk = sf.regress("time ~ ag + log(wbc)", shared_data("leuk"), "exponential", method=PLAIN)
    assert values(leuk) == approx([5.8155, 1.0176, -0.3044], abs=1e-4)
    with pytest.warns(sf.FitWarning, match="overdispersed"):
        epilepsy = sf.regress("Ysum ~ Age10 + Base4 * Trt", shared_data("epilepsy"), "poisson")
    assert epilepsy.outliers.sum() <= 5
    # Without rows 4 and 18 the classes are nearly separated, so they must stay.
    vaso = sf.regress("Y ~ log(Volume) + log(Rate)", shared_data("vaso"), "binomial")
    assert values(vaso) == approx([-2.875, 5.179, 4.562], abs=0.01)
    sf.regress("participation ~ log(1 + suppl.income)", shared_data("foodstamp"), "binomial")


@pytest.mark.parametrize("name", ["nist_longley", "nist_norris"])
def test_nist(shared_data, name):
    certified = shared_data("nist_certified").query("dataset == @name").certified_value.to_numpy()
    result = sf.regress("y ~ .", shared_data(name), method=PLAIN)
    assert values(result) == approx(certified[: len(result.params)], rel=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_columns_that_are_mostly_zero_are_no_leverage(seed):
    rng = G(seed)
    x = rng.uniform(0, 10, 400)
    rain = (rng.random(400) < 0.55) * rng.gamma(0.3, 10, 400)
    data = {
        "x": x,
        "rain": rain,
        "y": 2 * x + rng.normal(size=400),
        "v": rain + rng.normal(size=400),
    }
    for formula in ("y ~ bs(x, df=4)", "y ~ bs(x, df=10)", "v ~ rain"):
        result = sf.regress(formula, data)
        assert (np.abs(values(result) - list(result.mle.values())) < errors(result)).all()


def test_unequal_spread_is_not_taken_for_junk():
    h, covered = np.repeat([0, 1], [850, 150]), []
    for seed in range(120):
        y = G(seed).normal(5 * h, 1 + 3 * h)
        y[:20] = 999
        with pytest.warns(sf.FitWarning, match="scatter of the response changes"):
            low, high = sf.regress(y, h).conf_int()["x1"]
        covered.append(low < 5 < high)
    assert np.mean(covered) > 0.88


def test_a_wrong_model_is_not_passed_off_as_junk():
    x = G(0).uniform(0, 10, 1000)
    with pytest.warns(sf.FitWarning, match="longer tail|scatter"):
        sf.regress(np.exp(x / 2) + G(1).normal(size=1000), x)
    with pytest.warns(sf.FitWarning, match="binomial"):
        sf.regress(G(2).random(1000) < 0.1 * x, x)


def test_far_rows_with_modest_residuals_do_not_tilt_the_fit():
    rng = G(3)
    x = rng.normal(size=500)
    y = rng.normal(1 + 0.35 * x)
    x[:15] = rng.normal(10, 1, 15)
    model = sf.regress(y, x)
    clean = sm.OLS(y[15:], sm.add_constant(x[15:])).fit()
    assert list(model.params.values()) == approx(clean.params, abs=0.03)
    assert list(model.se.values()) == approx(clean.bse, rel=0.15)
    assert model.weights[:15].max() < 0.01 and model.contamination == approx(0.03, abs=0.015)


def long_tailed_counts(seed, n, size):
    rng = G(seed)
    x = rng.normal(size=n)
    return rng.poisson(rng.gamma(size, np.exp(1 + 0.5 * x) / size)), x


@pytest.mark.parametrize(("n", "size"), [(300, 0.3), (1000, 0.2), (1000, 0.05), (5000, 0.2)])
def test_a_long_tail_of_counts_is_not_taken_for_junk(n, size):
    for seed in range(6, 10):
        y, x = long_tailed_counts(seed, n, size)
        peer = sm.GLM(y, sm.add_constant(x), sm.families.NegativeBinomial(alpha=1 / size)).fit()
        with pytest.warns(sf.FitWarning, match="overdispersed"):
            poisson = sf.regress(y, x, "poisson")
        plain = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
        for result, clean in ((poisson, plain), (sf.regress(y, x, "negative_binomial"), peer)):
            assert (np.abs(values(result) - clean.params) < 2 * peer.bse).all()
            assert result.outliers.sum() <= 2
        assert (poisson.family, poisson.dispersion) == ("poisson", {})
        assert poisson.overdispersion == approx(1 + np.e / size, rel=0.5)
        assert list(poisson.mle.values()) == approx(plain.params, rel=1e-5)


def test_junk_beyond_a_long_tail_and_a_heap_of_junk_are_still_set_aside():
    y, x = long_tailed_counts(0, 1000, 0.2)
    y[:50] = 5000
    with pytest.warns(sf.FitWarning, match="overdispersed"):
        result = sf.regress(y, x, "poisson")
    assert result.outliers[:50].all() and values(result) == approx([1, 0.5], abs=0.25)
    y = np.r_[G(1).integers(20, 60, 300), G(2).poisson(np.exp(1 + 0.5 * x[300:]))]
    with pytest.warns(sf.FitWarning, match="second population"):
        assert values(sf.regress(y, x, "poisson")) == approx([1, 0.5], abs=0.1)


@pytest.mark.parametrize("far", [300.0, 2000.0])
@pytest.mark.parametrize("method", [None, sf.MLq(1)])
def test_a_zero_whose_mean_underflows_changes_nothing(far, method):
    x = G(0).normal(size=200)
    y = G(1).poisson(G(2).gamma(2, np.exp(1 - 0.8 * x) / 2))
    theirs = sm.NegativeBinomial(y, sm.add_constant(x)).fit(disp=0, gtol=1e-9).params
    ours = sf.regress(np.r_[y, 0], np.r_[x, far], "negative_binomial", method=method)
    assert [*ours.params.values(), 1 / ours.dispersion["size"]] == approx(theirs, rel=1e-3)


def test_mostly_zero_counts_give_their_mean():
    rng = G(1)
    x = rng.normal(size=20_000)
    y = rng.poisson(np.exp(2 + 0.5 * x)) * (rng.random(20_000) < 0.4)
    with pytest.warns(sf.FitWarning, match="overdispersed"):
        result = sf.regress(y, x, "poisson")
    for model in (result, sf.regress(y, x, "negative_binomial")):
        assert (np.abs(values(model) - [2 + np.log(0.4), 0.5]) < 3 * errors(model)).all()


@pytest.mark.filterwarnings("ignore:The scatter of the response changes")
@pytest.mark.filterwarnings("ignore:Rows that were set aside continue")
@pytest.mark.parametrize(("where", "ratio"), [("b", 8), ("b", 4), ("a", 30), ("end", 8)])
def test_a_small_noisy_part_keeps_its_rows(where, ratio):
    g, covered = np.repeat(["a", "b", "c", "d"], [30, 30, 70, 70]), []
    for seed in range(40):
        x, noise = G(seed).uniform(size=200), G(99 + seed).normal(size=200)
        y = (
            x
            + 3 * (g == "b")
            + noise * np.where(x > 0.85 if where == "end" else g == where, ratio, 1)
        )
        y[-5:] = 9999
        limits = sf.regress("y ~ x + g", {"x": x, "g": g, "y": y}).conf_int()
        (low, high), truth = (limits["x"], 1) if where == "end" else (limits["g[T.b]"], 3)
        covered.append(low < truth < high and high - low < 2 * ratio)
    assert np.mean(covered) >= 0.85


def test_junk_that_gathers_in_a_level_is_no_noise():
    a = np.arange(300) < 60
    y = 3 * a + G(0).normal(size=300)
    y[:20] += G(1).uniform(8, 16, 20)
    result = sf.regress(y, a)
    assert result.outliers[:20].sum() >= 19 and result.params["x1"] == approx(3, abs=0.4)


@pytest.mark.parametrize(("noise", "junk"), [(0.6, 0), (0.4, 0), (0.6, 2000)])
def test_firm_weights_do_not_chase_a_rounded_response(noise, junk):
    for seed in range(4):
        x = G(seed).normal(size=20_000)
        y = 0.1 * np.round(0.3 * x + noise * G(9 + seed).normal(size=20_000))
        y[:junk] = 0.7
        peer = sm.OLS(y[junk:], sm.add_constant(x[junk:])).fit()
        assert (np.abs(values(sf.regress(y, x)) - peer.params) < peer.bse).all()


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "binomial"])
def test_rates_are_not_set_aside_as_impossible(family):
    y, x = draw(family, 300, 0)
    with pytest.raises(sf.DataError, match="trials=" if family == "binomial" else "offset="):
        sf.regress(y / np.where(np.arange(300) % 5, 1, 2), x, family)
    y[:2] = 0.5
    assert sf.regress(y, x, family).outliers[:2].all()


@pytest.mark.parametrize(("n", "share"), [(100, 0.2), (100, 0.8), (9000, 0.2)])
def test_classes_coded_1_and_2_are_named(n, share):
    with pytest.raises(sf.DataError, match=r"response is 2\).*as 0 and 1"):
        sf.regress(1 + (G(0).random(n) < share), G(1).normal(size=n), "binomial")


@pytest.mark.filterwarnings("ignore:The fit gives no weight")
@pytest.mark.parametrize("family", ["normal", "gamma", "negative_binomial", "binomial"])
def test_a_code_in_a_predictor_does_not_erase_a_weak_effect(family):
    for seed in range(10):
        rng = G(seed)
        x = rng.normal(50, 10, 400)
        eta = 0.02 * (x - 50)
        y = {
            "normal": rng.normal(eta),
            "gamma": rng.gamma(2, np.exp(eta)),
            "negative_binomial": rng.poisson(rng.gamma(2, 2 * np.exp(eta))),
            "binomial": rng.binomial(1, special.expit(eta)),
        }[family]
        ideal = sf.regress(y[8:], x[8:], family, method=PLAIN)
        x[:8] = 999
        found = sf.regress(y, x, family).params["x1"]
        assert found == approx(ideal.params["x1"], abs=1.5 * ideal.se["x1"])


def test_a_slope_that_rests_on_one_remote_row_is_named():
    x = np.r_[G(0).normal(size=99), 60]
    with pytest.warns(sf.FitWarning, match="rests on them|no weight to 1 row"):
        sf.regress(G(1).normal(x), x)


def test_a_real_tail_among_the_residuals_is_named():
    x = G(0).normal(size=5000)
    with pytest.warns(sf.FitWarning, match="real tail"):
        sf.regress(x + G(1).standard_t(2.5, 5000), x)


def test_rows_whose_labels_have_slipped_are_refused():
    frame = pd.DataFrame(G(0).normal(size=(50, 2)), columns=["x", "y"])
    with pytest.raises(sf.DataError, match="which rows belong together"):
        sf.regress(frame.y.drop(45), frame[["x"]].drop(3))
