"""What is particular to each family: limits, extreme parameters, names and hard inputs."""

import warnings

import numpy as np
import oracles
import pytest
from numpy.random import default_rng as G
from pytest import approx
from scipy import special, stats

import steadyfit as sf
from steadyfit.families import _ALIASES, FAMILIES, find_family
from steadyfit.numerics.special import bent_log, log_rising, stirling_slopes

PLAIN = sf.MLq(1)
# name: (SciPy's family, what its fit must hold, parameters to draw from)
SPREAD = {
    "normal": (stats.norm, {}, [(1e6, 3)]),
    "lognormal": (stats.lognorm, {"floc": 0}, [(0, 3)]),
    "exponential": (stats.expon, {"floc": 0}, [(1e-4,)]),
    "gamma": (stats.gamma, {"floc": 0}, [(0.2, 1), (500, 2)]),
    "weibull": (stats.weibull_min, {"floc": 0}, [(0.4, 1), (20, 5)]),
    "logistic": (stats.logistic, {}, [(0, 1), (1e4, 0.01)]),
    "loglogistic": (stats.fisk, {"floc": 0}, [(0.5, 1), (30, 100)]),
    "laplace": (stats.laplace, {}, [(0, 1), (1e4, 50)]),
    "gumbel": (stats.gumbel_r, {}, [(0, 1), (1e4, 50)]),
    "student_t": (stats.t, {}, [(0, 1, 0.7), (50, 3, 2)]),
    "gev": (stats.genextreme, {}, [(0, 1, -0.3), (100, 20, 0), (5, 1, 0.8)]),
    "genpareto": (stats.genpareto, {"floc": 0}, [(-0.3, 1), (0, 50), (2.5, 1)]),
    "pareto": (stats.pareto, {"floc": 0}, [(0.5, 1), (8, 100)]),
    "inverse_gaussian": (stats.invgauss, {"floc": 0}, [(1, 0.02), (5, 4000)]),
    "beta": (stats.beta, {"floc": 0, "fscale": 1}, [(0.3, 0.5), (0.5, 300), (2e3, 5e3)]),
}
EXTREME = [
    ("student_t", (0, 1, 0.5)),
    ("student_t", (1e9, 0.1, 2)),
    ("gev", (0, 1, -0.7)),
    ("gev", (0, 1e-100, 0)),
    ("gev", (0, 1e100, 1.5)),
    ("genpareto", (-0.7, 1e100)),
    ("genpareto", (0, 1e-100)),
    ("genpareto", (4, 1)),
    ("inverse_gaussian", (1, 0.05)),
    ("inverse_gaussian", (1e9, 1e15)),
    ("beta", (0.05, 3)),
    ("beta", (0.05, 1e6)),
    ("beta", (1e6, 1e6)),
    ("binomial", (1, 0.3)),
    ("binomial", (12, 0.97)),
    ("binomial", (10**10, 0.1)),
    ("negative_binomial", (0.3, 0.5)),
    ("negative_binomial", (200, 0.15)),
    ("negative_binomial", (60, 100)),
    ("negative_binomial", (1e9, 2)),
    ("negative_binomial", (1e9, 1e7)),
    ("geometric", (0.9,)),
    ("geometric", (1e-9,)),
]


def named(name, values):
    return dict(zip(FAMILIES[name].parameters, values, strict=True))


def draw(name, values, n, seed):
    return oracles.frozen(name, named(name, values)).rvs(n, random_state=G(seed)).astype(float)


@pytest.mark.parametrize("name", SPREAD)
@pytest.mark.parametrize(("n", "junk"), [(51, 0), (51, 3), (400, 0), (400, 20)])
def test_the_likelihood_is_no_lower_than_scipys(name, n, junk):
    peer, held, spread = SPREAD[name]
    for values in spread:
        x = draw(name, values, n, seed=n + junk)
        if name == "beta":
            x[:junk] = G(0).uniform(size=junk)
        else:
            x[:junk] = x.max() + x.std() * G(0).uniform(1, 10, junk)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = peer(*peer.fit(x, **held)).logpdf(x).sum()
        params = sf.fit(x, name, method=PLAIN).params
        if name == "pareto":
            params["minimum"] = min(params["minimum"], x.min())
        assert oracles.frozen(name, params).logpdf(x).sum() > theirs - 1e-6


