"""A line on a terminal that says what is taking the time."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_QUIET_SECONDS, _TICK_SECONDS = 0.7, 0.2


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Show ``name`` and the time so far while the block runs long, and erase them after it."""
    stream, done, start = sys.stderr, threading.Event(), time.monotonic()
    if not stream.isatty():
        yield
        return

    def draw() -> None:
        line = ""
        while not done.wait(_TICK_SECONDS if line else _QUIET_SECONDS):
            line = f"{name}... {time.monotonic() - start:.1f} s"
            print(f"\r{line}", end="", file=stream, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=stream, flush=True)

    thread = threading.Thread(target=draw, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
