"""``steadyfit regress``."""

import re
from typing import TYPE_CHECKING, Annotated, Any

import typer

from steadyfit.cli import options, output
from steadyfit.cli.failures import checking_options
from steadyfit.cli.options import ASKED, MODEL, option
from steadyfit.progress import stage

if TYPE_CHECKING:
    from steadyfit.io import Table

EXAMPLES = options.examples(
    "steadyfit regress houses.csv 'price ~ log(area) + C(district)' --rows houses-fitted.csv",
    "steadyfit regress claims.xlsx 'count ~ age + offset(log(years))' --family poisson",
    "steadyfit regress trial.csv 'cured ~ dose * sex' --family binomial --trials patients",
)
Formula = Annotated[str, typer.Argument(metavar="FORMULA", help="Such as 'y ~ x + C(group)'.")]
Family = Annotated[
    str,
    option(
        MODEL,
        "--family",
        "NAME",
        "normal (the default), student_t, exponential, gamma, poisson, negative_binomial or "
        "binomial.",
        "-f",
    ),
]
Trials = Annotated[
    str | None, option(MODEL, "--trials", "N", "A binomial's trials: a number or a column.")
]
Test = Annotated[bool, option(ASKED, "--test", None, "Test each term as a whole (Wald).")]
_INPUTS_SHOWN = 10

# A name in backticks; text in quotes; or a word that is neither a function nor a keyword argument.
_TOKEN = re.compile(
    r"""`([^`]*)`|'[^']*'|"[^"]*"|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*(?:\(|=[^=]))"""
)


def regress(
    *,
    file: options.File,
    formula: Formula,
    family: Family = "normal",
    trials: Trials = None,
    counts: options.Counts = None,
    weights: options.Weights = None,
    outputs: options.Outputs,
    test: Test = False,
    method: options.Lq,
    tail: options.Treatment = None,
    reading: options.Reading,
    threads: options.Threads = None,
) -> None:
    """Fit a regression to the columns of a file, and list the outliers."""
    import numpy as np

    from steadyfit.cli import findings, saving, selection
    from steadyfit.cli.variables import for_display, read_variables
    from steadyfit.models.linear.response import Response

    with checking_options():
        lq = method.build(tail)
        Response.named(family)
        saving.check(outputs, file)
        table = selection.open_table(file, reading, threads)
        formula = _respelt(formula, table)
        amounts = selection.find_amounts(table, counts, weights)
        with stage("Reading"):
            variables = read_variables(formula, table)
            # The library converts any column whose name is a part of one that is used.
            unused = np.broadcast_to(0.0, table.size)
            data = dict.fromkeys(table.columns, unused) | variables
            size = trials and (int(trials) if trials.isdecimal() else table.numbers(trials))
            per_row = selection.read_amounts(table, amounts)
        output.tell(table.description)
        with stage("Fitting"):
            result = _fit(formula, data, family, method=lq, trials=size, n_jobs=threads, **per_row)
    more = findings.Findings([result.wald_test().summary()] if test else [])
    spread = float(np.nanmedian(np.abs(result.residuals)))
    columns: dict[str, Any] = {
        "fitted": saving.shortened(result.fitted, spread),
        "residual": saving.shortened(result.residuals, spread),
    }
    inputs = {name: for_display(data[name]) for name in list(variables)[:_INPUTS_SHOWN]}
    shown = inputs | {name + " " * (name in inputs): column for name, column in columns.items()}
    response = formula.partition("~")[0].strip(" `")
    chosen = selection.Selection(table, response, data, shown, digits=15)
    saving.save(outputs, result, chosen, inputs=inputs, **columns)
    findings.show(result, more, chosen, json=outputs.json)


def _fit(*_arguments: Any, **_options: Any) -> Any:
    """A formula sees its caller's variables, so this caller has none that a column might mean."""
    import steadyfit.api.regress as _regression

    return _regression.regress(*_arguments, **_options)


def _respelt(formula: str, table: "Table") -> str:
    """Spell each column in a formula as the file does."""
    from steadyfit.cli.variables import in_formula
    from steadyfit.io.spelling import fold

    known = set(map(fold, table.columns))

    def respell(token: re.Match[str]) -> str:
        name = token[1] or token[2]
        if not name or name in table.columns or fold(name) not in known:
            return token[0]
        return in_formula(table.find(name))

    return _TOKEN.sub(respell, formula)
