"""Ranking families."""

import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import steadyfit as sf
from steadyfit.cli.app import app
from steadyfit.families import FAMILIES
from steadyfit.families.normal import Normal

G = np.random.default_rng
RIVALS = {
    "lognormal": stats.lognorm(0.8),
    "weibull": stats.weibull_min(2.0),
    "loglogistic": stats.fisk(3.0),
    "gamma": stats.gamma(3.0),
}
JUNK = {
    "multiple": lambda true, x, rng: x.max() * rng.uniform(3, 10, 100),
    "near": lambda true, x, rng: true.isf(stats.norm.sf(rng.normal(7, 1, 100))),
    "sentinels": lambda true, x, rng: rng.choice([-9999.0, 0.0, 999999.0], 100),
    "tiny": lambda true, x, rng: 1e-9 * x[:100],
}


def ranked(x, families=None, method=None):
    return sf.compare(x, families, method=method)


def test_on_clean_data_the_score_is_bic():
    x = G(0).gamma(6.0, 2.0, 400)
    laws = {"gamma": stats.gamma, "lognormal": stats.lognorm, "weibull": stats.weibull_min}
    bic = {
        name: 2 * law.nnlf(law.fit(x, floc=0), x) + 2 * np.log(400) for name, law in laws.items()
    }
    bic["normal"] = 2 * stats.norm.nnlf(stats.norm.fit(x), x) + 2 * np.log(400)
    assert ranked(x, list(bic)).scores == pytest.approx(bic, abs=0.5)


def test_on_counts_a_continuous_family_is_judged_by_its_unit_cells():
    x = G(1).poisson(12, 300)
    normal = stats.norm(*stats.norm.fit(x))
    cells = np.log(normal.cdf(x + 0.5) - normal.cdf(x - 0.5)).sum()
    poisson = stats.poisson.logpmf(x, x.mean()).sum()
    bic = {"normal": 2 * np.log(300) - 2 * cells, "poisson": np.log(300) - 2 * poisson}
    assert ranked(x, list(bic)).scores == pytest.approx(bic, abs=0.5)


@pytest.mark.parametrize("junk", JUNK)
@pytest.mark.parametrize("name", RIVALS)
def test_far_junk_does_not_change_the_winner(name, junk):
    rng, true = G(2), RIVALS[name]
    x = true.rvs(2000, random_state=rng)
    ranking = ranked(np.r_[x, JUNK[junk](true, x, rng)], list(RIVALS))
    assert ranking.best.family == name
    assert ranking.n_junk == pytest.approx(100, abs=5)


@pytest.mark.parametrize(
    ("name", "true"),
    [
        ("beta", stats.beta(0.4, 0.3)),
        ("student_t", stats.t(2)),
        ("poisson", stats.poisson(0.3)),
        ("negative_binomial", stats.nbinom(2, 0.3)),
        ("pareto", stats.pareto(1.5)),
        ("exponential", stats.expon()),
    ],
)
@pytest.mark.parametrize("n", [2000, 20_000])
def test_each_kind_of_data_finds_its_family(name, true, n):
    ranking = ranked(true.rvs(n, random_state=G(3)))
    assert (ranking.best.family, ranking.n_junk) == (name, 0)
    assert set(ranking) | set(ranking.skipped) >= set(FAMILIES)


