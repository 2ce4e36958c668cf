"""What one command writes or offers, another must take."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from steadyfit.cli.app import app

G = np.random.default_rng


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)))


@pytest.fixture
def file(tmp_path):
    rng, n = G(0), 600
    x, v = rng.normal(size=n), rng.normal(size=n)
    life = np.exp(x / 2) * rng.weibull(2, n)
    columns = {"x": x, "v": v, "y": x + v, "two": v + 10 * (rng.random(n) < 0.4)}
    columns |= {"t": np.minimum(life, 1.5), "state": np.where(life < 1.5, "failed", "running")}
    columns["k"] = 1 + 4 * (v > 0)
    pd.DataFrame(columns).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv"


def test_compare_searches_what_fit_does(file):
    assert "2 normal" in run("compare", file, "-c", "two").stdout.partition("fit to")[0]


def test_a_mixture_of_several_columns(file):
    done = run("fit", file, "-c", "two", "-c", "x", "-f", "multivariate_normal mixture", "--json")
    assert len(json.loads(done.stdout)["components"]) == 2


@pytest.mark.parametrize("amount", ["--counts", "--weights"])
@pytest.mark.parametrize("command", [["fit", "-c", "v", "-f", "normal"], ["regress", "y ~ x"]])
def test_the_fitted_file_has_not_drifted(file, command, amount):
    saved = file.with_name("fit.json")
    assert run(command[0], file, *command[1:], amount, "k", "--save", saved).exit_code == 0
    assert json.loads(run("check", saved, file, "--json").stdout)["drifted"] is False


def test_check_reads_the_words_for_failures_that_regress_does(file):
    saved = file.with_name("fit.json")
    run("regress", file, "Surv(t,state) ~ x", "-f", "weibull", "--save", saved)
    assert json.loads(run("check", saved, file, "--json").stdout)["n"] == 600


@pytest.mark.parametrize("command", [["fit", "-c", "v", "-f", "normal"], ["regress", "y ~ x"]])
def test_a_row_with_no_weight_is_missing(file, command):
    rows = pd.read_csv(file)
    rows.assign(k=rows.k.mask(rows.index == 3)).to_csv(file, index=False)
    found = json.loads(run(command[0], file, *command[1:], "--weights", "k", "--json").stdout)
    assert (found["n"], found["n_missing"]) == (599, 1)
