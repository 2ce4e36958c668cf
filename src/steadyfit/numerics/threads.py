"""Ordered work on threads.

Callers cut work into pieces by its size alone and combine the results in order, so no result
depends on the number of threads. A pool lives for one call, so none is inherited across a fork.
"""

import collections
import contextvars
import numbers
import os
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

import numpy as np

from steadyfit.numerics import Array

Item = TypeVar("Item")
Result = TypeVar("Result")
_COPIED_AT_ONCE = 2**18


def thread_count(n_jobs: int | None) -> int:
    """Return how many threads ``n_jobs`` asks for; None and -1 mean every available core."""
    if n_jobs is None or n_jobs == -1:
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs < 1:
        raise ValueError(
            f"n_jobs must be a positive whole number, or None for every core, not {n_jobs!r}."
        )
    return int(n_jobs)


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
