"""Frequency tables, censoring, truncation and rounding."""

import pickle

import numpy as np
import oracles
import pytest
from numpy.random import default_rng as G
from pytest import approx
from scipy import stats

import steadyfit as sf

PLAIN = sf.MLq(1)
SOME = ["normal", "lognormal", "exponential", "gamma", "weibull", "gev", "beta"]


def values(result):
    return tuple(result.params.values())


def assert_near_truth(result, name):
    for parameter, value in oracles.truth(name).items():
        assert result.params[parameter] == approx(value, abs=4 * result.se[parameter])


def censored_sample(name, n, seed, junk=0.0):
    """Return (low, high): a third of the rows right-censored at random, some left, some binned."""
    rng, dist = G(seed), oracles.frozen(name)
    x = oracles.sample(name, n, seed + 1, junk)
    cut, kind = dist.ppf(rng.uniform(0.05, 0.95, n)), rng.integers(4, size=n)
    kind[: round(junk * n)] = 3
    low, high, (a, b) = x.copy(), x.copy(), dist.ppf([0.3, 0.6])
    right, left, between = (kind < 2) & (x > cut), (kind == 2) & (x < cut), (a < x) & (x < b)
    low[right], high[right] = cut[right], np.inf
    low[left], high[left] = -np.inf, cut[left]
    low[between & (kind == 3)], high[between & (kind == 3)] = a, b
    return low, high


@pytest.mark.parametrize("method", [None, sf.MLq(0.8), sf.Hellinger()])
@pytest.mark.parametrize(("name", "digits"), [("gamma", 1), ("poisson", 0), ("normal", 0)])
def test_counts_equal_the_repeated_rows(name, digits, method):
    x = np.r_[oracles.sample(name, 900, 0, junk=0.04).round(digits), np.nan, np.nan]
    distinct, counts = np.unique(x, return_counts=True)
    table = sf.fit(np.r_[distinct, 1e9], name, counts=np.r_[counts, 0], method=method)
    rows = sf.fit(x, name, method=method)
    assert values(table) == approx(values(rows), rel=1e-7)
    assert table.se == approx(rows.se, rel=1e-5)
    assert table.quantile(0.9) == approx(rows.quantile(0.9), rel=1e-5)
    assert table.tail(6) == approx(rows.tail(6), rel=1e-5)
    for key in ("n", "n_missing", "n_outliers", "contamination"):
        assert table.to_dict()[key] == approx(rows.to_dict()[key], rel=1e-5)
    assert (np.repeat(table.outliers[:-1], counts) == rows.outliers[np.argsort(x)]).all()


def test_counts_can_be_huge():
    k = np.arange(40)
    counts = np.round(1e12 * stats.poisson.pmf(k, 5))
    assert sf.fit(k, "poisson", counts=counts).params["mean"] == approx(5, rel=1e-7)


@pytest.mark.parametrize("name", SOME)
def test_censored_likelihood_matches_brute_force(name):
    low, high = censored_sample(name, 150, 0)
    exact = low == high

    def likelihood(params):
        dist = oracles.frozen(name, params)
        spans = dist.cdf(high[~exact]) - dist.cdf(low[~exact])
        return dist.logpdf(low[exact]).sum() + np.log(spans).sum()

    result = sf.fit(sf.Intervals(low, high), name, method=PLAIN)
    assert result.params == approx(oracles.maximise(likelihood, oracles.truth(name)), rel=2e-5)


def test_scipys_censored_data():
    low, high = censored_sample("weibull", 200, 1)
    data = stats.CensoredData.interval_censored(low, high)
    shape, _, scale = stats.weibull_min.fit(data, floc=0)
    assert values(sf.fit(data, "weibull", method=PLAIN)) == approx((shape, scale), rel=1e-3)
    assert values(sf.fit(data, "weibull")) == approx(
        values(sf.fit(sf.Intervals(low, high), "weibull"))
    )


def test_fitdistrplus_values(shared_data):
    salinity, beef = shared_data("salinity"), shared_data("groundbeef").iloc[:, 0]
    result = sf.fit(sf.Intervals(salinity.left, salinity.right), "lognormal", method=PLAIN)
    assert values(result) == approx((3.3854, 0.4961), abs=1e-4)
    assert values(sf.fit(beef, "weibull", method=PLAIN)) == approx((2.1859, 83.348), rel=2e-4)
    assert sf.fit(beef, "gamma", method=PLAIN).params["shape"] == approx(4.008, abs=1e-3)


