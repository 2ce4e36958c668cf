"""Files as people save them give the clean file's values, or an error that names the cause."""

import datetime
import gzip
import io
import sys

import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from steadyfit import DataError
from steadyfit.io import read_table, source, text
from steadyfit.io.choice import candidates, only_numeric
from steadyfit.io.numbers import Notation
from steadyfit.voice import command_line

VALUES = [2.0, -1.25, 3.5, 1234.5]
ONE = "size\n2\n-1.25\n3.5\n1234.5\n"
MANY = "id,site,size\n1,Köln,2\n2,Oslo,-1.25\n3,Köln,3.5\n4,NA,1234.5\n"
EUROPEAN = MANY.replace(",", ";").replace(".", ",")


@pytest.fixture(autouse=True)
def shell_wording():
    with command_line():
        yield


@pytest.fixture(params=["one block", "many blocks"])
def read(request, tmp_path, monkeypatch):
    if request.param == "many blocks":
        monkeypatch.setattr(text, "BLOCK_BYTES", 64)
        monkeypatch.setattr(text, "END_BYTES", 1)

    def read(content, **options):
        path = tmp_path / f"data [{len(list(tmp_path.iterdir()))}].csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read


def only(table):
    return table.numbers(only_numeric(table))


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def parquet(**columns):
    saved = io.BytesIO()
    pl.DataFrame(columns).write_parquet(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        ONE,
        ONE.strip(),
        ONE.replace(".", ","),
        ONE.replace("\n", "\r\n"),
        ONE.replace("\n", "\r"),
        ONE.replace("\n", "\n\n"),
        ONE.replace("\n", "\n \t\n"),
        ONE.replace("\n", ",\n"),
        ONE.replace("-", "−"),
        ONE.replace("3.5", "３．５"),
        ONE.replace("1234", "1,234"),
        ONE.replace("1234", "1 234"),
        ONE.replace(".", ",").replace("1234", "1.234"),
        ONE.replace(".", ",").replace("size", "Size, mm"),
        ONE.replace("3.5\n", "3.5\n# recalibrated\n"),
        ONE.replace("size", "size\n(mm)"),
        ONE.removeprefix("size\n"),
        ONE.removeprefix("size\n").replace(".", ","),
        ONE.removeprefix("size\n").encode("utf-8-sig"),
        "Report 2024, second run\n\n" + ONE,
        "Report\n" + ONE,
        "2, -1.25, 3.5, 1234.5",
        "2 -1,25 3,5 1234,5\n",
        ",0\n0,2\n1,-1.25\n2,3.5\n3,1234.5\n",
        gzip.compress(ONE.encode(), mtime=0),
    ],
)
def test_one_column_needs_no_options(read, content):
    assert_array_equal(only(read(content)), VALUES)


@pytest.mark.parametrize(
    "content",
    [
        MANY,
        EUROPEAN,
        *(MANY.replace(",", separator) for separator in ["\t", "|", ", ", "   "]),
        *(MANY.encode(name) for name in ["utf-8-sig", "utf-16", "utf-32", "cp1252"]),
        "# " + MANY.replace(",", " "),
        "sep=;\n" + EUROPEAN,
        "Plant report;;\nMarch 2024;;\n;;\n" + EUROPEAN + ";;\n",
        "Operator,Ann,\nRun,,\n2024,,\n\n" + MANY,
        MANY.replace("\n", ",\n"),
        MANY.replace("size", " SIZE "),
        MANY.replace("Oslo", '"Oslo"').replace("3.5", '"3.5"'),
        MANY.replace("\n3", "\n,,\n\n3"),
        MANY + "Total,,1238.75\n",
    ],
)
def test_many_columns_give_the_clean_result(read, content):
    table = read(content)
    assert_array_equal(table.numbers("Size"), VALUES)
    assert table.labels("site").tolist() == ["Köln", "Oslo", "Köln", "NA"]
    assert table.labels("id").tolist() == [1, 2, 3, 4]


