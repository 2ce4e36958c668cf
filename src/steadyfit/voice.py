"""Whether a message speaks to a caller in Python or to a user of the command line."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


@contextlib.contextmanager
def command_line() -> Iterator[None]:
    """Word every message inside the block for the command line."""
    token = _ON_COMMAND_LINE.set(True)
    try:
        yield
    finally:
        _ON_COMMAND_LINE.reset(token)


def say(python: str, shell: str) -> str:
    """Return the wording for the interface in use."""
    return shell if _ON_COMMAND_LINE.get() else python


def option(name: str, value: object = None) -> str:
    """Spell an argument that both interfaces have under one name.

    >>> option("family", "gamma"), option("trials"), option("shift", True)
    ("family='gamma'", 'trials=', 'shift=True')
    >>> with command_line():
    ...     option("family", "gamma"), option("trials"), option("shift", True)
    ('--family gamma', '--trials', '--shift')
    """
    flag = f"--{name.replace('_', '-')}"
    if value is None:
        return say(f"{name}=", flag)
    return say(f"{name}={value!r}", flag if value is True else f"{flag} {value}")


def setting(name: str, value: object) -> str:
    """Spell one of a method's options."""
    return say(f"{name}={value!r}", f"--set {name}={value}")


def at_q(q: float) -> str:
    """Spell the request for one q."""
    return say(f"method=MLq({q:g})", f"--q {q:g}")


def ranking() -> str:
    """Spell the request for a ranking of families."""
    return say("compare()", "steadyfit compare")
