"""``steadyfit check``."""

from typing import Annotated

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import OUTPUT, Text, Texts, option
from steadyfit.progress import stage

OUTLIERS, DRIFT, BOTH = 3, 4, 5
EXAMPLES = options.examples(
    "steadyfit fit march.csv --column latency --family lognormal --save fit.json",
    "steadyfit check fit.json today.csv",
    "steadyfit check fit.json 'logs/*.csv' --allow 0.001 --rows flagged.csv --json",
)
_CHECK = "What to check"

Saved = Annotated[str, typer.Argument(metavar="FIT", help="A file that --save wrote.")]
Columns = Annotated[
    Texts,
    option(_CHECK, "--column", "NAME", "The column, if it is not the one that was fitted.", "-c"),
]
By = Annotated[Texts, option(_CHECK, "--by", "NAME", "Likewise, the column of the groups.")]
Allow = Annotated[
    float,
    option(_CHECK, "--allow", "SHARE", "Pass with up to this share of outliers; by default none."),
]
Rows = Annotated[
    Text, option(OUTPUT, "--rows", "FILE", "Write the rows as CSV, with tail probability and flag.")
]


def check(
    *,
    fit: Saved,
    file: options.File,
    column: Columns = None,
    by: By = None,
    allow: Allow = 0.0,
    rows: Rows = None,
    json: options.Json = False,
    force: options.Force = False,
    reading: options.Reading,
    threads: options.Threads = None,
) -> None:
    """Judge the rows of a file by a saved fit, and say whether their bulk has drifted.

    The exit status is 0 if all is well, 3 for outliers, 4 for drift and 5 for both. As for every
    command, 1 is a failure and 2 a mistake in the options.
    """
    from steadyfit.api.load import load
    from steadyfit.cli import checking, saving, selection

    with checking_options():
        if not 0 <= allow < 1:
            raise ValueError(f"--allow takes a share from 0 to 1, such as 0.001, not {allow:g}.")
        for read in (file, fit):
            saving.check(options.Outputs(rows=rows, force=force), read)
        saved = load(fit)
        table = selection.open_table(file, reading, threads)
        with stage("Checking"):
            found = checking.check(getattr(saved, "best", saved), saved.source, table, column, by)
    if rows is not None:
        from steadyfit.io.export import write_rows

        with stage("Writing the rows"):
            write_rows(rows, table, found.judged())
        output.tell(f"Wrote {rows}.")
    too_many = found.tally.outliers + found.unjudged > allow * found.n
    status = (0, OUTLIERS, DRIFT, BOTH)[too_many + 2 * bool(found.drift.found.any())]
    if json:
        output.show_json(found.to_dict() | {"exit_status": status})
    else:
        output.show(*found.blocks())
    raise typer.Exit(status)
