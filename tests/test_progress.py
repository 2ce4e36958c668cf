"""Progress, as a user of a terminal, a pipe or a notebook meets it."""

import contextlib
import io
import os
import subprocess
import sys
import threading
import time
import types

import numpy as np
import pytest

import steadyfit as sf
from steadyfit import progress

PRELUDE = """
import multiprocessing, os, signal, threading, time
from steadyfit import progress
from steadyfit.errors import warn_of
progress._QUIET_SECONDS, progress._TICK_SECONDS = 0.02, 0.01

@progress.stage("Fitting")
def work(then=lambda: None):
    for _ in progress.counted(range(3), "groups"):
        for _ in progress.counted(range(2), "resamples"):
            time.sleep(0.04)
    then()
"""


def in_terminal(code, columns=80):
    """Return all that a program writes to a terminal of its own."""
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    login = "import os; os.login_tty(os.dup(0))"
    process = subprocess.Popen([sys.executable, "-c", login + PRELUDE + code], stdin=theirs)
    os.close(theirs)
    written = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            written += chunk
    process.wait()
    os.close(ours)
    return written.decode()


def left_on_screen(written):
    lines = []
    for line in written.split("\n"):
        shown = ""
        for part in line.split("\r"):
            shown = part + shown[len(part) :]
        lines.append(shown.rstrip())
    return "\n".join(lines).strip()


def test_the_outermost_count_shows_and_is_erased():
    written = in_terminal("work(); print('done')")
    assert "Fitting..." in written and " of 3 groups" in written and "resamples" not in written
    assert left_on_screen(written) == "done"


@pytest.mark.parametrize("failure", ["1 / 0", "signal.raise_signal(signal.SIGINT)"])
def test_a_failure_erases_the_line_and_the_next_call_shows_again(failure):
    written = in_terminal(
        f"try: work(lambda: {failure})\n"
        "except (ZeroDivisionError, KeyboardInterrupt): print('stop')\n"
        "work()"
    )
    assert all("Fitting..." in part for part in written.split("stop"))
    assert left_on_screen(written) == "stop"


def test_a_warning_has_its_line_to_itself():
    written = in_terminal(
        "import warnings; warnings.formatwarning = lambda message, *_: f'{message}\\n'\n"
        "work(lambda: (warn_of(['odd']), time.sleep(0.05)))"
    )
    assert "Fitting..." in written and left_on_screen(written) == "odd"


def test_the_line_never_wraps():
    assert max(map(len, in_terminal("work()", columns=12).split("\r"))) == 11


@pytest.mark.parametrize(
    "code",
    [
        "t = threading.Thread(target=work); t.start(); t.join()",
        "p = multiprocessing.get_context('fork').Process(target=work); p.start(); p.join()",
        "os.environ['STEADYFIT_PROGRESS'] = '0'; work()",
        "progress._QUIET_SECONDS = 60; work()",
    ],
)
def test_workers_and_short_calls_show_nothing(code):
    assert in_terminal(code) == ""


def test_a_pipe_gets_nothing_and_costs_no_thread():
    code = PRELUDE + "work(lambda: print(threading.active_count()))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("1\n", "")


def test_short_calls_share_a_thread_which_a_fork_does_not_meet():
    written = in_terminal(
        "progress._TICK_SECONDS, seen = 30, set()\n"
        "os.register_at_fork(after_in_parent=lambda: print(len(seen), threading.active_count()))\n"
        "for _ in range(200):\n"
        "    with progress.stage('Fitting'): seen.update(threading.enumerate())\n"
        "os.fork()"
    )
    assert written.split() == ["2", "1"]


@pytest.fixture
def cell(monkeypatch):
    """Stand in for a kernel, and collect the texts that a cell's one output has in turn."""
    texts = []

    def update(data, **_):
        texts.append(data["text/plain"])
        return types.SimpleNamespace(update=update)

    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})
    monkeypatch.setitem(sys.modules, "IPython.display", types.SimpleNamespace(display=update))
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0.0005)
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread shows progress")

    def run(call):
        progress._ticker.halt()
        with contextlib.redirect_stderr(stream()):
            call()
        return texts

    return run


def slow_line(x, slope):
    time.sleep(0.0005)
    return slope * x


RNG = np.random.default_rng(0)
X, SAMPLES = np.arange(1.0, 61.0), RNG.gamma(3.0, size=(4000, 30))
Y = 2 * X + RNG.normal(size=60)


@pytest.mark.filterwarnings("ignore::steadyfit.FitWarning")
@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: sf.fit(SAMPLES[:20].ravel()), "Fitting..."),
        (lambda: sf.compare(SAMPLES.ravel(), ["gamma", "gev", "student_t"]), "of 3 families"),
        (lambda: sf.fit_many(SAMPLES, "gamma"), "of 4,000 groups"),
        (lambda: sf.regress(SAMPLES[:, 0], SAMPLES[:, 1:], "gamma"), "Fitting..."),
        (lambda: sf.regress(Y, X).bootstrap(200), "of 200 resamples"),
        (lambda: sf.fit(Y, "gamma").bootstrap(5000), "of 5,000 resamples"),
        (lambda: sf.curve_fit(slow_line, X, Y, by=X % 3), "of 3 groups"),
        (lambda: sf.location_test(Y, replicates=5000), "Testing..."),
        (lambda: sf.fit(Y, "gamma").report(), "Drawing the report..."),
    ],
)
def test_each_long_call_shows_in_a_notebook_and_leaves_nothing(cell, call, words):
    texts = cell(call)
    assert any(words in text for text in texts) and texts[-1] == ""


def test_warnings_point_at_the_callers_line():
    from steadyfit.sklearn import MLqRegressor

    skewed = np.exp(2 * np.random.default_rng(1).normal(size=300))
    for call in (
        lambda: sf.fit(skewed, "normal"),
        lambda: sf.fit_many([skewed, [1.0]], "normal"),
        lambda: sf.regress(skewed, np.arange(300.0)),
        lambda: MLqRegressor().fit(np.arange(300.0)[:, None], skewed),
    ):
        with pytest.warns(sf.FitWarning) as caught:
            call()
        assert {(w.filename, w.lineno) for w in caught} == {
            (__file__, call.__code__.co_firstlineno)
        }
