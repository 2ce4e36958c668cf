"""Saving a fit from the command line, and checking files against it."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from steadyfit.cli.app import app

FITS = {
    "column": ["fit", "old.csv", "-c", "y", "-f", "normal"],
    "groups": ["fit", "old.csv", "-c", "y", "-f", "normal", "--by", "g"],
    "table": ["fit", "old.csv", "-c", "y", "-c", "x", "-f", "multivariate_normal"],
    "regression": ["regress", "old.csv", "y ~ x + g"],
}


def run(*arguments):
    return CliRunner().invoke(app, list(arguments), catch_exceptions=False)


def write(name, seed, shift=0.0, junk=(), labels="ab"):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"g": rng.choice(list(labels), 600), "x": rng.normal(size=600)})
    frame["y"] = 20 + shift + frame.x + rng.normal(size=600).clip(-2.5, 2.5)
    frame.loc[list(junk), "y"] = 9999
    frame.to_csv(name, index=False)


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("old.csv", 0, junk=[1, 2])


@pytest.mark.parametrize("kind", FITS)
def test_the_exit_status_tells_outliers_from_drift(kind):
    assert run(*FITS[kind], "--save", "fit.json").exit_code == 0
    for shift, junk, status in ((0, [], 0), (0, [7], 3), (0.6, [], 4), (0.6, [7], 5)):
        write("new.csv", 1, shift, junk)
        result = run("check", "fit.json", "new.csv", "--json", "--rows", "rows.csv")
        assert result.exit_code == status
        assert [row["line"] for row in json.loads(result.stdout)["outliers"]] == [9] * len(junk)
        assert np.flatnonzero(pd.read_csv("rows.csv")["outlier"]).tolist() == junk
    text = run("check", "fit.json", "new.csv", "--allow", "0.01")
    assert (text.exit_code, "has drifted" in text.stdout, "9999" in text.stdout) == (4, True, True)


def test_rows_that_cannot_be_judged_do_not_pass():
    run(*FITS["groups"], "--save", "fit.json")
    write("new.csv", 1, labels="abz")
    result = run("check", "fit.json", "new.csv")
    assert (result.exit_code, "no fit (z)" in result.stdout) == (3, True)
    pd.DataFrame({"g": ["a"], "y": [None]}).to_csv("new.csv", index=False)
    assert run("check", "fit.json", "new.csv").exit_code == 1


def test_no_file_is_destroyed():
    assert run(*FITS["column"], "--save", "old.csv").exit_code == 2
    assert [run(*FITS["column"], "--save", "fit.json").exit_code for _ in "12"] == [0, 0]
    assert run("check", "fit.json", "old.csv", "--rows", "fit.json", "--force").exit_code == 2
    assert "not a saved" in run("check", "old.csv", "old.csv").stderr


@pytest.mark.parametrize("kind", FITS)
def test_drift_is_of_the_population_that_the_weights_describe(kind):
    def survey(name, seed, share, weighted=True):
        """Keep a share of the rows with low noise, and make up for it in their weights."""
        rng = np.random.default_rng(seed)
        x, noise = rng.normal(size=(2, 6000)).clip(-2.5, 2.5)
        chance = np.where(noise < 0, share, 1.0)
        frame = pd.DataFrame({"g": rng.choice(list("ab"), 6000), "x": x, "y": x + noise})
        frame["w"] = 1e6 / chance if weighted else 1.0
        frame[rng.random(6000) < chance].to_csv(name, index=False)

    def drifted():
        return json.loads(run("check", "fit.json", "new.csv", "--json").stdout)["drifted"]

    survey("old.csv", 0, 0.3)
    run(*FITS[kind], "--weights", "w", "--save", "fit.json")
    for share in 1.0, 0.2:
        survey("new.csv", 1, share)
        assert drifted() is False
    survey("new.csv", 1, 0.3, weighted=False)
    assert drifted() is True
    pd.read_csv("new.csv").drop(columns="w").to_csv("new.csv", index=False)
    assert "each row counts once" in run("check", "fit.json", "new.csv").stderr


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_a_saved_fit_remembers_that_rows_were_censored(command):
    life = 100 + np.random.default_rng(0).normal(size=300)
    # Units that were withdrawn at once are outliers only if they are read as failures.
    early = np.arange(300) < 5
    pd.DataFrame({"t": np.where(early, 1, life), "ended": ~early}).to_csv("t.csv", index=False)
    run(command, "t.csv", "-c", "t", "--event", "ended", "-f", "normal", "--save", "fit.json")
    assert run("check", "fit.json", "t.csv").exit_code == 0
