"""Ferrari's (2008) method against the recomputed values of his tables, and closed forms."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import steadyfit as sf

NEWCOMB = sf.datasets.newcomb()
TRIMMED = NEWCOMB[NEWCOMB > 0]


def raw(q, **options):
    return sf.MLq(q, corrected=False, start="mle", **options)


@pytest.mark.parametrize(
    ("x", "method", "params", "se"),
    [
        (NEWCOMB, raw(1), (26.2121, 10.6636), (1.3227, 3.5245)),
        (NEWCOMB, raw(0.83), (27.6481, 4.6118), (0.6389, 0.5131)),
        (NEWCOMB, sf.MLq(0.5), (27.2461, 4.3390), (0.718, 0.912)),
        (TRIMMED, raw(1), (27.7500, 5.0436), (0.6354, 0.4545)),
        (TRIMMED, raw(1.02), (27.7574, 5.0946), (0.6356, 0.4534)),
    ],
)
def test_table_2(x, method, params, se):
    result = sf.fit(x, "normal", method=method)
    assert tuple(result.params.values()) == approx(params, abs=1e-4)
    assert tuple(result.se.values()) == approx(se, abs=1e-3)


def test_table_2_windham():
    full, trimmed = (sf.fit(x, "normal", method=raw("windham")) for x in (NEWCOMB, TRIMMED))
    assert (full.q, trimmed.q) == (0.79, 1.0)
    assert tuple(full.params.values()) == approx((27.6303, 4.4396), abs=1e-4)


def test_example_6_1(shared_data):
    x = shared_data("nerve").iloc[:, 0]
    for q, rate, se in [(1, 4.5751, 0.1549), (1.05, 4.3757, 0.1475)]:
        result = sf.fit(x, "exponential", method=raw(q))
        assert (result.params["rate"], result.se["rate"]) == approx((rate, se), abs=1e-3)
    best = sf.fit(x, "exponential", method=raw("efficiency"))
    assert (best.q, best.params["rate"]) == approx((1.0012, 4.5699), abs=1e-4)


@pytest.mark.parametrize(
    ("n", "q"),
    [
        *[(5, 1.1083), (10, 1.0709), (15, 1.0525), (25, 1.0345), (50, 1.0185)],
        *[(100, 1.0096), (200, 1.0049), (400, 1.0025), (799, 1.0012)],
    ],
)
def test_best_q_of_the_exponential(n, q):
    x = stats.expon.ppf((np.arange(n) + 0.5) / n)
    assert sf.fit(x, "exponential", method=raw("efficiency")).q == approx(q, abs=1e-4)


@pytest.mark.parametrize(("n", "q"), [(10, 0.9376), (25, 0.9681), (100, 0.9906)])
def test_best_q_of_the_normal_scale(n, q):
    x = stats.norm.ppf((np.arange(n) + 0.5) / n)
    result = sf.fit(x, "normal", method=raw("efficiency"), fixed={"mean": 0})
    assert result.q == approx(q, abs=1e-4)


def test_the_bootstrap_strategy_finds_the_simulated_optimum():
    x = stats.expon.ppf((np.arange(25) + 0.5) / 25)
    chosen = [sf.fit(x, "exponential", method=raw("bootstrap", rng=seed)).q for seed in range(8)]
    assert np.mean(chosen) == approx(1.088, abs=0.025)


@pytest.mark.parametrize("q", [0.6, 0.8, 1.2])
@pytest.mark.parametrize(
    ("family", "correct"),
    [
        ("normal", lambda q, mean, sd: (mean, sd / q**0.5)),
        ("exponential", lambda q, rate: (q * rate,)),
        ("gamma", lambda q, shape, scale: (q * (shape - 1) + 1, scale / q)),
        ("lognormal", lambda q, mu, sigma: (mu + sigma**2 * (1 - q) / q, sigma / q**0.5)),
    ],
)
@pytest.mark.filterwarnings("ignore:.*look like a real tail")
def test_the_correction_is_the_closed_form_map(family, correct, q):
    x = np.random.default_rng(0).gamma(6.0, 2.0, 300)
    uncorrected = sf.fit(x, family, method=raw(q)).params.values()
    corrected = sf.fit(x, family, method=sf.MLq(q, transform=None)).params.values()
    assert tuple(corrected) == approx(correct(q, *uncorrected), rel=1e-6)


def test_the_raw_poisson_fit_aims_at_the_recomputed_target():
    x = np.repeat(np.arange(30), np.round(1e6 * stats.poisson.pmf(np.arange(30), 3)).astype(int))
    assert sf.fit(x, "poisson", method=raw(0.7)).params["mean"] == approx(2.837, abs=1e-3)


def test_reweighting_reaches_the_fit_at_the_predicted_rate():
    trace = sf.reweight(NEWCOMB, "normal", q=0.83)
    assert trace.params == approx(sf.fit(NEWCOMB, "normal", method=raw(0.83)).params, rel=1e-7)
    assert trace.iterates["sd"][0] == approx(NEWCOMB.std())
    assert (trace.rate, trace.observed_rate) == approx((0.2577, 0.2577), abs=1e-3)
    assert trace.converged and not trace.damped


def test_q_above_one_works_where_plain_reweighting_diverges():
    trace = sf.reweight(NEWCOMB, "normal", q=1.5)
    assert trace.rate > 1 and trace.damped
    for params in (trace.params, sf.fit(NEWCOMB, "normal", method=raw(1.5)).params):
        assert tuple(params.values()) == approx((20.1351, 22.4423), abs=1e-4)


@pytest.mark.parametrize(("q", "mean"), [(1, 2.97), (1.0185, 4.07), (1.1, 7.75)])
def test_q_above_one_amplifies_an_outlier(q, mean):
    x = np.r_[stats.expon.ppf((np.arange(49) + 0.5) / 49), 100]
    assert 1 / sf.fit(x, "exponential", method=raw(q)).params["rate"] == approx(mean, abs=0.01)


def test_an_unfinished_trace_says_so():
    with pytest.warns(sf.FitWarning, match="did not converge"):
        assert "DID NOT CONVERGE" in repr(sf.reweight(NEWCOMB, "normal", q=0.83, max_steps=2))


def test_the_robust_start_survives_a_cluster_that_takes_the_papers_start():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1, 60), rng.normal(100, 1, 40)]
    assert sf.fit(x, "normal", method=sf.MLq(0.7, start="mle")).params["sd"] > 20
    assert sf.fit(x, "normal", method=sf.MLq(0.7)).params == approx({"mean": 0, "sd": 1}, abs=0.3)