@pytest.mark.parametrize(("name", "values"), EXTREME)
@pytest.mark.parametrize("method", [None, PLAIN])
def test_extreme_parameters_are_recovered(name, values, method):
    truth = named(name, values)
    fixed = {key: truth[key] for key in oracles.known(name)}
    result = sf.fit(draw(name, values, 1500, seed=1), name, method=method, fixed=fixed)
    for parameter, value in truth.items():
        assert result.params[parameter] == approx(value, abs=4 * result.se[parameter])
    assert result.outliers.mean() < 0.01


@pytest.mark.parametrize(("name", "values"), EXTREME)
def test_nodes_and_quantiles_hold_at_extreme_parameters(name, values):
    family = FAMILIES[name]
    theta, p = family.to_theta(np.array(values, dtype=float)[:, None]), np.array([1e-4, 0.3, 0.9])
    with np.errstate(all="ignore"):
        escort = family.escort(theta, np.zeros(1))
        assert escort.log_mass == approx(0, abs=1e-7)
        assert escort.score[:, 0] == approx(0, abs=1e-6 * np.sqrt(escort.score_cov.max()))
        low, high = family.ppf(p, theta), family.isf(p, theta)
        if family.support.discrete:
            assert ((family.cdf(low - 1, theta) < p) & (p <= family.cdf(low, theta))).all()
            assert ((family.sf(high, theta) <= p) & (p < family.sf(high - 1, theta))).all()
        else:
            assert family.cdf(low, theta) == approx(p, rel=1e-5)
            assert family.sf(high, theta) == approx(p, rel=1e-5)


@pytest.mark.parametrize("mean", [0.1, 3, 30, 45, 700])
@pytest.mark.parametrize("size", [0.2, 1, 12, 1e3])
@pytest.mark.parametrize("power", [0.2, 3.0])
def test_few_nodes_give_the_whole_negative_binomial_sum(mean, size, power):
    family = FAMILIES["negative_binomial"]
    theta = family.to_theta(np.array([[mean], [size]]))
    with np.errstate(all="ignore"):
        found = family.escort(theta, np.array([power])).log_mass + power * family.log_norm(theta)
    k = np.arange(200 + 100 * mean * (1 + 1 / size) ** 0.5)
    logs = stats.nbinom.logpmf(k, size, size / (size + mean))
    assert found == approx(special.logsumexp((1 + power) * logs), abs=1e-7)


@pytest.mark.parametrize("method", [None, PLAIN])
@pytest.mark.parametrize(
    ("name", "x", "limit"),
    [
        ("student_t", G(0).uniform(size=300), "normal"),
        ("negative_binomial", G(0).binomial(10, 0.5, 300), "poisson"),
    ],
)
def test_a_family_at_its_limit_gives_the_limits_fit(name, x, limit, method):
    with pytest.warns(sf.FitWarning, match=f"(?i)tends to a {limit}"):
        result = sf.fit(x, name, method=method)
    simple = stats.norm(x.mean(), x.std()) if limit == "normal" else stats.poisson(x.mean())
    assert result.status == "at a limit"
    assert result.dist.cdf(x) == approx(simple.cdf(x), abs=2e-3)


@pytest.mark.parametrize(
    ("name", "x", "message"),
    [
        ("genpareto", G(0).beta(1, 0.5, 300), "shape of -1"),
        ("gev", G(0).beta(2, 0.5, 300), "shape of -1"),
    ],
)
def test_a_limit_is_named(name, x, message):
    with pytest.raises(sf.FitError, match=message):
        sf.fit(x, name, method=PLAIN)
    with pytest.raises(sf.FitError, match=message):
        sf.fit(x, name)
    with pytest.warns(sf.FitWarning):
        assert list(sf.fit_many([x], name).status) == ["at a boundary"]


