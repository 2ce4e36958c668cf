"""Time the command line, each run in a new process: python benchmarks/command_line.py"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from timing import Race, duration, in_new_process, report, seconds

ROWS = 10**7


def command(*arguments):
    line = [sys.executable, "-m", "steadyfit", *map(str, arguments)]
    return lambda: subprocess.run(line, check=True, capture_output=True)


def races(folder):
    rng = np.random.default_rng(0)
    values = np.where(rng.random(ROWS) < 0.04, 200.0, 100.0) + rng.normal(0, 10, ROWS)
    sites = pl.Series(["north", "south", "east"]).gather(rng.integers(3, size=ROWS))
    frame = pl.DataFrame({"id": np.arange(ROWS), "site": sites, "x": values})
    path = folder / "data.csv"

    frame.head(100).write_csv(path)
    fit = command("fit", path, "--column", "x", "--family", "normal")
    yield Race("fit, 100 rows", "import scipy.stats", fit, in_new_process("import scipy.stats"), 1)

    polars = in_new_process(f"import polars; polars.read_csv({str(path)!r})")
    read = in_new_process(f"import steadyfit.io as io; io.read_table({str(path)!r}).numbers('x')")
    for shape, table in (("3 columns", frame), ("1 column", frame.select("x"))):
        table.write_csv(path)
        yield Race(f"read, 1e7 rows, {shape}", "polars.read_csv", read, polars, 0.5, rounds=3)
        yield Race(f"fit, 1e7 rows, {shape}", "polars.read_csv", fit, polars, 0.5, rounds=3)


if __name__ == "__main__":
    best = min(seconds(command("--help")) for _ in range(10))
    print(f"--help: {duration(best)} (target: 300 ms)\n")
    with tempfile.TemporaryDirectory() as name:
        report(races(Path(name)))
