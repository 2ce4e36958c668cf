"""Files, Dask and the command line. A command's time is that of its whole process."""

import subprocess
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
import polars as pl

import steadyfit as sf
from cases import tables, variables
from cases.case import Case, Peer

_SCRATCH = tempfile.TemporaryDirectory()


def in_file(n, kind, rng, suffix="csv"):
    columns = tables.curve(n, kind, rng) | {"z": variables.normal(n, kind, rng)["x"]}
    frame, path = pl.DataFrame(columns), Path(_SCRATCH.name, f"rows.{suffix}")
    getattr(frame, f"write_{suffix}")(path)
    sf.fit(columns["z"], "normal").save(path.with_name("fit.json"))
    return {"path": str(path)}


def command(name, *options):
    def call(path):
        saved = [str(Path(path).with_name("fit.json"))] * (name == "check")
        line = [sys.executable, "-m", "steadyfit", name, *saved, path, *options]
        done = subprocess.run(line, capture_output=True, text=True)
        # From 3 on, the status is what `check` found.
        if done.returncode not in (0, 3, 4, 5):
            raise RuntimeError(done.stderr)

    return call


def script(name, expression, up_to=10**5):
    def call(path):
        code = f"d <- read.csv('{path}'); invisible({expression})"
        subprocess.run(["Rscript", "-e", code], check=True, capture_output=True)

    return Peer(f"`Rscript` with `{name}`", call, True, up_to)


def cases():
    hubers, sizes = script("hubers", "MASS::hubers(d$z)"), (1000, 90_000)
    start = "c(b=5, t=80, m=4, s=0.7)"
    nlrob = f"robustbase::nlrob(y ~ b + (t - b) / (1 + exp(s * (m - x))), d, {start})"
    for arguments, peers in (
        (("fit", "--column", "z", "-f", "normal"), (hubers,)),
        (("check", "--column", "z"), (hubers,)),
        (("compare", "--column", "z"), ()),
        (("regress", "z ~ x + y"), (script("rlm", "MASS::rlm(z ~ x + y, d)"),)),
        (("curve", "-x", "x", "-y", "y", "--model", "logistic"), (script("nlrob", nlrob, 1000),)),
    ):
        yield Case(f"`steadyfit {arguments[0]}`", in_file, command(*arguments), peers, sizes)

    def parquet(n, kind, rng):
        return in_file(n, kind, rng, "parquet")

    reading = (Peer("reading it", lambda path: pl.read_parquet(path, columns=["z"]), False, 10**6),)
    for name, ours in {
        "Parquet file": lambda path: sf.fit(path, "normal", column="z"),
        "Dask frame": lambda path: sf.fit(dd.read_parquet(path), "normal", column="z"),
        "Dask regression": lambda path: sf.regress("z ~ x + y", dd.read_parquet(path)),
    }.items():
        yield Case(name, parquet, ours, reading, (1000, 10**6))
