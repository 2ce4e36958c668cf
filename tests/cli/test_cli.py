"""The command line, as a user meets it."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

import steadyfit as sf
from steadyfit import progress
from steadyfit.cli.app import app
from steadyfit.cli.saving import shortened

PROGRAM = [sys.executable, "-m", "steadyfit"]
NEWCOMB = sf.datasets.newcomb()
TIMES = "Newcomb, 1882\n\ntime\n" + "".join(f"{value:g}\n" for value in NEWCOMB)
GROUPS = "site,x\n" + "".join(f"{'ab'[i % 2]},{v}\n" for i, v in enumerate(NEWCOMB)) + "c,1\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


def run(*arguments, text=TIMES):
    return CliRunner().invoke(app, list(arguments), input=text, catch_exceptions=False)


def fit(*arguments, text=TIMES):
    return run("fit", "-", "--family", "normal", *arguments, text=text)


def words(output):
    return [line.split() for line in output.splitlines()]


def test_demo_shows_both_fits_and_the_outliers():
    result = run("demo")
    assert result.exit_code == 0
    assert "-44 and -2" in result.stdout
    assert f"{NEWCOMB.std():.2f}" in result.stdout


def test_version():
    assert run("--version").stdout == f"steadyfit {sf.__version__}\n"


def test_outliers_come_with_their_lines():
    result = fit()
    lines = TIMES.splitlines()
    assert words(result.stdout)[-2:] == [[str(lines.index(v) + 1), v] for v in ("-44", "-2")]
    assert "66 rows" in result.stderr


def test_hellinger_and_its_options():
    result = fit(
        "--json", "-m", "Hellinger", "--set", "density=mixed", "--set", "smooth-model=false"
    )
    method = sf.Hellinger(density="mixed", smooth_model=False)
    assert json.loads(result.stdout) == sf.fit(NEWCOMB, "normal", method=method).to_dict()
    assert "Did you mean 'density'" in fit("-m", "hellinger", "--set", "densty=mixed").stderr
    assert fit("-m", "hellinger", "--q", "0.8").exit_code == 2


def test_json_is_the_librarys_result():
    result = fit("--json", "--q", "0.83", "--raw", "--fixed", "mean=27")
    method = sf.MLq(0.83, corrected=False)
    expected = sf.fit(NEWCOMB, "normal", method=method, fixed={"mean": 27})
    assert json.loads(result.stdout) == expected.to_dict()
    assert "Outliers by line: 5, 57" in result.stderr


def test_quantiles():
    (entry,) = json.loads(fit("--json", "--q", "1", "--quantile", "0.9").stdout)["quantiles"]
    assert entry["value"] == pytest.approx(stats.norm.ppf(0.9, NEWCOMB.mean(), NEWCOMB.std()))


def test_groups_with_one_that_cannot_be_fitted():
    arguments = "--by", "SITE", "--q", "1", "--quantile", "0.5"
    result = json.loads(fit(*arguments, "--json", text=GROUPS).stdout)
    means = [pytest.approx(np.mean(NEWCOMB[start::2])) for start in (0, 1)] + [None]
    assert result["keys"] == ["a", "b", "c"]
    assert result["params"]["mean"] == means
    assert result["quantiles"][0]["value"] == means
    printed = fit("--by", "site", text=GROUPS)
    assert ["3", "-44", "b"] in words(printed.stdout)
    assert printed.output.count("had no fit") == 1


def test_groups_of_two_columns():
    text = "a,b,x\n" + "".join(f"{i % 2},{'uv'[i % 4 // 2]},{i}\n" for i in range(40))
    result = json.loads(fit("--by", "a", "--by", "b", "--json", text=text).stdout)
    assert result["n"] == [10] * 4


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["--family", "gama"], 2, "Did you mean 'gamma'"),
        (["--q", "0"], 2, "above 0"),
        (["--q", "0,8"], 2, "--q needs a number"),
        (["--raw"], 2, "--raw needs --q"),
        (["--fixed", "mean"], 2, "NAME=VALUE"),
        (["--fixed", "nope=1"], 2, "nope"),
        (["--quantile", "99"], 2, "give 0.99"),
        (["--sheet", "March"], 2, "does not apply"),
        (["--encoding", "nope"], 2, "Unknown encoding"),
        (["--decimal", "x"], 2, "point or comma"),
        (["--separator", "ab"], 2, "separator"),
        (["--family", "binomial"], 2, "--fixed n=20"),
        (["--shift"], 2, "--shift"),
        (["--truncated", "5"], 2, "LOW:HIGH"),
        (["--low", "time"], 2, "go together"),
        (["--inequalities", "--event", "time"], 2, "only one"),
        (["--return-level", "0.5"], 2, "rows above 1"),
        (["--bootstrap", "1"], 2, "--bootstrap"),
        (["-c", "a", "-c", "b"], 2, "multivariate_normal"),
        (["--rows", "out.xlsx"], 2, "rows.csv"),
        (["--nope"], 2, "--nope"),
        (["--column", "tme"], 1, "Did you mean 'time'"),
        (["--header", "500"], 1, "--header"),
    ],
)
def test_mistakes_get_a_message_and_an_exit_code(arguments, code, message):
    result = fit(*arguments)
    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr


def test_a_missing_file_and_unfittable_data_are_failures(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        result = run("fit", str(path), "-f", "normal")
        assert result.exit_code == 1
        assert str(path) in result.stderr
    assert fit(text="x\n1\n1\n1\n1\n").exit_code == 1


def test_users_text_stays_text():
    nasty = "[red]\x1b]0;title\x07"
    text = GROUPS.replace("site,x", f"site,{nasty}").replace("b,", f"{nasty},")
    for result in (
        fit("--by", "site", text=text),
        fit("--column", nasty),
        fit(nasty),
        fit(f"--{nasty}"),
        run(f"--{nasty}"),
        run(nasty),
        run("fit", nasty, "-f", "normal"),
    ):
        assert "[red]" in result.output
        assert "\x1b" not in result.output


def test_help_has_examples_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "steadyfit", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert not {"numpy", "polars", "rich"} & set(done.stderr.split())


@posix
def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "demo"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")


@posix
def test_an_interrupt_is_quiet(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    command = [*PROGRAM, "fit", tmp_path / "pipe", "-f", "normal"]
    with (
        subprocess.Popen(
            command,
            stderr=subprocess.PIPE,
            # A background job inherits an ignored interrupt.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        ) as process,
        # Opening returns once the program has begun to read.
        open(tmp_path / "pipe", "w"),
    ):
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


def test_regress():
    x = np.arange(30.0)
    y = 2 * x + np.sin(x) + 5 * (x % 2) + 500 * (x == 7)
    rows = [
        f"{a:g};{b:.4f};{'ab'[int(a) % 2]};?".replace(".", ",") for a, b in zip(x, y, strict=True)
    ]
    text = "\n".join(["x;the y;g;note", *rows])
    result = run("regress", "-", "`the y` ~ x + g", "--json", text=text)
    expected = sf.regress("y ~ x + g", {"x": x, "y": y.round(4), "g": list("ab" * 15)})
    assert json.loads(result.stdout)["params"] == pytest.approx(expected.params)
    assert "Outliers by line: 9." in result.stderr
    assert "Did you mean 'note'" in run("regress", "-", "x ~ nite", text=text).stderr
    assert "line 4" in run("regress", "-", "`the y` ~ x", text=text.replace("\n2;", "\n2x;")).stderr


LIFE = (100 * np.random.default_rng(0).weibull(2, 60)).round(3)
RUNNING = np.arange(60) % 3 == 0


def table(**columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows)


def params(*arguments, command="fit", family, **columns):
    result = run(command, "-", "-f", family, "--json", *arguments, text=table(**columns))
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["params"]


@pytest.mark.parametrize(
    ("option", "running", "ended"),
    [
        ("--censored=s", "1", "0"),
        ("--censored=s", "Yes", ""),
        ("--censored=s", "right-censored", "Failed"),
        ("--event=s", "FALSE", "TRUE"),
        ("--event=s", "censored", "dead"),
        ("--event=s=2", "1", "2"),
    ],
)
def test_status_columns(option, running, ended):
    status = np.where(RUNNING, running, ended)
    (rate,) = params(option, "--q", "1", family="exponential", x=LIFE, s=status).values()
    assert rate == pytest.approx((~RUNNING).sum() / LIFE.sum())


def test_a_status_that_could_mean_either_is_refused():
    for status in (1 + RUNNING, ["1", "", "0"] * 20):
        result = fit("--event", "s", text=table(x=LIFE, s=status))
        assert result.exit_code == 1
        assert "s=VALUE" in result.stderr


@pytest.mark.parametrize("command", ["fit", "compare"])
def test_three_ways_to_say_left_censored(command):
    mean, sd = stats.norm.fit(stats.CensoredData.left_censored(LIFE, RUNNING))
    cells = [f"{'<' * int(below)}{x}" for x, below in zip(LIFE, RUNNING, strict=True)]
    for arguments, columns in (
        (["--left-censored", "s"], {"x": LIFE, "s": RUNNING}),
        (["--inequalities"], {"x": cells}),
        (["--low", "a", "--high", "b"], {"a": np.where(RUNNING, np.nan, LIFE), "b": LIFE}),
    ):
        found = params(*arguments, "--q", "1", command=command, family="normal", **columns)
        assert found == pytest.approx({"mean": mean, "sd": sd}, rel=1e-4)


def test_a_count_below_one_is_zero():
    found = params("--inequalities", "--q", "1", family="poisson", x=["<1", 2, 1, 5] * 3)
    assert found["mean"] == pytest.approx(2)


def test_counts_truncation_and_resolution():
    x, n = [1, 2, 3, 4, 5], [9, 14, 8, 4, 1]
    arguments = "--counts", "n", "--truncated", "0.5:", "--resolution", "1"
    expected = sf.fit(np.repeat(x, n), "normal", truncated=(0.5, None), resolution=1)
    assert params(*arguments, family="normal", x=x, n=n) == pytest.approx(expected.params)
    assert "line 3, column 'n'" in fit("--counts", "n", text=table(x=[1, 2], n=[1, -1])).stderr


@pytest.mark.parametrize("command", [["fit"], ["compare"], ["regress", "x ~ 1"]])
def test_amounts_threads_and_the_tail_are_checked(command):
    def attempt(*options, w=(1, 2, 1, 3, 1, 2)):
        text = table(x=LIFE[:6], w=w)
        column = ["-c", "x"] * (len(command) == 1)
        return run(command[0], "-", *command[1:], *column, "-f", "normal", *options, text=text)

    assert attempt("--threads", "1").stdout == attempt("--threads", "2").stdout != ""
    assert attempt("--threads", "0").exit_code == attempt("--tail", "heavy").exit_code == 2
    for option, bad in ("--weights", -0.5), ("--counts", "NA"), ("--counts", 1.5):
        assert "line 3, column 'w'" in attempt(option, "w", w=[1, bad, 1, 1, 1, 1]).stderr


def test_an_interval_that_runs_backwards_is_named_by_its_line():
    assert "line 3" in fit("--low", "a", "--high", "b", text=table(a=[1, 5], b=[2, 4])).stderr


def test_tails_the_test_and_the_bootstrap():
    arguments = "--tail", "30", "--test", "--bootstrap", "50", "--seed", "3"
    found, expected = json.loads(fit(*arguments, "--json").stdout), sf.fit(NEWCOMB, "normal")
    assert found["tails"][0]["value"] == pytest.approx(expected.dist.sf(30))
    assert found["goodness_of_fit"] == expected.goodness_of_fit().to_dict()
    assert found["bootstrap"]["se"] == expected.bootstrap(50, rng=3).se
    assert "Group b: Bootstrap of" in fit(*arguments, "--by", "site", text=GROUPS).stdout


def test_several_columns_jointly():
    columns = {"a": LIFE, "b": NEWCOMB[:60], "c": range(60)}
    found = params("-c", "A", "-c", "b", "--q", "1", family="multivariate_normal", **columns)
    np.testing.assert_allclose(found["cov"], np.cov(LIFE, NEWCOMB[:60], ddof=0))


def test_groups_of_two_columns_print_plainly():
    text = table(s=["a"] * 66, code=[200] * 66, x=NEWCOMB)
    assert fit("--by", "s", "--by", "code", text=text).stdout.count("a, 200") == 3


def test_a_formula_forgives_case_and_outliers_are_named_once():
    text = table(**{"Net Time": NEWCOMB, "Run": range(1, 67)})
    result = run("regress", "-", "net_time ~ log(RUN)", "--test", text=text)
    assert "`Net Time` ~ log(Run)" in result.stdout
    assert "2 outliers" in result.stdout
    assert "index" not in result.stdout


@pytest.mark.parametrize(
    "command",
    [
        ["fit", "-", "-c", "x", "-f", "normal"],
        ["fit", "-", "-c", "x", "-f", "normal", "--by", "g"],
        ["fit", "-", "-f", "multivariate_normal"],
        ["compare", "-", "-c", "x", "-f", "normal,logistic"],
        ["regress", "-", "x ~ t"],
    ],
)
def test_rows_and_report(command, tmp_path):
    rows, report = tmp_path / "rows.csv", tmp_path / "report.html"
    text = table(x=NEWCOMB, t=range(0, 132, 2), g=["a"] * 66)
    result = run(*command, "--rows", str(rows), "--report", str(report), text=text)
    assert result.exit_code == 0
    found = list(csv.DictReader(rows.read_text(encoding="utf-8-sig").splitlines()))
    assert [float(row["x"]) for row in found] == NEWCOMB.tolist()
    assert [float(row["x"]) for row in found if row["outlier"] == "1"] == [-44, -2]
    assert float(found[1]["weight"]) < 0.01
    if command[0] == "regress":
        assert float(found[1]["fitted"]) + float(found[1]["residual"]) == pytest.approx(-44)
    assert "</html>" in report.read_text(encoding="utf-8")


@posix
def test_no_output_overwrites_the_input_or_the_other(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TIMES)
    (tmp_path / "soft").symlink_to("in.csv")
    (tmp_path / "hard").hardlink_to("in.csv")
    for outputs in (
        *(["--rows", name] for name in ("./in.csv", "soft", "hard")),
        ["--report", str(tmp_path / "in.csv")],
        ["--rows", "out", "--report", "./out"],
    ):
        result = run("fit", "in.csv", *outputs)
        assert result.exit_code == 2
        assert "would overwrite" in result.stderr
    with open("in.csv") as piped:
        command = [*PROGRAM, "fit", "-", "--rows", "in.csv"]
        assert subprocess.run(command, stdin=piped, capture_output=True).returncode == 2
    early = run("fit", "in.csv", "--rows", "absent/out.csv")
    assert (early.exit_code, "Read" in early.stderr) == (1, False)
    assert (tmp_path / "in.csv").read_text() == TIMES
    assert len(list(tmp_path.iterdir())) == 3


def test_progress_shows_on_a_terminal_and_is_erased(monkeypatch):
    drawn = threading.Event()

    class Terminal(io.StringIO):
        def isatty(self):
            return True

        def flush(self):
            drawn.set()

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.stage("Fitting"):
        drawn.wait(30)
    assert terminal.getvalue().startswith("\rFitting...")
    assert terminal.getvalue().endswith(" \r")


def read_rows(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def homes(dates=("2024-11-02", "2025-01-29")):
    noise = np.random.default_rng(0).normal(0, 2e4, 60)
    rows = [
        f"{dates[i % 2]},{817 if i == 4 else 40 + i},{'NOS'[i % 3]},{3000 * (40 + i) + e:.0f}\n"
        for i, e in enumerate(noise)
    ]
    return "date,area,side,price\n" + "".join(rows)


@pytest.fixture
def daily(tmp_path):
    """Newcomb's data in two files, with -44 on line 3 of one and -2 on line 23 of the other."""
    folder = tmp_path / "daily"
    folder.mkdir()
    for name, top, part in ("a.csv", "", NEWCOMB[:33]), ("b.csv", "# note\n", NEWCOMB[33:]):
        (folder / name).write_text(f"{top}time\n" + "".join(f"{x:g}\n" for x in part))
    return folder


