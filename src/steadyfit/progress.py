"""A line in a terminal or a notebook that says what is taking the time.

A call only notes that it has begun. One thread looks in now and then, draws the line of a call
that has run long, and ends when it finds none running.
"""

import contextlib
import contextvars
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from typing import Any, TypeVar

Item = TypeVar("Item")
_QUIET_SECONDS, _TICK_SECONDS = 1.0, 0.2


class _Terminal:
    def __init__(self, stream: Any) -> None:
        self._stream, self._width = stream, 0

    def show(self, text: str) -> None:
        """Replace the line. The cursor waits at its start, so other output writes over it."""
        with contextlib.suppress(OSError, ValueError, AttributeError):
            # A line that wrapped could not be erased.
            text = text[: (os.get_terminal_size(self._stream.fileno()).columns or 80) - 1]
            if os.tcgetpgrp(self._stream.fileno()) != os.getpgrp():
                text = ""  # a job in the background
        if text or self._width:
            padded, self._width = text.ljust(self._width), len(text)
            with contextlib.suppress(OSError, ValueError):
                self._stream.write(f"\r{padded}\r")
                self._stream.flush()


class _Notebook:
    def __init__(self) -> None:
        # The kernel knows by the caller's context which cell is running.
        self._context, self._output = contextvars.copy_context(), None

    def show(self, text: str) -> None:
        """Update one output of the cell. A line on stderr would leave a red box behind."""
        if self._output is not None:
            self._context.run(self._output.update, {"text/plain": text}, raw=True)
        elif text:
            display = sys.modules["IPython.display"].display
            self._output = self._context.run(
                display, {"text/plain": text}, raw=True, display_id=True
            )


class _Line:
    """The work of the outermost stage."""

    def __init__(self, name: str, screen: _Terminal | _Notebook) -> None:
        self.name, self.screen, self.start = name, screen, time.monotonic()
        self.drawn = self.counting = False
        self.count, self.passes, self.rows = "", 0, ""

    def draw(self) -> None:
        if (elapsed := time.monotonic() - self.start) >= _QUIET_SECONDS:
            passes = f", pass {self.passes:,}" * (self.passes > 1)
            self.drawn = True
            self.screen.show(f"{self.name}... {elapsed:.1f} s{self.count or passes + self.rows}")

    def erase(self) -> None:
        if self.drawn:
            self.screen.show("")


class _Ticker:
    """The thread that draws. ``lock`` guards ``line`` and its screen."""

    def __init__(self, *, forked: bool = False) -> None:
        self.lock, self.forked = threading.RLock(), forked
        self.line: _Line | None = None
        self._thread: threading.Thread | None = None
        self._halted = threading.Event()

    def wake(self) -> None:
        with self.lock:
            if self.line is not None and not (self._thread and self._thread.is_alive()):
                self._halted.clear()
                self._thread = threading.Thread(target=self._run, name=__name__, daemon=True)
                # Some interpreters have no threads, or none to spare.
                with contextlib.suppress(RuntimeError):
                    self._thread.start()

    def halt(self) -> None:
        if (thread := self._thread) is not None and thread.is_alive():
            self._halted.set()
            thread.join(_TICK_SECONDS)

    def _run(self) -> None:
        while not self._halted.wait(_TICK_SECONDS):
            with self.lock:
                if self.line is None:
                    self._thread = None
                    return
                self.line.draw()


_ticker = _Ticker()
_line: contextvars.ContextVar[_Line | None] = contextvars.ContextVar("line", default=None)


def _in_child() -> None:
    global _ticker
    _ticker = _Ticker(forked=True)


if hasattr(os, "register_at_fork"):
    # A fork beside a running thread can deadlock, and Python warns of it.
    os.register_at_fork(
        before=lambda: _ticker.halt(),
        after_in_parent=lambda: _ticker.wake(),
        after_in_child=_in_child,
    )


def _screen() -> _Terminal | _Notebook | None:
    """Return where someone is watching this thread, if anywhere."""
    stream = sys.stderr
    if type(stream).__module__.startswith("ipykernel") and "IPython.display" in sys.modules:
        screen: _Terminal | _Notebook = _Notebook()
    else:
        try:
            if not stream.isatty():
                return None
        except (AttributeError, OSError, ValueError):
            return None
        screen = _Terminal(stream)
    processes = sys.modules.get("multiprocessing.process")
    is_worker = _ticker.forked or (processes and processes.parent_process())
    is_worker = is_worker or threading.current_thread() is not threading.main_thread()
    return None if is_worker or os.environ.get("STEADYFIT_PROGRESS") == "0" else screen


@contextlib.contextmanager
def stage(name: str) -> Iterator[None]:
    """Show ``name`` and the time so far while a block or a decorated function runs long.

    A stage within another shows nothing of its own.
    """
    ticker = _ticker
    if ticker.line is not None or (screen := _screen()) is None:
        yield
        return
    line = _Line(name, screen)
    try:
        ticker.line = line
        _line.set(line)
        ticker.wake()
        yield
    finally:
        ticker.line = None
        _line.set(None)
        if ticker is _ticker:
            with ticker.lock:
                line.erase()


@contextlib.contextmanager
def paused() -> Iterator[None]:
    """Keep the line off the screen while the block writes there."""
    with contextlib.ExitStack() as held:
        if (line := _ticker.line) is not None:
            held.enter_context(_ticker.lock)
            line.erase()
        yield


def counted(items: Iterable[Item], unit: str, sizes: Iterable[int] | None = None) -> Iterable[Item]:
    """Pass on the items, and show how many are done. A count within another shows nothing.

    ``sizes`` has the units in each item; it is needed if the items have no length.
    """
    if (line := _line.get()) is None or line.counting:
        return items
    if sizes is None:
        assert isinstance(items, Sized)
        sizes = [1] * len(items)
    return _counting(line, items, unit, list(sizes))


def _counting(line: _Line, items: Iterable[Item], unit: str, sizes: list[int]) -> Iterator[Item]:
    done, total = 0, sum(sizes)
    try:
        line.counting, line.count = True, f", 0 of {total:,} {unit}"
        for item, size in zip(items, sizes, strict=True):
            yield item
            done += size
            line.count = f", {done:,} of {total:,} {unit}"
    finally:
        line.counting, line.count = False, ""


def begin_pass() -> None:
    """Tell the running stage, if any, that the rows are read once more."""
    if (line := _line.get()) is not None:
        line.passes, line.rows = line.passes + 1, ""


def advance(rows: int, total: int | None = None) -> None:
    """Tell the running stage, if any, how far a pass over the rows has come."""
    if (line := _line.get()) is not None:
        line.rows = f", {rows:,} rows" + (f" ({rows / total:.0%})" if total else "")
