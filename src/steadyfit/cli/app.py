"""The ``steadyfit`` program and its list of commands."""

import gc
import io
import os
import signal
import sys
from typing import Annotated

import typer

from steadyfit import __version__
from steadyfit.cli import check, compare, curve, demo, fit, regress, reproduce
from steadyfit.cli.failures import Program
from steadyfit.cli.groups import Sectioned, with_groups
from steadyfit.cli.options import examples

app = typer.Typer(
    cls=Program,
    add_completion=False,
    no_args_is_help=True,
    # Plain help starts sooner, and no text is ever read as markup.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "steadyfit demo",
        "steadyfit fit times.csv --family lognormal --report times.html",
        "steadyfit fit --help",
    ),
)
app.command()(demo.demo)
app.command(cls=Sectioned, epilog=fit.EXAMPLES)(with_groups(fit.fit))
app.command(cls=Sectioned, epilog=compare.EXAMPLES)(with_groups(compare.compare))
app.command(cls=Sectioned, epilog=regress.EXAMPLES)(with_groups(regress.regress))
app.command(cls=Sectioned, epilog=check.EXAMPLES)(with_groups(check.check))
app.command(cls=Sectioned, epilog=curve.EXAMPLES)(with_groups(curve.curve))
app.command(epilog=reproduce.EXAMPLES)(reproduce.reproduce)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"steadyfit {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Fit distributions to data with outliers, and find the rows that do not belong."""


def _unless_interrupt(unraisable: "sys.UnraisableHookArgs") -> None:
    """Polars raises Ctrl-C itself, and Python raises it again in whatever is being closed."""
    if not issubclass(unraisable.exc_type, KeyboardInterrupt):
        sys.__unraisablehook__(unraisable)


def main() -> None:
    """Run the command line as a process of its own."""
    if hasattr(signal, "SIGPIPE"):
        # End silently, as other filters do, when the reader of our output has gone.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Unwind, so that no draft of an output stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _unless_interrupt
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A label that the terminal's encoding lacks must not cost the user the result.
            stream.reconfigure(errors="backslashreplace")
    # Fits use their own threads, and BLAS's would only spin while the program starts.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and little garbage, so frequent collection only delays the start.
    gc.set_threshold(200_000)
    try:
        # On Windows, Click would expand a quoted pattern, and the * and ~ of a formula.
        app(prog_name="steadyfit", windows_expand_args=False)
    finally:
        # Spare the exit a last search through them all.
        gc.freeze()
