import numpy as np
import pytest
from scipy import special, stats

import steadyfit as sf
from steadyfit.families.generic.custom import custom_family

G = np.random.default_rng
MLE = sf.MLq(1)
NORMAL = custom_family(
    "bell", lambda x, m, s: -0.5 * ((x - m) / s) ** 2, {"m": "real", "s": "positive"}
)


@pytest.mark.parametrize(("mean", "sd"), [(0, 1), (1e6, 3), (1e-5, 1e-7), (-5e9, 1e9)])
@pytest.mark.parametrize("method", [None, sf.Hellinger()])
def test_an_unnormalised_normal_is_the_normal_in_any_units(mean, sd, method):
    x = mean + sd * np.r_[G(1).normal(size=200), 40, 50]
    custom, ours = (sf.fit(x, family, method=method) for family in (NORMAL, "normal"))
    assert custom.params["m"] == pytest.approx(ours.params["mean"], abs=1e-4 * sd)
    assert custom.params["s"] == pytest.approx(ours.params["sd"], rel=1e-4)
    assert custom.se["s"] == pytest.approx(ours.se["sd"], rel=1e-2)
    assert np.flatnonzero(custom.outliers).tolist() == [200, 201]


def test_the_fitted_distribution_is_a_full_scipy_one():
    family = custom_family(
        "late",
        lambda x, a, r: (a - 1) * np.log(x - 5) - r * x,
        {"a": "positive", "r": "positive"},
        (5, None),
    )
    result = sf.fit(5 + G(2).gamma(3, 2, 300), family)
    dist, same = result.dist, stats.gamma(result.params["a"], 5, 1 / result.params["r"])
    x, p = np.array([4.0, 6.0, 12.0, 40.0]), np.array([0.001, 0.5, 0.99])
    for name, points in (("pdf", x), ("cdf", x), ("sf", x), ("ppf", p), ("isf", p)):
        assert getattr(dist, name)(points) == pytest.approx(getattr(same, name)(points), rel=1e-6)
    assert (dist.mean(), dist.std()) == pytest.approx((same.mean(), same.std()))
    assert stats.kstest(dist.rvs(500, random_state=1), same.cdf).pvalue > 0.01


def test_a_discrete_family():
    family = custom_family(
        "counts",
        lambda x, mean: x * np.log(mean) - special.gammaln(x + 1),
        {"mean": "positive"},
        (0, None),
        discrete=True,
    )
    x = G(3).poisson(40, 300)
    result = sf.fit(x, family, method=MLE)
    assert result.params["mean"] == pytest.approx(x.mean(), rel=1e-6)
    assert result.dist.cdf(35) == pytest.approx(stats.poisson.cdf(35, x.mean()), rel=1e-4)
    assert result.dist.ppf(0.9) == stats.poisson.ppf(0.9, x.mean())


def test_a_corner():
    ranges = {"m": "real", "s": "positive"}
    family = custom_family("peak", lambda x, m, s: -abs(x - m) / s, ranges, smooth=False)
    x = G(4).laplace(40, 2, 301)
    result = sf.fit(x, family, method=MLE)
    assert result.params["m"] == pytest.approx(np.median(x), abs=0.2 * result.se["m"])
    assert result.params["s"] == pytest.approx(np.abs(x - np.median(x)).mean(), rel=2e-3)


def test_an_end_that_is_a_parameter():
    ranges = {"a": "positive", "top": "positive"}
    family = custom_family("power", lambda x, a, top: (a - 1) * np.log(x), ranges, (0, "top"))
    x = 7 * G(5).power(2, 300)
    expected = {"a": -1 / np.log(x / x.max()).mean(), "top": x.max()}
    assert sf.fit(x, family, method=MLE).params == pytest.approx(expected, rel=2e-3)


def test_a_bounded_support():
    family = custom_family("share", lambda x, a: (a - 1) * np.log(x), {"a": "positive"}, (0, 100))
    x = 100 * G(6).power(3, 200)
    result = sf.fit(x, family, method=MLE)
    assert result.params["a"] == pytest.approx(-1 / np.log(x / 100).mean(), rel=1e-6)
    assert result.dist.cdf(50) == pytest.approx(0.5 ** result.params["a"])


@pytest.mark.parametrize(
    ("log_density", "parameters", "support", "words"),
    [
        (lambda x, a: a * x, {"a": "positive"}, "real", "no finite integral"),
        (lambda x, a: -a * np.log(x), {"a": "positive"}, "positive", "no finite integral"),
        (lambda x, a: np.sum(-a * x), {"a": "positive"}, "positive", "one value for each x"),
        (lambda x, a: -a * x, {"a": "postive"}, "positive", "Did you mean 'positive'"),
        (lambda x, a: -a * x, {"a": (3, 1)}, "positive", "low below high"),
        (lambda x, a: -a * x, {"a": "positive"}, (0, "b"), "support must be"),
    ],
)
def test_a_faulty_definition_is_named(log_density, parameters, support, words):
    with pytest.raises(ValueError, match=words):
        sf.fit([1.0, 2.0, 4.0, 3.0], custom_family("faulty", log_density, parameters, support))
