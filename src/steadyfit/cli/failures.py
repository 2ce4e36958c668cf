"""Mistakes and failures as one message and an exit code: 2 for usage, 1 for the rest."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from steadyfit import voice
from steadyfit.cli.output import tell
from steadyfit.errors import DataError, FitError, FitWarning

FAILURE, USAGE = 1, 2


class Program(TyperGroup):
    """Runs each command so that a failure that is not a bug ends without a traceback."""

    def invoke(self, ctx: Any) -> Any:
        try:
            with voice.command_line(), warnings.catch_warnings():
                # The printed result holds each of these as a note.
                warnings.simplefilter("ignore", FitWarning)
                return super().invoke(ctx)
        except (DataError, FitError) as error:
            stop(str(error), FAILURE)
        except MemoryError:
            stop("There is not enough memory for this input.", FAILURE)
        except BrokenPipeError:
            raise
        except OSError as error:
            stop(f"{error.filename or 'Input or output'}: {error.strerror or error}.", FAILURE)


@contextlib.contextmanager
def checking_options() -> Iterator[None]:
    """Report the library's refusal of an argument as a mistake of usage."""
    try:
        yield
    except DataError:
        raise
    except ValueError as error:
        stop(str(error), USAGE)


def stop(message: str, code: int) -> NoReturn:
    tell(f"Error: {message}")
    raise typer.Exit(code)