def test_lines_cells_and_description(read):
    table = read('Title;\n\nsite;x\n"a\nb";1,5\n\nc;NA\nd;2\n')
    assert_array_equal(table.numbers("x"), [1.5, np.nan, 2])
    assert table.lines().tolist() == [4, 7, 8]
    assert table.labels("site").tolist() == ["a\nb", "c", "d"]
    assert table.description.endswith(
        "3 rows, semicolon-separated, names on line 3, 1 title line skipped, "
        "1 blank line skipped, decimal commas."
    )


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("x\n1.500\n2.250\n13.125\n", {}, [1.5, 2.25, 13.125]),
        ("x\n1.500\n2.250\n0\n-999\n", {}, [1.5, 2.25, 0, -999]),
        ("x\n1.500\n950\n0.250\n", {}, [1.5, 950, 0.25]),
        ("a,x\nu,1.500\nv,950\n", {}, [1.5, 950]),
        ("a;x\nu;1,500\nv;2,250\n", {}, [1.5, 2.25]),
        ("a;x\n0,5;1.500\n2,5;950\n", {}, [1500, 950]),
        ("x\n1.500\n1.234.567\n950\n", {}, [1500, 1234567, 950]),
        ("x\n1.500\n950\n", {"decimal": "comma"}, [1500, 950]),
        ("x\n1.500\n950\n", {"decimal": "point"}, [1.5, 950]),
        ("x\nNA\n1\nn/a\n#N/A\nnull\n-\ninf\n", {}, [np.nan, 1, *[np.nan] * 4, np.inf]),
        ("x\n<0.5\n1.5\n-999.0\n", {"missing": ["<0.5", "-999"]}, [np.nan, 1.5, np.nan]),
        ("x\n" + "1\n" * 500 + "2.6\n", {}, [1] * 500 + [2.6]),
    ],
)
def test_what_the_file_or_an_option_settles(read, content, options, expected):
    assert_array_equal(read(content, **options).numbers("x"), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x\n950\n1.500\n", "line 3.*'1.500' is ambiguous.*--decimal"),
        ("x\n1,500\n2,250\n", "line 2.*'1,500' is ambiguous"),
        ("a;x\nu;1.500\nv;2.250\n", "line 2.*'1.500' is ambiguous"),
        ("x\n" + "2,5\n" * 500 + "1.500\n", "line 502.*'1.500' is ambiguous"),
        ("x\n" + "25\n" * 500 + "1.000\n", "line 502.*'1.000' is ambiguous"),
        ("x\n" + "2.5\n" * 500 + "\n1,5\n", "line 503.*'1,5' does not suit"),
        ("1,5\n2,5\n3,5\n", "line 1.*ambiguous.*--separator"),
        ("x\n" + "2.5\n" * 500 + "<0.5\n", "line 502.*'<0.5' is not a number.*--inequalities"),
        ("<0.5\n1\n2\n3\n", "line 1.*'<0.5' is not a number"),
        *((f"x\n{bad}\n1\n2\n", "line 2.*not a number") for bad in ["#DIV/0!", "about 3", "error"]),
        ("a,x\nu,oops\nv,1\nw,2\n", "line 2.*'oops'"),
        ("a,x\nu,1\n\nv,oops\nw,2\nw,3\nw,4\n", "line 4.*'oops'"),
        ("wait time\n12 ms\n1.5 s\n14 ms\n", "line 3.*'1.5 s'"),
        ("x,a\n" + "2.5,u\n" * 500 + "1,234.5,u\n2.5\n", "line 502: found 3 cells"),
        ("x,a\n" + "2.5,u\n" * 500 + "2.", "line 502: found 1 cell .*cut short"),
        ('x,a\n1.5,u\n2.5,u\n3.5,"v', "line 4.*never closed"),
        ("a,b\n1,2\n3,4\n", "2 columns of numbers: 'a', 'b'.*--column"),
        ("a,b\nu,v\nw,x\n", "no column of numbers"),
        ("", "is empty"),
        ("x\n", "no rows of data"),
        ("x\n1\n2\n\0\0\0\n4\n5\n", "binary data"),
        (gzip.compress(ONE.encode(), mtime=0)[:-9], "gzip.*cut short"),
        pytest.param(workbook(a=[[1]])[:-40], "workbook.*cut short", id="cut workbook"),
        pytest.param(parquet(x=VALUES)[:-9], "Parquet.*cut short", id="cut Parquet"),
    ],
    ids=lambda value: ascii(value[-20:]),
)
def test_errors_name_the_file_and_the_cause(read, content, message):
    with pytest.raises(DataError, match=rf"data \[0\]\.csv.*{message}"):
        only(read(content))


