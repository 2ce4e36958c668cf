"""A line on a terminal that says what is taking the time."""

import contextlib
import contextvars
import sys
import threading
import time
from collections.abc import Iterator

_QUIET_SECONDS, _TICK_SECONDS = 0.7, 0.2
# The running stage's name and its latest detail.
_words: contextvars.ContextVar[list[str] | None] = contextvars.ContextVar("words", default=None)


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Show ``name`` and the time so far while the block runs long, and erase them after it."""
    stream, done, start = sys.stderr, threading.Event(), time.monotonic()
    if _words.get() is not None or stream is None or not stream.isatty():
        yield
        return
    words = [name, ""]

    def draw() -> None:
        line = ""
        while not done.wait(_TICK_SECONDS if line else _QUIET_SECONDS):
            line = f"{words[0]}... {time.monotonic() - start:.1f} s{words[1]}".ljust(len(line))
            print(f"\r{line}", end="", file=stream, flush=True)
        if line:
            print(f"\r{' ' * len(line)}\r", end="", file=stream, flush=True)

    thread, token = threading.Thread(target=draw, daemon=True), _words.set(words)
    thread.start()
    try:
        yield
    finally:
        _words.reset(token)
        done.set()
        thread.join()


def advance(rows: int, total: int | None = None) -> None:
    """Tell the running stage, if any, how far a pass over the rows has come."""
    if (words := _words.get()) is not None:
        words[1] = f", {rows:,} rows" + (f" ({rows / total:.0%})" if total else "")
