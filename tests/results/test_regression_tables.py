"""What a regression gives for a paper's table, against textbook formulas."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import steadyfit as sf
from steadyfit.cli.app import app

PLAIN = sf.MLq(1)
pytestmark = pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 240))
    firm, g = np.arange(240) // 8, np.array(["p", "q", "r"])[np.arange(240) % 3]
    life = np.exp(1 + 0.5 * a) * rng.weibull(2, 240)
    return pd.DataFrame(
        {"a": a, "b": b, "g": g, "firm": firm, "t": np.minimum(life, 4), "e": 1 * (life < 4)}
        | {"y": 1 + a + 0.1 * b + rng.normal(size=240), "k": rng.poisson(np.exp(1 + 0.3 * a))}
        | {"shared": a + rng.normal(size=240) + 2 * rng.normal(size=30)[firm]}
    )


def squares(y, *columns):
    return np.linalg.lstsq(np.c_[np.ones(len(y)), *columns], y)[1][0]


def test_clustered_errors_are_liang_and_zegers(rows):
    fit, x = sf.regress("shared ~ a", rows, cluster="firm"), np.c_[np.ones(240), rows.a]
    sums = (x * fit.residuals[:, None]).reshape(30, 8, 2).sum(axis=1) @ np.linalg.inv(x.T @ x)
    assert fit.cov == pytest.approx(sums.T @ sums * 30 / 29 * 239 / 238, rel=1e-4)
    assert fit.df == 29 and "30 clusters" in str(fit)
    assert fit.bootstrap(200).se["Intercept"] == pytest.approx(fit.se["Intercept"], rel=0.2)


def test_contrasts_by_text_and_by_matrix(rows):
    fit = sf.regress("y ~ a + b + g", rows)
    values, matrix = (
        np.array([*fit.params.values()]),
        np.array([[0, 1, -2, 0, 0], [0, 0, 0, 1, -1]]),
    )
    gaps, cov = matrix @ values - [1, 0], matrix @ fit.cov @ matrix.T
    test = fit.wald_test("a = 2*b + 1, g[T.q] = g[T.r]")
    assert [*test.statistic.values()] == pytest.approx([gaps @ np.linalg.solve(cov, gaps) / 2])
    for given in (matrix, ["a - b*2", "`g[T.q]` - g[T.r]"]):
        found = fit.contrast(given)
        assert [*found.estimate.values()] == pytest.approx(matrix @ values)
        assert [*found.se.values()] == pytest.approx(np.sqrt(cov.diagonal()))
    again = fit.wald_test("g[T.q] = g[T.r] = 0, g[T.q] = 0", "g", np.eye(5)[3:])
    assert [*again.df.values()] == [2, 2, 2]
    assert np.ptp([*again.pvalue.values()]) < 1e-9


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("a * b = 1", "not linear"),
        ("a = c", "coefficient 'c'"),
        ("a = 1, a = 2", "contradict"),
        ([[1, 2]], "shape"),
        ("a - a = 0", "says nothing"),
    ],
)
def test_bad_hypotheses(rows, given, message):
    with pytest.raises(ValueError, match=message):
        sf.regress("y ~ a + b", rows).wald_test(given)


def test_anova_and_r2_are_those_of_least_squares_without_the_junk(rows):
    rows.loc[:9, "y"] += 80
    small, large = sf.regress("y ~ a", rows), sf.regress("y ~ a + b", rows)
    kept = rows[10:]
    none, one, two = (squares(kept.y, *[kept.a, kept.b][:k]) for k in range(3))
    f, test = (one - two) / (two / 227), sf.anova(large, small)
    assert test.pvalue[0] == pytest.approx(stats.f.sf(f, 1, 227))
    assert large.r2 == pytest.approx(1 - two / none)
    assert large.loglik == pytest.approx(-115 * (np.log(2 * np.pi * two / 230) + 1))
    assert test.to_frame().model.tolist() == ["y ~ a + b"]


def test_anova_of_counts_is_the_chi_squared_test(rows):
    small, large = (sf.regress(f, rows, "poisson", method=PLAIN) for f in ("k ~ a", "k ~ a + g"))
    logs = [stats.poisson.logpmf(rows.k, fit.fitted).sum() for fit in (small, large)]
    assert sf.anova(small, large).pvalue[0] == pytest.approx(stats.chi2.sf(2 * np.diff(logs)[0], 2))
    assert large.aic == pytest.approx(8 - 2 * logs[1])


def test_anova_allows_for_clusters(rows):
    fits = [sf.regress(f, rows, cluster="firm") for f in ("shared ~ a", "shared ~ a + firm")]
    assert sf.anova(*fits).pvalue[0] == pytest.approx(fits[1].pvalues["firm"], rel=0.15)


def test_models_that_are_not_nested_are_refused(rows):
    fit = sf.regress("k ~ a + g", rows)
    for other, message in (
        (sf.regress("k ~ b", rows), "not nested"),
        (sf.regress("y ~ a", rows), "not nested"),
        (sf.regress("k ~ a", rows, "poisson"), "not nested"),
        (sf.regress("k ~ a", rows.assign(a=rows.a.mask(rows.index < 3))), "different rows"),
        (sf.regress("k ~ g + I(2 * a)", rows), "the same"),
    ):
        with pytest.raises(ValueError, match=message):
            sf.anova(other, fit)


def test_ratios(rows):
    fit = sf.regress("k ~ a", rows, "poisson")
    table = fit.to_frame(exponentiate=True).set_index("term")
    assert table.loc["a", ["low", "high"]].tolist() == pytest.approx(np.exp(fit.conf_int()["a"]))
    assert fit.ratios().kind == "rate ratio"
    with pytest.raises(ValueError, match="no ratio"):
        sf.regress("y ~ a", rows).ratios()


def test_quantiles_and_survival(rows):
    fit, new = sf.regress("Surv(t, e) ~ a", rows, "weibull"), {"a": [1.0]}
    law = stats.weibull_min(fit.dispersion["shape"], scale=np.exp(sum(fit.params.values())))
    assert fit.predict(new, quantile=[0.1, 0.5]) == pytest.approx(law.ppf([0.1, 0.5]))
    assert fit.predict(new, survival=[-1, 0, 3]) == pytest.approx(law.sf([-1, 0, 3]))
    # At this share the quantile is the characteristic life, whose limits need no delta method.
    by_quantile = fit.predict(new, quantile=-np.expm1(-1), interval="confidence").to_frame()
    assert by_quantile.to_numpy()[0] == pytest.approx(
        np.ravel(fit.predict(new, interval="confidence"))
    )
    assert np.isnan(fit.predict({"a": [np.nan]}, quantile=0.1, interval="confidence")).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        fit.predict(new, quantile=10)


def test_censored_rows_are_drawn_as_such(rows):
    from matplotlib.figure import Figure

    fit, ax = sf.regress("Surv(t, e) ~ a", rows, "weibull"), Figure().subplots()
    drawn = {line.get_label(): line.get_ydata() for line in sf.plots.observed(fit, ax=ax).lines}
    assert set(drawn["right-censored"]) == {4} and max(drawn["data"]) < 4


def test_the_command_line_reaches_it_all(rows, tmp_path):
    rows.assign(e=rows.e.map({1: "failed", 0: "running"})).to_csv(tmp_path / "a.csv", index=False)
    arguments = [
        "regress",
        str(tmp_path / "a.csv"),
        "Surv(t, e) ~ a + g",
        "-f",
        "weibull",
        "--json",
    ]
    arguments += ["--dispersion", "~ b", "--cluster", "firm", "--ratios", "--against", "~ a"]
    arguments += ["--hypothesis", "a = 0.5", "--at", "a=1,g=q,b=0", "--quantile", "0.1"]
    found = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    fit = sf.regress("Surv(t, e) ~ a + g", rows, "weibull", dispersion="~ b", cluster="firm")
    assert found["se"] == pytest.approx(fit.se)
    assert found["ratios"]["a"]["estimate"] == pytest.approx(np.exp(fit.params["a"]))
    b10 = fit.predict({"a": 1, "g": "q", "b": 0}, quantile=0.1)
    assert found["predictions"][0]["value"] == pytest.approx(b10[0])
    assert found["anova"]["df"] == [2] and "a = 0.5" in found["hypotheses"]


def test_the_estimator_keeps_names_and_takes_an_exposure(rows):
    from steadyfit.sklearn import MLqRegressor

    model = MLqRegressor(family="poisson").fit(rows[["a", "b"]], rows.k, exposure=rows.t)
    fit = sf.regress("k ~ a + b + offset(log(t))", rows, "poisson")
    assert model.result_.params == pytest.approx(fit.params)
    assert model.predict(rows[["a", "b"]], exposure=rows.t) == pytest.approx(fit.fitted)
