"""Inputs on which common tools fail. Expected values are likelihood fits to the good rows."""

import numpy as np
import pytest
from numpy.random import default_rng as G
from pytest import approx

import steadyfit as sf

CONTINUOUS = ["normal", "lognormal", "exponential", "gamma", "weibull"]


def values(result):
    return tuple(result.params.values())


def test_newcomb_has_exactly_two_outliers():
    x = sf.datasets.newcomb()
    result = sf.fit(x, "normal")
    assert x[result.outliers].tolist() == [-44, -2]
    assert values(result) == approx((27.75, 5.04), abs=0.15)


def test_no_stray_location():
    assert values(sf.fit(5000 * G(1).weibull(1.3, 40), "weibull")) == approx((1.188, 5935), rel=0.1)


@pytest.mark.parametrize("factor", [1e-100, 1e100])
@pytest.mark.parametrize("family", CONTINUOUS)
@pytest.mark.parametrize("n", [300, 6000])
def test_units_do_not_matter(family, factor, n):
    x = G(15).gamma(50 if "normal" in family else 1.2, 3e5, n)
    x[:10] *= 1000
    result, scaled = sf.fit(x, family), sf.fit(x * factor, family)
    assert scaled.q == result.q
    for field in ("value", "se", "low"):
        expected = getattr(result.quantile([0.5, 0.9]), field)
        assert getattr(scaled.quantile([0.5, 0.9]), field) / factor == approx(expected, rel=1e-5)
    assert (scaled.outliers == result.outliers).all()


def test_huge_units():
    assert values(sf.fit(G(15).gamma(1.2, 3e5, 300), "gamma")) == approx((1.217, 295903), rel=0.03)


@pytest.mark.parametrize("n", [200, 20_000])
def test_a_large_offset(n):
    noise = G(2).normal(0, 0.01, n)
    expected = sf.fit(noise, "normal").params["sd"]
    assert sf.fit(1e9 + noise, "normal").params["sd"] == approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore:.*may be a second population")
def test_mirroring_mirrors_the_normal_fit():
    x = np.r_[G(4).normal(3, 1, 45), G(5).normal(9, 1, 8)]
    mean, sd = values(sf.fit(x, "normal"))
    assert values(sf.fit(-x, "normal")) == approx((-mean, sd), rel=1e-8)


def test_zeros_in_positive_data():
    result = sf.fit(np.r_[G(7).lognormal(1, 0.6, 297), 0, 0, 0], "lognormal")
    assert values(result) == approx((0.921, 0.556), abs=0.01)
    assert result.outliers.nonzero()[0].tolist() == [297, 298, 299]
    assert result.weights[297:].tolist() == [0, 0, 0]


@pytest.mark.parametrize("n", [60, 10_000, 400_000])
def test_nan_infinity_and_sentinels(n):
    good = G(8).normal(10, 2, n)
    result = sf.fit(np.r_[good, np.nan, np.inf, -9999, 1e300], "normal")
    assert values(result) == approx((good.mean(), good.std()), abs=0.3 * result.se["mean"])
    assert (result.n, result.n_missing) == (n + 3, 1)
    assert result.outliers[n:].tolist() == [False, True, True, True]
    assert result.outliers[:n].sum() <= 1
    assert sf.fit(np.r_[good, 1e300, -1e300], "normal").n_outliers >= 2
    assert result.mle["mean"] == approx(1e300 / (n + 2))


@pytest.mark.parametrize("family", [*CONTINUOUS, "poisson"])
@pytest.mark.parametrize("n", [12, 5000])
def test_a_constant_column(family, n):
    with pytest.raises(sf.DataError, match=r"All values are equal \(to 4\)"):
        sf.fit(np.full(n, 4.0), family)


@pytest.mark.parametrize("family", ["normal", "gamma", "weibull"])
@pytest.mark.parametrize("method", [None, sf.MLq(0.6)])
def test_mostly_ties_are_named(family, method):
    x = np.abs(np.r_[np.full(35, 2.0), G(22).normal(2, 1, 15)])
    # Warnings are errors here, so a doubt and a refusal are caught alike.
    with pytest.raises((sf.DataError, sf.FitWarning), match="35 of 50 values equal 2"):
        sf.fit(x, family, method=method)