@pytest.mark.parametrize("method", [None, sf.MLq(0.7), sf.MLq(0.7, transform=None)])
@pytest.mark.parametrize("name", ["normal", "gamma", "weibull"])
def test_censored_fits_are_consistent_and_robust(name, method):
    result = sf.fit(sf.Intervals(*censored_sample(name, 4000, 2, junk=0.05)), name, method=method)
    assert_near_truth(result, name)
    assert result.outliers[:200].all() and result.outliers[200:].sum() < 10
    assert result.weights[:200].max() < 0.01


@pytest.mark.parametrize("observed", [0.15, 0.6])
@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_a_life_test_with_junk_has_honest_intervals(observed):
    dist = oracles.frozen("weibull")
    x, end = dist.rvs((200, 200), random_state=G(3)), dist.ppf(observed)
    censored, x = x > end, np.minimum(x, end)
    x[:, :4], censored[:, :4] = [9999, 9999, 1e-9, 1e-9], [False, True, False, False]
    fits = sf.fit_many(sf.Intervals.right_censored(x, censored), "weibull")
    for true, (low, high) in zip((1.5, 3.0), fits.conf_int().values(), strict=True):
        assert 0.9 <= np.mean((low < true) & (true < high)) < 0.995
    assert fits.outliers[:, :2].all()
    single = sf.fit(sf.Intervals.right_censored(x[7], censored[7]), "weibull")
    assert fits[7].params == approx(single.params, rel=1e-6)
    assert (fits.outliers[7] == single.outliers).all()


def test_the_censored_sandwich_agrees_with_the_bootstrap():
    x = oracles.sample("lognormal", 1500, 4)
    data = sf.Intervals.left_censored(np.maximum(x, 3.0), x < 3.0)
    result = sf.fit(data, "lognormal", method=sf.MLq(0.6))
    assert result.bootstrap(600).se == approx(result.se, rel=0.1)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_censored_counts():
    x = G(5).poisson(3, 500).astype(float)
    high = np.where(x >= 5, np.inf, x)

    def likelihood(params):
        dist = stats.poisson(params["mean"])
        return np.where(x >= 5, dist.logsf(4), dist.logpmf(x)).sum()

    result = sf.fit(sf.Intervals(np.minimum(x, 5), high), "poisson", method=PLAIN)
    assert result.params == approx(oracles.maximise(likelihood, {"mean": 3.0}), rel=1e-6)


def truncated_sample(name, n, window=(0.25, 0.999)):
    dist, x = oracles.frozen(name), oracles.sample(name, n, 6)
    low, high = dist.ppf(window)
    return x[(x >= low) & (x <= high)], low, high


@pytest.mark.parametrize("corrected", [True, False])
@pytest.mark.parametrize("name", [*SOME, "poisson", "negative_binomial"])
def test_truncated_likelihood_matches_brute_force(name, corrected):
    x, low, high = truncated_sample(name, 600)

    def likelihood(params):
        dist = oracles.frozen(name, params)
        mass = dist.cdf(high) - dist.cdf(low - oracles.is_discrete(dist))
        return oracles.log_density(dist, x).sum() - len(x) * np.log(mass)

    result = sf.fit(x, name, method=sf.MLq(1, corrected=corrected), truncated=(low, high))
    assert result.params == approx(oracles.maximise(likelihood, oracles.truth(name)), rel=1e-4)


@pytest.mark.parametrize("method", [None, sf.MLq(0.7), sf.Hellinger()])
@pytest.mark.parametrize("name", ["normal", "weibull", "gamma", "poisson"])
def test_truncated_fits_are_consistent_and_robust(name, method):
    x, low, _ = truncated_sample(name, 30_000, (0.3, 1))
    x[:1000], x[1000] = 400, low - 1
    result = sf.fit(x, name, method=method, truncated=(low, None))
    assert_near_truth(result, name)
    assert result.outliers[:1001].all() and result.outliers[1001:].mean() < 0.003
    whole = oracles.frozen(name, result.params)
    assert result.quantile(0.1).value == approx(whole.ppf(0.1))
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_truncation_with_censoring():
    x, low, _ = truncated_sample("weibull", 4000, (0.2, 1))
    data = sf.Intervals.right_censored(np.minimum(x, 5), x > 5)
    assert_near_truth(sf.fit(data, "weibull", truncated=(low, None)), "weibull")


def test_binned_data_as_intervals():
    x = 0.25 + 0.5 * np.floor(1.8 * G(3).weibull(1.3, 5000) / 0.5)
    for data, resolution in ((x, 0.5), (sf.Intervals(x - 0.25, x + 0.25), None)):
        result = sf.fit(data, "weibull", method=PLAIN, resolution=resolution)
        assert values(result) == approx((1.301, 1.788), abs=1e-3)


