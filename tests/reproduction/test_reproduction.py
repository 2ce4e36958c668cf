"""The reproduction of both papers, against values that were recomputed independently."""

import re

import numpy as np
import pytest
from pytest import approx
from typer.testing import CliRunner

from steadyfit.cli.app import app
from steadyfit.reproduction import contamination, efficiency, nerve, newcomb, pak, regression
from steadyfit.reproduction.study import Study, measure, ratio, simulate, unfitted

SMALL = Study(scale=0.15, seed=1)


def values(cells):
    return [cell.value for cell in cells]


def assert_agrees(cells, expected, *, error=0.0, relative_error=0.0):
    """Allow four standard errors of the difference; the keywords give the reference's own."""
    for cell, reference in zip(cells, expected, strict=True):
        spread = np.hypot(cell.error, error + relative_error * reference)
        assert cell.value == approx(reference, abs=4 * spread)
        assert cell.error < max(0.1 * reference, 0.013)


def run(*arguments):
    return CliRunner().invoke(app, ["reproduce", *map(str, arguments)])


def test_monte_carlo_errors_are_those_of_the_delta_method():
    x = np.random.default_rng(0).normal([[2.0], [4.0]], 1.0, (2, 10_000))
    assert measure(x[0]) == approx((x[0].mean(), 0.01), rel=0.25)
    assert ratio(x).value == approx(x[0].mean() / x[1].mean())
    assert ratio(x).error == approx(0.01 * np.hypot(1 / 4, 2 / 16), rel=0.25)
    assert simulate(25_001, lambda size: [np.ones(size)] * 2).shape == (2, 25_001)


def test_failed_fits_are_left_out_and_counted():
    outcomes = np.array([1.0, np.nan, 3.0])
    assert measure(outcomes) == approx((2, 1))
    assert "Of 3 fits, 1 failed" in unfitted(outcomes)


def test_a_seed_decides_the_numbers():
    first, again, other = (efficiency.table_4(Study(0.001, seed)) for seed in (3, 3, 4))
    assert first == again != other


def test_ferrari_table_1(shared_data):
    intervals = shared_data("nerve").iloc[:, 0].to_numpy()
    nerve.check(intervals)
    example, table = nerve.example_and_table_1(Study(0.15, 1, intervals))
    assert values(example["rate"]) == approx([4.5751, 4.3757, 4.5699], abs=1e-4)
    assert_agrees(table["MLE"][::2], [2.97, 0.900, 0.174, 0.0240], relative_error=0.017)
    assert_agrees(table["gain, %"][:4], [13.3, 11.6, 8.8, 5.3], error=0.2)


def test_ferrari_table_1_on_exponential_quantiles():
    intervals = -np.log((np.arange(799) + 0.5) / 799)
    _, table = nerve.example_and_table_1(Study(0.1, 1, intervals))
    # The MSE of 1/mean is (n + 2)/((n − 1)(n − 2)), less the share of the population drawn.
    assert_agrees([table["MLE"][3]], [52 / (49 * 48) * (1 - 50 / 799)], relative_error=0.01)


def test_ferrari_table_2():
    full, trimmed, _ = newcomb.table_2_and_figure_5(SMALL)
    assert values(full["mean"]) == approx([27.6303, 27.6481, 26.2121, 27.2461, 27.7419], abs=2e-4)
    assert values(full["sd"]) == approx([4.4396, 4.6118, 10.6636, 4.3390, 4.9690], abs=2e-4)
    assert values(trimmed["sd"]) == approx([5.0436, 5.0946, 5.0436, 4.3390, 5.0278], abs=2e-4)


def test_ferrari_table_3():
    clean, dirty = contamination.table_3(SMALL)
    for table, label, expected, relative_error in [
        (clean, "MLE: MSE", [0.1013, 0.0616, 0.0301, 0.0149], 0.006),
        (dirty, "MLE: MSE", [0.3377, 0.2648, 0.2061, 0.1775], 0.006),
        (clean, "q = ½, corrected: MSE", [0.2438, 0.1378, 0.0610, 0.0281], 0.012),
        (dirty, "q = ½, corrected: MSE", [0.2763, 0.1532, 0.0665, 0.0304], 0.012),
        (clean, "MHDE: MSE", [0.1336, 0.0719, 0.0325, 0.0155], 0.012),
        (dirty, "MHDE: MSE", [0.1826, 0.1081, 0.0590, 0.0393], 0.014),
        (dirty, "Windham's q: MSE", [0.286, 0.212, 0.138, 0.098], 0.03),
        (dirty, "mean of Windham's q", [0.93, 0.89, 0.84, 0.76], 0.006),
    ]:
        assert_agrees(table[label], expected, relative_error=relative_error)


