"""Ordered work on threads.

Callers cut work into pieces by its size alone and combine the results in order, so no result
depends on the number of threads. A pool lives for one call, so none is inherited across a fork.
"""

import numbers
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def ordered_map(
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """Apply ``function`` to each item. Overflow is silent: callers test results for finiteness."""

    def quiet(item: Item) -> Result:
        with np.errstate(all="ignore"):
            return function(item)

    if threads == 1 or len(items) < 2:
        return [quiet(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(min(threads, len(items))) as pool:
        return list(pool.map(quiet, items))


def slices(length: int, step: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive pieces of at most ``step``."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
