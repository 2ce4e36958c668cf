"""A saved result answers as the fit did, for ever, and a bad file is refused."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from saved_cases import answers, results

import steadyfit as sf
from steadyfit.api.load import KINDS

HERE = Path(__file__).parent
# These files were written when format 1 was new. Add to them, and never write them again.
PROMISED = json.loads((HERE / "format_1" / "answers.json").read_text())
X = np.arange(1.0, 41)
ROWS = {"x": X, "y": 2 * X + np.sin(7 * X)}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


def edited(path, change):
    content = json.loads(path.read_text())
    del content["checksum"]
    change(content)
    path.write_text(json.dumps(content))
    return path


def test_every_kind_answers_alike_in_a_new_process(tmp_path):
    fitted = results()
    for name, result in fitted.items():
        result.save(tmp_path / f"{name}.json")
        assert sf.load(tmp_path / f"{name}.json").to_dict() == json.loads(
            json.dumps(result.to_dict())
        )
    code = (
        f"import json, pathlib, sys; sys.path.append({str(HERE)!r}); import saved_cases as c; "
        f"files = pathlib.Path({str(tmp_path)!r}).iterdir(); "
        "print(json.dumps({f.stem: c.answers(f.stem, c.sf.load(f)) for f in files}))"
    )
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    for name, result in fitted.items():
        slack = 1e-9 if "regression" in name or "multivariate" in name else 0
        np.testing.assert_allclose(loaded[name], answers(name, result), rtol=slack, err_msg=name)


@pytest.mark.parametrize("name", PROMISED)
def test_files_of_format_1_still_open(name):
    saved = sf.load(HERE / "format_1" / f"{name}.json")
    np.testing.assert_allclose(answers(name, saved), np.array(PROMISED[name], float), rtol=1e-6)
    assert "saved result" in str(pickle.loads(pickle.dumps(saved)))


def test_every_kind_has_a_promised_file():
    files = [file for file in (HERE / "format_1").iterdir() if file.stem != "answers"]
    assert {json.loads(file.read_text())["kind"] for file in files} >= set(KINDS)


def test_a_saved_regression_still_tests_and_tabulates():
    model = sf.regress("y ~ x", ROWS)
    saved = model.snapshot()
    assert saved.wald_test().statistic == pytest.approx(model.wald_test().statistic)
    assert saved.to_frame()["low"].tolist() == pytest.approx(model.to_frame()["low"].tolist())
    assert saved.mle == model.mle


def test_a_file_is_small_and_holds_no_rows(path):
    x = np.r_[np.random.default_rng(0).normal(size=200_000), 98765.4321]
    sf.fit(x, "normal").save(path)
    assert path.stat().st_size < 5000
    assert not any(f"{value:.9f}"[:8] in path.read_text() for value in (x[-1], x[0]))
    with pytest.raises(sf.DataError, match="holds no rows"):
        _ = sf.load(path).outliers


def test_intervals_between_the_tabulated_ones_are_close():
    fit = sf.fit(np.random.default_rng(1).weibull(2, 25), "weibull")
    own, saved = fit.quantile(0.93, 0.85), fit.snapshot().quantile(0.93, 0.85)
    assert saved[2:4] == pytest.approx(own[2:4], abs=0.005 * (own.high - own.low))


def test_damaged_and_later_files_are_refused(path):
    sf.fit(X, "normal").save(path)
    text = path.read_text()
    for changed, message in (
        (text[:200], "damaged"),
        (text.replace("20.5", "21.5"), "checksum"),
        (text.replace('"format": 1', '"format": 2'), "Upgrade"),
        ("x\n1\n", "not a saved"),
        ("{}", "not a saved"),
    ):
        path.write_text(changed)
        with pytest.raises(sf.DataError, match=message):
            sf.load(path)
    path.write_text(json.dumps(json.loads(text), indent=4, sort_keys=True))
    assert sf.load(path).params["mean"] == pytest.approx(20.5)


@pytest.mark.parametrize("name", ["fit", "groups", "regression", "multivariate"])
def test_each_missing_or_wrong_field_is_named(name, path):
    text = (HERE / "format_1" / f"{name}.json").read_text()
    for key in json.loads(text)["model"].keys() - {"peaks", "quantiles", "residual_quantiles"}:
        for change in (
            lambda c, k=key: c["model"].pop(k),
            lambda c, k=key: c["model"].update({k: {"a": "b"}}),
        ):
            path.write_text(text)
            with pytest.raises(sf.DataError):
                sf.load(edited(path, change))


@pytest.mark.parametrize(
    "term",
    [
        "I(x + len(open('made', 'w').name))",
        "I(x.to_csv('made'))",
        "np.save('made', x)",
        "I(x + 9**9**9)",
    ],
)
def test_a_formula_runs_only_built_in_transforms(term, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    sf.regress("y ~ x", ROWS).save(path)
    edited(path, lambda c: c["model"]["predictors"][0]["design"].update(formula=f"y ~ {term}"))
    with pytest.raises(sf.DataError, match="no built-in transform"):
        sf.load(path)
    assert not Path("made").exists()


@pytest.mark.parametrize("formula", ["y ~ . - id", "y ~ x + id - id"])
def test_a_column_that_is_subtracted_is_not_needed_again(formula, path):
    x = np.arange(20.0)
    model = sf.regress(formula, {"id": x**2, "x": x, "y": 2 * x + np.sin(x)})
    model.save(path)
    saved, new = sf.load(path), {"x": [3.0, 4.0], "y": [6.0, 99.0]}
    assert saved.predict(new) == pytest.approx(model.predict(new))
    assert saved.is_outlier(new).tolist() == [False, True]


def test_own_code_must_be_passed_again(path):
    def root(x):
        return np.sqrt(x)

    power = 2  # noqa: F841
    model = sf.regress("y ~ root(x) + I(x**power)", ROWS)
    model.save(path)
    with pytest.raises(sf.DataError, match="context="):
        sf.load(path)
    assert sf.load(path, context={"root": root}).predict({"x": 7}) == pytest.approx(
        model.predict({"x": 7})
    )
    with pytest.raises(ValueError, match="cannot be saved"):
        sf.regress("y ~ I(x - x.mean())", ROWS).save(path.with_name("other.json"))
    assert not path.with_name("other.json").exists()


def test_a_custom_family_must_be_the_same(path):
    def family(power):
        def logpdf(x, scale):
            return np.log(power / scale) + (power - 1) * np.log(x / scale) - (x / scale) ** power

        return sf.custom_family("mine", logpdf, {"scale": "positive"}, "positive")

    fit = sf.fit(
        np.random.default_rng(2).weibull(2, 60), family(2), method=sf.MLq(0.9, corrected=False)
    )
    fit.save(path)
    assert sf.load(path, family(2)).limits == fit.limits
    for given, message in (
        (None, "Pass it again"),
        (family(3), "not the one"),
        ("gamma", "not the one"),
    ):
        with pytest.raises(sf.DataError, match=message):
            sf.load(path, given)


def test_labels_keep_their_types(path):
    days = np.repeat(np.array(["2024-05-01", "2024-05-02"], dtype="datetime64[D]"), 20)
    for by in (days, [days, ["a"] * 40], [None] * 20 + [1.5] * 20):
        fits = sf.fit_many(X, "normal", by=by)
        fits.save(path)
        saved = sf.load(path)
        assert [saved[key].params for key in fits] == [fits[key].params for key in fits]
        assert saved.is_outlier(X + 20, by=by).tolist() == fits.is_outlier(X + 20, by=by).tolist()


def test_saved_groups_and_rankings_tabulate_as_the_fits_do():
    fits = sf.fit_many([X, X**1.2], "normal", method=sf.Hellinger())
    assert fits.snapshot().to_frame().equals(fits.to_frame())
    ranking = sf.compare(X, ["normal", "gumbel", "exponential"])
    assert (ranking.snapshot().behind, ranking.snapshot().tied) == (ranking.behind, ranking.tied)