@pytest.mark.parametrize("method", [None, sf.MLq(0.7), sf.Hellinger()])
@pytest.mark.parametrize(("name", "step"), [("normal", 3), ("weibull", 1.5), ("exponential", 1)])
def test_a_declared_resolution_is_consistent_and_robust(name, step, method):
    x = step * np.round(oracles.sample(name, 20_000, 7) / step)
    x[:600] = 300
    result = sf.fit(x, name, method=method, resolution=step)
    assert_near_truth(result, name)
    assert result.outliers[:600].all() and result.outliers[600:].mean() < 0.002


@pytest.mark.parametrize("n", [200, 4000, 100_000])
@pytest.mark.parametrize(
    ("name", "step"), [("normal", 3), ("gamma", 2), ("weibull", 1), ("exponential", 0.2)]
)
def test_ordinary_rounding_does_not_pass_for_junk(name, step, n):
    result = sf.fit(step * np.round(oracles.sample(name, n, 8) / step), name)
    assert_near_truth(result, name)
    assert not result.outliers.any() and result.contamination < 0.015


def test_noticed_rounding_is_reported_and_can_be_declined():
    x = np.round(G(9).normal(10, 1, 3000))
    result = sf.fit(x, "normal")
    assert "rounded to 1" in result.to_dict()["method"]
    again = sf.fit(x, "normal", method=sf.MLq(result.q), resolution=result.tuning["resolution"])
    assert again.params == approx(result.params, rel=1e-6)
    assert result.mle == approx({"mean": x.mean(), "sd": x.std()})
    assert "resolution" not in sf.fit(x, "normal", resolution=0).tuning


def test_too_many_zeros_are_not_rounding():
    rain = np.r_[np.zeros(300), G(10).gamma(2, 3, 700).round(1) + 0.1]
    assert sf.fit(rain, "gamma").outliers[:300].all()


def test_real_rounded_data_are_clean(shared_data):
    for name in ("nerve", "groundbeef"):
        result = sf.fit(shared_data(name).iloc[:, 0], "gamma")
        assert not result.outliers.any() and result.params == approx(result.mle, rel=0.03)


def test_a_batch_mixes_rounded_and_exact_groups():
    x = oracles.sample("weibull", 1200, 11).reshape(4, 300)
    x[1], x[2] = x[1].round(), (3 * x[2]).round() / 3
    fits = sf.fit_many(x, "weibull")
    for place, sample in enumerate(x):
        single = sf.fit(sample, "weibull")
        assert fits.params["shape"][place] == approx(single.params["shape"], rel=1e-6)
        assert fits.weights[place] == approx(single.weights, abs=1e-5)


def test_groups_with_counts_and_truncation():
    k, counts = np.r_[1:9, 70, 3:7], np.r_[30, 40, 30, 20, 8, 3, 1, 1, 4, 2, 3, 3, 1]
    by = np.repeat(["a", "b"], [9, 4])
    fits = sf.fit_many(k, "poisson", by=by, counts=counts, truncated=(1, None))
    single = sf.fit(np.repeat(k[:9], counts[:9]), "poisson", truncated=(1, None))
    assert fits["a"].params == approx(single.params)
    assert (fits.n[0], fits.n_outliers[0]) == (137, 4)


X = [1.0, 2.0, 4.0, 5.0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.fit(X, "normal", counts=[1, 2]), "2 entries for 4 values"),
        (lambda: sf.fit(X, "normal", counts=[1, 2, 0.5, 1]), "index 2 holds 0.5"),
        (lambda: sf.fit(X, "normal", counts=[1, -2, 5, 1]), "index 1 holds -2"),
        (lambda: sf.fit(X, "normal", counts=[0, 0, 0, 0]), "Too few"),
        (lambda: sf.fit(X, "normal", truncated=(3, 1)), "low < high"),
        (lambda: sf.fit(X, "normal", truncated=3), "low < high"),
        (lambda: sf.fit(X, "normal", truncated=(4.5, 9)), "3 of 4 are not"),
        (lambda: sf.fit(X, "gamma", truncated=(-3, -1)), "allows none"),
        (lambda: sf.fit(X, "normal", resolution=-1), "such as 0.1"),
        (lambda: sf.fit(X, "poisson", resolution=2), "does not apply to counts"),
        (lambda: sf.fit(sf.Intervals(X, [2, 1, 5, 6]), "normal"), "index 1 runs backwards"),
        (lambda: sf.fit(sf.Intervals(X, X), "normal", resolution=1), "does not apply"),
        (
            lambda: sf.fit(sf.Intervals(X, [2, 3, 5, 6]), "normal", method=sf.Hellinger()),
            "censored",
        ),
        (lambda: sf.fit(sf.Intervals.right_censored(X, [1] * 4), "weibull"), "censored"),
        (lambda: sf.Intervals.right_censored(X, [1, 2, 0, 0]), "True or False"),
    ],
)
def test_bad_recordings(call, message):
    with pytest.raises((ValueError, sf.FitError), match=message):
        call()