def test_options_override_the_layout(read):
    assert_array_equal(only(read("1,5\n2,5\n", separator="none")), [1.5, 2.5])
    assert_array_equal(read("1,5\n2,5\n", separator="comma").numbers("1"), [1, 2])
    assert_array_equal(
        read("2023,2024\n1,2\n3,4\n", header=1, separator=",").numbers("2024"), [2, 4]
    )
    assert read("Цена\n1\n2\n".encode("cp1251"), encoding="cp1251").columns == ("Цена",)
    assert_array_equal(only(read(ONE.encode("utf-16-be"), encoding="utf-16-be")), VALUES)
    assert read(MANY.encode("utf-8-sig"), encoding="utf-8").columns[0] == "id"


def test_headerless_columns_go_by_position(read):
    assert_array_equal(read("1,2.5\n2,3\n3,4\n4,5\n").numbers("2"), [2.5, 3, 4, 5])


def test_a_repeated_or_unknown_name_is_not_guessed(read):
    table = read("x,x,weight\n1,2,3\n4,5,6\n")
    assert_array_equal(table.numbers("2"), [2, 5])
    with pytest.raises(DataError, match=r"2 columns called 'x'.*1 or 2"):
        table.find("x")
    with pytest.raises(DataError, match="Did you mean 'weight'"):
        table.find("wieght")


@pytest.mark.parametrize("mark", [".", ","])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_large_file_is_exact_and_only_its_start_is_read_in_python(
    tmp_path, monkeypatch, mark, ending
):
    values = np.random.default_rng(0).normal(size=40_000)
    values[[7, 30_000]] = np.nan
    lines = ["Title", "", "site;x"]
    for place, value in enumerate(values.tolist()):
        lines += [""] * (place == 20_000)
        lines.append(f'"a;{place % 3}";' + repr(value).replace(".", mark).replace("nan", "NA"))
    path = tmp_path / "large.csv"
    path.write_bytes(ending.join(lines).encode())
    in_python, read = [], Notation.read
    monkeypatch.setattr(Notation, "read", lambda *given: in_python.extend(given[1]) or read(*given))
    table = read_table(path)
    assert_array_equal(only(table), values)
    assert len(in_python) < 3000
    assert table.labels("site").tolist() == [f"a;{place % 3}" for place in range(40_000)]
    assert table.lines(np.array([0, 19_999, 20_000])).tolist() == [4, 20_003, 20_005]


def test_unusual_cells_far_down_are_read_among_the_plain_ones(read):
    cells = ["2.5"] * 500 + ["1 234.5", "-1e3", "−7", "N/a", "4", "+.5"] * 20
    expected = [2.5] * 500 + [1234.5, -1000, -7, np.nan, 4, 0.5] * 20
    for text_of in str, lambda cell: cell.replace(".", ","):
        assert_array_equal(
            only(read("g;x\n" + "".join(f"a;{text_of(c)}\n" for c in cells))), expected
        )


@pytest.mark.parametrize("name", ["−1", "°C", "µs", "é", "£", "“a”", "±½²"])
def test_a_lone_sign_is_decoded_rightly(read, name):
    for encoding in ["utf-8", "utf-16"] + ["cp1252"] * (name != "−1"):
        assert read(f"x{name}\n1\n2\n".encode(encoding)).columns == (f"x{name}",)


def test_workbooks(read):
    day = datetime.date(2024, 3, 1)
    rows = [[], [None, "Title"], [None, "day", "size"], *([None, day, v] for v in VALUES)]
    late = [["x"], *[[1.5]] * 1200, ["<0.5"]]
    content = workbook(Cover=[["Notes"]], March=rows, Late=late, Errors=[["x"], [1], ["#DIV/0!"]])
    table = read(content)
    assert_array_equal(only(table), VALUES)
    assert table.lines().tolist() == [4, 5, 6, 7]
    assert "sheet 'March'" in table.description
    for sheet, message in [("late", "row 1202.*'<0.5'"), ("4", "#DIV/0!"), ("May", "'Cover'")]:
        with pytest.raises(DataError, match=message):
            only(read(content, sheet=sheet))