def test_a_family_chosen_automatically_is_said_to_be():
    assert "chosen automatically" in run("fit", "-").stdout
    assert "chosen automatically" in run("fit", "-", "--json").stderr
    assert "chosen automatically" not in fit().stdout


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-11-02", "2025-01-29"),
        ("2024-11-02 08:00:00", "2025-01-29T09:30:00Z"),
        ("02.11.2024", "29.01.2025"),
        ("11/2/24", "1/29/25 9:30 PM"),
        ("2-Nov-24", "29 January 2025"),
    ],
)
def test_dates_are_no_factor_unless_asked(dates):
    refused = run("regress", "-", "price ~ area + date", text=homes(dates))
    assert refused.exit_code == 1 and "C(date)" in refused.stderr
    for formula, size in ("price ~ area + C(date)", 3), ("price ~ . - date", 4):
        result = run("regress", "-", formula, "--json", text=homes(dates))
        assert len(json.loads(result.stdout)["params"]) == size


def test_a_regressions_outliers_show_their_inputs_in_few_digits(tmp_path):
    rows, page = tmp_path / "rows.csv", tmp_path / "page.html"
    outputs = "--rows", str(rows), "--report", str(page)
    result = run("regress", "-", "price ~ area + side", *outputs, text=homes())
    header, row = words(result.stdout)[-2:]
    assert header == ["line", "price", "area", "side", "fitted", "residual"]
    assert row[:4] == ["6", homes().splitlines()[5].split(",")[-1], "817", "O"]
    assert "e+" not in result.stdout
    assert "<td>817</td><td>O</td>" in page.read_text(encoding="utf-8")
    for row in read_rows(rows):
        assert max(len(row["fitted"]), len(row["residual"])) <= 11
        total = float(row["fitted"]) + float(row["residual"])
        assert total == pytest.approx(float(row["price"]), abs=0.2)


