"""What is found when no family is named."""

import warnings

import numpy as np
import pytest
from scipy import stats

import steadyfit as sf

G = np.random.default_rng


def test_a_second_mode_is_a_component_and_the_ranking_agrees():
    x = np.r_[G(0).normal(80, 6, 175), G(1).normal(55, 6, 100)].round()
    fit = sf.fit(x)
    assert (fit.family, fit.n_outliers) == ("2 normal", 0)
    assert [part.params["mean"] for part in fit.components] == pytest.approx([80, 55], abs=1.5)
    assert sf.compare(x).best.params == fit.params
    with pytest.warns(sf.FitWarning, match=r"Mixture\('normal', 2\)"):
        sf.fit(x, "normal")


def test_newcomb_stays_one_normal_with_two_outliers():
    x = sf.datasets.newcomb()
    fit = sf.fit(x)
    assert (fit.family, sorted(x[fit.outliers])) == ("normal", [-44, -2])


def test_the_danish_losses_keep_their_tail(shared_data):
    losses = np.asarray(shared_data("danishuni")["Loss"])
    fit = sf.fit(losses)
    beyond = fit.dist.isf(0.01 * np.arange(0.5, 4000) / 4000).mean()
    assert fit.n_outliers == 0
    assert 1 / 1.5 < beyond / losses[losses > np.quantile(losses, 0.99)].mean() < 1.5


@pytest.mark.parametrize(
    ("law", "name"), [(stats.poisson(5), "poisson"), (stats.lognorm(1.5), "lognormal")]
)
@pytest.mark.parametrize("n", [1000, 30_000])
def test_real_zeros_are_a_point_mass(law, name, n):
    x = law.rvs(n, random_state=G(2)) * (np.arange(n) % 5 > 1)
    fit = sf.fit(np.r_[x, [999_999] * 30])
    assert (fit.family, fit.n_outliers) == (f"{name} + mass at 0", 30)
    assert fit.params["share_at_0"] == pytest.approx(0.4, abs=0.01)


@pytest.mark.parametrize("junk", [[9999] * 20, [-999] * 20, 300 * 10 ** G(0).uniform(0, 1.5, 20)])
def test_far_junk_changes_nothing(junk):
    x = np.r_[G(3).gamma(3, 1, 300), G(4).normal(25, 1, 12), G(5).normal(12, 1, 90)]
    clean, dirty = sf.fit(x), sf.fit(np.r_[x, junk])
    assert dirty.params == pytest.approx(clean.params, rel=1e-3)
    assert np.flatnonzero(dirty.outliers).tolist() == list(range(402, 422))


@pytest.mark.parametrize(
    "x",
    [
        np.exp(np.cumsum(G(6).normal(0.01, 0.03, 600))),
        10 ** G(7).uniform(-30, 30, 200),
        np.where(G(8).random(900) < 0.4, 5 * G(9).poisson(8, 900), G(10).poisson(35, 900)),
        np.minimum(G(11).gamma(3, 20, 700), 100),
    ],
    ids=["growing series", "many decades", "heaps", "top code"],
)
def test_awkward_columns_are_described_and_keep_their_rows(x):
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        fit = sf.fit(x)
    values = np.unique(x)
    between = (values[1:] + values[:-1]) / 2
    assert np.abs(fit.dist.cdf(between) - (x[:, None] < between).mean(axis=0)).max() < 0.06
    assert fit.n_outliers <= 0.01 * len(x)


def test_one_family_seldom_gets_a_mixture():
    laws = stats.norm(), stats.gamma(2), stats.t(4), stats.poisson(3), stats.lognorm(1)
    with warnings.catch_warnings(action="ignore", category=sf.FitWarning):
        fits = [sf.fit(law.rvs(300, random_state=G(seed))) for law in laws for seed in range(6)]
    assert sum(isinstance(fit, sf.MixtureFit) for fit in fits) <= 2


def test_whole_measurements_do_not_get_a_family_for_counts():
    for seed in range(5):
        assert hasattr(sf.fit(G(seed).gamma(25, 3, 300).round()).dist, "pdf")


def test_a_few_extra_zeros_leave_counts_as_counts():
    for seed in range(4):
        x = G(seed).poisson(1.5, 500) * (np.arange(500) % 3 > 0)
        assert hasattr(sf.fit(x).dist, "pmf")


def test_a_named_ranking_may_hold_mixtures():
    x = np.r_[G(0).poisson(2, 300), G(1).poisson(9, 200)]
    ranking = sf.compare(x, ["poisson", sf.Mixture("poisson", 2), sf.Inflated("poisson", at=40)])
    assert ranking.families == ("2 poisson", "poisson")
    assert "No value is equal to 40" in ranking.skipped["poisson + mass at 40"]