def test_parquet(read):
    table = read(parquet(site=["a", None, "b"], x=[1, None, 3], day=[datetime.date.min] * 3))
    assert_array_equal(only(table), [1, np.nan, 3])
    assert table.labels("site").tolist() == ["a", None, "b"]
    with pytest.raises(DataError, match="holds date"):
        table.numbers("day")


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ONE.encode("utf-16"))))
    assert_array_equal(only(read_table("-")), VALUES)


def test_gzip_has_a_limit(read, monkeypatch):
    monkeypatch.setattr(source, "MAX_UNPACKED", 1000)
    with pytest.raises(DataError, match="Unpack it"):
        read(gzip.compress(b"1\n" * 1000))


@pytest.mark.parametrize("top", ["", "x\n", "Prices in March\n\nx\n"])
@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["67.9%", "n/a", "-3%"], [67.9, np.nan, -3], "%"),
        (['"$1,064.84"', "-$5.00", "$-2"], [1064.84, -5, -2], "$"),
        (["$1,064.84", "$5.00", "$2.10"], [1064.84, 5, 2.1], "$"),
        (["1.064,84 €", "5,5 €", "2 €"], [1064.84, 5.5, 2], "€"),
        (["12 ms", "1.5 ms", "14 ms"], [12, 1.5, 14], "ms"),
        (["0.5 mg/L", "1.5 mg/L", "2 mg/L"], [0.5, 1.5, 2], "mg/L"),
    ],
)
def test_a_unit_that_the_whole_column_shares(read, top, cells, values, unit):
    table = read(top + "\n".join(cells * 3) + "\n")
    np.testing.assert_array_equal(table.numbers(only_numeric(table)), values * 3)
    assert f"in {unit}." in table.description


@pytest.mark.parametrize("late", ["0.5", "3 s"])
def test_a_late_cell_in_another_unit_is_refused(read, late):
    with pytest.raises(DataError, match=r"line 502.*not a number in ms"):
        read("a,x\n" + "u,2.5 ms\n" * 500 + f"u,{late}\n").numbers("x")


def test_inequalities_as_bounds(read):
    low, high = read("a;x\nu;1,5\nu;<= 0,5\nu;>7\nu;\n").bounds("x")
    np.testing.assert_allclose(low, [1.5, -np.inf, 7, np.nan])
    np.testing.assert_array_equal(high, [1.5, 0.5, np.inf, np.nan])


def folder_of(path, *contents):
    for name, content in zip("abc", contents, strict=False):
        (path / f"{name}.csv").write_text(content)
    return read_table(path)


@pytest.mark.parametrize("first", ["id,v\n1,\n2,NA\n", "id,v\n1,timeout\n2,7\n3,error\n"])
def test_a_folder_shows_its_numbers_in_later_files(tmp_path, first):
    table = folder_of(tmp_path, first, "v,id\n1.5,3\n2.5,4\n3.5,5\n")
    assert only_numeric(table) == "v"


def test_a_column_may_begin_far_down(read, tmp_path):
    table = read("id,v,note\n" + "1,NA,\n" * 500 + "2,4 ms,\n3,5 ms,\n")
    assert candidates(table) == ["v"]
    assert_array_equal(table.numbers("v")[-3:], [np.nan, 4, 5])
    late = pl.DataFrame({"id": range(501), "v": [None] * 500 + ["4"], "note": None})
    late.write_parquet(tmp_path / "late.parquet")
    assert candidates(read_table(tmp_path / "late.parquet")) == ["v"]


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("40 ms\n41 ms", "1 s\n2 s", "are in s, .*a.csv.* are in ms"),
        ("50%\n51%", "0.5\n0.6", "have no unit, .* are in %"),
        ("0.5\n0.6", "50%\n51%", "are in %, .* have no unit"),
        ("(ms)\n40\n41", "[s]\n1\n2", "are in s, .* are in ms"),
    ],
)
def test_the_files_of_a_folder_must_share_a_unit(tmp_path, first, second, message):
    table = folder_of(tmp_path, f"v\n{first}\n", f"V\n{second}\n")
    for column in (table.numbers, table.bounds, table.rows):
        with pytest.raises(DataError, match=rf"b\.csv, line \d, column 'V': the values {message}"):
            column("v")


