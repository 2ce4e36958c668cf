"""What a fit reports beyond its parameters."""

import dataclasses
import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import steadyfit as sf

X = np.random.default_rng(0).normal(10, 2, 2000)


def test_the_printed_table_has_what_a_reader_needs():
    result = sf.fit(np.r_[sf.datasets.newcomb(), np.nan], "normal")
    for form in (repr(result), result._repr_html_()):
        for part in ("1 missing", "95% interval", "26.21", "10.66", "-44, -2", f"q = {result.q}"):
            assert part in form
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.q = 1


def test_errors_match_the_normal_theory():
    result, n, sd = sf.fit(X, "normal", method=sf.MLq(1)), len(X), X.std()
    assert result.conf_int(0.9)["mean"] == approx(stats.ttest_1samp(X, 0).confidence_interval(0.9))
    assert np.sqrt(np.diag(result.cov)) == approx(list(result.se.values()))
    z = stats.norm.ppf(0.99)
    top = result.quantile(0.99)
    assert top.se == approx(sd * np.sqrt((1 + z * z / 2) / n), rel=0.06)
    assert top.observed == approx(np.quantile(X, 0.99))
    tail = result.tail(top.value)
    assert (tail.value, tail.observed) == approx((0.01, np.mean(top.value < X)))
    assert tail.se == approx(top.se * result.dist.pdf(top.value), rel=1e-3)
    assert tail.low < 0.01 < tail.high


@pytest.mark.parametrize("q", [0.6, 0.8])
def test_the_sandwich_matches_the_asymptotic_variance_of_the_mean(q):
    x = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    se = sf.fit(x, "normal", method=sf.MLq(q, corrected=False)).se["mean"]
    assert 4000 * se**2 == approx((q * (2 - q)) ** -1.5, rel=2e-3)


def test_bootstrap_intervals_match_scipys():
    x = np.random.default_rng(1).exponential(2, 60)
    expected = stats.bootstrap((x,), lambda x, axis: 1 / x.mean(axis), n_resamples=20_000, rng=0)
    found = sf.fit(x, "exponential", method=sf.MLq(1)).bootstrap(20_000)
    assert found.conf_int()["rate"] == approx(tuple(expected.confidence_interval), rel=0.015)
    assert found.se["rate"] == approx(expected.standard_error, rel=0.03)


@pytest.mark.parametrize("n", [500, 20_000])
def test_the_bootstrap_agrees_with_the_sandwich_and_repeats(n):
    x = np.random.default_rng(2).gamma(2, 3, n) * np.where(np.arange(n) % 20, 1, 100)
    result = sf.fit(x, "gamma", method=sf.MLq(0.8))
    first, again = (result.bootstrap(400, rng=1, n_jobs=jobs) for jobs in (1, 3))
    assert first.se == approx(result.se, rel=0.15)
    assert first.conf_int() == again.conf_int() != result.bootstrap(400, rng=2).conf_int()


@pytest.mark.parametrize("n", [20, 200, 20_000])
@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_clean_samples_seldom_have_a_flag(n):
    samples = np.random.default_rng(n).normal(size=(400_000 // max(n, 400) * 2, n))
    assert sf.fit_many(samples, "normal").outliers.any(axis=1).mean() <= 0.08


def test_junk_has_no_influence_and_impossible_values_none():
    result = sf.fit(np.exp(X[:200] / 4), "lognormal", method=sf.MLq(0.8))
    assert result.influence([1e30, -1.0])["sdlog"] == approx([0, 0], abs=1e-12)


@pytest.mark.parametrize("method", [sf.MLq(), sf.Hellinger(), sf.Hellinger(kernel="epanechnikov")])
def test_a_fit_can_pass_between_processes(method):
    result = sf.fit(sf.datasets.newcomb(), "normal", method=method)
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
