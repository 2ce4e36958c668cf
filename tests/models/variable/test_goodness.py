"""The test of fit, and telling a tail from junk."""

import warnings

import numpy as np
import pytest
from scipy import optimize, stats

import steadyfit as sf

G = np.random.default_rng


def goodness(x, family, method=None):
    return sf.fit(x, family, method=method).goodness_of_fit()


def tail_is_named(samples, family):
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        fits = sf.fit_many(np.array(samples, dtype=float, ndmin=2), family)
    return np.isin(fits.status, ["long tail", "too narrow"])


@pytest.mark.parametrize(
    ("family", "draw"),
    [
        ("normal", lambda g: g.normal(size=25)),
        ("gamma", lambda g: np.r_[g.gamma(2, 1, 300), g.uniform(30, 90, 30), 0, -1]),
        ("poisson", lambda g: np.r_[g.poisson(3, 300), [99] * 10]),
        ("weibull", lambda g: g.weibull(1.3, 1000).round(1)),
        ("normal", lambda g: np.r_[g.normal(0, 2, 20_000).round(), [-9999] * 500]),
    ],
)
@pytest.mark.filterwarnings("ignore:.*longer tail")
def test_p_values_are_uniform_when_the_bulk_fits(family, draw):
    rng = G(0)
    pvalues = np.array([goodness(draw(rng), family).pvalue for _ in range(150)])
    assert stats.kstest(pvalues, "uniform").pvalue > 0.001
    assert np.mean(pvalues < 0.05) < 0.11


@pytest.mark.filterwarnings("ignore:.*real tail:steadyfit.FitWarning")
def test_a_wrong_bulk_is_rejected_despite_junk_and_p_is_never_zero():
    assert goodness(np.r_[G(1).gamma(4, 1, 1000), [500] * 50], "normal").pvalue < 1e-4
    assert 0 < goodness(G(1).uniform(size=100_000), "normal").pvalue < 1e-300


def test_with_few_cells_it_is_pearsons_test():
    counts = np.array([205, 70, 20, 5])

    def shares(mean):
        return np.r_[stats.poisson.pmf([0, 1, 2], mean), stats.poisson.sf(2, mean)]

    best = optimize.minimize_scalar(lambda m: -counts @ np.log(shares(m)), bounds=(0.1, 1))
    expected = stats.chisquare(counts, 300 * shares(best.x), ddof=1)
    result = goodness(np.repeat(np.arange(4), counts), "poisson", sf.MLq(1))
    assert (result.statistic, result.pvalue) == pytest.approx(tuple(expected), rel=0.02)


def test_the_test_ignores_units_and_prints():
    x = G(2).gamma(3, 1, 200)
    result = goodness(x, "gamma")
    assert goodness(1e50 * x[::-1], "gamma").statistic == pytest.approx(result.statistic, rel=1e-4)
    assert "gamma family" in repr(result)
    assert result.to_dict()["window"] == [0.0, None]


def test_too_few_values_are_refused():
    with pytest.raises(sf.DataError, match="Too few rows or distinct values"):
        goodness([1.0, 2.0, 4.0, 4.5], "normal")


def test_intervals_are_refused():
    x = G(7).exponential(size=50)
    with pytest.raises(sf.DataError, match="intervals"):
        goodness(sf.Intervals.right_censored(x, x > 2), "exponential")


@pytest.mark.parametrize("step", [1e-9, 0.5])
@pytest.mark.parametrize("junk", [[9999.0] * 9, [5.25, 5.25, 4.37]])
def test_cells_follow_the_rounding_and_not_the_junk(step, junk):
    samples = step * (G(3).normal(5, 1, (20, 500)) / step).round()
    pvalues = [goodness(np.r_[x, junk], "normal").pvalue for x in samples]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


@pytest.mark.parametrize(
    ("family", "true"),
    [
        ("lognormal", stats.pareto(1.3)),
        ("normal", stats.t(2)),
        ("exponential", stats.lomax(1.5)),
        ("poisson", stats.geom(0.2)),
    ],
)
def test_a_real_tail_is_noticed(family, true):
    assert tail_is_named(true.rvs((20, 1500), random_state=G(4)), family).mean() > 0.8


@pytest.mark.parametrize("score", [-6, 0, 6, 25])
def test_junk_is_not_taken_for_a_tail(score):
    x = G(5).normal(size=(50, 500))
    x[:, :50] += score
    assert not tail_is_named(x, "normal").any()


def test_a_batch_gives_each_samples_own_verdict():
    x = G(6).standard_t(2, (12, 300))
    x[::2, 250:] = np.nan
    together = tail_is_named(x, "normal").tolist()
    assert together == [tail_is_named(row[np.isfinite(row)], "normal")[0] for row in x]
    assert any(together)


@pytest.mark.parametrize(
    ("name", "family", "expected"),
    [("danishuni", "lognormal", True), ("nerve", "gamma", False), ("groundbeef", "gamma", False)],
)
def test_published_data(shared_data, name, family, expected):
    assert tail_is_named(shared_data(name).iloc[:, -1], family)[0] == expected