def test_coarse_rounding_is_no_collapse():
    x = np.round(G(3).normal(10, 0.8, (50, 40)))
    fits = sf.fit_many(x, "normal")
    assert fits.params["mean"] == approx(x.mean(axis=1), abs=0.05)
    assert fits.params["sd"] == approx(x.std(axis=1), abs=0.12)


def test_binned_data():
    x = 0.25 + 0.5 * np.floor(1.8 * G(3).weibull(1.3, 5000) / 0.5)
    assert values(sf.fit(x, "weibull")) == approx((1.3, 1.8), abs=0.1)


@pytest.mark.parametrize("n", [100, 50_000])
def test_a_tight_far_cluster_of_forty_percent(n):
    rng = G(12)
    x = np.r_[rng.normal(900, 0.01, 4 * n // 10), rng.normal(500, 0.5, 6 * n // 10)]
    assert values(sf.fit(x, "normal")) == approx((500, 0.5), abs=0.15)


@pytest.mark.parametrize("family", ["exponential", "gamma", "weibull"])
def test_forty_percent_timeouts_just_beyond_a_skewed_bulk(family):
    x = G(13).exponential(1, 2000)
    x[:800] = 25
    assert sf.fit(x, family).dist.median() == approx(np.log(2), rel=0.15)


def test_tiny_values_do_not_take_the_weight():
    x = G(0).exponential(1, 1000)
    x[:50] *= 1e-6
    assert values(sf.fit(x, "gamma")) == approx((1, 1), abs=0.12)


@pytest.mark.parametrize("mean", [0.05, 0.4, 1e4, 1e9])
def test_poisson_of_any_size(mean):
    good = G(1).poisson(mean, 400)
    result = sf.fit(np.r_[good, np.full(10, round(3 * mean + 40)), 2.5, -1], "poisson")
    assert result.params["mean"] == approx(good.mean(), abs=result.se["mean"])
    assert result.outliers[400:].all()


@pytest.mark.parametrize("family", ["poisson", "geometric", "negative_binomial"])
def test_zeros_and_a_sentinel_do_not_give_the_plain_mean(family):
    with pytest.raises(sf.DataError, match="50 of 51 values equal 0"):
        sf.fit([0] * 50 + [999], family)


def test_rare_counts_with_a_sentinel_in_a_batch():
    x = G(0).poisson(0.05, (100, 50))
    x[:, 0] = 999
    with pytest.warns(sf.FitWarning, match="collapsed"):
        fits = sf.fit_many(x, "poisson")
    assert ((fits.status == "ok") == x[:, 1:].any(axis=1)).all()
    assert np.nanmax(fits.params["mean"]) < 0.3


def test_two_values_give_the_plain_fit():
    with pytest.warns(sf.FitWarning, match="5 of 8 values equal 10"):
        assert sf.fit([10] * 5 + [999] * 3, "normal").params["mean"] == approx(380.875)
    assert sf.fit([10] * 5 + [11] * 3, "normal").status == "ok"


@pytest.mark.parametrize(
    ("x", "family", "fixed", "advice"),
    [
        (G(0).normal(5000, 500, 365).round(), "poisson", None, "negative_binomial"),
        (G(0).negative_binomial(5, 0.2, 300), "poisson", None, "negative_binomial"),
        (G(0).binomial(100, G(1).beta(2, 3, 400)), "binomial", {"n": 100}, "overdispersed"),
        (G(0).normal(10, 1, 200), "normal", {"sd": 0.1}, "fixed values"),
    ],
)
def test_a_fit_that_is_too_narrow_says_so(x, family, fixed, advice):
    with pytest.warns(sf.FitWarning, match=advice):
        assert sf.fit(x, family, fixed=fixed).status == "too narrow"


@pytest.mark.parametrize("junk", [0, 20, 40])
def test_far_junk_in_counts_is_not_overdispersion(junk):
    x = G(junk).poisson(30, (200, 100))
    x[:, :junk] = G(1).integers(200, 999, (200, junk))
    assert (sf.fit_many(x, "poisson").status == "ok").all()


@pytest.mark.parametrize("n", [1000, 20_000])
def test_a_spike_of_ties_is_named(n):
    x, ties = G(1).normal(5, 5, n), 45 * n // 100
    x[:ties] = 0
    with pytest.warns(sf.FitWarning, match=f"{ties:,} of {n:,} values equal 0,"):
        sf.fit(x, "normal")
    with pytest.warns(sf.FitWarning, match="equal 250.*right_censored"):
        sf.fit(np.minimum(G(1).lognormal(5, 1, n), 250), "lognormal")
    x[: n // 3], x[n // 3 : ties] = -999, G(2).normal(5, 5, ties - n // 3)
    assert sf.fit(x, "normal").status == "ok"


def test_ratings_piled_at_the_top_are_named():
    with pytest.warns(sf.FitWarning, match="300 of 500 values equal 5.*right_censored"):
        sf.fit(np.repeat([1, 2, 3, 4, 5], [25, 25, 50, 100, 300]), "normal")


@pytest.mark.parametrize("method", [None, sf.Hellinger()])
@pytest.mark.parametrize("n", [20, 600, 6000])
def test_sentinels_on_both_sides_are_no_rounding_step(n, method):
    x = G(1).normal(0, 1, n)
    result = sf.fit(np.r_[x, [-9999, 9999] * 2], "normal", method=method)
    assert result.outliers[n:].all() and values(result) == approx((x.mean(), x.std()), abs=0.1)


@pytest.mark.parametrize("offset", [1.7e9, 1e12])
def test_a_large_offset_beside_a_kink(offset):
    x = G(1).laplace(0, 1, (8, 3000))
    found = sf.fit_many(offset + x, "laplace").params["location"] - offset
    assert found == approx(np.median(x, axis=1), abs=0.02)


def test_a_q_within_rounding_of_1():
    x = G(0).normal(3, 2, 200)
    assert values(sf.fit(x, "normal", method=sf.MLq(sum([0.1] * 10)))) == approx(
        (x.mean(), x.std())
    )


def test_an_integer_too_large_for_a_float():
    assert sf.fit([1, 2, 3, 4, 2, 3, 10**400], "poisson").outliers.nonzero()[0].tolist() == [6]


def test_counts_that_are_mostly_zero_keep_their_long_tail():
    x = G(5).negative_binomial(0.06, 0.06 / 500, (30, 600))
    ratios = sf.fit_many(x, "negative_binomial").params["mean"] / x.mean(axis=1)
    assert np.quantile(ratios, [0.05, 0.95]) == approx(1, rel=0.2)


@pytest.mark.parametrize("n", [300, 20_000])
def test_a_cap_on_a_few_per_cent_of_the_rows_is_named(n):
    x = np.random.default_rng(0).lognormal(8, 1.3, n)
    with pytest.warns(sf.FitWarning, match="right_censored"):
        sf.fit(np.minimum(x, np.quantile(x, 0.95)), "lognormal")


def test_a_bulk_of_zeros_beside_real_values_is_doubtful():
    rng = np.random.default_rng(0)
    rain = rng.gamma(0.7, 8, 5000).round(1) * (rng.random(5000) < 0.35)
    with pytest.warns(sf.FitWarning, match="values equal 0"):
        sf.fit(rain, "normal")
    with pytest.warns(sf.FitWarning, match="overdispersed"):
        sf.fit(rain.round(), "poisson")
    with pytest.warns(sf.FitWarning, match="values equal 0"):
        assert sf.fit(rain, "laplace").params["scale"] == approx(rain.mean(), rel=0.05)


@pytest.mark.parametrize("seed", range(4))
def test_counts_with_extra_zeros_keep_their_mean(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(2, 1, 1000).round() * (rng.random(1000) < 0.3)
    fit = sf.fit(np.r_[x, [99_999] * 20], "negative_binomial")
    assert fit.params["mean"] == approx(x.mean(), rel=0.2)
