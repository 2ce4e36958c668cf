"""Files that could be misread without a word give the right rows, in every interface."""

import bz2
import csv
import datetime
import io
import json
import lzma
import os
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import steadyfit as sf
from steadyfit.cli.app import app
from steadyfit.io import read_table, text
from steadyfit.io.choice import only_numeric

X = np.random.default_rng(0).normal(120, 10, 30).round(1)
HEADER = ["site", "ms"]
ROWS = [["ABC"[i % 3], x] for i, x in enumerate(X.tolist())]


@pytest.fixture
def save(tmp_path):
    def save(rows, kind="csv"):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.{kind}"
        if kind == "xlsx":
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save(path)
        elif isinstance(rows, str | bytes):
            path.write_bytes(rows.encode() if isinstance(rows, str) else rows)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(rows)
        return path

    return save


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def only(path):
    table = read_table(path)
    return table.numbers(only_numeric(table))


def commands(path):
    yield run("fit", path, "-f", "normal", "--json")
    yield run("fit", path, "-f", "normal", "--by", "site", "--json")
    yield run("compare", path, "-f", "normal", "--json")
    yield run("regress", path, "ms ~ site", "--json")


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "footer",
    [
        [[], ["Mean", 119.2], ["Min", 95.6], ["Max", 140.6]],
        [["Total", 3577.4], ["Average", 119.2], ["Std. dev.", 10.0]],
        [["Max", 140.6]],
        [["n", 30], ["MEAN (ms):", 119.2], ["SD", 10]],
        [[], ["Summary", None], ["Median", 119], [], ["Source: the night shift", None]],
        [["Mittelwert", 119.2], ["Checked by Ann"]],
    ],
)
def test_summary_rows_are_not_data(save, kind, footer):
    path = save([HEADER, *ROWS, *footer], kind)
    with pytest.warns(sf.FitWarning, match="summary rows? skipped"):
        assert sf.fit(path, "normal").params == sf.fit(X, "normal").params
    for result in commands(path):
        assert result.exit_code == 0 and ": 30 rows" in result.stderr
        assert "summary row" in result.stderr


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_a_leading_total_and_subtotals_are_not_data(save, kind):
    rows = sorted(ROWS)
    groups = [[*rows[k : k + 10], [f"{rows[k][0]} Total", 1200]] for k in (0, 10, 20)]
    path = save([HEADER, *groups[0], *groups[1], *groups[2], ["Grand Total", 3600]], kind)
    assert_array_equal(only(path), [x for _, x in rows])
    assert_array_equal(only(save([HEADER, ["Total", 3600], *ROWS], kind)), X)


def test_summary_rows_end_each_file_of_a_folder_however_long(save, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(text, "END_BYTES", 200)
    for _ in range(2):
        save([HEADER, *ROWS * 40, ["Mean", 120], ["Max", 150]])
    assert_array_equal(only(tmp_path), np.tile(X, 80))


@pytest.mark.parametrize(
    "labels",
    [
        ["Ann", "Bob", "Eve", "Joe", "Max"],
        ["AL", "CA", "NY", "RI", "SD"],
        ["E", "S", "E", "S", "E", "S", "N"],
        ["Men", "Women", "Total"] * 3,
        ["Total protein", "Albumin", "Urea", "Total calcium"],
    ],
)
def test_labels_that_only_resemble_a_summary_are_data(save, labels):
    values = X[: len(labels)]
    assert_array_equal(only(save([HEADER, *zip(labels, values, strict=True)])), values)


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "top", [[["By site", None]], [["By site"], []], [HEADER], [["Night shift"], ["who", "ms"]]]
)
def test_a_second_table_is_refused(save, kind, top):
    path = save([HEADER, *ROWS, [], *top, ["A", 118], ["B", 121], ["C", 119]], kind)
    message = r"two tables: one from (line|row) 2, and another under '.*' on (line|row) 33"
    with pytest.raises(sf.DataError, match=message):
        sf.fit(path, "normal")
    for result in commands(path):
        assert result.exit_code == 1 and "two tables" in result.stderr


