"""The errors and the warning that steadyfit raises."""

import difflib
import sys
import warnings
from collections.abc import Iterable

from steadyfit.progress import paused

# Ours, and those of the decorators on our functions.
_OWN_FRAMES = ("steadyfit", "contextlib", "functools", "numpy")


class DataError(ValueError):
    """The input cannot be fitted."""


class FitError(RuntimeError):
    """The fit does not exist or did not converge."""


class FitWarning(UserWarning):
    """A doubt about a result. Its text is also kept in the result's ``notes``."""


def warn_of(notes: Iterable[str]) -> None:
    """Issue each note at the line that called into steadyfit."""
    for note in notes:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_FRAMES:
            frame, level = frame.f_back, level + 1
        with paused():
            warnings.warn(note, FitWarning, stacklevel=level)


def unknown_name(kind: str, name: object, known: Iterable[str]) -> str:
    """Return a message for a name that is not among ``known``, with the nearest that is.

    >>> unknown_name("family", "gama", ["normal", "gamma"])
    "Unknown family 'gama'. Did you mean 'gamma'? Choose from: normal, gamma."
    """
    choices = list(known)
    nearest = difflib.get_close_matches(str(name).lower(), choices, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}."
