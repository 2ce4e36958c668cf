"""Files, folders, lazy frames and memory maps give the fit that memory gives."""

import json
import pickle
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import pytest
from pytest import approx
from typer.testing import CliRunner

import steadyfit as sf
from steadyfit.cli.app import app
from steadyfit.data import rows, streams
from steadyfit.io import text

N = 80_000
RNG = np.random.default_rng(0)
# Junk first, and the rest in order, as real files are.
X = np.r_[RNG.uniform(900, 999, 3000), np.sort(RNG.gamma(3, 2, N - 3002)), np.nan, -1]
FRAME = pl.DataFrame({"site": ["a", "b"] * (N // 2), "x": X}, nan_to_null=True)
MEMORY = sf.fit(X, "gamma")


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """Make these files count as larger than memory."""
    monkeypatch.setattr(streams, "IN_MEMORY_UP_TO", 5000)
    monkeypatch.setattr(streams, "PIECE", 7000)
    monkeypatch.setattr(rows, "COPY_UP_TO", 5000)
    monkeypatch.setattr(text, "BLOCK_BYTES", 200_000)


def folder(path, suffix):
    for place, (start, size) in enumerate([(0, 0), (0, 25_000), (25_000, 5), (25_005, N)]):
        part, name = FRAME.slice(start, size), path / f"day={place * 4}" / f"part.{suffix}"
        name.parent.mkdir()
        part = part.select("x", "site") if place == 2 else part
        (part.write_parquet if suffix == "parquet" else part.write_csv)(name)
    (path / "_SUCCESS").touch()
    return path


def source(kind, path):
    if kind.startswith("folder"):
        return folder(path, kind.split()[1])
    if kind == "memmap":
        np.save(path / "x.npy", X)
        return np.load(path / "x.npy", mmap_mode="r")
    if kind == "csv":
        table = FRAME.with_columns(site=pl.col("site") + "\nline two").write_csv(separator=";")
        (path / "x.csv").write_text("Readings\n\n" + table.replace(".", ","))
        return str(path / "x.csv")
    FRAME.write_parquet(path / "x.parquet", row_group_size=9000)
    return pl.scan_parquet(path / "x.parquet").select("x") if kind == "lazy" else path / "x.parquet"


KINDS = ["parquet", "csv", "folder parquet", "folder csv", "lazy", "memmap"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_streamed_fit_equals_the_fit_in_memory(kind, tmp_path):
    x = source(kind, tmp_path)
    for method in (sf.MLq(0.8), sf.Hellinger(bandwidth=0.1)):
        tolerance = 1e-8 if isinstance(method, sf.MLq) else 1e-5
        expected = sf.fit(X, "gamma", method=method).params
        assert sf.fit(x, "gamma", method=method).params == approx(expected, rel=tolerance)
    result = sf.fit(x, "gamma")
    assert isinstance(result.core.rows, rows.ArrayRows) == (kind == "memmap")
    assert result.params["shape"] == approx(MEMORY.params["shape"], abs=0.1 * MEMORY.se["shape"])
    assert (result.n, result.n_missing) == (N - 1, 1)
    assert (result.outliers[:3000].all(), result.outliers[-1]) == (True, True)
    assert result.weights == approx(MEMORY.weights, abs=1e-3)
    p = [0.001, 0.5, 0.97]
    assert result.quantile(p).observed == approx(np.nanquantile(X, p), rel=1e-14)
    assert result.tail(10).observed == np.sum(X > 10) / (N - 1)


def test_compare_and_a_named_column(tmp_path):
    path = source("parquet", tmp_path)
    assert sf.compare(path, ["weibull", "gamma"], column="X").best.family == "gamma"
    for frame in (FRAME, FRAME.lazy(), FRAME.to_pandas()):
        assert sf.fit(frame, "gamma", column="x").params == approx(MEMORY.params)
    assert pickle.loads(pickle.dumps(sf.fit(path, "gamma"))).outliers.sum() >= 3001


def test_a_probe_that_misses_the_bulk_costs_a_pass_and_no_accuracy():
    class Misled(rows.ArrayRows):
        def probe(self):
            return self.collect()[:2000]

    x = np.r_[RNG.normal(1e9, 1e6, 3000), RNG.normal(5, 0.01, 50_000)]
    assert sf.fit(Misled(x), "normal").params == approx(sf.fit(x, "normal").params, rel=1e-5)


@pytest.mark.parametrize("family", ["normal", "gamma", "weibull", "poisson"])
def test_the_summary_of_a_million_rows_is_as_good_as_the_rows(family):
    x = (
        RNG.poisson(300, 10**6)
        if family == "poisson"
        else RNG.weibull(3, 10**6) + 5 * (family == "normal")
    )
    x = RNG.gamma(0.7, 1, 10**6) if family == "gamma" else x
    x[:30_000] *= 1000
    result = sf.fit(x, family)
    exact = sf.fit(x[~result.outliers], family, method=sf.MLq(result.q))
    for name, value in exact.params.items():
        assert result.params[name] == approx(value, abs=1e-3 * exact.se[name])


@pytest.mark.parametrize("name", ["flags.csv", "flags.parquet"])
def test_flags_stream_to_a_file(name, tmp_path):
    path, out = source("parquet", tmp_path), tmp_path / name
    result, read = sf.fit(path, "gamma"), pl.read_csv if name.endswith("csv") else pl.read_parquet
    result.save_flags(out)
    assert read(out)["outlier"].to_list() == result.outliers.tolist()
    assert read(out)["weight"].to_numpy() == approx(result.weights)
    result.save_flags(out, outliers_only=True)
    assert read(out)["index"].to_list() == result.outliers.nonzero()[0].tolist()
    with pytest.raises(ValueError, match="is the input"):
        result.save_flags(path)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.mark.parametrize("kind", KINDS[:4])
def test_the_command_line_streams(kind, tmp_path):
    (tmp_path / "in").mkdir()
    path, out = source(kind, tmp_path / "in"), tmp_path / "rows.csv"
    result = json.loads(run("fit", path, "-f", "gamma", "--json", "--rows", out).stdout)
    assert result["params"] == approx(MEMORY.params, rel=1e-4)
    written = pl.read_csv(out, separator=";" if kind == "csv" else ",", infer_schema=False)
    assert written.columns[:2] + written.columns[-2:] == ["site", "x", "weight", "outlier"]
    assert written["site"].str.head(1).to_list() == FRAME["site"].to_list()
    assert (written["outlier"] == "1").sum() == result["n_outliers"]
    groups = json.loads(run("fit", path, "-f", "gamma", "--by", "site", "--json").stdout)
    assert sum(groups["n"]) == N - 1


def test_lines_count_from_the_top_of_a_file_in_parts(tmp_path):
    lines = ["x", "", *map(str, X[3000:-2])]
    lines[50_000] = "99999"
    (path := tmp_path / "x.csv").write_text("\n".join(lines))
    assert "Outliers by line: 50001" in run("fit", path, "-f", "gamma", "--json").stderr
    lines[40_000] = "oops"
    path.write_text("\n".join(lines))
    with pytest.raises(sf.DataError, match=r"x.csv, line 40001, column 'x'.*scan\(\)'s missing="):
        sf.fit(path, "gamma")
    assert sf.fit(sf.scan(path, missing=["oops"]), "gamma").n_missing == 1


@pytest.mark.parametrize("damage", ["cut", "corrupt", "other columns"])
def test_a_bad_part_is_named(damage, tmp_path):
    bad = folder(tmp_path, "parquet") / "day=12" / "part.parquet"
    content = bad.read_bytes()
    if damage == "other columns":
        FRAME.rename({"site": "place"}).write_parquet(bad)
    else:
        middle = len(content) // 2
        bad.write_bytes(
            content[:middle]
            if damage == "cut"
            else content[:8] + bytes(middle) + content[middle + 8 :]
        )
    with pytest.raises(sf.DataError, match=r"day=12.part\.parquet"):
        sf.fit(tmp_path, "gamma")


def test_other_bad_sources(tmp_path):
    with pytest.raises(sf.DataError, match="holds no files"):
        sf.fit(tmp_path, "gamma")
    with pytest.raises(sf.DataError, match="Choose one with column="):
        sf.fit(FRAME.lazy(), "gamma")
    with pytest.raises(sf.DataError, match="holds text"):
        sf.fit(FRAME.lazy(), "gamma", column="site")
    result = sf.fit(path := source("parquet", tmp_path), "gamma")
    FRAME.head(10).write_parquet(path)
    with pytest.raises(sf.DataError, match="has changed"):
        _ = result.outliers


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_an_interrupt_leaves_no_partial_output(tmp_path):
    pl.DataFrame({"x": RNG.normal(size=6_000_000)}).write_parquet(tmp_path / "x.parquet")
    command = [
        sys.executable,
        "-m",
        "steadyfit",
        "fit",
        "x.parquet",
        "-f",
        "normal",
        "--rows",
        "o.csv",
    ]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not any(
            p.stat().st_size for p in tmp_path.glob(".*part") if p.exists()
        ):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert [path.name for path in tmp_path.iterdir()] == ["x.parquet"]


@pytest.mark.parametrize("raw", [False, True])
def test_no_output_replaces_a_memory_map(tmp_path, raw):
    path = tmp_path / "m.npy"
    X[:2000].tofile(path) if raw else np.save(path, X[:2000])
    before = path.read_bytes()
    mapped = np.memmap(path, float, "r") if raw else np.load(path, mmap_mode="r")
    result = sf.fit(mapped, "normal", method=sf.MLq(1))
    for write in (result.save_flags, result.report):
        with pytest.raises(ValueError, match="the input"):
            write(path)
    assert path.read_bytes() == before
    for name in ("flags.csv", "flags.parquet") * 2:
        result.save_flags(tmp_path / name)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_flags_never_replace_the_source_of_a_lazy_frame(tmp_path, kind):
    path = tmp_path / f"data.{kind}"
    getattr(pl.DataFrame({"x": X[:500]}), f"write_{kind}")(path)
    before, result = path.read_bytes(), sf.fit(getattr(pl, f"scan_{kind}")(path), "normal")
    with pytest.raises(ValueError, match="may be the input"):
        result.save_flags(path)
    assert path.read_bytes() == before