def test_a_file_without_values_has_no_say_in_the_unit(tmp_path):
    table = folder_of(tmp_path, "id,v\n1,\n", "id,v\n2,4 ms\n", "id,v\n3,5ms\n")
    assert_array_equal(table.numbers("v"), [np.nan, 4, 5])
    assert "'v' in ms" in table.description


@pytest.mark.parametrize("broken", ["<html><h1>502 Bad Gateway</h1></html>", "PAR", "id,"])
@pytest.mark.parametrize("place", [0, 1])
def test_a_broken_part_is_not_taken_for_an_empty_one(tmp_path, broken, place):
    table = folder_of(tmp_path, *[broken, "id,v\n1,2.5\n"][:: 1 - 2 * place])
    with pytest.raises(DataError, match=rf"{'ab'[place]}\.csv holds no rows, only"):
        table.numbers("v")


@pytest.mark.parametrize("empty", ["", "\n\n", '""\n', "V,id\n", "id v\n", "# no data\n"])
def test_an_empty_part_is_skipped(tmp_path, empty):
    assert_array_equal(folder_of(tmp_path, empty, "id,v\n1,2.5\n").numbers("v"), [2.5])


@pytest.mark.parametrize(
    "content",
    [
        '"site"\t"v"\n"1"\t"a"\t2.5\n"2"\t"b"\tNA\n"5"\t"a"\t4\n',
        '"site" "v"\n"Fiat 128" "a" 2.5\n"Volvo" "b" NA\n"Saab" "a" 4\n',
        '"site";"v"\n"1";"a";2,5\n"2";"b";NA\n"3";"a";4\n',
        "site\tv\nx\ta\t2.5\ny\tb\tNA\nz\ta\t4\n",
        '"v"\n"1" 2.5\n"2" NA\n"3" 4\n',
        '"v"\n"1"\t2.5\n"2"\tNA\n"3"\t4\n',
    ],
)
def test_row_names_as_r_writes_them(read, content):
    table = read(content)
    assert only_numeric(table) == "v" and "row names first" in table.description
    assert_array_equal(table.numbers("v"), [2.5, np.nan, 4])


@pytest.mark.parametrize(
    "content", ["id,v\n1,2,5\n2,3,5\n", '"id","v"\n"a",2,5\n"b",3,5\n', "a\tv\n1\t2\t5\n1\t3\t5\n"]
)
def test_other_long_rows_have_no_row_names(read, content):
    with pytest.raises(DataError, match="found 3 cells"):
        read(content).numbers("v")


def test_a_merged_label_belongs_to_each_of_its_rows(read):
    book, file = openpyxl.Workbook(), io.BytesIO()
    rows = [
        ["site", "size", "time"],
        *([s, v, datetime.timedelta(hours=1)] for s, v in zip("a b ", VALUES, strict=True)),
    ]
    for row in [[], *rows]:
        book.active.append([None, *row])
    book.active.merge_cells("B3:B4")
    book.active.merge_cells("B5:B6")
    book.save(file)
    table = read(file.getvalue())
    assert table.labels("site").tolist() == list("aabb")
    assert table.numbers("time").tolist() == [3600] * 4


def test_the_folders_of_a_partitioned_data_set_are_labels(tmp_path):
    frame = pl.DataFrame({"site": ["a/b", "a/b", "c", None], "year": 2024, "size": VALUES})
    frame.to_pandas().to_parquet(tmp_path / "parts", partition_cols=["year", "site"])
    table = read_table(tmp_path / "parts")
    assert dict(zip(only(table), table.labels("site"), strict=True)) == dict(
        zip(VALUES, frame["site"], strict=True)
    )