def test_shortened_values_keep_the_digits_that_differ():
    values = np.array([1e9 + 0.00123, 1.23456789e-7, 0, np.nan])
    np.testing.assert_array_equal(shortened(values, 0.001), [1e9 + 0.00123, 1.23457e-7, 0, np.nan])


def test_a_missing_row_has_a_plain_zero_weight(tmp_path):
    fit("--rows", str(tmp_path / "rows.csv"), text=TIMES + "NA\n3\n")
    assert read_rows(tmp_path / "rows.csv")[-2]["weight"] == "0.0"


@pytest.mark.parametrize("pattern", ["", "*.csv"])
def test_outliers_of_several_files_name_their_file(daily, tmp_path, pattern):
    rows, page = tmp_path / "rows.csv", tmp_path / "page.html"
    outputs = "--rows", str(rows), "--report", str(page)
    result = run("fit", str(daily / pattern), "-f", "normal", *outputs)
    expected = [["a.csv", "3", "-44"], ["b.csv", "23", "-2"]]
    assert words(result.stdout)[-2:] == expected
    flagged = [row for row in read_rows(rows) if row["outlier"] == "1"]
    assert [[row["file"], row["line"], row["time"]] for row in flagged] == expected
    assert "b.csv:23" in page.read_text(encoding="utf-8")