@pytest.mark.parametrize(
    ("name", "fixed", "special_case", "convert"),
    [
        ("gev", {"shape": 0}, "gumbel", lambda p: p | {"shape": 0}),
        ("genpareto", {"shape": 0}, "exponential", lambda p: {"shape": 0, "scale": 1 / p["rate"]}),
        (
            "negative_binomial",
            {"size": 1},
            "geometric",
            lambda p: {"mean": 1 / p["p"] - 1, "size": 1},
        ),
    ],
)
def test_special_cases_agree(name, fixed, special_case, convert):
    x, method = oracles.sample(special_case, 200, seed=1, junk=0.05), sf.MLq(0.8)
    expected = convert(sf.fit(x, special_case, method=method).params)
    assert sf.fit(x, name, method=method, fixed=fixed).params == approx(expected, rel=1e-7)


@pytest.mark.parametrize("name", ["gev", "genpareto"])
@pytest.mark.parametrize("shape", [-0.6, 1.5])
def test_a_fixed_shape_still_holds_every_value(name, shape):
    x = oracles.sample(name, 100, seed=2)
    assert np.isfinite(sf.fit(x, name, method=PLAIN, fixed={"shape": shape}).dist.logpdf(x)).all()


@pytest.mark.parametrize("n", [5, 50, 51, 1001, 20_001])
@pytest.mark.parametrize("digits", [0, 9])
def test_the_laplace_likelihood_fit_is_exact_even_with_ties(n, digits):
    x = np.round(G(n).laplace(10, 3, (3, n)), digits)
    found = sf.fit_many(x, "laplace", method=PLAIN).params
    least = np.abs(x - np.median(x, axis=1, keepdims=True)).mean(axis=1)
    assert found["scale"] == approx(least, rel=1e-6)
    assert np.abs(x - found["location"][:, None]).mean(axis=1) == approx(least, rel=1e-6)


@pytest.mark.parametrize(("name", "values"), [("geometric", (0.3,)), ("poisson", (1.0,))])
def test_a_lump_of_zeros_is_no_sign_of_junk(name, values):
    assert np.median(sf.fit_many(draw(name, values, (20, 4000), seed=0), name).q) == 1


def test_an_interval_for_df_may_reach_infinity():
    result = sf.fit(stats.t.ppf((np.arange(150) + 0.5) / 150, 10), "student_t", method=PLAIN)
    low, high = result.conf_int()["df"]
    assert 0 < low < result.params["df"] < high == np.inf


def test_the_binomial_needs_its_trials():
    x = np.r_[G(0).binomial(20, 0.3, 100), 21]
    with pytest.raises(ValueError, match="number of trials"):
        sf.fit(x, "binomial")
    with pytest.raises(ValueError, match="whole number"):
        sf.fit(x, "binomial", fixed={"n": 20.5})
    with pytest.raises(sf.DataError, match="from 0 to 20"):
        sf.fit(x, "binomial", fixed={"n": 20}, method=PLAIN)
    assert list(sf.fit(x, "binomial", fixed={"n": 20}).outliers.nonzero()[0]) == [100]


def test_the_beta_sets_aside_0_and_1():
    result = sf.fit(np.r_[G(0).beta(2, 5, 200), 0, 1, 1.5], "beta")
    assert list(result.outliers.nonzero()[0]) == [200, 201, 202]


def test_a_tight_far_cluster():
    g = G(12)
    result = sf.fit(np.r_[g.logistic(500, 0.5, 95), g.normal(900, 5, 5)], "logistic")
    assert result.params == approx({"location": 500.09, "scale": 0.514}, abs=0.02)
    assert list(result.outliers.nonzero()[0]) == [95, 96, 97, 98, 99]


def test_a_real_heavy_tail_is_kept():
    result = sf.fit(G(14).pareto(0.8, 5000), "genpareto")
    assert result.params == approx({"shape": 1.25, "scale": 1.25}, abs=0.1)
    assert result.outliers.sum() <= 2


