"""``steadyfit regress``."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options

if TYPE_CHECKING:
    from steadyfit.io import Table

EXAMPLES = options.examples(
    "steadyfit regress houses.csv 'price ~ log(area) + C(district)'",
    "steadyfit regress claims.xlsx 'count ~ age + offset(log(years))' --family poisson",
    "steadyfit regress trial.csv 'cured ~ dose * sex' --family binomial --trials patients",
)
Formula = Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + C(group)'.")]
Family = Annotated[
    str,
    typer.Option(
        "--family",
        "-f",
        metavar="NAME",
        help="normal, exponential, gamma, poisson, negative_binomial or binomial.",
    ),
]
Trials = Annotated[
    str | None,
    typer.Option("--trials", metavar="N", help="A binomial's trials: a number or a column."),
]


def regress(
    file: options.File,
    formula: Formula,
    family: Family = "normal",
    trials: Trials = None,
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
    """Fit a regression to the columns of a file, and list the outliers."""
    from steadyfit import regression
    from steadyfit.cli import findings
    from steadyfit.cli.selection import Selection
    from steadyfit.io import read_table
    from steadyfit.regression.formula import mentioned
    from steadyfit.regression.responses import find_response

    with checking_options():
        method: Any = options.method_from("mlq", q, raw, settings)
        find_response(family)
        table = read_table(
            file,
            sheet=sheet,
            separator=separator,
            decimal=decimal,
            header=header,
            missing=missing or (),
            encoding=encoding,
        )
        used = mentioned(formula, table.columns)
        data = {name: _column(table, name) if name in used else None for name in table.columns}
        size = trials and (int(trials) if trials.isdecimal() else table.numbers(table.find(trials)))
        output.tell(table.description)
        result = regression.regress(formula, data, family, method=method, trials=size)
    chosen = Selection(table, "residual", result.residuals, None)
    if json:
        output.show_json(result.to_dict())
        findings.tell_outliers(result, chosen)
    else:
        output.show(result.summary(), *findings.outlier_tables(result, chosen))


def _column(table: "Table", name: str) -> Any:
    """A column that is mostly numbers must be all numbers; a typing error makes no factor."""
    return table.numbers(name) if name in table.numeric_columns() else table.labels(name)