def test_mistakes_with_patterns(daily):
    assert "quotation marks" in run("fit", *map(str, daily.iterdir())).stderr
    assert "No file matches" in run("fit", str(daily / "*.tsv")).stderr
    before = (daily / "a.csv").read_text()
    for name in "a.csv", "new.csv":
        assert run("fit", str(daily / "*.csv"), "--rows", str(daily / name)).exit_code == 2
    assert (daily / "a.csv").read_text() == before
    (daily / "a.csv").rename(daily / "[b].csv")
    assert "33 rows" in (read := run("fit", str(daily / "[b].csv"), "-f", "normal")).stderr
    assert "-44" in read.stdout


def test_a_pattern_is_left_whole_on_windows(daily):
    code = """
import os, types, typer.core
from steadyfit.cli.app import main
typer.core.os = types.SimpleNamespace(**vars(os) | {"name": "nt"})
main()
"""
    command = [sys.executable, "-c", code, "fit", str(daily / "*.csv"), "-f", "normal"]
    assert "66 rows, 2 files" in subprocess.run(command, capture_output=True, text=True).stderr


def test_timeouts_can_be_skipped_or_censored():
    message = fit(text=TIMES + "timeout\n").stderr
    assert "leave such rows out" in message and "--inequalities" in message
    assert "1 right-censored" in fit("--inequalities", text=TIMES + ">30000\n").stderr


