"""SciPy's newer distribution classes as families."""

import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import steadyfit as sf
from steadyfit.families.generic import scipy_internals

pytest.importorskip("scipy", minversion="1.16")
Gamma = stats.make_distribution(stats.gamma)
X = np.r_[np.random.default_rng(0).gamma(3, 2, 300), [200.0] * 6]
MLE = sf.MLq(1)


class Waiting:
    __make_distribution_version__ = "1.16.0"
    parameters = {"rate": {"endpoints": (0, np.inf)}}
    support = {"endpoints": (0, np.inf)}

    def pdf(self, x, rate):
        return rate * np.exp(-rate * x)


@pytest.mark.parametrize(
    "family", [stats.Normal, stats.Normal(), stats.Normal(mu=9, sigma=4), 2 * stats.Normal() + 1]
)
def test_the_normal_keeps_its_parameters_names(family):
    x = np.random.default_rng(1).normal(50, 3, 200)
    result = pickle.loads(pickle.dumps(sf.fit(x, family, method=MLE)))
    assert result.params == approx({"mu": x.mean(), "sigma": x.std()})
    assert result.dist.cdf(51) == approx(stats.Normal(**result.params).cdf(51))


@pytest.mark.parametrize(
    ("family", "classic"),
    [(Gamma, stats.gamma), (Gamma(a=1), stats.gamma(1)), (5 * Gamma(a=2), stats.gamma(2, 0, 5))],
)
@pytest.mark.parametrize("options", [{}, {"shift": True}, {"fixed": {"a": 3}}])
def test_a_made_class_is_fitted_as_the_distribution_it_was_made_from(family, classic, options):
    expected = sf.fit(X, classic, **options).params
    assert sf.fit(X, family, **options).params == approx(expected, rel=1e-4)


def test_an_instance_gives_the_values_that_are_held():
    counts = np.random.default_rng(2).binomial(20, 0.3, 200)
    result = sf.fit(counts, stats.Binomial(n=20, p=0.5), method=MLE)
    assert result.params["p"] == approx(counts.mean() / 20)
    assert sf.fit(X + 7, Gamma(a=1) + 7).params["a"] == approx(sf.fit(X, Gamma).params["a"])


@pytest.mark.parametrize("family", [stats.Uniform, stats.Uniform(a=0, b=9)])
def test_the_uniform(family):
    x = np.random.default_rng(3).uniform(2, 5, 200)
    assert sf.fit(x, family, method=MLE).dist.support() == approx((x.min(), x.max()), abs=1e-5)


def test_a_class_made_from_a_users_density():
    x = np.random.default_rng(4).exponential(2, 200)
    result = sf.fit(x, stats.make_distribution(Waiting()), method=MLE)
    assert (result.family, result.params) == ("Waiting", approx({"rate": 1 / x.mean()}))


def test_batches_and_rankings_take_them_too():
    many = sf.fit_many(np.array([X, 2 * X]), Gamma)
    assert many.params["scale"] == approx(sf.fit(X, Gamma).params["scale"] * np.array([1, 2]))
    assert sf.compare(X, [stats.Normal, Gamma]).best.family == "gamma"


@pytest.mark.parametrize(
    ("family", "words"),
    [
        (stats.exp(stats.Normal()), "transformed"),
        (stats.truncate(stats.Normal(), 0, 1) + 1, "transformed"),
        (-Gamma(a=1), "transformed"),
        (stats.Mixture([stats.Normal(), stats.Normal() + 1]), "custom_family"),
        (stats.Normal(mu=[1, 2], sigma=1), "one value for each"),
        (stats.make_distribution(stats.ksone), "one value at a time"),
        (stats.make_distribution(Waiting())(rate=1) + 1, "own parameters"),
    ],
)
def test_what_cannot_be_fitted_is_refused(family, words):
    with pytest.raises(ValueError, match=words):
        sf.fit(X, family)


def test_scipys_internals_mean_what_we_take_them_for():
    assert scipy_internals.is_new_class(Gamma) and not scipy_internals.is_new_class(Waiting)
    assert scipy_internals.made_from(Gamma) is stats.gamma
    assert scipy_internals.made_from(stats.Normal) is None
    assert scipy_internals.parameter_domains(stats.Uniform)["b"][:2] == ("a", np.inf)
    assert scipy_internals.value_domain(stats.Uniform)[:2] == ("a", "b")
    inner = Gamma(a=2)
    assert scipy_internals.transformed(inner) == (None, False)
    assert scipy_internals.transformed(2 * inner) == (inner, True)