@pytest.mark.parametrize("label", ["A", "S99", "2024-03-01"])
def test_a_missing_value_after_a_blank_row_is_no_title(save, label):
    rows = [HEADER, ["S1", 1.5], ["S2", 2.5], *ROWS, [], [label, None], *ROWS]
    assert_array_equal(only(save(rows)), [1.5, 2.5, *X, np.nan, *X])


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("id", [7 * i % 31 for i in range(30)]),
        ("Patient ID", [1000 + i // 3 for i in range(30)]),
        ("userId", range(900, 0, -30)),
        ("Order no.", range(5, 95, 3)),
        ("Unnamed: 0", range(30)),
        ("trial", [1 + i % 10 for i in range(30)]),
        ("time", [f"08:{i:02}:30" for i in range(30)]),
    ],
)
def test_ids_are_never_chosen(save, name, ids):
    assert_array_equal(only(save([[name, "ms"], *zip(ids, X, strict=True)])), X)
    path = save([[name, "note"], *([i, "fine"] for i in ids)])
    with pytest.raises(sf.DataError, match=f"apart from '{name}'.*column="):
        sf.fit(path, "normal")
    assert "--column" in run("compare", path).stderr
    assert len(sf.scan(path, "1") if name != "time" else ids) == 30


@pytest.mark.parametrize("name", ["humid", "number", "NO", "count"])
def test_whole_measurements_are_not_taken_for_ids(save, name):
    assert_array_equal(only(save([["site", name], *([s, round(x)] for s, x in ROWS)])), X.round())


def test_a_table_of_counts_is_not_guessed(save):
    with pytest.raises(sf.DataError, match="2 columns of numbers: 'faults', 'days'"):
        only(save([["faults", "days"], *enumerate([40, 31, 12, 5, 2, 1])]))


def test_dashes_in_a_row_of_units_make_no_row(save):
    assert_array_equal(only(save([HEADER, ["-", "[ms]"], *ROWS])), X)
    assert_array_equal(only(save([HEADER, ["", "-"], *ROWS])), X)


def test_parquet_of_many_types(tmp_path):
    x = pa.array([1, None, 3])
    types = pa.float32(), pa.uint8(), pa.decimal128(22, 2), pa.large_string()
    columns = {f"a.{place}": x.cast(dtype) for place, dtype in enumerate(types)}
    pq.write_table(pa.table(columns | {"a": [{"b": 1}] * 3}), tmp_path / "t", row_group_size=2)
    for name in columns:
        assert_array_equal(sf.scan(tmp_path / "t", name).collect(), [1, np.nan, 3])
    pq.write_table(pa.table([x, x], names=["x", "x"]), tmp_path / "t")
    with pytest.raises(sf.DataError, match="two columns of one name"):
        sf.scan(tmp_path / "t")


SECONDS = [121, 114, 3725, 59, 3600, 87] * 5


@pytest.mark.parametrize(
    ("kind", "spell"),
    [
        ("csv", lambda s: f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}"),
        ("csv", lambda s: f"0 days {s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}.000"),
        ("csv", lambda s: f"{s // 60}:{s % 60:02}.0"),
        ("csv", lambda s: f"PT{s // 60}M{s % 60}S"),
        ("csv", lambda s: f"{s // 60}m {s % 60}s" if s > 59 else f"{s}s"),
        ("xlsx", lambda s: datetime.timedelta(seconds=s)),
        ("xlsx", lambda s: datetime.time(s // 3600, s // 60 % 60, s % 60)),
    ],
)
def test_durations_are_read_as_seconds(save, kind, spell):
    path = save([["id", "took"], *enumerate(map(spell, SECONDS))], kind)
    with pytest.warns(sf.FitWarning, match="'took' in seconds"):
        assert_array_equal(sf.scan(path).collect(), SECONDS)
    assert "'took' in seconds" in run("fit", path, "-f", "gamma").stderr
    result = run("regress", path, "took ~ 1", "--q", "1", "--json")
    assert json.loads(result.stdout)["params"]["Intercept"] == pytest.approx(np.mean(SECONDS))
    for top in [], [["took"]], [["Laps in March"], [], ["took"]]:
        assert_array_equal(only(save([*top, *([spell(s)] for s in SECONDS)], kind)), SECONDS)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_parquet_durations_are_read_as_seconds(tmp_path, unit):
    took = pa.array([*(datetime.timedelta(seconds=s) for s in SECONDS), None], pa.duration(unit))
    pq.write_table(pa.table({"id": range(31), "took": took}), tmp_path / "t")
    with pytest.warns(sf.FitWarning, match="'took' in seconds"):
        assert_array_equal(sf.scan(tmp_path / "t").collect(), [*SECONDS, np.nan])


def test_a_workbooks_duration_may_be_negative_or_long(save):
    seconds = [-1.5, -200_000, 200_000, 5]
    rows = [["took"], *([datetime.timedelta(seconds=s)] for s in seconds)]
    assert_allclose(read_table(save(rows, "xlsx")).numbers("took"), seconds)


@pytest.mark.parametrize("cells", [["2:01", "1:54"], ["0:02:01", "0:01:54", "0:01:50", "75"]])
def test_a_duration_without_a_sure_unit_is_refused(save, cells):
    with pytest.raises(sf.DataError, match="00:02:01"):
        sf.scan(save([HEADER, *(["A", cell] for cell in cells)]), "ms")


@pytest.mark.parametrize(
    ("one", "many"),
    [("day", "days"), ("second", "seconds"), ("box", "boxes"), ("km per hour", "km per hour")],
)
def test_a_unit_in_words_leaves_a_number(save, one, many):
    x = np.arange(30) % 7 + 1
    cells = [f"{n} {one if n == 1 else many}" for n in x]
    path = save([["y", "x"], *zip(3 * x + X / 1000, cells, strict=True)])
    result = run("regress", path, "y ~ x", "--json")
    assert json.loads(result.stdout)["params"]["x"] == pytest.approx(3, abs=0.01)
    assert f"'x' in {many}" in result.stderr
    assert_array_equal(sf.scan(path, "x").collect(), x)
    assert_array_equal(only(save([["x"], *([cell] for cell in cells)])), x)
    with pytest.raises(sf.DataError, match=f"line 32.*not a number in {many}"):
        only(save([["g", "x"], *(["a", cell] for cell in cells), ["a", "2 weeks"]]))


def test_numbered_labels_are_no_units(save):
    rows = [[["1 low", "2 medium", "3 high"][i % 3], x] for i, x in enumerate(X)]
    assert_array_equal(only(save([HEADER, *rows])), X)


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "Asia/Kathmandu"])
def test_parquet_in_any_time_zone(tmp_path, zone):
    when = pa.array(range(30), pa.timestamp("s", zone))
    pq.write_table(pa.table({"when": when, "y": X}), tmp_path / "t")
    assert_array_equal(only(tmp_path / "t"), X)
    assert run("fit", tmp_path / "t", "-f", "normal", "--rows", tmp_path / "out.csv").exit_code == 0
    assert len((tmp_path / "out.csv").read_bytes().splitlines()) == 31