def test_a_reports_notes_name_commands(tmp_path):
    page = tmp_path / "page.html"
    fit(
        "--report",
        str(page),
        "--threads",
        "1",
        text=table(x=np.random.default_rng(0).lognormal(size=1000)),
    )
    html = page.read_text(encoding="utf-8")
    assert "--tail junk" in html and "MLq(" not in html


def with_levels(*labels):
    """Each level lies 10 above the one before it."""
    noise = np.random.default_rng(0).normal(0, 0.1, 30 * len(labels))
    rows = (f"{10 * (i % len(labels)) + e},{labels[i % len(labels)]}" for i, e in enumerate(noise))
    return "y,g\n" + "\n".join(rows)


def coefficients(formula, text, *options):
    result = run("regress", "-", formula, "--json", *options, text=text)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)["params"]


@pytest.mark.parametrize(
    "labels",
    [
        ("1.1", "1.2", "1.10"),
        ("1234567890123456788", "1234567890123456789", "12345678901234567890123"),
        ("3G", "4G", "5G"),
        ("-1", "0.25", "0.5"),
        ("007", "08", "10"),
        ("lot2", "lot10", "lot11"),
    ],
)
def test_labels_within_c_stay_apart_and_in_order(labels):
    found = coefficients("y ~ C(g)", with_levels(*labels))
    assert list(found) == ["Intercept", *(f"C(g)[T.{label}]" for label in labels[1:])]
    assert list(found.values()) == pytest.approx([0, 10, 20], abs=0.1)


