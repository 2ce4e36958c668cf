"""Verdicts on new rows, derived quantities and the kinds of junk, each against an oracle."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import steadyfit as sf

pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
RNG = np.random.default_rng(4)
CLEAN = RNG.gamma(5, 2, 150)
DIRTY = np.r_[CLEAN, 9999, 9999, -1, np.inf, np.nan]


@pytest.mark.parametrize("family", ["normal", "gamma", "weibull", "gev", "negative_binomial"])
@pytest.mark.parametrize("digits", [0, 9])
def test_verdicts_repeat_the_fits_own_whatever_the_batch(family, digits):
    x = DIRTY.round(digits * (family != "negative_binomial"))
    fit = sf.fit(x, family)
    assert fit.is_outlier(x).tolist() == fit.outliers.tolist() == [fit.is_outlier(v) for v in x]
    low, high = fit.limits
    assert fit.is_outlier([low - 0.01, low, high, high + 0.01]).tolist() == [1, 0, 0, 1]


def test_tail_probabilities_are_two_sided():
    fit, x = sf.fit(DIRTY, "gamma"), np.array([0.5, 9, 30, 90, -1, np.nan])
    expected = 2 * np.minimum(fit.dist.cdf(x), fit.dist.sf(x))
    np.testing.assert_allclose(fit.tail_probability(x), expected, rtol=1e-8)
    assert fit.is_outlier(sf.Intervals([1, 900], [np.inf, np.inf])).tolist() == [False, True]


def test_groups_answer_as_single_fits_do():
    samples = {"a": DIRTY, "b": 3 * CLEAN[:40], "c": [1.0]}
    fits = sf.fit_many(samples, "weibull")
    for ask in (
        lambda fit: fit.quantile([0.1, 0.99])[:4],
        lambda fit: (*fit.mean()[:4], *fit.tail_mean(0.9)[:4], *fit.tail(20)[:4], fit.aic),
        lambda fit: (*fit.limits, *fit.tolerance_interval(), *fit.capability(0, 90).cpk[:4]),
    ):
        together = np.array(ask(fits))
        assert np.isnan(together[:, 2]).all()
        for place, key in enumerate("ab"):
            np.testing.assert_allclose(together[:, place], ask(fits[key]), rtol=1e-4)
    assert fits.is_outlier([50, 50], by=["a", "b"]).tolist() == [True, False]
    assert fits.to_frame(p=fits.quantile(0.9))["p_high"][1] == fits.quantile(0.9).high[1]
    for label in "cd":
        with pytest.raises(sf.DataError, match=f"label '{label}'"):
            fits.is_outlier([1], by=[label])


def test_new_rows_of_a_regression_follow_the_textbook():
    x = np.linspace(0, 10, 60)
    y = 2 * x + np.random.default_rng(1).normal(size=60)
    model, new = sf.regress("y ~ x", {"x": x, "y": y}), pd.DataFrame({"x": [5, 30, 5, 5]})
    new["y"] = [12, 63, 20, np.nan]
    line, spread = np.polyfit(x, y, 1), np.sum((x - 5) ** 2)
    s = np.sqrt(np.sum((y - np.polyval(line, x)) ** 2) / 58)
    t = (new.y - np.polyval(line, new.x)) / (s * np.sqrt(1 + 1 / 60 + (new.x - 5) ** 2 / spread))
    np.testing.assert_allclose(
        model.tail_probability(new)[:2], 2 * stats.t.sf(abs(t), 58)[:2], rtol=0.05
    )
    assert model.is_outlier(new).tolist() == [False, False, True, False]
    assert sf.regress(y, x).is_outlier(new.x.to_numpy(), new.y).tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("family", ["normal", "lognormal", "weibull", "gev", "poisson"])
def test_means_and_likelihoods_match_scipy(family):
    x = DIRTY.round() if family == "poisson" else DIRTY
    fit = sf.fit(x, family)
    dist, kept = fit.dist, x[~fit.outliers & ~np.isnan(x)]
    assert fit.mean().value == pytest.approx(dist.mean(), rel=1e-8)
    if family == "poisson":
        shortfall, logs = (
            dist.isf(0.05 * (np.arange(10**4) + 0.5) / 10**4).mean(),
            dist.logpmf(kept),
        )
    else:
        shortfall, logs = integrate.quad(dist.isf, 0, 0.05)[0] / 0.05, dist.logpdf(kept)
    assert fit.tail_mean(0.95).value == pytest.approx(shortfall, rel=1e-4)
    assert fit.aic == pytest.approx(2 * len(fit.params) - 2 * logs.sum())
    assert fit.return_level(50, per_year=2).value == pytest.approx(dist.ppf(0.99))


def test_censored_likelihood_and_an_infinite_mean():
    fit = sf.fit(sf.Intervals.right_censored(np.minimum(CLEAN, 10), CLEAN > 10), "weibull")
    logs = np.where(CLEAN > 10, fit.dist.logsf(10), fit.dist.logpdf(CLEAN))
    assert fit.loglik == pytest.approx(logs.sum())
    assert sf.fit(1 + np.random.default_rng(0).pareto(0.6, 300), "pareto").mean().value == np.inf


def test_normal_tolerance_limits_and_capability():
    x = stats.norm.ppf((np.arange(20) + 0.5) / 20, 10, 2)
    fit, mean, s = sf.fit(x, "normal"), x.mean(), x.std(ddof=1)
    # The factors for 20 rows, as the tables of exact tolerance factors give them.
    assert (fit.tolerance_interval(0.95, 0.95).high - mean) / s == pytest.approx(2.760, abs=1e-3)
    low, high = fit.tolerance_interval(0.95, 0.95, side="lower")
    assert ((mean - low) / s, high) == (pytest.approx(2.396, abs=1e-3), np.inf)
    found = fit.capability(2, 22)
    assert (found.cp.value, found.cpk.value) == pytest.approx((20 / 6 / x.std(), 8 / 3 / x.std()))
    assert found.outside.value == pytest.approx(fit.dist.cdf(2) + fit.dist.sf(22))


def test_intervals_cover():
    x = np.random.default_rng(8).lognormal(1, 0.6, (600, 50))
    x[:, :5] = 9999
    fits = sf.fit_many(x, "lognormal")
    for found, truth in (
        (fits.mean(), np.exp(1.18)),
        (fits.tail_mean(0.9), np.exp(1.18) * stats.norm.sf(stats.norm.ppf(0.9) - 0.6) / 0.1),
        (fits.derive(lambda meanlog, sdlog: meanlog / sdlog), 1 / 0.6),
    ):
        assert 0.92 < np.mean((found.low < truth) & (truth < found.high)) < 0.98


def test_peaks_over_a_threshold():
    x = np.r_[10 * np.random.default_rng(3).pareto(5, 4000), 1e6, np.nan]
    fit, above = sf.fit(x, threshold=6), x[(x > 6) & (x < 1e6)]
    shape, _, scale = stats.genpareto.fit(above - 6, floc=0)
    expected = 6 + stats.genpareto.isf(4000 / len(above) / 36500, shape, scale=scale)
    assert fit.return_level(100, per_year=365).value == pytest.approx(expected, rel=2e-3)
    assert (fit.n_missing, fit.outliers.nonzero()[0].tolist()) == (1, [4000])
    assert fit.is_outlier([-5, 7, 1e6]).tolist() == [False, False, True]
    grouped = sf.fit_many(np.r_[x, x], "genpareto", by=np.repeat([0, 1], len(x)), threshold=6)
    assert grouped.quantile(0.999).high[1] == pytest.approx(fit.quantile(0.999).high, rel=1e-4)
    for ask in (fit.mean, lambda: fit.quantile(0.5), lambda: fit.tail(1)):
        with pytest.raises(ValueError, match="above 6"):
            ask()


def test_junk_is_named():
    rng = np.random.default_rng(6)
    bulk = rng.lognormal(3, 0.3, 1000)
    planted = {
        "units": 1000 * rng.lognormal(3, 0.3, 20),
        "code": np.full(9, -999.0),
        "impossible": -rng.uniform(1, 9, 4),
    }
    for kind, values in [
        *planted.items(),
        ("cluster", rng.normal(777, 4, 30)),
        ("scatter", 10 ** rng.uniform(3, 8, 30)),
    ]:
        (group,) = sf.fit(np.r_[values, bulk], "lognormal").junk
        assert (group.kind, group.rows.tolist()) == (kind, list(range(len(values))))
    fit = sf.fit(np.concatenate([*planted.values(), bulk]), "lognormal")
    assert [group.kind for group in fit.junk] == list(planted)
    assert "20 rows look like the bulk times 1000" in str(fit)
    assert "hold -999" in fit.report()
    assert sf.fit(bulk, "lognormal").junk == ()


def test_the_test_of_fit_for_censored_rows():
    rng, pvalues = np.random.default_rng(9), []
    for t in [*rng.weibull(2, (40, 200)), rng.lognormal(-0.2, 0.6, 1500)]:
        end = rng.uniform(0, 2, len(t))
        rows = sf.Intervals.right_censored(np.minimum(t, end), t > end)
        pvalues.append(sf.fit(rows, "weibull", method=sf.MLq(1)).goodness_of_fit().pvalue)
    assert stats.kstest(pvalues[:-1], "uniform").pvalue > 0.01
    assert pvalues[-1] < 1e-3


def test_dask_groups_answer_as_those_in_memory():
    dd = pytest.importorskip("dask.dataframe")
    frame = pd.DataFrame({"x": CLEAN, "g": np.arange(150) % 3})
    lazy, plain = dd.from_pandas(frame, npartitions=2), sf.fit_many(CLEAN, "gamma", by=frame.g)
    fits = sf.fit_many(lazy.x, "gamma", by=lazy.g)
    np.testing.assert_allclose(
        fits.quantile([0.1, 0.9]).high, plain.quantile([0.1, 0.9]).high, 1e-5
    )
    np.testing.assert_allclose(fits.limits, plain.limits, 1e-5)
    assert (
        np.asarray(plain[0].is_outlier(lazy.x + 25).compute()).tolist()
        == (plain[0].limits.high < CLEAN + 25).tolist()
    )


def test_mixtures_judge_what_lies_between_their_components():
    rows = np.random.default_rng(2).normal(size=(400, 2)) + 30 * (np.arange(400) % 2)[:, None]
    rows[0] = 15
    new = np.array([[0.5, 0.5], [14, 14], [30, 29], [99, 99]])
    table = sf.fit(rows, sf.Mixture("multivariate_normal", 2)).snapshot()
    column = sf.fit(rows[:, 0], sf.Mixture("normal", 2)).snapshot()
    assert table.is_outlier(new).tolist() == column.is_outlier(new[:, 0]).tolist() == [0, 1, 0, 1]
    assert column.mean().value == pytest.approx(rows[1:, 0].mean(), rel=1e-3)
