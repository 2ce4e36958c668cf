"""Files that appear whole, and rows that a spreadsheet can open."""

import csv
import datetime
import os

import numpy as np
import polars as pl
import pytest

from steadyfit.io import read_table
from steadyfit.io.export import write_flags, write_rows
from steadyfit.io.writing import check_writable, write_atomically


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_leaves_things_as_they_were(tmp_path, failure):
    (tmp_path / "old").write_text("kept")
    for name in ("old", "new"):
        with pytest.raises(failure), write_atomically(tmp_path / name) as file:
            file.write("half")
            file.flush()
            raise failure
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "kept"}


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_a_link_and_a_private_mode_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    with write_atomically(link) as file:
        file.write("é\n")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == ("é\n".encode(), 0o600)


def test_the_check_names_the_path_and_makes_no_file(tmp_path):
    check_writable(tmp_path / "fine")
    for path in (tmp_path, tmp_path / "absent" / "out"):
        with pytest.raises(OSError) as caught:
            check_writable(path)
        assert caught.value.filename == str(path)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def export(tmp_path):
    def export(text, separator=","):
        source, out = tmp_path / "in.csv", tmp_path / "out.csv"
        source.write_bytes(text.encode() if isinstance(text, str) else text)
        table = read_table(source)
        x = table.numbers("x")
        write_rows(out, table, [{"weight": x / 2, "outlier": x < 0}])
        assert out.read_bytes().startswith(b"\xef\xbb\xbf")
        with out.open(encoding="utf-8-sig", newline="") as file:
            return list(csv.reader(file, delimiter=separator))

    return export


def test_text_stays_text_and_numbers_stay_numbers(export):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-A1", "-1e3*A1"]
    others = ["-2.5", "+3", "-1e-3", "-5%", "-$3", "-", "a=b", "a, é", "007"]
    rows = export("x,=name\n" + "".join(f'-1.5,"{cell}"\n' for cell in formulas + others))
    assert rows[0] == ["x", "'=name", "weight", "outlier"]
    expected = [f"'{cell}" for cell in formulas] + others
    assert rows[1:] == [["-1.5", cell, "-0.75", "1"] for cell in expected]


def test_semicolons_decimal_commas_and_names_are_kept(export):
    text = "March;;\n\nx;Weight;steadyfit_weight\n1,5;a;b\n\nn/a;c;\n-2,5;d;e\n"
    assert export(text, ";") == [
        ["x", "Weight", "steadyfit_weight", "steadyfit_weight_2", "outlier"],
        ["1,5", "a", "b", "0,75", "0"],
        ["n/a", "c", "", "", "0"],
        ["-2,5", "d", "e", "-1,25", "1"],
    ]


def test_parquet_of_any_types(export, tmp_path):
    frame = pl.DataFrame({"x": [1.0], "a": [[1, 2]], "b": [datetime.date(2020, 1, 2)]})
    frame = frame.with_columns(c=pl.lit("=1", pl.Categorical), d=np.int8(-3))
    frame.write_parquet(tmp_path / "p")
    rows = export((tmp_path / "p").read_bytes())
    assert rows[1] == ["1.0", "[1, 2]", "2020-01-02", "'=1", "-3", "0.5", "0"]


@pytest.mark.parametrize("digits", [0, 1, 15])
def test_flags_are_written_to_the_last_digit(tmp_path, digits):
    x = np.r_[np.random.default_rng(0).normal(size=9000).round(digits), np.nan, 1e22, -np.inf]
    weight, outlier = 1.0 * (abs(x) < 2), abs(x) > 2
    write_flags(
        tmp_path / "f.csv",
        [{"value": x, "weight": weight, "outlier": outlier}],
        (),
        outliers_only=False,
    )
    found = pl.read_csv(tmp_path / "f.csv")
    assert found.dtypes == [pl.Int64, pl.Float64, pl.Float64, pl.Boolean]
    np.testing.assert_array_equal(found.to_numpy(), np.c_[range(len(x)), x, weight, outlier])