@pytest.mark.parametrize("n", [2000, 20_000])
def test_stray_fractions_and_negatives_do_not_rule_out_counts(n):
    ranking = ranked(np.r_[G(4).poisson(4, n), np.repeat([2.5, -1.0], n // 200)])
    assert ranking.best.family == "poisson"


@pytest.mark.parametrize(("value", "rows"), [(0, 600), (0, 900), (3e6, 900)])
def test_a_large_share_of_one_value_does_not_change_the_winner(value, rows):
    x = np.r_[np.full(rows, value), G(0).lognormal(7, 1, 2000 - rows)]
    named, searched = ranked(x, list(FAMILIES)), ranked(x)
    assert (named.best.family, named.n_junk) == ("lognormal", rows)
    # Zeros are real, and a far value is a code.
    expected = ("lognormal", rows) if value else ("lognormal + mass at 0", 0)
    assert (searched.best.family, searched.n_junk) == expected


def test_a_real_heavy_tail_is_kept():
    best = ranked(G(14).pareto(0.8, 5000)).best
    assert best.family == "genpareto"
    assert best.outliers.sum() <= 2


def test_the_danish_losses_keep_their_tail(shared_data):
    x = shared_data("danishuni")["Loss"].to_numpy()
    best = ranked(x).best
    assert best.outliers.mean() < 0.01
    assert 1 / 1.7 < best.dist.ppf(0.99) / np.quantile(x, 0.99) < 1.7


def test_newcomb_is_normal_or_tied_with_it():
    ranking = ranked(sf.datasets.newcomb())
    assert "normal" in (ranking.best.family, *ranking.tied)
    assert not ranking.none_fits


def test_the_order_of_the_families_hardly_moves_a_score():
    x, names = np.r_[G(5).gamma(2, 3, 1000), G(6).uniform(200, 900, 50)], [*RIVALS, "normal", "gev"]
    forward, backward = ranked(x, names), ranked(x, names[::-1])
    assert forward.families == backward.families
    assert forward.behind == pytest.approx(backward.behind, rel=0.01, abs=0.05)


def test_units_and_row_order_do_not_matter():
    x = np.r_[G(5).weibull(1.5, 300), G(6).normal(40, 1, 15)]
    plain = ranked(x, [*RIVALS, "normal"]).behind
    for other in (x[::-1], 1e100 * x, 1e-100 * x):
        assert ranked(other, list(plain)).behind == pytest.approx(plain, abs=0.05)


def test_it_says_when_none_fits():
    ranking = ranked(G(7).uniform(3, 9, 1000), ["normal", "gamma"])
    assert ranking.none_fits
    assert repr(ranking).startswith("NONE FITS")


def test_a_skipped_family_has_its_reason():
    class Broken(Normal):
        name = "broken"

        def isf(self, p, theta):
            raise OverflowError("out of range")

    ranking = ranked(G(8).normal(-3, 1, 100), ["gamma", Broken(), "normal"])
    assert ranking.families == ("normal",)
    assert "needs values above 0" in ranking.skipped["gamma"]
    assert "out of range" in ranking.skipped["broken"]
    with pytest.raises(KeyError, match="skipped"):
        ranking["gamma"]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([4.2] * 12,), sf.DataError, "All values are equal"),
        (([],), sf.DataError, "is empty"),
        (([1, 2, 4], []), ValueError, "families is empty"),
        (([1, 2, 4], ["gama"]), ValueError, "gamma"),
        (([1, 2, 4], None, "mle"), TypeError, "method must be"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        ranked(*arguments)


def test_the_forms_of_a_ranking_agree():
    ranking = ranked(G(9).gamma(2, 1, 200), ["normal", "weibull", "gamma", "poisson"])
    plain = json.loads(json.dumps(ranking.to_dict(), allow_nan=False))
    assert [row["family"] for row in plain["ranking"]] == list(ranking)
    assert plain["params"] == ranking.best.params
    assert list(plain["skipped"]) == ["poisson"]
    for backend in ("pandas", "polars"):
        assert list(ranking.to_frame(backend)["score"]) == sorted(ranking.scores.values())


def test_a_fit_that_sets_a_tail_aside_names_a_family_that_keeps_it():
    with pytest.warns(sf.FitWarning, match="genpareto family has such"):
        sf.fit(G(10).pareto(1.5, 2000), "exponential")


def test_censored_rows_count_by_their_probability():
    life, limit = G(12).weibull(2, 600), G(13).uniform(0, 2, 600)
    x, censored = np.minimum(life, limit), life > limit
    data, bic = stats.CensoredData.right_censored(x, censored), {}
    for name, law in (("weibull", stats.weibull_min), ("lognormal", stats.lognorm)):
        fitted = law(*law.fit(data, floc=0))
        likelihood = np.where(censored, fitted.logsf(x), fitted.logpdf(x)).sum()
        bic[name] = 2 * np.log(600) - 2 * likelihood
    assert ranked(data, list(bic)).scores == pytest.approx(bic, abs=0.5)


def test_counts_equal_repeated_rows():
    x = G(15).gamma(1.2, 1, 1000).round(1)
    values, counts = np.unique(x, return_counts=True)
    table = sf.compare(values, list(RIVALS), counts=counts)
    assert table.scores == pytest.approx(ranked(x, list(RIVALS)).scores, abs=0.05)
    assert table.n_junk == 0


def test_truncation_is_allowed_for():
    x = G(16).normal(3, 1, 3000)
    ranking = sf.compare(x[x > 2.5], ["lognormal", "normal"], truncated=(2.5, None))
    assert ranking.best.family == "normal"
    assert not ranking.none_fits


def test_the_command():
    text = "x\n" + "\n".join(map(str, [*G(11).lognormal(0, 1, 200), -9999]))
    arguments = ["compare", "-", "-f", "normal, gamma", "-f", "lognormal"]
    shown = CliRunner().invoke(app, arguments, input=text).stdout
    assert shown.startswith("The best of 3 for 201 values is lognormal")
    assert "-9999" in shown
    plain = json.loads(CliRunner().invoke(app, [*arguments, "--json"], input=text).stdout)
    assert (plain["family"], plain["n_outliers"]) == ("lognormal", 1)


@pytest.mark.parametrize(("mean", "codes"), [(0.3, 0), (4, 10)])
def test_small_counts_get_a_family_for_counts(mean, codes):
    for seed in range(5):
        x = np.r_[G(seed).poisson(mean, 500), [-1] * codes]
        assert sf.compare(x).best.family in ("poisson", "negative_binomial", "geometric")


def test_the_negative_half_of_a_bulk_is_no_cluster():
    x = G(0).laplace(0, 300, 6000).round(-2)
    x[:120] = np.resize([-1e5, 1e5], 120)
    assert sf.compare(x, resolution=100).best.family == "laplace"


def test_a_cluster_of_binned_junk_does_not_decide():
    x = np.r_[G(0).gamma(3, 2, 750), G(1).uniform(700, 840, 250)].round()
    best = sf.compare(sf.Intervals(x - 0.5, x + 0.5)).best
    assert best.family in ("gamma", "weibull", "gumbel") and best.outliers[750:].all()


def test_advice_on_a_large_sample_names_the_true_family_despite_junk():
    x = G(0).lognormal(0, 0.3, 300_000)
    x[:15_000] = 1e6
    with pytest.warns(sf.FitWarning, match="The lognormal family has such"):
        sf.fit(x, "normal")


@pytest.mark.parametrize(
    ("true", "name"),
    [(stats.lognorm(1), "lognormal"), (stats.t(3), "student_t"), (stats.pareto(2), "pareto")],
)
def test_a_long_tail_is_given_its_own_family(true, name):
    with pytest.warns(sf.FitWarning, match=f"The {name} family has such a tail"):
        sf.fit(true.rvs(3000, random_state=G(17)), "normal")


def test_the_danish_losses_are_given_a_pareto_tail(shared_data):
    with pytest.warns(sf.FitWarning, match="pareto family has such a tail"):
        sf.fit(shared_data("danishuni")["Loss"], "lognormal")


@pytest.mark.parametrize("step", [1, 7, 30])
def test_failures_on_tied_dates_and_their_survivors_are_no_junk(step):
    life = np.ceil(2600 * G(18).weibull(1.5, 4000) / step) * step
    data = sf.Intervals.right_censored(np.minimum(life, 120), life > 120)
    ranking = sf.compare(data, ["exponential", "weibull", "lognormal", "pareto"])
    assert (ranking.n_junk, ranking.best.n_outliers) == (0, 0)


def test_sampling_weights_choose_the_family_of_the_population():
    # Sampling in proportion to size turns an exponential into a gamma of shape 2.
    x = np.r_[G(19).gamma(2, 1, 3000), [1e4] * 30]
    weights, names = 1 / np.clip(x, 0.02, 10), ["exponential", "weibull", "lognormal"]
    small, large = (sf.compare(x, names, weights=scale * weights) for scale in (1e-6, 1e6))
    assert small.scores == pytest.approx(large.scores)
    assert "exponential" in (small.best.family, *small.tied) and small.n_junk == 30
    assert ranked(x, names).behind["exponential"] > 100


@pytest.mark.parametrize(
    ("x", "names"),
    [
        (G(20).uniform(size=60), ["student_t", "normal"]),
        (G(20).binomial(20, 0.3, 300), ["negative_binomial", "poisson"]),
    ],
)
def test_a_family_at_its_limit_loses_to_that_limit(x, names):
    ranking = ranked(x, names)
    assert (ranking[names[0]].status, ranking.best.family) == ("at a limit", names[1])
    assert "at a limit" not in [doubt.code for doubt in ranking.diagnostics]


def test_junk_among_the_negative_rows_does_not_make_them_all_a_cluster():
    rng, true = G(21), stats.t(3)
    for _ in range(10):
        x = np.r_[true.rvs(380, random_state=rng), true.isf(stats.norm.sf(rng.normal(5, 1, 20)))]
        assert ranked(x, ["normal", "student_t", "lognormal", "weibull"]).n_junk < 40


def test_bins_that_share_whole_edges_are_not_counts():
    low = np.floor(np.random.default_rng(0).gamma(4, 1, 1000))
    assert sf.compare(sf.Intervals(low, low + 1), ["poisson", "gamma"]).best.family == "gamma"
    low = 2 * (np.random.default_rng(1).poisson(4, 1000) // 2)
    assert sf.compare(sf.Intervals(low, low + 1), ["poisson"]).best.family == "poisson"
