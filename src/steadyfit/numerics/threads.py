"""Ordered work on threads.

Callers cut work into pieces by its size alone and combine the results in order, so no result
depends on the number of threads. A pool lives for one call, so none is inherited across a fork.
"""

import collections
import contextvars
import functools
import math
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from pathlib import Path
from typing import TypeVar

import numpy as np

from steadyfit.numerics import Array

Item = TypeVar("Item")
Result = TypeVar("Result")
_COPIED_AT_ONCE = 2**18


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads ``n_jobs`` asks for; None and -1 mean every available core."""
    if n_jobs is None or n_jobs == -1:
        return _available_cores()
    if not isinstance(n_jobs, numbers.Integral) or n_jobs < 1:
        raise ValueError(
            f"n_jobs must be a positive whole number, or None for every core, not {n_jobs!r}."
        )
    return int(n_jobs)


def _available_cores() -> int:
    """Return the least of the process's cores, its CPU quota and ``OMP_NUM_THREADS``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # OpenMP allows a list, with one number for each level of nesting.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    limits = cores or 1, cpu_quota(), int(asked) if asked.isdecimal() else None
    return min(filter(None, limits))


@functools.cache
def cpu_quota(root: str = "/") -> int | None:
    """Return the cores' worth of time that Linux's control groups allow, if they set a limit.

    joblib knows this too, but importing it is slow and sets an environment variable.
    """
    quotas = []
    for line in _words(Path(root, "proc/self/cgroup")):
        _, controllers, group = [*line.split(":", 2), "", ""][:3]
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 1 has a tree for each controller. A limit on any group above also holds.
        tree = Path(root, "sys/fs/cgroup", "cpu" if controllers else "")
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            times = [word for name in files for word in _words(tree / folder / name)]
            if len(times) == 2 and all(map(str.isdecimal, times)):
                quotas.append(math.ceil(int(times[0]) / int(times[1])))
    return min(quotas, default=None)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").split()
    except OSError:
        return []


def in_order(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Yield ``function`` of each item, holding only a few items and results at a time.

    Overflow is silent: callers test results for finiteness.
    """
    quiet = np.errstate(all="ignore")(function)
    if threads == 1 or (isinstance(items, Sized) and len(items) < 2):
        yield from map(quiet, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    pool, running = ThreadPoolExecutor(threads), collections.deque[Future[Result]]()
    try:
        for item in items:
            running.append(pool.submit(contextvars.copy_context().run, quiet, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> list[Result]:
    return list(in_order(function, items, threads))


def slices(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive pieces of at most ``step``."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def copy_columns(target: Array, source: Array, threads: int) -> None:
    """Copy one matrix into another, in pieces that stay in cache if their layouts differ."""
    pieces = slices(source.shape[1], max(_COPIED_AT_ONCE // max(len(source), 1), 1))
    ordered_map(lambda part: np.copyto(target[:, part], source[:, part]), pieces, threads)
