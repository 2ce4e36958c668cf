"""Timing steadyfit against a peer in the same run."""

import functools
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np


class Race(NamedTuple):
    """Two calls that do the same job. A peer that does only a part of it has a ``peer_scale``."""

    work: str
    peer_name: str
    ours: object
    peer: object
    target: float
    peer_scale: float = 1.0
    rounds: int = 5


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run(race):
    """Return the best warm time of each side; they take turns, so both meet the same noise."""
    race.ours(), race.peer()
    times = [(seconds(race.ours), seconds(race.peer)) for _ in range(race.rounds)]
    ours, peer = map(min, zip(*times, strict=True))
    return ours, peer * race.peer_scale


def in_new_process(code, environment=None):
    return lambda: subprocess.run(
        [sys.executable, "-c", code], check=True, env=environment() if environment else None
    )


# R's clock counts milliseconds, so a call is repeated until that is precise enough.
_R_TIMER = """
timed <- function(call, data, rounds, clocks) {
  run <- function(times) sum(system.time(
    for (i in seq_len(times)) suppressWarnings(eval(call, data)), gcFirst = FALSE)[clocks])
  if ((first <- run(1)) > 1) return(first)
  times <- 1
  while ((spent <- run(times)) < 0.015) times <- ceiling(times * 0.02 / max(spent, 0.002))
  min(spent, unlist(replicate(rounds - 1, run(times)))) / times
}
answer <- function(value) cat("\\nanswer", tryCatch(
  value, error = function(e) gsub("\\n", " ", conditionMessage(e))), "\\n")
"""


@functools.cache
def _r():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(["R", "--no-echo", "--vanilla"], text=True, **pipes)
    process.stdin.write(_R_TIMER)
    return process


def seconds_in_r(library, call, columns, rounds=3, cpu=False):
    """Return the best warm time of an R expression, or raise R's error as a ``RuntimeError``.

    It reads the arrays in ``columns`` by their names, or together as the data frame ``data``.
    """
    with tempfile.TemporaryDirectory() as folder:
        read = []
        for place, (name, values) in enumerate(columns.items()):
            path, values = Path(folder, str(place)), np.asarray(values, dtype=float)
            values.T.tofile(path)
            numbers = f"readBin('{path.as_posix()}', 'double', {values.size})"
            read.append(f"`{name}` = drop(matrix({numbers}, {len(values)}))")
        _r().stdin.write(
            f"answer({{library({library}); d <- list({', '.join(read)}); d$data <- data.frame(d);"
            f"timed(quote({{{call}}}), d, {rounds}, {'1:2' if cpu else 3})}})\n"
        )
        _r().stdin.flush()
        answer = next((line[7:] for line in _r().stdout if line.startswith("answer ")), "R ended")
    try:
        return float(answer)
    except ValueError:
        raise RuntimeError(answer.strip()) from None


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def report(races):
    print("| Work | Peer | steadyfit | Peer's time | Times faster |\n" + "|---" * 5 + "|")
    short = []
    for race in races:
        ours, peer = run(race)
        times = f"{duration(ours)} | {duration(peer)} | {peer / ours:.3g}"
        print(f"| {race.work} | {race.peer_name} | {times} |", flush=True)
        if peer / ours < race.target:
            short.append(f"{race.work} ({race.target:.3g})")
    print(f"\nShort of target: {'; '.join(short) or 'none'}.")