def test_ferrari_table_4():
    (table,) = efficiency.table_4(SMALL)
    for label, expected, error in [
        ("efficiency at the optimal q", [1.189, 1.140, 1.099, 1.054, 1.028], 0.001),
        ("mean of Windham's q", [1.067, 1.033, 1.017, 1.003, 0.999], 0.001),
        ("efficiency at Windham's q", [1.108, 1.064, 1.012, 0.971, 0.945], 0.007),
    ]:
        assert_agrees(table[label], expected, error=error)


def test_ferrari_figure_6():
    _, table = efficiency.figure_6(SMALL)
    assert_agrees(
        table["simulated"], [1.172, 1.088, 1.062, 1.044, 1.027, 1.013, 1.008], error=0.004
    )


def test_pak_table_1():
    biases, errors = pak.table_1(SMALL)
    for label, at_three, clean, heavy in [
        ("n = 10, histogram", 0.145, 0.128, 0.211),
        ("n = 20, kernel", 0.148, 0.0514, 0.0791),
        ("n = 50, mixed", 0.149, 0.0207, 0.0319),
    ]:
        assert_agrees(biases[label], [0, at_three, 0.0025, 0], error=0.003)
        assert_agrees(errors[label][::3], [clean, heavy], relative_error=0.012)


def test_paks_worked_example():
    (table,) = pak.worked_example(SMALL)
    for label, expected in {
        "mean": 1.16753,
        "Huber": 0.19027,
        "kernel": 0.07675,
        "mixture at α = 0.345": 0.06720,
        "mixture at Pak's AMISE weight": 0.06673,
        "histogram": 0.04772,
    }.items():
        assert table[label][0].value == approx(expected, abs=2e-5)


def test_table_5_shows_no_gain_but_by_the_slip():
    (table,) = regression.table_5(Study(scale=0.1, seed=1))
    for p in (2, 4, 8, 16):
        assert values(table[f"p = {p}"]) == approx([0.995] * 4, abs=0.02)
    assert all(1.8 < ratio < 3 for ratio in values(table["p = 2, MLE scored wrongly"]))


def test_table_6_tends_to_the_error_of_the_true_coefficients():
    (table,) = regression.table_6(Study(scale=0.1, seed=1))
    # Each fitted coefficient adds about 1/n.
    limit = np.pi**2 / 6 + np.euler_gamma**2
    assert_agrees(table["p = 2: MLE"], limit + 2 / np.array([25, 50, 100]), error=0.01)
    for p in (2, 4, 8, 10):
        assert values(table[f"p = {p}: MLE over MLqE"]) == approx([1.01] * 3, abs=0.04)
    assert table["p = 10: ridge"][0].value < table["p = 10: MLE"][0].value


def test_the_command_writes_every_table_and_figure(tmp_path):
    result = run("--out", tmp_path / "new", "--scale", 0.001)
    assert result.exit_code == 0
    assert "report.md" in result.stdout and "Reproducing" not in result.stderr
    assert "Skipped Ferrari, Example 6.1 and Table 1" in result.stderr
    report = (tmp_path / "new" / "report.md").read_text(encoding="utf-8")
    figures = re.findall(r"\]\((.+\.png)\)", report)
    assert len(figures) == 8 and "--nerve" in report and "nan" not in report
    assert all((tmp_path / "new" / name).read_bytes()[:4] == b"\x89PNG" for name in figures)
    tables = [block.splitlines() for block in report.split("\n\n") if block.startswith("|")]
    assert len(tables) >= 11
    assert all(len({line.count("|") for line in table}) == 1 for table in tables)


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [("--scale", 0, "above 0"), ("--scale", "nan", "above 0"), ("--seed", -1, "0 or more")],
)
def test_bad_options_are_refused(tmp_path, option, value, message):
    result = run("--out", tmp_path, option, value)
    assert result.exit_code == 2 and message in result.stderr


def test_other_data_and_a_folder_in_use_are_refused(tmp_path):
    (tmp_path / "other.csv").write_text("x\n0.1\n0.2\n")
    result = run("--out", tmp_path / "new", "--nerve", tmp_path / "other.csv")
    assert result.exit_code == 1 and "799 intervals" in result.stderr
    result = run("--out", tmp_path)
    assert result.exit_code == 2 and "--overwrite" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["other.csv"]