def test_numbered_levels_keep_their_baseline_option_and_missing_values():
    found = coefficients("y ~ C(g, Treatment(2))", with_levels("1", "2", "3", "NA"))
    assert list(found.values()) == pytest.approx([10, -10, 10], abs=0.1)


def test_a_few_numbers_with_a_letter_may_be_labels():
    result = run("regress", "-", "y ~ g", text=with_levels("3G", "4G", "5G"))
    assert result.exit_code == 1 and "C(g) for labels, or I(g)" in result.stderr
    for formula, unit in (("y ~ I(g)", "G"), ("y ~ g", " mg"), ("y ~ g", "%")):
        found = coefficients(formula, with_levels(*(f"{n}{unit}" for n in (3, 4, 5))))
        assert list(found.values()) == pytest.approx([-30, 10], abs=0.2)


def test_a_column_whose_name_is_part_of_another_is_not_read():
    text = "y,x,x 2\n" + "".join(f"{2 * i + i % 3 / 100},{i}?,{i}\n" for i in range(30))
    assert coefficients("y ~ I(`x 2`)", text)["I(`x 2`)"] == pytest.approx(2, abs=0.01)


def test_missing_is_no_level_of_a_logical_column():
    found = coefficients("y ~ g", with_levels("FALSE", "TRUE", "NA"))
    assert found == pytest.approx({"Intercept": 0, "g[T.TRUE]": 10}, abs=0.1)
    assert "g[T.NA]" in coefficients("y ~ g", with_levels("EU", "NA", "SA"))
    answers = "y\n" + "Yes\nyes\nYES\nno\nNA\n" * 20
    odds = coefficients("y ~ 1", answers, "-f", "binomial", "--q", "1")["Intercept"]
    assert odds == pytest.approx(np.log(3))


def test_text_in_parquet_is_read_as_in_csv(tmp_path):
    import polars as pl

    path = tmp_path / "v.parquet"
    pl.DataFrame({"y": NEWCOMB, "x": ["<50", *map(str, range(65))]}).write_parquet(path)
    assert "row 1, column 'x': '<50'" in run("regress", str(path), "y ~ x").stderr
    assert "2 columns of numbers" in run("fit", str(path)).stderr


def test_an_interrupt_that_lands_in_a_closing_generator_is_quiet():
    code = """
from steadyfit.cli import app
def rows(error):
    try:
        yield
    finally:
        raise error
app.app = lambda **_: [next(rows(error)) for error in (KeyboardInterrupt, ZeroDivisionError)]
app.main()
"""
    told = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "KeyboardInterrupt" not in told and "ZeroDivisionError" in told