@pytest.mark.parametrize(("n", "end", "junk"), [(300, 600, 15), (3000, 400, 30), (300, 600, 90)])
def test_sentinels_on_censored_rows(n, end, junk):
    life = 1000 * G(0).weibull(2, n)
    hours, running = np.minimum(life, end), life > end
    hours[:junk], running[:junk] = 99_999, True
    result = sf.fit(sf.Intervals.right_censored(hours, running), "weibull")
    good = sf.Intervals.right_censored(hours[junk:], running[junk:])
    assert result.params == approx(sf.fit(good, "weibull", method=PLAIN).params, rel=0.05)
    assert result.outliers[:junk].all()


def test_fine_rounding_at_a_kink_or_a_jump_is_not_junk():
    x = G(6).laplace(50, 3, 1500)
    scale = np.abs(x - np.median(x)).mean()
    assert sf.fit(x.round(), "laplace").params["scale"] == approx(scale, rel=0.02)
    x = 10 * (1 + G(0).pareto(2.5, 20_000))
    assert values(sf.fit(x.round(), "pareto")) == approx((2.5, 10), rel=0.02)


@pytest.mark.parametrize("kind", ["limit", "two limits", "rounded"])
def test_paretos_minimum_inside_an_interval(kind):
    x = 10 * (1 + G(0).pareto(2.5, 1500))
    limit = np.resize([11, 14] if kind == "two limits" else [11], len(x))
    low, high = np.where(x < limit, 0, x), np.maximum(x, limit)
    if kind == "rounded":
        low, high = 2 * (x / 2).round() - 1, 2 * (x / 2).round() + 1

    def likelihood(params):
        dist, exact = oracles.frozen("pareto", params), low == high
        spans = dist.sf(low[~exact]) - dist.sf(high[~exact])
        return dist.logpdf(low[exact]).sum() + np.log(spans).sum()

    best = oracles.maximise(likelihood, {"shape": 2.5, "minimum": 10.0})
    data = sf.Intervals(low, high)
    assert sf.fit(data, "pareto", method=PLAIN).params == approx(best, rel=1e-4)
    assert sf.fit(data, "pareto").params == approx(best, rel=0.02)


@pytest.mark.parametrize("limit", [11, 14])
def test_a_hidden_minimum_has_honest_intervals(limit):
    x = 10 * (1 + G(1).pareto(2.5, (200, 300)))
    fits = sf.fit_many(sf.Intervals.left_censored(np.maximum(x, limit), x < limit), "pareto")
    for true, (low, high) in zip((2.5, 10), fits.conf_int().values(), strict=True):
        assert 0.9 <= np.mean((low < true) & (true < high)) < 0.995


def test_many_zeros_are_rounding_if_the_next_steps_imply_them():
    result = sf.fit(G(0).gamma(0.2, 10, 2000).round(1), "gamma")
    assert values(result) == approx((0.2, 10), rel=0.1) and not result.outliers.any()
    result = sf.fit(G(0).exponential(0.7, 2000).round(), "exponential")
    assert result.params["rate"] == approx(1 / 0.7, rel=0.05)


@pytest.mark.parametrize("name", ["geometric", "negative_binomial"])
def test_long_tailed_counts_truncated_above(name):
    x = G(0).geometric(0.1, 1500) - 1
    x = x[x <= 18]

    def likelihood(params):
        dist = oracles.frozen(name, params)
        return dist.logpmf(x).sum() - len(x) * dist.logcdf(18)

    best = oracles.maximise(
        likelihood, {"p": 0.1} if name == "geometric" else {"mean": 9.0, "size": 1.0}
    )
    assert sf.fit(x, name, method=PLAIN, truncated=(None, 18)).params == approx(best, rel=1e-4)
    assert sf.fit(x, name, truncated=(None, 18)).params == approx(best, rel=0.05)