@pytest.mark.parametrize("name", ["x^2", "PAR1", "PK", "BZh9", "[mm]", "{a}", "[1]"])
def test_text_that_begins_like_another_format(save, name):
    path = save(f"{name},g\n" + "1.5,a\n2.5,b\n" * 50_000)
    assert_array_equal(read_table(path).numbers(name), [1.5, 2.5] * 50_000)


def test_other_archives_are_called_what_they_are(save):
    with zipfile.ZipFile(zipped := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
    for content in bz2.compress(b"x\n1\n"), lzma.compress(b"x\n1\n"), zipped.getvalue():
        with pytest.raises(sf.DataError, match=r"[Uu]npack it first"):
            read_table(save(content))


RECORDS = [{"id": 2**62 + i, "site": site, "ms": x} for i, (site, x) in enumerate(ROWS)]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
        json.dumps(RECORDS),
        json.dumps([dict(reversed(record.items())) for record in RECORDS], indent=2),
        json.dumps({"count": 30, "data": RECORDS}).encode("utf-8-sig"),
    ],
    ids=["lines", "UTF-16", "array", "indented", "envelope"],
)
def test_json_records(save, content):
    path = save(content)
    assert_array_equal(sf.scan(path).collect(), X)
    assert read_table(path).labels("id")[1] == str(2**62 + 1)
    assert all(result.exit_code == 0 for result in commands(path))


def test_json_of_other_shapes(save):
    assert_array_equal(only(save("[1.5, null, 3]")), [1.5, np.nan, 3])
    table = read_table(save('{"t": {"ms": 1.5}}\n\n{"note": true}\n{"t": {"ms": "2.5"}}'))
    assert_array_equal(table.numbers("t.ms"), [1.5, np.nan, 2.5])
    assert table.lines().tolist() == [1, 3, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES[:-9], "line 30.*not valid JSON"),
        (LINES + '{"ms": "slow"}', "line 31, column 'ms': 'slow'"),
        ('[{"ms": 1}, {"ms": [2]}]', "record 2, column 'ms'"),
        ('{"ms": 1, "ms": 2}', "two fields called 'ms'"),
        ("[]", "no records"),
        ("// exported\n" + LINES, "line 1.*not valid JSON"),
    ],
    ids=lambda value: value[-12:],
)
def test_faults_in_json(save, content, message):
    with pytest.raises(sf.DataError, match=message):
        sf.scan(save(content), "ms")


