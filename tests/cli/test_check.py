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
