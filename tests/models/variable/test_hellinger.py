"""Properties of the Hellinger fit in every family, and its bad inputs."""

import json
import pickle

import numpy as np
import oracles
import pytest
from numpy.random import default_rng as G
from pytest import approx
from scipy import stats

import steadyfit as sf
from steadyfit.families import FAMILIES

DEFAULT = sf.Hellinger()
METHODS = [
    DEFAULT,
    sf.Hellinger(kernel="epanechnikov", bandwidth="plug-in"),
    sf.Hellinger(density="histogram", bin_width="plug-in"),
    sf.Hellinger(density="mixed"),
    sf.Hellinger(density="mixed", alpha="search", smooth_model=False),
]


def fit(x, family="normal", method=DEFAULT, **options):
    return sf.fit(x, family, method=method, fixed=oracles.known(family), **options)


def test_a_kink_is_not_drawn_to_the_lattice():
    x = np.random.default_rng(11).laplace(10, 2, (40, 20_000))
    fits = sf.fit_many(x, "laplace", method=sf.Hellinger())
    assert np.abs(fits.params["location"] - np.median(x, axis=1)).max() < 0.02


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("n", [1000, 50_000])
def test_every_family_is_recovered_and_its_junk_flagged(name, n):
    result, junk = fit(oracles.sample(name, n, seed=3, junk=0.05), name), n // 20
    plain = fit(oracles.sample(name, n - junk, seed=3), name, sf.MLq(1))
    for parameter, value in oracles.truth(name).items():
        assert result.params[parameter] == approx(value, abs=4 * result.se[parameter])
        assert result.se[parameter] == approx(plain.se[parameter], rel=0.3)
    assert result.outliers[:junk].all() and result.outliers[junk:].mean() < 0.005
    assert result.weights[:junk].max() < 0.1 and np.median(result.weights) > 0.9
    assert result.contamination == approx(0.05, abs=0.015)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["q"] is None
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


@pytest.mark.parametrize(
    ("name", "method"), [*((name, DEFAULT) for name in FAMILIES), *(("normal", m) for m in METHODS)]
)
@pytest.mark.filterwarnings("ignore:.*at a (boundary|limit)")
def test_batch_equals_single(name, method):
    samples = [oracles.sample(name, n, seed=n, junk=0.08) for n in (60, 61, 62, 300, 5000)]
    fits = sf.fit_many(samples, name, method=method, fixed=oracles.known(name))
    for place, x in enumerate(samples):
        if fits.status[place] == "at a boundary":
            with pytest.raises(sf.FitError):
                fit(x, name, method)
            continue
        single = fit(x, name, method)
        assert fits[place].params == approx(single.params, rel=1e-7)
        assert fits[place].se == approx(single.se, rel=1e-6)
        assert fits.distance[place] == approx(single.distance)
        assert fits.weights[place] == approx(single.weights, abs=1e-5)
    assert "distance" in repr(fits) and "distance" in fits.to_frame().columns


@pytest.mark.parametrize("method", METHODS)
def test_units_mirroring_and_row_order(method):
    x = np.r_[G(0).normal(3, 2, 70), 14, 15]
    mean, sd = fit(x, method=method).params.values()
    for factor, shift in ((1e-100, 0), (-1e100, 0), (0.01, 1e6)):
        moved = fit(shift + factor * x[::-1], method=method).params
        assert (moved["mean"] - shift) / factor == approx(mean, abs=2e-4)
        assert moved["sd"] / abs(factor) == approx(sd, abs=2e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [80, 6000])
def test_how_far_an_outlier_lies_changes_nothing(method, n):
    x = G(1).normal(size=n)
    near, *others = (fit(np.r_[x, wild], method=method) for wild in (1e3, 1e12, 1e300))
    for other in others:
        assert other.params == approx(near.params, abs=1e-9)
        assert (other.outliers[-1], other.weights[-1]) == (True, 0)