def test_censored_negative_binomial_far_from_zero():
    x = G(2).negative_binomial(60, 0.3, 400)

    def likelihood(params):
        dist = oracles.frozen("negative_binomial", params)
        return np.where(x >= 150, dist.logsf(149), dist.logpmf(x)).sum()

    data = sf.Intervals.right_censored(np.minimum(x, 150), x >= 150)
    best = oracles.maximise(likelihood, {"mean": 140.0, "size": 60.0})
    assert sf.fit(data, "negative_binomial", method=PLAIN).params == approx(best, rel=1e-4)


def test_a_censored_threshold_matches_scipy():
    life = 1000 * G(0).weibull(2, 300)
    data = stats.CensoredData.right_censored(np.minimum(life, 900) + 500, life > 900)
    shape, threshold, scale = stats.weibull_min.fit(data, 2, loc=480, scale=1000)
    for method, slack in ((PLAIN, 1e-3), (None, 0.1)):
        result = sf.fit(data, "weibull", shift=True, method=method)
        assert values(result) == approx((shape, scale, threshold), rel=slack)


def test_a_lightly_censored_gev():
    x = stats.genextreme(-0.15, 50, 5).rvs(1500, random_state=3)
    data = sf.Intervals.left_censored(np.maximum(x, 47.7), x < 47.7)
    assert sf.fit(data, "gev").params == approx(sf.fit(data, "gev", method=PLAIN).params, rel=0.05)


def test_advice_suits_the_call():
    x = G(0).lognormal(7, 1.2, 5000)
    with pytest.raises(sf.FitError, match=r"did not converge.*one tail") as caught:
        sf.fit(x[x > 2000], "normal", truncated=(2000, None))
    assert "default method" not in str(caught.value) and "fixed" not in str(caught.value)


def test_censored_rows_are_not_ties():
    x = np.r_[np.full(30, 2.0), 1.0, 1.5, np.full(40, 1.2)]
    with pytest.raises((sf.FitError, sf.DataError), match="30 of 72 values equal 2"):
        sf.fit(sf.Intervals.right_censored(x, x == 1.2), "normal", method=sf.MLq(0.5))


def test_junk_that_outnumbers_the_real_failures():
    life = G(0).weibull(2, 300)
    hours, running = np.minimum(life, 0.8), life > 0.8
    hours[:120], running[:120] = 999, False
    result = sf.fit(sf.Intervals.right_censored(hours, running), "weibull")
    good = sf.Intervals.right_censored(hours[120:], running[120:])
    assert result.params == approx(sf.fit(good, "weibull", method=PLAIN).params, rel=0.05)


@pytest.mark.parametrize("method", [None, PLAIN])
@pytest.mark.parametrize(
    ("name", "dist", "sign"),
    [("genpareto", stats.genpareto(0.2, scale=3), 1), ("gev", stats.genextreme(-0.1, 10, 2), -1)],
)
def test_heavy_censoring_is_not_taken_for_an_end(name, dist, sign, method):
    x, limit = dist.rvs(1000, random_state=0), dist.ppf(0.55)
    data = stats.CensoredData.right_censored(np.minimum(x, limit), x > limit)
    start = {"floc": 0} if name == "genpareto" else {"loc": 10, "scale": 2}
    expected = sign * dist.dist.fit(data, 0.1 * sign, **start)[0]
    assert sf.fit(data, name, method=method).params["shape"] == approx(expected, abs=0.04)


def test_a_minimum_below_the_truncation_is_unknown():
    x = 2 * (1 + G(0).pareto(3, 3000))
    with pytest.warns(sf.FitWarning, match="may lie anywhere below"):
        assert sf.fit(x[x > 4], "pareto", truncated=(4, None)).status == "edge hidden"
    assert sf.fit(x, "pareto", truncated=(1.9, None)).status == "ok"


def test_hellinger_on_cells_wider_than_the_spread():
    result = sf.fit(G(0).normal(0.5, 0.3, 20_000).round(), "normal", method=sf.Hellinger())
    assert values(result) == approx((0.5, 0.3), abs=0.015)


@pytest.mark.parametrize("method", [None, sf.Hellinger()])
@pytest.mark.parametrize(("name", "step"), [("laplace", 1.0), ("pareto", 0.5)])
def test_much_junk_does_not_hide_the_rounding(name, step, method):
    x = np.round(oracles.sample(name, 6000, seed=4) / step) * step
    x[:1600] = 1e9 + 0.123
    result = sf.fit(x, name, method=method)
    assert result.tuning["resolution"] == step
    assert_near_truth(result, name)


def test_a_pareto_below_a_detection_limit_with_much_junk():
    x = oracles.sample("pareto", 3000, seed=4)
    x[:750] = 1e4
    assert_near_truth(sf.fit(sf.Intervals.left_censored(x.clip(3.4), x < 3.4), "pareto"), "pareto")
