"""``steadyfit compare``."""

from typing import Annotated

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options

EXAMPLES = options.examples(
    "steadyfit compare times.csv",
    "steadyfit compare claims.xlsx --column loss --family lognormal,gamma,pareto",
    "steadyfit compare times.csv --json",
)

Families = Annotated[
    list[str] | None,
    typer.Option(
        "--family",
        "-f",
        metavar="NAMES",
        help="The families to try, with commas between; by default all. May be repeated.",
        show_default=False,
    ),
]


def compare(
    file: options.File,
    column: options.Column = None,
    family: Families = None,
    method_name: options.Method = "mlq",
    q: options.Q = "auto",
    raw: options.Raw = False,
    settings: options.Settings = None,
    json: options.Json = False,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    missing: options.Missing = None,
    encoding: options.Encoding = None,
) -> None:
    """Rank distributions by how well they describe a column of a file."""
    from steadyfit import fitting
    from steadyfit.cli import findings
    from steadyfit.cli.selection import select
    from steadyfit.comparison.contest import candidates
    from steadyfit.io import read_table

    with checking_options():
        method = options.method_from(method_name, q, raw, settings)
        names = [name.strip() for name in ",".join(family or ()).split(",") if name.strip()]
        # A mistyped name should not have to wait for a large file.
        families = candidates(names if family else None)
        table = read_table(
            file,
            sheet=sheet,
            separator=separator,
            decimal=decimal,
            header=header,
            missing=missing or (),
            encoding=encoding,
        )
        chosen = select(table, column, [])
        ranking = fitting.compare(chosen.values, families, method=method)
    if json:
        output.show_json(ranking.to_dict())
        findings.tell_outliers(ranking.best, chosen)
    else:
        output.show(ranking.summary(), *findings.as_tables(ranking.best, [], chosen))
