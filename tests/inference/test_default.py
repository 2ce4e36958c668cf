"""The default keeps real rows and resists junk, on simulated samples of each hard kind."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.random import default_rng as G
from pytest import approx
from scipy import optimize, stats

import steadyfit as sf

PLAIN, CORE = sf.MLq(1), sf.MLq(tail="junk")
pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


def regret(n, share, distance):
    """Return the default's Kullback-Leibler loss over that of the clean rows' plain fit."""
    x, junk = G(n).normal(size=(1500, n)), round(share * n)
    x[:, :junk] += distance

    def loss(mean, sd):
        return np.mean(1 - np.sqrt(2 * sd / (1 + sd**2)) * np.exp(-(mean**2) / (4 + 4 * sd**2)))

    found = loss(*sf.fit_many(x, "normal").params.values())
    return found / loss(x[:, junk:].mean(axis=1), x[:, junk:].std(axis=1))


@pytest.mark.parametrize(
    ("junk", "most"),
    [
        ([(0, 0)], 1.06),
        ([(0.05, 6), (0.1, 6), (0.2, 6), (0.1, 10), (0.3, 10), (0.2, 25)], 1.3),
        ([(0.05, 4), (0.1, 4), (0.2, 4)], 3.4),
    ],
)
def test_regret(junk, most):
    regrets = [regret(n, *kind) for n in (20, 50, 200) for kind in junk]
    assert stats.gmean(regrets) < most


@pytest.mark.parametrize("n", [200, 3000])
@pytest.mark.parametrize("far_junk", [0, 0.03])
@pytest.mark.parametrize(
    "law", [stats.lognorm(1), stats.t(3), stats.expon()], ids=lambda d: d.dist.name
)
def test_a_real_tail_is_kept_with_or_without_junk_beyond_it(law, far_junk, n):
    x, junk = law.rvs((60, n), random_state=G(1)), round(far_junk * n)
    x[:, :junk] = G(2).uniform(1e3, 1e4, (60, junk))
    fits = sf.fit_many(x, "normal")
    assert fits.outliers[:, :junk].all() and fits.outliers[:, junk:].mean() < 0.005
    assert np.mean(fits.status == "long tail") > 0.6


def test_a_long_tail_names_a_family_and_the_core_can_be_had():
    x = G(3).lognormal(size=2000)
    with pytest.warns(sf.FitWarning, match="lognormal family has such a tail"):
        whole = sf.fit(x, "normal")
    assert whole.params == approx({"mean": x.mean(), "sd": x.std()})
    core = sf.fit(x, "normal", method=CORE)
    assert core.params["sd"] < 0.5 * x.std() and core.outliers.mean() > 0.03


def test_a_shoulder_is_kept_and_a_second_mode_is_named():
    ages = np.r_[G(4).normal(30, 6, 2000), G(5).uniform(30, 64, 900)]
    assert sf.fit(ages, "normal").n_outliers == 0
    waits = sf.fit(np.r_[G(6).normal(54.6, 5.9, 98), G(7).normal(80.1, 5.9, 174)], "normal")
    assert repr(waits).startswith("SECOND POPULATION")


@pytest.mark.parametrize(("n", "most"), [(8, 0.01), (10, 0.01), (20, 0.002)])
def test_small_clean_samples_keep_their_rows(n, most):
    fits = sf.fit_many(G(n).normal(size=(10_000, n)), "normal")
    assert np.mean(fits.n_outliers >= n / 4) < most


def test_a_small_change_does_not_collapse_a_small_sample():
    x = G(19).normal(10, 1, 20)
    samples = np.array([np.r_[first, x[1:]] for first in np.linspace(11, 12, 50)])
    assert sf.fit_many(samples, "normal").params["sd"] == approx(samples.std(axis=1))


def test_a_small_life_test():
    life = sf.Intervals.right_censored([439, 904, 1092] + [1105] * 5, np.arange(8) > 3)
    result = sf.fit(life, "weibull")
    assert result.n_outliers == 0 and result.params["shape"] == approx(3.80, abs=0.01)
    assert result.quantile(0.1).value == approx(693, abs=1)
    assert "4 failed" in repr(result) and "4 right-censored" in repr(result)


def test_intervals_with_few_events_are_the_likelihoods():
    t, censored = np.r_[1:6, [6] * 100], np.arange(105) >= 5
    result = sf.fit(sf.Intervals.right_censored(t, censored), "weibull")

    def profile(shape):
        return 5 * np.log(5 * shape / np.sum(t**shape)) + (shape - 1) * np.log(t[:5]).sum()

    best = result.params["shape"]
    limits = [
        optimize.brentq(lambda k: profile(best) - profile(k) - 1.92, *ends)
        for ends in ((0.01, best), (best, 20))
    ]
    low, high = result.conf_int()["shape"]
    assert 0.75 * limits[0] < low <= limits[0] and limits[1] <= high < 1.25 * limits[1]
    bound = result.quantile(0.1, side="lower")
    assert (bound.low, bound.high) == (approx(result.quantile(0.1, 0.9).low), np.inf)


def test_a_free_tail_on_few_rows_stays_near_the_plain_fit():
    x = stats.genextreme(-0.2, 100, 35).rvs((400, 35), random_state=G(1))
    fits, plain = sf.fit_many(x, "gev"), sf.fit_many(x, "gev", method=PLAIN)
    found, expected = (
        stats.genextreme(-f.params["shape"], f.params["location"], f.params["scale"]).ppf(0.99)
        for f in (fits, plain)
    )
    assert np.nanmax(found / expected) < 1.5 and np.mean(fits.n_outliers > 0) < 0.04


def test_a_free_end_on_few_rows_is_the_plain_fit():
    x = stats.weibull_min(2.5, 500, 300).rvs(30, random_state=18)
    result = sf.fit(x, "weibull", shift=True)
    assert result.n_outliers == 0 and result.dist.support()[0] == approx(443, abs=5)


def test_an_unbounded_likelihood_and_ties_at_a_limit_are_named():
    assert sf.fit([500, 600, 700, 800], "weibull", shift=True).notes
    assert (
        sf.fit([1] * 5 + [1.4, 1.9, 2.3, 2.8, 3.7, 4.1, 5.6, 7.2, 9.9], "lognormal").status
        == "spike"
    )


def test_survivors_are_no_outliers_and_errors_rest_on_the_events():
    t = 47 * np.exp(G(1).exponential(100, 4000).clip(max=9))
    result = sf.fit(sf.Intervals.right_censored(np.minimum(t, 100), t > 100), "pareto")
    assert result.n_outliers == 0
    assert result.se["shape"] == approx(
        result.params["shape"] / np.sqrt(np.sum(t <= 100)), rel=0.05
    )


@pytest.mark.parametrize("seed", range(4))
def test_costs_keep_their_total(seed):
    x = G(seed).normal(size=(3000, 2))
    cost = G(seed + 9).lognormal(3 + 0.3 * x[:, 0], 1.5)
    dirty = np.r_[cost, G(0).uniform(1e6, 1e7, 60)], np.r_[x, x[:60]]
    plain = sm.GLM(cost, sm.add_constant(x), sm.families.Gamma(sm.families.links.Log())).fit()
    result = sf.regress(*dirty, "gamma")
    assert result.predict(x).sum() == approx(plain.fittedvalues.sum(), rel=0.03)
    assert result.status == "long tail" and result.outliers[3000:].all()


@pytest.mark.parametrize("noise", [stats.t(3), stats.gumbel_l(), stats.lognorm(0.8)])
def test_prediction_intervals_hold_when_the_tail_is_long(noise):
    x = G(0).normal(size=20_000)
    y = x + noise.rvs(20_000, random_state=G(1))
    new = sf.regress(y[:5000], x[:5000]).predict(x[5000:], interval="prediction")
    assert np.mean(y[5000:] < new.low) == approx(0.025, abs=0.01)
    assert np.mean(y[5000:] > new.high) == approx(0.025, abs=0.01)


def test_few_rows_for_each_predictor_are_kept():
    lost = [
        sf.regress(G(s).normal(size=38), G(s + 99).normal(size=(38, 9))).n_outliers
        for s in range(40)
    ]
    assert max(lost) <= 3 and np.mean(lost) < 0.2


@pytest.mark.parametrize("family", ["normal", "gamma"])
def test_ties_are_no_exact_fit(family):
    x = G(0).normal(size=1000)
    score = np.clip(np.ceil(0.8 * x + G(1).normal(0.6, 1.4, 1000)), 1, 5)
    result = sf.regress(score, x, family)
    assert result.n_outliers == 0 and result.params == approx(result.mle, rel=0.02)


def test_a_flat_response_with_spikes():
    y = np.r_[6.5, 90, 70, [6.5] * 28]
    result = sf.regress(y, np.arange(31))
    assert list(result.params.values()) == approx([6.5, 0], abs=1e-9)
    assert result.outliers.nonzero()[0].tolist() == [1, 2]


def test_a_heavy_tailed_table_is_kept_and_named():
    x = stats.multivariate_t(shape=np.eye(4) + 1, df=4, seed=0).rvs(2000)
    result = sf.fit(x, "multivariate_normal")
    assert result.status == "long tail" and result.n_outliers <= 1
    assert np.diag(result.params["cov"]) == approx(x.var(axis=0), rel=0.1)


def test_a_negative_binomial_regression_at_its_limit():
    x = G(0).normal(size=500)
    y = G(1).binomial(12, 0.2 * np.exp(0.2 * x))
    result = sf.regress(y, x, "negative_binomial")
    plain = sm.GLM(y, sm.add_constant(x), sm.families.Poisson()).fit()
    assert result.status == "at a limit"
    assert list(result.params.values()) == approx(plain.params, abs=1e-3)


def test_rows_with_no_exposure_are_skipped():
    x, years = G(0).normal(size=100), np.r_[[0.0] * 5, np.ones(95)]
    rows = {"x": x, "years": years, "y": G(1).poisson(years * np.exp(x))}
    result = sf.regress("y ~ x + offset(log(years))", rows, "poisson")
    assert (result.n, result.n_missing, result.n_outliers) == (95, 5, 0)


def test_a_modelled_scale_matches_brute_force():
    x = G(0).uniform(size=400)
    y = 1 + 2 * x + np.exp(2 * x) * G(1).normal(size=400)
    best = optimize.minimize(
        lambda t: -stats.norm.logpdf(y, t[0] + t[1] * x, np.exp(t[2] + t[3] * x)).sum(),
        [1, 2, 0, 2],
    ).x
    result = sf.regress("y ~ x", {"x": np.r_[x, 0.01], "y": np.r_[y, 15]}, dispersion="~ x")
    assert result.outliers.nonzero()[0].tolist() == [400]
    assert [*result.params.values(), *result.dispersion_params["sd"].values()] == approx(
        best, abs=0.05
    )