@pytest.mark.parametrize("n", [50, 1000])
@pytest.mark.parametrize("distance", [15, 1e3])
def test_a_far_cluster_of_forty_percent(n, distance):
    x = G(2).normal(size=(100, n)) + distance * (np.arange(n) < 0.4 * n)
    fits = sf.fit_many(x, "normal", method=DEFAULT)
    assert np.abs(fits.params["mean"]).max() < 0.7
    assert np.median(fits.params["sd"]) == approx(1, abs=0.15)


@pytest.mark.parametrize("n", [40, 100_000])
@pytest.mark.parametrize("sd", [0.5, 0.8, 3])
def test_rounding_is_no_collapse_even_with_a_zero_mad(n, sd):
    x = np.round(G(3).normal(10, sd, n))
    result = fit(x)
    # Sheppard's correction takes out the variance that rounding adds.
    assert result.params["mean"] == approx(x.mean(), abs=0.1 * sd)
    assert np.sqrt(x.var() - 1 / 12) - 0.1 * sd < result.params["sd"] < x.std() + 0.1 * sd
    assert result.contamination < 0.03


@pytest.mark.parametrize("n", [200, 2000, 6000])
@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize("name", ["lognormal", "exponential", "weibull", "inverse_gaussian"])
@pytest.mark.filterwarnings("ignore:.*may be a second population")
def test_thirty_percent_only_six_deviations_out(name, spread, n):
    true, rng, junk = oracles.frozen(name), G(7), 3 * n // 10
    x = true.rvs(n, random_state=rng)
    x[:junk] = true.isf(stats.norm.sf(6 + spread * rng.normal(size=junk if spread else 1)))
    result = fit(x, name)
    assert result.params == approx(fit(x[junk:], name, sf.MLq(1)).params, rel=0.15, abs=0.05)
    assert result.contamination == approx(0.3, abs=0.05)


def test_coarse_rounding_is_noticed_alone_and_in_a_mixed_batch():
    exact = G(0).gamma(0.5, 10, 2000)
    samples = [exact.round(), exact, (exact + 0.01).round(4)]
    fits = sf.fit_many(samples, "gamma", method=DEFAULT)
    assert fits[0].params == approx({"shape": 0.5, "scale": 10}, rel=0.06)
    for place, x in enumerate(samples):
        single = fit(x, "gamma")
        assert fits[place].params == approx(single.params, rel=1e-6)
        assert fits.weights[place] == approx(single.weights, abs=1e-4)
    binned = 0.25 + 0.5 * np.floor(1.8 * G(3).weibull(1.3, 5000) / 0.5)
    assert fit(binned, "weibull").params == approx({"shape": 1.3, "scale": 1.8}, rel=0.02)
    assert not fit(G(0).normal(20, 0.3, 1000).round()).outliers.any()


def test_a_real_tail_is_named():
    with pytest.warns(sf.FitWarning, match="long tail"):
        fits = sf.fit_many(1 + G(8).pareto(1.3, (20, 2000)), "lognormal", method=DEFAULT)
    assert np.mean(fits.status == "long tail") >= 0.9 and fits.outliers.mean() < 0.005


def test_the_danish_tail_is_named(shared_data):
    with pytest.warns(sf.FitWarning, match="real tail"):
        fit(shared_data("danishuni")["Loss"].to_numpy(), "lognormal")


@pytest.mark.parametrize(
    ("name", "true", "parameter", "value"),
    [
        ("negative_binomial", stats.nbinom(0.3, 0.3 / 50.3), "mean", 50),
        ("student_t", stats.t(0.8), "df", 0.8),
    ],
)
def test_a_long_sparse_tail_causes_no_bias(name, true, parameter, value):
    fits = sf.fit_many(1.0 * true.rvs((12, 1500), random_state=G(9)), name, method=DEFAULT)
    assert fits.params[parameter].mean() == approx(value, rel=0.05)