@pytest.mark.parametrize("name", ["logistic", "laplace", "gumbel", "gev", "student_t"])
def test_sentinels_are_flagged(name):
    good = oracles.sample(name, 300, seed=8)
    result = sf.fit(np.r_[good, np.nan, np.inf, -9999, 1e300], name)
    assert result.outliers[-3:].all()
    for parameter, value in sf.fit(good, name, method=PLAIN).params.items():
        assert result.params[parameter] == approx(value, abs=1.5 * result.se[parameter])


def test_aliases_never_shadow_scipy():
    assert find_family("Log-Normal") is FAMILIES["lognormal"]
    assert find_family("Student's t") is FAMILIES["student_t"]
    assert all(find_family(name) and not hasattr(stats, alias) for alias, name in _ALIASES.items())
    with pytest.raises(ValueError, match="Did you mean 'gumbel'"):
        find_family("gumble")


@pytest.mark.parametrize("h", [1e-9, 1e-4, 2.9e-3, 3.1e-3, 0.08, 0.09, 2.0, 50.0])
def test_special_functions_against_finite_sums(h):
    k = np.arange(7)
    ratios = k / (1 + h * k)
    expected = np.log1p(h * k).sum(), ratios.sum(), -(ratios**2).sum()
    assert log_rising(7.0, h) == approx(expected, rel=1e-7, abs=1e-12)
    roots, weights = np.polynomial.legendre.leggauss(200)
    s, weights = (roots + 1) / 2, weights / 2
    integrands = 1 / (1 + h * s), -s / (1 + h * s) ** 2, 2 * s * s / (1 + h * s) ** 3
    assert bent_log(1.0, h) == approx([part @ weights for part in integrands], rel=1e-9)
    if h > 0.01:
        slope = -(special.digamma(1 / h) + np.log(h) + h / 2) / h**2
        assert stirling_slopes(h)[0] == approx(slope, rel=1e-9)


@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_a_fit_does_not_slide_onto_far_junk_at_the_last_step():
    rng = np.random.default_rng(21)
    x = rng.exponential(2, (150, 1000))
    x[:, :300] = rng.uniform(400, 800, (150, 300))
    assert np.abs(sf.fit_many(x, "genpareto").params["shape"]).max() < 0.3


def test_the_bootstrap_interval_of_a_minimum_covers():
    low, high = (
        sf.fit(draw("pareto", (3, 2), 100, seed=0), "pareto").bootstrap(200).conf_int()["minimum"]
    )
    assert low < 2 < high


def test_hellinger_with_a_low_cluster_in_a_large_pareto_sample():
    x = np.r_[np.full(750, 0.01), draw("pareto", (3, 2), 4250, seed=0)]
    result = sf.fit(x, "pareto", method=sf.Hellinger())
    assert result.params == approx({"shape": 3, "minimum": 2}, rel=0.05)


@pytest.mark.parametrize(("name", "values"), [("gev", (0, 1, -0.6)), ("genpareto", (-0.45, 1))])
def test_hellinger_with_a_short_tail(name, values):
    x = draw(name, values, 30 * 3000, seed=2).reshape(30, -1)
    fits = sf.fit_many(x, name, method=sf.Hellinger())
    errors = (fits.params["shape"] - named(name, values)["shape"]) / fits.se["shape"]
    assert np.sqrt(np.mean(errors**2)) < 1.5


@pytest.mark.parametrize("n", [1, 7, 60, 5000])
def test_the_binomial_escort_is_the_sum_over_all_counts(n):
    from steadyfit.families import FAMILIES

    family, k = FAMILIES["binomial"], np.arange(n + 1)
    for p in (1e-4, 0.3, 0.99):
        theta = np.array([[n], [np.log(p / (1 - p))]])
        escort, weights = family.escort(theta, np.array([0.4])), stats.binom.pmf(k, n, p) ** 1.4
        mean = np.average(k, weights=weights)
        log_mass = np.log(weights.sum()) - 0.4 * family.log_norm(theta)
        expected = log_mass[0], mean - n * p, np.average((k - mean) ** 2, weights=weights)
        found = escort.log_mass[0], escort.score[1, 0], escort.score_cov[1, 1, 0]
        assert found == approx(expected, rel=1e-7, abs=1e-9)