def test_a_workbook_is_read_as_stored_and_says_so(save):
    path = save([HEADER, *([site, x / 1000] for site, x in ROWS)], "xlsx")
    book = openpyxl.load_workbook(path)
    book.active.row_dimensions[5].hidden = True
    for cell in book.active["B"]:
        cell.number_format = "0.0%"
    book.save(path)
    with pytest.warns(sf.FitWarning, match=r"\b1 hidden or filtered row included"):
        assert_allclose(sf.scan(path).collect(), X / 1000)
    for result in commands(path):
        assert "cells as stored (10% is 0.1" in result.stderr
        assert "1 hidden or filtered row included" in result.stderr


def test_only_hidden_rows_of_data_in_the_sheet_that_is_read_are_counted(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for title, hidden in ("a & b", [1, 40]), ("filtered", [1, 4, 5, 6, 32]):
        sheet = book.create_sheet(title)
        for row in [["March"], HEADER, *ROWS]:
            sheet.append(row)
        for line in hidden:
            sheet.row_dimensions[line].hidden = True
    book.save(path)
    assert_array_equal(sf.scan(path).collect(), X)
    with pytest.warns(sf.FitWarning, match=r"\b4 hidden or filtered rows"):
        assert_array_equal(sf.scan(path, sheet="filtered").collect(), X)


def test_hidden_rows_of_an_open_document_sheet_are_counted(tmp_path):
    def row(value, more=""):
        cell = f'<table:table-cell office:value-type="float" office:value="{value}"/>'
        return f"<table:table-row {more}>{cell}</table:table-row>"

    rows = row(1) + row(2, 'table:visibility="filter" table:number-rows-repeated="3"') + row(3)
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table")
    )
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><table:table table:name="a">{rows}'
            "</table:table></office:document-content>",
        )
    with pytest.warns(sf.FitWarning, match=r"\b3 hidden or filtered rows"):
        assert_array_equal(sf.scan(path).collect(), [1, 2, 2, 2, 3])


@pytest.mark.parametrize("option", ["--rows", "--report"])
@pytest.mark.parametrize("command", [["fit", "-f", "normal"], ["regress", "ms ~ 1"]])
def test_only_an_earlier_output_is_replaced(save, option, command):
    path, other = save([HEADER, *ROWS]), save([HEADER, *ROWS[:5]])
    arguments, before = [command[0], path, *command[1:], option], other.read_bytes()
    refused = run(*arguments, other)
    assert (refused.exit_code, other.read_bytes()) == (2, before)
    assert "--force" in refused.stderr
    assert run(*arguments, other, "--force").exit_code == 0
    assert other.read_bytes() != before
    assert run(*arguments, other).exit_code == 0
    assert run(*arguments, path, "--force").exit_code == 2


def test_earlier_rows_are_known_whatever_their_names(save, tmp_path):
    path = save([["site, town", "weight"], *ROWS])
    for _ in range(2):
        assert run("fit", path, "-f", "normal", "--rows", tmp_path / "out.csv").exit_code == 0


def test_results_replace_no_other_data(save):
    result, other = sf.fit(save([HEADER, *ROWS]), "normal"), save("<!DOCTYPE html><p>Mine")
    for write in result.report, result.save_flags:
        with pytest.raises(ValueError, match="holds other data"):
            write(other)
    assert other.read_text() == "<!DOCTYPE html><p>Mine"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_files_can_be_fitted_before_and_after_a_fork(tmp_path):
    frame = pl.DataFrame({"x": np.random.default_rng(0).normal(size=600_000)})
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=100_000)
    frame.write_csv(tmp_path / "a.csv")
    code = """
import multiprocessing, os, polars as pl, steadyfit as sf
def work(path):
    try:
        result = sf.fit(pl.scan_csv("a.csv") if path == "lazy" else path, "normal")
    except RuntimeError as error:
        return str(error)
    result.save_flags(f"{os.getpid()}.parquet", outliers_only=True)
    return result.n
paths = ["a.parquet", "a.csv", "lazy"]
print(list(map(work, paths)))
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map_async(work, paths).get(40))
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    before, after = done.stdout.splitlines()
    assert before == "[600000, 600000, 600000]"
    assert after.startswith("[600000, 600000, ") and "spawn" in after


def test_reading_changes_nothing_in_the_process(save):
    path = save("x\n1.5 µs\n2.5 µs\n".encode("cp1252"))
    before = dict(os.environ), list(warnings.filters)
    assert_array_equal(sf.scan(path).collect(), [1.5, 2.5])
    assert (dict(os.environ), list(warnings.filters)) == before


def test_messages_speak_to_their_interface_and_leave_the_users_text_alone(save):
    path = save("x\n1\n2\n--column\n")
    with pytest.raises(sf.DataError, match=r"'--column' is not.*scan\(\)'s missing='--column'"):
        sf.scan(path)
    assert "give --missing '--column'" in run("fit", path).stderr
