"""Every family, model and interface, small and large, beside its fastest robust peer.

A case is timed on the kind of data on which steadyfit is slowest. Where no robust peer is known or
ends in good time, the fastest plain one stands in, and is marked. The peers in R are Debian's
r-cran-robustbase, -robust, -mass, -survival, -mclust, -pscl and -evd.
"""

import argparse
import os
import subprocess
import sys
import time
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from cases import SECTIONS
from timing import duration, seconds_in_r

import steadyfit as sf

SLOW_SECONDS, SLOW_BELOW_ROWS = 2.0, 100_000
WORST = 15
PEER_ERRORS = ArithmeticError, OSError, RuntimeError, ValueError, subprocess.CalledProcessError
# From this many rows on, a case has one sample, and from ten times as many, only dirty data.
MANY_ROWS = 20_000


class Timing(NamedTuple):
    section: str
    case: object
    n: int
    ours: float
    peer: object = None
    theirs: float = np.nan

    @property
    def lead(self):
        return self.theirs / self.ours

    def __str__(self):
        cells = [self.case.name, f"{self.n:,}", duration(self.ours), "", "", ""]
        if self.peer is not None:
            name = self.peer.name + ", not robust" * (not self.peer.robust)
            cells[3:] = name, duration(self.theirs), f"{float(f'{self.lead:.2g}'):g}"
        return f"| {' | '.join(cells)} |"


def cpu_time():
    spent = os.times()
    return time.process_time() + spent.children_user + spent.children_system


def best(call, sample, cpu):
    """Return the best warm time. The first run may have had to compile."""
    clock, times = cpu_time if cpu else time.perf_counter, []
    while len(times) < 2 or (sum(times[1:]) < 0.02 and len(times) < 8):
        start = clock()
        call(**sample)
        times.append(clock() - start)
    return min(times)


def time_peer(peer, samples, n, cpu):
    """Return the mean time on the samples that the peer can fit, or raise its error on the last."""
    times = []
    for sample in samples:
        try:
            if isinstance(peer.call, str):
                times.append(seconds_in_r(peer.call.partition("::")[0], peer.call, sample, 2, cpu))
            else:
                times.append(best(peer.call, sample, cpu))
        except PEER_ERRORS:
            if not times and sample is samples[-1]:
                raise
    return np.mean(times) * (peer.parts(n) if peer.parts else 1)


def measure(section, case, n, cpu, failures):
    rng, found = np.random.default_rng(zlib.crc32(f"{case.name} {n}".encode())), []
    for kind in case.kinds if n < 10 * MANY_ROWS else ("dirty",):
        samples = [case.make(n, kind, rng) for _ in range(case.samples if n < MANY_ROWS else 1)]

        def ours(kind=kind, **sample):
            # A refusal takes time too.
            try:
                case.ours(**sample)
            except (sf.FitError, sf.DataError) as error:
                failures[f"{case.name}, n = {n:,}, {kind}: steadyfit"] = error

        found.append((np.mean([best(ours, sample, cpu) for sample in samples]), samples))
    slowest, samples = max(found, key=lambda pair: pair[0])
    for robust in (True, False):
        times = {}
        for peer in (p for p in case.peers if p.robust == robust and n <= p.up_to):
            try:
                times[peer] = time_peer(peer, samples, n, cpu)
            except PEER_ERRORS as error:
                failures[f"{case.name}, n = {n:,}: {peer.name}"] = error
        if times:
            return Timing(section, case, n, slowest, *min(times.items(), key=lambda pair: pair[1]))
    return Timing(section, case, n, slowest)


def show(title, timings):
    print(f"## {title}\n")
    header = "| Work | Rows | steadyfit | Peer | Peer's time | Times faster |\n" + "|---" * 6 + "|"
    print("\n".join([header, *map(str, timings)]) if timings else "None.", end="\n\n")


def report(timings, failures):
    behind = sorted((t for t in timings if t.lead < 1), key=lambda t: t.lead)
    show("The worst gaps to a robust peer", [t for t in behind if t.peer.robust][:WORST])
    show("The worst gaps to a plain peer", [t for t in behind if not t.peer.robust][:WORST])
    small = (t for t in timings if t.n < SLOW_BELOW_ROWS and t.ours > SLOW_SECONDS)
    slow = sorted(small, key=lambda t: -t.ours)
    show(f"Over {SLOW_SECONDS:g} seconds for under {SLOW_BELOW_ROWS:,} rows", slow)
    for section in dict.fromkeys(timing.section for timing in timings):
        show(section, [timing for timing in timings if timing.section == section])
    if failures:
        print("## No fit\n")
    for name, error in failures.items():
        print(f"- {name}: {' '.join(str(error).split())[:100]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"of {', '.join(SECTIONS)}; by default all")
    parser.add_argument("-k", default="", metavar="TEXT", help="only cases whose names hold this")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    asked = parser.parse_args()
    for unknown in set(asked.sections) - set(SECTIONS):
        parser.error(f"{unknown!r} is no section. Choose from {', '.join(SECTIONS)}.")
    warnings.simplefilter("ignore")
    os.environ["STEADYFIT_PROGRESS"] = "0"
    timings, failures = [], {}
    for section in asked.sections or SECTIONS:
        start, cases = time.perf_counter(), [c for c in SECTIONS[section]() if asked.k in c.name]
        timings += [measure(section, c, n, asked.cpu, failures) for c in cases for n in c.sizes]
        print(f"{section}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    report(timings, failures)


if __name__ == "__main__":
    main()
