"""Timing steadyfit against a peer in the same run."""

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


def seconds_in_r(library, call, columns, rounds=3):
    """Return the best time of an R expression that reads the data frame ``data``."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "data.csv")
        table = np.column_stack(list(columns.values()))
        np.savetxt(path, table, delimiter=",", header=",".join(columns), comments="")
        script = (
            f'suppressMessages(library({library})); data <- read.csv("{path}");'
            f"cat(min(replicate({rounds}, system.time(suppressWarnings({call}))[[3]])))"
        )
        done = subprocess.run(["Rscript", "-e", script], check=True, capture_output=True, text=True)
    return float(done.stdout.split()[-1])


def duration(value):
    return f"{value:.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def report(races):
    print("| Work | Peer | steadyfit | Peer's time | Times faster | Target |\n" + "|---" * 6 + "|")
    for race in races:
        ours, peer = run(race)
        times = f"{duration(ours)} | {duration(peer)} | {peer / ours:.3g} | {race.target:.3g}"
        print(f"| {race.work} | {race.peer_name} | {times} |", flush=True)
