"""``steadyfit curve``."""

import csv
import json

import numpy as np
import pytest
from scipy import optimize
from typer.testing import CliRunner

from steadyfit.cli.app import app

X = np.linspace(0, 6, 30)
Y = 40 * np.exp(-0.8 * X) + 0.4 * np.random.default_rng(0).normal(size=30) + 30 * (X[12] == X)
TEXT = "time,level,sd,tank\n" + "".join(
    f"{x},{y},0.4,{'ab'[i % 2]}\n" for i, (x, y) in enumerate(zip(X, Y, strict=True))
)


def run(*more):
    arguments = ["curve", "-", "--x", "time", "--y", "Level", "--model", "exponential-decay", *more]
    return CliRunner().invoke(app, arguments, input=TEXT, catch_exceptions=False)


def test_json_has_the_fit_to_the_clean_rows():
    result = run("--fixed", "baseline=0", "--sigma", "sd", "--p0", "rate=2", "--json")
    expected = optimize.curve_fit(
        lambda x, a, k: a * np.exp(-k * x), np.delete(X, 12), np.delete(Y, 12), [40, 1]
    )[0]
    assert [*json.loads(result.stdout)["params"].values()] == pytest.approx([*expected, 0], 1e-4)
    assert "Outliers by line: 14." in result.stderr


@pytest.mark.parametrize("more", [(), ("--by", "tank")])
def test_rows_and_report(tmp_path, more):
    rows, report = tmp_path / "rows.csv", tmp_path / "fit.html"
    assert run("--rows", str(rows), "--report", str(report), *more).exit_code == 0
    flags = [row["outlier"] for row in csv.DictReader(rows.read_text().splitlines())]
    assert flags.index("1") == 12 and flags.count("1") == 1
    assert "where x is time" in report.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (("--model", "gausian"), "Did you mean 'gaussian'"),
        (("--fixed", "floor=0"), "Unknown parameter 'floor'"),
        (("--p0", "rate"), "--p0 takes NAME=VALUE"),
        (("--y", "time"), "different columns"),
        (("--family", "poisson"), "Leave out --family"),
        (("--absolute-sigma",), "needs the column of --sigma"),
    ],
)
def test_mistakes_get_a_message(more, message):
    result = run(*more)
    assert result.exit_code != 0 and message in " ".join(result.stderr.split())