@pytest.mark.parametrize("name", ["geometric", "poisson", "negative_binomial"])
def test_counts_without_their_zeros(name):
    x = oracles.sample(name, 3000, seed=4)
    low = x.min() + 1
    found, plain = (fit(x[x >= low], name, m, truncated=(low, None)) for m in (DEFAULT, sf.MLq(1)))
    assert found.params == approx(plain.params, rel=0.05)


def test_influence_beside_an_edge():
    x = 1 + G(10).pareto(2, 3000)
    result = fit(x, "pareto")
    influence = result.influence([1.3, 2.5])
    shape = result.params["shape"]
    assert influence["shape"] == approx(shape * (1 - shape * np.log([1.3, 2.5])), rel=0.3)
    assert not influence["minimum"].any()


def test_mostly_ties_are_named():
    with pytest.raises((sf.DataError, sf.FitWarning), match="35 of 50 values equal 2"):
        fit(np.r_[np.full(35, 2.0), G(22).normal(2, 1, 15)])


@pytest.mark.parametrize("mean", [0.05, 300, 1e9])
def test_counts_of_any_size(mean):
    good = G(1).poisson(mean, 400)
    result = fit(np.r_[good, np.full(10, round(3 * mean + 40)), 2.5], "poisson")
    assert result.params["mean"] == approx(good.mean(), abs=result.se["mean"])
    assert result.contamination == approx(11 / 411, abs=0.02)


@pytest.mark.parametrize("n", [20, 200])
@pytest.mark.filterwarnings("ignore:.* groups? had no fit or a doubtful one")
def test_the_default_is_efficient_and_its_intervals_cover(n):
    x = G(4).normal(size=(4000, n))
    fits = sf.fit_many(x, "normal", method=DEFAULT)
    for name, true, plain in (("mean", 0, x.mean(axis=1)), ("sd", 1, x.std(axis=1))):
        assert np.mean((plain - true) ** 2) > 0.86 * np.mean((fits.params[name] - true) ** 2)
        low, high = fits.conf_int()[name]
        assert 0.93 < np.mean((low < true) & (true < high)) < 0.97


def test_smoothing_the_model_removes_the_bias_in_scale():
    x = G(5).normal(size=100_000)
    plain, smoothed = (
        fit(x, method=sf.Hellinger(bandwidth=0.5, smooth_model=flag)).params["sd"]
        for flag in (False, True)
    )
    assert (plain, smoothed) == approx((np.hypot(x.std(), 0.5), x.std()), abs=2e-3)


def test_influence_and_the_bootstrap():
    x, method = G(6).normal(size=3000), sf.Hellinger(bandwidth=0.3)
    result, more = fit(x, method=method), fit(np.r_[x, 1.6], method=method)
    change = {key: 3001 * (more.params[key] - value) for key, value in result.params.items()}
    assert result.influence(1.6) == approx(change, rel=0.03)
    assert result.influence(1e9) == {"mean": 0, "sd": 0}
    assert result.bootstrap(300).se == approx(result.se, rel=0.15)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit([1, 2, 4], "poisson", sf.Hellinger(bandwidth=1)), "bandwidth=1 does not"),
        (lambda: fit([1, 2, 4], "poisson", sf.Hellinger(density="mixed")), "density='mixed'"),
        (lambda: fit([1, 2, 4], method=sf.Hellinger(bandwidth=1e-9)), "larger bandwidth"),
        (lambda: fit([1, 2, 4], "lognormal", sf.Hellinger(bandwidth=50)), "too wide.* log x"),
        (lambda: sf.Hellinger(alpha=0.5), "alpha has no effect"),
        (lambda: sf.Hellinger(density="mixed", alpha=2), "from 0 to 1"),
        (lambda: sf.Hellinger(density="histogram", kernel="epanechnikov"), "kernel has no effect"),
        (lambda: sf.Hellinger(bandwidth="plugin"), "Did you mean 'plug-in'"),
        (lambda: sf.Hellinger(bandwidth=0), "above 0"),
    ],
)
def test_impossible_options(call, message):
    with pytest.raises(ValueError, match=message):
        call()
